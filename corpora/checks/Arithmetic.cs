// Integer arithmetic on the values at which it goes wrong, with variable and with constant operands.
using System.Numerics;

static class Arithmetic
{
    internal static readonly long[] Edges =
    [
        0, 1, -1, 2, 7, -7, 31, 32, 64, 127, 128, -128, -129, 255, 256, 32767, -32768, 65535, 65536, 46341, 123456789,
        int.MaxValue, int.MinValue, int.MaxValue + 1L, uint.MaxValue, uint.MaxValue + 1L, 3037000500, 0x123456789ABCDEF,
        long.MaxValue, long.MinValue, long.MinValue + 1,
    ];

    // Exceptions are slow, so the operations that throw get fewer pairs.
    static readonly long[] Few = [0, -1, 2, 46341, int.MaxValue, int.MinValue, long.MaxValue, long.MinValue];

    static void Pairs<T>(long[] values, Action<T, T> action) where T : INumberBase<T>
    {
        foreach (long x in values)
            foreach (long y in values)
                try { action(T.CreateTruncating(x), T.CreateTruncating(y)); }
                catch (ArithmeticException e) { Note(e.GetType().Name); }
    }

    static void Unchecked<T>() where T : IBinaryInteger<T> => Pairs<T>(Edges, (x, y) =>
    {
        int count = int.CreateTruncating(y);
        Bits(x + y); Bits(x - y); Bits(x * y); Bits(x & y); Bits(x | y); Bits(x ^ y); Bits(~x & y); Bits(-x);
        Bits(x << count); Bits(x >> count); Bits(x >>> count); Bits(T.RotateLeft(x, count)); Bits(T.RotateRight(x, count));
        Bits(T.Min(x, y)); Bits(T.Max(x, y)); Bits(T.PopCount(x)); Bits(T.LeadingZeroCount(x)); Bits(T.TrailingZeroCount(x));
        Note(x < y); Note(x <= y); Note(x == y); Note((x & y) != T.Zero); Note((x & T.One << count) == T.Zero);
        if (y == T.Zero || y == T.AllBitsSet) return;
        Bits(x / y);
        Equal(x, x / y * y + x % y);
    });

    static void Bits<T>(T value) where T : INumberBase<T> => Note(long.CreateTruncating(value));

    static void Checked<T>() where T : IBinaryInteger<T>
    {
        Pairs<T>(Few, (x, y) => Bits(checked(x + y)));
        Pairs<T>(Few, (x, y) => Bits(checked(x - y)));
        Pairs<T>(Few, (x, y) => Bits(checked(x * y)));
        Pairs<T>(Few, (x, y) => Bits(x / y));
        Pairs<T>(Few, (x, y) => Bits(x % y));
    }

    public static void Small() { Unchecked<sbyte>(); Unchecked<byte>(); Unchecked<short>(); Unchecked<ushort>(); }
    public static void Words() { Unchecked<int>(); Unchecked<uint>(); Unchecked<long>(); Unchecked<ulong>(); Unchecked<nint>(); }
    public static void Overflow() { Checked<int>(); Checked<uint>(); Checked<long>(); Checked<ulong>(); }

    public static void KnownFaults()
    {
        Throws<DivideByZeroException>(() => Id(Id(1) / Id(0)));
        Throws<DivideByZeroException>(() => Id(Id(1UL) % Id(0UL)));
        Throws<DivideByZeroException>(() => { int zero = 0; _ = Id(5) / zero; });
        Throws<OverflowException>(() => Id(Id(int.MinValue) / Id(-1)));
        Throws<OverflowException>(() => Id(Id(long.MinValue) / -1));
        Throws<OverflowException>(() => Id(Id(int.MinValue) % -1));
        Throws<OverflowException>(() => Id(checked(-Id(int.MinValue))));
        Throws<OverflowException>(() => Id(checked(Id(0u) - 1)));
        Throws<OverflowException>(() => Id(checked(Id(uint.MaxValue) + 1)));
        Throws<OverflowException>(() => Id(checked(Id(1 << 30) * 2)));
        Throws<OverflowException>(() => Id(checked(Id(0) - int.MinValue)));
        Equal(int.MaxValue, checked(Id(-1) - int.MinValue));
        Equal(0UL, checked(Id(ulong.MaxValue) * 0));
    }

    public static void ConstantInts()
    {
        foreach (long edge in Edges)
        {
            int x = (int)edge;
            With(x, 1); With(x, 2); With(x, 3); With(x, 7);
            With(x, 10); With(x, -2); With(x, -3); With(x, -7);
            With(x, 16); With(x, 641); With(x, 1000000007); With(x, int.MaxValue);
            With(x, int.MinValue);
        }

        [MethodImpl(AggressiveInlining)]
        static void With(int x, int k) => Equal(
            (x / Id(k), x % Id(k), x * Id(k), x + Id(k) ^ (x - Id(k)) * 3, x & Id(k), x < Id(k)),
            (x / k, x % k, x * k, x + k ^ (x - k) * 3, x & k, x < k));
    }

