// A struct on the IL stack has the value that it had when it was pushed, whatever runs before it is used.
static unsafe class StackValues
{
    struct Wide { public long A, B, C, D; }
    struct Narrow { public int A, B; }
    struct Nested { public Wide Inner; public long Rest; }
    class Holder { public Wide Wide; public Nested Nested; }
    class Base { public virtual long First(Wide wide, int ignored) => wide.A; }

    static Wide wide;
    static Narrow narrow;

    // Each class is initialised once in a process, so each case has its own.
    static class Callee<T> where T : struct
    {
        static Callee() { wide.A = 99; narrow.A = 99; }
        public static long First(Wide value) => value.A;
        public static long First(Narrow value) => value.A;
        [MethodImpl(NoInlining)] public static long Called(Wide value) => value.A;
        public static Wide Stored;
        public static int Number = 5;
    }

    struct Constructed
    {
        public long A;
        static Constructed() { wide.A = 99; }
        public Constructed(Wide value) { A = value.A; }
    }

    [MethodImpl(NoInlining)] static long Take(Wide value, long other) => value.A;
    [MethodImpl(NoInlining)] static int Change() { wide.A = 99; return 0; }
    static int ChangeInline() { wide.A = 99; return 0; }

    [MethodImpl(AggressiveInlining)]
    static int ChangeInLoop(int rounds) { while (rounds-- > 0) wide.A++; return 0; }

    [MethodImpl(NoInlining)] static long Inlined() => Callee<byte>.First(wide);
    [MethodImpl(NoInlining)] static long InRegisters() => Callee<short>.First(narrow);
    [MethodImpl(NoInlining)] static long Called() => Callee<int>.Called(wide);
    [MethodImpl(NoInlining)] static long Stored() { Callee<long>.Stored = wide; return Callee<long>.Stored.A; }
    [MethodImpl(NoInlining)] static long BesideStatic() => Take(wide, Callee<char>.Number);
    [MethodImpl(NoInlining)] static long ToConstructor() => new Constructed(wide).A;

    static void Unchanged(Func<long> read, [CallerLineNumber] int line = 0)
    {
        wide.A = 1;
        narrow.A = 1;
        Equal(1, read(), line);
    }

    public static void AcrossClassConstructors()
    {
        Unchanged(Inlined);
        Unchanged(InRegisters);
        Unchanged(Called);
        Unchanged(Stored);
        Unchanged(BesideStatic);
        Unchanged(ToConstructor);
    }

    public static void AcrossStores()
    {
        Unchanged(() => Take(wide, Change()));
        Unchanged(() => Take(wide, ChangeInline()));
        Unchanged(() => Take(wide, ChangeInLoop(Id(3))));
        Unchanged(() => Take(wide, wide.A++));
        Unchanged(() => Take(wide, Id(true) ? ChangeInline() : 0));
        Unchanged(() => Take(Id(true) ? wide : default, Id(false) ? 0 : wide.A = 99));
        Unchanged(() => Take(wide, Interlocked.Exchange(ref wide.A, 99)));
        Unchanged(() => Take(wide, (wide = default).A));
        Unchanged(() => Id(new Base()).First(wide, ChangeInline()));
        Unchanged(() => { var holder = new Holder(); holder.Nested.Inner.A = 1; return Take(holder.Nested.Inner, holder.Nested.Inner.A = 99); });
        Unchanged(() => { Wide[] items = [wide]; return Take(items[0], items[0].A = 99); });
        Unchanged(() => { Wide local = wide; ref Wide same = ref local; return Take(local, same.A = 99); });
        Unchanged(() => { Wide local = wide; ref Wide same = ref local; return Take(same, (local = default).A); });
        Unchanged(() => { Wide* memory = stackalloc Wide[1]; *memory = wide; return Take(*memory, memory->A = 99); });
        Unchanged(() => { object boxed = wide; return Take((Wide)boxed, Unsafe.Unbox<Wide>(boxed).A = 99); });
    }

    static volatile bool stop;

    /// Runs the check over and over while another thread does the disturbance.
    static void Racing(Action disturb, Func<bool> check, int rounds)
    {
        stop = false;
        var thread = new Thread(() => { while (!stop) disturb(); });
        thread.Start();
        bool holds = true;
        for (int round = 0; round < rounds; round++) holds &= check();
        stop = true;
        thread.Join();
        True(holds);
    }

    [MethodImpl(NoInlining)] static bool Alike(Wide x, Wide y) => x.A == y.A;

    [MethodImpl(NoInlining)]
    static bool CopiesAreAlike(Holder first, Holder second)
    {
        first.Wide = second.Wide = wide;
        return Alike(first.Wide, second.Wide);
    }

    public static void DuplicatedOnce()
    {
        Holder first = new(), second = new();
        Racing(() => wide.A++, () => CopiesAreAlike(first, second), 300_000);
    }

    [MethodImpl(AggressiveInlining)]
    static Wide Pinned(Wide[] items) { fixed (Wide* first = items) return *first; }

    [MethodImpl(NoInlining)]
    static long AfterUnpinning(Wide[] items) => Take(Pinned(items), Moved());

    [MethodImpl(NoInlining)] static int Moved() { Collect(); return 0; }

    sealed class Owner
    {
        public readonly Wide* Memory = (Wide*)Marshal.AllocHGlobal(sizeof(Wide));
        public Owner() { Memory->A = 1; }
        ~Owner() { Memory->A = 99; }
        public Wide Read() { Wide value = *Memory; GC.KeepAlive(this); return value; }
    }

    [MethodImpl(NoInlining)] static Owner NewOwner() => new();
    [MethodImpl(NoInlining)] static int Finalised() { GC.Collect(); GC.WaitForPendingFinalizers(); return 0; }

    public static void AcrossUnpinning() => Unchanged(() => AfterUnpinning([wide]));
    public static void AcrossKeepAlive() => Unchanged(() => Take(NewOwner().Read(), Finalised()));
}
