// Boxing, casts, and every way to make a call.
static unsafe class Objects
{
    interface IShape { int Sides(); string Name() => "shape" + Sides(); T Pick<T>(T a, T b) => a; }
    interface ICounter { void Step(); int Count { get; } }
    interface IMake<T> where T : IMake<T> { static abstract T Make(int seed); static virtual string Kind => "default"; }
    interface ISource<out T> { T Get(); }
    delegate long NineArguments(int a, long b, short c, int d, int e, int f, int g, byte h, double i);
    enum Small : byte { A = 1, B = 200 }

    abstract class Shape : IShape
    {
        public abstract int Sides();
        public virtual Shape Copy() => null;
        public virtual string Tag<T>(T value) => "shape " + typeof(T).Name;
    }

    class Triangle : Shape, ISource<string>, IMake<Triangle>
    {
        public override int Sides() => 3;
        public override Triangle Copy() => new();
        public override string Tag<T>(T value) => "triangle " + value + " " + base.Tag(value);
        public string Get() => "got";
        public static Triangle Make(int seed) => new();
    }

    sealed class Square : Triangle, IShape
    {
        public override int Sides() => base.Sides() + 1;
        string IShape.Name() => "square";
        T IShape.Pick<T>(T a, T b) => b;
    }

    struct Counter : ICounter, IShape, IMake<Counter>
    {
        public int Count { get; set; }
        public void Step() => Count++;
        public readonly int Sides() => Count;
        public static Counter Make(int seed) => new() { Count = seed };
        public static string Kind => "counter";
    }

    struct Wrapper<T>(T value) : ISource<T> { public readonly T Get() => value; public override readonly string ToString() => typeof(T).Name; }

    public static void Boxing()
    {
        object number = 5, small = Small.B, counter = new Counter();
        ((ICounter)counter).Step();
        Unsafe.Unbox<Counter>(counter).Step();
        ((Counter)counter).Step();
        Equal((5, 200, Small.B, 2), ((int)Id(number), (int)(byte)Id(small), (Small)Id<object>((byte)200), ((Counter)counter).Count));
        Throws<InvalidCastException>(() => Id((long)Id(number)));
        Throws<InvalidCastException>(() => Id((uint)(object)Id(5)));
        Throws<NullReferenceException>(() => Id((int)Id<object>(null)));
        True(!ReferenceEquals(Id(1), Id(1)) && Id(Small.B).HasFlag((Small)8) && !Id(Small.B).HasFlag(Small.A));
        Equal(("B", "String"), (Id(Small.B).ToString(), ((object)new Wrapper<string>("w")).ToString()));
    }

    static bool IsNull<T>(T value) => value == null;
    static int AsInt<T>(T value) => value is int i ? i : -1;
    static U Through<T, U>(T value) => (U)(object)value;

    sealed class Local { public int Count; public string Text; public (string Name, long Number) Pair; public Local Next; }

    public static void ThatStayInTheMethod()
    {
        long total = 0;
        Local previous = null;
        for (int i = 0; i < Id(5); i++)
        {
            var fresh = new Local();
            total += fresh.Count + (fresh.Text?.Length ?? 0);
            if (i % 2 == 0) (fresh.Count, fresh.Text, fresh.Pair) = (i, new string('t', i), (new string('n', i + 1), 7));
            Compact(0);
            var pair = fresh.Pair;
            total += 10 * fresh.Count + (fresh.Text?.Length ?? 0) + (Id(pair).Name?.Length ?? 0);

            var carried = new Local { Count = i + 1 };
            total += 1000 * (previous?.Count ?? 0) * carried.Count;
            previous = carried;
        }
        Equal(40_075L, total);

        var (cycle, numbers) = (new Local(), new long[3]);
        cycle.Next = cycle;
        for (int i = 0; i < Id(4); i++) (numbers[0], numbers[2], cycle.Next.Count) = (numbers[2] + i, numbers[0] + 1, cycle.Count + 2);
        Equal((8, 6L, 0L, 3), (cycle.Count, numbers[0], numbers[1], numbers.Length));
        Throws<IndexOutOfRangeException>(() => (new int[2])[2]++);
    }

    public static void Nullables()
    {
        int? none = Id<int?>(null), some = Id<int?>(4);
        Equal((true, false, false, true), (IsNull(none), IsNull(some), IsNull(0), IsNull<string>(null)));
        Equal((-1, 4, 6, -1), (AsInt(none), AsInt(some), AsInt<object>(6), AsInt(6L)));
        Equal((none, some, 4), (Through<object, int?>(null), Through<int, int?>(4), Through<int?, int>(some)));
        Equal((typeof(int), none, true), (some.GetType(), some + none, Id<object>(3) is int?));
        Equal(8, ((IShape)Id<Counter?>(Counter.Make(8))).Sides());
        Throws<NullReferenceException>(() => Through<int?, int>(none));
        Throws<NullReferenceException>(() => none.GetType());
        Throws<InvalidCastException>(() => Through<long, int?>(1));
        Throws<InvalidOperationException>(() => Id(none.Value));
    }

