// Objects that need not be in the heap. With CHECK_STRICT=1, optimised code must not allocate them.
static class Lifetimes
{
    class Point { public long X, Y; public string Name; }
    interface IArea { long Area(); }
    struct Square(long side) : IArea { public readonly long Area() => side * side; }

    static readonly bool isCounted = Environment.GetEnvironmentVariable("CHECK_STRICT") == "1" && Environment.GetEnvironmentVariable("CHECK_COLLECT") != "1"
        && Environment.GetEnvironmentVariable("DOTNET_TieredCompilation") == "0" && typeof(GC).GetMethod("GetAllocatedBytesForCurrentThread") != null;

    [MethodImpl(NoInlining)]
    static long Allocated() => GC.GetAllocatedBytesForCurrentThread();

    static void AllocatesNothing(long expected, Func<int, long> run, [CallerLineNumber] int line = 0, [CallerMemberName] string member = "")
    {
        Equal(expected, run(3), line, member);
        long before = isCounted ? Allocated() : 0;
        run(3);
        Equal(0, isCounted ? Allocated() - before : 0, line, member);
    }

    public static void Objects()
    {
        AllocatesNothing(7, n => { var point = new Point { X = n, Y = 4 }; return point.X + point.Y; });
        AllocatesNothing(3, n => (n > 2 ? new Point { X = n } : Id<Point>(null))?.X ?? 0);
    }

    public static void Boxes()
    {
        AllocatesNothing(9, n => ((IArea)new Square(n)).Area());
        AllocatesNothing(3, n => { object box = n; return box is int ? (int)box : 0; });
    }

    [MethodImpl(NoInlining)]
    static string Name(int length) => length == 2 ? "bb" : "a";

    public static void ShortArrays()
    {
        AllocatesNothing(5, n => { int[] primes = [2, n, 5, 7]; return primes[n - 1]; });
        AllocatesNothing(2, n => { string[] names = [Name(1), Name(2), Name(3)]; return names[n - 2].Length; });
        AllocatesNothing(12, n => { long total = 0; foreach (int term in new[] { n, 4, 5 }) total += term; return total; });
    }

    static long Sum(params int[] terms)
    {
        long total = 0;
        foreach (int term in terms) total += term;
        return total;
    }

    public static void ParamsArrays() => AllocatesNothing(12, n => Sum(n, 4, 5));

    static long Twice(Func<long, long> step, long start) => step(step(start));

    public static void Delegates() => AllocatesNothing(7, n => Twice(it => it + n, 1));

    static readonly List<int> list = [1, 2, 3];
    static readonly int[] array = [4, 5, 6];

    [MethodImpl(AggressiveInlining)]
    static long Total(IEnumerable<int> terms)
    {
        long total = 0;
        foreach (int term in terms) total += term;
        return total;
    }

    public static void Enumerators()
    {
        Id(list);
        AllocatesNothing(6, _ => Total(list));
        AllocatesNothing(15, _ => Total(array));
    }

    static Point kept;

    [MethodImpl(NoInlining)]
    static long KeptIfLarge(int n)
    {
        var point = new Point { X = n, Name = "large" };
        if (n <= 100) return point.X;
        kept = point;
        return -1;
    }

    public static void AllocatedOnlyWhereItEscapes()
    {
        AllocatesNothing(3, KeptIfLarge);
        Equal(-1, KeptIfLarge(101));
        Equal((101, 0, "large"), (kept.X, kept.Y, kept.Name));
    }

    public static void ReferencesInTheFrameSurviveCollections()
    {
        string[] names = [new('a', Id(1)), new('b', Id(2)), new('c', Id(3))];
        Point point = Id(true) ? new Point { Name = new('d', Id(4)) } : Id<Point>(null);
        Collect();
        Equal("bbdddd", names[Id(1)] + point.Name);
    }

    public static void EachIterationHasItsOwnObject()
    {
        Point previous = new();
        long total = 0;
        for (int i = 1; i < Id(5); i++)
        {
            Point next = new() { X = i };
            total = total * 10 + previous.X;
            previous = next;
        }
        Equal(123, total);
    }
}
