// Random code is full of things that deserve a warning.
#pragma warning disable
using System;
using System.Collections.Generic;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Threading;
using static Driver;

static partial class Driver
{
    static readonly bool printNotes = Environment.GetEnvironmentVariable("CHECK_NOTES") == "1";
    static readonly Dictionary<long, long> firstResults = new();
    static long sum;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void H(long value)
    {
        sum = (sum ^ value) * 0x100000001B3 + (sum >> 31);
        if (printNotes) Console.WriteLine("  " + value);
    }

    public static void H(double value) => H(value != value ? 1 : BitConverter.DoubleToInt64Bits(value));
    public static void H(bool value) => H(value ? 1 : 0);

    public static void H(Exception e)
    {
        if (e is not (ArithmeticException or IndexOutOfRangeException or NullReferenceException)) throw e;
        H(e.GetType().Name.Length);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static T Opaque<T>(T value) => value;

    /// Keeps the C# compiler from folding, but not the JIT.
    public static T Plain<T>(T value) => value;

    static void Report(long seed, Action run)
    {
        sum = 0;
        try { run(); } catch (Exception e) { Console.WriteLine(seed + " threw " + e.GetType().Name); return; }
        if (firstResults.TryAdd(seed, sum)) Console.WriteLine(seed + " " + sum);
        else if (firstResults[seed] != sum) Console.WriteLine(seed + " changed");
    }

    static void Main()
    {
        if (Environment.GetEnvironmentVariable("CHECK_COLLECT") == "1")
            new Thread(() => { for (; ; Thread.Sleep(4)) GC.Collect(); }) { IsBackground = true }.Start();
        for (int left = int.Parse(Environment.GetEnvironmentVariable("CHECK_ROUNDS") ?? "1"); left > 0; left--)
        {
            RunAll();
            if (left > 1) Thread.Sleep(firstResults.Count);
        }
    }
}
