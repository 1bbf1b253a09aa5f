//! Vectors of integers: division and saturation.

use super::arithmetic::{Relation, Shift};
use super::shape::{Kind, Lane};
use super::vectors::Vectors;
use crate::ir::{Cond, InstBuilder, Throw, Value};

impl Vectors<'_> {
    /// Of `int` lanes on x64. A double holds their quotient closely enough for its integer part.
    pub fn divide(&mut self, x: Value, y: Value) -> Option<Value> {
        if !self.is_x64() || self.shape.lane != Lane::signed(4) {
            return self.op("Divide", &[x, y]);
        }
        let quotient = self.quotient(x, y)?;
        let [zero, minus_one, minimum] = [0, -1, i32::MIN.into()].map(|bits| self.repeated(bits));
        let by_zero = self.op("CompareEqual", &[y, zero])?;
        let extremes = [
            self.op("CompareEqual", &[x, minimum])?,
            self.op("CompareEqual", &[y, minus_one])?,
        ];
        let overflows = self.op("And", &extremes)?;
        let failures = [
            (self.reduce_mask(by_zero, false)?, Throw::DivideByZero),
            (self.reduce_mask(overflows, false)?, Throw::Overflow),
        ];
        let no = self.builder.int(0);
        for (fails, exception) in failures {
            self.builder.throw_if(Cond::Ne, fails, no, exception);
        }
        Some(quotient)
    }

    fn quotient(&mut self, x: Value, y: Value) -> Option<Value> {
        let size = self.shape.size;
        if size == self.target.widest_vector() {
            let mut halves = [x, y];
            for (quotient, upper) in halves.iter_mut().zip([false, true]) {
                let operands = [self.half(x, upper)?, self.half(y, upper)?];
                *quotient = self.sized(size / 2).quotient(operands[0], operands[1])?;
            }
            return self.joined(halves[0], halves[1]);
        }
        let ty = self.ty();
        let mut wide = self.sized(2 * size);
        let operands = [
            wide.op("ConvertToVector128Double", &[x])?,
            wide.op("ConvertToVector128Double", &[y])?,
        ];
        let mut doubles = wide.with(Lane::DOUBLE);
        let exact = doubles.op("Divide", &operands)?;
        doubles.named("ConvertToVector128Int32WithTruncation", &[exact], None, ty)
    }

    /// `x + y`, or else `x - y`, or the nearest value that a lane can hold.
    pub fn saturating(&mut self, adds: bool, x: Value, y: Value) -> Option<Value> {
        let (whole, wrapping) = if adds {
            ("AddSaturate", "Add")
        } else {
            ("SubtractSaturate", "Subtract")
        };
        let lane = self.shape.lane;
        if lane.is_float() {
            return self.op(wrapping, &[x, y]);
        }
        if let Some(result) = self.op(whole, &[x, y]) {
            return Some(result);
        }
        if lane.kind == Kind::Unsigned {
            let room = if adds { self.not(x)? } else { x };
            let step = self.extreme("Min", y, room)?;
            return self.op(wrapping, &[x, step]);
        }
        // A sum has overflowed if its sign is that of neither addend.
        let wrapped = self.op(wrapping, &[x, y])?;
        let [sum, addend] = if adds { [wrapped, x] } else { [x, wrapped] };
        let signs = [self.op("Xor", &[sum, addend])?, self.op("Xor", &[sum, y])?];
        let overflows = self.op("And", &signs)?;
        let overflows = self.sign_mask(overflows)?;
        let largest = self.repeated(!(-1 << (8 * lane.size - 1)));
        let is_negative = self.sign_mask(x)?;
        let limit = self.op("Xor", &[is_negative, largest])?;
        self.blend(overflows, limit, wrapped)
    }

    fn sign_mask(&mut self, x: Value) -> Option<Value> {
        let size = self.shape.lane.size;
        let count = self.builder.int(8 * size as i32 - 1);
        self.with(Lane::unsigned(size))
            .shift(Shift::Arithmetic, x, count)
    }

    /// Each lane, or the nearest value that a lane of half its size can hold.
    pub fn clamped_to_half(&mut self, x: Value) -> Option<Value> {
        let lane = self.shape.lane;
        let bits = 4 * lane.size - u32::from(lane.kind == Kind::Signed);
        let [least, most] = [-1 << bits, !(-1 << bits)].map(|limit| self.repeated(limit));
        match lane.kind {
            Kind::Float => Some(x),
            Kind::Unsigned => self.extreme("Min", x, most),
            Kind::Signed => {
                let raised = self.extreme("Max", x, least)?;
                self.extreme("Min", raised, most)
            }
        }
    }

    /// The minimum or maximum by absolute value. That of the lowest value counts as the largest.
    pub fn integer_by_magnitude(&mut self, is_max: bool, x: Value, y: Value) -> Option<Value> {
        let name = if is_max { "Max" } else { "Min" };
        let by_value = self.extreme(name, x, y)?;
        let sizes = [self.abs(x)?, self.abs(y)?];
        let [larger, smaller] = if is_max { sizes } else { [sizes[1], sizes[0]] };
        let takes_x = self.with(Lane::unsigned(self.shape.lane.size)).compare(
            Relation::Greater,
            larger,
            smaller,
        )?;
        let chosen = self.blend(takes_x, x, y)?;
        let is_tie = self.op("CompareEqual", &sizes)?;
        self.blend(is_tie, by_value, chosen)
    }
}
