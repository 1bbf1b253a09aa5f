// Vectors. Every method of the portable classes is called with the same operands on each JIT.
using System.Numerics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Intrinsics;

static unsafe class Vectors
{
    static readonly Type[] Lanes = [typeof(sbyte), typeof(byte), typeof(short), typeof(ushort), typeof(int), typeof(uint), typeof(long), typeof(ulong), typeof(float), typeof(double)];

    // .NET leaves some results of these open, and lets the others be approximate. None of them is one instruction.
    static readonly string[] Unspecified = ["Native", "Estimate", "Unsafe", "Sin", "Cos", "Exp", "Log", "Hypot", "Lerp", "Degrees", "Transform", "Normalize", "Sequence"];

    const int Slot = 64;
    static readonly byte* memory = (byte*)(((nint)Marshal.AllocHGlobal(67 * Slot) + 63) & ~63);
    static readonly Dictionary<(MethodInfo, int), Action<nint>> callers = new();

    static Type LaneOf(Type type) =>
        type.IsGenericType ? LaneOf(type.GetGenericArguments()[0]) : type.HasElementType ? type.GetElementType() : type.IsPrimitive || type.IsEnum ? type : typeof(float);

    static bool IsPlain(Type type) => type.IsPrimitive || type.IsEnum || type.IsPointer && type != typeof(void*) || !type.IsByRef && type.Name.StartsWith("Vector");

    static bool IsImmediate(ParameterInfo parameter) =>
        parameter.Name is "index" or "shiftCount" && parameter.ParameterType == typeof(int) || parameter.ParameterType.IsEnum
        || parameter.ParameterType == typeof(byte) && parameter.Name is not (null or "value" or "data" or "left" or "right" or ['e', ..]);

    static bool IsSpecified(MethodInfo method)
    {
        foreach (string word in Unspecified) if (method.Name.Contains(word)) return false;
        return true;
    }