    public static void ConstantUInts()
    {
        foreach (long edge in Edges)
        {
            uint x = (uint)edge;
            With(x, 1); With(x, 2); With(x, 3); With(x, 7);
            With(x, 10); With(x, 14); With(x, 16); With(x, 641);
            With(x, 0x80000000); With(x, 0x80000001); With(x, uint.MaxValue);
        }

        [MethodImpl(AggressiveInlining)]
        static void With(uint x, uint k) => Equal(
            (x / Id(k), x % Id(k), x * Id(k), x + Id(k) ^ (x - Id(k)) * 3, x & Id(k), x < Id(k)),
            (x / k, x % k, x * k, x + k ^ (x - k) * 3, x & k, x < k));
    }

    public static void ConstantLongs()
    {
        foreach (long edge in Edges)
        {
            long x = (long)edge;
            With(x, 1); With(x, 2); With(x, 3); With(x, 7);
            With(x, 10); With(x, -2); With(x, -7); With(x, 4096);
            With(x, 4097); With(x, 0xFFFFFFFF); With(x, 0x100000000); With(x, 10000000000);
            With(x, long.MaxValue); With(x, long.MinValue);
        }

        [MethodImpl(AggressiveInlining)]
        static void With(long x, long k) => Equal(
            (x / Id(k), x % Id(k), x * Id(k), x + Id(k) ^ (x - Id(k)) * 3, x & Id(k), x < Id(k)),
            (x / k, x % k, x * k, x + k ^ (x - k) * 3, x & k, x < k));
    }

    public static void ConstantULongs()
    {
        foreach (long edge in Edges)
        {
            ulong x = (ulong)edge;
            With(x, 1); With(x, 2); With(x, 3); With(x, 7);
            With(x, 10); With(x, 14); With(x, 4096); With(x, 0xFF00FF00FF00FF00);
            With(x, 10000000000); With(x, 0x8000000000000000); With(x, ulong.MaxValue);
        }

        [MethodImpl(AggressiveInlining)]
        static void With(ulong x, ulong k) => Equal(
            (x / Id(k), x % Id(k), x * Id(k), x + Id(k) ^ (x - Id(k)) * 3, x & Id(k), x < Id(k)),
            (x / k, x % k, x * k, x + k ^ (x - k) * 3, x & k, x < k));
    }

    sealed class Cells { public sbyte A; public byte B; public short C; public ushort D; public int E; public long F; }

    public static void CompoundAssignment()
    {
        var c = new Cells();
        foreach (long edge in Edges)
        {
            int x = (int)edge;
            c.A += (sbyte)x; c.B -= (byte)x; c.C ^= (short)x; c.D |= (ushort)(x & 0x123); c.E += x; c.F -= edge;
            c.A++; c.B--; c.C += 300; c.D >>= 1; c.E &= ~4; c.F <<= 1; c.A >>= 1;
            Note(c.A); Note(c.B); Note(c.C); Note(c.D); Note(c.E); Note(c.F);
            Note(c.A < -3); Note(c.B > 200); Note(c.B == 0x80); Note(c.C == -1); Note(c.D >= 0x8000); Note((uint)c.A > 100);
        }
    }

    public static void Wide()
    {
        foreach (long x in Edges)
        {
            Note(Math.BigMul(x, 0x7654321076543210, out long low)); Note(low);
            Note(Math.BigMul((ulong)x, (ulong)~x, out ulong unsignedLow)); Note(unsignedLow);
            Equal((Int128)x, (Int128)x * 1000000007 / 1000000007);
            Note((x * 1.5m / 7).ToString());
            Note(BitOperations.Log2((ulong)x)); Note(System.Buffers.Binary.BinaryPrimitives.ReverseEndianness(x));
            Note(System.Buffers.Binary.BinaryPrimitives.ReverseEndianness((short)x));
        }
    }

    [MethodImpl(AggressiveInlining)]
    static void OfConstant(double x, float y)
    {
        var (a, b) = (Id(x), Id(y));
        Equal((Math.Sin(a), Math.Cos(a), Math.Tan(a), Math.Asin(a), Math.Acos(a), Math.Atan(a), Math.Atan2(a, b)), (Math.Sin(x), Math.Cos(x), Math.Tan(x), Math.Asin(x), Math.Acos(x), Math.Atan(x), Math.Atan2(x, y)));
        Equal((Math.Sinh(a), Math.Cosh(a), Math.Tanh(a), Math.Exp(a), Math.Log(a), Math.Log2(a), Math.Log10(a)), (Math.Sinh(x), Math.Cosh(x), Math.Tanh(x), Math.Exp(x), Math.Log(x), Math.Log2(x), Math.Log10(x)));
        Equal((Math.Pow(a, b), Math.Cbrt(a), Math.Asinh(a), Math.Log(a, 3)), (Math.Pow(x, y), Math.Cbrt(x), Math.Asinh(x), Math.Log(x, 3)));
        Equal((MathF.Sin(b), MathF.Tan(b), MathF.Exp(b), MathF.Log(b), MathF.Pow(b, 2.5f), MathF.Atan2(b, 2)), (MathF.Sin(y), MathF.Tan(y), MathF.Exp(y), MathF.Log(y), MathF.Pow(y, 2.5f), MathF.Atan2(y, 2)));
    }

    public static void TranscendentalsOfConstants()
    {
        OfConstant(0.7, 1.3f); OfConstant(-0.0, -0f); OfConstant(-2.5, 3); OfConstant(1e22, MathF.PI / 2); OfConstant(double.NaN, float.PositiveInfinity);
    }
}
