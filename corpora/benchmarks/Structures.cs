// Objects, structs and calls.
using System;
using System.Collections.Generic;

static class Structures
{
    sealed record Tree(Tree Left, Tree Right)
    {
        public static Tree Grow(int depth) => depth == 0 ? new(null, null) : new(Grow(depth - 1), Grow(depth - 1));

        public int Count() => Left is null ? 1 : 1 + Left.Count() + Right.Count();
    }

    public static long BinaryTrees() => Tree.Grow(13).Count() + Tree.Grow(12).Count();

    static readonly int[] Unsorted = Program.Numbers(6000, 1_000_000);

    static void Sort<T>(Span<T> items) where T : IComparable<T>
    {
        while (items.Length > 1)
        {
            T pivot = items[items.Length / 2];
            int low = 0, high = items.Length - 1;
            while (low <= high)
            {
                while (items[low].CompareTo(pivot) < 0) low++;
                while (items[high].CompareTo(pivot) > 0) high--;
                if (low <= high) (items[low], items[high], low, high) = (items[high], items[low], low + 1, high - 1);
            }
            Sort(items[..(high + 1)]);
            items = items[low..];
        }
    }

    public static long QuickSort()
    {
        var items = (int[])Unsorted.Clone();
        Sort<int>(items);
        return items[items.Length / 2];
    }

    interface IExpression
    {
        long Evaluate(long x);
    }

    sealed class Variable : IExpression
    {
        public long Evaluate(long x) => x;
    }

    abstract class Operation(IExpression left, IExpression right) : IExpression
    {
        protected abstract long Apply(long a, long b);

        public long Evaluate(long x) => Apply(left.Evaluate(x), right.Evaluate(x + 1));
    }

    sealed class Sum(IExpression left, IExpression right) : Operation(left, right)
    {
        protected override long Apply(long a, long b) => a + b;
    }

    sealed class Mix(IExpression left, IExpression right) : Operation(left, right)
    {
        protected override long Apply(long a, long b) => a * 31 ^ b;
    }

    static IExpression Expression(int depth) =>
        depth <= 0 ? new Variable() : depth % 3 == 0 ? new Mix(Expression(depth - 1), Expression(depth - 2)) : new Sum(Expression(depth - 1), Expression(depth - 1));

    public static long VirtualCalls()
    {
        IExpression expression = Expression(8);
        long total = 0;
        for (int x = 0; x < 300; x++) total += expression.Evaluate(x);
        return total;
    }

    enum Code : byte { Push, Load, Store, Add, Multiply, Remainder, Less, JumpIf, Stop }

    readonly record struct Instruction(Code Code, int Operand = 0);

    public static long Interpreter()
    {
        Instruction[] program =
        [
            new(Code.Load, 1), new(Code.Push, 17), new(Code.Multiply), new(Code.Load, 0), new(Code.Add), new(Code.Push, 10007),
            new(Code.Remainder), new(Code.Store, 1), new(Code.Load, 0), new(Code.Push, 1), new(Code.Add), new(Code.Store, 0),
            new(Code.Load, 0), new(Code.Push, 8000), new(Code.Less), new(Code.JumpIf, 0), new(Code.Stop),
        ];
        var (stack, variables) = (new Stack<int>(), new int[2]);
        for (int next = 0; ;)
        {
            var (code, operand) = program[next++];
            switch (code)
            {
                case Code.Push: stack.Push(operand); break;
                case Code.Load: stack.Push(variables[operand]); break;
                case Code.Store: variables[operand] = stack.Pop(); break;
                case Code.Add: stack.Push(stack.Pop() + stack.Pop()); break;
                case Code.Multiply: stack.Push(stack.Pop() * stack.Pop()); break;
                case Code.Remainder: { int divisor = stack.Pop(); stack.Push(stack.Pop() % divisor); break; }
                case Code.Less: stack.Push(stack.Pop() > stack.Pop() ? 1 : 0); break;
                case Code.JumpIf: if (stack.Pop() != 0) next = operand; break;
                default: return variables[1];
            }
        }
    }

    readonly record struct Point(double X, double Y, double Z)
    {
        public static Point operator +(Point a, Point b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);

        public static Point operator -(Point a, Point b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);

        public static Point operator *(Point a, double by) => new(a.X * by, a.Y * by, a.Z * by);

        public double Dot(Point other) => X * other.X + Y * other.Y + Z * other.Z;

        public Point Unit => this * (1 / Math.Sqrt(Dot(this)));
    }

    readonly record struct Ray(Point From, Point Direction);

    readonly record struct Sphere(Point Centre, double Radius)
    {
        public double? Hit(in Ray ray)
        {
            Point apart = Centre - ray.From;
            double along = apart.Dot(ray.Direction), inside = Radius * Radius - apart.Dot(apart) + along * along;
            return inside < 0 || along < 0.01 ? null : along - Math.Sqrt(inside);
        }
    }

    static double Trace(List<Sphere> scene, Ray ray, int bounces)
    {
        (double Distance, Sphere Sphere) nearest = (double.MaxValue, default);
        foreach (Sphere sphere in scene)
            if (sphere.Hit(ray) is double distance && distance < nearest.Distance) nearest = (distance, sphere);
        if (nearest.Distance == double.MaxValue || bounces == 0) return ray.Direction.Y;
        Point at = ray.From + ray.Direction * nearest.Distance, normal = (at - nearest.Sphere.Centre).Unit;
        return 0.5 + 0.5 * Trace(scene, new(at, ray.Direction - normal * (2 * normal.Dot(ray.Direction))), bounces - 1);
    }

    public static long RayTracer()
    {
        var scene = new List<Sphere>();
        for (int i = 0; i < 8; i++) scene.Add(new(new(i - 4, i % 3 - 1, 5 + i % 2), 0.7));
        double light = 0;
        for (int y = -32; y < 32; y++)
            for (int x = -32; x < 32; x++) light += Trace(scene, new(default, new Point(x / 40.0, y / 60.0, 1).Unit), 3);
        return (long)(light * 1000);
    }

    public static long ShortestPaths()
    {
        const int Side = 45;
        var distances = new Dictionary<(int X, int Y), int>();
        var queue = new PriorityQueue<(int X, int Y), int>();
        queue.Enqueue((0, 0), 0);
        while (queue.TryDequeue(out var at, out int distance))
        {
            if (!distances.TryAdd(at, distance)) continue;
            foreach (var (x, y) in (ReadOnlySpan<(int, int)>)[(at.X + 1, at.Y), (at.X, at.Y + 1), (at.X - 1, at.Y), (at.X, at.Y - 1)])
                if (x is >= 0 and < Side && y is >= 0 and < Side) queue.Enqueue((x, y), distance + Unsorted[x * Side + y] % 9);
        }
        return distances[(Side - 1, Side - 1)];
    }
}
