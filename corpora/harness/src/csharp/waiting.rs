//! Loops that end only when another thread has collected. One that the runtime cannot suspend
//! never ends.
//!
//! Every shape of loop is tried with every body. The bodies are what a JIT may take for a call,
//! and so for a safepoint, though it is none or may become none.

/// `BODY` stands for the body, and `MORE` for the test.
const SHAPES: [&str; 15] = [
    "while (MORE) { BODY }",
    "do { BODY } while (MORE);",
    "for (int index = 0; MORE; index++) { BODY }",
    "for (; ; ) { if (!MORE) break; if (number == 0) continue; BODY }",
    "again: BODY if (MORE) goto again;",
    "if (Opaque(true)) goto second; first: BODY second: number |= 1; if (MORE) goto first;",
    "while (MORE) for (int index = 0; index < 3; index++) { BODY }",
    "for (int index = 0; index < 2; index++) { Opaque(index); while (MORE) { BODY } }",
    "for (int state = 0; MORE; ) switch (state) \
     { case 0: state = 2; break; case 1: Opaque(state); break; case 2: BODY break; case 3: state = 1; break; }",
    "try { while (MORE) { BODY } } finally { Opaque(number); }",
    "try { Opaque(number); } finally { while (MORE) { BODY } }",
    "try { throw new ArithmeticException(); } catch (ArithmeticException) { while (MORE) { BODY } }",
    "while (MORE) try { BODY } finally { number |= 1; }",
    "[MethodImpl(AggressiveInlining)] void Spin() { while (MORE) { BODY } } Spin();",
    // Optimised, this may be a tail call. If it is not, the depth is bounded and each call is a safepoint.
    "void Spin(int depth) { BODY if (MORE && depth > 0) Spin(depth - 1); } while (MORE) Spin(1000);",
];

const BODIES: [&str; 22] = [
    "",
    "number = number * 3 | 1;",
    "number = long.MaxValue / (number | 1);",
    "real = Math.Sqrt(real) + 1;",
    "real = Math.Sin(real) + 2;",
    "real = Math.Pow(real, 0.5) + 1;",
    "real = MathF.Exp((float)real % 2);",
    "real = real % 1.25 + 3;",
    "number = (long)(ulong)real | 1;",
    "number = checked((long)real) | 1;",
    "if (number == 0) Opaque(number);",
    "if (number == 0) throw new ArithmeticException();",
    "cell.Value = thing;",
    "things[number & 1] = thing;",
    "pairs[number & 1] = pairs[1];",
    "large[number & 1] = default; large[1] = large[0];",
    "if (thing is IComparable) number |= 2;",
    "thing = (string)things[0];",
    "thing = number;",
    "Interlocked.Increment(ref number);",
    "number = perThread++ | 1;",
    "number = getpid();",
];

pub const COUNT: usize = SHAPES.len() * BODIES.len();

/// A public method, with the members that it needs.
pub fn method(name: &str, number: usize) -> String {
    let body = BODIES[number % BODIES.len()];
    let shape = SHAPES[number / BODIES.len()];
    let waiting_loop = shape
        .replace("BODY", body)
        .replace("MORE", "((Stress.Looping = true) != Stress.Collected)");
    format!(
        "[DllImport(\"libc\"), SuppressGCTransition] static extern int getpid();\n\
         [ThreadStatic] static int perThread;\n\
         unsafe struct Large {{ fixed long words[40]; }}\n\
         [MethodImpl(NoInlining)] public static void {name}() {{\n\
         double real = Opaque(1.5); long number = Opaque(3L); object thing = Text(1);\n\
         var cell = Opaque(new Cell<object>(thing)); var things = Opaque(new[] {{ thing, thing }});\n\
         var pairs = Opaque(new Pair<object, object>[2]); var large = Opaque(new Large[2]);\n\
         Stress.RequestCollection();\n\
         {waiting_loop}\n\
         Opaque(real); Opaque(number); Opaque(thing); Show(cell); Show(things);\n\
         }}\n"
    )
}
