// localloc, large frames, pointers, pinning, volatile and atomic accesses, and the intrinsics that a JIT must expand.
static unsafe class Memory
{
    [MethodImpl(NoInlining)]
    static long Ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) => a + b + c + d + e + f + g + h + i * j;

    [MethodImpl(NoInlining), SkipLocalsInit]
    static void Dirty(int size) { Span<byte> junk = stackalloc byte[size]; junk.Fill(0xCD); Id((int)junk[size / 2]); }

    [MethodImpl(NoInlining)]
    static long Allocates(int size)
    {
        string kept = new('k', 3);
        byte* first = stackalloc byte[size];
        long* second = stackalloc long[3];
        True(new Span<byte>(first, size).IndexOfAnyExcept((byte)0) < 0 && second[0] + second[2] == 0 && (nint)first % 16 == 0);
        new Span<byte>(first, size).Fill(1);
        second[0] = second[2] = -1;
        long sum = Ten(1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
        try { if (size % 2 == 1) throw new InvalidOperationException(); }
        catch (InvalidOperationException) { sum = Ten(1, 2, 3, 4, 5, 6, 7, 8, 10, 9); Collect(); }
        for (int i = 0; i < size; i++) sum += first[i];
        return sum + second[0] + second[2] + kept.Length;
    }

    public static void StackAllocation()
    {
        foreach (int size in (int[])[0, 1, 15, 16, 17, 100, 4095, 4096, 4097, 70000])
        {
            Dirty(size + 200);
            Equal(127 + size, Allocates(size));
        }
        int* previous = null;
        for (int i = 0; i < 20; i++)
        {
            int* next = stackalloc int[2];
            Equal(0, *next);
            *next = previous == null ? 1 : *previous * 2;
            previous = next;
        }
        Equal(1 << 19, *previous);
    }

    [InlineArray(700)] struct Medium<T> { T first; }
    [InlineArray(20)] struct Large<T> { Medium<T> first; }

    [MethodImpl(NoInlining)]
    static int LargeFrame(int index, string text, Medium<long> byValue)
    {
        Large<string> names = default;
        Large<int> numbers = default;
        Medium<long> copy = byValue;
        True(names[19][699] == null && numbers[index][index] == 0);
        (names[index][index], numbers[19][699], byValue[699]) = (text + "!", 4, 0);
        try { Collect(); throw new InvalidOperationException(); }
        catch (InvalidOperationException) { numbers[0][0] = (int)Ten(0, 0, 0, 0, 0, 0, 0, 0, copy[699], 2); }
        return names[index][index].Length + numbers[19][699] + numbers[0][0];
    }

    public static void LargeFrames()
    {
        Medium<long> medium = default;
        medium[699] = 50;
        Dirty(300000);
        Equal((107, 50L), (LargeFrame(7, "ab", medium), medium[699]));
        // A new thread's stack has not been touched.
        int result = 0;
        var thread = new Thread(() => result = LargeFrame(19, "", default), 1 << 20);
        thread.Start();
        thread.Join();
        Equal(5, result);
    }

    sealed class Far { public Large<long> Gap; public int Value; }

    public static void FarFields()
    {
        Throws<NullReferenceException>(() => Id(Id<Far>(null).Value));
        Throws<NullReferenceException>(() => Id<Far>(null).Value = 1);
        Throws<NullReferenceException>(() => { ref int field = ref Id<Far>(null).Value; });
        var far = Id(new Far { Value = 3 });
        far.Gap[19][699] = 4;
        Equal(7, far.Value + far.Gap[19][699]);
    }

    public static void Pinning()
    {
        for (int i = 0; i < 4; i++)
        {
            Id(new byte[100]);
            var (array, text) = (new int[10], new string('p', 5));
            fixed (int* numbers = &array[2], none = new int[0])
            fixed (char* letters = text)
            {
                Collect();
                numbers[1] = letters[4] + letters[5];
                True(none == null && Unsafe.AsPointer(ref array[2]) == numbers);
            }
            Equal('p', array[3]);
        }
    }

    [MethodImpl(AggressiveInlining)]
    static void Block(byte* from, uint size)
    {
        byte* to = stackalloc byte[300];
        Unsafe.InitBlockUnaligned(to, 0xEE, 300);
        Unsafe.CopyBlockUnaligned(to + 1, from, size);
        True(new Span<byte>(from, (int)size).SequenceEqual(new Span<byte>(to + 1, (int)size)) && to[0] == 0xEE && to[size + 1] == 0xEE);
        Unsafe.InitBlockUnaligned(to + 1, 0, size);
        Equal((int)size, new Span<byte>(to + 1, 299).IndexOfAnyExcept((byte)0));
    }

    public static void Blocks()
    {
        byte* bytes = stackalloc byte[300];
        for (int i = 0; i < 300; i++) bytes[i] = (byte)(i * 7 + 1);
        Block(bytes, 0); Block(bytes, 1); Block(bytes, 3); Block(bytes + 1, 7); Block(bytes, 13); Block(bytes + 3, 17); Block(bytes, 24);
        Block(bytes, 47); Block(bytes, 64); Block(bytes + 5, 129); Block(bytes, 256); Block(bytes, 290); Block(bytes, Id(33u));
        Note(Unsafe.ReadUnaligned<long>(bytes + 3)); Note(*(short*)(bytes + 17)); Note(*(sbyte*)(bytes + Id(30)));
        Equal(-3, (int*)bytes - (int*)(bytes + 12));
    }

    sealed class Shared { public volatile bool Flag; public volatile short Small; public int Count; public long Total; public byte Byte; public string Text; }

    public static void Atomics()
    {
        var s = new Shared { Small = -2, Byte = 250 };
        Equal((1, 1, 5, 5, 9), (Interlocked.Increment(ref s.Count), Interlocked.Exchange(ref s.Count, 5),
            Interlocked.CompareExchange(ref s.Count, 7, 4), Interlocked.CompareExchange(ref s.Count, 9, 5), Interlocked.Or(ref s.Count, 6)));
        Equal((15, 12), (Interlocked.And(ref s.Count, 12), Volatile.Read(ref s.Count)));
        Equal((250, 3, 3), (Interlocked.CompareExchange(ref s.Byte, 3, 250), Interlocked.Exchange(ref s.Byte, 3), s.Byte));
        Equal((-2, -2, -9), (Interlocked.CompareExchange(ref s.Small, -8, 2), Interlocked.CompareExchange(ref s.Small, -9, -2), s.Small));
        Equal((null, "a"), (Interlocked.CompareExchange(ref s.Text, "a", null), Interlocked.Exchange(ref s.Text, "b")));
        Throws<NullReferenceException>(() => Interlocked.Increment(ref Id<Shared>(null).Count));
        var thread = new Thread(() => { for (int i = 0; i < 20000; i++) Interlocked.Add(ref s.Total, 1L << 32); s.Flag = true; });
        thread.Start();
        for (int i = 0; i < 20000; i++) Interlocked.Add(ref s.Total, 1);
        while (!s.Flag) { }
        Interlocked.MemoryBarrier();
        Equal(20000L << 32 | 20000, Volatile.Read(ref s.Total));
    }

    ref struct Cursor(ref int position) { public ref int Position = ref position; }

    public static void Intrinsics()
    {
        int[] array = [1, 2, 3, 4];
        ref int first = ref MemoryMarshal.GetArrayDataReference(array);
        var cursor = new Cursor(ref Unsafe.Add(ref first, 3));
        Collect();
        cursor.Position++;
        True(Unsafe.AreSame(ref cursor.Position, ref array[3]) && Unsafe.IsAddressLessThan(ref first, ref array[1]));
        Equal((12, 5, true), (Unsafe.ByteOffset(ref first, ref cursor.Position), array[3], Unsafe.IsNullRef(ref Unsafe.NullRef<int>())));
        Equal((1.0f, 0x200000001L), (Unsafe.BitCast<int, float>(Id(0x3F800000)), Unsafe.As<int, long>(ref first)));
        Throws<NullReferenceException>(() => Id(MemoryMarshal.GetArrayDataReference(Id<int[]>(null))));
        TypedReference typed = __makeref(array[1]);
        __refvalue(typed, int) += 5;
        Equal((typeof(int), 7), (__reftype(typed), array[1]));
        Throws<InvalidCastException>(() => { long wide = 0; Id(__refvalue(__makeref(wide), int)); });
    }

    public static void StackCrawl() => Equal(nameof(StackCrawl), System.Reflection.MethodBase.GetCurrentMethod().Name);
}
