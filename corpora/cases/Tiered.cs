// Methods that tests/core takes through the tiers. The argument is the file that the JIT writes its listings to.
// Compiled without -optimize, each `return` is a branch to the very next instruction.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

[assembly: Debuggable(DebuggableAttribute.DebuggingModes.IgnoreSymbolStoreSequencePoints)]

interface IShape { int Sides(); }
class Square : IShape { public virtual int Sides() => 4; }
class Pentagon : IShape { public int Sides() => 5; }
class Triangle : IShape { public int Sides() => 3; }

static class Tiered
{
    static readonly IShape[] Shapes = [new Square(), new Square(), new Square(), new Square(), new Square(), new Square(), new Square(), new Triangle()];
    static readonly IShape[] Varied = [new Square(), new Triangle(), new Pentagon()];
    static readonly Func<int> Sides = new Triangle().Sides;

    [MethodImpl(AggressiveInlining)]
    static int Callee(int x)
    {
        int y = x % 3 == 0 ? x * 2 : 1;
        return y + 1;
    }

    [MethodImpl(NoInlining)] static int Caller(int x) => Callee(x);
    [MethodImpl(NoInlining)] static int Guessed(int x) => Varied[x % 3].Sides();
    [MethodImpl(NoInlining)] static int Guarded(int x) => Shapes[x % 8].Sides() + Sides();

    [MethodImpl(NoInlining)]
    static long LongLoop(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += i ^ sum >> 3;
        return sum;
    }

    [MethodImpl(NoInlining)]
    static int EntryIsHeader(int n)
    {
        do n--; while (n > 0);
        return n;
    }

    static int Scramble(int x) => (x * 31 ^ x >> 7) + (x << 3 ^ x >> 11) + (x & 0xFF) * 17;

    /// <summary>The second arm is rare, and its count is what is left of the other's.</summary>
    [MethodImpl(NoInlining)]
    static int Raced<T>(int x)
    {
        for (int i = 0; i < 400; i++) x = i != 7 ? x + i : Scramble(x);
        return x;
    }

    static readonly Func<int, int>[] Races =
        [Raced<byte>, Raced<sbyte>, Raced<short>, Raced<ushort>, Raced<int>, Raced<uint>, Raced<long>, Raced<ulong>, Raced<float>, Raced<double>, Raced<char>, Raced<bool>];

    static readonly List<int> List = [1, 2, 3, 4, 5, 6, 7, 8, 9];
    static readonly HashSet<int> Set = [.. List];

    static IEnumerable<int> Upto(int limit)
    {
        for (int number = 0; number < limit; number++) yield return number;
    }

    [MethodImpl(NoInlining)]
    static int OverList(IEnumerable<int> numbers, int total)
    {
        foreach (int number in numbers) total += number;
        return total;
    }

    [MethodImpl(NoInlining)]
    static int OverSet(IEnumerable<int> numbers, int total)
    {
        foreach (int number in numbers) total += number;
        return total;
    }

    [MethodImpl(NoInlining)]
    static int OverIterator(int total)
    {
        foreach (int number in Upto(9)) total += number;
        return total;
    }

    static void UntilTier1(string listings, string name, Func<int, int> method, int instantiations = 1)
    {
        for (int round = 0; !File.Exists(listings) || File.ReadAllText(listings).Split($":{name} (Tier1)").Length <= instantiations; round++)
        {
            if (round == 10_000) throw new TimeoutException(name);
            for (int i = 0; i < 200; i++) method(i);
            Thread.Sleep(2);
        }
    }

    static void Main(string[] args)
    {
        UntilTier1(args[0], nameof(Callee), Callee);
        UntilTier1(args[0], nameof(Caller), Caller);
        UntilTier1(args[0], nameof(Guessed), Guessed);
        UntilTier1(args[0], nameof(Guarded), Guarded);
        UntilTier1(args[0], nameof(EntryIsHeader), x => EntryIsHeader(10));
        UntilTier1(args[0], nameof(Raced), x => Races[x % Races.Length](x), Races.Length);
        UntilTier1(args[0], nameof(OverList), x => OverList(List, x));
        UntilTier1(args[0], nameof(OverSet), x => OverSet(Set, x));
        UntilTier1(args[0], nameof(OverIterator), OverIterator);
        Console.WriteLine($"{Caller(9)} {Guarded(0)} {Guarded(7)} {LongLoop(500_000)}");
    }
}
