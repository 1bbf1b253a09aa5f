//! Scalar math and bit manipulation that the target has an instruction for.

use jit_ee::CorInfoType;
use jit_il::Primitive;

use super::expander::{Expander, Expansion, KEPT, gives};
use crate::frontend::site::Site;
use crate::ir::{Binary, InstBuilder, Op, Unary, Value};
use crate::simd::{Extreme, Lane, Shape};
use crate::stop::Result;
use crate::target::Arch;
use crate::types::{MemTy, Ty};
use crate::vm::{MethodName, Type};

impl Expander<'_, '_> {
    pub fn math_intrinsic(&mut self, site: &Site, name: &MethodName) -> Result<Expansion> {
        let (Type::Scalar(result), Some(args)) =
            (&site.signature.result, self.scalar_arguments(site))
        else {
            return KEPT;
        };
        let ty = result.ty();
        let target = self.code.target();
        let arm64 = target.arch == Arch::Arm64;
        let rounds = ty.is_float() && (target.sse42 || arm64);
        let modern = target.avx2 || arm64;
        if let (&[x, y], true) = (&args[..], ty.is_float() && modern) {
            return self
                .float_extreme(name.method, *result, x, y)
                .map_or(KEPT, gives);
        }
        let unary = match (name.method, &args[..]) {
            ("Sqrt", [_]) if ty.is_float() => Unary::Sqrt,
            ("Abs", [_]) if ty.is_float() => Unary::Abs,
            ("Floor", [_]) if rounds => Unary::Floor,
            ("Ceiling", [_]) if rounds => Unary::Ceiling,
            ("Truncate", [_]) if rounds => Unary::RoundToZero,
            ("Round", [_]) if rounds => Unary::RoundToEven,
            (
                "DoubleToInt64Bits" | "Int64BitsToDouble" | "SingleToInt32Bits"
                | "Int32BitsToSingle" | "DoubleToUInt64Bits" | "UInt64BitsToDouble"
                | "SingleToUInt32Bits" | "UInt32BitsToSingle",
                [_],
            ) => Unary::Bitcast,
            ("ReverseEndianness", [_]) if matches!(result, MemTy::I32 | MemTy::I64) => {
                Unary::ByteSwap
            }
            ("ReverseEndianness", &[x]) if result.size() == 2 => {
                let swapped = self.code.unary(Unary::ByteSwap, ty, x);
                return gives(self.code.binary_with(
                    if *result == MemTy::I16 {
                        Binary::Shr
                    } else {
                        Binary::UShr
                    },
                    swapped,
                    16,
                ));
            }
            ("PopCount", &[x]) if target.sse42 || arm64 => {
                return gives(self.count_bits(Unary::PopCount, x, ty));
            }
            ("LeadingZeroCount", &[x]) if modern && name.class == "BitOperations" => {
                return gives(self.count_bits(Unary::LeadingZeros, x, ty));
            }
            ("TrailingZeroCount", &[x]) if modern => {
                return gives(self.count_bits(Unary::TrailingZeros, x, ty));
            }
            ("Log2", &[x]) if modern && name.class == "BitOperations" => {
                let nonzero = self.code.binary_with(Binary::Or, x, 1);
                let zeros = self.count_bits(Unary::LeadingZeros, nonzero, ty);
                return gives(self.code.binary_with(
                    Binary::Xor,
                    zeros,
                    i64::from(8 * self.code.ty(x).size() - 1),
                ));
            }
            ("RotateLeft", &[x, count]) => {
                return gives(self.code.binary(Binary::RotateLeft, x, count));
            }
            ("RotateRight", &[x, count]) => {
                return gives(self.code.binary(Binary::RotateRight, x, count));
            }
            ("FusedMultiplyAdd" | "MultiplyAddEstimate", [_, _, _]) if modern => {
                return gives(self.code.emit(Op::MulAdd, ty, &args));
            }
            ("MultiplyAddEstimate", &[x, y, z]) => {
                let product = self.code.binary(Binary::Mul, x, y);
                return gives(self.code.binary(Binary::Add, product, z));
            }
            // These may be approximate, and so may be exact.
            ("ReciprocalEstimate" | "ReciprocalSqrtEstimate", &[x]) => {
                let divisor = if name.method == "ReciprocalEstimate" {
                    x
                } else {
                    self.code.unary(Unary::Sqrt, ty, x)
                };
                let one = self.code.int(1);
                let one = self.code.unary(Unary::IntToFloat { signed: true }, ty, one);
                return gives(self.code.binary(Binary::FloatDiv, one, divisor));
            }
            // What a value that is out of range gives is left open by the second.
            ("ConvertToIntegerNative", &[x]) if ty.is_int() => {
                let unsigned = matches!(
                    site.sig.return_type(),
                    CorInfoType::UINT | CorInfoType::ULONG | CorInfoType::NATIVEUINT
                );
                let whole = match (ty, unsigned) {
                    (Ty::I32, false) => Primitive::I4,
                    (Ty::I32, true) => Primitive::U4,
                    (_, false) => Primitive::I8,
                    (_, true) => Primitive::U8,
                };
                let converted = self.code.converted(x, whole)?;
                return gives(self.code.normalize(converted, *result));
            }
            _ => return KEPT,
        };
        gives(self.code.unary(unary, ty, args[0]))
    }

    /// `Min` and `Max` with any of their suffixes, without branches, in the first lane of a vector.
    fn float_extreme(&mut self, method: &str, ty: MemTy, x: Value, y: Value) -> Option<Value> {
        let native = method.strip_suffix("Native");
        let extreme = Extreme::named(native.unwrap_or(method))?;
        // The framework's own code folds.
        if [x, y]
            .iter()
            .all(|&it| self.code.function.as_const(it).is_some())
            || !self.code.optimize()
        {
            return None;
        }
        let mut vectors = self.vectors(Shape {
            size: 16,
            lane: Lane::of(ty),
        });
        let [x, y] = [x, y].map(|it| match vectors.builder.function.as_const(it) {
            Some(bits) => Some(vectors.repeated(bits)),
            None => vectors.with_first_lane(it),
        });
        let result = match native {
            Some(name) => vectors.extreme(name, x?, y?)?,
            None => vectors.float_extreme(extreme, x?, y?)?,
        };
        vectors.element(result, 0)
    }

    pub fn count_bits(&mut self, op: Unary, x: Value, result: Ty) -> Value {
        let count = self.code.unary(op, self.code.ty(x), x);
        if result == Ty::I32 {
            self.code.narrow(count)
        } else {
            self.code.widen(count, false)
        }
    }
}
