// What the importer expands in place, each beside a case that it must leave alone. The argument is the file that the JIT
// writes its listings to.
using System;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

interface IShape;
class Square : IShape;

static class Expanded
{
    [ThreadStatic] static string name;

    [MethodImpl(NoInlining)] static bool Literal(string text) => text.StartsWith("head", StringComparison.OrdinalIgnoreCase);
    [MethodImpl(NoInlining)] static bool ByCulture(string text) => text.StartsWith("head", StringComparison.CurrentCulture);
    [MethodImpl(NoInlining)] static bool BeyondAscii(string text) => text.StartsWith("héad", StringComparison.OrdinalIgnoreCase);

    [MethodImpl(NoInlining)] static string ThreadStatic() => name;
    [MethodImpl(NoInlining)] static int OnlyToThrow(int x) => x >= 0 ? x : throw new ArgumentException(name);

    [MethodImpl(NoInlining)] static IShape OneClass(object shape) => (IShape)shape;
    [MethodImpl(NoInlining)] static IShape AnyClass(object shape) => (IShape)shape;

    static void Main(string[] args)
    {
        name = "n";
        Console.WriteLine($"{Literal("HEADER")} {Literal("hea")} {ByCulture("header")} {BeyondAscii("HÉAD")} {ThreadStatic()} {OnlyToThrow(1)}");
        if (Environment.GetEnvironmentVariable("DOTNET_TieredCompilation") == "0") return;

        object[] shapes = new object[64];
        shapes[0] = new Square();
        for (int i = 1; i < shapes.Length; i++) shapes[i] = Activator.CreateInstance(typeof(Shape<>).MakeGenericType(shapes[i - 1].GetType()));
        for (int round = 0; File.ReadAllText(args[0]).Split("Class (Tier1)").Length < 3; round++)
        {
            if (round == 10_000) throw new TimeoutException();
            for (int i = 0; i < shapes.Length; i++)
            {
                OneClass(shapes[0]);
                AnyClass(shapes[i]);
            }
            Thread.Sleep(2);
        }
    }

    class Shape<T> : IShape;
}
