// Flow graphs of many shapes. Runs each method, and prints its name, IL and clauses, so that a test can read its counters.
using System;
using System.Collections.Generic;
using System.Linq;

static class Flow
{
    public static int Diamonds(int x) => (x % 2 == 0 ? 1 : x % 3 == 0 ? 2 : 3) + (x > 20 && x % 5 != 0 || x < 4 ? 4 : 5);

    public static int NestedLoops(int x)
    {
        int sum = 0;
        for (int i = 0; i < x % 7; i++)
            for (int j = i; j < 5; j++)
            {
                if (j == x % 4) continue;
                if (i + j > 7) goto done;
                if (sum > 40) break;
                sum += j;
            }
        done: return sum;
    }

    public static int Switches(int x)
    {
        switch (x % 9)
        {
            case 0: case 3: x++; goto case 5;
            case 1: return 1;
            case 2: case 4: x *= 3; break;
            case 5: x ^= 6; break;
            case 6: while (x > 10) x /= 2; break;
        }
        return x;
    }

    public static int Irreducible(int x)
    {
        if (x % 3 == 0) goto second;
        first: if ((x -= 3) < 0) return x;
        second: if ((x -= 2) > 0) goto first;
        return 0;
    }

    public static int EntryIsHeader(int x)
    {
        do x -= 4; while (x > 0);
        return x;
    }

    public static int Finallys(int x)
    {
        foreach (int item in (IEnumerable<int>)[1, 2, 3])
        {
            try { if (x % 4 == item) return item; }
            finally { if (x % 2 == 0) x += 3; }
        }
        return x;
    }

    public static int Catches(int x)
    {
        try
        {
            if (x % 5 == 0) throw new InvalidOperationException();
            if (x % 7 == 0) throw new ArgumentException();
        }
        catch (InvalidOperationException) { if (x % 2 == 0) x++; }
        catch (ArgumentException) when (x > 0) { x--; }
        return x;
    }

    static void Main()
    {
        foreach (var method in typeof(Flow).GetMethods().Where(method => method.IsStatic))
        {
            var run = method.CreateDelegate<Func<int, int>>();
            for (int x = 1; x <= 100; x++) run(x);
            var body = method.GetMethodBody();
            var clauses = body.ExceptionHandlingClauses.Select(it =>
                $"{(int)it.Flags},{it.TryOffset},{it.TryLength},{it.HandlerOffset},{it.HandlerLength},{((int)it.Flags == 1 ? it.FilterOffset : 0)}");
            Console.WriteLine($"{method.Name} {string.Join(',', body.GetILAsByteArray())} {string.Join(' ', clauses)}");
        }
    }
}
