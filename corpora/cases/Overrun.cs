// `dotnet overrun.dll METHOD EXTRA` has the method write EXTRA bytes past the end of its buffer, and says if it returned.
using System;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static unsafe class Overrun
{
    struct Buffer { public fixed byte Bytes[Size]; }

    const int Size = 32;
    static int extra, size = Size;

    [MethodImpl(NoInlining)]
    static void Write(byte* start)
    {
        // The runtime also checks the cookie of each frame that it walks.
        GC.Collect();
        for (int i = 0; i < Size + extra; i++) start[i] = 0x5A;
    }

    [MethodImpl(NoInlining)]
    static void Constant() { byte* bytes = stackalloc byte[Size]; Write(bytes); }

    [MethodImpl(NoInlining)]
    static void Variable() { byte* bytes = stackalloc byte[size]; Write(bytes); }

    [MethodImpl(AggressiveInlining)]
    static void Fixed() { Buffer buffer; Write(buffer.Bytes); }

    [MethodImpl(NoInlining)]
    static void Inlined() => Fixed();

    /// It returns from an OSR method, which has the buffer in the Tier-0 frame.
    [MethodImpl(NoInlining)]
    static void Looping()
    {
        Buffer buffer;
        for (int i = 0; i < 200_000; i++) buffer.Bytes[i % Size] = 1;
        Write(buffer.Bytes);
    }

    static void Main(string[] args)
    {
        extra = int.Parse(args[1]);
        Action method = args[0] switch { "Constant" => Constant, "Variable" => Variable, "Inlined" => Inlined, _ => Looping };
        method();
        Console.WriteLine("returned");
    }
}
