// IL that no C# compiler writes, through DynamicMethod.
using System.Reflection;
using System.Reflection.Emit;

static unsafe class DynamicIl
{
    delegate long TenArguments(int n, long a, long b, long c, long d, long e, long f, long g, long h, long i);
    record struct Triple(long A, string B, long C);

    static readonly Dictionary<string, OpCode> opcodes = ReadOpcodes();
    static readonly Dictionary<string, Type> types = new()
    {
        ["int"] = typeof(int), ["long"] = typeof(long), ["nint"] = typeof(nint), ["sbyte"] = typeof(sbyte), ["byte"] = typeof(byte),
        ["short"] = typeof(short), ["float"] = typeof(float), ["double"] = typeof(double), ["object"] = typeof(object),
        ["string"] = typeof(string), ["Triple"] = typeof(Triple), ["int&"] = typeof(int).MakeByRefType(), ["int?"] = typeof(int?),
        ["Exception"] = typeof(Exception), ["Divide"] = typeof(DivideByZeroException),
    };

    static Dictionary<string, OpCode> ReadOpcodes()
    {
        var all = new Dictionary<string, OpCode>();
        foreach (FieldInfo field in typeof(OpCodes).GetFields())
            if (field.GetValue(null) is OpCode code) all[code.Name] = code;
        return all;
    }

    static MethodInfo Own(string name) => typeof(DynamicIl).GetMethod(name, BindingFlags.NonPublic | BindingFlags.Static);

    // Assembles words: opcodes with their operands, `label:`, `.local TYPE` and the directives for handlers.
    // `self` is the method itself, and other methods are this class's.
    static D Assemble<D>(string text) where D : Delegate
    {
        MethodInfo shape = typeof(D).GetMethod("Invoke");
        var parameters = Array.ConvertAll(shape.GetParameters(), parameter => parameter.ParameterType);
        var method = new DynamicMethod("Dynamic", shape.ReturnType, parameters, typeof(DynamicIl).Module, true);
        ILGenerator il = method.GetILGenerator();
        var labels = new Dictionary<string, Label>();
        Label Named(string name) => labels.TryGetValue(name, out Label label) ? label : labels[name] = il.DefineLabel();
        [MethodImpl(NoInlining)] void Indirect(OpCode code) => il.EmitCalli(code, CallingConventions.Standard, shape.ReturnType, parameters, null);
        string[] words = text.Split([' ', '\n'], StringSplitOptions.RemoveEmptyEntries);
        for (int at = 0; at < words.Length; at++)
            switch (words[at])
            {
                case ".local": il.DeclareLocal(types[words[++at]]); break;
                case ".try": il.BeginExceptionBlock(); break;
                case ".catch": il.BeginCatchBlock(types[words[++at]]); break;
                case ".filter": il.BeginExceptFilterBlock(); break;
                case ".then": il.BeginCatchBlock(null); break;
                case ".finally": il.BeginFinallyBlock(); break;
                case ".fault": il.BeginFaultBlock(); break;
                case ".end": il.EndExceptionBlock(); break;
                case [.. var label, ':']: il.MarkLabel(Named(label)); break;
                default:
                    if (!opcodes.TryGetValue(words[at], out OpCode code)) throw new MissingFieldException("no opcode " + words[at]);
                    string operand = code.OperandType == OperandType.InlineNone ? null : words[++at];
                    switch (code.OperandType)
                    {
                        case OperandType.InlineNone: il.Emit(code); break;
                        case OperandType.InlineI: il.Emit(code, int.Parse(operand)); break;
                        case OperandType.InlineI8: il.Emit(code, (long)int.Parse(operand)); break;
                        case OperandType.InlineR: il.Emit(code, Convert.ToDouble(operand, null)); break;
                        case OperandType.ShortInlineR: il.Emit(code, (float)Convert.ToDouble(operand, null)); break;
                        case OperandType.ShortInlineI or OperandType.ShortInlineVar: il.Emit(code, (byte)int.Parse(operand)); break;
                        case OperandType.InlineBrTarget: il.Emit(code, Named(operand)); break;
                        case OperandType.InlineSwitch: il.Emit(code, Array.ConvertAll(operand.Split(',', StringSplitOptions.RemoveEmptyEntries), Named)); break;
                        case OperandType.InlineString: il.Emit(code, operand); break;
                        case OperandType.InlineMethod: il.Emit(code, operand == "self" ? method : Own(operand)); break;
                        case OperandType.InlineField: il.Emit(code, typeof(Triple).GetFields(BindingFlags.NonPublic | BindingFlags.Instance)[int.Parse(operand)]); break;
                        case OperandType.InlineSig: Indirect(code); break;
                        default: il.Emit(code, types[operand]); break;
                    }
                    break;
            }
        return (D)method.CreateDelegate(typeof(D));
    }

