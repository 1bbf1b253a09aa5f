// One small method for each use of a runtime helper that a JIT can do in place. tests/core/helpers.rs counts the calls that
// each cannot avoid. Their operands come from static fields, which no JIT can see through.
#pragma warning disable CS0649
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static Operands;

static class Program
{
    /// Runs all cases until nothing more is compiled.
    static void Main()
    {
        Fill();
        Type[] classes = [typeof(Casts), typeof(Statics), typeof(Shared<string>), typeof(Stores), typeof(Blocks), typeof(Others)];
        MethodInfo[] cases = [.. classes.SelectMany(it => it.GetMethods()).Where(it => it.IsStatic)];
        Func<long>[] delegates = [.. cases.Select(it => it.CreateDelegate<Func<long>>())];
        for (int quiet = 0; quiet < 5;)
        {
            long compiled = JitInfo.GetCompiledMethodCount();
            foreach (Func<long> run in delegates)
                for (int i = 0; i < 60; i++) run();
            Thread.Sleep(30);
            quiet = compiled == JitInfo.GetCompiledMethodCount() ? quiet + 1 : 0;
        }
        for (int i = 0; i < cases.Length; i++) Console.WriteLine($"{cases[i].DeclaringType.Name}:{cases[i].Name} {delegates[i]()}");
    }
}

interface IShape { int Sides { get; } }
class Shape : IShape { public int Size = 3; public int Sides => Size; }
sealed class Square : Shape;
enum Colour { Red = 1, Green = 2 }
struct Wide { public long A, B, C, D, E, F, G, H; }
struct Named { public string First, Second; public long Number; }
ref struct Cursor { public string Text; }

static class Operands
{
    public static object AShape, ASquare, AnInt, AColour, AText, Texts, Ints;
    public static object[] Objects;
    public static string[] Words;
    public static Square[] Squares;
    public static Shape[] Shapes;
    public static Wide[] Wides;
    public static Named[] Names;
    public static byte[] Bytes, OtherBytes;
    public static int[,] Grid;
    public static string Word;
    public static int Twenty;
    public static int? Maybe;
    public static double Real;
    public static ulong Large;
    public static Colour Green;

    public static void Fill()
    {
        (AShape, ASquare, AnInt, AColour, AText) = (new Shape(), new Square(), 7, Colour.Green, "text");
        (Objects, Words, Squares, Shapes) = ([1, 2], ["a", "b"], [new(), new()], [new(), new()]);
        (Wides, Names, Bytes, OtherBytes, Grid) = (new Wide[2], new Named[2], new byte[64], new byte[64], new int[3, 4]);
        (Texts, Ints, Word, Twenty, Maybe, Real, Large, Green) = (Words, new int[5], "word", 20, 4, 1e9, 1UL << 63, Colour.Green);
    }

    /// Leaves a cast no way around its test.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static object Present(object value) => value ?? throw null;
}

static class Casts
{
    public static long ToSealedClass() => ((Square)Present(ASquare)).Size;
    public static long ToClass() => ((Shape)Present(AShape)).Size;
    public static long ToBaseClass() => ((Shape)Present(ASquare)).Size;
    public static long ToInterface() => (IShape)Present(AShape) == ASquare ? 1 : 0;
    public static long ToArrayOfSealed() => ((string[])Present(Texts)).Length;
    public static long ToArrayOfInts() => ((int[])Present(Ints)).Length;
    public static long IsSealedClass() => Present(ASquare) is Square ? 1 : 0;
    public static long IsClass() => Present(AShape) is Shape ? 1 : 0;
    public static long IsNotClass() => Present(AText) is Shape ? 1 : 0;
    public static long IsInterface() => Present(AShape) is IShape ? 1 : 0;
    public static long IsArrayOfSealed() => Present(Texts) is string[] ? 1 : 0;
    public static long IsArrayOfInts() => Present(Ints) is int[] ? 1 : 0;
    public static long IsInt() => Present(AnInt) is int number ? number : 0;
    public static long IsNullable() => (Present(AnInt) as int?).GetValueOrDefault();
    public static long Unbox() => (int)AnInt;
    public static long UnboxEnum() => (long)(Colour)AColour;
    public static long UnboxNullable() => ((int?)Present(AnInt)).GetValueOrDefault();
    public static long BoxAndUnbox() => (int)(object)Twenty;
    public static long BoxNullableAndTest() => (object)Maybe == null ? 0 : 1;
    public static long BoxNullableAndUnbox() => (int)(object)Maybe;
    public static long HasFlag() => Green.HasFlag(Colour.Red) ? 1 : 0;
    public static long EnumEquals() => Green.Equals(Colour.Red) ? 1 : 0;
    public static long ExactType() => AShape.GetType() == typeof(Shape) ? 1 : 0;
    public static long SameType() => AShape.GetType() == ASquare.GetType() ? 1 : 0;

