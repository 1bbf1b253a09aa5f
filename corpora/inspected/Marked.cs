// Lines on which `spmi inspect` must find something. A marker lists the kinds of finding that its line has, and `loop` if
// they are in a loop. A kind with `?` depends on the version of .NET. Every line without a marker is clean.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

interface IShape { double Area(); int Sides { get; } }
interface IVisitor { T Visit<T>(T value); }
class Animal { public virtual int Legs() => 4; public virtual string Name => "animal"; public int Age = 1; }
class Bird : Animal { public override int Legs() => 2; }
sealed class Fish : Animal { public override int Legs() => 0; }
class Node { public Node Next; public int Value; public object Tag; public int[] Items; }
struct Pair { public int A, B; }
struct Square : IShape { public double Side { get; set; } public double Area() => Side * Side; public int Sides => 4; }
enum Colour { Red, Green }

static class Late { public static int Value; static Late() { Value = Environment.ProcessorCount; } }
static class Later { public static long Count; static Later() { Count = Environment.TickCount64; } }
static class Table { public static readonly string Name; static Table() { Name = Environment.MachineName; } }

static class Sink
{
    public static object Kept;
    [MethodImpl(NoInlining)] public static int Opaque(int x) => x * 3;
    [MethodImpl(NoInlining)] public static void Take(object x) => Kept = x;
    public static int Twice(int x) => x + x;
    public static int Pinned(int x) { lock (typeof(Sink)) { try { return 100 / x; } catch (DivideByZeroException) { return 0; } } }
    public static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);
}

static class Boxes
{
    static object Integer(int x) => x; //! box
    static object Real(double x) => x; //! box
    static object Enumeration(Colour x) => x; //! box
    static IShape AsInterface(Square x) => x; //! box
    static object Nullable(int? x) => x; //! box
    static void Statements(Node node, Pair pair, long count)
    {
        node.Value++;
        node.Tag = pair; //! box
        node.Value *= 3;
        Sink.Kept = count; //! box
    }
    static void InLoop(int n)
    {
        for (int i = 0; i < n; i++)
            Sink.Kept = i; //! box loop
    }
    static void Argument(float x)
    {
        Sink.Take(x); //! box not-inlined
        Sink.Kept = null;
    }
    static double Unboxed(Square square) => ((IShape)square).Area();
}

static class Allocations
{
    static Node Object() => new Node(); //! allocation
    static int[] Array(int n) => new int[n]; //! allocation
    static string[] References(int n) => new string[n]; //! allocation
    static string Text(int n) => new string('a', n); //! allocation
    static int[,] Matrix(int n) => new int[n, n]; //! allocation
    static void Several(Node node)
    {
        node.Next = new Node(); //! allocation
        node.Value = 7;
        node.Items = new int[4]; //! allocation
        node.Tag = new Node(); //! allocation
    }
    static Node Chain(int n)
    {
        Node head = null;
        while (n-- > 0)
        {
            var node = new Node(); //! allocation loop
            node.Next = head;
            head = node;
        }
        return head;
    }
    static Func<int> Method(Animal animal) => new Fish().Legs; //! allocation virtual-call? not-inlined?
    static Pair Value(int x) => new Pair { A = x, B = x };
    static int OnlyThrows(int x)
    {
        if (x < 0)
            throw new ArgumentException(string.Format("{0} is negative", x));
        return x;
    }
}

