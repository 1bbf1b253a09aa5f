// Every numeric conversion, checked and not, and floating-point arithmetic with its special values.
using System.Numerics;

static class Conversions
{
    static readonly double[] Reals =
    [
        0.0, -0.0, 0.5, -0.5, -0.99, 1, -1, 1.5, 2.5, -2.5, 127.9, 128, -128.9, -129, 255.9, 256, 65535.5, 65536, 16777217,
        2147483647.5, 2147483648, -2147483648.5, -2147483649, 4294967295.5, 4294967296, 9223372036854774784,
        9223372036854775808.0, -9223372036854775808.0, -9223372036854777856.0, 18446744073709549568.0,
        18446744073709551616.0, 1e300, double.Epsilon, double.PositiveInfinity, double.NegativeInfinity, double.NaN,
    ];

    static void Try<T, R>(T value, Func<T, R> convert) where R : INumberBase<R>
    {
        try { Note(long.CreateTruncating(convert(value))); }
        catch (OverflowException) { Note("overflow"); }
    }

    public static void Integers()
    {
        foreach (long l in Arithmetic.Edges)
        {
            int i = (int)l;
            Note((sbyte)l); Note((byte)l); Note((short)l); Note((char)l); Note((uint)l); Note((ulong)i); Note((ulong)(uint)i);
            Note((sbyte)i); Note((byte)i); Note((short)i); Note((ushort)(sbyte)i); Note((uint)(short)i); Note((ulong)(nuint)i);
            Note((double)l); Note((float)l); Note((double)(ulong)l); Note((float)(ulong)l);
            Note((double)i); Note((float)i); Note((double)(uint)i); Note((float)(uint)i);
        }
        // Rounding twice, by way of a double, would give the float below.
        Equal(0x5F000001, BitConverter.SingleToInt32Bits(Id(0x8000008000000001UL)));
        Equal(0x5E800001, BitConverter.SingleToInt32Bits(Id(0x4000004000000001L)));
    }

    public static void CheckedIntegers()
    {
        foreach (long l in Arithmetic.Edges)
        {
            var (i, u, ul) = ((int)l, (uint)l, (ulong)l);
            checked
            {
                Try(l, x => (sbyte)x); Try(l, x => (ushort)x); Try(l, x => (int)x); Try(l, x => (uint)x); Try(l, x => (ulong)x);
                Try(i, x => (sbyte)x); Try(i, x => (byte)x); Try(i, x => (short)x); Try(i, x => (uint)x); Try(i, x => (ulong)x);
                Try(u, x => (sbyte)x); Try(u, x => (ushort)x); Try(u, x => (int)x); Try(u, x => (nint)x);
                Try(ul, x => (byte)x); Try(ul, x => (short)x); Try(ul, x => (int)x); Try(ul, x => (uint)x); Try(ul, x => (long)x);
            }
        }
    }

    public static void Saturation()
    {
        foreach (double d in Reals)
        {
            float f = (float)d;
            Note(f); Note((int)d); Note((uint)d); Note((long)d); Note((ulong)d); Note((int)f); Note((uint)f); Note((long)f); Note((ulong)f);
            if (d is > -129 and < 128) { Note((sbyte)d); Note((short)f); }
        }
        Equal(int.MaxValue, (int)Id(1e10));
        Equal(long.MinValue, (long)Id(-1e30f));
        Equal(0u, (uint)Id(-5.0));
        Equal(0L, (long)Id(double.NaN));
        Equal(ulong.MaxValue, (ulong)Id(1e20));
    }

    public static void CheckedReals()
    {
        foreach (double d in Reals)
            checked
            {
                Try(d, x => (sbyte)x); Try(d, x => (byte)x); Try(d, x => (ushort)x); Try(d, x => (int)x); Try(d, x => (uint)x);
                Try(d, x => (long)x); Try(d, x => (ulong)x); Try((float)d, x => (int)x); Try((float)d, x => (ulong)x);
            }
    }

    static void Real<T>() where T : IBinaryFloatingPointIeee754<T>
    {
        static void See(T value) => Note(double.CreateTruncating(value));
        foreach (double a in Reals)
        {
            T x = T.CreateTruncating(a);
            See(-x); See(T.Abs(x)); See(T.Sqrt(x)); See(T.Floor(x)); See(T.Ceiling(x)); See(T.Round(x)); See(T.Truncate(x));
            See(x + T.Zero); See(x * T.Zero); See(x - x); See(T.Zero - x); See(x / (T.One + T.One)); See(x * T.One);
            foreach (double b in Reals)
            {
                T y = T.CreateTruncating(b);
                See(x + y); See(x - y); See(x * y); See(x / y); See(x % y); See(T.Min(x, y)); See(T.Max(x, y));
                See(T.FusedMultiplyAdd(x, y, x)); See(T.CopySign(x, y)); See(x * y + x);
            }
        }
    }

    public static void Singles() => Real<float>();
    public static void Doubles() => Real<double>();

    public static void Unordered()
    {
        foreach (double x in Reals)
            foreach (double y in Reals)
            {
                int taken = 0;
                if (x < y) taken |= 1;
                if (x <= y) taken |= 2;
                if (x == y) taken |= 4;
                if (!(x > y)) taken |= 8;
                if (!((float)x >= (float)y)) taken |= 16;
                if (x != y) taken |= 32;
                Note(taken); Note(x < y); Note(x >= y); Note(x == y); Note(x != y); Note(!(x < y)); Note(x > y ? 3 : 9);
                if (double.IsNaN(x)) Equal(8 | 16 | 32, taken);
            }
    }
}
