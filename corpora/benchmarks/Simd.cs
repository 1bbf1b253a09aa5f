// Code that its author has vectorised, and System.Numerics.
using System;
using System.Linq;
using System.Numerics;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;

static class Simd
{
    const int Count = 4096;
    static readonly int[] Numbers = Program.Numbers(Count, 100_000), Results = new int[Count];
    static readonly float[] Signal = [.. Numbers.Select(number => number / 7f - 5000)];
    static readonly double[] Samples = [.. Numbers.Select(number => number / 8.0)], Smoothed = new double[Count];
    static readonly byte[] Text = [.. Numbers.Select(number => (byte)(32 + number % 95))];

    public static long Quantising() => Program.Repeat(32, () =>
    {
        for (int i = 0; i < Count; i += Vector<float>.Count) Vector.ConvertToInt32(new Vector<float>(Signal, i) * 0.3f).CopyTo(Results, i);
        return Results[11];
    });

    public static long VectorStencil() => Program.Repeat(16, () =>
    {
        for (int i = 1; i < Count - Vector<double>.Count; i += Vector<double>.Count)
            ((new Vector<double>(Samples, i - 1) + new Vector<double>(Samples, i) * 2 + new Vector<double>(Samples, i + 1)) / 4).CopyTo(Smoothed, i);
        return (long)Smoothed[77];
    });

    public static long VectorDivision() => Program.Repeat(8, () =>
    {
        var total = Vector128<int>.Zero;
        foreach (Vector128<int> numbers in MemoryMarshal.Cast<int, Vector128<int>>(Numbers)) total += numbers / ((numbers & Vector128.Create(15)) + Vector128<int>.One);
        return Vector128.Sum(total);
    });

    public static long VectorLimits() => Program.Repeat(32, () =>
    {
        var (least, most) = (Vector256.Create(float.MaxValue), Vector256.Create(float.MinValue));
        foreach (Vector256<float> values in MemoryMarshal.Cast<float, Vector256<float>>(Signal)) (least, most) = (Vector256.Min(least, values), Vector256.Max(most, values));
        return (long)(Vector256.Sum(most) - Vector256.Sum(least));
    });

    public static long WidestVectors() => Program.Repeat(128, () =>
    {
        long spaces = 0;
        for (int i = 0; i < Count; i += Vector512<byte>.Count)
            spaces += BitOperations.PopCount(Vector512.Equals(Vector512.LoadUnsafe(ref Text[0], (nuint)i), Vector512.Create((byte)' ')).ExtractMostSignificantBits());
        return spaces;
    });

    public static long Shuffling() => Program.Repeat(32, () =>
    {
        var total = Vector256<int>.Zero;
        foreach (Vector256<int> numbers in MemoryMarshal.Cast<int, Vector256<int>>(Numbers))
            total += Vector256.Shuffle(numbers, numbers & Vector256.Create(7)) ^ Vector256.Shuffle(numbers, Vector256.Create(7, 6, 5, 4, 3, 2, 1, 0));
        return Vector256.Sum(total);
    });

    public static long Rotations()
    {
        var total = Vector3.Zero;
        foreach (float angle in Signal.AsSpan(0, 500))
            total += Vector3.Transform(Vector3.UnitX, Matrix4x4.CreateRotationZ(angle) * Matrix4x4.CreateTranslation(1, 2, 3) * Matrix4x4.CreateScale(0.5f));
        return (long)total.Length();
    }

    public static long Normals()
    {
        var total = Vector3.Zero;
        for (int i = 0; i + 3 < Count; i++)
        {
            var (first, second) = (new Vector3(Signal[i], Signal[i + 1], Signal[i + 2]), new Vector3(Signal[i + 3], 1, Signal[i]));
            total += Vector3.Normalize(Vector3.Cross(first, second)) * Vector3.Dot(first, Vector3.UnitY);
        }
        return (long)(total.X / 100);
    }

    public static long Quaternions()
    {
        var facing = Quaternion.Identity;
        foreach (float angle in Signal.AsSpan(0, 1000)) facing = Quaternion.Normalize(facing * new Quaternion(angle / 9000, 0.1f, 0, 1));
        return (long)(10 * Vector2.Distance(new Vector2(facing.X, facing.Y), Vector2.One));
    }

    public static long SpanRoutines() => Program.Repeat(32, () =>
        Numbers.AsSpan().IndexOf(-1) + Text.AsSpan().Count((byte)'e') + Numbers.Max() + (Text.AsSpan().SequenceEqual(Text.AsSpan(0, Count - 1)) ? 1 : 0) + Text.AsSpan().IndexOfAnyExceptInRange((byte)32, (byte)127));
}
