// For Debugger.cs: variables whose values an optimiser moves, copies, merges and drops.
using System;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static partial class Debuggee
{
    struct Wide { public long A, B, C; }

    [MethodImpl(NoInlining)] static void Fill(out Wide wide, ref int count) { wide = new Wide { A = 1, B = 2, C = ++count }; }

    // More values than there are preserved registers.
    [MethodImpl(NoInlining)]
    static int Needed(int a, byte small, double real, string text, long d, long e, long f)
    {
        int local = Id(11);
        string joined = text + "!";
        Stop();
        return a + small + (int)(real + d + e + f) + text.Length + local * local + joined.Length + joined[0];
    }

    [MethodImpl(NoInlining)]
    static int Dropped(int unused, string early)
    {
        int length = early.Length;
        Stop();
        return length * length;
    }

    // The old value stays in a register, under another name.
    [MethodImpl(NoInlining)]
    static int Reassigned(int a, int b)
    {
        int product = a * b;
        int kept = product;
        Stop();
        product = 5;
        Stop();
        if (Id(a) > 0) product = b;
        Stop();
        a = Id(a + 1);
        Stop();
        return product + kept + a + kept;
    }

    [MethodImpl(NoInlining)]
    static int Counted(int[] items, int count)
    {
        int sum = 0, last = -1;
        for (int i = 0; i < count; i++)
        {
            sum += items[i] + Id(i + 1);
            Stop();
            last = i;
        }
        Stop();
        return sum + last;
    }

    // The counter's last two values both outlive the loop.
    [MethodImpl(NoInlining)]
    static int Outlived()
    {
        int i, last = 0;
        for (i = 0; i < 3; i++) last = Id(i) * 0 + i;
        Stop();
        return last * 10 + i;
    }

    [MethodImpl(NoInlining)]
    static int Unrolled(int seed)
    {
        int previous = 0, current = seed;
        for (int i = 0; i < 3; i++) (previous, current) = (current, current * 3 + previous);
        Stop();
        return previous - current;
    }

    [MethodImpl(NoInlining)]
    static int Swapped(string left, string right, int turns)
    {
        while (turns-- > 0)
        {
            (left, right) = (right, left);
            Stop();
        }
        return left.Length - right.Length;
    }

    [MethodImpl(NoInlining)]
    static long InMemory(int count)
    {
        Fill(out Wide wide, ref count);
        Stop();
        wide.B = 9;
        Stop();
        Fill(out wide, ref count);
        return wide.C;
    }

    [MethodImpl(NoInlining)]
    static int Handled<T>(T value, int turns) where T : class
    {
        try
        {
            turns = Id(turns + 1);
            Stop();
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException) { turns = Id(turns * 2); Stop(); }
        finally { turns += 3; Stop(); }
        Stop();
        return turns + new T[turns].Length + value.ToString().Length;
    }

    // No two variables ever have the same value, so one in another's place shows.
    [MethodImpl(NoInlining)]
    static long Traced(int count, long step, string text, int divisor)
    {
        Trace();
        long total = Id(5_000_000L);
        for (int i = 100; i < count; i++)
        {
            int quotient = (i + 7_000) / divisor;
            total = Id(total + step * quotient) + text.Length;
            if (i == 101) text = Id(text + "?");
        }
        return total + count;
    }

    public static string Work()
    {
        long sum = Needed(1, 200, 2.5, new string('t', 3), 4, 5, -6) + Dropped(77, new string('e', 4)) + Reassigned(6, 7);
        sum += Counted([10, 20, 30], 3) + Outlived() + Unrolled(4) + Swapped(new string('l', 1), new string('r', 2), 3);
        sum += InMemory(40) + Handled(new string('h', 2), 20) + Traced(104, 30_000, new string('x', 2), 3);
        return $"gives {sum}";
    }
}