    public static long TypedReference()
    {
        int number = Twenty;
        return __refvalue(__makeref(number), int);
    }
}

static class Lazy<T>
{
    public static int Number = Twenty;
    public static string Text = Word;
    public static Named Struct = new() { Number = Twenty };
}

static class Precise<T>
{
    public static int Number;

    static Precise() => Number = Twenty;

    public static int Twice(int number) => 2 * number;
}

static class Plain<T>
{
    public static int Number = 0;
    public static string Text = null;
    [ThreadStatic] public static int PerThread;
    [ThreadStatic] public static string TextPerThread;
}

static class Statics
{
    [ThreadStatic] static int number;
    [ThreadStatic] static string text;
    [ThreadStatic] static Wide wide;

    public static long Number() => Lazy<byte>.Number;
    public static long Reference() => Lazy<short>.Text.Length;
    public static long Struct() => Lazy<int>.Struct.Number;
    public static long OfClassArgument() => Lazy<Shape>.Number;
    public static long PreciseField() => Precise<byte>.Number;
    public static long PreciseMethod() => Precise<short>.Twice(Twenty);
    public static long EmptyArray() => Array.Empty<Wide>().Length;
    public static long DefaultComparer() => EqualityComparer<int>.Default.Equals(Twenty, 3) ? 1 : 0;
    public static long ThreadNumber() => number = Twenty + (number & 0);
    public static long ThreadReference() => text == null ? 1 : 0;
    public static long ThreadStruct() => wide.C;
    public static long GenericThreadNumber() => Plain<byte>.PerThread;
    public static long GenericThreadReference() => Plain<short>.TextPerThread == null ? 1 : 0;
    public static long ThreadId() => Thread.CurrentThread.ManagedThreadId;
}

/// Its code serves all classes, and so has to look up whatever depends on `T`.
static class Shared<T> where T : class
{
    public static long TypeTest() => typeof(T) == typeof(string) ? 1 : 0;
    public static long ExactType() => AText.GetType() == typeof(T) ? 1 : 0;
    public static long Lookup() => AText.GetType() == typeof(List<T>) ? 1 : 0;
    public static long TypeObject() => (object)typeof(T) == AText ? 1 : 0;
    public static long IsValueType() => typeof(T).IsValueType ? 1 : 0;
    public static long Cast() => (T)Present(AText) == ASquare ? 1 : 0;
    public static long CastToArray() => ((T[])Present(Texts)).Length;
    public static long Is() => Present(AText) is T ? 1 : 0;
    public static long NewArray() => (Texts = new T[Twenty]) == null ? 1 : 0;
    public static long StaticNumber() => Plain<T>.Number;
    public static long StaticReference() => Plain<T>.Text == null ? 1 : 0;
    public static long LazyNumber() => Lazy<T>.Number;
    public static long LazyReference() => Lazy<T>.Text.Length;
    public static long PreciseField() => Precise<T>.Number;
    public static long PreciseMethod() => Precise<T>.Twice(Twenty);
    public static long ThreadNumber() => Plain<T>.PerThread;
    public static long ThreadReference() => Plain<T>.TextPerThread == null ? 1 : 0;
    public static long EmptyArray() => Array.Empty<T>().Length;
    public static long SpanOfArray() => new Span<T>(Unsafe.As<T[]>(Present(Words))).Length;
}

static class Stores
{
    public static long Null() { Objects[0] = null; return 0; }
    public static long IntoSealed() { Words[0] = Word; return 0; }
    public static long IntoSealedClass() { Squares[0] = Unsafe.As<Square>(ASquare); return 0; }
    public static long FromSameArray() { Shape[] shapes = Shapes; shapes[0] = shapes[1]; return 0; }
    public static long IntoNewArray() { Objects = [AShape, AText]; return 0; }
    public static long Literal() { Names[0].First = "literal"; return 0; }
    public static long TypeObject() { Objects[1] = null; Kept = typeof(Shape); return 0; }
    public static long AddressOfSealed() { ref string word = ref Words[1]; return word.Length; }
    public static long AddressOfClass() { ref Shape shape = ref Shapes[1]; return shape.Size; }
    public static long IntoRefStruct() { Cursor cursor = default; Set(ref cursor); return cursor.Text.Length; }
    public static long StructWithReferences() { Names[1] = Names[0]; return 0; }
    public static long ClearedStruct() { Names[1] = default; return 0; }
    public static long Rectangular() => Grid[1, 2] = Grid[2, 3] + Twenty;
    public static long RectangularBounds() => Grid.GetLength(1) + Grid.GetLowerBound(0) + Grid.GetUpperBound(1) + Grid.Rank;

