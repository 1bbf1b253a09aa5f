// References in every place where code can keep one, while the collector moves the objects. A root that is not
// reported goes stale, and then no longer sees what is written through another.
static class Collector
{
    sealed class Node(int value, Node next = null) { public int Value = value; public Node Next = next; public Wide Wide; }
    record struct Pair(Node A, Node B);
    record struct Wide(long Before, Node A, double Between, Node B, Node C, int After);

    [MethodImpl(NoInlining)] static Node Make(int value) { Id(new byte[24]); return new(value); }
    [MethodImpl(NoInlining)] static Node Moving(int value) { Node node = Make(value); Collect(); return node; }

    public static void Locals()
    {
        Node a = Make(1), b = Make(2), c = Make(3), d = Make(4), e = Make(5), f = Make(6), g = Make(7), h = Make(8);
        Node i = Make(9), j = Make(10), k = Make(11), l = Make(12), m = Make(13);
        Node[] witnesses = [a, b, c, d, e, f, g, h, i, j, k, l, m];
        for (int turn = 0; turn < 3; turn++)
        {
            Collect();
            (a, b, c, m) = (b, c, m, a);
            foreach (Node node in witnesses) node.Value *= 2;
        }
        Equal(728, a.Value + b.Value + c.Value + d.Value + e.Value + f.Value + g.Value + h.Value + i.Value + j.Value + k.Value + l.Value + m.Value);
    }

    [MethodImpl(NoInlining)]
    static int Receives(Node a, Pair b, Node c, ref int d, Node e, Wide f, Node g, Pair h, Span<int> i, Node j)
    {
        Collect();
        return a.Value + b.A.Value + b.B.Value + c.Value + d + e.Value + f.A.Value + f.C.Value + g.Value + h.B.Value + i[1] + j.Value;
    }

    [MethodImpl(NoInlining)] static Pair TwoRegisters(int n) => new(Make(n), Make(n + 1));
    [MethodImpl(NoInlining)] static Wide Buffered(int n) => new(1, Make(n), 2, Moving(0), Make(n + 1), 3);

    public static void Arguments() => Equal(78, Receives(
        Moving(1), TwoRegisters(2), Moving(4), ref Moving(5).Value, Moving(6), Buffered(7), Moving(9), TwoRegisters(9), new[] { 0, 11 }, Moving(12)));

    [MethodImpl(NoInlining)] static ref int Inside(int n) => ref Make(n).Wide.B.Value;
    [MethodImpl(NoInlining)] static ref Wide Field(Node node) => ref node.Wide;

    public static void InteriorPointers()
    {
        ref Wide onlyReference = ref Field(Make(0));
        int local = 0;
        var array = new int[50];
        ref int either = ref Id(true) ? ref array[49] : ref local;
        ref int end = ref Unsafe.Add(ref array[0], 50);
        onlyReference = Buffered(3);
        for (ref int cursor = ref array[0]; Unsafe.IsAddressLessThan(ref cursor, ref end); cursor = ref Unsafe.Add(ref cursor, 10)) { Collect(); cursor = 1; }
        either += Moving(7).Value;
        Equal((4, 7, 1), (onlyReference.C.Value, array[49], array[40]));
        Throws<NullReferenceException>(() => Id(Inside(1)));
    }

    static readonly Node old = new(0);
    static readonly Node[] oldArray = new Node[2];
    static readonly Wide[] oldStructs = new Wide[2];
    static Wide oldStatic;
    [MethodImpl(NoInlining)] static void Assign<T>(ref T place, T value) => place = value;

    public static void WriteBarriers()
    {
        GC.Collect(); GC.Collect();
        Node onStack = null;
        old.Next = Make(1); oldArray[1] = Make(2); Assign(ref onStack, Make(3));
        old.Wide = new(0, Make(4), 0, null, Make(5), 0);
        Assign(ref oldStructs[1], new(0, null, 0, Make(6), null, 0));
        oldStatic = new(0, null, 0, null, Make(7), 0);
        Compact(0);
        for (int i = 0; i < 500; i++) Make(-1);
        Equal((1, 2, 3), (old.Next.Value, oldArray[1].Value, onStack.Value));
        Equal((4, 5, 6, 7), (old.Wide.A.Value, old.Wide.C.Value, oldStructs[1].B.Value, oldStatic.C.Value));
    }

