// Programs that are hard to record. The first argument chooses one. They run on .NET 8 and later.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

public static class Scenarios
{
    public static int Main(string[] args)
    {
        switch (args[0])
        {
            case "features": Features.Run(); return 0;
            case "threads": Threads.Run(); return 0;
            case "unload": Unload(); return 0;
            case "dynamic": Dynamic(int.Parse(args[1])); return 0;
            case "exit": Console.WriteLine("read " + Console.ReadLine()); return int.Parse(args[1]);
            case "children": return Children();
            case "child": Child(int.Parse(args[1])); return 0;
            case "server": Server(args.ElementAtOrDefault(1)); return 0;
            default: return 64;
        }
    }

    // Says when it is ready, then waits for the file to appear and compiles one more method.
    static void Server(string stopFile)
    {
        Console.WriteLine("ready " + Environment.ProcessId);
        for (int waited = 0; !File.Exists(stopFile) && waited < 120_000; waited += 10)
        {
            Thread.Sleep(10);
        }
        Console.WriteLine(Farewell());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Farewell() => "farewell";

    static int Children()
    {
        string self = typeof(Scenarios).Assembly.Location;
        var children = Enumerable.Range(0, 8).Select(n => Process.Start(Environment.ProcessPath, new[] { self, "child", n.ToString() })).ToList();
        children.ForEach(child => child.WaitForExit());
        Console.WriteLine(children.Count(child => child.ExitCode == 0) + " children finished");
        return 0;
    }

    // Each child compiles a method of its own. The fourth is then killed.
    static void Child(int number)
    {
        Emit("child" + number, number)(1);
        if (number == 3)
        {
            Process.GetCurrentProcess().Kill();
        }
    }

    static Func<int, int> Emit(string name, int number)
    {
        var method = new DynamicMethod(name, typeof(int), new[] { typeof(int) }, typeof(Scenarios).Module);
        ILGenerator il = method.GetILGenerator();
        LocalBuilder result = il.DeclareLocal(number % 2 == 0 ? typeof(int) : typeof(uint));
        il.BeginExceptionBlock();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4, number);
        il.Emit(OpCodes.Call, typeof(Math).GetMethod(number % 3 == 0 ? "Max" : "Min", new[] { typeof(int), typeof(int) }));
        il.Emit(OpCodes.Ldstr, new string('x', number % 7));
        il.Emit(OpCodes.Callvirt, typeof(string).GetProperty("Length").GetMethod);
        il.Emit(OpCodes.Div);
        il.Emit(OpCodes.Stloc, result);
        il.BeginCatchBlock(typeof(DivideByZeroException));
        il.Emit(OpCodes.Pop);
        il.EndExceptionBlock();
        il.Emit(OpCodes.Ldloc, result);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int, int>>();
    }

