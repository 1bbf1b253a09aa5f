// Loops that start in Tier-0 code and end in an OSR method, with all that those two have to agree on.
using System;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static unsafe class Handover
{
    struct Buffer { public fixed int Items[8]; }
    struct Wide { public long A, B, C; }

    const int Turns = 200_000;

    [MethodImpl(NoInlining)]
    static int Step(int i)
    {
        if (i == Turns - 2) GC.Collect(2, GCCollectionMode.Forced, true, true);
        return i == Turns - 1 ? throw new ArithmeticException() : i;
    }

    static Wide Plain(string text, long a, long b, long c, long d, long e, long onStack)
    {
        for (int i = 0; i < Turns - 1; i++) (a, b, c) = (b + Step(i), c ^ d, a + e + onStack);
        return new Wide { A = a, B = b, C = c + text[0] };
    }

    static long Catching(string text)
    {
        long sum = 0;
        for (int i = 0; i < Turns; i++)
            try { sum += Step(i); } catch (ArithmeticException) { sum += text[0]; }
        return sum;
    }

    static long Buffered()
    {
        Buffer buffer = default;
        for (int i = 0; i < Turns - 1; i++) buffer.Items[i & 7] += Step(i);
        return buffer.Items[0] + buffer.Items[7];
    }

    static string Shared<T>(T value)
    {
        long sum = 0;
        for (int i = 0; i < Turns - 1; i++) sum += Step(i);
        return $"{new T[1]} {value} {sum}";
    }

    static void Main()
    {
        Wide wide = Plain(new string('p', 2), 1, 2, 3, 4, 5, 6);
        Console.WriteLine($"{wide.A} {wide.B} {wide.C} {Catching(new string('c', 2))} {Buffered()} {Shared(new string('s', 2))}");
    }
}
