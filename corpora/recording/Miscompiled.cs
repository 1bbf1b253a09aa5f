// For a JIT that changes the number 0x5EED1234. The first argument says what that does to the program.
using System;
using System.IO;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Miscompiled
{
    [MethodImpl(NoInlining)] static int First() => 0x5EED1234;
    [MethodImpl(NoInlining)] static int Second() => 0x5EED1234;
    [MethodImpl(NoInlining)] static int Harmless() => 0x5EED1234;
    [MethodImpl(NoInlining)] static bool IsWrong(int number) => number % 2 == 1;

    /// Optimised, the box is on the stack only if the JIT has that optimisation.
    [MethodImpl(NoInlining)]
    static bool Allocates(int number)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        var box = new StrongBox<int>(number);
        return box.Value == number && GC.GetAllocatedBytesForCurrentThread() != before;
    }

    [MethodImpl(NoInlining)]
    static ulong Work(int percent, long steps)
    {
        ulong state = 1;
        for (long step = steps * percent / 100; step > 0; step--) state = state * 6364136223846793005 + (state >> 29);
        return state;
    }

    /// How often the program has run in this folder before.
    static int Runs()
    {
        File.AppendAllText("runs", ".");
        return File.ReadAllText("runs").Length - 1;
    }

    static int Main(string[] args)
    {
        Harmless();
        bool isWrong = IsWrong(First());
        switch (args[0])
        {
            case "output": Console.WriteLine("the number is " + First()); break;
            case "status": return isWrong ? 7 : 0;
            case "crash" when isWrong: Environment.FailFast("bad number"); break;
            case "hang": while (isWrong) System.Threading.Thread.Sleep(1); break;
            case "both": Console.WriteLine(isWrong && IsWrong(Second())); break;
            case "input": Console.WriteLine(Console.ReadLine() == "go" && isWrong); break;
            case "flaky": Console.WriteLine(Runs()); return isWrong ? 1 : 0;
            case "flaky-later": return Runs() >= 2 ? 1 : 0;
            case "flaky-errors": Console.Error.WriteLine(Runs()); return isWrong ? 1 : 0;
            case "once": return Runs() == 2 ? 1 : 0;
            case "allocates": Console.WriteLine(Allocates(args.Length)); break;
            case "sleep": System.Threading.Thread.Sleep(isWrong ? 400 : 0); break;
            case "work": return Work(isWrong ? 105 : 100, long.Parse(args[1])) == 0 ? 1 : 0;
        }
        return 0;
    }
}
