// Has the runtime compile every method of the assemblies on the command line, without calling any of them.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

static class Prepare
{
    const BindingFlags Declared =
        BindingFlags.DeclaredOnly | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    // Shared code, an integer and a floating-point number. The others are tried only if no constraint admits those.
    static readonly Type[] Common = { typeof(string), typeof(int), typeof(double) };
    static readonly Type[] Rare = { typeof(object), typeof(byte), typeof(char), typeof(DayOfWeek), typeof(Exception), typeof(Action) };

    static int compiled, skipped;

    static int Main(string[] paths)
    {
        string[] folders = paths.Select(path => Path.GetDirectoryName(path)!).Distinct().ToArray();
        AssemblyLoadContext.Default.Resolving += (context, name) =>
            folders.Select(folder => Path.Combine(folder, name.Name + ".dll")).Where(File.Exists).Select(context.LoadFromAssemblyPath).FirstOrDefault();

        int loaded = 0;
        foreach (string path in paths)
        {
            Type?[] types;
            try
            {
                types = Load(path).GetTypes();
            }
            catch (ReflectionTypeLoadException partly)
            {
                types = partly.Types;
                Console.Error.WriteLine($"warning: some types of {path} do not load: {partly.LoaderExceptions[0]?.Message.Trim()}");
            }
            catch (Exception error) when (error is BadImageFormatException or IOException)
            {
                Console.Error.WriteLine($"warning: {path} is not an assembly that this runtime can load: {error.Message.Trim()}");
                continue;
            }
            loaded++;
            foreach (Type definition in types.OfType<Type>())
            {
                foreach (Type type in Instantiate(definition, definition.GetGenericArguments().Length, definition.MakeGenericType))
                {
                    PrepareType(type);
                }
            }
        }
        if (skipped > 0)
        {
            Console.Error.WriteLine($"warning: {skipped} of {compiled + skipped} methods and types were left out: they need an assembly that is missing, or type arguments that are not common");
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

    static void PrepareType(Type type)
    {
        if (type.IsSubclassOf(typeof(Delegate)) && type != typeof(MulticastDelegate))
        {
            return;
        }
        Try(() =>
        {
            foreach (MethodBase definition in type.GetMethods(Declared).Concat<MethodBase>(type.GetConstructors(Declared)))
            {
                bool hasIL = (definition.MethodImplementationFlags & (MethodImplAttributes.CodeTypeMask | MethodImplAttributes.InternalCall)) == 0;
                if (definition.IsAbstract || !hasIL || (definition.Attributes & MethodAttributes.PinvokeImpl) != 0)
                {
                    continue;
                }
                int arity = definition.IsGenericMethodDefinition ? definition.GetGenericArguments().Length : 0;
                foreach (MethodBase method in Instantiate(definition, arity, arguments => ((MethodInfo)definition).MakeGenericMethod(arguments)))
                {
                    Type[] arguments = type.GetGenericArguments().Concat(arity > 0 ? method.GetGenericArguments() : Type.EmptyTypes).ToArray();
                    Try(() =>
                    {
                        // Asking for the entry point makes a virtual method's own stub, without which it is not compiled.
                        method.MethodHandle.GetFunctionPointer();
                        RuntimeHelpers.PrepareMethod(method.MethodHandle, arguments.Select(argument => argument.TypeHandle).ToArray());
                        compiled++;
                    });
                }
            }
        });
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
            catch (Exception error) when (error is ArgumentException or TypeLoadException or IOException)
            {
                // A constraint rules this argument out.
            }
        }
        skipped += made.Count == 0 ? 1 : 0;
        return made;
    }

    static void Try(Action action)
    {
        try
        {
            action();
        }
        catch (Exception)
        {
            skipped++;
        }
    }
}
