// Handlers nested in every way, hardware faults, the state that a handler sees, and stack traces.
static unsafe class Exceptions
{
    sealed class First : Exception;
    sealed class Second : Exception;
    sealed class Node { public Node Next; public int Value; public (long, string, long) Triple; }

    static string log;
    static bool Log(object what, bool result = true) { log += what; return result; }
    [MethodImpl(NoInlining)] static void Throw<E>(bool really = true) where E : Exception, new() { if (really) throw new E(); }
    [MethodImpl(NoInlining)] static bool Fails() => throw new Second();

    static string Trace(Action action)
    {
        log = "";
        try { action(); } catch (Exception e) { log += "!" + e.GetType().Name; }
        return log;
    }

    // An exception that leaves one handler is not for the other handlers of its try, whatever is nested in those.
    public static void Siblings()
    {
        Equal("a!Second", Trace(() =>
        {
            try { Throw<First>(); }
            catch (First) { Log("a"); Throw<Second>(); }
            catch (Second) { try { Log("x"); } finally { Log("y"); } }
        }));
        Equal("ab!Second", Trace(() =>
        {
            try { Throw<First>(); }
            catch (First) when (Log("a")) { try { Throw<Second>(); } finally { Log("b"); } }
            catch (ArgumentException) { try { Log("x"); } catch (First) { Log("y"); } }
            catch when (Log("z")) { try { Log("x"); } catch (First) { Log("y"); } catch (Second) { Log("y"); } }
        }));
        Equal("ab", Trace(() =>
        {
            try
            {
                try { Throw<First>(); }
                catch (First) { Log("a"); throw; }
                catch (Exception) { try { Log("x"); } finally { Log("y"); } }
            }
            catch (First) { Log("b"); }
        }));
    }

    public static void TwoPasses()
    {
        Equal("abcd", Trace(() =>
        {
            try { try { try { Throw<First>(); } finally { Log("c"); } } catch when (Log("a", false)) { Log("x"); } }
            catch (Second) { Log("x"); }
            catch (First) when (Log("b")) { Log("d"); }
        }));
        Equal("a", Trace(() => { try { Throw<First>(); } catch when (Fails()) { Log("x"); } catch (First) { Log("a"); } }));
        Equal("a!Second", Trace(() => { try { Throw<First>(); } finally { Log("a"); Throw<Second>(); } }));
        Equal("ab!First", Trace(() => { try { Throw<First>(); } catch (First) { Log("a"); throw; } finally { Log("b"); } }));
        Equal("a!Second", Trace(() => { try { Throw<First>(); } catch (First) { Log("a"); Throw<Second>(); } catch (Second) { Log("x"); } }));
    }

    public static void InsideHandlers()
    {
        Equal("abcde", Trace(() =>
        {
            try { Throw<First>(); }
            catch (First outer)
            {
                try { try { Log("a"); Throw<Second>(); } finally { try { Throw<First>(); } catch (First) { Log("b"); } } }
                catch (Second inner) when (inner != (object)outer) { Collect(); Log("c"); }
                finally { Log("d"); }
                Log(outer is First ? "e" : "x");
            }
        }));
        Equal("abc", Trace(() =>
        {
            try { try { Throw<First>(); } catch (First) { try { throw; } finally { Log("a"); } } finally { Log("b"); } }
            catch (First) { Log("c"); }
        }));
        Equal("ab", Trace(() =>
        {
            try { try { Log("a"); } finally { Throw<First>(); } } catch (First) { Log("b"); }
        }));
    }

    // Each bit of the plan makes one place throw or jump.
    [MethodImpl(NoInlining)]
    static int Maze(int plan)
    {
        int path = 1;
        for (int lap = 0; lap < 2; lap++)
        {
            try
            {
                try
                {
                    path = path * 3 + 1;
                    Throw<First>((plan & 1) != 0);
                    if ((plan & 2) != 0) continue;
                    if ((plan & 4) != 0) return path;
                }
                catch (First) when (path++ % 2 == lap)
                {
                    try { Throw<Second>((plan & 8) != 0); if ((plan & 2) != 0) goto Out; }
                    finally { path *= 5; }
                    if ((plan & 4) != 0) break;
                }
                finally { for (int i = 0; i < 2; i++) path += 7; Throw<Second>((plan & 16) != 0 && lap == 0); }
                path ^= 64;
            }
            catch (Second) { path += 1000; if ((plan & 32) != 0) return -path; }
            catch (First) { path -= 9; }
            finally { Note(path); }
        }
        path += 100000;
    Out:
        return path;
    }

    public static void EveryExit() { for (int plan = 0; plan < 64; plan++) Note(Maze(plan)); }

