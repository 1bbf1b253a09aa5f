// A small service with the usual slow habits. The manual's examples and the tests of `inspect` and `compare` use it.
using System;
using System.Collections.Generic;

namespace Orders;

interface IDiscount
{
    int Apply(int cents);
}

sealed class Percent(int off) : IDiscount
{
    public int Apply(int cents) => cents - cents * off / 100;
}

record struct Line(int Sku, int Count);

sealed class Cart(Line[] lines, int[] prices, IDiscount discount)
{
    public static object LastSeen;

    static int Tax(int cents) => cents / 5;

    public long Total()
    {
        long total = 0;
        foreach (var line in lines)
        {
            int cents = prices[line.Sku] * line.Count;
            total += discount.Apply(cents) + Tax(cents);
        }
        return total;
    }

    public int Units(IEnumerable<Line> chosen)
    {
        int units = 0;
        foreach (var line in chosen)
        {
            LastSeen = line.Count;
            units += line.Count;
        }
        return units;
    }
}

static class Program
{
    static void Main(string[] args)
    {
        var lines = new Line[200];
        var prices = new int[lines.Length];
        for (int i = 0; i < lines.Length; i++)
            (lines[i], prices[i]) = (new Line(i, i % 7), 100 + i);
        var cart = new Cart(lines, prices, new Percent(10));
        var chosen = new List<Line>(lines);
        Func<long> total = cart.Total;
        Func<IEnumerable<Line>, int> units = cart.Units;

        long sum = 0;
        for (int round = args.Length > 0 ? int.Parse(args[0]) : 1; round > 0; round--)
            sum += total() + total() + units(chosen);
        Console.WriteLine(sum);
    }
}
