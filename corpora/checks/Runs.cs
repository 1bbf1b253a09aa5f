// Operations on runs of characters or bytes whose length is a constant, against the same with the length hidden.
using static System.StringComparison;

static class Runs
{
    enum Small : sbyte { Low = -3, High = 5 }

    /// Texts that equal the literal, or nearly.
    static List<string> Near(string literal)
    {
        List<string> texts = ["", literal + "z", "z" + literal, literal + literal, literal.Substring(1), new string(literal.ToCharArray())];
        for (int at = 0; at < literal.Length; at++)
            foreach (int bit in new[] { 1, 0x20, 0x100, 0x8000 })
            {
                char[] chars = literal.ToCharArray();
                chars[at] ^= (char)bit;
                texts.Add(new string(chars));
            }
        return texts;
    }

    [MethodImpl(AggressiveInlining)]
    static void Against(string literal, StringComparison how)
    {
        string hidden = Id(literal);
        foreach (string text in Near(hidden).ToArray())
        {
            bool same = text.Equals(hidden, how);
            True(same == text.Equals(literal, how) && same == literal.Equals(text, how) && same == string.Equals(literal, text, how));
            True(text.StartsWith(hidden, how) == text.StartsWith(literal, how) && text.EndsWith(hidden, how) == text.EndsWith(literal, how));
            True(hidden.StartsWith(text, how) == literal.StartsWith(text, how) && (text == hidden) == (text == literal));
            ReadOnlySpan<char> span = text;
            True(same == span.Equals(literal, how) && same == literal.AsSpan().Equals(span, how) && (text == hidden) == span.SequenceEqual(literal));
            True(text.StartsWith(hidden, how) == span.StartsWith(literal, how) && text.EndsWith(hidden, how) == span.EndsWith(literal, how));
            Note(same);
        }
    }

    public static void OrdinalLiterals()
    {
        Against("a", Ordinal); Against("\uffff\u8000", Ordinal); Against("Get", Ordinal); Against("\u00e9t\u00e9\uffff", Ordinal);
        Against("options", Ordinal); Against("0123456789abcdef", Ordinal); Against("0123456789abcdefg", Ordinal);
        Against("0123456789abcdef0123456789abcdef", Ordinal);
    }

    public static void LiteralsInAnyCase()
    {
        Against("K", OrdinalIgnoreCase); Against("@[`", OrdinalIgnoreCase); Against("Content-Length", OrdinalIgnoreCase);
        Against("\u00e9t\u00e9", OrdinalIgnoreCase);
    }

    public static void LiteralsAndNull()
    {
        string nothing = Id<string>(null);
        True(nothing != "abc" && !"abc".Equals(nothing) && !string.Equals(nothing, "abc", OrdinalIgnoreCase));
        True(!"ab".Equals(Id<object>(new int[2])) && "ab".Equals(Id<object>(new string("ab".ToCharArray()))));
        Throws<NullReferenceException>(() => nothing.Equals("abc"));
        Throws<NullReferenceException>(() => nothing.EndsWith("abc", Ordinal));
        Throws<ArgumentNullException>(() => "abc".StartsWith(nothing, Ordinal));
    }

    static byte[] Counting()
    {
        var bytes = new byte[160];
        for (int i = 0; i < bytes.Length; i++) bytes[i] = (byte)(i + 100);
        return bytes;
    }

    [MethodImpl(NoInlining)]
    static void Same(byte[] expected, byte[] actual) => True(expected.AsSpan().SequenceEqual(actual));

    [MethodImpl(AggressiveInlining)]
    static void OfSize(int size)
    {
        for (int to = 1; to < 8; to += 3)
        {
            byte[] expected = Counting(), actual = Counting();
            expected.AsSpan(4, Id(size)).CopyTo(expected.AsSpan(to));
            actual.AsSpan(4, size).CopyTo(actual.AsSpan(to));
            Same(expected, actual);
            expected.AsSpan(to, Id(size)).Clear();
            actual.AsSpan(to, size).Clear();
            Same(expected, actual);
            expected.AsSpan(to, Id(size)).Fill((byte)(to + 200));
            actual.AsSpan(to, size).Fill((byte)(to + 200));
            Same(expected, actual);
            MemoryMarshal.Cast<byte, short>(expected.AsSpan(to)).Slice(0, Id(size / 2)).Fill((short)-to);
            MemoryMarshal.Cast<byte, short>(actual.AsSpan(to)).Slice(0, size / 2).Fill((short)-to);
            Same(expected, actual);
        }
        for (int changed = 0; changed < size + 2; changed++)
        {
            byte[] x = Counting(), y = Counting();
            y[changed] ^= 0x80;
            True(x.AsSpan(1, size).SequenceEqual(y.AsSpan(1, size)) == (changed == 0 || changed > size));
        }
    }

    public static void FewBytes() { OfSize(0); OfSize(1); OfSize(2); OfSize(3); OfSize(4); OfSize(7); OfSize(8); OfSize(9); }

    public static void MoreBytes() { OfSize(16); OfSize(17); OfSize(32); OfSize(33); OfSize(63); OfSize(64); OfSize(65); OfSize(127); }

    public static void BytesInTheFrame()
    {
        long whole = Id(0x0102030405060708), copy = 0;
        Span<byte> from = MemoryMarshal.CreateSpan(ref Unsafe.As<long, byte>(ref whole), 8);
        from.Slice(1, 3).CopyTo(MemoryMarshal.CreateSpan(ref Unsafe.As<long, byte>(ref copy), 8).Slice(2));
        from.Slice(5, 2).Clear();
        Equal((0x0100000405060708, 0x0506070000), (whole, copy));
        Throws<NullReferenceException>(() => MemoryMarshal.CreateSpan(ref Unsafe.NullRef<byte>(), 8).Clear());
        Throws<NullReferenceException>(() => MemoryMarshal.CreateSpan(ref Unsafe.NullRef<byte>(), 8).CopyTo(new byte[8]));
    }

    public static void ArrayInitialisers()
    {
        for (int round = 0; round < 2; round++)
        {
            byte[] bytes = [1, 2, 3, 4, 255];
            Small[] smalls = [Small.Low, Small.High, Small.High];
            int[] local = [10, 20, 30, 40];
            int[,] grid = { { 1, 2, 3 }, { 4, 5, 6 } };
            double[] many = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33.5];
            True(Id(bytes)[4] == 255 && Id(smalls)[0] == Small.Low && smalls[2] == Small.High && Id(grid)[1, 2] == 6);
            True(local[1]++ + local[3] == 60 && Id(many)[32] == 33.5 && many[0] == 1);
            (bytes[4], many[0]) = (0, 0);
        }
    }
}