    static bool Moves(Node node) { Collect(); return node.Value++ > 0; }

    public static void Funclets()
    {
        Node a = Make(1), b = Make(2);
        Node[] witnesses = [a, b];
        try
        {
            try { Id(Make(3)).Next.Next = Moving(4); }
            finally { Node inner = Make(5); Collect(); b.Next = inner; }
        }
        catch (NullReferenceException e) when (Make(1) is var kept && Moves(a) && Moves(kept) && kept.Value == 2) { Collect(); Note(e.Message); a.Next = b; }
        finally { Collect(); b.Value++; }
        Equal((2, 3, 5), (witnesses[0].Value, witnesses[1].Value, witnesses[0].Next.Next.Value));
    }

    static volatile bool stop;

    // Another thread collects until it has had its turns. If the loop cannot be interrupted, this never ends.
    static void WhileCollecting(Action loop, int turns = 12)
    {
        stop = false;
        var thread = new Thread(() => { for (int i = 0; i < turns; i++) { Thread.Sleep(1); Collect(); } stop = true; });
        thread.Start();
        loop();
        thread.Join();
    }

    // The runtime cannot stop a thread in its own native routines, however they are reached.
    public static unsafe void LoopsOfNativeRoutines()
    {
        WhileCollecting(() => { double x = 1.5; while (!stop) x = Math.Pow(x, 0.99) + 1; Id(x); }, turns: 2);
        WhileCollecting(() => { double x = 1.5, y = Id(7.0); while (!stop) x = x % y + 1; Id(x); }, turns: 2);
        if (Environment.GetEnvironmentVariable("CHECK_STRICT") != "1") return;
        WhileCollecting(() => { double x = 1.5; Func<double, double, double> power = Math.Pow; while (!stop) x = power(x, 0.99) + 1; Id(x); }, turns: 2);
        WhileCollecting(() => { double x = 1.5; delegate*<double, double, double> power = &Math.Pow; while (!stop) x = power(x, 0.99) + 1; Id(x); }, turns: 2);
    }

    public static void LoopsWithoutCalls()
    {
        WhileCollecting(() =>
        {
            Node node = new(1, new(2, new(3))), first = node;
            node.Next.Next.Next = node;
            long[] numbers = new long[64];
            long sum = 0, steps = 0;
            for (; !stop || steps % 192 != 0; steps++)
            {
                ref long cell = ref numbers[steps & 63];
                sum += node.Value;
                cell++;
                node = node.Next;
            }
            Equal((2 * steps, steps / 64, true), (sum, numbers[63], node == first));
        });
        WhileCollecting(() =>
        {
            Wide a = Buffered(1), b = Buffered(5);
            Node holder = Make(0);
            while (!stop) { holder.Wide = a; a = b; b = holder.Wide; }
            Equal(14, a.A.Value + a.C.Value + b.A.Value + b.C.Value);
        });
    }

    [MethodImpl(NoInlining)] static Pair Exchanged(Pair pair) => new(pair.B, pair.A);
    [MethodImpl(NoInlining)] static Span<int> Same(Span<int> span) => span;
    [MethodImpl(NoInlining)] static Node Last(Node a, Node b, Node c, Node d, Node e, Node f, Node g, Node h, Wide i, Node j) => i.A == a ? j : null;

    public static void StoppedAtAReturn() => WhileCollecting(() =>
    {
        Pair pair = TwoRegisters(1);
        Wide wide = Buffered(3);
        int[] array = [0];
        Span<int> span = array;
        int steps = 0;
        for (; !stop; steps++)
        {
            pair = Exchanged(pair);
            (span = Same(span))[0]++;
            pair.A = Last(wide.A, null, null, null, null, null, pair.B, pair.B, wide, pair.A);
        }
        Equal((3, steps), (pair.A.Value + pair.B.Value, array[0]));
    });

    public static void KeepAlive()
    {
        Node node = Make(1);
        var weak = new WeakReference(node);
        Collect();
        True(weak.IsAlive);
        GC.KeepAlive(node);
    }
}
