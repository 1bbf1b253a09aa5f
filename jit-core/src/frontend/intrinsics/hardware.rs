//! The scalar hardware intrinsics.

use jit_ee::CorInfoType;

use super::constants::classes;
use super::expander::{Expander, Expansion, KEPT, gives};
use crate::frontend::site::Site;
use crate::ir::{Binary, InstBuilder, Location, Unary};
use crate::stop::Result;
use crate::vm::{MethodName, Type};

impl Expander<'_, '_> {
    pub fn hardware_intrinsic(&mut self, site: &Site, name: &MethodName) -> Result<Expansion> {
        let (outer, _) = classes(name);
        if !self.constants().is_supported(name) {
            return KEPT;
        }
        if let Some(result) = self.platform_intrinsic(site, name) {
            return Ok(Expansion::Replaced(result));
        }
        let Type::Scalar(result) = &site.signature.result else {
            return KEPT;
        };
        let Some(args) = self.scalar_arguments(site) else {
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
                let inverse = self.code.unary(Unary::Not, ty, x);
                self.code.binary(Binary::And, inverse, y)
            }
            ("Bmi1", "ResetLowestSetBit" | "GetMaskUpToLowestSetBit", &[x]) => {
                let below = self.code.binary_with(Binary::Sub, x, 1);
                self.code.binary(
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
                let negated = self.code.unary(Unary::Neg, ty, x);
                self.code.binary(Binary::And, x, negated)
            }
            ("Bmi2", "MultiplyNoFlags", &[x, y, ref low @ ..]) => {
                if let &[pointer] = low {
                    let product = self.code.binary(Binary::Mul, x, y);
                    self.code.store(Location::at(pointer), *result, product);
                }
                self.code.binary(Binary::UMulHigh, x, y)
            }
            ("ArmBase", "MultiplyHigh", &[x, y]) => self.code.binary(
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
