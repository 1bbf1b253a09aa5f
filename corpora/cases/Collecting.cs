// A start-up hook (DOTNET_STARTUP_HOOKS) that makes any program run beside a thread that forces compacting collections.
using System;
using System.Diagnostics;
using System.Threading;

static class StartupHook
{
    public static void Initialize() => new Thread(Collect) { IsBackground = true }.Start();

    static void Collect()
    {
        for (int round = 0; ; round++)
        {
            long start = Stopwatch.GetTimestamp();
            GC.Collect(round % 50 == 0 ? 2 : round % 2, GCCollectionMode.Forced, blocking: true, compacting: true);
            // The program keeps about half of the time, however large its heap.
            Thread.Sleep(Stopwatch.GetElapsedTime(start) + TimeSpan.FromMilliseconds(1));
        }
    }
}