    static object Kept;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Set(ref Cursor cursor) => cursor.Text = Word;
}

static class Blocks
{
    public static long CopyStruct() { Wides[0] = Wides[1]; return 0; }
    public static long ClearStruct() { Wides[0] = default; return 0; }
    public static long CopyBlock() { Unsafe.CopyBlockUnaligned(ref Bytes[0], ref OtherBytes[0], 40); return 0; }
    public static long InitBlock() { Unsafe.InitBlockUnaligned(ref Bytes[0], 7, 40); return 0; }
    public static long CopySpan() { OtherBytes.AsSpan(0, 24).CopyTo(Bytes); return 0; }
    public static long ClearSpan() { Bytes.AsSpan(0, 24).Clear(); return 0; }
    public static long FillSpan() { Bytes.AsSpan(0, 24).Fill(3); return 0; }
    public static long CompareSpans() => Bytes.AsSpan(0, 24).SequenceEqual(OtherBytes.AsSpan(0, 24)) ? 1 : 0;
    public static long CopyUsualLength() { OtherBytes.AsSpan(0, Twenty).CopyTo(Bytes); return 0; }
    public static long CompareUsualLength() => Bytes.AsSpan(0, Twenty).SequenceEqual(OtherBytes.AsSpan(0, Twenty)) ? 1 : 0;
    public static long CopyLiteral() { "literal".CopyTo(MemoryMarshal.Cast<byte, char>(Bytes.AsSpan())); return 0; }
    public static long CompareLiteral() => Word == "word" ? 1 : 0;
    public static long StartsWithLiteral() => Word.StartsWith("WO", StringComparison.OrdinalIgnoreCase) ? 1 : 0;
    public static long EncodeLiteral() => System.Text.Encoding.UTF8.TryGetBytes("literal", Bytes, out int written) ? written : 0;
    public static long ConstantData() => ((ReadOnlySpan<int>)[2, 3, 5, 7])[Twenty & 3];
    public static long InitialisedArray() => (Ints = new[] { 2, 3, 5, 7, 11 }) == null ? 1 : 0;

    public static long StackMemory()
    {
        Span<int> numbers = stackalloc int[12];
        numbers[Twenty & 7] = 1;
        return numbers[4];
    }
}

static class Others
{
    public static long DoubleToLong() => (long)Real;
    public static long DoubleToUnsigned() => (long)(ulong)Real + (uint)Real;
    public static long UnsignedToDouble() => (double)Large > Real && (float)Large > Real ? 1 : 0;
    public static long CheckedDoubleToInt() => checked((int)Real);
    public static long CheckedProduct() => checked((long)Real * Twenty);
    public static long WideProduct() => (long)Math.BigMul(Large, Large, out _);
    public static long Division() => (long)(Large / (ulong)Twenty + Large % (ulong)Twenty);
    public static long Rounding() => (long)(Math.Floor(Real) + Math.Round(Real) + Math.Sqrt(Real) + Math.Truncate(Real));
    public static long Atomics() => Interlocked.Add(ref Twenty, 0) + Interlocked.CompareExchange(ref Twenty, 20, 20);
    public static long ExchangeNull() => Interlocked.Exchange(ref nothing, null) == null ? 1 : 0;
    public static long LocalObject() => new Shape { Size = Twenty }.Sides;
    public static long LocalArray() => new[] { Twenty, 2, 3 }[Twenty & 1];
    public static long NewStruct() => Make<Wide>().A;
    public static long NewDelegate() => (function = Unsafe.As<Shape>(AShape).GetHashCode) == null ? 1 : 0;
    public static long UnderlyingType() => typeof(Colour).GetEnumUnderlyingType() == typeof(int) ? 1 : 0;
    public static long Assignable() => typeof(IShape).IsAssignableFrom(typeof(Square)) ? 1 : 0;
    public static long TypeHandle() => typeof(Shape).TypeHandle.Value == 0 ? 1 : 0;
    public static long KeptAlive() { GC.KeepAlive(AShape); return 0; }
    public static long Native() => abs(Twenty);
    public static long NativeWithoutTransition() => labs(Twenty);

    static object nothing;
    static Func<int> function;

    static T Make<T>() where T : new() => new();

    [DllImport("libc")]
    static extern int abs(int number);

    [DllImport("libc"), SuppressGCTransition]
    static extern long labs(long number);
}
