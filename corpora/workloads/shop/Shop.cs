// A day in a small shop. Each part leans on something that JITs treat specially.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text;

namespace Shop;

enum Aisle { Bakery, Dairy, Fruit, Frozen, Drinks, Household, Garden }

record Product(string Name, Aisle Aisle, int Cents, double Kilos);

// More fields than whole-struct promotion takes.
struct Totals
{
    public long Cents, Tax, Items, Largest, Smallest, Discounts;
    public double Kilos;
}

interface IDiscount
{
    int Apply(int cents, int quantity);
}

sealed class NoDiscount : IDiscount
{
    public int Apply(int cents, int quantity) => cents * quantity;
}

sealed class ThreeForTwo : IDiscount
{
    public int Apply(int cents, int quantity) => cents * (quantity - quantity / 3);
}

sealed class OutOfStockException(string name) : Exception(name);

ref struct Fields(ReadOnlySpan<char> text, char separator)
{
    ReadOnlySpan<char> rest = text;
    bool done;

    public ReadOnlySpan<char> Current { get; private set; }

    public readonly Fields GetEnumerator() => this;

    public bool MoveNext()
    {
        if (done) return false;
        int end = rest.IndexOf(separator);
        done = end < 0;
        Current = done ? rest : rest[..end];
        rest = done ? default : rest[(end + 1)..];
        return true;
    }
}

sealed class Heap<T> where T : IComparable<T>
{
    T[] items = new T[4];

    public int Count { get; private set; }

    public void Push(T item)
    {
        if (Count == items.Length) Array.Resize(ref items, Count * 2);
        int at = Count++;
        for (; at > 0 && item.CompareTo(items[(at - 1) / 2]) > 0; at = (at - 1) / 2) items[at] = items[(at - 1) / 2];
        items[at] = item;
    }

    public T Pop()
    {
        T top = items[0], last = items[--Count];
        int at = 0;
        for (int child = 1; child < Count; at = child, child = 2 * at + 1)
        {
            if (child + 1 < Count && items[child + 1].CompareTo(items[child]) > 0) child++;
            if (last.CompareTo(items[child]) >= 0) break;
            items[at] = items[child];
        }
        items[at] = last;
        return top;
    }
}

sealed class Cart
{
    readonly List<(Product Product, int Quantity, IDiscount Discount)> lines = [];

    public void Add(Product product, int quantity, IDiscount discount) => lines.Add((product, quantity, discount));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static double TaxRate(Aisle aisle) => aisle switch
    {
        Aisle.Bakery => 0.0,
        Aisle.Dairy => 0.025,
        Aisle.Fruit => 0.01,
        Aisle.Frozen => 0.055,
        Aisle.Drinks => 0.19,
        Aisle.Household => 0.2,
        _ => 0.07,
    };

    public Totals Total()
    {
        var totals = new Totals { Smallest = long.MaxValue };
        foreach (var (product, quantity, discount) in lines)
        {
            int cents = discount.Apply(product.Cents, quantity);
            totals.Cents += cents;
            totals.Tax += (long)(cents * TaxRate(product.Aisle));
            totals.Items += quantity;
            totals.Largest = Math.Max(totals.Largest, cents);
            totals.Smallest = Math.Min(totals.Smallest, cents);
            totals.Discounts += product.Cents * quantity - cents;
            totals.Kilos += product.Kilos * quantity;
        }
        return totals;
    }
}

sealed class Stock
{
    readonly Dictionary<string, int> counts = [];

    public int Attempts { get; private set; }

    public void Deliver(Product product, int quantity) => counts[product.Name] = counts.GetValueOrDefault(product.Name) + quantity;

    public bool TryTake(Product product, int quantity)
    {
        try
        {
            if (counts[product.Name] < quantity) throw new OutOfStockException(product.Name);
            counts[product.Name] -= quantity;
            return true;
        }
        catch (OutOfStockException e) when (e.Message == product.Name)
        {
            Deliver(product, 20_000);
            return false;
        }
        finally
        {
            Attempts++;
        }
    }
}

static class Program
{
    const string Catalogue = "bread,0,249,400;milk,1,119,1030;apples,2,329,1000;peas,3,189,750;cider,4,459,1250;" +
                             "soap,5,99,100;seeds,6,275,15;cheese,1,689,250;rolls,0,179,300;pears,2,349,1000";

    static uint state = 2463534242;

    static int Next(int bound)
    {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        return (int)(state % (uint)bound);
    }

    static Product Parse(ReadOnlySpan<char> line)
    {
        string name = null;
        Span<int> numbers = stackalloc int[3];
        int count = 0;
        foreach (var field in new Fields(line, ','))
        {
            if (name is null) name = field.ToString();
            else numbers[count++] = int.Parse(field);
        }
        return new Product(name, (Aisle)numbers[0], numbers[1], numbers[2] / 1000.0);
    }

    static int CheckDigit(long barcode)
    {
        int sum = 0;
        for (int weight = 3; barcode > 0; barcode /= 10, weight = 4 - weight) sum += (int)(barcode % 10) * weight;
        return (10 - sum % 10) % 10;
    }

    static int Main()
    {
        var products = new List<Product>();
        foreach (var line in new Fields(Catalogue, ';')) products.Add(Parse(line));
        var stock = new Stock();
        products.ForEach(product => stock.Deliver(product, 500));

        IDiscount none = new NoDiscount(), offer = new ThreeForTwo();
        var bills = new Heap<long>();
        long takings = 0, saved = 0, digits = 0;
        double kilos = 0;
        for (int customer = 0; customer < 60_000; customer++)
        {
            var cart = new Cart();
            for (int line = Next(12); line >= 0; line--)
            {
                Product product = products[Next(products.Count)];
                int quantity = 1 + Next(4);
                if (stock.TryTake(product, quantity)) cart.Add(product, quantity, Next(10) == 0 ? offer : none);
            }
            Totals totals = cart.Total();
            takings += totals.Cents + totals.Tax;
            saved += totals.Discounts;
            kilos += totals.Kilos;
            digits += CheckDigit(400_000_000_000 + totals.Cents);
            bills.Push(totals.Cents);
        }

        var names = new Heap<string>();
        products.ForEach(product => names.Push(product.Name));
        var report = new StringBuilder();
        report.AppendLine($"takings {takings}, saved {saved}, {(long)kilos} kg, {stock.Attempts} picks, check {digits}");
        report.AppendLine($"largest bills {bills.Pop()} {bills.Pop()} {bills.Pop()}, last product {names.Pop()}");
        foreach (var aisle in products.GroupBy(product => product.Aisle).OrderBy(group => group.Key))
        {
            report.AppendLine($"{aisle.Key}: {string.Join(" ", aisle.Select(product => product.Name))}");
        }
        Console.Write(report);
        return 0;
    }
}
