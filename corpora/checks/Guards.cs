// What a loop does only under a condition must not run before the loop, and what it does first must still come first.
static unsafe class Guards
{
    class Node { public int Value; public Node Next; public virtual int Kind => 1; }
    struct Far { public fixed byte Before[1 << 15]; public int Value; }

    class Generic<T>
    {
        [MethodImpl(AggressiveInlining)] public object Make() => new T[1];
        [MethodImpl(AggressiveInlining)] public Type Name() => typeof(List<T>);
    }

    static readonly int[] never = [-1, -2, -3];

    [MethodImpl(AggressiveInlining)]
    static int Fields(Node node) { int sum = 0; foreach (int item in never) if (item > 0) sum += node.Value + node.Next.Value; else sum--; return sum; }

    [MethodImpl(AggressiveInlining)]
    static int Elements(int[] other, int index) { int sum = 0; foreach (int item in never) if (item > 0) sum += other.Length + other[index]; else sum--; return sum; }

    [MethodImpl(AggressiveInlining)]
    static int Virtuals(Node node) { int sum = 0; foreach (int item in never) if (item > 0) sum += node.Kind + node.Value; else sum--; return sum; }

    [MethodImpl(AggressiveInlining)]
    static int Pointers(Far* far) { int sum = 0; foreach (int item in never) if (item > 0) sum += far->Value + far->Value; else sum--; return sum; }

    [MethodImpl(AggressiveInlining)]
    static int Quotients(int x, int y) { int sum = 0; foreach (int item in never) if (item > 0) sum += x / y + checked(x * x); else sum--; return sum; }

    [MethodImpl(AggressiveInlining)]
    static int Casts(object value) { int sum = 0; foreach (int item in never) if (item > 0) sum += ((Node)value).Value + (int)value; else sum--; return sum; }

    public static void UnderConditions()
    {
        Equal(-3, Id<Func<int>>(() => Fields(null))());
        Equal(-3, Id<Func<int>>(() => Fields(Id<Node>(null)))());
        Equal(-3, Id<Func<int>>(() => Elements(null, 0))());
        Equal(-3, Id<Func<int>>(() => Elements(Id(new int[1]), Id(int.MaxValue)))());
        Equal(-3, Id<Func<int>>(() => Virtuals(null))());
        Equal(-3, Id<Func<int>>(() => Pointers(null))());
        Equal(-3, Id<Func<int>>(() => Pointers((Far*)8))());
        Equal(-3, Id<Func<int>>(() => Quotients(Id(int.MaxValue), Id(0)))());
        Equal(-3, Id<Func<int>>(() => Casts(Id<object>("text")))());
    }

    [MethodImpl(AggressiveInlining)]
    static int Lookups<T>(Generic<T> generic)
    {
        int sum = 0;
        foreach (int item in never) if (item > 0) { Id(generic.Name()); Id(generic.Make()); } else sum--;
        return sum;
    }

    [MethodImpl(NoInlining)] static int LookupsThroughNull<T>() => Lookups<T>(null);

    static class Broken<T> { static Broken() => throw new InvalidOperationException(); [ThreadStatic] public static int Count; }
    [MethodImpl(NoInlining)]
    static int StaticsOfBrokenClass<T>(int[] items)
    {
        int sum = 0;
        foreach (int item in items) if (item > 0) sum += Broken<T>.Count; else sum--;
        return sum;
    }

    public static void GenericLookups()
    {
        Equal(-3, LookupsThroughNull<string>());
        Equal(-3, Lookups(Id<Generic<string>>(null)));
        Equal(-3, StaticsOfBrokenClass<string>(never));
    }

    static int initialised, before;
    static class Lazy<T> where T : struct { static Lazy() { initialised++; before = 50; } public static int Number = 7; public static Far Boxed; }

    [MethodImpl(NoInlining)]
    static int Statics(int[] items) { int sum = 0; foreach (int item in items) if (item > 0) sum += Lazy<byte>.Number + Lazy<byte>.Boxed.Value; else sum--; return sum; }

    [MethodImpl(NoInlining)]
    static int ReadsFirst(int rounds) { int sum = 0; do sum += before + Lazy<short>.Number; while (--rounds > 0); return sum; }

    public static void ClassConstructors()
    {
        initialised = 0;
        before = 1;
        Equal(-3, Statics(never));
        Equal(0, initialised);
        Equal(1 + 7, ReadsFirst(1));
    }

    [MethodImpl(NoInlining)]
    static void StoresFirst(int[] progress, Node node, int rounds) { do { progress[0]++; progress[1] = node.Value; } while (--rounds > 0); }

    public static void ExceptionsInOrder()
    {
        int[] progress = new int[2];
        Throws<NullReferenceException>(() => StoresFirst(progress, null, 3));
        Equal(1, progress[0]);
        Throws<IndexOutOfRangeException>(() => StoresFirst([], null, 3));
    }
}