    static void Cast<T>(object value)
    {
        bool fits = value is T;
        Equal(value != null && typeof(T).IsInstanceOfType(value), fits);
        try { Id((T)value); True(fits || value == null); }
        catch (Exception e) when (e is InvalidCastException or NullReferenceException) { True(!fits); }
    }

    public static void Casts()
    {
        object[] values = [null, "s", 1, new Triangle(), new Square(), new Counter(), new string[0], new int[0], new Wrapper<string>(), (Func<string>)(() => "")];
        foreach (object value in values)
        {
            Note(value is Shape); Note(value is Square); Note(value as IShape == null); Note(value is object[]); Note(value is string);
            Note(value is ISource<object>); Note(value is ValueType); Note(value is Func<object>); Note(value is Counter);
            Note(value?.GetType() == typeof(Triangle));
            Cast<Triangle>(value); Cast<Square>(value); Cast<IShape>(value); Cast<int>(value); Cast<int?>(value); Cast<IEnumerable<object>>(value);
        }
    }

    public static void Dispatch()
    {
        IShape[] shapes = [new Triangle(), new Square(), Counter.Make(7)];
        // Mostly one class, so that a profile guesses it, and then the others.
        for (int i = 0; i < 300; i++)
        {
            IShape shape = shapes[i % 50 < 48 ? 0 : i % 50 - 47];
            Note(shape.Sides()); Note(shape.Name()); Note(shape.Pick(1, 2)); Note(shape.Pick("a", "b")); Note((shape as Shape)?.Sides() ?? 0);
        }
        Shape square = new Square();
        Equal(("square", 4, 3), (shapes[1].Name(), square.Sides(), square.Copy().Sides()));
        Equal("triangle 1 shape Int32", Id(square).Tag(1));
        Equal("triangle x shape String", square.Tag("x"));
        Equal(("got", "w"), (((ISource<object>)square).Get(), Id<ISource<object>>(new Wrapper<string>("w")).Get()));
        Throws<NullReferenceException>(() => Id<IShape>(null).Sides());
        Throws<NullReferenceException>(() => Id<Shape>(null).Sides());
        Throws<NullReferenceException>(() => Id<Square>(null).Get());
        Throws<NullReferenceException>(() => Id<Shape>(null).Tag(1));
    }

    static int Twice<T>(ref T counter) where T : ICounter { counter.Step(); counter.Step(); return counter.Count; }
    static string Named<T>(T shape) where T : IShape => shape.Name() + shape.Pick(1, 2) + shape.ToString();
    static string Made<T>() where T : IMake<T>, IShape => T.Kind + T.Make(6).Sides() + ((Func<int, T>)T.Make)(2).Sides();
    static U Fetch<T, U>(T source) where T : ISource<U> => source.Get();

    public static void Constrained()
    {
        Counter counter = default;
        ICounter boxed = counter;
        Equal((2, 2, 4, 2), (Twice(ref counter), Twice(ref boxed), Twice(ref boxed), counter.Count));
        Equal(("shape21Objects+Counter", "square2Objects+Square"), (Named(counter), Named(new Square())));
        Equal(("counter62", "default33"), (Made<Counter>(), Made<Triangle>()));
        Equal(("w", 3), (Fetch<Wrapper<string>, string>(new("w")), Fetch<Wrapper<int>, int>(new(3))));
    }

    static int Measure(this string text, int extra) => (text?.Length ?? -1) + extra;
    static long Sum(int a, long b, short c, int d, int e, int f, int g, byte h, double i) => a + b + c + d + e + f + g + h + (long)i;

    public static void Delegates()
    {
        Shape shape = new Square();
        Func<int> closed = shape.Sides, viaInterface = ((IShape)shape).Sides, onStruct = Counter.Make(9).Sides;
        Func<int, int> extension = "four".Measure, onNull = Id<string>(null).Measure;
        Func<string, string> generic = Id, genericVirtual = shape.Tag;
        Equal((4, 4, 9, 5, 0), (closed(), viaInterface(), onStruct(), extension(1), onNull(1)));
        Equal("triangle g shape String", genericVirtual(generic("g")));
        int total = 0;
        Action<int> many = n => total += n;
        many += n => total *= n;
        many += many;
        many(3);
        Equal(36, total);
        for (int i = 0; i < 300; i++) Note((i % 60 == 59 ? onStruct : closed)());
        Throws<NullReferenceException>(() => Id<Action>(null)());
        delegate*<int, long, short, int, int, int, int, byte, double, long> pointer = &Sum;
        NineArguments shuffled = Sum;
        Equal((39L, 39L), (pointer(1, 2, -3, 4, 5, 6, 7, 8, 9.5), shuffled(1, 2, -3, 4, 5, 6, 7, 8, 9.5)));
    }
}
