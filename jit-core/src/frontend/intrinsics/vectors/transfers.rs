//! The methods of the instruction sets that use memory or can fault. Hints about alignment and
//! caching are dropped.

use jit_ee::CorInfoType;

use super::inputs::Input;
use crate::frontend::intrinsics::expander::Expander;
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::frontend::vector_types::lane_of_number;
use crate::ir::{Binary, Fence, Form, InstBuilder, Location, Machine, Op, Value};
use crate::simd::{Lane, Shape};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

impl Expander<'_, '_> {
    /// Gives the call's result, if it is one of these.
    pub fn platform_effect(
        &mut self,
        site: &Site,
        method: &str,
        inputs: &[Input],
    ) -> Option<Option<Operand>> {
        let at = inputs
            .first()
            .filter(|it| !it.is_vector && it.shape.size == 8)
            .map(|it| Location::at(it.value));
        let result = self.vector_types().shape_of(&site.signature.result);
        let value = match (method, inputs) {
            (
                "Pause" | "Yield" | "Prefetch0" | "Prefetch1" | "Prefetch2" | "PrefetchNonTemporal",
                _,
            ) => return Some(None),
            ("MemoryFence" | "LoadFence" | "StoreFence", _) => {
                self.code.effect(Op::Fence(Fence::Full), &[]);
                return Some(None);
            }
            ("DivRem", _) => return self.wide_division(site, inputs).map(Some),
            (_, [_, stored @ ..]) if method.starts_with("Store") => {
                return self.platform_store(method, at?, stored).map(|()| None);
            }
            (
                "LoadPairVector64"
                | "LoadPairVector128"
                | "LoadPairVector64NonTemporal"
                | "LoadPairVector128NonTemporal",
                [_],
            ) => {
                let Ok(Operand::Struct(pair)) = self.code.load_typed(at?, &site.signature.result)
                else {
                    return None;
                };
                return Some(Some(Operand::Struct(self.code.copied(&pair))));
            }
            ("DuplicateToVector64" | "DuplicateToVector128", [x]) => {
                self.vectors(result?).splat(x.value)?
            }
            ("LoadLow" | "LoadHigh", [vector, pointer]) => {
                let half = self.code.load(Location::at(pointer.value), MemTy::F64);
                let mut halves = self.vectors(Shape {
                    lane: Lane::DOUBLE,
                    ..vector.shape
                });
                halves.with_element(vector.value, (method == "LoadHigh").into(), half)?
            }
            ("LoadAndInsertScalar", [vector, index, pointer]) => {
                let index = self.lane_index(index, vector.shape)?;
                let element = self
                    .code
                    .load(Location::at(pointer.value), vector.shape.lane.mem());
                self.vectors(vector.shape)
                    .with_element(vector.value, index, element)?
            }
            _ if method.starts_with("Gather") => self.gather(inputs, result?)?,
            (_, [_]) => self.platform_load(site, method, at?, result?)?,
            _ => return None,
        };
        self.result_operand(site, value).map(Some)
    }

    /// A constant that is the index of a lane.
    pub fn lane_index(&self, index: &Input, shape: Shape) -> Option<u32> {
        let index = self.code.function.as_const(index.value)?;
        u32::try_from(index)
            .ok()
            .filter(|&index| index < shape.count())
    }

    fn platform_store(&mut self, method: &str, at: Location, stored: &[Input]) -> Option<()> {
        match (method, stored) {
            (
                "Store" | "StoreAligned" | "StoreAlignedNonTemporal" | "StoreNonTemporal",
                [value],
            )
            | ("StorePair" | "StorePairNonTemporal", [value, _]) => {
                for (input, offset) in stored.iter().zip([0, value.shape.size]) {
                    if input.is_vector {
                        self.vectors(input.shape)
                            .store(at.plus(offset), input.value)?;
                    } else {
                        self.code.store(at, input.shape.lane.mem(), input.value);
                    }
                }
            }
            ("StoreScalar" | "StoreSelectedScalar", [vector, index @ ..]) => {
                let index = index
                    .first()
                    .map_or(Some(0), |index| self.lane_index(index, vector.shape))?;
                let element = self.vectors(vector.shape).element(vector.value, index)?;
                self.code.store(at, vector.shape.lane.mem(), element);
            }
            ("StoreLow" | "StoreHigh", [vector]) => {
                let mut halves = self.vectors(Shape {
                    lane: Lane::DOUBLE,
                    ..vector.shape
                });
                let half = halves.element(vector.value, (method == "StoreHigh").into())?;
                self.code.store(at, MemTy::F64, half);
            }
            _ => return None,
        }
        Some(())
    }

