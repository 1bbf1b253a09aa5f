//! Conversions between scalars, and the addresses of elements.

use jit_il::Primitive;

use super::state::Emitter;
use crate::frontend::il_types::{integer_shape, memory_type};
use crate::frontend::operand::{MISMATCH, Operand};
use crate::ir::{Binary, Cond, Guard, InstBuilder, Location, MemoryKind, Op, Throw, Unary, Value};
use crate::stop::Result;
use crate::types::Ty;
use crate::vm::Type;

impl Emitter<'_> {
    /// An integer or pointer, as 64 bits.
    pub fn pointer(&mut self, value: Value) -> Result<Value> {
        if self.ty(value).is_int() {
            Ok(self.widen(value, true))
        } else {
            Err(MISMATCH)
        }
    }

    /// The implicit conversions of ECMA-335 III.1.6.
    pub fn coerce(&mut self, value: Value, to: Ty) -> Result<Value> {
        match self.ty(value) {
            from if from == to => Ok(value),
            from if from.is_float() && to.is_float() => {
                Ok(self.unary(Unary::FloatResize, to, value))
            }
            from if !from.is_int() || !to.is_int() => Err(MISMATCH),
            _ if to == Ty::I32 => Ok(self.narrow(value)),
            _ => {
                let word = self.widen(value, true);
                Ok(if self.ty(word) == to {
                    word
                } else {
                    self.unary(Unary::Retype, to, word)
                })
            }
        }
    }

    /// The operand as a variable of `ty` would give it back.
    pub fn assignable(&mut self, operand: Operand, ty: &Type) -> Result<Operand> {
        match (operand, ty) {
            (Operand::Scalar(value, fact), &Type::Scalar(ty)) => {
                let value = self.coerce(value, ty.ty())?;
                Ok(Operand::Scalar(self.normalize(value, ty), fact))
            }
            (Operand::Struct(value), Type::Struct(layout)) if value.layout.size == layout.size => {
                Ok(Operand::Struct(value))
            }
            _ => Err(MISMATCH),
        }
    }

    /// An integer, or a pointer as an `I64`.
    pub fn integer(&mut self, value: Value) -> Result<Value> {
        if self.ty(value) == Ty::I32 {
            Ok(value)
        } else {
            self.coerce(value, Ty::I64)
        }
    }

    /// A float saturates to 32 or 64 bits; a smaller integer is the low part of that.
    pub fn converted(&mut self, x: Value, to: Primitive) -> Result<Value> {
        let stored = memory_type(to);
        let (bits, signed) = integer_shape(to);
        let ty = stored.ty();
        let whole = match (self.ty(x).is_float(), ty.is_float()) {
            (true, true) => self.coerce(x, ty)?,
            (true, false) => self.unary(
                Unary::FloatToInt {
                    signed: signed || bits < 32,
                },
                ty,
                x,
            ),
            (false, true) => {
                let x = self.integer(x)?;
                self.unary(Unary::IntToFloat { signed: true }, ty, x)
            }
            (false, false) => {
                let x = self.integer(x)?;
                if bits == 64 {
                    self.widen(x, signed)
                } else {
                    self.narrow(x)
                }
            }
        };
        Ok(self.normalize(whole, stored))
    }

    /// Checks the index, which may be of either size. Gives it as an `I64`, and the check.
    pub fn checked_index(&mut self, index: Value, length: Value) -> Result<(Value, Guard)> {
        let length = match self.ty(index) {
            Ty::I32 => length,
            Ty::I64 => self.widen(length, false),
            _ => return Err(MISMATCH),
        };
        let guard = self.throw_if(Cond::UGe, index, length, Throw::IndexOutOfRange);
        Ok((self.widen(index, false), guard))
    }

    /// `pointer + index * size`, for an `I64` index.
    pub fn indexed(&mut self, pointer: Value, index: Value, size: u32, guard: Guard) -> Value {
        let offset = self.binary_with(Binary::Mul, index, size.into());
        self.emit_guarded(
            Op::Binary(Binary::Add),
            Ty::Byref,
            &[pointer, offset],
            guard,
        )
    }

    pub fn element(
        &mut self,
        object: Value,
        index: Value,
        size: u32,
        data_offset: u32,
    ) -> Result<Location> {
        let length = self.length(object);
        let (index, guard) = self.checked_index(index, length)?;
        Ok(Location::known(self.indexed(object, index, size, guard))
            .guarded_by(guard)
            .plus(data_offset)
            .within(MemoryKind::Element))
    }
}
