//! Vectors of floats: the minima, maxima and conversions that .NET defines for every input, and
//! x64 does not.

use super::arithmetic::Relation;
use super::shape::{Kind, Lane};
use super::vectors::Vectors;
use crate::ir::Value;

/// One of IEEE 754's eight operations, from `minimum` to `maximumMagnitudeNumber`.
#[derive(Clone, Copy)]
pub struct Extreme {
    is_max: bool,
    by_magnitude: bool,
    /// A number wins against a NaN.
    prefers_number: bool,
}

impl Extreme {
    /// By the name of the framework's method.
    pub fn named(method: &str) -> Option<Extreme> {
        let (end, rest) = method.split_at_checked(3)?;
        let is_known = matches!(end, "Min" | "Max")
            && matches!(rest, "" | "Number" | "Magnitude" | "MagnitudeNumber");
        is_known.then(|| Extreme {
            is_max: end == "Max",
            by_magnitude: rest.starts_with("Magnitude"),
            prefers_number: rest.ends_with("Number"),
        })
    }
}

impl Vectors<'_> {
    /// All lanes have this value.
    pub fn repeated_float(&mut self, value: f64) -> Value {
        match self.shape.lane.size {
            4 => self.repeated((value as f32).to_bits().into()),
            _ => self.repeated(value.to_bits() as i64),
        }
    }

    fn is_nan(&mut self, x: Value) -> Option<Value> {
        self.op("CompareUnordered", &[x, x]).or_else(|| {
            let is_number = self.op("CompareEqual", &[x, x])?;
            self.not(is_number)
        })
    }

    /// Whether it is a constant with neither a zero nor a NaN in it.
    fn is_ordinary(&self, x: Value) -> bool {
        let is_ordinary = |&bits: &u64| match self.shape.lane.size {
            4 => f32::from_bits(bits as u32).abs() > 0.0,
            _ => f64::from_bits(bits).abs() > 0.0,
        };
        self.known_lanes(x)
            .is_some_and(|lanes| lanes.iter().all(is_ordinary))
    }

    pub fn float_extreme(&mut self, extreme: Extreme, x: Value, y: Value) -> Option<Value> {
        let name = if extreme.is_max { "Max" } else { "Min" };
        if !self.is_x64() && !extreme.by_magnitude {
            let of_numbers = if extreme.is_max {
                "MaxNumber"
            } else {
                "MinNumber"
            };
            return self.op(
                if extreme.prefers_number {
                    of_numbers
                } else {
                    name
                },
                &[x, y],
            );
        }
        // x64's instructions give their second operand if the two are equal or unordered.
        let known = [[x, y], [y, x]]
            .into_iter()
            .find(|pair| self.is_ordinary(pair[1]));
        if let Some([other, constant]) = known.filter(|_| !extreme.by_magnitude) {
            let operands = if extreme.prefers_number {
                [other, constant]
            } else {
                [constant, other]
            };
            return self.op(name, &operands);
        }
        let (chosen, compared) = if extreme.by_magnitude {
            let sizes = [self.abs(x)?, self.abs(y)?];
            let [larger, smaller] = if extreme.is_max {
                sizes
            } else {
                [sizes[1], sizes[0]]
            };
            let takes_x = self.compare(Relation::Greater, larger, smaller)?;
            (self.blend(takes_x, x, y)?, sizes)
        } else {
            (self.op(name, &[x, y])?, [x, y])
        };
        // Lanes that compare equal differ at most in their signs.
        let is_tie = self.op("CompareEqual", &compared)?;
        let signed = if extreme.is_max {
            let cleared = self.and_not(is_tie, x)?;
            self.and_not(chosen, cleared)?
        } else {
            let set = self.op("And", &[is_tie, x])?;
            self.op("Or", &[chosen, set])?
        };
        let takes_x = self.is_nan(if extreme.prefers_number { y } else { x })?;
        self.blend(takes_x, x, signed)
    }

    /// To integers of the lanes' size, towards zero. With `saturates`, NaN gives 0 and a value that
    /// is out of range the nearest integer; without, they give whatever the machine makes of them.
    pub fn truncated(&mut self, x: Value, kind: Kind, saturates: bool) -> Option<Value> {
        let signed = kind == Kind::Signed;
        if !self.is_x64() {
            return self.op(
                if signed {
                    "ConvertToInt32RoundToZero"
                } else {
                    "ConvertToUInt32RoundToZero"
                },
                &[x],
            );
        }
        let bits = 8 * self.shape.lane.size as i32;
        let name = match (signed, bits) {
            (true, 32) => "ConvertToVector128Int32WithTruncation",
            (true, _) => "ConvertToVector128Int64WithTruncation",
            (false, 32) => "ConvertToVector128UInt32WithTruncation",
            (false, _) => "ConvertToVector128UInt64WithTruncation",
        };
        if !saturates && let Some(native) = self.op(name, &[x]) {
            return Some(native);
        }
        if !signed {
            let zero = self.repeated(0);
            let positive = self.op("Max", &[x, zero])?;
            return self
                .op(name, &[positive])
                .or_else(|| self.unsigned_in_two_ranges(positive));
        }
        // Out of range the machine gives the minimum, whose complement is the maximum.
        let limit = self.repeated_float(2f64.powi(bits - 1));
        let is_too_large = self.compare(Relation::AtLeast, x, limit)?;
        let is_number = self.op("CompareEqual", &[x, x])?;
        let number = self.op("And", &[x, is_number])?;
        let converted = self.op(name, &[number])?;
        self.op("Xor", &[converted, is_too_large])
    }

    /// Of singles that are not negative, without AVX-512.
    fn unsigned_in_two_ranges(&mut self, x: Value) -> Option<Value> {
        if self.shape.lane.size != 4 {
            return None;
        }
        let middle = self.repeated_float(2f64.powi(31));
        let excess = self.op("Subtract", &[x, middle])?;
        let low = self.op("ConvertToVector128Int32WithTruncation", &[x])?;
        let high = self.op("ConvertToVector128Int32WithTruncation", &[excess])?;
        let is_too_large = self.compare(Relation::AtLeast, excess, middle)?;
        let is_high = self
            .with(Lane::unsigned(4))
            .op_with("ShiftRightArithmetic", &[low], 31)?;
        let upper_range = self.op("And", &[high, is_high])?;
        let in_range = self.op("Or", &[low, upper_range])?;
        self.op("Or", &[in_range, is_too_large])
    }

    /// To floats of the lanes' size.
    pub fn converted_to_floats(&mut self, x: Value) -> Option<Value> {
        let name = match (self.is_x64(), self.shape.lane.size) {
            (true, 4) => "ConvertToVector128Single",
            (true, _) => "ConvertToVector128Double",
            (false, 4) => "ConvertToSingle",
            (false, _) => "ConvertToDouble",
        };
        self.op(name, &[x])
    }
}
