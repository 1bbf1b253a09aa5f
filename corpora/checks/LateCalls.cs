// Calls whose target shows only after optimisation: the receiver goes through a field, a struct or a loop first.
static class LateCalls
{
    interface IStep { long Apply(long x); }
    sealed class Twice : IStep { public long Apply(long x) => 2 * x; }
    sealed class Plus(long amount) : IStep { public long Apply(long x) => x + amount; }
    sealed class Both : IStep { public IStep First, Second; public long Apply(long x) => Second.Apply(First.Apply(x)); }
    sealed class Fails : IStep { public long Apply(long x) => throw new FormatException(); }
    sealed class Loops : IStep { public long Apply(long x) { for (int i = 0; i < 3; i++) x += i * x; return x; } }
    sealed class Collects : IStep { public long Value = 5; public long Apply(long x) { Collect(); return x + Value; } }
    struct Counter : IStep { public long Calls; public long Apply(long x) => x + ++Calls; }

    class Base { public virtual sbyte Small(byte x, double y) => 1; public virtual object Self() => this; }
    class Derived : Base { public override sbyte Small(byte x, double y) => (sbyte)(x + y); }
    class Generic<T> : Base { public override object Self() => new T[1]; }
    class Holder<T> { public T Item; }
    struct Pair { public IStep Step; public Base Other; }

    [MethodImpl(AggressiveInlining)]
    static T Hidden<T>(T item) => new Holder<T> { Item = item }.Item;

    public static void ThroughFieldsAndStructs()
    {
        Equal(14, Hidden<IStep>(new Twice()).Apply(Id(7)));
        Equal(42, Hidden<IStep>(new Loops()).Apply(Id(7)));
        Equal(12, Hidden<IStep>(new Collects()).Apply(Id(7)));
        var pair = new Pair { Step = new Plus(3), Other = new Derived() };
        Equal(10, pair.Step.Apply(7));
        Equal(-55, (int)new Pair { Other = new Derived() }.Other.Small((byte)(Id(456)), 1.5));
    }

    public static void EachInlineeShowsTheNextTarget() => Equal(17, Hidden<IStep>(new Both { First = new Twice(), Second = new Plus(3) }).Apply(7));

    struct Odd { public byte A, B, C; }
    struct Mixed { public string Text; public double Real; }
    struct Large { public long A; public string Text; public int B; public long C; }
    interface IShapes { Odd Next(Odd x); Mixed Swap(int a, int b, int c, int d, int e, Mixed x, int f); Large Grow(Large x, Span<int> y); Large Kept(Large x); }
    sealed class Shapes : IShapes
    {
        public Odd Next(Odd x) => new() { A = x.B, B = x.C, C = x.A };
        public Mixed Swap(int a, int b, int c, int d, int e, Mixed x, int f) => new() { Text = x.Text, Real = x.Real + a + e + f };
        public Large Grow(Large x, Span<int> y) { x.A += y[1]; x.B = y.Length; return x; }
        [MethodImpl(NoInlining)] public Large Kept(Large x) { Collect(); x.C++; return x; }
    }

    [MethodImpl(NoInlining)]
    static Large Forwarded(Large x) => Hidden<IShapes>(new Shapes()).Kept(x);

    public static void StructsArePassedAndReturned()
    {
        IShapes shapes = Hidden<IShapes>(new Shapes());
        Odd odd = shapes.Next(Id(new Odd { A = 1, B = 2, C = 3 }));
        Equal((2, 3, 1), ((int)odd.A, (int)odd.B, (int)odd.C));
        Mixed mixed = shapes.Swap(1, 2, 3, 4, 5, new Mixed { Text = new string('x', Id(2)), Real = 0.5 }, Id(6));
        Equal(("xx", 12.5), (mixed.Text, mixed.Real));
        Large large = new() { A = Id(4), Text = mixed.Text, C = 9 };
        Large grown = shapes.Kept(shapes.Grow(large, new int[] { 1, 2, 3 }));
        Equal((4, 6, "xx", 3, 10), (large.A, grown.A, grown.Text, grown.B, grown.C));
        Equal(11, Forwarded(grown).C);
    }

    public static void ABoxKeepsItsState()
    {
        IStep boxed = Hidden<IStep>(new Counter());
        Equal((1, 2), (boxed.Apply(0), boxed.Apply(0)));
    }

    public static void SharedGenerics()
    {
        Equal(typeof(string[]), Hidden<Base>(new Generic<string>()).Self().GetType());
        Equal(typeof(int[]), Hidden<Base>(new Generic<int>()).Self().GetType());
        Equal(3, Hidden<IList<string>>(new string[3]).Count);
    }

    public static void TheClassChangesInALoop()
    {
        IStep step = new Twice();
        long x = 1;
        for (int i = 0; i < Id(3); i++) { x = step.Apply(x); step = new Plus(10); }
        Equal(22, x);
    }

    public static void TheReceiverMayBeNull() => Throws<NullReferenceException>(() =>
    {
        IStep step = new Twice();
        for (int i = 0; i < Id(2); i++) { Note(step.Apply(i)); step = null; }
    });

    public static void TheInlineeThrows()
    {
        long seen = 0;
        try { seen = 1; seen = Hidden<IStep>(new Fails()).Apply(3); seen = 2; }
        catch (FormatException) { seen += Hidden<IStep>(new Twice()).Apply(5); }
        Equal(11, seen);
    }

    [MethodImpl(AggressiveInlining)]
    static long Times(Func<long, long> step, int count) { long x = 1; while (count-- > 0) x = step(x); return x; }

    static long Negated(long x) => -x;

    public static void Delegates()
    {
        long calls = 0, factor = Id(3);
        Equal(9, Times(x => { calls++; return x * factor; }, 2));
        Equal(4, new Func<long, long>(x => x + calls)(2));
        Equal(-5, new Func<long, long>(Negated)(5));
        Equal(8, new Func<long, long>(Hidden<IStep>(new Twice()).Apply)(4));
        Equal(5, new Func<long, long>(new Counter().Apply)(4));
    }
}
