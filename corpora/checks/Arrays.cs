// Arrays of every rank, strings and spans, with their checks at exactly the right places.
static class Arrays
{
    record struct Cell(byte Tag, string Name, int Size);

    static void Elements<T>(Func<int, T> make)
    {
        var flat = new T[Id(5)];
        var square = new T[3, Id(4)];
        var cube = new T[2, 3, 2];
        var shifted = (T[,])Array.CreateInstance(typeof(T), [2, 3], [-1, 10]);
        for (int i = 0; i < 5; i++) flat[i] = square[i % 3, i % 4] = cube[i % 2, i % 3, i / 3] = shifted[i % 2 - 1, 10 + i % 3] = make(i);
        for (long i = 0; i < 5; i++) Equal(make((int)i), flat[i]);
        ref T inside = ref square[1, 0];
        Equal((make(4), make(3), make(4)), (inside, cube[1, 0, 1], shifted[-1, 11]));
        Equal((12, 4, -1, 12, 3), (square.Length, square.GetLength(1), shifted.GetLowerBound(0), shifted.GetUpperBound(1), cube.Rank));
        Throws<IndexOutOfRangeException>(() => Id(flat[Id(5)]));
        Throws<IndexOutOfRangeException>(() => flat[Id(1L << 32)] = default);
        Throws<IndexOutOfRangeException>(() => Id(square[0, Id(4)]));
        Throws<IndexOutOfRangeException>(() => cube[0, Id(-1), 0] = default);
        Throws<IndexOutOfRangeException>(() => Id(shifted[0, 9]));
    }

    public static void Strides()
    {
        var triples = new (int A, int B, int C)[Id(9)];
        long sum = 0;
        for (int i = 1, width = Id(0x3000_0001); i < triples.Length; i += 2) triples[i].B = i * width;
        for (int i = Id(8); i >= 0; i--) sum += triples[i].B + i * 11;
        for (int i = Id(-3); i < 3; i++) sum += (uint)i * 7L + i * 13L;
        for (int i = Id(int.MaxValue - 1); i != int.MinValue + 2; i++) sum += i * 100L;
        Equal(90_194_313_368L, sum);
    }

    public static void EveryElementType()
    {
        Elements(i => (sbyte)-i); Elements(i => (char)(65000 + i)); Elements(i => i * 1000); Elements(i => -1L << i);
        Elements(i => i / 2f); Elements(i => i / 3.0); Elements(i => i.ToString()); Elements(i => new Cell((byte)i, "c" + i, -i));
        Elements(i => (i, (short)i, (byte)i, i));
    }

    public static void Creation()
    {
        Throws<OverflowException>(() => Id(new int[Id(-1)]));
        Throws<OverflowException>(() => Id(new int[2, Id(-1)]));
        Throws<NullReferenceException>(() => Id(Id<int[]>(null).Length));
        Throws<NullReferenceException>(() => Id(Id<int[,]>(null)[0, 0]));
        int[] literal = [3, 1, 4, 1, 5, 9, 2, 6];
        ReadOnlySpan<long> constants = [10, -20, 30];
        short[,] table = { { 1, 2, 3 }, { 4, 5, -6 } };
        int[][] jagged = [literal, [], [7]];
        Equal(-10, literal[5] + constants[Id(1)] + table[1, 2] + jagged[2][0] + jagged[1].Length);
    }

    public static void Covariance()
    {
        object[] objects = Id<object[]>(new string[2]);
        objects[0] = "fits"; objects[1] = null;
        Throws<ArrayTypeMismatchException>(() => objects[0] = new object());
        Throws<ArrayTypeMismatchException>(() => { ref object first = ref objects[0]; Id(first); });
        Throws<ArrayTypeMismatchException>(() => Id<object[,]>(new string[1, 1])[0, 0] = 5);
        Throws<ArrayTypeMismatchException>(() => Id(new Span<object>(objects).Length));
        Throws<IndexOutOfRangeException>(() => objects[2] = new object());
        Equal("fits", Describe(objects));
        object numbers = Id<object>(new int[1]);
        True(numbers is uint[] && numbers is IList<int> && numbers is not long[]);
        static string Describe<T>(T[] items) => items[0].ToString();
    }

    static int Walk<T>(IList<T> items)
    {
        int seen = 0;
        foreach (T item in items) seen += items.Contains(item) ? 1 : 0;
        for (int i = 0; i < items.Count; i++) items[i] = items[0];
        return seen;
    }

