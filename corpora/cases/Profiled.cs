// Methods with each way of passing arguments and results, for profiler.c to watch. None makes a tail call.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static unsafe class Profiled
{
    struct Wide { public long A, B, C; }
    struct Pair { public long A, B; }

    [MethodImpl(NoInlining)] static int Leaf(int x, byte y) => x + y;
    [MethodImpl(NoInlining)] static double Real(float x, long y, double z) => x * y + z;
    [MethodImpl(NoInlining)] static int Many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) => a + b + c + d + e + f + g + h + i * j;
    [MethodImpl(NoInlining)] static Pair Swapped(Pair pair) => new() { A = pair.B, B = pair.A };
    [MethodImpl(NoInlining)] static Wide Widened(int x) => new() { A = x, B = x + 1, C = x + 2 };

    [MethodImpl(NoInlining)]
    static int Nested(int x)
    {
        try { return x > 1 ? Nested(x - 1) + x : Leaf(x, 1); }
        finally { Leaf(0, (byte)x); }
    }

    [MethodImpl(NoInlining)]
    static int Allocating(int count)
    {
        int* items = stackalloc int[count];
        items[count - 1] = 9;
        return items[count - 1] + items[0];
    }

    /// It is entered once, though it goes on in an OSR method.
    [MethodImpl(NoInlining)]
    static int LongLoop(int count)
    {
        int sum = 0;
        for (int i = 0; i < count; i++) sum = sum * 3 + i;
        return sum;
    }

    /// The runtime has loaded that library already, as its profiler.
    [DllImport("profiler")] static extern void Watch(nint method);

    static void Main()
    {
        Watch(((Func<int, byte, int>)Leaf).Method.MethodHandle.Value);
        double sum = Leaf(0x10, 2) + Real(1.5f, 2, 4) + Many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10) + Swapped(new() { A = 1, B = 2 }).A;
        sum += Widened(5).C + Nested(2) + Allocating(100) + LongLoop(200_000);
        Watch(0);
        Console.WriteLine(sum.ToString());
    }
}
