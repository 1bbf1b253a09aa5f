// Scenarios for every platform. The first argument chooses one. All but `copy` and `interrupt` run on a trimmed framework.
using System;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

interface IPriced { double Price(); }
sealed class Book : IPriced { public double Price() => 12.5; }
sealed class Lamp : IPriced { public double Price() => 40; }
struct Point { public double X, Y; }

static class Few
{
    static object kept;
    [ThreadStatic] static int calls;

    [MethodImpl(NoInlining)] static void Boxes(int number) => kept = number;

    // The sum lives across a call, in a vector register that only Windows and arm64 preserve.
    [MethodImpl(NoInlining)]
    static double Total(IPriced[] items)
    {
        double sum = 0;
        foreach (IPriced item in items) sum += item.Price();
        return sum;
    }

    [MethodImpl(NoInlining)]
    static int Checked(int number) => number < 0 ? throw new ArgumentException("it is negative") : number + calls++;

    [MethodImpl(NoInlining)] static Point Swapped(Point point) => new Point { X = point.Y, Y = point.X };

    public static void Run()
    {
        Boxes(7);
        double total = Total([new Book(), new Lamp()]) + Checked(1) + Swapped(new Point { Y = 2 }).X;
        try { Checked(-1); } catch (ArgumentException error) { Console.WriteLine(error.Message); }
        Console.WriteLine(kept + " " + total);
    }
}

static class Portable
{
    const BindingFlags Declared =
        BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance | BindingFlags.DeclaredOnly;

    static int Main(string[] args)
    {
        switch (args[0])
        {
            case "few": Few.Run(); return 0;
            case "bulk": Few.Run(); Bulk(int.Parse(args[1])); return 0;
            case "copy": return FromMemory();
            case "spin": return Spin(int.Parse(args[1])) == 0 ? 1 : 0;
            case "echo": Console.WriteLine(string.Join("|", args)); return int.Parse(args[1]);
            case "interrupt": return Interrupt(int.Parse(args[1]));
            default: return 64;
        }
    }

    [MethodImpl(NoInlining)]
    static int FromMemory()
    {
        Assembly copy = Assembly.Load(System.IO.File.ReadAllBytes(typeof(Portable).Assembly.Location));
        return (int)copy.EntryPoint.Invoke(null, [new[] { "few" }]);
    }

    // Has the runtime compile methods of the core library, from all over it.
    static void Bulk(int wanted)
    {
        // Trimming removes PrepareMethod, and keeps this for dynamic methods.
        MethodInfo compile = typeof(RuntimeHelpers).GetMethod("CompileMethod", Declared);
        ConstructorInfo wrap = compile.GetParameters()[0].ParameterType.GetConstructors(BindingFlags.NonPublic | BindingFlags.Instance)[0];
        int seen = 0, prepared = 0;
        foreach (Type type in typeof(object).Assembly.GetTypes())
        {
            if (type.ContainsGenericParameters || type.IsInterface || type.FullName.Contains("Intrinsics")) continue;
            foreach (MethodInfo method in type.GetMethods(Declared))
            {
                bool hasIl = method.GetMethodImplementationFlags() is MethodImplAttributes.IL or MethodImplAttributes.AggressiveInlining;
                bool isImported = (method.Attributes & MethodAttributes.PinvokeImpl) != 0;
                if (method.IsAbstract || method.ContainsGenericParameters || !hasIl || isImported || ++seen % 3 != 0) continue;
                // A few need an assembly that the app does not carry.
                try { compile.Invoke(null, [wrap.Invoke([method.MethodHandle.Value])]); } catch (TargetInvocationException) { continue; }
                if (++prepared == wanted)
                {
                    Console.WriteLine(prepared + " prepared");
                    return;
                }
            }
        }
    }

    [MethodImpl(NoInlining)]
    static ulong Spin(int millions)
    {
        ulong state = 1;
        for (long step = millions * 1_000_000L; step > 0; step--) state = state * 6364136223846793005 + (state >> 29);
        return state;
    }

    [DllImport("libc")] static extern int kill(int process, int signal);
    [DllImport("kernel32")] static extern int FreeConsole();
    [DllImport("kernel32")] static extern int AttachConsole(int process);
    [DllImport("kernel32")] static extern int SetConsoleCtrlHandler(nint handler, int add);
    [DllImport("kernel32")] static extern int GenerateConsoleCtrlEvent(int kind, int group);

    [MethodImpl(NoInlining)]
    static int Interrupt(int process) => OperatingSystem.IsWindows() ? PressControlC(process) : kill(process, 2);

    // In the console of another process, and for all that share it but this one.
    static int PressControlC(int process)
    {
        FreeConsole();
        return AttachConsole(process) != 0 && SetConsoleCtrlHandler(0, 1) != 0 && GenerateConsoleCtrlEvent(0, 0) != 0 ? 0 : 1;
    }
}
