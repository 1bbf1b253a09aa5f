//! Arithmetic, comparisons and conversions, typed as in ECMA-335 III.1.5.

use jit_ee::Helper;
use jit_il::{Arithmetic, Il, Primitive};

use super::evaluator::Evaluator;
use crate::frontend::il_types::{binary_of, integer_shape};
use crate::frontend::operand::MISMATCH;
use crate::ir::{Binary, Cond, Effects, Guard, InstBuilder, Op, Throw, Unary, Value};
use crate::stop::Result;
use crate::types::Ty;

impl Evaluator<'_, '_, '_> {
    /// Two operands of one size. An `I32` beside a wider one is extended.
    pub fn pop_comparable(&mut self, signed: bool) -> Result<(Value, Value)> {
        let y = self.stack.pop_value()?;
        let x = self.stack.pop_value()?;
        match (self.code.ty(x), self.code.ty(y)) {
            (a, b) if a == b => Ok((x, y)),
            (a, b) if a.is_float() && b.is_float() => {
                Ok((self.code.coerce(x, Ty::F64)?, self.code.coerce(y, Ty::F64)?))
            }
            (a, b) if a.is_int() && b.is_int() => {
                Ok((self.code.widen(x, signed), self.code.widen(y, signed)))
            }
            _ => Err(MISMATCH),
        }
    }

    pub fn arithmetic(&mut self, op: Arithmetic) -> Result<Value> {
        let (op, signed) = binary_of(op);
        if op.is_shift() {
            let count = self.stack.pop_as(self.code, Ty::I32)?;
            let x = self.stack.pop_value()?;
            let x = self.code.integer(x)?;
            return Ok(self.code.binary(op, x, count));
        }
        let (x, y) = self.pop_comparable(signed)?;
        let ty = self.code.ty(x);
        if ty.is_float() {
            return match op {
                Binary::Add | Binary::Sub | Binary::Mul => Ok(self.code.binary(op, x, y)),
                Binary::Div => Ok(self.code.binary(Binary::FloatDiv, x, y)),
                Binary::Rem => {
                    let helper = if ty == Ty::F32 {
                        Helper::FLTREM
                    } else {
                        Helper::DBLREM
                    };
                    let remainder = self.code.call_helper(helper, &[x, y], ty, Effects::Pure);
                    self.code.guard_call(remainder, Guard::Operands);
                    Ok(remainder)
                }
                _ => Err(MISMATCH),
            };
        }
        let adds = matches!(op, Binary::Add | Binary::CheckedAdd | Binary::CheckedUAdd);
        let subtracts = matches!(op, Binary::Sub | Binary::CheckedSub | Binary::CheckedUSub);
        Ok(match (ty.is_gc(), self.code.ty(y).is_gc()) {
            (true, false) if adds || subtracts => {
                self.code.emit(Op::Binary(op), Ty::Byref, &[x, y])
            }
            (false, true) if adds => self.code.emit(Op::Binary(op), Ty::Byref, &[y, x]),
            (_, true) if subtracts => self.code.emit(Op::Binary(op), Ty::I64, &[x, y]),
            _ => {
                let x = self.code.integer(x)?;
                let y = self.code.integer(y)?;
                self.code.binary(op, x, y)
            }
        })
    }

    pub fn negate(&mut self, bitwise: bool) -> Result<Value> {
        let x = self.stack.pop_value()?;
        let x = if self.code.ty(x).is_float() && !bitwise {
            x
        } else {
            self.code.integer(x)?
        };
        Ok(self.code.unary(
            if bitwise { Unary::Not } else { Unary::Neg },
            self.code.ty(x),
            x,
        ))
    }

    pub fn convert(&mut self, to: Primitive) -> Result<Value> {
        let x = self.stack.pop_value()?;
        self.code.converted(x, to)
    }

    pub fn convert_unsigned_to_float(&mut self) -> Result<Value> {
        let x = self.stack.pop_value()?;
        if self.code.ty(x).is_float() {
            return self.code.coerce(x, Ty::F64);
        }
        // IL has no other way to ask for a single rounding to float.
        let narrowed = self
            .cursor
            .upcoming()
            .first()
            .is_some_and(|next| next.il == Il::Conv(Primitive::R4));
        let x = self.code.integer(x)?;
        Ok(self.code.unary(
            Unary::IntToFloat { signed: false },
            if narrowed { Ty::F32 } else { Ty::F64 },
            x,
        ))
    }

    pub fn convert_checked(&mut self, to: Primitive, from_signed: bool) -> Result<Value> {
        let x = self.stack.pop_value()?;
        let (bits, signed) = integer_shape(to);
        let (low, high): (i128, i128) = if signed {
            (-1 << (bits - 1), (1 << (bits - 1)) - 1)
        } else {
            (0, (1 << bits) - 1)
        };
        if self.code.ty(x).is_float() {
            let x = self.code.coerce(x, Ty::F64)?;
            let [below, above] = [low - 1, high + 1]
                .map(|limit| self.code.constant(Ty::F64, (limit as f64).to_bits() as i64));
            // One less than the least 64-bit integer rounds to that integer.
            self.code.throw_if(
                if to == Primitive::I8 {
                    Cond::ULt
                } else {
                    Cond::ULe
                },
                x,
                below,
                Throw::Overflow,
            );
            self.code.throw_if(Cond::Ge, x, above, Throw::Overflow);
            return self.code.converted(x, to);
        }
        let x = self.code.integer(x)?;
        let ty = self.code.ty(x);
        let width = 8 * ty.size();
        let greatest: i128 = (1 << (width - u32::from(from_signed))) - 1;
        if from_signed && signed && bits < width {
            let kept = self.code.unary(
                Unary::Extend {
                    bits: bits as u8,
                    signed,
                },
                ty,
                x,
            );
            self.code.throw_if(Cond::Ne, kept, x, Throw::Overflow);
        } else if high < greatest || from_signed && !signed {
            let limit = self.code.constant(ty, high.min(greatest) as i64);
            self.code.throw_if(Cond::UGt, x, limit, Throw::Overflow);
        }
        if bits == 64 {
            Ok(self.code.widen(x, from_signed))
        } else {
            self.code.converted(x, to)
        }
    }

    pub fn check_finite(&mut self) -> Result<Value> {
        let x = self.stack.pop_value()?;
        let ty = Some(self.code.ty(x))
            .filter(|ty| ty.is_float())
            .ok_or(MISMATCH)?;
        let magnitude = self.code.unary(Unary::Abs, ty, x);
        let infinity = if ty == Ty::F32 {
            f32::INFINITY.to_bits().into()
        } else {
            f64::INFINITY.to_bits() as i64
        };
        let infinity = self.code.constant(ty, infinity);
        self.code
            .throw_if(Cond::UGe, magnitude, infinity, Throw::Overflow);
        Ok(x)
    }
}