static class Bounds
{
    static int Element(int[] a, int i) => a[i]; //! bounds-check
    static char Character(string s, int i) => s[i]; //! bounds-check
    static byte OfSpan(ReadOnlySpan<byte> s, int i) => s[i]; //! bounds-check
    static int OfMatrix(int[,] m, int i, int j) => m[i, j]; //! bounds-check
    static ref long Address(long[] a, int i) => ref a[i]; //! bounds-check
    static void Swap(int[] a, int i, int j)
    {
        int first = a[i]; //! bounds-check
        int second = a[j]; //! bounds-check
        a[i] = second;
        a[j] = first;
    }
    static int Gather(int[] values, int[] indexes)
    {
        int sum = 0;
        for (int i = 0; i < indexes.Length; i++)
        {
            int index = indexes[i];
            sum += values[index]; //! bounds-check loop
        }
        return sum;
    }
    static void Histogram(ReadOnlySpan<byte> bytes, Span<int> counts)
    {
        foreach (byte b in bytes)
            counts[b]++; //! bounds-check loop
    }
    // The JIT merges these statements, and its map then has only the loop's line.
    static long Merged(Pair[] pairs, int[] prices)
    {
        long total = 0;
        foreach (var pair in pairs)
        {
            int cents = prices[pair.A] * pair.B; //! bounds-check loop
            total += cents;
        }
        return total;
    }
    static int Sum(int[] a)
    {
        int sum = 0;
        foreach (int x in a)
            sum += x;
        return sum;
    }
    static int Guarded(int[] a, int i) => (uint)i < (uint)a.Length ? a[i] : 0;
}

static class Dispatch
{
    static int Virtual(Animal a) => a.Legs() + 1; //! virtual-call
    static int Tail(Animal a) => a.Legs(); //! virtual-call
    static string Property(Animal a) => a.Name; //! virtual-call
    static double Interface(IShape s) => s.Area() * 2; //! virtual-call
    static int InterfaceTail(IShape s) => s.Sides; //! virtual-call
    static int Delegate(Func<int, int> f) => f(1) + 1; //! virtual-call
    static void DelegateTail(Action f) => f(); //! virtual-call
    static int Generic(IVisitor v) => v.Visit(3) + 1; //! virtual-call
    static int Mixed(Animal a, IShape s, object o)
    {
        int sum = a.Legs(); //! virtual-call
        sum += a.Age;
        sum += s.Sides; //! virtual-call
        sum += o.GetHashCode(); //! virtual-call
        return sum;
    }
    static double Total(IShape[] shapes)
    {
        double total = 0;
        foreach (var shape in shapes)
            total += shape.Area(); //! virtual-call loop
        return total;
    }
    static int Sealed(Fish f) => f.Legs();
    static int Exact() => new Bird().Legs(); //! allocation?
}

static class Casts
{
    static Animal Class(object o) => (Animal)o; //! cast
    static bool Test(object o) => o is Animal; //! cast
    static IShape Interface(object o) => (IShape)o; //! cast
    static IShape As(object o) => o as IShape; //! cast
    static Animal[] Array(object o) => (Animal[])o; //! cast
    static int Count(object[] all)
    {
        int count = 0;
        foreach (var o in all)
        {
            if (o is IShape) //! cast loop
                count++;
            if (o is Bird) //! cast loop
                count += 2;
        }
        return count;
    }
    static Animal Up(Bird b) => b;
    static bool Sealed(object o) => o is Fish;
}

class Shared<T>
{
    static Type Nested() => typeof(List<T>); //! generic-lookup
    static T[] Array(int n) => new T[n]; //! generic-lookup allocation
    static bool Test(object o) => o is IEnumerable<T>; //! generic-lookup cast
    static void Statements(Node node)
    {
        node.Value = 1;
        node.Tag = typeof(Dictionary<T, int>); //! generic-lookup
        node.Value = 2;
        Sink.Kept = typeof(Queue<T>); //! generic-lookup
    }
    static T Same(T x) => x;
}

static class Statics
{
    static int Read() => Late.Value; //! class-init
    static void Write(long x) => Later.Count = x; //! class-init
    static string ReadOnly() => Table.Name; //! class-init
    static long Both(int x)
    {
        long sum = x * 5;
        sum += Late.Value; //! class-init
        sum *= 7;
        sum += Later.Count; //! class-init
        return sum;
    }
}

