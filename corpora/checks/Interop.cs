// P/Invoke and reverse P/Invoke, with the C library on the other side.
static unsafe class Interop
{
    record struct Quotient(int Quot, int Rem);
    record struct LongQuotient(long Quot, long Rem);
    record struct Complex(double Real, double Imaginary);
    record struct SmallComplex(float Real, float Imaginary);
    record struct Mixed(float A, int B, double C);
    record struct Large(long A, long B, long C);
    delegate int Comparison(int* a, int* b);

    [DllImport("libc")] static extern Quotient div(int a, int b);
    [DllImport("libc")] static extern LongQuotient ldiv(long a, long b);
    [DllImport("libc")] static extern nint strlen(string text);
    [DllImport("libc")] static extern int usleep(int microseconds);
    [DllImport("libc")] static extern void memset(byte[] bytes, int value, nint count);
    [DllImport("libc", SetLastError = true)] static extern int close(int descriptor);
    [DllImport("libc"), SuppressGCTransition] static extern int abs(int value);
    [DllImport("libc")] static extern void qsort(int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);
    [DllImport("libc")] static extern void qsort(int[] items, nint count, nint size, Comparison compare);
    [DllImport("libc")] static extern void no_such_function();
    [DllImport("libm.so.6")] static extern double frexp(double value, out int exponent);
    [DllImport("libm.so.6")] static extern float fmaf(float a, float b, float c);
    [DllImport("libm.so.6")] static extern Complex conj(Complex value);
    [DllImport("libm.so.6")] static extern SmallComplex conjf(SmallComplex value);

    public static void Values()
    {
        Equal((new Quotient(-3, -1), new LongQuotient(1L << 40, 5), 7), (div(-7, 2), ldiv((1L << 43) + 5, 8), abs(-7)));
        Equal((0.75, 4, 7f), (frexp(12, out int exponent), exponent, fmaf(2, 3, 1)));
        Equal((new Complex(1, -2), new SmallComplex(3, -4)), (conj(new(1, 2)), conjf(new(3, 4))));
    }

    public static void Marshalling()
    {
        var bytes = new byte[4];
        memset(bytes, 9, 3);
        Equal((6L, 9, 0), ((long)strlen("héllo"), bytes[2], bytes[3]));
        Equal((-1, 9), (close(-1), Marshal.GetLastPInvokeError()));
        Throws<EntryPointNotFoundException>(no_such_function);
    }

    [UnmanagedCallersOnly]
    static int Compare(int* a, int* b)
    {
        if (*a == 9) Collect();
        try { if (*b == 9) throw new InvalidOperationException(); } catch (InvalidOperationException) { usleep(1); }
        return *a - *b;
    }

    public static void Callbacks()
    {
        int[] items = [5, 9, 1, 7, 3];
        string kept = new('k', 3);
        ref int inside = ref (new int[4])[2];
        fixed (int* first = items) qsort(first, 5, 4, &Compare);
        inside += kept.Length;
        Equal((1, 9, 3), (items[0], items[4], inside));
        Comparison descending = (a, b) => { Collect(); return *b - *a + kept.Length - 3; };
        qsort(items, 5, 4, descending);
        Equal((9, 1), (items[0], items[4]));
    }

    [UnmanagedCallersOnly]
    static Large Everything(sbyte a, Mixed b, Large c, float d, short e, long f, long g, long h, long i, long j, Complex k, Quotient l, byte m) =>
        new(a + b.B + c.C + e + m, f + g + h + i + j + l.Rem, (long)(b.A + b.C + d + k.Imaginary));

    [UnmanagedCallersOnly] static Mixed Reflect(Mixed value) => new((float)value.C, -value.B, value.A);
    [UnmanagedCallersOnly] static sbyte Narrow(int value) => (sbyte)value;

    public static void FunctionPointers()
    {
        delegate* unmanaged<sbyte, Mixed, Large, float, short, long, long, long, long, long, Complex, Quotient, byte, Large> all = &Everything;
        Equal(new Large(202, 21, 15), all(-1, new(1, 2, 2), new(0, 0, 3), 4, -2, 1, 2, 3, 4, 5, new(0, 8), new(0, 6), 200));
        Equal(new Mixed(3, -2, 1), ((delegate* unmanaged<Mixed, Mixed>)&Reflect)(new(1, 2, 3)));
        Equal(-1, ((delegate* unmanaged<int, sbyte>)&Narrow)(0x1FF));
    }

    public static void CollectionsDuringNativeCalls()
    {
        bool done = false;
        var thread = new Thread(() => { for (int i = 0; i < 10; i++) { Collect(); Thread.Sleep(1); } Volatile.Write(ref done, true); });
        string a = new('a', 1), b = new('b', 2);
        thread.Start();
        bool right = true;
        while (!Volatile.Read(ref done))
        {
            usleep(50);
            right &= ldiv(7, 2) == new LongQuotient(3, 1) && conj(new(1, 2)) == new Complex(1, -2) && a[0] + b[1] == 'a' + 'b';
        }
        True(right);
        try { usleep(1); throw new InvalidOperationException(); }
        catch (InvalidOperationException) { usleep(1); Collect(); }
        finally { usleep(1); }
    }
}
