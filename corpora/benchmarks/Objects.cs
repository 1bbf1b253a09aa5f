// Classes, structs, casts, statics, delegates and handlers.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

static class Objects
{
    interface IPriced { int Price { get; } }
    abstract class Item { public int Weight = 2; }
    class Book : Item, IPriced { public int Price => 12; }
    sealed class Atlas : Book;
    sealed class Lamp : Item, IPriced { public int Price => 30; }
    sealed class Stone : Item;

    static readonly int[] Numbers = Program.Numbers(4096, 1000);
    static readonly object[] Items = [.. Numbers.Select(object (number) => (number % 8) switch { 0 => new Atlas(), 1 => new Lamp(), 2 => new Stone(), _ => new Book() })];
    static readonly object[] Books = [.. Numbers.Select(_ => new Book())];
    static readonly object[] Values = [.. Numbers.Select(object (number) => (number % 4) switch { 0 => number, 1 => number.ToString(), 2 => number / 2.0, _ => null })];

    public static long ClassCasts() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (object item in Items) total += ((Item)item).Weight + (item is Book ? 1 : 0);
        return total;
    });

    public static long InterfaceCasts() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (object book in Books) total += book is IPriced priced ? priced.Price : 0;
        return total;
    });

    public static long TypePatterns() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (object value in Values) total += value switch { int number => number, string { Length: > 2 } text => text.Length, double real => (long)real, _ => 1 };
        return total;
    });

    static readonly Item[] Shelf = new Item[4096];
    static readonly object[] Crate = new object[4096];

    public static long StoringReferences() => Program.Repeat(4, () =>
    {
        for (int i = 0; i < Books.Length; i++) (Shelf[i], Crate[i]) = ((Book)Books[i], Values[i]);
        return Shelf[9].Weight;
    });

    [ThreadStatic] static int depth;
    [ThreadStatic] static List<int> scratch;

    static void Visit(int number)
    {
        depth++;
        if (number > 300) Visit(number - 300); else (scratch ??= []).Capacity = 0;
        depth--;
    }

    public static long ThreadStatics()
    {
        foreach (int number in Numbers) Visit(number);
        return depth + Environment.CurrentManagedThreadId;
    }

    static class Registry<T>
    {
        public static readonly List<T> All = [];
        public static int Uses;
    }

    static int Register<T>(T item) where T : class => ++Registry<T>.Uses % 2 + Registry<T>.All.Count + (item == null ? 1 : 0);

    public static long GenericStatics()
    {
        Func<object, int> register = Register;
        long total = 0;
        foreach (object value in Values) total += register(value) + Register(value as string);
        return total;
    }

    static readonly Lock Gate = new();
    static readonly object Monitored = new();
    static int counter;

    public static long Locking()
    {
        counter = 0;
        for (int i = 0; i < 2000; i++)
        {
            lock (Gate) counter++;
            lock (Monitored) counter++;
            Interlocked.Increment(ref counter);
        }
        return counter;
    }

    readonly struct Scope(int[] open) : IDisposable
    {
        public void Dispose() => open[0]--;
    }

    static int Within(int[] open, int number)
    {
        open[0]++;
        using var scope = new Scope(open);
        return number + open[0];
    }

    public static long UsingScopes() => Program.Repeat(4, () =>
    {
        long total = 0;
        int[] open = [0];
        foreach (int number in Numbers) total += Within(open, number);
        return total;
    });

    static int Apply(Func<int, int> function, int number) => function(function(number));

    public static long Closures()
    {
        long total = 0;
        foreach (int number in Numbers) total += Apply(other => other * 3 + number, number);
        return total;
    }

    sealed record Point(int X, int Y);

    public static long ShortLivedObjects()
    {
        long total = 0;
        foreach (int number in Numbers)
        {
            var point = new Point(number, 1);
            total += (point with { Y = number % 3 }) == point ? point.X : 1;
        }
        return total;
    }

    static int Compare<T>(T left, T right) => left is IComparable<T> comparable ? comparable.CompareTo(right) : 0;

    public static long Boxing() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (int number in Numbers) total += Compare(number, 500) + (Equals(number, 7) ? 1 : 0);
        return total;
    });

    static int? Half(int number) => number % 2 == 0 ? number / 2 : null;
    static (int Low, int High) Split(int number) => (number % 32, number / 32);

    public static long NullablesAndTuples() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (int number in Numbers) total += (Half(number) + 1 ?? 0) + (Split(number) == (3, 4) ? 100 : Split(number).High);
        return total;
    });

    [Flags]
    enum Access { Read = 1, Write = 2, Run = 4, Share = 8 }

    public static long Enums() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (int number in Numbers)
        {
            var access = (Access)(number & 15);
            total += (access.HasFlag(Access.Write) ? 1 : 0) + access switch { Access.Read => 5, Access.Write => 9, Access.Read | Access.Write => 2, Access.Run => 7, _ => 0 };
        }
        return total;
    });

    struct Particle
    {
        public double X, Y, SpeedX, SpeedY;
        public int Bounces;
    }

    static readonly Particle[] Particles = new Particle[2048];

    public static long ArraysOfStructs()
    {
        for (int i = 0; i < Particles.Length; i++) Particles[i] = new Particle { X = Numbers[i], SpeedX = 90, SpeedY = i };
        for (int step = 0; step < 8; step++)
            foreach (ref Particle particle in Particles.AsSpan())
            {
                particle.X += particle.SpeedX;
                particle.Y += particle.SpeedY;
                if (particle.X > 1000) (particle.SpeedX, particle.Bounces) = (-particle.SpeedX, particle.Bounces + 1);
            }
        return Particles.Sum(particle => particle.Bounces);
    }

    static int Fibonacci(int index) => index < 2 ? index : Fibonacci(index - 1) + Fibonacci(index - 2);

    public static long Recursion() => Fibonacci(21);

    public static long Money()
    {
        decimal total = 0;
        foreach (int number in Numbers.AsSpan(0, 1000)) total += Math.Round(number * 1.19m / 3, 2);
        return (long)total;
    }

    public static long Throwing()
    {
        long caught = 0;
        foreach (int number in Numbers.AsSpan(0, 40))
            try { caught += Numbers[number * 9]; } catch (IndexOutOfRangeException) { caught++; }
        return caught;
    }
}