    static int Run(string text, int argument = 0) => Assemble<Func<int, int>>(text)(argument);

    public static void IrreducibleLoops()
    {
        // The sum stays on the evaluation stack all the way round.
        var method = Assemble<Func<int, int>>("""
            ldc.i4.1 ldarg.0 ldc.i4.3 and switch a,b,c
            a: ldc.i4.3 mul ldarg.0 ldc.i4.1 sub dup starg.s 0 ldc.i4.0 ble done
            b: ldarg.0 add dup ldc.i4.1 and brtrue a
            c: ldc.i4.5 xor ldarg.0 ldc.i4.1 sub dup starg.s 0 ldc.i4.0 bgt b
            done: ret
            """);
        for (int n = 0; n < 12; n++) Note(method(n));
        Equal(7, Run("ldc.i4.0 ldarg.0 brtrue early pop br late early: ldc.i4.4 add ret late: ldc.i4.3 br early"));
        Equal(5, Run("top: ldarg.0 ldc.i4.1 add dup starg.s 0 ldc.i4.5 blt top ldarg.0 ret"));
        Equal(2, Run("ldarg.0 switch , ldarg.0 brtrue next next: ldarg.0 switch same,same same: ldc.i4.2 ret"));
    }

    public static void StackMerges()
    {
        for (int n = 0; n < 2; n++)
        {
            Equal(n == 0 ? 2.5 : 1.5, Assemble<Func<int, double>>("ldarg.0 brfalse a ldc.r4 1.5 br b a: ldc.r8 2.5 b: conv.r8 ret")(n));
            Equal(n == 0 ? 2.5 : 1.5, Assemble<Func<int, double>>("ldarg.0 brfalse a ldc.r8 1.5 br b a: ldc.r4 2.5 b: conv.r8 ret")(n));
            Equal(n == 0 ? 7 : -1, Assemble<Func<int, long>>("ldarg.0 brfalse a ldc.i4.m1 br b a: ldc.i4.7 conv.i b: conv.i8 ret")(n));
            Equal(n == 0 ? null : "s", Assemble<Func<int, object>>("ldarg.0 brfalse a ldstr s br b a: ldnull b: ret")(n));
            Equal(n == 0 ? 0 : 9, Run("""
                .local int ldarg.0 brfalse a ldc.i4.1 newarr int ldc.i4.0 ldelema int dup ldc.i4 9 stind.i4 br b
                a: ldloca.s 0 conv.u b: call Moves ldind.i4 ret
                """, n));
        }
        Equal(12, Run("ldarg.0 ldc.i4.7 starg.s 0 ldarg.0 add ret", 5));
        Equal(1, Run(".local int ldloc.0 ldloca.s 0 ldc.i4.1 stind.i4 ldloc.0 add ret"));
        Equal(3, Assemble<Func<Triple, long>>("ldarg.0 ldarga.s 0 initobj Triple dup pop ldfld 2 ret")(new(1, "b", 3)));
    }

