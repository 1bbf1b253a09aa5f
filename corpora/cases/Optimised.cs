// Methods whose optimised code tests/core looks at. Each is also run, and its result printed.
#pragma warning disable CS0649
using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

/// <summary>Each callee is far too large to inline, and tiny once its tests are folded.</summary>
static class Tokens
{
    [MethodImpl(NoInlining)] static int Dead(int x, int y) => x * y;

    static int ByType<T>(int x)
    {
        if (typeof(T) == typeof(byte)) return Dead(x, 1);
        if (typeof(T) == typeof(sbyte)) return Dead(x, 2);
        if (typeof(T) == typeof(short)) return Dead(x, 3);
        if (typeof(T) == typeof(ushort)) return Dead(x, 4);
        if (typeof(T) == typeof(uint)) return Dead(x, 5);
        if (typeof(T) == typeof(long)) return Dead(x, 6);
        if (typeof(T) == typeof(ulong)) return Dead(x, 7);
        if (typeof(T) == typeof(float)) return Dead(x, 8);
        if (typeof(T) == typeof(double)) return Dead(x, 9);
        if (typeof(T) == typeof(int)) return x + 10;
        return Dead(x, 11);
    }

    static int BySupport(int x)
    {
        if (!System.Runtime.Intrinsics.Wasm.PackedSimd.IsSupported) return x + 1;
        return Dead(Dead(x, 100), Dead(x, 200)) + Dead(Dead(x, 300), Dead(x, 400)) + Dead(Dead(x, 500), Dead(x, 600)) + Dead(Dead(x, 700), Dead(x, 800)) + Dead(Dead(x, 900), Dead(x, 1000));
    }

    static int ByLength(string text, int x)
    {
        if (text.Length == 3) return x + 2;
        return Dead(Dead(x, 100), Dead(x, 200)) + Dead(Dead(x, 300), Dead(x, 400)) + Dead(Dead(x, 500), Dead(x, 600)) + Dead(Dead(x, 700), Dead(x, 800)) + Dead(Dead(x, 900), Dead(x, 1000));
    }

    static int ByReferences<T>(int x)
    {
        if (!RuntimeHelpers.IsReferenceOrContainsReferences<T>()) return x + 3;
        return Dead(Dead(x, 100), Dead(x, 200)) + Dead(Dead(x, 300), Dead(x, 400)) + Dead(Dead(x, 500), Dead(x, 600)) + Dead(Dead(x, 700), Dead(x, 800)) + Dead(Dead(x, 900), Dead(x, 1000));
    }

    [MethodImpl(NoInlining)] public static long Type(int[] items) => ByType<int>(items[1]);
    [MethodImpl(NoInlining)] public static long Support(int[] items) => BySupport(items[1]);
    [MethodImpl(NoInlining)] public static long Length(int[] items) => ByLength("abc", items[1]);
    [MethodImpl(NoInlining)] public static long References(int[] items) => ByReferences<(int, long)>(items[1]);
}

/// <summary>Structs that whole-struct promotion cannot put in registers.</summary>
static class Promotion
{
    struct Eight { public long A, B, C, D, E, F, G, H; }
    ref struct Writer { public Span<int> Items; public int Position; }
    struct Inner { public long Sum; public int Count; }
    struct Middle { public Inner Inner; public int Last; }
    struct Outer { public Middle Middle; public long Other; }
    struct Rows { public Vector4 A, B, C, D, E; }
    struct Mixed { public string Used, Spare; public long A, B, C; public object Last; }

    ref struct Evens(ReadOnlySpan<int> items)
    {
        readonly ReadOnlySpan<int> items = items;
        int index = -2;
        public readonly int Current => items[index];
        public bool MoveNext() => (index += 2) < items.Length;
        public readonly Evens GetEnumerator() => this;
    }

    [StructLayout(LayoutKind.Explicit)]
    struct Union { [FieldOffset(0)] public double Real; [FieldOffset(0)] public long Bits; [FieldOffset(8)] public long Sum; }

    [MethodImpl(NoInlining)] static Eight Make(long seed) => new() { A = seed, B = 2, C = 3, D = 4, E = 5, F = 6, G = 7, H = seed };
    [MethodImpl(NoInlining)] static long Total(Eight it) => it.A + it.B + it.C + it.D + it.E + it.F + it.G + it.H;

