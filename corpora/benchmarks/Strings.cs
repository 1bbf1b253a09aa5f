// Strings and characters.
using System;
using System.Buffers;
using System.Globalization;
using System.Linq;
using System.Text;

static class Strings
{
    static readonly string[] Names = ["Content-Length", "content-type", "HOST", "Accept", "Transfer-Encoding", "user-agent", "Connection", "x-request-id"];
    static readonly int[] Numbers = Program.Numbers(2000, 100_000);
    static readonly string[] Words = [.. Numbers.Select(number => new string(Names[number % Names.Length].AsSpan()))];
    static readonly string Table = string.Join('\n', Numbers.Select((number, row) => $"{row}, {Words[row]} ,{number}"));

    public static long IgnoringCase() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (string word in Words)
        {
            ReadOnlySpan<char> name = word;
            if (name.Equals("content-length", StringComparison.OrdinalIgnoreCase)) total += 1;
            else if (name.StartsWith("X-", StringComparison.OrdinalIgnoreCase)) total += 2;
            else if (word.Equals("transfer-encoding", StringComparison.OrdinalIgnoreCase)) total += 3;
        }
        return total;
    });

    static int Rank(string name) => name switch
    {
        "Accept" => 1, "Connection" => 2, "Content-Length" => 3, "Cookie" => 4, "HOST" => 5, "Transfer-Encoding" => 6, "Upgrade" => 7, "user-agent" => 8, _ => 0,
    };

    public static long SwitchOnString() => Program.Repeat(4, () =>
    {
        long total = 0;
        foreach (string word in Words) total += Rank(word);
        return total;
    });

    public static long SlicingFields()
    {
        long total = 0;
        foreach (ReadOnlySpan<char> line in Table.AsSpan().EnumerateLines())
        {
            int first = line.IndexOf(','), last = line.LastIndexOf(',');
            total += int.Parse(line[..first]) + line[(first + 1)..last].Trim().Length + int.Parse(line[(last + 1)..]);
        }
        return total;
    }

    public static long Tokenising()
    {
        long words = 0, numbers = 0;
        string text = Table;
        for (int at = 0; at < text.Length;)
        {
            if (char.IsAsciiDigit(text[at]))
                for (numbers++; at < text.Length && char.IsAsciiDigit(text[at]);) at++;
            else if (char.IsLetter(text[at]))
                for (words++; at < text.Length && (char.IsLetter(text[at]) || text[at] is '-' or '_');) at++;
            else at++;
        }
        return words * 10_000 + numbers;
    }

    public static long Building()
    {
        var text = new StringBuilder();
        for (int i = 0; i < Words.Length; i++) text.Append('<').Append(Words[i]).Append(" id=").Append(Numbers[i]).Append("/>");
        return text.ToString().Length;
    }

    public static long Interpolating()
    {
        long total = 0;
        for (int i = 0; i < 1000; i++) total += $"{Words[i]}: {Numbers[i]} of {i}".Length + (Words[i] + "=" + Words[i + 1]).Length;
        return total;
    }

    public static long ChangingCase()
    {
        long total = 0;
        foreach (string word in Words) total += word.ToUpperInvariant()[1] + word.Replace('-', '_').Length;
        return total;
    }

    static readonly SearchValues<char> Separators = SearchValues.Create(",\n-");

    public static long FindingSeparators()
    {
        long count = 0;
        ReadOnlySpan<char> rest = Table;
        for (int at; (at = rest.IndexOfAny(Separators)) >= 0; rest = rest[(at + 1)..]) count++;
        return count;
    }

    public static long Transcoding() => Program.Repeat(4, () => Encoding.UTF8.GetString(Encoding.UTF8.GetBytes(Table)).Length + (Ascii.IsValid(Table) ? 1 : 0));

    public static long Dates()
    {
        long total = 0;
        foreach (int number in Numbers.AsSpan(0, 400))
        {
            DateTime day = DateTime.UnixEpoch.AddMinutes(number * 97.0);
            total += day.Year + day.DayOfYear + DateTime.Parse(day.ToString("O"), CultureInfo.InvariantCulture, DateTimeStyles.RoundtripKind).Minute;
        }
        return total;
    }
}
