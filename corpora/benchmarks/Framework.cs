// Programs that spend their time in the framework, which the JIT under test compiles too.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Numerics;
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

static class Framework
{
    static readonly int[] Numbers = Program.Numbers(4000, 1500);
    static readonly string Text = string.Join(' ', Numbers.Select(number => $"w{number:x}{(number % 7 == 0 ? "@example.org" : "")}"));

    public static long WordCounts()
    {
        var counts = new Dictionary<string, int>();
        foreach (string word in Text.Split(' ')) counts[word] = counts.GetValueOrDefault(word) + 1;
        return new SortedSet<string>(counts.Keys, StringComparer.Ordinal).Count + counts.Values.Max();
    }

    public static long Queries() =>
        Numbers.Where(number => number % 3 != 0).Select(number => (Key: number % 50, Square: (long)number * number))
            .GroupBy(it => it.Key).Select(group => group.Sum(it => it.Square)).OrderDescending().Take(10).Sum()
        + Numbers.Distinct().OrderBy(number => -number).Zip(Numbers).Count(pair => pair.First > pair.Second);

    public static long Formatting()
    {
        var text = new StringBuilder();
        long total = 0;
        foreach (int number in Numbers.AsSpan(0, 1200))
        {
            text.Clear().Append(CultureInfo.InvariantCulture, $"{number * 7919} {number / 8.0:F2} {DateTime.UnixEpoch.AddHours(number):s}");
            string[] parts = text.ToString().Split(' ');
            total += long.Parse(parts[0]) + (long)double.Parse(parts[1], CultureInfo.InvariantCulture) + parts[2].Length;
        }
        return total;
    }

    sealed record Order(int Id, string Customer, double[] Prices, bool Paid);

    static readonly Order[] Orders = [.. Numbers.Take(200).Select(number => new Order(number, $"customer \"{number}\"", [number, number / 4.0], number % 2 == 0))];

    public static long Json() => JsonSerializer.Deserialize<Order[]>(JsonSerializer.SerializeToUtf8Bytes(Orders)).Sum(order => order.Id + order.Customer.Length);

    static readonly Regex Interpreted = new(@"\b\w+@\w+\.org"), Compiled = new(@"w[0-3]+[a-f]\d\b", RegexOptions.Compiled);

    public static long Patterns() => Interpreted.Count(Text) * 10_000 + Compiled.Count(Text);

    public static long Searching()
    {
        long total = 0;
        for (int round = 0; round < 12; round++)
        {
            byte[] bytes = Encoding.UTF8.GetBytes(Text);
            total += bytes.AsSpan().Count((byte)'@') + Text.AsSpan().IndexOfAny('#', '!', '?') + Text.IndexOf("w5dz", StringComparison.Ordinal);
            total += Convert.ToBase64String(bytes).Length + Numbers.AsSpan().LastIndexOf(-1) + (Encoding.UTF8.GetString(bytes) == Text ? 1 : 0);
        }
        return total;
    }

    public static long BigNumbers()
    {
        BigInteger product = 1;
        for (int i = 1; i <= 700; i++) product *= i;
        decimal sum = 0;
        for (int i = 1; i <= 1500; i++) sum += 1m / i;
        return (long)(BigInteger.ModPow(3, product >> 5200, (product >> 5100) | 1) % 1_000_003) + product.ToString().Length + (long)sum;
    }

    static async ValueTask<int> Next(int number) => number % 16 == 0 ? await Task.FromResult(number) : number + 1;

    static async IAsyncEnumerable<int> Stream()
    {
        foreach (int number in Numbers) yield return await Next(number);
    }

    static async Task<long> Drain()
    {
        long total = 0;
        await foreach (int number in Stream()) total += await Next(number);
        return total;
    }

    public static long Awaiting() => Drain().Result + Drain().Result;
}
