// Runs generated programs: `dotnet runner.dll (ASSEMBLY.dll CLASS...)...`.
//
// It calls each class's `Run` CHECK_ROUNDS times, and after each call prints the class with the digest of its effects.
// A call that uses more than CHECK_SECONDS of CPU time ends the process with SIGPROF. No managed watchdog could do
// that: it would itself wait for the collection that a loop is blocking.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

static unsafe class Runner
{
    const int ITIMER_PROF = 2;

    [DllImport("libc")]
    static extern int setitimer(int which, long* timer, long* previous);

    static void LimitCpuTime(int seconds)
    {
        long* timer = stackalloc long[] { 0, 0, seconds, 0 };
        setitimer(ITIMER_PROF, timer, null);
    }

    static int Setting(string name, int otherwise) =>
        Environment.GetEnvironmentVariable(name) is string text ? int.Parse(text) : otherwise;

    static string Run(Assembly assembly, string name)
    {
        Effects.Digest = 0;
        Effects.Attempts = 0;
        Effects.Unrunnable = null;
        Stress.BeforeProgram();
        try
        {
            ((Action)assembly.GetType(name, true).GetMethod("Run").CreateDelegate(typeof(Action)))();
        }
        catch (Exception exception)
        {
            Effects.Caught(exception);
        }
        return Effects.Unrunnable == null ? Effects.Digest.ToString() : "unrunnable " + Effects.Unrunnable;
    }

    /// Lets the runtime's background thread recompile what has become hot.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AwaitTiering()
    {
        for (long compiled = -1; compiled != System.Runtime.JitInfo.GetCompiledMethodCount(); Thread.Sleep(50))
            compiled = System.Runtime.JitInfo.GetCompiledMethodCount();
    }

    static void Main(string[] args)
    {
        var programs = new List<(Assembly, string)>();
        Assembly current = null;
        foreach (string argument in args)
        {
            if (argument.EndsWith(".dll", StringComparison.Ordinal))
                current = AssemblyLoadContext.Default.LoadFromAssemblyPath(System.IO.Path.GetFullPath(argument));
            else
                programs.Add((current, argument));
        }
        Stress.Start();
        Console.WriteLine("start " + programs.Count);
        for (int round = 0; round < Setting("CHECK_ROUNDS", 1); round++)
        {
            if (round > 0 && Setting("CHECK_AWAIT_TIERING", 0) == 1) AwaitTiering();
            foreach (var (assembly, name) in programs)
            {
                LimitCpuTime(Setting("CHECK_SECONDS", 0));
                Console.WriteLine(name + " " + Run(assembly, name));
            }
            LimitCpuTime(0);
        }
        Console.WriteLine("collections " + Stress.FullCollections + " " + Stress.MovingCollections);
    }
}
