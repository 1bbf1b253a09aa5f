// Loops over numbers: floating point, integer arithmetic, arrays and vectors.
using System;
using System.Numerics;

static class Numeric
{
    sealed class Planet
    {
        public double X, Y, Z, Vx, Vy, Vz, Mass;
    }

    public static long NBody()
    {
        var planets = new Planet[5];
        for (int i = 0; i < planets.Length; i++) planets[i] = new() { X = i, Y = i * i * 0.3, Z = 1 - i, Vx = 0.1 * i, Mass = 1.0 / (i + 1) };
        for (int step = 0; step < 3000; step++)
        {
            for (int i = 0; i < planets.Length; i++)
            {
                Planet a = planets[i];
                for (int j = i + 1; j < planets.Length; j++)
                {
                    Planet b = planets[j];
                    double dx = a.X - b.X, dy = a.Y - b.Y, dz = a.Z - b.Z;
                    double square = dx * dx + dy * dy + dz * dz, pull = 0.001 / (square * Math.Sqrt(square));
                    a.Vx -= dx * b.Mass * pull; a.Vy -= dy * b.Mass * pull; a.Vz -= dz * b.Mass * pull;
                    b.Vx += dx * a.Mass * pull; b.Vy += dy * a.Mass * pull; b.Vz += dz * a.Mass * pull;
                }
            }
            foreach (Planet it in planets) { it.X += 0.001 * it.Vx; it.Y += 0.001 * it.Vy; it.Z += 0.001 * it.Vz; }
        }
        return (long)(planets[0].X * 1e6);
    }

    public static long Mandelbrot()
    {
        long total = 0;
        for (int row = 0; row < 60; row++)
            for (int column = 0; column < 80; column++)
            {
                double x = 0, y = 0, cx = column / 32.0 - 2, cy = row / 30.0 - 1;
                int steps = 0;
                for (; steps < 100 && x * x + y * y < 4; steps++) (x, y) = (x * x - y * y + cx, 2 * x * y + cy);
                total += steps;
            }
        return total;
    }

    public static long Sieve()
    {
        var composite = new bool[80_000];
        long sum = 0;
        for (int i = 2; i < composite.Length; i++)
        {
            if (composite[i]) continue;
            sum += i;
            for (int multiple = 2 * i; multiple < composite.Length; multiple += i) composite[multiple] = true;
        }
        return sum;
    }

    public static long MatrixProduct()
    {
        const int N = 56;
        var (a, b, product) = (new double[N][], new double[N, N], new double[N * N]);
        for (int i = 0; i < N; i++)
        {
            a[i] = new double[N];
            for (int j = 0; j < N; j++) (a[i][j], b[i, j]) = (i + j, i - j);
        }
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
            {
                double sum = 0;
                for (int k = 0; k < N; k++) sum += a[i][k] * b[k, j];
                product[i * N + j] = sum;
            }
        return (long)product[N * N / 3];
    }

    public static long PancakeFlips()
    {
        Span<int> order = [0, 1, 2, 3, 4, 5, 6], work = stackalloc int[7], counts = stackalloc int[7];
        long flips = 0;
        for (int level = 0; level < order.Length;)
        {
            if (counts[level] >= level) { counts[level++] = 0; continue; }
            int other = level % 2 == 0 ? 0 : counts[level];
            (order[other], order[level]) = (order[level], order[other]);
            counts[level]++;
            level = 0;
            order.CopyTo(work);
            for (int top; (top = work[0]) != 0; flips++)
                for (int i = 0, j = top; i < j; i++, j--) (work[i], work[j]) = (work[j], work[i]);
        }
        return flips;
    }

    static readonly int[] Symbols = Program.Numbers(40_000, 256);

    public static long Checksums()
    {
        var table = new uint[256];
        for (uint i = 0; i < table.Length; i++)
        {
            uint entry = i;
            for (int bit = 0; bit < 8; bit++) entry = (entry & 1) != 0 ? 0xEDB88320 ^ (entry >> 1) : entry >> 1;
            table[i] = entry;
        }
        uint crc = ~0u, low = 1, high = 0;
        ulong mixed = 0;
        foreach (int symbol in Symbols)
        {
            crc = table[(crc ^ symbol) & 0xFF] ^ (crc >> 8);
            low = (low + (uint)symbol) % 65521;
            high = (high + low) % 65521;
            mixed = BitOperations.RotateLeft(mixed ^ (ulong)symbol, 27) * 0x9E3779B97F4A7C15;
        }
        return (long)(mixed ^ crc ^ high);
    }

    public static long EditDistance()
    {
        ReadOnlySpan<int> a = Symbols.AsSpan(0, 300), b = Symbols.AsSpan(500, 300);
        var (previous, current) = (new int[b.Length + 1], new int[b.Length + 1]);
        for (int j = 0; j < previous.Length; j++) previous[j] = j;
        for (int i = 1; i <= a.Length; i++)
        {
            current[0] = i;
            for (int j = 1; j <= b.Length; j++)
                current[j] = Math.Min(Math.Min(previous[j], current[j - 1]) + 1, previous[j - 1] + (a[i - 1] % 4 == b[j - 1] % 4 ? 0 : 1));
            (previous, current) = (current, previous);
        }
        return previous[^1];
    }

    public static long VectorMath()
    {
        var sum = Vector<int>.Zero;
        for (int round = 0; round < 10; round++)
            for (int i = 0; i + Vector<int>.Count <= Symbols.Length; i += Vector<int>.Count)
            {
                var items = new Vector<int>(Symbols, i);
                sum += Vector.Max(items * items, new Vector<int>(round));
            }
        var (point, turn) = (new Vector3(1, 2, 3), Matrix4x4.CreateRotationY(0.5f));
        for (int i = 0; i < 5000; i++) point = Vector3.Normalize(Vector3.Transform(point, turn) + Vector3.UnitX);
        return Vector.Sum(sum) + (long)(point.X * 100);
    }
}
