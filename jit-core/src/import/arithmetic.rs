//! Arithmetic, comparisons and conversions, typed as in ECMA-335 III.1.5.

use jit_ee::Helper;
use jit_il::{Arithmetic, Comparison, Il, Primitive};

use super::instructions::memory_type;
use super::operand::MISMATCH;
use super::{Importer, Result};
use crate::ir::{Binary, Cond, Effects, Guard, Op, Throw, Ty, Unary, Value};

pub fn cond_of(comparison: Comparison) -> Cond {
    match comparison {
        Comparison::Eq => Cond::Eq,
        Comparison::Ge => Cond::Ge,
        Comparison::Gt => Cond::Gt,
        Comparison::Le => Cond::Le,
        Comparison::Lt => Cond::Lt,
        Comparison::NeUn => Cond::Ne,
        Comparison::GeUn => Cond::UGe,
        Comparison::GtUn => Cond::UGt,
        Comparison::LeUn => Cond::ULe,
        Comparison::LtUn => Cond::ULt,
    }
}

/// The operation, and whether it takes its operands as signed.
pub fn binary_of(op: Arithmetic) -> (Binary, bool) {
    match op {
        Arithmetic::Add => (Binary::Add, true),
        Arithmetic::Sub => (Binary::Sub, true),
        Arithmetic::Mul => (Binary::Mul, true),
        Arithmetic::Div => (Binary::Div, true),
        Arithmetic::DivUn => (Binary::UDiv, false),
        Arithmetic::Rem => (Binary::Rem, true),
        Arithmetic::RemUn => (Binary::URem, false),
        Arithmetic::And => (Binary::And, true),
        Arithmetic::Or => (Binary::Or, true),
        Arithmetic::Xor => (Binary::Xor, true),
        Arithmetic::Shl => (Binary::Shl, true),
        Arithmetic::Shr => (Binary::Shr, true),
        Arithmetic::ShrUn => (Binary::UShr, true),
        Arithmetic::AddOvf => (Binary::CheckedAdd, true),
        Arithmetic::AddOvfUn => (Binary::CheckedUAdd, false),
        Arithmetic::MulOvf => (Binary::CheckedMul, true),
        Arithmetic::MulOvfUn => (Binary::CheckedUMul, false),
        Arithmetic::SubOvf => (Binary::CheckedSub, true),
        Arithmetic::SubOvfUn => (Binary::CheckedUSub, false),
    }
}

/// The width in bits and the signedness of an integer type.
fn integer_shape(ty: Primitive) -> (u32, bool) {
    (
        8 * memory_type(ty).size(),
        matches!(
            ty,
            Primitive::I1 | Primitive::I2 | Primitive::I4 | Primitive::I8
        ),
    )
}

impl Importer<'_, '_> {
    /// Two operands of one size. An `I32` beside a wider one is extended.
    pub fn pop_comparable(&mut self, signed: bool) -> Result<(Value, Value)> {
        let (y, x) = (self.pop_value()?, self.pop_value()?);
        match (self.c.ty(x), self.c.ty(y)) {
            (a, b) if a == b => Ok((x, y)),
            (a, b) if a.is_float() && b.is_float() => {
                Ok((self.coerce(x, Ty::F64)?, self.coerce(y, Ty::F64)?))
            }
            (a, b) if a.is_int() && b.is_int() => {
                Ok((self.c.widen(x, signed), self.c.widen(y, signed)))
            }
            _ => Err(MISMATCH),
        }
    }

    /// An integer, or a pointer as an `I64`.
    fn integer(&mut self, value: Value) -> Result<Value> {
        if self.c.ty(value) == Ty::I32 {
            Ok(value)
        } else {
            self.coerce(value, Ty::I64)
        }
    }

    pub fn arithmetic(&mut self, op: Arithmetic) -> Result<Value> {
        let (op, signed) = binary_of(op);
        if op.is_shift() {
            let (count, x) = (self.pop_as(Ty::I32)?, self.pop_value()?);
            let x = self.integer(x)?;
            return Ok(self.c.binary(op, x, count));
        }
        let (x, y) = self.pop_comparable(signed)?;
        let ty = self.c.ty(x);
        if ty.is_float() {
            return match op {
                Binary::Add | Binary::Sub | Binary::Mul => Ok(self.c.binary(op, x, y)),
                Binary::Div => Ok(self.c.binary(Binary::FloatDiv, x, y)),
                Binary::Rem => {
                    let helper = if ty == Ty::F32 {
                        Helper::FLTREM
                    } else {
                        Helper::DBLREM
                    };
                    let remainder = self.c.call_helper(helper, &[x, y], ty, Effects::Pure);
                    self.c.guard_call(remainder, Guard::Operands);
                    Ok(remainder)
                }
                _ => Err(MISMATCH),
            };
        }
        let adds = matches!(op, Binary::Add | Binary::CheckedAdd | Binary::CheckedUAdd);
        let subtracts = matches!(op, Binary::Sub | Binary::CheckedSub | Binary::CheckedUSub);
        Ok(match (ty.is_gc(), self.c.ty(y).is_gc()) {
            (true, false) if adds || subtracts => self.c.emit(Op::Binary(op), Ty::Byref, &[x, y]),
            (false, true) if adds => self.c.emit(Op::Binary(op), Ty::Byref, &[y, x]),
            (_, true) if subtracts => self.c.emit(Op::Binary(op), Ty::I64, &[x, y]),
            _ => {
                let (x, y) = (self.integer(x)?, self.integer(y)?);
                self.c.binary(op, x, y)
            }
        })
    }