    public static void StateAtTheFault()
    {
        var (array, node) = (Id(new int[2]), Id(new Node()));
        for (int stop = 0; stop < 6; stop++)
        {
            (int Step, double Real, string Text) state = default;
            try
            {
                state.Step = 1; node.Value = 10 / stop;
                state.Step = 2; state.Real = 2.5; node.Value = array[stop == 1 ? 2 : 0];
                state.Step = 3; state.Text = "t"; node.Value = (stop == 2 ? node.Next : node).Value;
                state.Step = 4; node.Value = checked(int.MaxValue - 3 + (stop == 3 ? 4 : 0));
                state.Step = 5; (stop == 4 ? node.Next : node).Next = null;
                state.Step = 6;
            }
            catch (SystemException e) { Note(e.GetType().Name); }
            Equal((stop + 1, stop > 0 ? 2.5 : 0, stop > 1 ? "t" : null), state);
        }
    }

    public static void HardwareFaults()
    {
        Node none = Id<Node>(null), some = Id(new Node());
        Throws<NullReferenceException>(() => none.Value++);
        Throws<NullReferenceException>(() => none.Next = some);
        Throws<NullReferenceException>(() => none.Triple = some.Triple);
        Throws<NullReferenceException>(() => some.Triple = none.Triple);
        Throws<NullReferenceException>(() => { _ = none.Value; });
        Throws<NullReferenceException>(() => Id(*(long*)Id<nint>(0)));
        Throws<NullReferenceException>(() => Unsafe.NullRef<string>() = "s");
        Throws<NullReferenceException>(() => throw null);
        Equal("a!NullReferenceException", Trace(() => none.Value = Log("a") ? 1 : 0));
        Equal("!NullReferenceException", Trace(() => Id(none.Value + (Log("x") ? 1 : 0))));
        Equal("!DivideByZeroException", Trace(() => Id(1 / some.Value + none.Value)));
        int caught = 0;
        try { none.Next = some; } catch (NullReferenceException) { caught++; }
        try { try { caught++; } finally { none.Value = 1; } } catch (NullReferenceException) { caught++; }
        Equal(3, caught);
    }

    [MethodImpl(NoInlining)]
    static long Clobbers(long n)
    {
        long a = Id(n), b = Id(n + 1), c = Id(n + 2), d = Id(n + 3), e = Id(n + 4);
        double f = Id(0.5), g = Id(1.5);
        Throw<First>(n > 0);
        return a + b + c + d + e + (long)(f + g);
    }

    [MethodImpl(NoInlining)]
    static void Swallows(int n)
    {
        try { Clobbers(n); }
        catch (First) { long a = Id(1L), b = Id(2L), c = Id(3L); double d = Id(4.0); Id(a + b + c + Clobbers(0) + d); }
        finally { long a = Id(1L), b = Id(2L), c = Id(3L); double d = Id(4.0); Id(a + b + c + Clobbers(0) + d); }
    }

    public static void CallersKeepTheirRegisters()
    {
        long a = Id(11L), b = Id(22L), c = Id(33L), d = Id(44L);
        double e = Id(5.5), f = Id(6.5);
        string g = new('g', 7);
        Swallows(1); Swallows(0);
        Equal(129, a + b + c + d + e + f + g.Length);
    }

    [MethodImpl(NoInlining)] static int Inner(Node node) => node.Value + 1;
    [MethodImpl(NoInlining)] static int Middle(Node node) { try { return Inner(node) + 1; } finally { Id(0); } }
    [MethodImpl(NoInlining)] static int Outer(Node node) { try { Throw<First>(); return 0; } catch (First) { return Middle(node) + 1; } }

    public static void StackTraces()
    {
        try { Outer(null); True(false); }
        catch (NullReferenceException e)
        {
            string names = "";
            foreach (string line in e.StackTrace.Split('\n')) names += line[(line.IndexOf('.') + 1)..line.IndexOf('(')] + " ";
            Equal("Inner Middle Outer StackTraces ", names);
        }
    }

    sealed class Locked
    {
        [MethodImpl(Synchronized)] public (long, long, long) Run(bool fail) { True(Holds(this)); Throw<First>(fail); return (1, 2, 3); }
    }

    static class Locked<T> { [MethodImpl(Synchronized)] public static bool Run() => Holds(typeof(Locked<T>)); }

    public static void Synchronised()
    {
        var locked = new Locked();
        Equal((1, 2, 3), locked.Run(false));
        Throws<First>(() => locked.Run(true));
        Throws<First>(() => { lock (locked) Throw<First>(); });
        True(!Holds(locked) && Locked<string>.Run() && Locked<int>.Run() && !Holds(typeof(Locked<string>)));
    }
}
