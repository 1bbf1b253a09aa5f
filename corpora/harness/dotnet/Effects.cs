// What generated programs call. Everything that a program can observe goes through `Show`, into a digest.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

/// A type that shows its own fields.
public interface IShown
{
    void ShowFields();
}

public static unsafe partial class Effects
{
    /// Objects can refer to each other in a circle.
    const int DeepestObjectShown = 3;

    static readonly bool printsEffects = Environment.GetEnvironmentVariable("CHECK_NOTES") == "1";
    static readonly bool showsLines = Environment.GetEnvironmentVariable("CHECK_LINES") == "1";
    static readonly Queue<Action> continuations = new();
    static int depth;

    internal static long Digest;
    internal static int Attempts;
    /// Why the program says nothing about a JIT: it is invalid, or needs more than this framework has.
    internal static string Unrunnable;

    static void Add(long value)
    {
        Digest = (Digest ^ value) * 0x100000001B3 + (Digest >> 31) + 1;
        if (depth == 0) Stress.MayCollect();
    }

    [MethodImpl(NoInlining)]
    public static void Show(long value)
    {
        if (printsEffects) Console.WriteLine("  " + value);
        Add(value);
    }

    /// The bits of a NaN are not specified.
    [MethodImpl(NoInlining)]
    public static void Show(double value)
    {
        if (printsEffects) Console.WriteLine("  " + value);
        Add(double.IsNaN(value) ? 1 : BitConverter.DoubleToInt64Bits(value));
    }

    public static void Show(bool value) => Show(value ? 1 : 0);

    static void ShowText(string text)
    {
        if (printsEffects) Console.WriteLine("  " + text);
        long hash = 0;
        foreach (char letter in text) hash = hash * 31 + letter;
        Add(hash);
    }

    [MethodImpl(NoInlining)]
    public static void Show(object value)
    {
        ShowText(value == null ? "null" : value.GetType().Name);
        if (depth == DeepestObjectShown) return;
        depth++;
        switch (value)
        {
            case string text: ShowText(text); break;
            case IShown shown: shown.ShowFields(); break;
            case Array array: foreach (object element in array) Show(element); break;
            case float or double: Show(Convert.ToDouble(value)); break;
            case ulong wide: Show((long)wide); break;
            case nint native: Show(native); break;
            case IConvertible number: Show(number.ToInt64(null)); break;
        }
        depth--;
    }

    [MethodImpl(NoInlining)]
    public static void ShowBytes(ref byte first, int count)
    {
        depth++;
        for (int index = 0; index < count; index++) Show(Unsafe.Add(ref first, index));
        depth--;
    }

    [MethodImpl(NoInlining)]
    public static void FillBytes(ref byte first, int count, int seed)
    {
        for (int index = 0; index < count; index++) Unsafe.Add(ref first, index) = (byte)(seed * 29 + index * 7 + 1);
    }

    [MethodImpl(NoInlining)]
    public static void Caught(Exception exception)
    {
        for (Exception cause = exception; cause != null; cause = cause.InnerException)
        {
            if (cause is MissingMemberException or TypeLoadException or InvalidProgramException or BadImageFormatException)
                Unrunnable = cause.GetType().Name + ": " + cause.Message.Split('\n')[0];
        }
        ShowText(exception.GetType().Name);
        if (showsLines) ShowLines(exception);
    }

    /// Only the program's own frames have lines.
    static void ShowLines(Exception exception)
    {
        System.Reflection.MethodBase previous = null;
        foreach (StackFrame frame in new StackTrace(exception, true).GetFrames())
        {
            // A method appears again where it called its finally. RyuJIT gives that the method's first line.
            bool isRepeated = frame.GetMethod() == previous;
            previous = frame.GetMethod();
            if (frame.GetFileLineNumber() != 0 && !isRepeated) ShowText("line " + frame.GetFileLineNumber());
        }
    }

    /// For a condition whose evaluation is itself an effect, as a filter's is.
    [MethodImpl(NoInlining)]
    public static bool Shown(bool value)
    {
        Show(value);
        return value;
    }

    /// Hides a value from the JIT.
    [MethodImpl(NoInlining)]
    public static T Opaque<T>(T value)
    {
        Stress.MayCollect();
        return value;
    }

    /// Every second call throws.
    [MethodImpl(NoInlining)]
    public static T MayThrow<T>(T value) => ++Attempts % 2 == 0 ? throw new ArithmeticException() : value;

    /// Hides a value from the C# compiler, but not from the JIT.
    public static T Plain<T>(T value) => value;

    /// A string on the heap, which a literal is not.
    [MethodImpl(NoInlining)]
    public static string Text(int seed) => new((char)('a' + (seed & 7)), 1 + (seed >> 3 & 3));

    /// Leaves garbage where the next call's frame will be.
    [MethodImpl(NoInlining), SkipLocalsInit]
    public static void DirtyStack()
    {
        const int Size = 2048;
        byte* bytes = stackalloc byte[Size];
        new Span<byte>(bytes, Size).Fill(0xEE);
    }

    /// Suspends an async method until `Finish` resumes it, on the same thread.
    public readonly struct Pause : INotifyCompletion
    {
        public Pause GetAwaiter() => this;
        public bool IsCompleted => false;
        public void GetResult() { }
        public void OnCompleted(Action continuation) => continuations.Enqueue(continuation);
    }

    public static T Finish<T>(Task<T> task)
    {
        while (!task.IsCompleted) continuations.Dequeue()();
        return task.GetAwaiter().GetResult();
    }

    public static T Finish<T>(ValueTask<T> task) => Finish(task.AsTask());
}

[Flags] public enum NarrowFlags : byte { None }
[Flags] public enum Flags { None }
[Flags] public enum WideFlags : long { None }

/// Over a reference type its code is shared, and finds `T` through `this`.
public class Cell<T>(T value) : IShown
{
    [Flags] public enum Kind { None }

    public T Value = value;

    public bool Accepts(object other) => other is T;
    public bool IsOf<U>() => typeof(T) == typeof(U);
    public T[] Repeated() => [Value, Value, Value, Value];
    public virtual T Exchange(T next) { (Value, next) = (next, Value); return next; }
    public void ShowFields() => Effects.Show(Value);
}

public struct Pair<A, B>(A first, B second) : IShown
{
    public A First = first;
    public B Second = second;

    public readonly void ShowFields()
    {
        Effects.Show(First);
        Effects.Show(Second);
    }
}

/// For `using`.
public struct Scope(int mark) : IDisposable
{
    public readonly void Dispose() => Effects.Show(mark);
}
