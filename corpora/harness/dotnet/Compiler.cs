// The resident compiler: `dotnet compiler.dll ROSLYN-FOLDER RUNNER.dll`. Roslyn is many times faster once it is warm.
//
// A line of input is a `Request` in JSON. Its units go into one assembly, unit N in the namespace `UN`. The answer is
// a line that maps the number of each unit that was left out to its first error.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.Loader;
using System.Text;
using System.Text.Json;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.Emit;

record Request(bool IsIl, bool IsDebug, string Output, Dictionary<int, string> Units);

static class Server
{
    static void Main(string[] args)
    {
        AssemblyLoadContext.Default.Resolving += (context, name) =>
            Path.Combine(args[0], name.Name + ".dll") is var path && File.Exists(path) ? context.LoadFromAssemblyPath(path) : null;
        var roslyn = new Roslyn(args[1]);
        while (Console.ReadLine() is string line)
        {
            var request = JsonSerializer.Deserialize<Request>(line);
            Console.WriteLine(JsonSerializer.Serialize(request.IsIl ? Assembler.Assemble(request) : roslyn.Compile(request)));
        }
    }
}

class Roslyn(string runner)
{
    const string Usings =
        "using System; using System.Numerics; using System.Runtime.CompilerServices; using System.Runtime.InteropServices; " +
        "using System.Runtime.Intrinsics; using System.Threading; using System.Threading.Tasks; using System.Collections.Generic; " +
        "using static Effects; using static System.Runtime.CompilerServices.MethodImplOptions; ";

    /// The core library itself, since a trimmed framework has no facades.
    readonly MetadataReference[] references =
        [MetadataReference.CreateFromFile(typeof(object).Assembly.Location), MetadataReference.CreateFromFile(runner)];

    /// A unit's first line is line 1, as it is in the unit's own file.
    static SyntaxTree Parse(string unit, int number) =>
        CSharpSyntaxTree.ParseText($"{Usings}namespace U{number} {{ {unit}\n}}", path: number.ToString(), encoding: Encoding.UTF8);

    public Dictionary<int, string> Compile(Request request)
    {
        var options = new CSharpCompilationOptions(
            OutputKind.DynamicallyLinkedLibrary, allowUnsafe: true, concurrentBuild: false, deterministic: true, warningLevel: 0,
            optimizationLevel: request.IsDebug ? OptimizationLevel.Debug : OptimizationLevel.Release);
        var symbols = request.IsDebug ? new EmitOptions(debugInformationFormat: DebugInformationFormat.Embedded) : null;
        var trees = request.Units.Select(unit => Parse(unit.Value, unit.Key)).ToList();
        var errors = new Dictionary<int, string>();
        for (; ; )
        {
            using var output = File.Create(request.Output);
            var compilation = CSharpCompilation.Create(Path.GetFileNameWithoutExtension(request.Output), trees, references, options);
            EmitResult result = compilation.Emit(output, options: symbols);
            if (result.Success) return errors;
            foreach (Diagnostic error in result.Diagnostics.Where(it => it.Severity == DiagnosticSeverity.Error))
            {
                SyntaxTree tree = error.Location.SourceTree ?? throw new InvalidOperationException(error.ToString());
                var line = tree.GetText().Lines.GetLineFromPosition(error.Location.SourceSpan.Start);
                errors.TryAdd(int.Parse(tree.FilePath), $"line {line.LineNumber + 1}: {error.GetMessage()}: {line}");
                trees.Remove(tree);
            }
        }
    }
}
