// Garbage collections at bad moments.
//
// A compacting collection moves an object only if there is a gap before it. So ballast is allocated before each
// program starts, and a piece of it is dropped for each full collection: all that the program has made then slides.
using System;
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

public static class Stress
{
    /// A program's first effects each collect. After them, one in `LaterEffectsPerCollection` does.
    const int EarlyEffects = 24;
    const int LaterEffectsPerCollection = 8;
    const int BallastPieces = 64;
    /// Larger than most objects, so that a stale reference does not point into its own object.
    const int BallastWords = 24;

    static readonly bool isOn = Environment.GetEnvironmentVariable("CHECK_COLLECT") == "1";
    static readonly object[] ballast = new object[BallastPieces];
    static object witness;
    static int effects;
    static int collections;
    static int piecesDropped;

    /// Full collections, and those of them that moved an object as old as the program.
    internal static int FullCollections, MovingCollections;

    /// A waiting loop sets the first, and runs until the second is set.
    public static volatile bool Looping, Collected;

    /// Starts a thread whose collections stop the program wherever it is.
    internal static void Start()
    {
        static void Interrupt()
        {
            for (; ; Thread.Sleep(2)) GC.Collect();
        }
        if (isOn) new Thread(Interrupt) { IsBackground = true }.Start();
    }

    internal static void BeforeProgram()
    {
        if (!isOn) return;
        for (int piece = 0; piece < BallastPieces; piece++) ballast[piece] = new long[BallastWords];
        witness = new object();
        effects = 0;
        piecesDropped = 0;
    }

    public static void MayCollect()
    {
        if (isOn && (++effects <= EarlyEffects || effects % LaterEffectsPerCollection == 0)) Collect();
    }

    /// Every other collection is of the nursery alone, which finds a missing write barrier.
    [MethodImpl(NoInlining)]
    static void Collect()
    {
        if (piecesDropped == BallastPieces) return;
        if (++collections % 2 == 0)
        {
            GC.Collect(0);
        }
        else
        {
            nint before = Unsafe.As<object, nint>(ref witness);
            ballast[piecesDropped++] = null;
            GC.Collect();
            FullCollections++;
            if (Unsafe.As<object, nint>(ref witness) != before) MovingCollections++;
        }
        // Overwrites what was just vacated, and is the gap before the next young object.
        new long[BallastWords * 4].AsSpan().Fill(-1);
    }

    /// Another thread collects once `Looping` is set, and then sets `Collected`.
    [MethodImpl(NoInlining)]
    public static void RequestCollection()
    {
        static void CollectInLoop()
        {
            while (!Looping) Thread.Sleep(1);
            GC.Collect(0);
            Collected = true;
        }
        Looping = false;
        Collected = false;
        new Thread(CollectInLoop) { IsBackground = true }.Start();
    }
}
