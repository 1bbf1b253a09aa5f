// Times benchmarks, and prints "name nanoseconds checksum" for each. Its arguments name benchmarks or their classes. With
// "--list" it prints all names, and with "--serve" it takes one name from each line of its input, so that
// scripts/bench-core can let two JITs take turns, and a busy spell of the machine meets both.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime;

static class Program
{
    static readonly Type[] Classes =
    [
        typeof(Numeric), typeof(Structures), typeof(Framework),
        typeof(Loops), typeof(Bytes), typeof(Strings), typeof(Collections), typeof(Objects), typeof(Simd),
    ];

    // A benchmark is warm once nothing has been compiled for this long, which is more than tiering takes to start on a method.
    const int QuietRuns = 70, QuietMilliseconds = 15;
    const int TurnRuns = 3, TurnMilliseconds = 3;

    static readonly HashSet<string> warm = [];

    static void Main(string[] args)
    {
        MethodInfo[] methods = [.. Classes.SelectMany(type => type.GetMethods()).Where(method => method.IsStatic)];
        if (args is ["--list"])
            foreach (MethodInfo method in methods) Console.WriteLine(method.Name);
        else if (args is ["--serve"])
            while (Console.ReadLine() is string name) Report(methods.Single(method => method.Name == name));
        else
            foreach (MethodInfo method in methods.Where(it => args.Length == 0 || args.Contains(it.Name) || args.Contains(it.DeclaringType.Name))) Report(method);
    }

    static void Report(MethodInfo method)
    {
        var benchmark = method.CreateDelegate<Func<long>>();
        if (warm.Add(method.Name)) Fastest(benchmark, QuietRuns, QuietMilliseconds);
        long ticks = Fastest(benchmark, TurnRuns, TurnMilliseconds);
        Console.WriteLine($"{method.Name} {ticks * 1e9 / Stopwatch.Frequency:F0} {benchmark()}");
    }

    /// <summary>The least of many runs is steady on a busy machine. The counts start again after each compile.</summary>
    static long Fastest(Func<long> benchmark, int count, int milliseconds)
    {
        long least = long.MaxValue, compiled = JitInfo.GetCompiledMethodCount();
        var clock = Stopwatch.StartNew();
        for (int runs = 0; runs < count || clock.ElapsedMilliseconds < milliseconds; runs++)
        {
            long start = Stopwatch.GetTimestamp();
            benchmark();
            least = Math.Min(least, Stopwatch.GetTimestamp() - start);
            if (compiled == JitInfo.GetCompiledMethodCount()) continue;
            (compiled, runs) = (JitInfo.GetCompiledMethodCount(), 0);
            clock.Restart();
        }
        return least;
    }

    /// <summary>Makes a short kernel long enough to time.</summary>
    public static long Repeat(int times, Func<long> kernel)
    {
        long total = 0;
        for (int i = 0; i < times; i++) total += kernel();
        return total;
    }

    /// <summary>The same numbers on every run.</summary>
    public static int[] Numbers(int count, int limit)
    {
        var numbers = new int[count];
        uint state = 12345;
        for (int i = 0; i < count; i++)
        {
            state = state * 1664525 + 1013904223;
            numbers[i] = (int)((state >> 8) % (uint)limit);
        }
        return numbers;
    }
}
