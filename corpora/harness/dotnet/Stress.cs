// Garbage collections at bad moments.
//
// A compacting collection moves an object only if there is a gap before it. So ballast is allocated before each
// program starts, and a piece of it is dropped for each full collection: all that the program has made then slides.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

public static unsafe class Stress
{
    /// A program's first effects each collect. After them, one in `LaterEffectsPerCollection` does.
    const int EarlyEffects = 24;
    const int LaterEffectsPerCollection = 8;
    const int CollectionsPerNurseryCollection = 3;
    /// Larger than most objects, so that a stale reference does not point into its own object.
    const int BallastWords = 16;

    /// Whether effects collect, and so does a thread that stops the program wherever it is.
    static readonly bool isOn = Environment.GetEnvironmentVariable("CHECK_COLLECT") == "1";
    /// Set by a JIT that plants a trap at each safepoint, to the addresses of two of its functions.
    static readonly string trapFunctions = Marshal.PtrToStringUTF8(getenv("CHECK_SAFEPOINTS"));
    /// A program gets as many full collections as this has pieces.
    static readonly object[] ballast = new object[trapFunctions != null ? 1024 : isOn ? 32 : 0];
    static readonly bool canChoose = Type.GetType("System.GCCollectionMode") != null;
    /// These take the gaps that are too small for ballast. An object that lay in one would never move.
    static readonly object[] fillers = new object[ballast.Length > 0 ? 16 : 0];
    static object witness;
    static int effects;
    static int collections;
    static int piecesLeft;

    /// Full collections, and those of them that moved an object as old as the program.
    internal static int FullCollections, MovingCollections;

    /// A waiting loop sets the first, and runs until the second is set.
    public static volatile bool Looping, Collected;

    /// `Environment` does not show what a library has set since the process started.
    [DllImport("libc")]
    static extern nint getenv(string name);

    internal static void Start()
    {
        static void Interrupt()
        {
            for (; ; Thread.Sleep(2)) Compact(2);
        }
        if (isOn) new Thread(Interrupt) { IsBackground = true }.Start();
        if (trapFunctions != null) CollectAtTraps();
    }

    /// The other side is `testkit/tamper-jit/src/safepoints.rs`.
    [MethodImpl(NoInlining)]
    static void CollectAtTraps()
    {
        nint adoptThread = (nint)long.Parse(trapFunctions.Split(' ')[0]);
        nint awaitRequest = (nint)long.Parse(trapFunctions.Split(' ')[1]);
        void Serve()
        {
            for (long finished = 0; ; finished++)
            {
                ((delegate* unmanaged<long, void>)awaitRequest)(finished);
                Collect();
            }
        }
        new Thread(Serve) { IsBackground = true }.Start();
        ((delegate* unmanaged<void>)adoptThread)();
    }

    internal static void BeforeProgram()
    {
        piecesLeft = 0;
        for (int piece = 0; piece < ballast.Length; piece++) ballast[piece] = new long[BallastWords];
        for (int index = 0; index < fillers.Length; index++) fillers[index] = new object();
        witness = new object();
        effects = 0;
        collections = 0;
        piecesLeft = ballast.Length;
    }

    public static void MayCollect()
    {
        if (isOn && (++effects <= EarlyEffects || effects % LaterEffectsPerCollection == 0)) Collect();
    }

    /// A trimmed framework may have only the full collection, which compacts under DOTNET_gcForceCompact=1.
    static void Compact(int generation)
    {
        [MethodImpl(NoInlining)]
        static void Chosen(int generation) => GC.Collect(generation, GCCollectionMode.Forced, blocking: true, compacting: true);
        if (canChoose) Chosen(generation); else GC.Collect();
    }

    /// A collection of the nursery alone finds a missing write barrier.
    [MethodImpl(NoInlining)]
    static void Collect()
    {
        if (piecesLeft == 0) return;
        if (++collections % CollectionsPerNurseryCollection == 0)
        {
            Compact(0);
        }
        else
        {
            nint before = Unsafe.As<object, nint>(ref witness);
            ballast[--piecesLeft] = null;
            Compact(2);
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
            Compact(0);
            Collected = true;
        }
        Looping = false;
        Collected = false;
        new Thread(CollectInLoop) { IsBackground = true }.Start();
    }
}
