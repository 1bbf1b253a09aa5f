// A struct of any size is copied, returned and zeroed to its last byte, and no further.
static unsafe class Extents
{
    struct Pair<A, B> { public A First; public B Second; }
    struct Fenced<T> { public T Value; public byte Canary1, Canary2, Canary3; }

    const byte Mark = 0x5A;

    [MethodImpl(NoInlining)]
    static void Fill(void* start, int size, int value) { for (int i = 0; i < size; i++) ((byte*)start)[i] = (byte)value; }

    [MethodImpl(NoInlining)]
    static bool IsAll(void* start, int size, int value)
    {
        for (int i = 0; i < size; i++) if (((byte*)start)[i] != (byte)value) return false;
        return true;
    }

    [MethodImpl(NoInlining)]
    static void DirtyStack() { byte* below = stackalloc byte[2048]; Fill(below, 2048, 0xEE); }

    [MethodImpl(NoInlining)]
    static T Filled<T>(int value) where T : unmanaged { T made; Fill(&made, sizeof(T), value); return made; }

    [MethodImpl(NoInlining)]
    static void Expect<T, U>(Pair<T, U> pair, int first, int second) where T : unmanaged where U : unmanaged =>
        True(IsAll(&pair.First, sizeof(T), first) && IsAll(&pair.Second, sizeof(U), second));

    [MethodImpl(NoInlining)]
    static void FieldFromField<T, U>() where T : unmanaged where U : unmanaged
    {
        Pair<T, U> kept = Filled<Pair<T, U>>(1);
        Expect(kept, 1, 1);
        kept.First = Filled<Pair<T, U>>(2).First;
        Expect(kept, 2, 1);
        kept.First = Filled<T>(3);
        Expect(kept, 3, 1);
        kept.Second = Filled<Pair<T, U>>(4).Second;
        Expect(kept, 3, 4);
        kept.First = default;
        Expect(kept, 0, 4);
    }

    [MethodImpl(NoInlining)]
    static T FirstOf<T, U>(int value) where T : unmanaged where U : unmanaged => Filled<Pair<T, U>>(value).First;

    [MethodImpl(NoInlining)]
    static void ReturnedField<T, U>() where T : unmanaged where U : unmanaged
    {
        Pair<T, U> kept = Filled<Pair<T, U>>(Mark);
        kept.First = FirstOf<T, U>(7);
        Expect(kept, 7, Mark);
        T exact = FirstOf<T, U>(8);
        True(IsAll(&exact, sizeof(T), 8));
        Expect(kept, 7, Mark);
    }

    [MethodImpl(NoInlining)]
    static bool TailStartsAsZero<T>(ref T source) where T : unmanaged
    {
        Fenced<T> local;
        (&local)->Value = source;
        return IsAll(&local.Canary1, 3, 0);
    }

    [MethodImpl(NoInlining)]
    static bool OnTheStack<T>(long a, long b, long c, long d, long e, long f, long g, long h, T value, int after) where T : unmanaged =>
        IsAll(&value, sizeof(T), Mark) && after == 77;

    /// Tries T, and then T with one more U, up to the limit.
    [MethodImpl(NoInlining)]
    static void Growing<T, U>(int limit) where T : unmanaged where U : unmanaged
    {
        FieldFromField<T, U>();
        ReturnedField<T, U>();
        T source = Filled<T>(Mark);
        TailStartsAsZero(ref source);
        DirtyStack();
        True(TailStartsAsZero(ref source));
        True(OnTheStack(1, 2, 3, 4, 5, 6, 7, 8, Filled<Pair<T, U>>(Mark).First, 77));
        Note(sizeof(T));
        if (sizeof(T) < limit) Growing<Pair<T, U>, U>(limit);
    }

    public static void OfBytes() => Growing<byte, byte>(26);
    public static void OfShorts() => Growing<short, short>(28);
    public static void OfInts() => Growing<int, int>(68);
    public static void OfFloats() => Growing<float, float>(20);

    struct Wide { public long A, B, C, D; }

    static Wide* watched;
    static long seen;

    [MethodImpl(NoInlining)] static Wide MakeWide(long a) => new() { A = a, D = a };
    [MethodImpl(NoInlining)] static void Fail() => throw new InvalidOperationException();
    [MethodImpl(NoInlining)] static void Look() => seen = watched->A;
    [MethodImpl(NoInlining)] static Wide ThenCall() { Wide made = MakeWide(2); Fail(); return made; }
    [MethodImpl(NoInlining)] static Wide ThenCheck(int[] none) { Wide made = MakeWide(2); seen = none[0]; return made; }
    [MethodImpl(NoInlining)] static Wide ThenLook() { Wide made = MakeWide(2); Look(); return made; }
    [MethodImpl(NoInlining)] static Wide ThenRead(long* other) { Wide made = MakeWide(2); seen = *other; return made; }

    // A caller may pass its own variable as the buffer. On x64 that is the first argument, so here it is done by hand.
    public static void ResultIsWrittenLast()
    {
        Wide kept = MakeWide(1);
        try { kept = ThenCall(); } catch (InvalidOperationException) { }
        try { kept = ThenCheck([]); } catch (IndexOutOfRangeException) { }
        Equal(1, kept.A);
        if (!System.Runtime.Intrinsics.X86.X86Base.IsSupported || Environment.GetEnvironmentVariable("CHECK_STRICT") != "1") return;
        bool Keeps(Wide* buffer) => buffer->A == 1 && seen == 1;
        Wide buffer = MakeWide(1);
        watched = &buffer;
        seen = 1;
        try { ((delegate*<Wide*, void>)(delegate*<Wide>)&ThenCall)(&buffer); } catch (InvalidOperationException) { }
        try { ((delegate*<Wide*, int[], void>)(delegate*<int[], Wide>)&ThenCheck)(&buffer, []); } catch (IndexOutOfRangeException) { }
        bool kept1 = Keeps(&buffer);
        ((delegate*<Wide*, void>)(delegate*<Wide>)&ThenLook)(&buffer);
        bool kept2 = seen == 1 && buffer.A == 2;
        buffer.A = 1;
        ((delegate*<Wide*, long*, void>)(delegate*<long*, Wide>)&ThenRead)(&buffer, &buffer.A);
        if (!kept1 || !kept2 || seen != 1) True(false);
    }
}
