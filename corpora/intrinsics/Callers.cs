// Has the JIT compile one caller of each method that System.Private.CoreLib marks [Intrinsic], itself or through its class.
// scripts/check-intrinsics compares the listings of two JITs. Each caller is named "CallerOf" and its number, and each
// line of the output has a number and the method. An argument makes it take only the methods whose name contains that.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;

static class Callers
{
    const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance | BindingFlags.DeclaredOnly;
    const int SlotSize = 256;

    static readonly Type[] Lanes = [typeof(sbyte), typeof(byte), typeof(short), typeof(ushort), typeof(int), typeof(uint), typeof(long), typeof(ulong), typeof(float), typeof(double)];
    static readonly Type[] Others = [typeof(int), typeof(string)];

    static bool Has(IEnumerable<CustomAttributeData> attributes, string name) => attributes.Any(it => it.AttributeType.Name == name + "Attribute");

    static bool IsInstructionSet(Type type) => type.Namespace?.StartsWith("System.Runtime.Intrinsics.") == true && Has(type.CustomAttributes, "Intrinsic");

    static bool IsSupported(Type set) => set.GetMethod("get_IsSupported", Declared)?.Invoke(null, null) is true;

    static IEnumerable<T> Instances<T>(Type owner, int arity, Func<Type[], T> make)
    {
        foreach (Type argument in owner.Name.StartsWith("Vector") ? Lanes : Others)
        {
            T made;
            try { made = make([.. Enumerable.Repeat(argument, arity)]); } catch (ArgumentException) { continue; }
            yield return made;
        }
    }

    static IEnumerable<MethodInfo> Intrinsics() =>
        from definition in typeof(object).Assembly.GetTypes()
        // RyuJIT crashes on these outside the runtime's own stubs.
        where definition.Name is not ("StubHelpers" or "AsyncHelpers")
        where !definition.IsInterface && (!IsInstructionSet(definition) || IsSupported(definition))
        where IsInstructionSet(definition) || definition.GetMethods(Declared).Any(method => Has(method.CustomAttributes, "Intrinsic"))
        from type in definition.IsGenericTypeDefinition ? Instances(definition, definition.GetGenericArguments().Length, definition.MakeGenericType) : [definition]
        from method in type.GetMethods(Declared).OrderBy(method => method.MetadataToken)
        // An explicit implementation of an interface only calls the public method.
        where !method.IsAbstract && !method.Name.Contains('.') && (IsInstructionSet(type) && method.IsPublic || Has(method.CustomAttributes, "Intrinsic"))
        from instance in method.IsGenericMethod ? Instances(type, method.GetGenericArguments().Length, method.MakeGenericMethod) : [method]
        select instance;

    // Each argument is read from memory, but for those that should be constants. Without memory, the caller does nothing.
    static void Compile(MethodInfo method, string name)
    {
        var caller = new DynamicMethod(name, null, [typeof(nint)], typeof(Callers).Module, true);
        ILGenerator il = caller.GetILGenerator();
        void Load(Type type, int position)
        {
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ldc_I4, SlotSize * position);
            il.Emit(OpCodes.Add);
            if (!type.IsByRef && !type.IsPointer && !type.IsFunctionPointer) il.Emit(OpCodes.Ldobj, type);
        }
        Label end = il.DefineLabel();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Brfalse, end);
        if (method.ReturnType != typeof(void)) il.Emit(OpCodes.Ldarg_0);
        if (!method.IsStatic) Load(method.DeclaringType.IsValueType ? method.DeclaringType.MakeByRefType() : method.DeclaringType, 1);
        foreach (ParameterInfo parameter in method.GetParameters())
            if (Has(parameter.CustomAttributes, "ConstantExpected")) il.Emit(OpCodes.Ldc_I4, parameter.Name == "mode" ? 9 : 1);
            else Load(parameter.ParameterType, 2 + parameter.Position);
        il.Emit(OpCodes.Call, method);
        if (method.ReturnType.IsByRef || method.ReturnType.IsPointer) il.Emit(OpCodes.Stind_I);
        else if (method.ReturnType != typeof(void)) il.Emit(OpCodes.Stobj, method.ReturnType);
        il.MarkLabel(end);
        il.Emit(OpCodes.Ret);
        caller.CreateDelegate<Action<nint>>()(0);
    }

    static string Name(Type type) =>
        type.HasElementType ? Name(type.GetElementType()) + "*"
        : type.IsGenericType ? $"{type.Name.Split('`')[0]}<{string.Join(',', type.GetGenericArguments().Select(Name))}>"
        : type.IsNested ? $"{Name(type.DeclaringType)}.{type.Name}" : type.Name;

    static void Main(string[] args)
    {
        int number = 0;
        foreach (MethodInfo method in Intrinsics())
        {
            string arguments = method.IsGenericMethod ? $"<{Name(method.GetGenericArguments()[0])}>" : "";
            string name = $"{Name(method.DeclaringType)}.{method.Name}{arguments}({string.Join(',', method.GetParameters().Select(it => Name(it.ParameterType)))})";
            if (!args.All(name.Contains)) continue;
            try { Compile(method, "CallerOf" + ++number); } catch (InvalidProgramException) { continue; }
            Console.WriteLine($"{number} {name}");
        }
    }
}