    [MethodImpl(NoInlining)]
    public static long EightFields(int[] items)
    {
        Eight it = Make(1);
        foreach (int item in items) (it.A, it.D, it.H) = (it.A + item, it.D ^ it.A, it.H + it.D);
        return it.H;
    }

    [MethodImpl(NoInlining)]
    public static long WrappedSpan(int[] items)
    {
        var writer = new Writer { Items = new int[items.Length] };
        foreach (int item in items) writer.Items[writer.Position++] = item;
        return writer.Items[3] + writer.Position;
    }

    [MethodImpl(NoInlining)]
    public static long Enumerator(int[] items)
    {
        long sum = 0;
        foreach (int item in new Evens(items)) sum += item;
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long Nested(int[] items)
    {
        Outer it = default;
        foreach (int item in items) { it.Middle.Inner.Sum += item; it.Middle.Inner.Count++; it.Other += it.Middle.Last; it.Middle.Last = item; }
        return it.Middle.Inner.Sum + it.Middle.Inner.Count + it.Other;
    }

    [MethodImpl(NoInlining)]
    public static long Overlaid(int[] items)
    {
        Union it = default;
        foreach (int item in items) { it.Real = item; it.Sum += it.Bits >> 40; }
        return it.Sum;
    }

    [MethodImpl(NoInlining)]
    public static long Vectors(int[] items)
    {
        var rows = new Rows { A = Vector4.One, B = Vector4.UnitY };
        foreach (int item in items) { rows.C += rows.A * item; rows.A += rows.B; }
        return (long)Vector4.Dot(rows.C, rows.A);
    }

    [MethodImpl(NoInlining)]
    public static long PassedAfterLoop(int[] items)
    {
        Eight it = Make(2);
        foreach (int item in items) (it.B, it.C) = (it.B + item, it.C ^ it.B);
        return Total(it);
    }

    static Eight stored = Make(3);

    [MethodImpl(NoInlining)]
    static Eight OnlyCopied(ref Eight from)
    {
        Eight copy = from;
        from.A++;
        return copy;
    }

    public static long Copied(int[] items) => Total(OnlyCopied(ref stored));

    [MethodImpl(NoInlining)]
    public static long Interrupted(int[] items)
    {
        Eight it = default;
        try { for (int i = 0; ; i++) { it.A += items[i]; it.G++; } }
        catch (IndexOutOfRangeException) { return it.A * 1000 + it.G; }
    }

    [MethodImpl(NoInlining)] static long Lengths(Mixed it) => it.Used.Length * 10_000 + it.Spare.Length * 100 + ((string)it.Last).Length + it.A;
    [MethodImpl(NoInlining)] static Mixed Fresh() => new() { Used = new('u', 1), Spare = new('s', 7), Last = new string('l', 9) };

    [MethodImpl(NoInlining)]
    public static long Collected(int[] items)
    {
        Mixed it = Fresh();
        for (int i = 0; i < 4; i++)
        {
            it.Used += items[i];
            GC.Collect(2, GCCollectionMode.Forced, true, true);
            it.A += it.Used.Length + new byte[100].Length;
        }
        return Lengths(it);
    }
}

/// <summary>For each optimisation, a method where it applies; and where a twin follows, one where it must not.</summary>
static class Passes
{
    sealed class Box { public int Value = 5; public long Other = 6; }
    [Flags] enum Bits { A = 1, B = 2 }
    interface IShape { int Sides(); }
    sealed class Square : IShape { public int Sides() => 4; }

    static readonly Box Shared = new();
    static readonly int Settled = Environment.ProcessorCount > 0 ? 77 : 0;
    static readonly Vector4 Offsets = new(1, 2, 3, 4);
    static object anything = new Square();

    [MethodImpl(NoInlining)] static long Opaque(int[] items) => ++Shared.Value;

    public static long Enumerated(int[] items)
    {
        long total = 0;
        foreach (int item in (System.Collections.Generic.IEnumerable<int>)items) total = total * 3 + item;
        return total;
    }

    public static long Looked(int[] items) => 2 * (items[1] switch { 0 => 4, 1 => 9, 2 => 1, 3 => 7, 4 => 2, _ => 0 });

