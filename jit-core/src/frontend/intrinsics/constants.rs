//! The intrinsics whose value is known while compiling. The inliner's scan asks for these too.

use jit_ee::isa::{arm64, x64};
use jit_ee::{ClassHandle, CorInfoType, SigInfo, TypeCompare, class_flag};

use crate::compilation::Compilation;
use crate::target::Arch;
use crate::types::MemTy;
use crate::vm::MethodName;

#[derive(Clone, Copy)]
pub struct Constants<'a> {
    compilation: &'a Compilation<'a>,
}

pub fn certain(outcome: TypeCompare) -> Option<bool> {
    (outcome != TypeCompare::MAY).then_some(outcome == TypeCompare::MUST)
}

/// The instruction set of a class in `System.Runtime.Intrinsics.X86`, or of one nested in it.
fn x64_set(class: &str, nested: &str) -> Option<u32> {
    Some(match (class, nested) {
        ("X86Base" | "Sse" | "Sse2", _) => x64::X86BASE,
        ("Sse3" | "Ssse3" | "Sse41" | "Sse42" | "Popcnt", _) => x64::SSE42,
        ("Avx", _) => x64::AVX,
        ("Avx2" | "Bmi1" | "Bmi2" | "Fma" | "Lzcnt", _) => x64::AVX2,
        ("Avx512F" | "Avx512BW" | "Avx512CD" | "Avx512DQ", _) => x64::AVX512,
        ("Avx512Vbmi", _) => x64::AVX512V2,
        ("Avx512Vbmi2", _) => x64::AVX512V3,
        ("Avx10v1", _) => x64::AVX10V1,
        ("Avx10v2", _) => x64::AVX10V2,
        ("Aes" | "Pclmulqdq", "V256") => x64::AES_V256,
        ("Aes" | "Pclmulqdq", "V512") => x64::AES_V512,
        ("Aes" | "Pclmulqdq", _) => x64::AES,
        ("AvxVnni", _) => x64::AVXVNNI,
        ("AvxVnniInt8" | "AvxVnniInt16", "V512") => x64::AVXVNNIINT_V512,
        ("AvxVnniInt8" | "AvxVnniInt16", _) => x64::AVXVNNIINT,
        ("Gfni", "V256") => x64::GFNI_V256,
        ("Gfni", "V512") => x64::GFNI_V512,
        ("Gfni", _) => x64::GFNI,
        ("X86Serialize", _) => x64::X86SERIALIZE,
        _ => return None,
    })
}

fn arm64_set(class: &str) -> Option<u32> {
    Some(match class {
        "ArmBase" => arm64::ARMBASE,
        "AdvSimd" => arm64::ADVSIMD,
        "Aes" => arm64::AES,
        "Crc32" => arm64::CRC32,
        "Dp" => arm64::DP,
        "Rdm" => arm64::RDM,
        "Sha1" => arm64::SHA1,
        "Sha256" => arm64::SHA256,
        "Sve" => arm64::SVE,
        "Sve2" => arm64::SVE2,
        _ => return None,
    })
}

/// The outermost class, and the one nested directly in it.
pub fn classes<'a>(name: &MethodName<'a>) -> (&'a str, &'a str) {
    match name.enclosing {
        ["", _] => (name.class, ""),
        [outer, ""] => (outer, name.class),
        [nested, outer] => (outer, nested),
    }
}

