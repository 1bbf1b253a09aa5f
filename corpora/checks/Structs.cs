// Structs of every shape that the ABIs tell apart, in every position. Reflection and open delegates make the
// runtime, which has its own idea of the ABI, the other side of the call.
using System.Numerics;
using System.Runtime.Intrinsics;

static unsafe class Structs
{
    record struct Empty;
    record struct Bytes3(byte A, sbyte B, byte C);
    record struct Bytes6(short A, short B, short C);
    record struct Ints3(int A, int B, int C);
    record struct Float1(float A);
    record struct Floats2(float A, float B);
    record struct Floats3(float A, float B, float C);
    record struct Doubles2(double A, double B);
    record struct Doubles4(Doubles2 A, Doubles2 B);
    record struct Floats5(Floats3 A, Floats2 B);
    record struct IntFloat(int A, float B);
    record struct DoubleLong(double A, long B);
    record struct ByteDouble(sbyte A, double B);
    record struct Longs2(long A, long B);
    record struct Ref1(string A);
    record struct RefInt(string A, int B);
    record struct DoubleRef(double A, string B);
    record struct Refs2(string A, string B);
    record struct Mixed(long A, string B, float C, Refs2 D, short E);
    record struct Huge(Mixed A, Mixed B, Mixed C, Mixed D, Doubles4 E, Doubles4 F, Mixed G);
    record struct Vectors2(Vector128<int> A, Vector128<int> B);
    [StructLayout(LayoutKind.Sequential, Pack = 1)] record struct Packed(byte A, long B, short C);
    [StructLayout(LayoutKind.Sequential, Size = 13)] record struct Padded(int A);
    [StructLayout(LayoutKind.Sequential, Size = 12)] record struct PaddedFloat(float A);
    [StructLayout(LayoutKind.Sequential, Size = 20)] record struct OverPaddedFloat(float A);
    [StructLayout(LayoutKind.Sequential, Size = 12)] record struct UnevenDouble(double A);
    [StructLayout(LayoutKind.Explicit)] record struct Holed([field: FieldOffset(0)] float A, [field: FieldOffset(12)] float B);
    [StructLayout(LayoutKind.Explicit)] record struct Late([field: FieldOffset(4)] float A);
    [StructLayout(LayoutKind.Explicit)] record struct Skewed([field: FieldOffset(0)] float A, [field: FieldOffset(6)] float B);
    record struct HoldsLate(float A, Late B);
    record struct HoldsEmpty(float A, Empty B);
    record struct HoldsPadded(PaddedFloat A, float B);

    static string Fresh(int n) => new('x', n);

    sealed class Holder<T>
    {
        public int Before = 11;
        public T Field;
        public static T Shared;
        [MethodImpl(NoInlining)] public T Swap(T value) { T old = Field; Field = value; return old; }
    }

    [MethodImpl(NoInlining)]
    static T AfterIntegers<T>(long a, int b, short c, long d, long e, T x, int f, T y, sbyte g)
    {
        Equal(((1L, 2, (short)-3, 4L), 5L, 6, (sbyte)-7), ((a, b, c, d), e, f, g));
        Equal(x, y);
        return y;
    }

    [MethodImpl(NoInlining)]
    static T AfterFloats<T>(double a, float b, double c, double d, double e, double f, double g, T x, float h, T y, double i)
    {
        Equal(36.5, a + b + c + d + e + f + g + h + i);
        Equal(x, y);
        return x;
    }

    [MethodImpl(NoInlining)]
    static T Fifth<T>(T a, T b, T c, T d, T e) { a = b = c = d = default; Id(a); return e; }

    [MethodImpl(NoInlining)]
    static T Rotate<T>(T a, T b, T c, int turns) => turns == 0 ? a : Rotate(b, c, a, turns - 1);

    static void Shape<T>(T value) where T : struct
    {
        Equal(value, Id(Id(value)));
        Equal(value, AfterIntegers(1, 2, -3, 4, 5, value, 6, value, -7));
        Equal(value, AfterFloats(1, 2, 3, 4, 5, 6, 7, value, 8, value, 0.5));
        Equal(value, Fifth(value, default, value, default, value));
        Equal(value, Rotate(default, default, value, 5));
        Func<T, T, T, T, T, T> open = Fifth;
        Equal(value, open(default, value, default, default, value));
        Equal(value, (T)open.Method.Invoke(null, [value, default(T), default(T), default(T), value]));
        delegate*<T, T> pointer = &Id<T>;
        Equal(value, Id((nint)pointer) == 0 ? default : pointer(value));
        var holder = new Holder<T>();
        Equal(default, holder.Swap(value));
        Holder<T>.Shared = holder.Field;
        var array = new T[3];
        array[Id(1)] = Holder<T>.Shared;
        Equal((default(T), value, default(T), 11), (array[0], array[1], array[2], holder.Before));
        Equal(value, Id<T?>(value).Value);
        Equal(value, (T)Id<object>(value));
    }