    public static long InvariantPower(int[] items)
    {
        double total = 0, factor = items[1];
        for (int i = 1; i < 40; i++) total += items[i - 1] * Math.Pow(factor, 1.5);
        return (long)total;
    }

    enum Fresh { First, Second }

    public static long DefaultComparer(int[] items) =>
        System.Collections.Generic.EqualityComparer<Fresh>.Default.Equals((Fresh)items[0], Fresh.First) ? 1 : 0;

    public static long Ordered(int[] items) => items[1].CompareTo(items[2]);

    static byte[] bytes = new byte[32];

    public static long CheckedReads(int[] items)
    {
        byte[] packet = bytes;
        return BitConverter.ToInt16(packet, 0) + BitConverter.ToInt32(packet, 2) + BitConverter.ToInt64(packet, 6) + BitConverter.ToInt32(packet, 14);
    }

    [MethodImpl(NoInlining)]
    public static long CountedLoops(int[] items)
    {
        long sum = 0;
        for (int i = 0; i < items.Length; i++) sum += items[i];
        for (int i = items.Length - 1; i >= 0; i--) sum ^= items[i];
        for (int i = 1; i < items.Length; i++) sum += items[i - 1];
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long OnePastTheEnd(int[] items)
    {
        long sum = 0;
        for (int i = 0; i <= items.Length; i++) sum += items[i];
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long WrappingIndex(int[] items)
    {
        long sum = 0;
        for (int i = 5; i < items.Length; i += int.MaxValue) sum += items[i];
        return sum;
    }

    [MethodImpl(NoInlining)] public static long DivideByConstant(int[] items) => items[9] / 7 + (uint)items[8] % 7 + (items[7] * -999999L) / 1000;
    [MethodImpl(NoInlining)] public static long DivideByMinusOne(int[] items) => (items[0] + int.MinValue) / -1;
    [MethodImpl(NoInlining)] public static long RepeatedProduct(int[] items) => (long)(items[2] * items[3]) << items[2] * items[3] % 5;

    [MethodImpl(NoInlining)]
    public static long InvariantProduct(int[] items)
    {
        long sum = 0, a = items[2], b = items[3];
        foreach (int item in items) sum += (a * b) ^ item;
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long AliasedField(int[] items)
    {
        Box box = Shared;
        ref int alias = ref items.Length > 0 ? ref box.Value : ref items[0];
        long sum = 0;
        foreach (int item in items) { sum += box.Value; alias += item; }
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long Column(int[] items)
    {
        long sum = 0;
        int width = items[2];
        for (int row = 1; row < items[3] - 1; row++) sum += items[row * width];
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long LocalObject(int[] items)
    {
        var box = new Box();
        foreach (int item in items) (box.Value, box.Other) = (box.Value + item, box.Other ^ box.Value);
        return box.Other;
    }

    [MethodImpl(NoInlining)]
    public static long Lanes(int[] items)
    {
        Vector4 sum = default;
        foreach (int item in items)
        {
            Vector4 step = Offsets;
            (step.X, step.Y, step.Z, step.W) = (step.Y * item, step.Z + item, step.W, step.X);
            sum += step + Offsets;
        }
        return (long)Vector4.Dot(sum, Offsets);
    }

    [MethodImpl(NoInlining)] public static long NoBoxes(int[] items) => ((Bits)items[1]).HasFlag(Bits.B) ? (int)(object)items[2] : 0;
    [MethodImpl(NoInlining)] public static long ExactCall(int[] items) => ((IShape)new Square()).Sides();
    [MethodImpl(NoInlining)] public static long SealedTest(int[] items) => anything is Square ? 1 : 0;
    [MethodImpl(NoInlining)] public static long ReadOnlyStatic(int[] items) => Settled;
    [MethodImpl(NoInlining)] public static long Choice(int[] items) => Math.Max(items[1], items[2]);
    public static long LastCall(int[] items) => Opaque(items);

    [MethodImpl(NoInlining)] static long Read(ref long value) => Opaque(null) + value;

    public static long LastCallWithAddress(int[] items)
    {
        long local = items[4];
        return Read(ref local);
    }

    [MethodImpl(AggressiveInlining)]
    static long Sum(int[] items, long sum)
    {
        foreach (int item in items) sum += item;
        return sum;
    }

    [MethodImpl(NoInlining)] public static long EarlyLoop(int[] items) => Sum(items, 0);
    [MethodImpl(NoInlining)] public static long MiddleLoop(int[] items) => Sum(items, items[1]);
    [MethodImpl(NoInlining)] public static long LateLoop(int[] items) => Sum(items, items[2] * items[1] ^ items[0]);

    [MethodImpl(NoInlining)]
    public static long ShortCopy(int[] items)
    {
        items.AsSpan(0, 5).CopyTo(items.AsSpan(40));
        return items[44];
    }

    [MethodImpl(NoInlining)] public static long ArrayAsList(int[] items) => ((System.Collections.Generic.IList<string>)new string[items[1]]).Count;

    sealed class Holder { public IShape Shape; }

    [MethodImpl(NoInlining)] public static long ThroughField(int[] items) => new Holder { Shape = new Square() }.Shape.Sides();

    [MethodImpl(NoInlining)]
    public static long Closure(int[] items)
    {
        int factor = items[1];
        return new Func<int, int>(x => x * factor)(items[2]);
    }

    static int Counted(ref int calls)
    {
        try { return 99 / calls; }
        finally { calls++; }
    }

    static int Caught(ref int calls)
    {
        try { return 99 / calls; }
        catch (DivideByZeroException) { return 0; }
    }

    [MethodImpl(NoInlining)]
    public static long WithFinally(int[] items)
    {
        long sum = 0;
        for (int i = 0; i < items[2]; i++) sum += Counted(ref items[3]);
        return sum;
    }

    [MethodImpl(NoInlining)]
    public static long WithCatch(int[] items)
    {
        long sum = 0;
        for (int i = 0; i < items[2]; i++) sum += Caught(ref items[3]);
        return sum;
    }

    static void Swallow(Action action) { try { action(); } catch { } }

    [MethodImpl(NoInlining)]
    public static long ShortCatch(int[] items)
    {
        Swallow(null);
        return items[0];
    }

    [MethodImpl(NoInlining)]
    static long Mixed(System.Collections.Generic.List<int> list)
    {
        long sum = 0;
        for (int i = 0; i < list.Count; i++) sum = sum * 31 + list[i];
        return sum;
    }

    [MethodImpl(NoInlining)] public static long InlinedIndexer(int[] items) => Mixed([.. items]);

    static int Tiny(int x) => x + 1;

    // Inlining this is given up halfway, since `GetType` looks at its caller.
    [MethodImpl(AggressiveInlining)] static int GivenUp(int x) => Tiny(x) + Tiny(x) + (Type.GetType("Passes") is null ? 1 : 0);

    [MethodImpl(NoInlining)] public static long OneInlinee(int[] items) => GivenUp(Tiny(items[1]));

    static string word = new('a', 5);

    [MethodImpl(NoInlining)] public static long Literal(int[] items) => word == "aaaaa" || word.EndsWith("B", StringComparison.OrdinalIgnoreCase) ? 1 : 0;
    [MethodImpl(NoInlining)] public static long Underlying(int[] items) => typeof(Bits).GetEnumUnderlyingType() == typeof(int) ? 1 : 0;
    [MethodImpl(NoInlining)] public static long Initialiser(int[] items) => new[] { 5, 6, 7, 8 }[items[1]];

    [MethodImpl(NoInlining)]
    public static long Table(int[] items) => items[1] switch { 0 => Shared.Value, 1 => items[5], 2 => Shared.Other, 3 => items[7], 4 => -items[2], 5 => 9, _ => 0 };
}

static class Program
{
    static void Main()
    {
        int[] items = new int[50];
        for (int i = 0; i < items.Length; i++) items[i] = i * 3;
        foreach (Type type in (Type[])[typeof(Tokens), typeof(Promotion), typeof(Passes)])
        {
            RuntimeHelpers.RunClassConstructor(type.TypeHandle);
            foreach (var method in Array.FindAll(type.GetMethods(), method => method.IsStatic))
            {
                try { Console.WriteLine($"{method.Name} {method.CreateDelegate<Func<int[], long>>()(items)}"); }
                catch (SystemException thrown) { Console.WriteLine($"{method.Name} {thrown.GetType().Name}"); }
            }
        }
    }
}
