// A debugger, and the part that its debuggees share. `dotnet debugged.dll COMMAND...` starts the command, which is to run this
// program with no arguments, and attaches through the runtime's own ICorDebug. At each Stop it prints the variables of the
// method that called Stop, and changes each int that is 1000 to 2000. After a Trace it prints them at each instruction, until
// that method returns to Work. Interfaces and slots are those of cordebug.idl.
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

static partial class Debuggee
{
    [MethodImpl(NoInlining)]
    public static void Stop()
    {
        GC.Collect(2, GCCollectionMode.Forced, true, true);
        Debugger.Break();
    }

    [MethodImpl(NoInlining | NoOptimization)] public static void Trace() => Debugger.Break();

    [MethodImpl(NoInlining)] static T Id<T>(T value) => value;

    public static void Run()
    {
        string runtime = File.ReadLines("/proc/self/maps").First(line => line.EndsWith("libcoreclr.so"));
        Console.WriteLine($"{Environment.ProcessId} {runtime.Split('-')[0]}");
        Console.ReadLine();
        Console.WriteLine(Work());
    }
}

/// A COM interface.
readonly unsafe record struct Com(nint Pointer)
{
    public bool Try(int slot, nint a = 0, nint b = 0, nint c = 0) =>
        ((delegate* unmanaged<nint, nint, nint, nint, int>)(*(nint**)Pointer)[slot])(Pointer, a, b, c) >= 0;

    public void Call(int slot, nint a = 0, nint b = 0, nint c = 0)
    {
        if (!Try(slot, a, b, c)) Environment.FailFast($"the method in slot {slot} failed");
    }

    /// The next three give 0 if the call fails.
    public nint Get(int slot) { nint result = 0; Try(slot, (nint)(&result)); return result; }
    public nint Get(int slot, nint argument) { nint result = 0; Try(slot, argument, (nint)(&result)); return result; }
    public Com As(string name) { Guid id = new(name); return new(Get(0, (nint)(&id))); }
}

static unsafe class Inspector
{
    const string IlFrame = "03E26311-4F76-11d3-88C6-006097945418", IlFrame2 = "5D88A994-6C30-479b-890F-BCEF88B129A5";
    const string GenericValue = "CC7BCAF8-8A68-11d2-983C-0000F808342D", StringValue = "CC7BCAFD-8A68-11d2-983C-0000F808342D";
    const string ReferenceValue = "CC7BCAF9-8A68-11d2-983C-0000F808342D";
    const uint Callback = 0x3d6f5f60, Callback2 = 0x250E5EEA;
    const int Int32Type = 8, NoInterface = unchecked((int)0x80004002);

    // ICorDebug, ICorDebugController, ICorDebugThread, and the callback.
    const int Initialize = 3, SetManagedHandler = 5, DebugActiveProcess = 8, Continue = 4, CreateStepper = 12, GetActiveFrame = 15;
    const int OnStepComplete = 4, OnBreak = 5, OnCreateProcess = 9, OnExitProcess = 10, CallbackSlots = 32;
    // Steppers, frames, enumerators and values.
    const int Step = 7;
    const int GetFunctionToken = 6, GetCaller = 8, GetLocalVariable = 14, GetArgument = 16, EnumerateTypeParameters = 4, Next = 7;
    const int GetKind = 3, GetSize = 4, GetValue = 7, SetValue = 8, Dereference = 10, GetString = 10;

    static readonly ManualResetEventSlim attached = new();
    static nint callback, callback2, traced;

    static nint Handler(Action<nint> fill)
    {
        var table = (nint*)NativeMemory.Alloc(CallbackSlots + 1, 8) + 1;
        new Span<nint>(table, CallbackSlots).Fill((nint)(delegate* unmanaged<nint, nint, int>)&Resume);
        table[0] = (nint)(delegate* unmanaged<nint, uint*, nint*, int>)&Query;
        table[1] = table[2] = (nint)(delegate* unmanaged<int>)&Ignore;
        fill((nint)table);
        table[-1] = (nint)table;
        return (nint)(table - 1);
    }

    [UnmanagedCallersOnly] static int Ignore() => 1;

    [UnmanagedCallersOnly]
    static int Query(nint self, uint* id, nint* result) =>
        (*result = *id switch { 0 or Callback => callback, Callback2 => callback2, _ => 0 }) == 0 ? NoInterface : 0;

    /// Each event starts with what has stopped for it.
    [UnmanagedCallersOnly]
    static int Resume(nint self, nint stopped)
    {
        new Com(stopped).Try(Continue);
        return 0;
    }

    [UnmanagedCallersOnly]
    static int Attached(nint self, nint process)
    {
        new Com(process).Call(Continue);
        attached.Set();
        return 0;
    }

