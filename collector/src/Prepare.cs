// Has the runtime compile every method of the assemblies on the command line, without calling any of them.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

static class Prepare
{
    const BindingFlags Declared =
        BindingFlags.DeclaredOnly | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;
    // The first type of a module holds its global methods, and reflection does not show it.
    const int GlobalTypeRow = 1;

    // Shared code, an integer and a floating-point number. The others are tried only if no constraint admits those.
    static readonly Type[] Common = { typeof(string), typeof(int), typeof(double) };
    static readonly Type[] Rare = { typeof(object), typeof(byte), typeof(char), typeof(DayOfWeek), typeof(Exception), typeof(Action) };

    static int compiled, leftOut;

    static int Main(string[] paths)
    {
        string[] folders = paths.Select(path => Path.GetDirectoryName(path)!).Distinct().ToArray();
        AssemblyLoadContext.Default.Resolving += (context, name) =>
            folders.Select(folder => Path.Combine(folder, name.Name + ".dll")).Where(File.Exists).Select(context.LoadFromAssemblyPath).FirstOrDefault();

        int loaded = 0;
        foreach (string path in paths)
        {
            Module module;
            try
            {
                module = Load(path).ManifestModule;
            }
            catch (Exception error) when (error is BadImageFormatException or IOException)
            {
                Console.Error.WriteLine($"warning: {path} is not an assembly that this runtime can load: {error.Message.Trim()}");
                continue;
            }
            loaded++;
            PrepareModule(module, path);
        }
        if (leftOut > 0)
        {
            Console.Error.WriteLine($"warning: {leftOut} of {compiled + leftOut} methods and types were left out; each is named above");
        }
        return loaded > 0 ? 0 : 2;
    }

    // The framework's own assemblies are loaded already, or will be, by name.
    static Assembly Load(string path)
    {
        AssemblyName name = AssemblyName.GetAssemblyName(path);
        string framework = Path.GetDirectoryName(typeof(object).Assembly.Location)!;
        bool isFramework = File.Exists(Path.Combine(framework, name.Name + ".dll"));
        if (name.Name == typeof(object).Assembly.GetName().Name || isFramework && Path.GetDirectoryName(path) == framework)
        {
            return Assembly.Load(name);
        }
        return (isFramework ? new AssemblyLoadContext(path) : AssemblyLoadContext.Default).LoadFromAssemblyPath(path);
    }

    // Goes by the metadata, which also has the names of the types that do not load.
    static void PrepareModule(Module module, string path)
    {
        using var file = new PEReader(File.OpenRead(path));
        MetadataReader metadata = file.GetMetadataReader();
        Try(() => "<Module>", () => PrepareMethods(module.GetMethods(Declared), Type.EmptyTypes));
        bool HasBodies(TypeDefinitionHandle type) =>
            metadata.GetTypeDefinition(type).GetMethods().Any(method => metadata.GetMethodDefinition(method).RelativeVirtualAddress != 0);
        foreach (TypeDefinitionHandle handle in metadata.TypeDefinitions.Skip(GlobalTypeRow).Where(HasBodies))
        {
            Try(() => NameOf(metadata, handle), () =>
            {
                Type definition = module.ResolveType(MetadataTokens.GetToken(handle));
                foreach (Type type in Instantiate(definition, definition.GetGenericArguments().Length, definition.MakeGenericType))
                {
                    Try(type.ToString, () => PrepareType(type));
                }
            });
        }
    }

    static string NameOf(MetadataReader metadata, TypeDefinitionHandle handle)
    {
        TypeDefinition type = metadata.GetTypeDefinition(handle);
        string name = metadata.GetString(type.Name);
        if (type.IsNested)
        {
            return $"{NameOf(metadata, type.GetDeclaringType())}+{name}";
        }
        return type.Namespace.IsNil ? name : $"{metadata.GetString(type.Namespace)}.{name}";
    }

    static void PrepareType(Type type)
    {
        // The runtime supplies a delegate's methods.
        if (!type.IsSubclassOf(typeof(MulticastDelegate)))
        {
            PrepareMethods(type.GetMethods(Declared).Concat<MethodBase>(type.GetConstructors(Declared)), type.GetGenericArguments());
        }
    }

    static void PrepareMethods(IEnumerable<MethodBase> definitions, Type[] typeArguments)
    {
        foreach (MethodBase definition in definitions.Where(HasIL))
        {
            string Name() => $"{definition.DeclaringType?.ToString() ?? "<Module>"}:{definition.Name}";
            int arity = definition.IsGenericMethodDefinition ? definition.GetGenericArguments().Length : 0;
            Try(Name, () =>
            {
                foreach (MethodBase method in Instantiate(definition, arity, arguments => ((MethodInfo)definition).MakeGenericMethod(arguments)))
                {
                    Type[] methodArguments = arity > 0 ? method.GetGenericArguments() : Type.EmptyTypes;
                    Try(Name, () => PrepareMethod(method, typeArguments.Concat(methodArguments)));
                }
            });
        }
    }

    static bool HasIL(MethodBase method) =>
        (method.MethodImplementationFlags & (MethodImplAttributes.CodeTypeMask | MethodImplAttributes.InternalCall)) == 0
        && (method.Attributes & (MethodAttributes.Abstract | MethodAttributes.PinvokeImpl)) == 0;

    static void PrepareMethod(MethodBase method, IEnumerable<Type> arguments)
    {
        // Asking for the entry point makes a virtual method's own stub, without which it is not compiled.
        method.MethodHandle.GetFunctionPointer();
        RuntimeHelpers.PrepareMethod(method.MethodHandle, arguments.Select(argument => argument.TypeHandle).ToArray());
        compiled++;
    }

    static List<T> Instantiate<T>(T definition, int arity, Func<Type[], T> make)
    {
        if (arity == 0)
        {
            return new List<T> { definition };
        }
        var made = new List<T>();
        foreach (Type argument in Common.Concat(Rare.TakeWhile(_ => made.Count == 0)))
        {
            try
            {
                made.Add(make(Enumerable.Repeat(argument, arity).ToArray()));
            }
            catch (Exception error) when (error is ArgumentException or TypeLoadException)
            {
                // A constraint rules this argument out.
            }
        }
        return made.Count > 0 ? made : throw new ArgumentException("its constraints admit none of the usual type arguments");
    }

    static void Try(Func<string> name, Action action)
    {
        try
        {
            action();
        }
        catch (Exception error)
        {
            leftOut++;
            Console.Error.WriteLine($"left out {name()}: {error.Message.ReplaceLineEndings(" ").Trim()}");
        }
    }
}
