// Every method of the instruction sets up to AVX2 and AdvSimd. jit-core may decline the rarer ones, so this area runs
// only when it is named.
using System.Reflection;
using System.Runtime.Intrinsics.X86;

static class Hardware
{
    static void Sets(string architecture, params string[] names)
    {
        foreach (string name in names)
            foreach (string nested in (string[])["", "+X64", "+Arm64"])
            {
                Type type = typeof(object).Assembly.GetType("System.Runtime.Intrinsics." + architecture + "." + name + nested);
                if (type?.GetMethod("get_IsSupported", BindingFlags.Public | BindingFlags.Static)?.Invoke(null, null) is true)
                    Vectors.ExerciseAll(type, 1, method => !method.Name.StartsWith("Gather"));
            }
    }

    public static void Scalar() { Sets("X86", "X86Base", "Bmi1", "Bmi2", "Lzcnt", "Popcnt"); Sets("Arm", "ArmBase", "Crc32"); }
    public static void Bits128() { Sets("X86", "Sse", "Sse2", "Sse3", "Ssse3", "Sse41", "Sse42"); Sets("Arm", "AdvSimd"); }
    public static void Bits256() => Sets("X86", "Avx", "Avx2", "Fma");
    public static void Bits512()
    {
        foreach (Type set in (Type[])[typeof(Avx512F), typeof(Avx512BW), typeof(Avx512Vbmi)])
            if (set.GetMethod("get_IsSupported").Invoke(null, null) is true) Vectors.ExerciseAll(set, 1, method => method.GetParameters().Length == 2 && !method.Name.Contains("Scalar"));
    }

    public static void Cryptographic() { Sets("X86", "Aes", "Pclmulqdq", "Gfni"); Sets("Arm", "Aes"); }
}
