// Small kernels whose run time scripts/bench-score sets against their perf score. Prints "name nanoseconds" for each.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Numerics;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

struct Stats
{
    public long Sum, Squares, Last, Odd, Count;

    public void Add(int value)
    {
        Sum += value;
        Squares += value * value;
        Odd += value & 1;
        Last = value;
        Count++;
    }
}

struct Point(double x, double y)
{
    public double X = x, Y = y;

    public static Point operator +(Point a, Point b) => new(a.X + b.X, a.Y + b.Y);

    public static Point operator *(Point a, double by) => new(a.X * by, a.Y * by);
}

struct Segment
{
    public Point From, To;
    public int Steps;
}

ref struct Reader(ReadOnlySpan<byte> bytes)
{
    readonly ReadOnlySpan<byte> bytes = bytes;
    int at;

    public readonly bool IsDone => at >= bytes.Length;

    public byte Next() => bytes[at++];
}

sealed class Cell(int value)
{
    public int Value { get; } = value;
    public Cell Next { get; set; }
}

interface IShape
{
    int Area();
}

sealed class Square(int side) : IShape
{
    public int Area() => side * side;
}

struct Tile(int side) : IShape
{
    public readonly int Area() => side * 3;
}

static class Kernels
{
    const int N = 1000;
    static int[] numbers = new int[N], others = new int[N];
    static byte[] bytes = new byte[N];
    static double[] reals = new double[N];
    static List<int> list = [];
    static IShape[] shapes = new IShape[N];
    static Segment[] segments = new Segment[N];
    static Cell cells;
    static string text = new('a', N);
    static int count = N;

    static Kernels()
    {
        for (int i = 0; i < N; i++)
        {
            (numbers[i], bytes[i], reals[i], shapes[i], segments[i].Steps) = (i * 7 % 101, (byte)i, i / 3.0, new Square(i), i);
            list.Add(i);
            cells = new Cell(i) { Next = cells };
        }
    }

    [MethodImpl(NoInlining)]
    public static long SumArray()
    {
        long sum = 0;
        foreach (int value in numbers) sum += value;
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long AddArrays()
    {
        int[] from = numbers, to = others;
        for (int i = 0, n = count; i < n; i++) to[i] += from[i] * 3;
        return to[5];
    }

    [MethodImpl(NoInlining)]
    public static long SumList()
    {
        long sum = 0;
        foreach (int value in list) sum += value;
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long WideStruct()
    {
        var stats = new Stats();
        foreach (int value in numbers) stats.Add(value);
        return stats.Sum + stats.Squares + stats.Last + stats.Odd + stats.Count;
    }

    [MethodImpl(NoInlining)]
    public static long Points()
    {
        Point position = new(0, 0);
        foreach (double value in reals) position += new Point(value, 1) * 0.5;
        return (long)(position.X + position.Y);
    }

    [MethodImpl(NoInlining)]
    public static long NestedStructs()
    {
        double sum = 0;
        foreach (Segment segment in segments)
        {
            Segment moved = segment;
            moved.From.X += moved.Steps;
            moved.To = moved.From + moved.To;
            sum += moved.To.X;
        }
        return (long)sum;
    }

    [MethodImpl(NoInlining)]
    public static long SpanReader()
    {
        long sum = 0;
        for (var reader = new Reader(bytes); !reader.IsDone;) sum += reader.Next();
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long Slices()
    {
        long sum = 0;
        for (ReadOnlySpan<int> rest = numbers; rest.Length >= 2; rest = rest[2..]) sum += rest[0] ^ rest[1];
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long ShortLivedObjects()
    {
        long sum = 0;
        foreach (int value in numbers) sum += ValueOfCell(value);
        return sum;
    }

    static int ValueOfCell(int value) => new Cell(value).Value;

    [MethodImpl(NoInlining)]
    public static long Boxes()
    {
        long sum = 0;
        foreach (int value in numbers) sum += ((IShape)new Tile(value)).Area();
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long InterfaceCalls()
    {
        long sum = 0;
        foreach (IShape shape in shapes) sum += shape.Area();
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long LinkedList()
    {
        long sum = 0;
        for (Cell cell = cells; cell != null; cell = cell.Next) sum += cell.Value;
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long LiveIntoHandler()
    {
        long sum = 0;
        int[] values = numbers;
        int i = 0;
        try
        {
            for (; i < values.Length; i++) sum += values[i] * i;
        }
        catch (InvalidOperationException)
        {
            return values.Length + i;
        }
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long HashText()
    {
        uint hash = 17;
        foreach (char letter in text) hash = BitOperations.RotateLeft(hash, 5) ^ letter;
        return hash;
    }

    [MethodImpl(NoInlining)]
    public static long Digits()
    {
        long sum = 0;
        foreach (int value in numbers) sum += value / 10 + value % 7;
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long CountBits()
    {
        long sum = 0;
        foreach (int value in numbers) sum += BitOperations.PopCount((uint)value) + Math.Max(value, 50);
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long MatrixProduct()
    {
        double[] cells = reals;
        double sum = 0;
        for (int row = 0; row < 10; row++)
            for (int column = 0; column < 10; column++)
                for (int k = 0; k < 10; k++) sum += cells[row * 10 + k] * cells[k * 10 + column];
        return (long)sum;
    }

    [MethodImpl(NoInlining)]
    public static long Tuples()
    {
        (long a, long b, int steps, int odd, long c) state = (0, 1, 0, 0, 0);
        foreach (int value in numbers) state = (state.b, state.a + value, state.steps + 1, state.odd ^ value, state.c + 2);
        return state.a + state.steps + state.odd + state.c;
    }

    static void Main()
    {
        foreach (var method in typeof(Kernels).GetMethods())
        {
            if (!method.IsStatic) continue;
            var kernel = method.CreateDelegate<Func<long>>();
            // The least of many short batches is steady on a busy machine, and leaves time to reach Tier 1.
            long least = long.MaxValue;
            for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 120;)
            {
                long start = Stopwatch.GetTimestamp();
                for (int i = 0; i < 40; i++) kernel();
                least = Math.Min(least, Stopwatch.GetTimestamp() - start);
            }
            Console.WriteLine($"{method.Name} {least * 1e9 / Stopwatch.Frequency / 40:F0}");
        }
    }
}
