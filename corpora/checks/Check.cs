// The driver of the self-checking programs: `dotnet checks.dll [AREA | AREA.CASE]...`.
//
// An area is a class named in `Areas`, and its cases are its public static methods without parameters. A case states what
// it knows with Equal, True and Throws, and passes everything else to Note, which goes into a digest that must be the
// same on every JIT. All cases run CHECK_ROUNDS times, so that tiering can recompile them, and every round must agree
// with the first. CHECK_COLLECT=1 adds a thread that forces compacting collections; CHECK_NOTES=1 prints each note;
// CHECK_STRICT=1 adds what jit-core promises and RyuJIT does not; CHECK_EVERY_VECTOR=1 tries every lane type.
global using System;
global using System.Collections.Generic;
global using System.Runtime.CompilerServices;
global using System.Runtime.InteropServices;
global using System.Threading;
global using static Check;
global using static System.Runtime.CompilerServices.MethodImplOptions;
using System.Reflection;

static class Check
{
    static readonly string[] Areas =
    [
        nameof(Arithmetic), nameof(Arrays), nameof(Collector), nameof(Control), nameof(Conversions), nameof(DynamicIl), nameof(Exceptions),
        nameof(Extents), nameof(Generics), nameof(Guards), nameof(Hardware), nameof(Interop), nameof(LateCalls), nameof(Lifetimes),
        nameof(Memory), nameof(Objects),
        nameof(Runs), nameof(StackValues), nameof(Structs), nameof(TypeFacts), nameof(Vectors),
    ];

    static readonly bool printNotes = Environment.GetEnvironmentVariable("CHECK_NOTES") == "1";
    static ulong digest;
    static int failures;
    static volatile bool finished;

    /// The value, hidden from the optimiser.
    [MethodImpl(NoInlining)]
    public static T Id<T>(T value) => value;

    [MethodImpl(NoInlining)]
    public static void Note(long value)
    {
        digest = (digest ^ (ulong)value) * 0x100000001B3 + (digest >> 29);
        if (printNotes) Console.WriteLine("  " + value);
    }

    public static void Note(ulong value) => Note((long)value);
    public static void Note(bool value) => Note(value ? 1 : 0);
    public static void Note(double value) => Note(double.IsNaN(value) ? -1 : BitConverter.DoubleToInt64Bits(value));

    public static void Note(string text)
    {
        long hash = 0;
        foreach (char c in text ?? "(null)") hash = hash * 31 + c;
        if (printNotes) Console.WriteLine("  " + text);
        Note(hash);
    }

    [MethodImpl(NoInlining)]
    public static void True(bool holds, [CallerLineNumber] int line = 0, [CallerMemberName] string member = "")
    {
        Note(holds);
        if (!holds && Interlocked.Increment(ref failures) < 50) Console.WriteLine("FAILED: " + member + ", line " + line);
    }

    [MethodImpl(NoInlining)]
    public static void Equal<T>(T expected, T actual, [CallerLineNumber] int line = 0, [CallerMemberName] string member = "")
    {
        bool same = EqualityComparer<T>.Default.Equals(expected, actual);
        True(same, line, same ? member : member + " gave " + actual + " for " + expected);
    }

    public static void Throws<E>(Action action, [CallerLineNumber] int line = 0, [CallerMemberName] string member = "")
    {
        string thrown = "nothing";
        try { action(); } catch (Exception e) when (Missing(e) == null) { thrown = e.GetType().Name; }
        Equal(typeof(E).Name, thrown, line, member);
    }

    /// Monitor.IsEntered, which a trimmed framework may lack.
    public static bool Holds(object monitor)
    {
        try { Monitor.Pulse(monitor); return true; } catch (SynchronizationLockException) { return false; }
    }

    static readonly bool canChoose = Type.GetType("System.GCCollectionMode") != null;

    /// A trimmed framework may have only the full collection, which compacts under DOTNET_gcForceCompact=1.
    public static void Compact(int generation)
    {
        [MethodImpl(NoInlining)] static void Chosen(int generation) => GC.Collect(generation, GCCollectionMode.Forced, true, true);
        if (canChoose) Chosen(generation); else GC.Collect();
    }

    /// A compacting collection that moves whatever is young.
    [MethodImpl(NoInlining)]
    public static void Collect()
    {
        for (int i = 0; i < 20; i++) Id(new byte[40 + i]);
        Compact(1);
        for (int i = 0; i < 20; i++) Id(new long[9]).AsSpan().Fill(-1);
    }

    static void Harass()
    {
        for (int count = 1; !finished; count++)
        {
            Compact(count % 16 == 0 ? 2 : count % 2);
            Thread.Sleep(1);
        }
    }

    static List<(string Name, Action Run)> Cases(string[] wanted)
    {
        var cases = new List<(string Name, Action Run)>();
        foreach (string area in Areas)
            foreach (MethodInfo method in Type.GetType(area).GetMethods(BindingFlags.Public | BindingFlags.Static))
            {
                string name = area + "." + method.Name;
                if (wanted.Length == 0 ? area != nameof(Hardware) : Array.IndexOf(wanted, name) >= 0 || Array.IndexOf(wanted, area) >= 0)
                    cases.Add((name, () => ((Action)method.CreateDelegate(typeof(Action)))()));
            }
        cases.Sort((a, b) => string.CompareOrdinal(a.Name, b.Name));
        return cases;
    }

    /// What a trimmed framework lacks, if that is the cause.
    static string Missing(Exception e) =>
        e is MissingMemberException or (TypeLoadException and not EntryPointNotFoundException) or System.IO.FileNotFoundException
            ? e.GetType().Name + ": " + e.Message.Split('\n')[0]
            : e.InnerException == null ? null : Missing(e.InnerException);

    static int Main(string[] args)
    {
        var cases = Cases(args);
        var first = new ulong[cases.Count];
        int rounds = int.Parse(Environment.GetEnvironmentVariable("CHECK_ROUNDS") ?? "1");
        if (Environment.GetEnvironmentVariable("CHECK_COLLECT") == "1") new Thread(Harass) { IsBackground = true }.Start();
        for (int round = 0; round < rounds; round++)
        {
            for (int index = 0; index < cases.Count; index++)
            {
                digest = 0;
                try { cases[index].Run(); }
                catch (Exception e) when (Missing(e) is string what) { Console.WriteLine(cases[index].Name + " " + what); continue; }
                catch (Exception e) { True(false, 0, cases[index].Name + " threw " + e); }
                if (round == 0) Console.WriteLine(cases[index].Name + " " + (first[index] = digest));
                else True(digest == first[index], 0, cases[index].Name + " changed in round " + round);
            }
            if (round + 1 < rounds) Thread.Sleep(30);
        }
        finished = true;
        return failures == 0 && cases.Count > 0 ? 0 : 1;
    }
}
