// Runs one program of corpora/benchmarks a given number of times, so that `spmi bench` can time it as a whole. It prints
// the nanoseconds of its fastest round. With no arguments it lists the programs.
using System;
using System.Diagnostics;

static class Repeat
{
    static void Main(string[] args)
    {
        foreach (var type in new[] { typeof(Numeric), typeof(Structures), typeof(Framework) })
            foreach (var method in type.GetMethods())
            {
                if (method.IsStatic && args.Length == 0)
                    Console.WriteLine(method.Name);
                else if (method.IsStatic && method.Name == args[0])
                    Console.WriteLine(Fastest(method.CreateDelegate<Func<long>>(), int.Parse(args[1])));
            }
    }

    static long Fastest(Func<long> program, int rounds)
    {
        long least = long.MaxValue;
        for (int round = 0; round < rounds; round++)
        {
            long start = Stopwatch.GetTimestamp();
            program();
            least = Math.Min(least, Stopwatch.GetTimestamp() - start);
        }
        return (long)(least * 1e9 / Stopwatch.Frequency);
    }
}
