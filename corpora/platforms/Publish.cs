// Makes a single-file app with the SDK's own bundler, as `dotnet publish` would, but without NuGet:
//   Publish HOST FRAMEWORK PROGRAM.dll OUTPUT-FOLDER plain|compressed|dependent
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

string host = args[0], framework = args[1], program = args[2], output = args[3];
string name = Path.GetFileNameWithoutExtension(program), version = Path.GetFileName(framework);
string app = name + Path.GetExtension(host), scratch = Directory.CreateTempSubdirectory().FullName;
HostWriter.CreateAppHost(host, Path.Combine(scratch, app), name + ".dll");
bool isDependent = args[4] == "dependent";
string reference = $$"""{ "name": "Microsoft.NETCore.App", "version": "{{version}}" }""";
string options = isDependent ? $"\"framework\": {reference}" : $"\"includedFrameworks\": [{reference}]";
File.WriteAllText(Path.Combine(scratch, name + ".runtimeconfig.json"), $$"""{ "runtimeOptions": { {{options}} } }""");

// Only the assemblies that the scenarios load, so that compressing them is quick.
string[] wanted = ["Private.CoreLib", "Runtime", "Console", "Threading", "Text.Encoding.Extensions", "Runtime.InteropServices", "Memory", "Collections"];
List<string> files = [.. Directory.GetFiles(scratch), program];
if (!isDependent)
{
    files.Add(Path.Combine(framework, "Microsoft.Win32.Primitives.dll"));
    files.AddRange(wanted.Select(assembly => Path.Combine(framework, $"System.{assembly}.dll")));
}
var bundler = new Bundler(
    app,
    output,
    args[4] == "compressed" ? BundleOptions.EnableCompression : BundleOptions.None,
    host.EndsWith(".exe") ? OSPlatform.Windows : OSPlatform.Linux,
    RuntimeInformation.OSArchitecture,
    Version.Parse(version));
Directory.CreateDirectory(output);
bundler.GenerateBundle(files.Select(file => new FileSpec(file, Path.GetFileName(file))).ToList());
File.Copy(Path.ChangeExtension(program, "pdb"), Path.Combine(output, name + ".pdb"));
Directory.Delete(scratch, recursive: true);