    pub fn negate(&mut self, bitwise: bool) -> Result<Value> {
        let x = self.pop_value()?;
        let x = if self.c.ty(x).is_float() && !bitwise {
            x
        } else {
            self.integer(x)?
        };
        Ok(self.c.unary(
            if bitwise { Unary::Not } else { Unary::Neg },
            self.c.ty(x),
            x,
        ))
    }

    pub fn convert(&mut self, to: Primitive) -> Result<Value> {
        let x = self.pop_value()?;
        self.converted(x, to)
    }

    /// A float saturates to 32 or 64 bits; a smaller integer is the low part of that.
    pub fn converted(&mut self, x: Value, to: Primitive) -> Result<Value> {
        let (stored, (bits, signed)) = (memory_type(to), integer_shape(to));
        let ty = stored.ty();
        let whole = match (self.c.ty(x).is_float(), ty.is_float()) {
            (true, true) => self.coerce(x, ty)?,
            (true, false) => self.c.unary(
                Unary::FloatToInt {
                    signed: signed || bits < 32,
                },
                ty,
                x,
            ),
            (false, true) => {
                let x = self.integer(x)?;
                self.c.unary(Unary::IntToFloat { signed: true }, ty, x)
            }
            (false, false) => {
                let x = self.integer(x)?;
                if bits == 64 {
                    self.c.widen(x, signed)
                } else {
                    self.c.narrow(x)
                }
            }
        };
        Ok(self.c.normalize(whole, stored))
    }

    pub fn convert_unsigned_to_float(&mut self) -> Result<Value> {
        let x = self.pop_value()?;
        if self.c.ty(x).is_float() {
            return self.coerce(x, Ty::F64);
        }
        // IL has no other way to ask for a single rounding to float.
        let narrowed = self
            .upcoming()
            .first()
            .is_some_and(|next| next.il == Il::Conv(Primitive::R4));
        let x = self.integer(x)?;
        Ok(self.c.unary(
            Unary::IntToFloat { signed: false },
            if narrowed { Ty::F32 } else { Ty::F64 },
            x,
        ))
    }

    pub fn convert_checked(&mut self, to: Primitive, from_signed: bool) -> Result<Value> {
        let x = self.pop_value()?;
        let (bits, signed) = integer_shape(to);
        let (low, high): (i128, i128) = if signed {
            (-1 << (bits - 1), (1 << (bits - 1)) - 1)
        } else {
            (0, (1 << bits) - 1)
        };
        if self.c.ty(x).is_float() {
            let x = self.coerce(x, Ty::F64)?;
            let [below, above] = [low - 1, high + 1].map(|limit| {
                self.c
                    .function
                    .constant(Ty::F64, (limit as f64).to_bits() as i64)
            });
            // One less than the least 64-bit integer rounds to that integer.
            self.c.throw_if(
                if to == Primitive::I8 {
                    Cond::ULt
                } else {
                    Cond::ULe
                },
                x,
                below,
                Throw::Overflow,
            );
            self.c.throw_if(Cond::Ge, x, above, Throw::Overflow);
            return self.converted(x, to);
        }
        let x = self.integer(x)?;
        let ty = self.c.ty(x);
        let width = 8 * ty.size();
        let greatest: i128 = (1 << (width - u32::from(from_signed))) - 1;
        if from_signed && signed && bits < width {
            let kept = self.c.unary(
                Unary::Extend {
                    bits: bits as u8,
                    signed,
                },
                ty,
                x,
            );
            self.c.throw_if(Cond::Ne, kept, x, Throw::Overflow);
        } else if high < greatest || from_signed && !signed {
            let limit = self.c.function.constant(ty, high.min(greatest) as i64);
            self.c.throw_if(Cond::UGt, x, limit, Throw::Overflow);
        }
        if bits == 64 {
            Ok(self.c.widen(x, from_signed))
        } else {
            self.converted(x, to)
        }
    }

    pub fn check_finite(&mut self) -> Result<Value> {
        let x = self.pop_value()?;
        let ty = Some(self.c.ty(x))
            .filter(|ty| ty.is_float())
            .ok_or(MISMATCH)?;
        let magnitude = self.c.unary(Unary::Abs, ty, x);
        let infinity = if ty == Ty::F32 {
            f32::INFINITY.to_bits().into()
        } else {
            f64::INFINITY.to_bits() as i64
        };
        let infinity = self.c.function.constant(ty, infinity);
        self.c
            .throw_if(Cond::UGe, magnitude, infinity, Throw::Overflow);
        Ok(x)
    }
}
