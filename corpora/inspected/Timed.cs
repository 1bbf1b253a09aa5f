// Runs parts of unlike cost on two threads, and prints the CPU time that each took by its thread's own clock, as
// "name percent". The argument is about how many milliseconds to run.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Parts
{
    static readonly int[] Cells = new int[1 << 20];
    static int rounds;

    [MethodImpl(NoInlining)]
    public static long Multiply()
    {
        long x = 1;
        for (int i = 0; i < 3_000_000; i++)
            x = x * 6364136223846793005 + i;
        return x;
    }

    [MethodImpl(NoInlining)]
    public static long Divide()
    {
        double x = 1e30;
        for (int i = 0; i < 400_000; i++)
            x = x / 1.0001 + 1;
        return (long)x;
    }

    [MethodImpl(NoInlining)]
    public static long Scatter()
    {
        uint at = 1;
        for (int i = 0; i < 500_000; i++)
        {
            at = at * 1664525 + 1013904223;
            Cells[at >> 12]++;
        }
        return at;
    }

    [MethodImpl(NoInlining)]
    public static long OnAnotherThread()
    {
        long x = 88172645463325252;
        for (int i = 0; i < 1_000_000; i++)
            x ^= (x << 13) ^ (x >> 7);
        return x;
    }

    // It takes time on the wall clock only.
    [MethodImpl(NoInlining)]
    public static long Sleep()
    {
        if (++rounds % 20 == 0)
            Thread.Sleep(40);
        return rounds;
    }
}

static class Program
{
    const int ThreadCpuClock = 3;

    record struct TimeSpec(long Seconds, long Nanos);

    [DllImport("libc")]
    static extern int clock_gettime(int clock, out TimeSpec time);

    static long Now()
    {
        clock_gettime(ThreadCpuClock, out var time);
        return time.Seconds * 1_000_000_000 + time.Nanos;
    }

    static void Main(string[] args)
    {
        Func<long>[] parts = { Parts.OnAnotherThread, Parts.Multiply, Parts.Divide, Parts.Scatter, Parts.Sleep };
        var nanos = new long[parts.Length];
        long budget = long.Parse(args[0]) * 1_000_000;
        void Run(int first, int end, long limit)
        {
            for (long begun = Now(); Now() - begun < limit;)
                for (int part = first; part < end; part++)
                {
                    long start = Now();
                    parts[part]();
                    nanos[part] += Now() - start;
                }
        }
        var other = new Thread(() => Run(0, 1, budget / 4));
        other.Start();
        Run(1, parts.Length, budget * 3 / 4);
        other.Join();

        double total = 0;
        foreach (long part in nanos)
            total += part;
        for (int part = 0; part < parts.Length; part++)
            Console.WriteLine($"{parts[part].Method.Name} {100 * nanos[part] / total:F1}");
    }
}