    [UnmanagedCallersOnly]
    static int Stopped(nint self, nint domain, nint thread)
    {
        var frame = new Com(new Com(thread).Get(GetActiveFrame));
        while (!Runs(frame, Debuggee.Stop) && !Runs(frame, Debuggee.Trace)) frame = new(frame.Get(GetCaller));
        var caller = new Com(frame.Get(GetCaller));
        if (Runs(frame, Debuggee.Stop)) Print(caller.As(IlFrame));
        else
        {
            traced = caller.Get(GetFunctionToken);
            new Com(new Com(thread).Get(CreateStepper)).Call(Step);
        }
        new Com(domain).Call(Continue);
        return 0;
    }

    [UnmanagedCallersOnly]
    static int Stepped(nint self, nint domain, nint thread)
    {
        var frame = new Com(new Com(thread).Get(GetActiveFrame));
        if (frame.Get(GetFunctionToken) == traced) Print(frame.As(IlFrame));
        if (!Runs(frame, Debuggee.Work)) new Com(new Com(thread).Get(CreateStepper)).Call(Step);
        new Com(domain).Call(Continue);
        return 0;
    }

    static bool Runs(Com frame, Delegate method) => frame.Get(GetFunctionToken) == method.Method.MetadataToken;

    static void Print(Com frame)
    {
        var method = typeof(Debuggee).Module.ResolveMethod((int)frame.Get(GetFunctionToken));
        var arguments = method.GetParameters().Select(it => Describe(frame.Get(GetArgument, it.Position)));
        var locals = method.GetMethodBody().LocalVariables.Select(it => Describe(frame.Get(GetLocalVariable, it.LocalIndex)));
        nint type = 0, count = 0;
        new Com(frame.As(IlFrame2).Get(EnumerateTypeParameters)).Try(Next, 1, (nint)(&type), (nint)(&count));
        string instance = type == 0 ? "" : $"<kind {new Com(type).Get(GetKind)}>";
        Console.WriteLine($"{method.Name}{instance}({string.Join(' ', arguments)}) {string.Join(' ', locals)}");
    }

    /// A string's text, the kind of another object, or else the value's 32-bit words.
    static string Describe(nint pointer)
    {
        if (pointer == 0) return "unavailable";
        var value = new Com(pointer);
        int* words = stackalloc int[16];
        if (value.As(ReferenceValue) is { Pointer: not 0 } reference)
        {
            var target = new Com(reference.Get(Dereference));
            if (target.Pointer == 0) return "null";
            if (target.As(StringValue).Pointer == 0) return $"kind-{target.Get(GetKind)}";
            int length = 0;
            target.As(StringValue).Call(GetString, 32, (nint)(&length), (nint)words);
            return new string((char*)words, 0, length);
        }
        value.As(GenericValue).Call(GetValue, (nint)words);
        string text = string.Join(',', new Span<int>(words, ((int)value.Get(GetSize) + 3) / 4).ToArray());
        int changed = 2000;
        if (value.Get(GetKind) == Int32Type && words[0] == 1000) value.As(GenericValue).Call(SetValue, (nint)(&changed));
        return text;
    }

    static Com Open(int process, nint runtime)
    {
        const int ProcessAttach = 1, DebuggerVersion = 4;
        nint library = NativeLibrary.Load(RuntimeEnvironment.GetRuntimeDirectory() + "libmscordbi.so"), debugger;
        ((delegate* unmanaged<nint, int, nint, int>)NativeLibrary.GetExport(library, "DllMain"))(library, ProcessAttach, 0);
        var create = (delegate* unmanaged<int, int, nint, nint*, int>)NativeLibrary.GetExport(library, "CoreCLRCreateCordbObject");
        Marshal.ThrowExceptionForHR(create(DebuggerVersion, process, runtime, &debugger));
        return new Com(debugger).As("3d6f5f61-7538-11d3-8d5b-00104b35e7ef");
    }

    static void Main(string[] args)
    {
        if (args.Length == 0)
        {
            Debuggee.Run();
            return;
        }
        var child = Process.Start(new ProcessStartInfo(args[0], args[1..]) { RedirectStandardInput = true, RedirectStandardOutput = true });
        string[] words = child.StandardOutput.ReadLine().Split(' ');
        int id = int.Parse(words[0]);
        callback2 = Handler(_ => { });
        callback = Handler(table =>
        {
            ((nint*)table)[OnStepComplete] = (nint)(delegate* unmanaged<nint, nint, nint, int>)&Stepped;
            ((nint*)table)[OnBreak] = (nint)(delegate* unmanaged<nint, nint, nint, int>)&Stopped;
            ((nint*)table)[OnCreateProcess] = (nint)(delegate* unmanaged<nint, nint, int>)&Attached;
            ((nint*)table)[OnExitProcess] = (nint)(delegate* unmanaged<int>)&Ignore;
        });
        Com debugger = Open(id, (nint)Convert.ToInt64(words[1], 16));
        debugger.Call(Initialize);
        debugger.Call(SetManagedHandler, callback);
        nint process;
        debugger.Call(DebugActiveProcess, id, 0, (nint)(&process));
        attached.Wait();
        child.StandardInput.WriteLine();
        Console.WriteLine(child.StandardOutput.ReadLine());
    }
}
