//! What the machine supports, answered as RyuJIT answers it, and the scalar hardware intrinsics.

use jit_ee::isa::{arm64, x64};
use jit_ee::{ClassHandle, CorInfoType, SigInfo};

use super::{Expansion, KEPT, gives};
use crate::import::Importer;
use crate::import::calls::Site;
use crate::ir::{Binary, Unary};
use crate::runtime::{MethodName, Type};
use crate::target::Arch;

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
fn classes<'a>(name: &MethodName<'a>) -> (&'a str, &'a str) {
    match name.enclosing {
        ["", _] => (name.class, ""),
        [outer, ""] => (outer, name.class),
        [nested, outer] => (outer, nested),
    }
}

impl Importer<'_, '_> {
    /// The flags describe the machine that the runtime is on. For another target, only its baseline
    /// is assumed.
    fn supports(&self, arch: Arch, set: u32) -> bool {
        let is_host = (arch == Arch::Arm64) == cfg!(target_arch = "aarch64");
        arch == self.c.target.arch
            && if is_host {
                self.c.flags.supports(set)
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

    pub(super) fn hardware_constant(
        &self,
        name: &MethodName,
        sig: &SigInfo,
        class: ClassHandle,
    ) -> Option<i32> {
        let runtime = self.c.runtime;
        let (outer, nested) = classes(name);
        let element = || {
            let kind = runtime
                .get_type_for_primitive_numeric_class(*runtime.instantiation(sig).0.first()?);
            (CorInfoType::BYTE..=CorInfoType::DOUBLE)
                .contains(&kind)
                .then(|| runtime.type_of(kind, ClassHandle::NULL).size())
        };
        let answer = match (name.namespace, name.method) {
            ("System.Runtime.Intrinsics.X86", "get_IsSupported") => {
                x64_set(outer, nested).is_some_and(|set| self.supports(Arch::X64, set))
            }
            ("System.Runtime.Intrinsics.Arm", "get_IsSupported") => {
                arm64_set(outer).is_some_and(|set| self.supports(Arch::Arm64, set))
            }
            ("System.Runtime.Intrinsics.Wasm", "get_IsSupported") => false,
            ("System.Runtime.Intrinsics" | "System.Numerics", "get_IsHardwareAccelerated") => {
                let any = self.supports(Arch::X64, x64::X86BASE)
                    || self.supports(Arch::Arm64, arm64::ADVSIMD);
                any && match name.class {
                    "Vector64" => self.c.target.arch == Arch::Arm64,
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

    pub(super) fn hardware_intrinsic(&mut self, site: &Site, name: &MethodName) -> Expansion {
        let (outer, nested) = classes(name);
        let supported = match name.namespace {
            "System.Runtime.Intrinsics.X86" => {
                x64_set(outer, nested).is_some_and(|set| self.supports(Arch::X64, set))
            }
            _ => arm64_set(outer).is_some_and(|set| self.supports(Arch::Arm64, set)),
        };
        if supported && let Some(result) = self.platform_intrinsic(site, name) {
            return Ok(Some(result));
        }
        let (true, Type::Scalar(result), Some(args)) = (
            supported,
            &site.signature.result,
            self.scalar_arguments(site),
        ) else {
            return KEPT;
        };
        let ty = result.ty();
        gives(match (outer, name.method, &args[..]) {
            ("Popcnt", "PopCount", &[x]) => self.count_bits(Unary::PopCount, x, ty),
            ("Lzcnt" | "ArmBase", "LeadingZeroCount", &[x]) => {
                self.count_bits(Unary::LeadingZeros, x, ty)
            }
            ("Bmi1", "TrailingZeroCount", &[x]) => self.count_bits(Unary::TrailingZeros, x, ty),
            ("Bmi1", "AndNot", &[x, y]) => {
                let inverse = self.c.unary(Unary::Not, ty, x);
                self.c.binary(Binary::And, inverse, y)
            }
            ("Bmi1", "ResetLowestSetBit" | "GetMaskUpToLowestSetBit", &[x]) => {
                let below = self.c.binary_with(Binary::Sub, x, 1);
                self.c.binary(
                    if name.method == "ResetLowestSetBit" {
                        Binary::And
                    } else {
                        Binary::Xor
                    },
                    x,
                    below,
                )
            }
            ("Bmi1", "ExtractLowestSetBit", &[x]) => {
                let negated = self.c.unary(Unary::Neg, ty, x);
                self.c.binary(Binary::And, x, negated)
            }
            ("Bmi2", "MultiplyNoFlags", &[x, y, ref low @ ..]) => {
                if let &[pointer] = low {
                    let product = self.c.binary(Binary::Mul, x, y);
                    self.c
                        .store(crate::build::Location::at(pointer), *result, product);
                }
                self.c.binary(Binary::UMulHigh, x, y)
            }
            ("ArmBase", "MultiplyHigh", &[x, y]) => self.c.binary(
                if site.sig.return_type() == CorInfoType::LONG {
                    Binary::MulHigh
                } else {
                    Binary::UMulHigh
                },
                x,
                y,
            ),
            _ => return KEPT,
        })
    }
}
