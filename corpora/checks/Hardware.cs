// Every method of the instruction sets up to AVX-512 and AdvSimd. jit-core may decline the rarer ones, so this area runs
// only when it is named.
using System.Reflection;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.Arm;
using System.Runtime.Intrinsics.X86;

static class Hardware
{
    // Random indices would fault, and RyuJIT refuses a fused multiplication with a rounding mode.
    static bool IsExercised(MethodInfo method) => !method.Name.StartsWith("Gather") && !(method.Name.StartsWith("Fused") && method.GetParameters().Length == 4);

    static void Sets(string architecture, params string[] names)
    {
        foreach (string name in names)
            foreach (string nested in (string[])["", "+X64", "+Arm64", "+VL", "+V256", "+V512"])
            {
                Type type = typeof(object).Assembly.GetType("System.Runtime.Intrinsics." + architecture + "." + name + nested);
                if (type?.GetMethod("get_IsSupported", BindingFlags.Public | BindingFlags.Static)?.Invoke(null, null) is true)
                    Vectors.ExerciseAll(type, 1, IsExercised);
            }
    }

    public static void Scalar() { Sets("X86", "X86Base", "Bmi1", "Bmi2", "Lzcnt", "Popcnt"); Sets("Arm", "ArmBase", "Crc32"); }
    public static void Bits128() { Sets("X86", "Sse", "Sse2", "Sse3", "Ssse3", "Sse41", "Sse42"); Sets("Arm", "AdvSimd", "Dp", "Rdm"); }
    public static void Bits256() => Sets("X86", "Avx", "Avx2", "Fma");
    public static void Bits512() => Sets("X86", "Avx512F", "Avx512BW", "Avx512CD", "Avx512DQ", "Avx512Vbmi", "Avx512Vbmi2", "AvxVnni");

    public static unsafe void Gathers()
    {
        if (!Avx2.IsSupported) return;
        long* table = stackalloc long[16];
        for (int i = 0; i < 16; i++) table[i] = 0x0123456789ABCDEF * (i + 1);
        var (narrow, wide) = (Id(Vector256.Create(3, 0, -2, 7, 1, 1, 6, -4)), Id(Vector256.Create(5L, -1, 0, 2)));
        var mask = Id(Vector256.Create(-1, 0, 0, -1, int.MinValue, 1, -1, -1));
        foreach (object gathered in (object[])[
            Avx2.GatherVector256((int*)(table + 8), narrow, 4), Avx2.GatherVector128((int*)(table + 8), wide, 8),
            Avx2.GatherVector256(table + 8, narrow.GetLower(), 2), Avx2.GatherVector128((double*)(table + 8), wide.GetLower(), 1),
            Avx2.GatherMaskVector256(narrow, (int*)(table + 8), narrow, mask, Id<byte>(4)), Avx2.GatherMaskVector256(wide, table + 8, wide, mask.AsInt64(), 8),
            Avx2.GatherMaskVector128(narrow.GetUpper(), (int*)(table + 8), wide.GetLower(), mask.GetLower(), 8)])
            Note(gathered.ToString());
        Throws<ArgumentOutOfRangeException>(() => Id(Avx2.GatherVector256((int*)null, narrow, Id<byte>(3))));
    }

    public static unsafe void Tuples()
    {
        if (!AdvSimd.Arm64.IsSupported) return;
        byte* bytes = stackalloc byte[66];
        for (int i = 0; i < 66; i++) bytes[i] = (byte)i;
        var (first, second, third) = AdvSimd.Arm64.Load3xVector128AndUnzip(bytes + 1);
        for (int lane = 0; lane < 16; lane++) Equal((3 * lane + 1, 3 * lane + 2, 3 * lane + 3), (first.GetElement(lane), second.GetElement(lane), third.GetElement(lane)));
        AdvSimd.Arm64.StoreVectorAndZip(bytes + 1, (third, first, second, first));
        for (int lane = 0; lane < 16; lane++) Equal(0x03030303 * lane + 0x01020103, ((int*)(bytes + 1))[lane]);
        Equal((0, 65), (bytes[0], bytes[65]));
    }

    public static void Cryptographic() { Sets("X86", "Aes", "Pclmulqdq", "Gfni"); Sets("Arm", "Aes", "Sha1", "Sha256"); }
}
