// Variables of each kind, for Debugger.cs to read and change.
using System;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static partial class Debuggee
{
    struct Wide { public long A, B, C; }
    struct Mixed { public double X; public int Y, Z; }

    [MethodImpl(NoInlining)]
    static int Scalars(int changed, byte small, double real, string text, long d, long e, long f, long onStack, int alsoChanged)
    {
        int local = Id(1000);
        float half = Id(0.5f);
        string joined = text + "!";
        Stop();
        return changed + alsoChanged + local + small + (int)(real + half + half + d + e + f + onStack) + joined.Length + local;
    }

    [MethodImpl(NoInlining)]
    static Wide Structs(Mixed mixed, Wide wide)
    {
        Wide copy = wide;
        copy.B = mixed.Y;
        Stop();
        return copy;
    }

    [MethodImpl(NoInlining)]
    static int Shared<T>(T value)
    {
        T[] items = [value];
        int turns = 0;
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { turns += 7; Stop(); }
        return turns + items.Length + items.Length;
    }

    public static string Work()
    {
        int sum = Scalars(1000, 200, 2.5, new string('t', 3), 4, 5, 6, -7, 1000);
        Wide wide = Structs(new Mixed { X = 1, Y = 2, Z = 3 }, new Wide { A = 4, B = 5, C = 6 });
        return $"gives {sum} {wide.B} {Shared(new string('s', 2))}";
    }
}
