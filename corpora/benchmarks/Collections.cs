// The framework's collections, and the ways of going through them.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.Linq;

static class Collections
{
    static readonly int[] Numbers = Program.Numbers(2048, 5000);
    static readonly List<int> List = [.. Numbers];
    static readonly string[] Keys = [.. Numbers.Select(number => $"key{number}")];

    public static long ListAppend() => Program.Repeat(8, () =>
    {
        var list = new List<int>();
        foreach (int number in Numbers) list.Add(number);
        return list.Count;
    });

    public static long ListIndexing() => Program.Repeat(16, () =>
    {
        long total = 0;
        List<int> list = List;
        for (int i = 0; i < list.Count; i++) total += list[i];
        foreach (int number in list) total += number;
        return total;
    });

    static long Total(IEnumerable<int> numbers)
    {
        long total = 0;
        foreach (int number in numbers) total += number;
        return total;
    }

    public static long ThroughInterface() => Program.Repeat(8, () => Total(List));

    static IEnumerable<int> Evens(int[] numbers)
    {
        foreach (int number in numbers)
            if (number % 2 == 0) yield return number;
    }

    public static long Iterators() => Program.Repeat(8, () =>
    {
        long total = 0;
        foreach (int number in Evens(Numbers)) total += number;
        return total;
    });

    static readonly Dictionary<int, int> Squares = Enumerable.Range(0, 2500).ToDictionary(number => number, number => number * number);

    public static long IntegerKeys() => Program.Repeat(8, () =>
    {
        long total = 0;
        foreach (int number in Numbers) total += Squares.TryGetValue(number, out int square) ? square : 1;
        return total;
    });

    public static long StringKeys()
    {
        var counts = new Dictionary<string, int>();
        foreach (string key in Keys) counts[key] = counts.GetValueOrDefault(key) + 1;
        long total = 0;
        foreach (var (key, count) in counts) total += key.Length * count;
        return total;
    }

    readonly record struct Cell(int Row, int Column);

    public static long StructKeys()
    {
        var seen = new HashSet<Cell>();
        foreach (int number in Numbers) seen.Add(new Cell(number % 61, number % 47));
        return seen.Count;
    }

    public static long QueuesAndStacks()
    {
        var (queue, stack) = (new Queue<int>(), new Stack<string>());
        long total = 0;
        for (int i = 0; i < Numbers.Length; i++)
        {
            queue.Enqueue(Numbers[i]);
            stack.Push(Keys[i]);
            if (i % 3 == 2) total += queue.Dequeue() + stack.Pop().Length;
        }
        return total;
    }

    public static long Priorities()
    {
        var queue = new PriorityQueue<int, int>();
        foreach (int number in Numbers) queue.Enqueue(number % 10, number);
        long total = 0;
        while (queue.TryDequeue(out _, out int priority)) total = total * 3 + priority;
        return total;
    }

    public static long SortingByComparison()
    {
        string[] keys = Keys[..700];
        Array.Sort(keys, (left, right) => left.Length != right.Length ? left.Length - right.Length : string.CompareOrdinal(left, right));
        return keys[350][4];
    }

    public static long SortedMaps()
    {
        var map = new SortedDictionary<int, int>();
        foreach (int number in Numbers.AsSpan(0, 800)) map[number] = number;
        return map.Keys.Skip(100).First();
    }

    static readonly ConcurrentDictionary<int, string> Cache = new();

    public static long ConcurrentCache() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (int number in Numbers) total += Cache.GetOrAdd(number, key => key.ToString()).Length;
        return total;
    });

    public static long Immutables()
    {
        var list = ImmutableList<int>.Empty;
        foreach (int number in Numbers.AsSpan(0, 400)) list = list.Add(number);
        return list[123] + list.ToImmutableArray().Sum();
    }

    public static long ShortQueries() => Program.Repeat(300, () => Keys.Take(12).Where(key => key.Length > 6).Select(key => key[4]).Count(char.IsDigit) + (List.Any(number => number < 900) ? 1 : 0));
}