    public static void Integers()
    {
        Shape(new Empty()); Shape(new Bytes3(1, -2, 3)); Shape(new Bytes6(-1, 2, -3)); Shape(new Ints3(1, -2, 3));
        Shape(new Longs2(-1, long.MinValue)); Shape(new Packed(1, -2, 3)); Shape(new Padded(9)); Shape((Int128)long.MinValue * 77);
        Shape((sbyte)-5); Shape((ushort)65000); Shape(true); Shape(DayOfWeek.Friday); Shape(12.34m);
    }

    public static void Floats()
    {
        Shape(new Float1(1.5f)); Shape(new Floats2(1, -2)); Shape(new Floats3(1, 2, 3)); Shape(new Doubles2(1e100, -2));
        Shape(new Doubles4(new(1, 2), new(3, 4))); Shape(new Floats5(new(1, 2, 3), new(4, 5))); Shape(new IntFloat(-1, 2));
        Shape(new DoubleLong(1.25, -2)); Shape(new ByteDouble(-1, 2.5)); Shape(2.5f); Shape((Half)1.5);
    }

    public static void FloatsWithGaps()
    {
        Shape(new PaddedFloat(1)); Shape(new OverPaddedFloat(2)); Shape(new UnevenDouble(3)); Shape(new Holed(4, 5)); Shape(new Late(6));
        Shape(new Skewed(7, 8)); Shape(new HoldsLate(1, new(2))); Shape(new HoldsEmpty(3, default)); Shape(new HoldsPadded(new(4), 5));
    }

    public static void References()
    {
        Shape(new Ref1(Fresh(1))); Shape(new RefInt(Fresh(2), -1)); Shape(new DoubleRef(0.5, Fresh(3))); Shape(new Refs2(Fresh(4), Fresh(5)));
        var mixed = new Mixed(1, Fresh(6), 2, new(Fresh(7), null), -3);
        Shape(mixed); Shape(new Huge(mixed, default, mixed with { A = 9 }, mixed, new(new(1, 2), new(3, 4)), default, mixed));
    }

    public static void NumericsTypes() { Shape(new Vector2(1, 2)); Shape(new Vector3(1, 2, 3)); Shape(new Vector4(1, 2, 3, 4)); Shape(new Vector<int>(7)); }

    public static void VectorTypes()
    {
        Shape(Vector64.Create<int>(5)); Shape(Vector128.Create<int>(1).WithElement(3, 4)); Shape(Vector256.Create<long>(-6));
        Shape(new Vectors2(Vector128.Create<int>(1), Vector128.Create<int>(2)));
    }

    [StructLayout(LayoutKind.Explicit)]
    struct Union
    {
        [FieldOffset(0)] public long Whole;
        [FieldOffset(0)] public double Real;
        [FieldOffset(0)] public int Low;
        [FieldOffset(4)] public float High;
        [FieldOffset(3)] public short Across;
        [FieldOffset(7)] public sbyte Top;
        [FieldOffset(1)] public Bytes3 Inner;
    }

    public static void Overlapping()
    {
        Union u = default;
        for (int i = 0; i < 40; i++)
        {
            u.Low += i * 0x01010101; u.Across ^= -2; u.Top = (sbyte)(u.Inner.B / 4);
            Union copy = u;
            u.Inner = copy.Inner with { C = (byte)i };
            if (i % 3 == 0) u = Id(u);
            Note(u.Whole); Note(u.Real); Note(copy.High); Note(copy.Across);
        }
        u.Real = 1;
        Equal((0, (sbyte)0x3F), (u.Low, u.Top));
    }

    [InlineArray(5)] struct Five<T> { T first; }
    struct Buffer { public fixed short Items[7]; public byte After; }

    public static void InlineArrays()
    {
        Five<RefInt> five = default;
        for (int i = 0; i < 5; i++) five[i] = new(Fresh(i), i);
        Five<RefInt> copy = five;
        five[2] = default;
        Collect();
        foreach (RefInt item in copy) Equal(item.B, item.A.Length);
        Buffer buffer = new() { After = 3 };
        for (int i = 0; i < 7; i++) buffer.Items[i] = (short)-i;
        buffer = Id(buffer);
        Equal(-3, buffer.Items[6] + buffer.After);
    }

    static Mixed shared;
    [MethodImpl(NoInlining)] static Mixed Exchange(in Mixed m) => new(m.E, m.D.A, m.A, new(m.B, m.B), (short)m.C);
    [MethodImpl(NoInlining)] static Mixed Fails() { Mixed m = default; m.A = 99; Id(m); throw new InvalidOperationException(); }
    static long Before(Mixed copy, long changed) => copy.A * 100 + changed;

    public static void Aliasing()
    {
        var m = new Mixed(1, "b", 3, new("d", "e"), 5);
        m = Exchange(in m);
        Equal(new Mixed(5, "d", 1, new("b", "b"), 3), m);
        shared = m;
        shared = Exchange(in shared);
        Equal(new Mixed(3, "b", 5, new("d", "d"), 1), shared);
        try { m = Fails(); } catch (InvalidOperationException) { Equal(5, m.A); }
        Equal(506, Before(m, ++m.A));
        var pair = new Longs2(1, 2);
        for (int i = 0; i < 3; i++) pair = new Longs2(pair.B, pair.A);
        Equal(new Longs2(2, 1), pair);
    }
}