    /// The methods that take only a pointer.
    fn platform_load(
        &mut self,
        site: &Site,
        method: &str,
        at: Location,
        result: Shape,
    ) -> Option<Value> {
        let lane = result.lane.mem();
        match method {
            "LoadScalarVector128" => {
                let element = self.code.load(at, lane);
                let zero = self.vectors(result).repeated(0);
                self.vectors(result).with_element(zero, 0, element)
            }
            "BroadcastScalarToVector128"
            | "BroadcastScalarToVector256"
            | "LoadAndDuplicateToVector128"
            | "LoadAndReplicateToVector64"
            | "LoadAndReplicateToVector128" => {
                let element = self.code.load(at, lane);
                self.vectors(result).splat(element)
            }
            "BroadcastVector128ToVector256"
            | "BroadcastVector128ToVector512"
            | "BroadcastVector256ToVector512" => {
                let part = if method.starts_with("BroadcastVector128") {
                    MemTy::V128
                } else {
                    MemTy::V256
                };
                let part = self.code.load(at, part);
                self.vectors(result).repeating(part)
            }
            _ if method.starts_with("ConvertToVector") => {
                let runtime = self.code.runtime();
                let pointer = runtime.param_class(&site.sig, &site.signature.params[0]);
                let narrow = lane_of_number(runtime, runtime.child_type(pointer).0)?;
                let lanes = match result.count() * narrow.size {
                    16 => self.code.load(at, MemTy::V128),
                    size => {
                        let bits = self.code.load(at, MemTy::int(size));
                        self.vectors(Shape { size: 16, ..result })
                            .with_first_lane(bits)?
                    }
                };
                self.vectors(Shape {
                    lane: narrow,
                    ..result
                })
                .op(method, &[lanes])
            }
            _ if method.starts_with("Load")
                && method.contains("Vector")
                && !method.contains("Scalar") =>
            {
                self.vectors(result).load(at)
            }
            _ => None,
        }
    }

    /// The methods' own bodies make a scale that is no constant into one.
    fn gather(&mut self, inputs: &[Input], result: Shape) -> Option<Value> {
        let (scale, operands) = inputs.split_last()?;
        let scale = self
            .code
            .function
            .as_const(scale.value)
            .filter(|scale| matches!(scale, 1 | 2 | 4 | 8))?;
        let mut vectors = self.vectors(result);
        let (operands, indices) = match operands {
            [base, indices] => (
                [
                    vectors.repeated(0),
                    base.value,
                    indices.value,
                    vectors.repeated(-1),
                ],
                indices,
            ),
            [others, base, indices, mask] => {
                ([others, base, indices, mask].map(|it| it.value), indices)
            }
            _ => return None,
        };
        vectors.gather(operands, indices.shape.lane, scale.ilog2() as u8)
    }

    /// `X86Base.DivRem`, whose result is a tuple.
    fn wide_division(&mut self, site: &Site, inputs: &[Input]) -> Option<Operand> {
        let (Type::Struct(tuple), [low, high, divisor]) = (&site.signature.result, inputs) else {
            return None;
        };
        let runtime = self.code.runtime();
        let element = runtime.get_type_for_primitive_numeric_class(
            runtime.get_type_instantiation_argument(tuple.class, 0),
        );
        let signed = matches!(
            element,
            CorInfoType::INT | CorInfoType::LONG | CorInfoType::NATIVEINT
        );
        let ty: Ty = self.code.ty(low.value);
        let divide = Op::Machine(Machine::new(0, Form::Divide { signed }));
        let quotient = self
            .code
            .emit(divide, ty, &[low.value, high.value, divisor.value]);
        let product = self.code.binary(Binary::Mul, quotient, divisor.value);
        let remainder = self.code.binary(Binary::Sub, low.value, product);
        let result = self.code.temporary(tuple);
        self.code.store(result.at(), MemTy::of(ty), quotient);
        self.code
            .store(result.at().plus(ty.size()), MemTy::of(ty), remainder);
        Some(Operand::Struct(result))
    }
}
