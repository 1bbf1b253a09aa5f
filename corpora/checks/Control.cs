// Switches, loops of every shape, loops long enough for on-stack replacement, and compiler-made state machines.
using System.Threading.Tasks;

static class Control
{
    const int Long = 30000;

    static int Dense(int n) => n switch { 0 => 5, 1 or 2 => 8, 3 => Id(1), 5 => -1, 6 => n * n, 7 or 9 => 0, _ => 77 };
    static int Shifted(long n) => n switch { -3 => 1, -2 => 2, -1 => 3, 0 => 4, 1000 => 5, 1001 => 6, 1002 => 7, 1L << 32 => 8, _ => 0 };
    static bool IsVowel(char c) => c is 'a' or 'e' or 'i' or 'o' or 'u' or 'b' or 'c' or 'f';

    public static void Switches()
    {
        foreach (long n in Arithmetic.Edges) { Note(Dense((int)n)); Note(Shifted(n)); }
        for (int n = -4; n < 130; n++) { Note(Dense(n)); Note(Shifted(n + 990)); Note(IsVowel((char)n)); }
        int state = 0, steps = 0;
        while (state >= 0)
            switch (state)
            {
                case 0: steps++; goto case 2;
                case 1: steps *= 3; state = 3; continue;
                case 2: state = steps < 50 ? 1 : 4; break;
                case 3: state = 0; break;
                default: state = -1; break;
            }
        Equal(121, steps);
    }

    [MethodImpl(NoInlining)]
    static int Irreducible(int n, bool second)
    {
        int a = 1, b = 2;
        if (second) goto Second;
    First:
        (a, b) = (b, a + b);
        if (--n <= 0) return a;
    Second:
        b ^= n;
        if (n % 3 == 0) { n--; goto Second; }
        goto First;
    }

    public static void Loops()
    {
        Note(Irreducible(20, false)); Note(Irreducible(20, true)); Note(Irreducible(Long, true));
        int a = 1, b = 2, c = 3, last = 0;
        for (int i = 0; i < Id(10); i++) { last = a; (a, b, c) = (b, c, a); }
        Equal((2, 3, 1, 1), (a, b, c, last));
        int count = 0;
        for (byte i = 250; i != 4; i++) count++;
        for (uint i = 3; i < 10; i--) count++;
        for (int i = int.MaxValue - 2; i > 0; i++) count++;
        for (long i = 0; i < Id(0); i++) count += 1 / Id(0);
        Equal(17, count);
        int[] missing = Id<int[]>(null);
        for (int i = 0; i < 5; i++) if (i > Id(7)) count += missing.Length + count / missing[0];
        int[] cell = [1], alias = Id(cell);
        for (int i = 0; i < 5; i++) { count += cell[0]; alias[0] *= 2; }
        Equal(48, count);
    }

    [MethodImpl(NoInlining)]
    static double Pressure(int n)
    {
        long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13, o = 14, p = 15, q = 16;
        double r = 1, s = 2, t = 3, u = 4;
        for (int step = 0; step < n; step++)
        {
            a += q; b ^= a; c -= b; d += c >> 3; e ^= d; f += e; g -= f; h ^= g; r += s / 8; s -= t / 4;
            if (step % 7 == 0) { (a, i) = (Id(i), a); u = Id(u) + 1; }
            i += h; j ^= i; k -= j; l += k % 1000; m ^= l; o += m; p -= o; q ^= p << (int)a; t = u - t / 2;
        }
        Note(a + b + c + d + e + f + g + h + i + j + k + l + m + o + p + q);
        return r + s + t + u;
    }

    public static void ManyVariables() { Note(Pressure(50)); Note(Pressure(Long)); }

    record struct State(string Name, long Sum, float Scale) { public long Sum = Sum; }

    [MethodImpl(NoInlining)]
    static unsafe State Replaced<T>(T item, sbyte small, State state, int a, int b, int c, int d, float real, short onStack, string text)
    {
        int exposed = 0;
        int* pointer = &exposed;
        ref long sum = ref state.Sum;
        byte wraps = 0;
        fixed (char* letters = text)
            for (int i = 0; i < Long; i++)
            {
                (*pointer, sum, real) = (*pointer + small + onStack, sum + wraps++ + letters[i % 2], real + 1);
                if (i == Long - 2) Collect();
            }
        return state with { Name = state.Name + typeof(T[]).Name + item + exposed + (a + b + c + d), Scale = real };
    }

    [MethodImpl(NoInlining)]
    static int ReplacedInTry(int limit)
    {
        int i = 0, caught = 0;
        for (int outer = 0; outer < 3; outer++)
            try
            {
                try { while (true) if (++i % limit == 0) throw new InvalidOperationException(); }
                finally { caught += 10; }
            }
            catch (InvalidOperationException) when (i > 0) { caught++; }
        return i + caught;
    }

    sealed class Worker<T>
    {
        [MethodImpl(NoInlining | Synchronized)]
        public string Spin() { long sum = 0; for (int i = 0; i < Long; i++) sum += i; return typeof(T).Name + sum + Holds(this); }
    }

    public static void OnStackReplacement()
    {
        Equal(new State("nString[]i-9000010", 6745008, 30000.5f), Replaced(new string('i', 1), -1, new("n", 0, 0), 1, 2, 3, 4, 0.5f, -2, new("ab")));
        Equal(3 * Long + 33, ReplacedInTry(Long));
        var worker = new Worker<string>();
        Equal(("String449985000True", false), (worker.Spin(), Holds(worker)));
    }

    static IEnumerable<int> Numbers(List<string> log)
    {
        try { for (int i = 0; ; i++) try { yield return i; } finally { log.Add("step" + i); } }
        finally { log.Add("end"); }
    }

    static async Task<int> Later(int n)
    {
        try { await Task.Yield(); return n == 0 ? throw new InvalidOperationException() : n + await Later(n - 1); }
        catch (InvalidOperationException) when (n == 2) { await Task.Yield(); return 100; }
    }

    public static void StateMachines()
    {
        var log = new List<string>();
        foreach (int n in Numbers(log)) if (n == 1) break;
        Equal("step0 step1 end", string.Join(" ", log));
        Equal(107, Later(4).Result);
    }

    static long Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);
    static int Gcd(int a, int b) => b == 0 ? a : Gcd(b, a % b);
    static unsafe int Escapes(int n, int* outer) { int own = n; return n == 0 ? *outer : Escapes(n - 1, &own); }

    public static unsafe void Recursion() => Equal((6765L, 6, 1), (Fibonacci(20), Gcd(Id(48), 18), Escapes(3, null)));
}