    // Each argument comes from its own slot, but the one at `immediate`, which is a constant. The result goes in slot 0.
    static Action<nint> Caller(MethodInfo method, int immediate, int constant)
    {
        if (callers.TryGetValue((method, constant), out var known)) return known;
        var caller = new DynamicMethod("Call", null, [typeof(nint)], typeof(Vectors).Module, true);
        ILGenerator il = caller.GetILGenerator();
        if (method.ReturnType != typeof(void)) il.Emit(OpCodes.Ldarg_0);
        foreach (ParameterInfo parameter in method.GetParameters())
        {
            if (parameter.Position == immediate) { il.Emit(OpCodes.Ldc_I4, constant); continue; }
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ldc_I4, (parameter.Position + 1) * Slot);
            il.Emit(OpCodes.Add);
            // RyuJIT scales the short displacements of some AVX-512 instructions wrongly, so it must not see the sum.
            if (parameter.ParameterType.IsPointer) il.Emit(OpCodes.Call, ((Func<nint, nint>)Id).Method);
            else il.Emit(OpCodes.Ldobj, parameter.ParameterType);
        }
        il.Emit(OpCodes.Call, method);
        if (method.ReturnType != typeof(void)) il.Emit(OpCodes.Stobj, method.ReturnType);
        il.Emit(OpCodes.Ret);
        return callers[(method, constant)] = (Action<nint>)caller.CreateDelegate(typeof(Action<nint>));
    }

    // The same, but each vector is made of constants, which an optimiser can compute with.
    static Action<nint> CallerWithConstants(MethodInfo method, int immediate)
    {
        var caller = new DynamicMethod("CallWithConstants", null, [typeof(nint)], typeof(Vectors).Module, true);
        ILGenerator il = caller.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        foreach (ParameterInfo parameter in method.GetParameters())
        {
            if (parameter.Position == immediate) { il.Emit(OpCodes.Ldc_I4_1); continue; }
            byte* slot = memory + (parameter.Position + 1) * Slot;
            if (parameter.ParameterType.Name == "Vector3") *(int*)(slot + 12) = 0;
            if (parameter.ParameterType.Name == "Vector2") *(long*)(slot + 8) = 0;
            for (int at = 0; at < 16; at += 8) il.Emit(OpCodes.Ldc_I8, *(long*)(slot + at));
            il.Emit(OpCodes.Call, ((Func<long, long, Vector128<long>>)Vector128.Create).Method);
            LocalBuilder bits = il.DeclareLocal(typeof(Vector128<long>));
            il.Emit(OpCodes.Stloc, bits);
            il.Emit(OpCodes.Ldloca, bits);
            il.Emit(OpCodes.Ldobj, parameter.ParameterType);
        }
        il.Emit(OpCodes.Call, method);
        il.Emit(OpCodes.Stobj, method.ReturnType);
        il.Emit(OpCodes.Ret);
        return (Action<nint>)caller.CreateDelegate(typeof(Action<nint>));
    }

    static bool TakesConstants(MethodInfo method)
    {
        foreach (ParameterInfo parameter in method.GetParameters())
            if (parameter.ParameterType.Name is not ("Vector128`1" or "Vector2" or "Vector3" or "Vector4") && !parameter.ParameterType.IsPrimitive) return false;
        return method.ReturnType != typeof(void);
    }

    // The later trials take these.
    static readonly double[] EdgeFloats = [0.0, -0.0, double.NaN, 1.5, -1.5, double.PositiveInfinity, double.NegativeInfinity, 2147483648.0, 3e9, 4294967296.0, 9223372036854775808.0, 1e19, -3e9];
    static readonly int[] EdgeIntegers = [0, -1, int.MinValue, int.MaxValue, 1, 0x7F80, unchecked((int)0x80008080)];
    const int FirstEdgeTrial = 4, Trials = 10;

    static void Fill(byte* slot, Type lane, ref ulong random, int trial)
    {
        for (int at = 0; at < Slot; at += 4)
        {
            random = random * 6364136223846793005 + 1442695040888963407;
            int bits = (int)(random >> 32), small = bits % 5;
            // Half of these are zeros, so that both operands often are.
            double edge = EdgeFloats[(uint)bits % (bits < 0 ? 2 : EdgeFloats.Length)];
            if (trial >= FirstEdgeTrial && lane == typeof(float)) *(float*)(slot + at) = (float)edge;
            else if (trial >= FirstEdgeTrial && lane == typeof(double)) *(double*)(slot + (at & ~7)) = edge;
            else if (trial >= FirstEdgeTrial) *(int*)(slot + at) = EdgeIntegers[(uint)bits % EdgeIntegers.Length];
            else if (lane == typeof(float)) *(float*)(slot + at) = trial == 0 ? small : bits / 65536f;
            else if (lane == typeof(double)) *(double*)(slot + (at & ~7)) = trial == 0 ? small : bits / 256.0;
            else *(int*)(slot + at) = trial == 0 ? (at % 8 == 0 ? small & 3 : 0) : trial == 1 ? bits & 0x1F070F03 : bits;
        }
    }

    static void Exercise(MethodInfo method)
    {
        ParameterInfo[] parameters = method.GetParameters();
        int immediate = -1;
        foreach (ParameterInfo parameter in parameters)
        {
            if (!IsPlain(parameter.ParameterType)) return;
            if (IsImmediate(parameter)) immediate = parameter.Position;
        }
        if (!(IsPlain(method.ReturnType) || method.ReturnType == typeof(void) || method.Name is "DivRem" or "Widen")) return;
        Note(method.ToString());
        ulong random = 1;
        bool isMode = immediate >= 0 && parameters[immediate].ParameterType.IsEnum;
        for (int trial = 0; trial < Trials; trial++)
        {
            new Span<byte>(memory, Slot).Clear();
            foreach (ParameterInfo parameter in parameters) Fill(memory + (parameter.Position + 1) * Slot, LaneOf(parameter.ParameterType), ref random, trial);
            // In one trial an immediate is not a constant, and in another all operands are.
            bool isVariable = immediate >= 0 && !isMode && trial == 3;
            int constant = immediate < 0 || isVariable ? 0 : (trial == 0 ? 1 : 3) + (isMode ? 7 : 0);
            if (isVariable) *(int*)(memory + (immediate + 1) * Slot) = 1;
            bool folds = trial == FirstEdgeTrial && !isMode && TakesConstants(method);
            try { (folds ? CallerWithConstants(method, immediate) : Caller(method, isVariable ? -1 : immediate, constant))((nint)memory); }
            catch (Exception e) when (e is ArithmeticException or ArgumentException) { Note("threw"); continue; }
            Type lane = LaneOf(method.ReturnType == typeof(void) ? typeof(long) : method.ReturnType);
            for (int at = 0; at < (method.ReturnType == typeof(void) ? 3 * Slot : Slot); at += 8)
                if (lane == typeof(float)) { Note(*(float*)(memory + at)); Note(*(float*)(memory + at + 4)); }
                else if (lane == typeof(double)) Note(*(double*)(memory + at));
                else Note(*(long*)(memory + at));
        }
        bool isInstruction = method.DeclaringType.Namespace.StartsWith("System.Runtime.Intrinsics.");
        if (isInstruction && immediate >= 0 && parameters[immediate].ParameterType.Name != "FloatRoundingMode") NoteLimit(method, immediate);
    }

    // Only whether it throws: RyuJIT's CompareScalar fills the upper lanes too if its mode is "always true".
    static void NoteLimit(MethodInfo method, int immediate)
    {
        foreach (int constant in (int[])[15, 16, 31, 32, 255])
            try { Caller(method, immediate, constant)((nint)memory); Note("fits"); }
            catch (ArgumentOutOfRangeException) { Note("threw"); }
    }

    // All methods, for one in `share` of their lane types.
    internal static void ExerciseAll(Type type, int share, Predicate<MethodInfo> wanted)
    {
        MethodInfo[] methods = type.GetMethods(BindingFlags.Public | BindingFlags.Static | BindingFlags.DeclaredOnly);
        Array.Sort(methods, (a, b) => a.MetadataToken - b.MetadataToken);
        int turn = 0;
        foreach (MethodInfo method in methods)
        {
            if (!wanted(method)) continue;
            if (!method.IsGenericMethod) { if (turn++ % share == 0) Exercise(method); }
            else if (method.GetGenericArguments().Length == 1)
                foreach (Type lane in Lanes) if (turn++ % share == 0) Exercise(method.MakeGenericMethod(lane));
        }
    }

    internal static readonly int Share = Environment.GetEnvironmentVariable("CHECK_EVERY_VECTOR") == "1" ? 1 : 7;

    static void Portable(Type operations, Type vector)
    {
        ExerciseAll(operations, Share, IsSpecified);
        foreach (Type lane in vector == null ? [] : Lanes) ExerciseAll(vector.MakeGenericType(lane), Share == 1 ? 1 : 3, IsSpecified);
    }

    public static void Bits64() => Portable(typeof(Vector64), typeof(Vector64<>));
    public static void Bits128() => Portable(typeof(Vector128), typeof(Vector128<>));
    public static void Bits256() => Portable(typeof(Vector256), typeof(Vector256<>));
    public static void Bits512() => Portable(typeof(Vector512), typeof(Vector512<>));
    public static void Preferred() => Portable(typeof(Vector), typeof(Vector<>));
    public static void Geometric() { Portable(typeof(Vector2), null); Portable(typeof(Vector3), null); Portable(typeof(Vector4), null); }

    public static void ConstantShuffles()
    {
        var (bytes, ints) = (Id(Vector256<byte>.Indices + Vector256.Create((byte)100)), Id(Vector256.Create(1, 2, 3, 4, 5, 6, 7, 8)));
        Equal(Vector128.Create(4, 0, 1, 1), Vector128.Shuffle(ints.GetLower(), Vector128.Create(3, 4, 0, 0)));
        Equal(Vector256.Create(8, 1, 0, 5, 2, 6, 0, 4), Vector256.Shuffle(ints, Vector256.Create(7, 0, 8, 4, 1, 5, -1, 3)));
        Equal(Vector256.Create((byte)131), Vector256.Shuffle(bytes, Vector256.Create((byte)31)));
    }

    // The framework's comparisons look at the whole register that holds a short vector.
    public static void LanesBeyondShortVectors()
    {
        var (low, high) = (Id(new Vector4(5, 5, 5, 1)), Id(new Vector4(4, 4, 4, 9)));
        True(!Vector3.LessThanAny(low.AsVector3(), high.AsVector3()) || Environment.GetEnvironmentVariable("CHECK_STRICT") != "1");
        True(!Vector2.LessThanAny(low.AsVector2() * 1, high.AsVector2() * 2 - Id(Vector2.One) * 4) || Environment.GetEnvironmentVariable("CHECK_STRICT") != "1");
    }

    record struct Particle(Vector3 Position, float Mass, Vector2 Spin, string Name, Vector4 Colour);

    public static void InStructsAndAcrossCalls()
    {
        var particle = new Particle(new(1, 2, 3), 4, new(5, 6), "p", Vector4.One);
        var sum = Vector128<int>.Zero;
        for (int i = 0; i < 5; i++)
        {
            particle = particle with { Position = particle.Position * 2 + Vector3.UnitZ, Spin = -particle.Spin, Colour = particle.Colour + Id(Vector4.UnitW) };
            sum += Vector128.Create(Id(i), 1, 2, -i);
            Collect();
        }
        Equal(new Particle(new(32, 64, 127), 4, new(-5, -6), "p", new(1, 1, 1, 6)), particle);
        Equal(Vector128.Create(10, 5, 10, -10), sum);
    }

    public static void OverArrays()
    {
        var numbers = new int[67];
        for (int i = 0; i < numbers.Length; i++) numbers[i] = i * i;
        for (int i = 0; i + Vector<int>.Count <= 64; i += Vector<int>.Count) (new Vector<int>(numbers, i) + Vector<int>.One).CopyTo(numbers, i);
        Equal((63 * 63 + 1, 64 * 64, 40), (numbers[63], numbers[64], numbers.AsSpan().IndexOf(1601)));
        Throws<ArgumentOutOfRangeException>(() => Id(new Vector<int>(numbers, 66)));
        Throws<NullReferenceException>(() => Id(Vector128.LoadUnsafe(ref Unsafe.NullRef<int>())));
    }
}
