// What the generated kernels, and the methods with short-lived objects, are made of.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

public static unsafe partial class Effects
{
    /// Mostly small, so that searches succeed, with some of every size among them.
    [MethodImpl(NoInlining | NoOptimization)]
    public static T[] Numbers<T>(int length, int seed) where T : unmanaged
    {
        var numbers = new T[length];
        ulong state = (ulong)seed;
        for (int index = 0; index < length; index++)
        {
            state = state * 6364136223846793005 + 1442695040888963407;
            bool isSmall = (int)(state >> 60) < seed % 17;
            long bits = isSmall ? (long)(state >> 40 & 15) : (long)(state ^ state >> 29);
            double real = (state >> 33 & 63) == 0 ? double.NaN : isSmall ? bits : (short)bits / 8.0;
            float single = (float)real;
            numbers[index] = typeof(T) == typeof(double) ? *(T*)&real : typeof(T) == typeof(float) ? *(T*)&single : *(T*)&bits;
        }
        return numbers;
    }

    static long Bits<T>(T number) where T : unmanaged
    {
        long bits = 0;
        *(T*)&bits = number;
        bool isNaN = typeof(T) == typeof(double) && double.IsNaN(*(double*)&bits) || typeof(T) == typeof(float) && float.IsNaN(*(float*)&bits);
        return isNaN ? 1 : bits;
    }

    [MethodImpl(NoInlining)]
    public static void ShowNumber<T>(T number) where T : unmanaged => Show(Bits(number));

    [MethodImpl(NoInlining)]
    public static void ShowNumbers<T>(T[] numbers) where T : unmanaged
    {
        long hash = 0;
        foreach (T number in numbers) hash = (hash ^ Bits(number)) * 0x100000001B3 + (hash >> 31);
        Show(hash);
    }

    /// As much of that range as there is.
    [MethodImpl(NoInlining)]
    public static Span<T> Part<T>(T[] whole, int start, int length) =>
        start > whole.Length ? default : new Span<T>(whole, start, Math.Min(length, whole.Length - start));

    public static void Bump(ref int number) => number += 3;

    public static Func<int, int> Adder(int amount) => it => it + amount;

    public static int Twice(Func<int, int> function, int start) => function(function(start));

    [MethodImpl(AggressiveInlining)]
    public static int Total(int[] numbers)
    {
        int total = 0;
        for (int index = 0; index < numbers.Length; index++) total += numbers[index];
        return total;
    }

    [MethodImpl(AggressiveInlining)]
    public static int Total(IEnumerable<int> numbers)
    {
        int total = 0;
        foreach (int number in numbers) total = total * 3 + number;
        return total;
    }

    public static IEnumerable<int> Upto(int limit)
    {
        for (int number = 0; number < limit; number++) yield return number;
    }

    [MethodImpl(NoInlining)]
    public static IStep AnyStep(int seed) => (seed & 3) switch { 0 => new Node(seed), 1 => new Leaf(seed), _ => new Stride(seed) };

    [MethodImpl(AggressiveInlining)]
    public static int Repeat(IStep step, int count)
    {
        int value = 0;
        for (int index = 0; index < 8 * count; index++) value = step.Advance(value);
        return value;
    }
}

/// The start of an array, behind an indexer that is inlined.
public sealed class Row<T>(T[] items, int length)
{
    public int Length => length;

    public ref T this[int index]
    {
        [MethodImpl(AggressiveInlining)]
        get
        {
            if ((uint)index >= (uint)length) Fail();
            return ref items[index];
        }
    }

    static void Fail() => throw new ArgumentOutOfRangeException();
}

public interface IStep
{
    int Advance(int value);
}

public struct Stride(int length) : IStep, IShown
{
    public int Advance(int value) => value + length++;

    public readonly void ShowFields() => Effects.Show(length);
}

public class Node(int number) : IStep, IShown
{
    public int Number = number;
    public byte Small;
    public string Text;
    public Node Next;
    public Pair<int, long> Both;

    public virtual int Advance(int value) => value ^ Number++;

    public int Grow(int amount) => Number += amount;

    [MethodImpl(AggressiveInlining)]
    public int Guarded(int divisor)
    {
        try { return Number / divisor; }
        catch (DivideByZeroException) { return Small; }
        finally { Small++; }
    }

    public void ShowFields()
    {
        Effects.Show(Number + Small + Both.First + Both.Second);
        Effects.Show(Text);
        Effects.Show(Next);
    }
}

public sealed class Leaf(int number) : Node(number)
{
    long calls;

    public override int Advance(int value) => value + Number + (int)++calls;
}

/// Like the framework's collections, it shares one enumerator among all that are empty.
public sealed class Countdown(int start) : IEnumerable<int>
{
    static readonly Enumerator finished = new(0);

    public IEnumerator<int> GetEnumerator() => start == 0 ? finished : new Enumerator(start);

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    sealed class Enumerator(int left) : IEnumerator<int>
    {
        public int Current => left;

        object IEnumerator.Current => left;

        public bool MoveNext() => left > 0 && left-- > 0;

        public void Reset() { }

        public void Dispose() { }
    }
}

/// Its enumerator holds the only reference to a string, and shows how far it got when it is disposed.
public sealed class Letters(string text) : IEnumerable<int>
{
    public IEnumerator<int> GetEnumerator() => text == null ? Effects.Opaque(new Countdown(2)).GetEnumerator() : new Enumerator(text + "!");

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    sealed class Enumerator(string text) : IEnumerator<int>
    {
        int index = -1;

        public int Current => text[index];

        object IEnumerator.Current => Current;

        public bool MoveNext() => ++index < text.Length && index < 4;

        public void Reset() { }

        public void Dispose() => Effects.Show(index + text.Length);
    }
}