    static void Moves() => Collect();
    static int TakesSmall(sbyte value) => value;

    public static void ImplicitConversions()
    {
        Equal(-1, Run(".local sbyte ldarg.0 stloc.0 ldloc.0 ret", 0x1FF));
        Equal(-128, Run("ldarg.0 call TakesSmall ret", 0x180));
        Equal(0x34, Assemble<Func<int, byte>>("ldarg.0 ret")(0x1234));
        Equal(-2, Assemble<Func<short, int>>("ldc.i4 131070 starg.s 0 ldarg.0 ret")(0));
        Equal(-3, Assemble<Func<int, nint, nint>>("ldarg.0 ldarg.1 add ret")(-5, 2));
        Equal(1, Assemble<Func<int, nint, int>>("ldarg.0 ldarg.1 ceq ret")(-5, -5));
        Equal(0.1f + 0.2, Assemble<Func<float, double, double>>("ldarg.0 ldarg.1 add ret")(0.1f, 0.2));
        Equal(0.1f, Assemble<Func<double, double>>(".local float ldarg.0 stloc.0 ldloc.0 ret")(0.1));
        Equal(4294967295.0, Assemble<Func<int, double>>("ldarg.0 conv.r.un ret")(-1));
        Equal(1, Assemble<Func<object, int>>("ldarg.0 ldnull cgt.un ret")("o"));
        Equal(8, Run("ldc.i4.1 ldarg.0 conv.i shl ret", 3));
    }

    public static void RareInstructions()
    {
        var finite = Assemble<Func<double, double>>("ldarg.0 ckfinite ret");
        Equal(1e308, finite(1e308));
        Throws<OverflowException>(() => finite(double.NaN));
        Throws<OverflowException>(() => Assemble<Func<float, float>>("ldarg.0 ckfinite ret")(float.NegativeInfinity));
        Equal(24, Run("nop sizeof Triple ret"));
        Equal(0x07070707, Run(".local int ldloca.s 0 ldc.i4.7 ldarg.0 unaligned. 1 volatile. initblk ldloc.0 ret", 4));
        Equal("b", Assemble<Func<Triple, string>>(".local Triple ldloca.s 0 ldarga.s 0 cpobj Triple ldloca.s 0 ldfld 1 ret")(new(1, "b", 3)));
        Equal(6, Run("ldarg.0 box int unbox int? ldobj int? box int? unbox.any int ret", 6));
        Equal(8, Run("ldarg.0 localloc dup ldc.i4.8 stind.i4 ldind.i4 ret", 4));
        Equal(4, Run("ldarga.s 0 mkrefany int refanyval int ldind.i4 ret", 4));
        Throws<OverflowException>(() => Run("ldarg.0 conv.ovf.i4.un ret", -1));
        Equal(4294967295L, Assemble<Func<int, long>>("ldarg.0 conv.ovf.i8.un ret")(-1));
    }

    public static void FaultsAndFilters()
    {
        const string text = """
            .local int
            .try
              .try ldc.i4 100 ldarg.0 div stloc.0 .fault ldloc.0 ldc.i4 10 mul stloc.0 .end
            .filter isinst Divide ldnull cgt.un ldloc.0 ldc.i4.2 add stloc.0
            .then pop ldloc.0 ldc.i4.3 add stloc.0
            .end ldloc.0 ret
            """;
        Equal((25, 23), (Run(text, 4), Run(text, 0)));
        Equal(3, Run("""
            .local int
            again: .try ldloc.0 ldc.i4.3 beq out ldc.i4.1 ldc.i4.0 leave skip out: leave done skip: ldnull throw
            .catch Exception ldloc.0 ldc.i4.1 add stloc.0 leave again .end
            done: ldloc.0 ret
            """));
        Equal(2, Run(".local int .try .try leave done .finally ldc.i4.1 stloc.0 ldarg.0 brtrue a endfinally a: .end .finally ldloc.0 dup add stloc.0 .end done: ldloc.0 ret"));
        Equal(1, Run(".local int .try ldstr thrown throw .catch object pop ldc.i4.1 stloc.0 .end ldloc.0 ret"));
    }

