// Everyday loops over arrays and spans.
using System;
using System.Linq;

static class Loops
{
    const int Count = 4096;
    static readonly int[] Numbers = Program.Numbers(Count, 1000), Others = Program.Numbers(2 * Count, 77)[Count..], Results = new int[Count];
    static readonly double[] Samples = [.. Numbers.Select(number => number / 8.0)], Smoothed = new double[Count];
    static readonly float[] Signal = [.. Numbers.Select(number => number / 4f)], Mixed = new float[Count];
    static readonly byte[] Pixels = [.. Numbers.Select(number => (byte)number)], Brighter = new byte[Count];

    static long Sum(int[] items)
    {
        int total = 0;
        for (int i = 0; i < items.Length; i++) total += items[i];
        return total;
    }

    public static long ArraySum() => Program.Repeat(16, () => Sum(Numbers));

    static long Largest(ReadOnlySpan<int> items)
    {
        int largest = int.MinValue;
        foreach (int item in items) largest = Math.Max(largest, item);
        return largest;
    }

    public static long SpanMaximum() => Program.Repeat(16, () => Largest(Numbers));

    static long Add(int[] left, int[] right, int[] sums, int count)
    {
        for (int i = 0; i < count; i++) sums[i] = left[i] + right[i];
        return sums[count / 2];
    }

    public static long AddArrays() => Program.Repeat(16, () => Add(Numbers, Others, Results, Count));

    static long Mix(float gain, Span<float> from, Span<float> to)
    {
        for (int i = 0; i < from.Length; i++) to[i] = gain * from[i] + 1;
        return (long)to[9];
    }

    public static long ScaleFloats() => Program.Repeat(16, () => Mix(0.5f, Signal, Mixed));

    static long Dot(double[] left, double[] right)
    {
        double total = 0;
        for (int i = 0; i < left.Length; i++) total += left[i] * right[i];
        return (long)total;
    }

    public static long DotProduct() => Program.Repeat(8, () => Dot(Samples, Samples));

    static long Smooth(double[] from, double[] to)
    {
        for (int i = 1; i < from.Length - 1; i++) to[i] = (from[i - 1] + 2 * from[i] + from[i + 1]) * 0.25;
        return (long)to[77];
    }

    public static long Stencil() => Program.Repeat(16, () => Smooth(Samples, Smoothed));

    static readonly double[,] Plate = new double[64, 64], NextPlate = new double[64, 64];

    static long Diffuse(double[,] from, double[,] to)
    {
        from[32, 32] = 1000;
        for (int row = 1; row < from.GetLength(0) - 1; row++)
            for (int column = 1; column < from.GetLength(1) - 1; column++)
                to[row, column] = (from[row - 1, column] + from[row + 1, column] + from[row, column - 1] + from[row, column + 1]) / 4;
        return (long)to[32, 31];
    }

    public static long RectangularGrid() => Program.Repeat(4, () => Diffuse(Plate, NextPlate));

    static readonly int[][] Rows = [.. Numbers.Chunk(64)], Columns = [.. Others.Chunk(64)];

    static long Transpose(int[][] from, int[][] to)
    {
        for (int row = 0; row < from.Length; row++)
            for (int column = 0; column < from[row].Length; column++) to[column][row] = from[row][column];
        return to[3][5];
    }

    public static long JaggedTranspose() => Program.Repeat(8, () => Transpose(Rows, Columns));

    static long Find(int[] items, int wanted)
    {
        for (int i = 0; i < items.Length; i++)
            if (items[i] == wanted) return i;
        return -1;
    }

    public static long LinearSearch() => Program.Repeat(16, () => Find(Numbers, 1001) + Find(Numbers, Numbers[700]));

    static long CountAbove(int[] items, int limit)
    {
        int count = 0;
        foreach (int item in items)
            if (item > limit) count++;
        return count;
    }

    public static long CountMatches() => Program.Repeat(8, () => CountAbove(Numbers, 500));

    static readonly int[] Sorted = [.. Numbers.Order()];

    static int Bisect(int[] items, int wanted)
    {
        int low = 0, high = items.Length - 1;
        while (low <= high)
        {
            int middle = low + (high - low) / 2;
            if (items[middle] == wanted) return middle;
            if (items[middle] < wanted) low = middle + 1; else high = middle - 1;
        }
        return ~low;
    }

    public static long BinarySearch()
    {
        long total = 0;
        foreach (int number in Numbers) total += Bisect(Sorted, number + 3);
        return total;
    }

    static long Tally(byte[] bytes)
    {
        Span<int> counts = stackalloc int[256];
        foreach (byte value in bytes) counts[value]++;
        return counts[17];
    }

    public static long Histogram() => Program.Repeat(16, () => Tally(Pixels));

    static long Accumulate(int[] from, int[] to)
    {
        to[0] = from[0];
        for (int i = 1; i < from.Length; i++) to[i] = to[i - 1] + from[i];
        return to[^1];
    }

    public static long PrefixSums() => Program.Repeat(8, () => Accumulate(Numbers, Results));

    static long Brighten(byte[] from, byte[] to, int amount)
    {
        for (int i = 0; i < from.Length; i++) to[i] = (byte)Math.Clamp(from[i] + amount, 0, 255);
        return to[5];
    }

    public static long ClampBytes() => Program.Repeat(8, () => Brighten(Pixels, Brighter, 40));

    static long Mirror(Span<int> items)
    {
        for (int low = 0, high = items.Length - 1; low < high; low++, high--) (items[low], items[high]) = (items[high], items[low]);
        return items.Length;
    }

    public static long ReverseInPlace() => Program.Repeat(16, () => Mirror(Results));

    public static long InsertionSort()
    {
        int[] items = Numbers[..400];
        for (int i = 1; i < items.Length; i++)
        {
            int item = items[i], at = i - 1;
            for (; at >= 0 && items[at] > item; at--) items[at + 1] = items[at];
            items[at + 1] = item;
        }
        return items[200];
    }

    public static long Knapsack()
    {
        var best = new int[1001];
        for (int item = 0; item < 60; item++)
            for (int room = best.Length - 1; room >= Others[item]; room--) best[room] = Math.Max(best[room], best[room - Others[item]] + Numbers[item]);
        return best[^1];
    }

    public static long DigitSums()
    {
        long total = 0;
        foreach (int number in Numbers)
            for (long rest = number * 7919L; rest > 0; rest /= 10) total += rest % 10;
        return total;
    }

    public static long CommonDivisors()
    {
        long total = 0;
        for (int i = 0; i < Count; i++)
        {
            var (a, b) = (Numbers[i], Others[i]);
            while (b != 0) (a, b) = (b, a % b);
            total += a;
        }
        return total;
    }

    public static long CheckedTotals() => Program.Repeat(8, () =>
    {
        long total = 0;
        for (int i = 0; i < Numbers.Length; i++) total = checked(total + Numbers[i] * Others[i]);
        return total;
    });

    public static long Rounding() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (double sample in Samples) total += (int)Math.Round(sample * 1.7) + (long)Math.Max(Math.Abs(sample - 60), 3.0) + (uint)Math.Floor(sample);
        return total;
    });

    public static long Trigonometry()
    {
        double total = 0;
        foreach (double sample in Samples.AsSpan(0, 1024)) total += Math.Sin(sample) * Math.Pow(sample, 2) + Math.Exp(-sample) * Math.Cos(Math.PI / 3);
        return (long)total;
    }
}