static class Calls
{
    static int Marked(int x) => Sink.Opaque(x) + 1; //! not-inlined
    static int Tail(int x) => Sink.Opaque(x); //! not-inlined
    static int WithHandler(int x) => Sink.Pinned(x) + 1; //! not-inlined
    static int Framework(string s) => s.Trim('a', 'b').Length; //! not-inlined allocation?
    static int Twice(int x)
    {
        x = Sink.Opaque(x); //! not-inlined
        x = Sink.Twice(x);
        x = Sink.Opaque(x); //! not-inlined
        return x + 1;
    }
    static int InLoop(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum += Sink.Opaque(i); //! not-inlined loop
        return sum;
    }
    static double Native(double x) => Math.Sin(x) + Math.Sqrt(x);
}

// The helpers are never compiled on their own, so their lines are found only through their callers.
static class Helpers
{
    public static object Wrap(int x) => x; //! box
    public static Node Make() => new Node(); //! allocation
    public static int At(int[] a, int i) => a[i]; //! bounds-check
    public static int Legs(Animal a) => a.Legs(); //! virtual-call
    public static IShape Shape(object o) => (IShape)o; //! cast
    public static int Setting() => Late.Value; //! class-init
    public static int Slow(int x) => Sink.Opaque(x); //! not-inlined
    public static int Outer(long[] a, int i) => Inner(a, i + 1) + 2;
    static int Inner(long[] a, int i) => (int)a[i]; //! bounds-check
    [MethodImpl(AggressiveInlining)]
    public static void Fill(Node node, int i)
    {
        node.Value = i;
        node.Tag = (short)i; //! box
        node.Items[i] = 1; //! bounds-check
    }
}

static class Inliners
{
    static void Objects(Node node, int x)
    {
        node.Tag = Helpers.Wrap(x);
        node.Next = Helpers.Make();
    }
    static int Expression(int[] a, long[] b, Animal animal, int i) =>
        Helpers.At(a, i) + Helpers.Legs(animal) + Helpers.Outer(b, i);
    static IShape Cast(object o) => Helpers.Shape(o);
    static int Others(int x) => Helpers.Setting() + Helpers.Slow(x);
    static void Statements(Node node, int i) => Helpers.Fill(node, i);
    // The framework has no source here, so what is inlined from it is on the line of the call.
    static int OfList(List<int> list, int i) => list[i]; //! bounds-check
    static int AfterDeadCode(List<int> list, Node node, int i)
    {
        if (IntPtr.Size == 4)
            return list[0];
        node.Value = i;
        node.Value += list[i]; //! bounds-check
        return node.Value;
    }
}

static class Generated
{
    public static IEnumerable<object> Iterator(int n) //! allocation?
    {
        for (int i = 0; i < n; i++)
            yield return i; //! box
    }
    static int Local(int[] a, int i)
    {
        return Pick() + 1; //! not-inlined
        [MethodImpl(NoInlining)] int Pick() => a[i]; //! bounds-check
    }
    static void Finally(Animal a, Node node)
    {
        try
        {
            node.Value = a.Legs(); //! virtual-call
        }
        finally
        {
            node.Tag = node.Value; //! box
        }
    }
}

// The test looks at no line below this one.
static class Program
{
    static void Main()
    {
        const BindingFlags All = BindingFlags.DeclaredOnly | BindingFlags.Static | BindingFlags.Instance | BindingFlags.NonPublic | BindingFlags.Public;
        Type[] types =
        {
            typeof(Boxes), typeof(Allocations), typeof(Bounds), typeof(Dispatch), typeof(Casts), typeof(Statics),
            typeof(Calls), typeof(Inliners), typeof(Generated),
        };
        Sink.Kept = null;
        foreach (var method in types.SelectMany(type => type.GetMethods(All)))
            RuntimeHelpers.PrepareMethod(method.MethodHandle);
        Generated.Iterator(1).GetEnumerator().MoveNext();
        foreach (var method in typeof(Shared<string>).GetMethods(All))
            RuntimeHelpers.PrepareMethod(method.MethodHandle, new[] { typeof(string).TypeHandle });
    }
}
