// Methods that tests/core takes through the tiers. The argument is the file that the JIT writes its listings to.
// Compiled without -optimize, each `return` is a branch to the very next instruction.
using System;
using System.Diagnostics;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

[assembly: Debuggable(DebuggableAttribute.DebuggingModes.IgnoreSymbolStoreSequencePoints)]

interface IShape { int Sides(); }
class Square : IShape { public virtual int Sides() => 4; }
class Triangle : IShape { public int Sides() => 3; }

static class Tiered
{
    static readonly IShape[] Shapes = [new Square(), new Square(), new Square(), new Square(), new Square(), new Square(), new Square(), new Triangle()];
    static readonly Func<int> Sides = new Triangle().Sides;

    [MethodImpl(AggressiveInlining)]
    static int Callee(int x)
    {
        int y = x % 3 == 0 ? x * 2 : 1;
        return y + 1;
    }

    [MethodImpl(NoInlining)] static int Caller(int x) => Callee(x);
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

    static void UntilTier1(string listings, string name, Func<int, int> method)
    {
        for (int round = 0; !File.Exists(listings) || !File.ReadAllText(listings).Contains($":{name} (Tier1)"); round++)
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
        UntilTier1(args[0], nameof(Guarded), Guarded);
        UntilTier1(args[0], nameof(EntryIsHeader), x => EntryIsHeader(10));
        Console.WriteLine($"{Caller(9)} {Guarded(0)} {Guarded(7)} {LongLoop(500_000)}");
    }
}