    public static void AsInterfaces()
    {
        IList<int> numbers = new int[] { 4, 5, 6 };
        IList<object> texts = new string[] { "a", "b" };
        IReadOnlyList<int> unsigned = (IReadOnlyList<int>)(object)new uint[] { uint.MaxValue };
        True(numbers[2] == 6 && numbers.Count == 3 && (string)texts[1] == "b" && unsigned[0] == -1);
        True(texts.GetEnumerator() is IEnumerator<object> and not IEnumerator<string>);
        Throws<ArgumentOutOfRangeException>(() => ((IList<int>)new int[2])[2]++);
        Throws<ArrayTypeMismatchException>(() => ((IList<object>)new string[1])[0] = 5);
        for (int round = 0; round < 40; round++)
            Equal(8, Walk(numbers) + Walk(texts) + Walk<string>(new string[] { "c" }) + Walk<object>(new object[] { 1, "d" }));
    }

    // Each loop runs off the array, after a known number of stores.
    static int Written(Action<int[], int> loop, int argument)
    {
        var array = new int[8];
        try { loop(array, argument); return -1; } catch (IndexOutOfRangeException) { }
        int written = 0;
        foreach (int item in array) written += item;
        return written;
    }

    public static void ChecksThatMustStay()
    {
        Equal(8, Written((a, n) => { for (int i = 0; i <= a.Length; i++) a[i] = 1; }, 0));
        Equal(8, Written((a, n) => { for (int i = 0; i < n; i++) a[i] = 1; }, 9));
        Equal(7, Written((a, n) => { for (int i = 0; i < a.Length; i++) a[i + 1] = 1; }, 0));
        Equal(0, Written((a, n) => { for (int i = n; i < a.Length; i++) a[i] = 1; }, -1));
        Equal(0, Written((a, n) => { for (int i = a.Length; i >= 0; i--) a[i] = 1; }, 0));
        Equal(8, Written((a, n) => { for (int i = a.Length - 1; i < a.Length; i--) a[i] = 1; }, 0));
        Equal(1, Written((a, n) => { for (int i = 1; i < a.Length; i += int.MaxValue) a[i] = 1; }, 0));
        Equal(1, Written((a, n) => { for (int i = 1; i < a.Length; i += n) a[i] = 1; }, int.MaxValue));
        Equal(3, Written((a, n) => { for (int i = 0, end = a.Length; i < end; i++) { if (i == n) a = new int[2]; a[i] = 1; } }, 3));
        Equal(0, Written((a, n) => a[n % a.Length] = 1, -3));
        Equal(0, Written((a, n) => a[n & 8] = 1, 15));
        Equal(0, Written((a, n) => { if (n < a.Length) a[n] = 1; }, -1));
        Equal(0, Written((a, n) => { if ((uint)n <= (uint)a.Length) a[n] = 1; }, 8));
        Equal(0, Written((a, n) => { if (a.Length >= 8) a[8] = 1; }, 0));
        Equal(2, Written((a, n) => { a[n] = 1; a[n + 1] = 1; a[n + 2] = 1; }, 6));
        Equal(0, Written((a, n) => { if (n >= 0 && n + 4 < a.Length) a[n + 4] = 1; }, int.MaxValue));
    }

    public static void Text()
    {
        string text = Id("héllo, wörld");
        Equal(('é', 12, 5, 'c'), (text[1], text.Length, "hello".Length, "abc"[Id(2)]));
        True(text.StartsWith("héllo", StringComparison.Ordinal) && text != "héllo, wörle" && text.AsSpan(7).SequenceEqual("wörld"));
        True(Id("MiXeD").Equals("mixed", StringComparison.OrdinalIgnoreCase) && !Id("[").Equals("{", StringComparison.OrdinalIgnoreCase));
        True(ReferenceEquals(Id(""), string.Empty) && Id<string>(null) != "a");
        Throws<IndexOutOfRangeException>(() => Id("abc"[Id(3)]));
        Throws<IndexOutOfRangeException>(() => Id(""[0]));
        Throws<NullReferenceException>(() => Id(Id<string>(null).Length));
        foreach (string word in "one two three four five six seven eight".Split(' '))
            Note(word switch { "one" => 1, "two" => 2, "three" => 3, "four" => 4, "six" => 6, "seven" => 7, "ten" => 10, _ => 0 });
        Equal((byte)0xC3, "é"u8[Id(0)]);
    }

    public static void Spans()
    {
        Span<Cell> cells = new Cell[6];
        for (int i = 0; i < cells.Length; i++) cells[i] = new((byte)i, i.ToString(), i * i);
        cells[..4].CopyTo(cells[2..]);
        cells.Reverse();
        Equal(new Cell(3, "3", 9), cells[0]);
        Throws<IndexOutOfRangeException>(() => Id(new int[4].AsSpan(1, 2)[Id(2)]));
        Throws<ArgumentOutOfRangeException>(() => Id(new int[4].AsSpan(Id(3), 2).Length));
        for (int length = 0; length < 140; length += 3)
        {
            Span<byte> bytes = new byte[length + 2];
            bytes[1..^1].Fill(7);
            Equal((length == 0 ? -1 : length, 0), (bytes.LastIndexOf((byte)7), bytes[^1] + bytes[0]));
        }
    }
}
