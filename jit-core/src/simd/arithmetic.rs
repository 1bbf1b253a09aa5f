//! Arithmetic on vectors, where a target has no one instruction for every lane type.

use super::shape::{Kind, Lane};
use super::vectors::Vectors;
use crate::ir::{Binary, Cond, InstBuilder, Unary, Value};
use crate::types::Ty;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Greater,
    AtLeast,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Left,
    Logical,
    Arithmetic,
}

impl Vectors<'_> {
    fn sign_bits(&mut self) -> Value {
        self.repeated(1 << (8 * self.shape.lane.size - 1))
    }

    pub fn not(&mut self, x: Value) -> Option<Value> {
        let ones = self.repeated(-1);
        self.op("Not", &[x]).or_else(|| self.op("Xor", &[x, ones]))
    }

    /// `x & !y`
    pub fn and_not(&mut self, x: Value, y: Value) -> Option<Value> {
        self.op("BitwiseClear", &[x, y])
            .or_else(|| self.op("AndNot", &[y, x]))
    }

    pub fn select(&mut self, mask: Value, x: Value, y: Value) -> Option<Value> {
        /// The truth table of `a ? b : c`.
        const SELECT: u32 = 0xCA;
        let whole = self.op("BitwiseSelect", &[mask, x, y]);
        whole
            .or_else(|| self.op_with("TernaryLogic", &[mask, x, y], SELECT))
            .or_else(|| {
                let parts = [self.op("And", &[mask, x])?, self.and_not(y, mask)?];
                self.op("Or", &parts)
            })
    }

    /// [`Self::select`], for a mask whose lanes are all ones or all zeros.
    pub fn blend(&mut self, mask: Value, x: Value, y: Value) -> Option<Value> {
        if self.is_x64() && !self.target.avx512 {
            return self.op("BlendVariable", &[y, x, mask]);
        }
        self.select(mask, x, y)
    }

    pub fn negate(&mut self, x: Value) -> Option<Value> {
        let signs = self.sign_bits();
        let zero = self.repeated(0);
        let (name, args) = if self.shape.lane.is_float() {
            ("Xor", [x, signs])
        } else {
            ("Subtract", [zero, x])
        };
        self.op("Negate", &[x]).or_else(|| self.op(name, &args))
    }

    pub fn abs(&mut self, x: Value) -> Option<Value> {
        let lane = self.shape.lane;
        if lane.kind == Kind::Unsigned {
            return Some(x);
        }
        self.op("Abs", &[x]).or_else(|| {
            if lane.is_float() {
                let magnitude = self.repeated(!(-1 << (8 * lane.size - 1)));
                return self.op("And", &[x, magnitude]);
            }
            let negated = self.negate(x)?;
            self.extreme("Max", x, negated)
        })
    }

    /// `name` is `Min` or `Max`.
    pub fn extreme(&mut self, name: &str, x: Value, y: Value) -> Option<Value> {
        self.op(name, &[x, y]).or_else(|| {
            let greater = self.compare(Relation::Greater, x, y)?;
            if name == "Max" {
                self.blend(greater, x, y)
            } else {
                self.blend(greater, y, x)
            }
        })
    }

    /// x64 compares only signed integers, and only for "greater".
    pub fn compare(&mut self, relation: Relation, x: Value, y: Value) -> Option<Value> {
        let lane = self.shape.lane;
        if relation == Relation::Greater {
            return self.op("CompareGreaterThan", &[x, y]).or_else(|| {
                let signs = self.sign_bits();
                let biased = [self.op("Xor", &[x, signs])?, self.op("Xor", &[y, signs])?];
                self.with(Lane::signed(lane.size))
                    .op("CompareGreaterThan", &biased)
            });
        }
        self.op("CompareGreaterThanOrEqual", &[x, y])
            .or_else(|| match self.op("Max", &[x, y]) {
                Some(larger) => self.op("CompareEqual", &[larger, x]),
                None => self
                    .compare(Relation::Greater, y, x)
                    .and_then(|less| self.not(less)),
            })
    }

    /// Whether all lanes of a comparison's result are set, or else whether any is.
    pub fn reduce_mask(&mut self, mask: Value, all: bool) -> Option<Value> {
        let bits = if self.shape.size == 64 {
            self.top_bits(mask)?
        } else if self.is_x64() {
            self.with(Lane::BYTE).top_bits(mask)?
        } else {
            let name = if all { "MinPairwise" } else { "MaxPairwise" };
            let folded = if self.shape.size == 8 {
                mask
            } else {
                self.with(Lane::unsigned(4)).op(name, &[mask, mask])?
            };
            let low = self.reinterpret(folded, Ty::F64);
            self.builder.unary(Unary::Bitcast, Ty::I64, low)
        };
        let full = match self.shape.size {
            _ if !self.is_x64() => -1,
            64 => (u64::MAX >> (64 - self.shape.count())) as i64,
            size => (1 << size) - 1,
        };
        let expected = self
            .builder
            .function
            .constant(self.builder.ty(bits), if all { full } else { 0 });
        Some(
            self.builder
                .compare(if all { Cond::Eq } else { Cond::Ne }, bits, expected),
        )
    }

    pub fn all_equal(&mut self, x: Value, y: Value) -> Option<Value> {
        if self.shape.lane.is_float()
            || self.shape.size == 64
            || (!self.is_x64() && self.builder.function.as_const(y) != Some(0))
        {
            return self
                .op("CompareEqual", &[x, y])
                .and_then(|mask| self.reduce_mask(mask, true));
        }
        let difference = if self.builder.function.as_const(y) == Some(0) {
            x
        } else {
            self.op("Xor", &[x, y])?
        };
        self.named("TestZ", &[difference, difference], None, Ty::I32)
            .or_else(|| {
                self.reduce_mask(difference, false)
                    .map(|any| self.builder.binary_with(Binary::Xor, any, 1))
            })
    }

    pub fn multiply(&mut self, x: Value, y: Value) -> Option<Value> {
        let lane = self.shape.lane;
        if lane.is_float() || !self.is_x64() {
            return self.op("Multiply", &[x, y]);
        }
        match lane.size {
            // The even and the odd bytes are multiplied apart.
            1 => {
                let mut words = self.with(Lane::unsigned(2));
                let low = words.repeated(0xFF);
                let even = words
                    .op("MultiplyLow", &[x, y])
                    .and_then(|product| words.op("And", &[product, low]))?;
                let factors = [
                    words.op_with("ShiftRightLogical", &[x], 8)?,
                    words.and_not(y, low)?,
                ];
                let odd = words.op("MultiplyLow", &factors)?;
                words.op("Or", &[even, odd])
            }
            8 if !self.target.avx512 => {
                let [high_x, high_y] = [
                    self.op_with("ShiftRightLogical", &[x], 32)?,
                    self.op_with("ShiftRightLogical", &[y], 32)?,
                ];
                let mut product = |x, y| self.with(Lane::unsigned(4)).op("Multiply", &[x, y]);
                let low = product(x, y)?;
                let crossed = [product(high_x, y)?, product(x, high_y)?];
                let high = self
                    .op("Add", &crossed)
                    .and_then(|sum| self.op_with("ShiftLeftLogical", &[sum], 32))?;
                self.op("Add", &[low, high])
            }
            _ => self.op("MultiplyLow", &[x, y]),
        }
    }

    /// The lanes are unsigned. The count is an `I32`, taken modulo their width.
    pub fn shift(&mut self, shift: Shift, x: Value, count: Value) -> Option<Value> {
        let lane = self.shape.lane;
        let count = self
            .builder
            .binary_with(Binary::And, count, i64::from(8 * lane.size - 1));
        let shifted_constant = |this: &mut Self, op: Binary, bits: i64| {
            let bits = this.builder.function.constant(lane.mem().ty(), bits);
            let moved = this.builder.binary(op, bits, count);
            this.splat(moved)
        };
        if self.is_x64()
            && shift == Shift::Arithmetic
            && (lane.size == 1 || lane.size == 8 && !self.target.avx512)
        {
            // Flipping the moved sign bit and subtracting it extends it.
            let sign = shifted_constant(self, Binary::UShr, 1 << (8 * lane.size - 1))?;
            let flipped = self
                .shift(Shift::Logical, x, count)
                .and_then(|moved| self.op("Xor", &[moved, sign]))?;
            return self.op("Subtract", &[flipped, sign]);
        }
        if self.is_x64() && lane.size == 1 {
            let kept = shifted_constant(
                self,
                if shift == Shift::Left {
                    Binary::Shl
                } else {
                    Binary::UShr
                },
                0xFF,
            )?;
            let moved = self.with(Lane::unsigned(2)).shift(shift, x, count)?;
            return self.op("And", &[moved, kept]);
        }
        let name = [
            "ShiftLeftLogical",
            "ShiftRightLogical",
            "ShiftRightArithmetic",
        ][shift as usize];
        match self.builder.function.as_const(count) {
            Some(0) => Some(x),
            Some(count) => self.op_with(name, &[x], count as u32),
            None if self.is_x64() => {
                let count = self.with(Lane::unsigned(4)).named(
                    "ConvertScalarToVector128Int32",
                    &[count],
                    None,
                    Ty::V128,
                )?;
                self.op(name, &[x, count])
            }
            // arm64 shifts right by a negative count, of which it reads the low byte.
            None => {
                let count = if shift == Shift::Left {
                    count
                } else {
                    self.builder.unary(Unary::Neg, Ty::I32, count)
                };
                let counts = self.with(Lane::BYTE).splat(count)?;
                self.op(
                    if shift == Shift::Arithmetic {
                        "ShiftArithmetic"
                    } else {
                        "ShiftLogical"
                    },
                    &[x, counts],
                )
            }
        }
    }

    /// Floats are added in pairs, and then the pairs' sums, as the framework's own code does.
    pub fn sum(&mut self, mut x: Value) -> Option<Value> {
        let size = self.shape.size;
        let lane = self.shape.lane;
        if size > 16 {
            let halves = [self.half(x, false)?, self.half(x, true)?];
            let mut narrow = self.sized(size / 2);
            if !lane.is_float() {
                return narrow.op("Add", &halves).and_then(|sums| narrow.sum(sums));
            }
            let sums = [narrow.sum(halves[0])?, narrow.sum(halves[1])?];
            return Some(self.builder.binary(Binary::Add, sums[0], sums[1]));
        }
        if let Some(total) = (self.shape.count() >= 4)
            .then(|| self.op("AddAcross", &[x]))
            .flatten()
        {
            return self.element(total, 0);
        }
        for step in 0..self.shape.count().ilog2() {
            x = self.op("AddPairwise", &[x, x]).or_else(|| {
                let moved = self.op_with("ShiftRightLogical128BitLane", &[x], lane.size << step)?;
                self.op("Add", &[x, moved])
            })?;
        }
        self.element(x, 0)
    }

    /// The top bit of each lane, as an `I32`, or for 64 bytes as an `I64`.
    pub fn top_bits(&mut self, x: Value) -> Option<Value> {
        let size = self.shape.size;
        let lane = self.shape.lane;
        if self.is_x64() {
            let ty = if size == 64 { Ty::I64 } else { Ty::I32 };
            if let Some(bits) = self.named("MoveMask", &[x], None, ty) {
                return Some(bits);
            }
            let halves = if size == 32 {
                [self.half(x, false)?, self.half(x, true)?]
            } else {
                [x, self.repeated(0)]
            };
            let bytes = self.sized(16).op("PackSignedSaturate", &halves)?;
            return self
                .with(Lane::BYTE)
                .named("MoveMask", &[bytes], None, Ty::I32);
        }
        // Each negative lane becomes its bit, and the bits are added up.
        let mut lanes = self.with(Lane::unsigned(lane.size));
        let signs = lanes.op_with("ShiftRightArithmetic", &[x], 8 * lane.size - 1)?;
        let weights = lanes.constant(|index| 1 << (index % 8));
        let bits = lanes.op("And", &[signs, weights])?;
        let total = if lanes.shape.count() == 16 {
            let upper = lanes.op_with("ExtractVector128", &[bits, bits], 8)?;
            let pairs = lanes.op("ZipLow", &[bits, upper])?;
            lanes.with(Lane::unsigned(2)).sum(pairs)?
        } else {
            lanes.sum(bits)?
        };
        Some(self.builder.narrow(total))
    }
}