    // Collections in between make the runtime give later methods the handles of earlier ones.
    static void Dynamic(int count)
    {
        long sum = 0;
        for (int n = 0; n < count; n++)
        {
            sum += Emit("dynamic" + n, n)(100);
            if (n % 250 == 0)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        Console.WriteLine(sum);
    }

    static void Unload()
    {
        int unloaded = 0;
        for (int round = 0; round < 12; round++)
        {
            WeakReference context = RunInContext(round);
            for (int tries = 0; context.IsAlive && tries < 10; tries++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
            unloaded += context.IsAlive ? 0 : 1;
        }
        Console.WriteLine(unloaded + " unloaded");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference RunInContext(int round)
    {
        var context = new AssemblyLoadContext("plugin", isCollectible: true);
        Assembly copy = context.LoadFromAssemblyPath(typeof(Scenarios).Assembly.Location);
        copy.GetType("Features").GetMethod(round % 2 == 0 ? "Shapes" : "Statics").Invoke(null, new object[] { 200 + round });
        context.Unload();
        return new WeakReference(context);
    }
}

public static class Features
{
    interface IShape { double Area(); }
    sealed class Circle : IShape { public double Area() => Math.PI; }
    sealed class Square : IShape { public double Area() => 4; }
    struct Wide { public long A, B; public string Name; public (int, double) Pair; }
    enum Colour : byte { Red, Green }

    static readonly int[] Table = { 2, 3, 5, 7, 11, 13, 17, 19 };
    static readonly string Greeting = "hello";
    [ThreadStatic] static int perThread;

    [DllImport("libc")] static extern int abs(int value);
    [DllImport("ucrtbase", EntryPoint = "abs")] static extern int absOnWindows(int value);

    public static void Run()
    {
        AppDomain.CurrentDomain.AssemblyLoad += (_, loaded) =>
        {
            if (loaded.LoadedAssembly.GetName().Name == "Lazy") Console.WriteLine("Lazy is loaded");
        };
        double total = LongLoop();
        for (int round = 0; round < 60; round++)
        {
            for (int call = 0; call < 40; call++)
            {
                total += Shapes(20) + Statics(call) + Handlers(call) + Structs(call, Colour.Green) + Shared<string>(call) + Shared<byte>(call);
                total += OperatingSystem.IsWindows() ? absOnWindows(-call) : abs(-call);
            }
            Thread.Sleep(round % 6 == 0 ? 20 : 0);
        }
        Console.WriteLine(total);
        Console.WriteLine(MentionsLazy(null));
        Console.WriteLine(CallsMissing(false));
        try { CallsMissing(true); } catch (FileNotFoundException) { Console.WriteLine("Missing is missing"); }
        try { InvalidMethod()(); } catch (InvalidProgramException) { Console.WriteLine("invalid program"); }
        Console.WriteLine(UsesLazy());
    }

    static double LongLoop()
    {
        double sum = 0;
        for (int i = 0; i < 200_000; i++) sum += i % 3;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static double Shapes(int count)
    {
        double sum = 0;
        foreach (IShape shape in Enumerable.Range(0, count).Select(n => n % 10 == 0 ? new Square() : (IShape)new Circle())) sum += shape.Area();
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Statics(int n) => Table[n % Table.Length] + Greeting.Length + Greeting[1] + perThread++ % 2 + (typeof(Wide).IsValueType ? 1 : 0);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Handlers(int n)
    {
        try
        {
            return n switch { 0 => 5, 1 => 9, 2 => 1, 3 => n * n, 4 => -n, 39 => throw new ArgumentException("thirty-nine"), _ => 0 };
        }
        catch (ArgumentException error) when (error.Message.Length > 3) { return 1; }
        catch (InvalidOperationException) { return 2; }
        finally { perThread++; }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Structs(int n, Colour colour)
    {
        Span<int> scratch = stackalloc int[n + 1];
        var wide = new Wide { A = n, B = (long)colour, Name = "wide", Pair = (n, 0.5) };
        object boxed = wide;
        return ((Wide)boxed).A + wide.Pair.Item1 + scratch.Length;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Shared<T>(int n) => new List<T>(n).Capacity + typeof(T[]).Name.Length;

    // Naming this callee's parameter types would load Lazy too early.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static string MentionsLazy(object value) => value == null ? "no need for Lazy" : TakesLazy(null);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string TakesLazy(Lazy.Thing thing) => "took it";

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string UsesLazy() => new Lazy.Thing().ToString();

    // The attempt to inline NeedsMissing makes the runtime throw inside the JIT's trap.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CallsMissing(bool really) => really ? NeedsMissing() : 7;

    static int NeedsMissing() => Missing.Thing.Value();

    static Action InvalidMethod()
    {
        var method = new DynamicMethod("invalid", null, null);
        method.GetILGenerator().Emit(OpCodes.Pop);
        method.GetILGenerator().Emit(OpCodes.Ret);
        return () => method.CreateDelegate<Action>()();
    }
}

// Sixteen threads meet each class constructor at once, and go on calling while methods are promoted under them.
static class Threads
{
    struct Next<T> { }

    static class Slow<T>
    {
        public static readonly long Value;
        public static readonly object Instance;
        static Slow() { Thread.Sleep(1); Value = typeof(T).ToString().Length; Instance = new List<T>(); }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Read<T>() => Slow<T>.Value + (Slow<T>.Instance is List<T> list ? list.Count : 1) + Slow<Next<T>>.Value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Descend<T>(int depth) => Read<T>() + (depth == 0 ? 0 : Descend<Next<T>>(depth - 1));

    public static void Run()
    {
        long total = 0;
        var start = new Barrier(16);
        var threads = Enumerable.Range(0, 16).Select(number => new Thread(() =>
        {
            start.SignalAndWait();
            for (int round = 0; round < 300; round++)
            {
                Interlocked.Add(ref total, (number % 2 == 0 ? Descend<int>(20) : Descend<Next<Next<int>>>(20)) + (long)Features.Shapes(30));
                Thread.Sleep(round % 30 == 0 ? 15 : 0);
            }
        })).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        Console.WriteLine(total);
    }
}