impl<'a> Constants<'a> {
    pub fn new(compilation: &'a Compilation<'a>) -> Constants<'a> {
        Constants { compilation }
    }

    /// Whether the machine has the instruction set that the method belongs to.
    pub fn is_supported(&self, name: &MethodName) -> bool {
        let (outer, nested) = classes(name);
        match name.namespace {
            "System.Runtime.Intrinsics.X86" => {
                x64_set(outer, nested).is_some_and(|set| self.supports(Arch::X64, set))
            }
            "System.Runtime.Intrinsics.Arm" => {
                arm64_set(outer).is_some_and(|set| self.supports(Arch::Arm64, set))
            }
            _ => false,
        }
    }

    /// The value of an intrinsic without arguments that is a constant.
    pub fn constant_intrinsic(
        &self,
        name: &MethodName,
        sig: &SigInfo,
        class: ClassHandle,
    ) -> Option<i32> {
        let runtime = self.compilation.runtime();
        if sig.num_args != 0 || sig.has_this() {
            return None;
        }
        match (name.class, name.method) {
            ("RuntimeHelpers", "IsReferenceOrContainsReferences") => {
                let argument = *runtime.instantiation(sig).1.first()?;
                let attributes = runtime.get_class_attribs(argument);
                let holds_byrefs = attributes & class_flag::BYREF_LIKE != 0
                    && runtime.layout(argument).roots.is_some();
                Some(
                    (attributes & class_flag::CONTAINS_GC_PTR != 0
                        || holds_byrefs
                        || runtime.type_of_class(argument).is(MemTy::Ref))
                    .into(),
                )
            }
            ("Unsafe", "SizeOf") => Some(
                runtime
                    .type_of_class(*runtime.instantiation(sig).1.first()?)
                    .size() as i32,
            ),
            _ => self.hardware_constant(name, sig, class),
        }
    }

    /// The flags describe the machine that the runtime is on. For another target, only its baseline
    /// is assumed.
    pub fn supports(&self, arch: Arch, set: u32) -> bool {
        arch == self.compilation.target().arch
            && if self.compilation.runtime().is_native() {
                self.compilation.flags().supports(set)
            } else {
                matches!(set, arm64::ARMBASE | arm64::ADVSIMD)
            }
    }

    /// The widest vectors, in bytes, that the runtime wants used.
    fn preferred_vector_size(&self) -> u32 {
        let has = |set| self.supports(Arch::X64, set);
        let possible = if has(x64::AVX512) {
            64
        } else if has(x64::AVX2) {
            32
        } else {
            16
        };
        let limits = [
            (x64::VECTOR128, 16),
            (x64::VECTOR256, 32),
            (x64::VECTOR512, 64),
        ];
        limits
            .into_iter()
            .find(|limit| has(limit.0))
            .map_or(possible, |limit| possible.min(limit.1))
    }

    pub fn hardware_constant(
        &self,
        name: &MethodName,
        sig: &SigInfo,
        class: ClassHandle,
    ) -> Option<i32> {
        let runtime = self.compilation.runtime();
        let element = || {
            let kind = runtime
                .get_type_for_primitive_numeric_class(*runtime.instantiation(sig).0.first()?);
            (CorInfoType::BYTE..=CorInfoType::DOUBLE)
                .contains(&kind)
                .then(|| runtime.type_of(kind, ClassHandle::NULL).size())
        };
        let answer = match (name.namespace, name.method) {
            (
                "System.Runtime.Intrinsics.X86"
                | "System.Runtime.Intrinsics.Arm"
                | "System.Runtime.Intrinsics.Wasm",
                "get_IsSupported",
            ) => self.is_supported(name),
            ("System.Runtime.Intrinsics" | "System.Numerics", "get_IsHardwareAccelerated") => {
                let any = self.supports(Arch::X64, x64::X86BASE)
                    || self.supports(Arch::Arm64, arm64::ADVSIMD);
                any && match name.class {
                    "Vector64" => self.compilation.target().arch == Arch::Arm64,
                    "Vector256" => self.preferred_vector_size() >= 32,
                    "Vector512" => self.preferred_vector_size() >= 64,
                    _ => true,
                }
            }
            ("System.Runtime.Intrinsics" | "System.Numerics", "get_IsSupported")
                if name.class.ends_with("`1") =>
            {
                element().is_some()
            }
            ("System.Runtime.Intrinsics" | "System.Numerics", "get_Count")
                if name.class.ends_with("`1") =>
            {
                return element().map(|size| (runtime.get_class_size(class) / size) as i32);
            }
            _ => return None,
        };
        Some(answer.into())
    }

    pub fn same_type(&self, a: ClassHandle, b: ClassHandle) -> Option<bool> {
        certain(self.compilation.runtime().compare_types_for_equality(a, b))
    }

    /// A boolean property of `typeof(class)`.
    pub fn type_property(&self, getter: &str, class: ClassHandle) -> Option<bool> {
        let runtime = self.compilation.runtime();
        match getter {
            "get_IsValueType" => Some(runtime.is_value_class(class)),
            "get_IsByRefLike" => {
                Some(runtime.get_class_attribs(class) & class_flag::BYREF_LIKE != 0)
            }
            "get_IsEnum" | "get_IsActualEnum" => certain(runtime.is_enum(class)),
            "get_IsGenericType" => certain(runtime.is_generic_type(class)),
            "get_IsPrimitive" => {
                let is_number = (CorInfoType::BOOL..=CorInfoType::DOUBLE)
                    .contains(&runtime.get_type_for_primitive_value_class(class));
                if is_number {
                    certain(runtime.is_enum(class)).map(|is_enum| !is_enum)
                } else {
                    Some(false)
                }
            }
            _ => None,
        }
    }
}
