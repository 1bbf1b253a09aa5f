//! The IL stack.

use jit_ee::{ClassHandle, MethodHandle, ModuleHandle};

use super::struct_value::{Hold, StructValue};
use super::{Importer, Result};
use crate::compilation::Stop;
use crate::ir::{Slot, Ty, Unary, Value};
use crate::runtime::Type;

pub const MISMATCH: Stop = Stop::Invalid("an operand has the wrong type");

#[derive(Clone, Debug)]
pub enum Operand {
    Scalar(Value, Fact),
    Struct(StructValue),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand::Scalar(value, Fact::None)
    }
}

impl Operand {
    pub fn value(&self) -> Result<Value> {
        match *self {
            Operand::Scalar(value, _) => Ok(value),
            Operand::Struct(_) => Err(MISMATCH),
        }
    }

    pub fn fact(&self) -> Fact {
        match *self {
            Operand::Scalar(_, fact) => fact,
            Operand::Struct(_) => Fact::None,
        }
    }

    /// The operand as one of several that refer to the same struct.
    pub fn shared(&self) -> Operand {
        match self {
            Operand::Struct(it) if it.hold == Hold::Owned => {
                Operand::Struct(it.held(Hold::Variable))
            }
            _ => self.clone(),
        }
    }
}

/// What is known of a scalar on this path. It is not a property of the SSA value, since a cast
/// makes no new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    None,
    /// Null, or an instance of the class; with `exact`, not of a subclass. The class may be a
    /// shared instantiation.
    Object {
        class: ClassHandle,
        exact: bool,
    },
    Literal {
        module: ModuleHandle,
        token: u32,
    },
    /// The `RuntimeType` of this handle. The class is null if only the running program knows it.
    Type {
        handle: Value,
        class: ClassHandle,
    },
    /// The result of `ldftn`.
    Function(MethodHandle),
}

impl Fact {
    pub fn declared(class: ClassHandle) -> Fact {
        if class.is_null() {
            Fact::None
        } else {
            Fact::Object {
                class,
                exact: false,
            }
        }
    }
}

impl Importer<'_, '_> {
    pub fn push(&mut self, operand: impl Into<Operand>) {
        self.stack.push(operand.into());
    }

    pub fn pop(&mut self) -> Result<Operand> {
        self.stack.pop().ok_or(Stop::Invalid("the stack is empty"))
    }

    pub fn pop_value(&mut self) -> Result<Value> {
        self.pop()?.value()
    }

    pub fn pop_as(&mut self, ty: Ty) -> Result<Value> {
        let value = self.pop_value()?;
        self.coerce(value, ty)
    }

    pub fn pop_pointer(&mut self) -> Result<Value> {
        let value = self.pop_value()?;
        self.pointer(value)
    }

    /// An integer or pointer, as 64 bits.
    pub fn pointer(&mut self, value: Value) -> Result<Value> {
        if self.c.ty(value).is_int() {
            Ok(self.c.widen(value, true))
        } else {
            Err(MISMATCH)
        }
    }

    /// The implicit conversions of ECMA-335 III.1.6.
    pub fn coerce(&mut self, value: Value, to: Ty) -> Result<Value> {
        match self.c.ty(value) {
            from if from == to => Ok(value),
            from if from.is_float() && to.is_float() => {
                Ok(self.c.unary(Unary::FloatResize, to, value))
            }
            from if !from.is_int() || !to.is_int() => Err(MISMATCH),
            _ if to == Ty::I32 => Ok(self.c.narrow(value)),
            _ => {
                let word = self.c.widen(value, true);
                Ok(if self.c.ty(word) == to {
                    word
                } else {
                    self.c.unary(Unary::Retype, to, word)
                })
            }
        }
    }

    /// The operand as a variable of `ty` would give it back.
    pub fn assignable(&mut self, operand: Operand, ty: &Type) -> Result<Operand> {
        match (operand, ty) {
            (Operand::Scalar(value, fact), &Type::Scalar(ty)) => {
                let value = self.coerce(value, ty.ty())?;
                Ok(Operand::Scalar(self.c.normalize(value, ty), fact))
            }
            (Operand::Struct(value), Type::Struct(layout)) if value.layout.size == layout.size => {
                Ok(Operand::Struct(value))
            }
            _ => Err(MISMATCH),
        }
    }

    /// Copies out the structs on the stack that a store to this variable's slot would change.
    pub fn detach_from_slot(&mut self, slot: Slot) {
        let is_in_slot = |this: &Self, value: &StructValue| {
            value.hold == Hold::Variable
                && this
                    .c
                    .slot_of(value.at())
                    .is_some_and(|(own, _)| own == slot)
        };
        for index in 0..self.stack.len() {
            if let Operand::Struct(value) = &self.stack[index]
                && is_in_slot(self, value)
            {
                self.stack[index] = Operand::Struct(self.copied(&value.clone()));
            }
        }
    }
}
