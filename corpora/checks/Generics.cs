// Shared generic code and its lookups; statics, thread statics and the order of class initialisation.
static class Generics
{
    class Box<T>
    {
        public static int Count;
        public static T Last;
        [ThreadStatic] public static T Mine;
        public static readonly string Name = typeof(T).Name;
        public T Value;

        [MethodImpl(NoInlining)] public static Box<T> Of(T value) { Count++; return new() { Value = Last = Mine = value }; }
        public Type[] Types<U>() => [typeof(T), typeof(U[]), typeof(Dictionary<T, List<U>>), new T[0, 0].GetType()];
        public virtual object Nest(int depth) => depth == 0 ? this : new Box<Box<T>>().Nest(depth - 1);

        // Nothing but the exception's type needs `this`.
        [MethodImpl(NoInlining)]
        public bool Catches(Exception e) { try { Collect(); throw e; } catch (Failure<T>) { return true; } catch { return false; } }
    }

    sealed class Derived<T> : Box<List<T>> { public static Type Own() => typeof(T); }
    sealed class Failure<T> : Exception;
    struct Pair<T> { public T First; [MethodImpl(NoInlining)] public readonly T[] Repeat<U>(U other) => [First, other is T same ? same : default]; }

    [MethodImpl(NoInlining)]
    static bool Catches<E>(Exception e) where E : Exception { try { throw e; } catch (E) { return true; } catch { return false; } }

    static T Create<T>() where T : new() => new();
    static string Deep<T>(int depth) => depth == 0 ? typeof(T).ToString() : Deep<Pair<T>>(depth - 1);

    // More lookups than a dictionary starts with.
    static int Many<T>() => new object[]
    {
        new T[1], new List<T>(), new Box<T>(), new Pair<T>(), new Failure<T>(), new T[1][], new Derived<T>(), (default(T), 1),
        new Box<T[]>(), new Pair<T[]>(), typeof(T[,]), typeof(Func<T>), typeof(Action<T>), (Func<T, T>)Id, EqualityComparer<T>.Default,
    }.Length;

    public static void Lookups()
    {
        foreach (Type type in new Box<string>().Types<object>()) Note(type.ToString());
        foreach (Type type in new Derived<Version>().Types<int>()) Note(type.ToString());
        Equal((typeof(Version), typeof(Box<Box<Box<string>>>)), (Derived<Version>.Own(), new Box<string>().Nest(2).GetType()));
        Equal(("b", null), (new Pair<string> { First = "a" }.Repeat("b")[1], new Pair<string>().Repeat(new object())[1]));
        Equal((typeof(Box<string>), 0), (Create<Box<string>>().GetType(), Create<Pair<int>>().First));
        Note(Deep<string>(4));
        Equal(45, Many<string>() + Many<object>() + Many<int>());
    }

    public static void CatchClauses()
    {
        True(new Box<string>().Catches(new Failure<string>()) && !new Box<object>().Catches(new Failure<string>()));
        True(Catches<ArgumentException>(new ArgumentNullException()) && !Catches<Failure<int>>(new Failure<long>()));
    }

    static Type Underlying<T>() => typeof(T).GetEnumUnderlyingType();
    static Type Definition<T>() => typeof(T).GetGenericTypeDefinition();

    public static void DerivedTypes()
    {
        Equal((typeof(int), typeof(Pair<>), typeof(Box<>)), (Underlying<DayOfWeek>(), Definition<Pair<string>>(), Definition<Box<int>>()));
        Equal(typeof(Box<>), typeof(Box<>).GetGenericTypeDefinition());
        Throws<ArgumentException>(() => Underlying<int>());
        Throws<InvalidOperationException>(() => Definition<Pair<int>[]>());
        Throws<InvalidOperationException>(() => Definition<int>());
    }

    static int Facts<T>() => (typeof(T) == typeof(int) ? 1 : 0) | (typeof(T).IsValueType ? 2 : 0) | (typeof(T) == typeof(string) ? 4 : 0)
        | (RuntimeHelpers.IsReferenceOrContainsReferences<T>() ? 8 : 0) | (default(T) is null ? 16 : 0) | (typeof(T).IsEnum ? 32 : 0)
        | (typeof(IComparable).IsAssignableFrom(typeof(T)) ? 64 : 0) | (typeof(T) == typeof(Pair<object>) ? 128 : 0) | Unsafe.SizeOf<T>() << 8;

    public static void TypeTests()
    {
        Equal((0x443, 0x85C, 0x818, 0x80A, 0x88A), (Facts<int>(), Facts<string>(), Facts<object>(), Facts<Pair<string>>(), Facts<Pair<object>>()));
        Equal((0x462, 0x812), (Facts<DayOfWeek>(), Facts<int?>()));
    }

    [ThreadStatic] static long threadNumber;
    [ThreadStatic] static (string, int) threadPair;
    static (string Text, double Real) sharedPair;
    static readonly (int A, string B) frozenPair = (Id(3), Id("b"));

    public static void Statics()
    {
        int strings = Box<string>.Count, objects = Box<object>.Count;
        Box<string>.Of("s"); Box<string>.Of("t"); Box<object>.Of(1); Box<(string, int)>.Of(("p", 2));
        (threadNumber, threadPair, sharedPair) = (5, ("main", 1), (new string('s', 2), 0.5));
        bool fresh = false;
        var thread = new Thread(() =>
        {
            fresh = threadNumber == 0 && threadPair.Item1 == null && Box<string>.Mine == null && Box<string>.Last == "t";
            (threadNumber, threadPair, Box<string>.Mine) = (6, ("other", 2), "o");
        });
        thread.Start();
        thread.Join();
        Collect();
        Equal((true, 5L, ("main", 1), "t", ("p", 2)), (fresh, threadNumber, threadPair, Box<string>.Mine, Box<(string, int)>.Mine));
        Equal((2, 1, "String", "Object"), (Box<string>.Count - strings, Box<object>.Count - objects, Box<string>.Name, Box<object>.Name));
        Equal(("ss", 0.5, 3, "b"), (sharedPair.Text, sharedPair.Real, frozenPair.A, frozenPair.B));
    }

    static string log;
    static class Precise<T> { public static int Value = 1; static Precise() => log += "P"; public static void Touch() { } }
    struct Built<T> { static Built() => log += "B"; public Built(int _) { } }
    static class Broken<T> { public static int Value; static Broken() => throw new InvalidOperationException(); }
    static class Cycle<T> { public static readonly int First = Second + 1, Second = First + 10; static Cycle() { } }

    static void Initialise<T>()
    {
        log = "";
        for (int i = 0; i < 3; i++)
        {
            log += i;
            if (i == 1) Precise<T>.Touch();
            if (i == 2) log += Precise<T[]>.Value;
        }
        _ = new Built<T>(1);
        Equal("01P2" + "1B", log.Replace("2P", "2"));
        Throws<TypeInitializationException>(() => Id(Broken<T>.Value));
        Throws<TypeInitializationException>(() => Broken<T>.Value = 1);
        Equal((1, 11), (Cycle<T>.First, Cycle<T>.Second));
    }

    // A class is initialised once, so each round needs types of its own.
    static Type unused = typeof(Version);

    public static void ClassInitialisation()
    {
        unused = typeof(Box<>).MakeGenericType(unused);
        Action<Type> run = type => ((Action)Initialise<int>).Method.GetGenericMethodDefinition().MakeGenericMethod(type).Invoke(null, null);
        run(unused);
        run(typeof(Pair<>).MakeGenericType(unused));
    }
}
