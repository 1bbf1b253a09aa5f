// Runs each benchmark, or those named, and prints "name nanoseconds checksum". scripts/bench-core compares two JITs on it.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime;

static class Program
{
    static void Main(string[] names)
    {
        var methods = new[] { typeof(Numeric), typeof(Structures), typeof(Framework) }.SelectMany(type => type.GetMethods());
        foreach (var method in methods.Where(it => it.IsStatic && (names.Length == 0 || names.Contains(it.Name))))
        {
            var benchmark = method.CreateDelegate<Func<long>>();
            // The least of many runs is steady on a busy machine. Enough of them follow the last tier's compile.
            long least = long.MaxValue, checksum = 0, compiled = 0;
            var clock = Stopwatch.StartNew();
            for (int runs = 0; runs < 150 || clock.ElapsedMilliseconds < 300; runs++)
            {
                long start = Stopwatch.GetTimestamp();
                checksum = benchmark();
                least = Math.Min(least, Stopwatch.GetTimestamp() - start);
                if (compiled == JitInfo.GetCompiledMethodCount()) continue;
                (compiled, runs) = (JitInfo.GetCompiledMethodCount(), 0);
                clock.Restart();
            }
            Console.WriteLine($"{method.Name} {least * 1e9 / Stopwatch.Frequency:F0} {checksum}");
        }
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
