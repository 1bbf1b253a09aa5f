// Each statement that can fail says which line it is on. The program prints what stack traces say instead, where that differs.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

class Lines
{
    int field;
    static int failing, step, expected;

    /// True for the one step that is to fail.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool Now([CallerLineNumber] int line = 0)
    {
        if (step++ != failing) return false;
        expected = line;
        return true;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Check(bool fails) => fails ? throw new ArgumentException() : 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Calls()
    {
        int sum = Check(Now());
        sum += Check(Now() ? true : false) > 0 ? 1 : 2;
        for (int i = 0; i < 2; i++)
        {
            sum += sum > 100 ? 0 : Check(Now());
        }
        // An optimising C# compiler keeps this on the stack during the next statement.
        int kept = Check(Now());
        Check(Now());
        sum += kept;
        if (Now()) throw new InvalidOperationException();
        try { sum += Check(Now()); }
        finally { step += 0; }
        return sum + Check(Now());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static T Either<T>(bool first, T x, T y) => first ? x : y;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Faults()
    {
        var some = new Lines();
        int sum = Either(Now(), null, "text").Length;
        int loaded = Either(Now(), null, some).field;
        sum += loaded;
        sum /= Either(Now(), 0, 1);
        Either(Now(), null, some).field = sum;
        sum += ((string)Either<object>(Now(), some, "text")).Length;
        sum += (new int[1])[Either(Now(), 1, 0)];
        sum = checked(sum + Either(Now(), int.MaxValue, 0));
        sum += (int)Either<object>(Now(), "text", 1);
        return sum;
    }

    // Only debuggable code has a place of its own for each failed check.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int RepeatedChecks()
    {
        int[] items = [5];
        int sum = items[Either(Now(), 1, 0)];
        sum += items[Either(Now(), 1, 0)];
        sum = checked(sum + Either(Now(), int.MaxValue, 0));
        sum = checked(sum + Either(Now(), int.MaxValue, 0));
        return sum;
    }

    static void FailEachStep(Func<int> method)
    {
        for (failing = 0; ; failing++)
        {
            step = 0;
            try { method(); break; }
            catch (Exception e)
            {
                StackFrame frame = Array.Find(new StackTrace(e, true).GetFrames(), it => it.GetMethod() == method.Method);
                if (frame?.GetFileLineNumber() != expected) Console.WriteLine($"line {expected} is reported as {frame?.GetFileLineNumber()}");
            }
        }
        Console.WriteLine($"{method.Method.Name}: {failing} steps");
    }

    static void Main()
    {
        FailEachStep(Calls);
        FailEachStep(Faults);
#if DEBUG
        FailEachStep(RepeatedChecks);
#endif
    }
}