    static long Many(long a, long b, long c, long d, long e, long f, long g, long h, long i, Triple j) => a + b + c + d + e + f + g + h + i + j.B.Length;
    static Triple Builds(int n) => new(n, "built", -n);
    static int Doubles(int n) => 2 * n;

    public static void TailCalls()
    {
        const int deep = 1000000;
        Equal(deep, Assemble<Func<int, int, int>>("ldarg.0 brtrue a ldarg.1 ret a: ldarg.0 ldc.i4.1 sub ldarg.1 ldc.i4.1 add tail. call self ret")(deep, 0));
        // The stack arguments change places.
        Equal(9, Assemble<TenArguments>("""
            ldarg.0 brtrue a ldarg.s 8 ret
            a: ldarg.0 ldc.i4.1 sub ldarg.1 ldarg.2 ldarg.3 ldarg.s 4 ldarg.s 5 ldarg.s 6 ldarg.s 7 ldarg.s 9 ldarg.s 8 tail. call self ret
            """)(deep + 1, 1, 2, 3, 4, 5, 6, 7, 8, 9));
        Equal("y", Assemble<Func<int, Triple, Triple, Triple>>(
            "ldarg.0 brtrue a ldarg.1 ret a: ldarg.0 ldc.i4.1 sub ldarg.2 ldarg.1 tail. call self ret")(200001, new(1, "x", 1), new(2, "y", 2)).B);
        // The callee needs more stack than the caller has.
        Equal(23, Assemble<Func<long, long>>("ldarg.0 dup dup dup dup dup dup dup dup ldc.i4.1 call Builds tail. call Many ret")(2));
        Equal(new Triple(4, "built", -4), Assemble<Func<int, Triple>>("ldarg.0 tail. call Builds ret")(4));
    }

    public static void Jumps()
    {
        Equal(10, Run("ldarg.0 ldftn Doubles tail. calli own ret", 5));
        Equal(12, Run("ldc.i4.6 starg.s 0 jmp Doubles", 5));
    }

    public static void InvalidPrograms()
    {
        string[] programs =
        [
            "ret", "pop ldc.i4.0 ret", "ldc.i4.0", "ldc.i4.0 add ret", "ldarg.3 ret", "ldloc.0 ret", "ldc.i4.0 stloc.s 9 ldc.i4.0 ret",
            "ldc.i4.0 ldc.i4.0 ret", "ldarg.0 brtrue a ldc.i4.1 a: ldc.i4.2 ret", "call Doubles ret",
        ];
        foreach (string program in programs) Throws<InvalidProgramException>(() => Run(program), 0, program);

        // A release build of RyuJIT crashes on some of these.
        string[] worse =
        [
            "ldc.i4.0 endfilter", "rethrow", "endfinally", "br a .try nop a: nop .finally .end ldc.i4.0 ret",
            "br a .try nop .catch object pop a: nop .end ldc.i4.0 ret", ".try ldc.i4.0 ret .finally .end ldc.i4.0 ret",
            "ldc.i4.0 .try nop .finally .end ret", ".try nop .finally leave a .end a: ldc.i4.0 ret",
            "ldc.r8 1 ret", "ldc.i4.1 ldc.r8 1 add ret", "ldarg.0 brtrue a ldc.r8 1 br b a: ldc.i4.1 b: ret", "ldc.r8 1 ldind.i4 ret",
        ];
        foreach (string program in Environment.GetEnvironmentVariable("CHECK_STRICT") == "1" ? worse : [])
            try { Run(program); True(false, 0, program); }
            catch (InvalidProgramException) { }
    }
}
