//! What the IL stack holds, and what is known of it.

use jit_ee::{ClassHandle, ClassId, MethodHandle, ModuleHandle, TypeCompare};

use super::struct_value::{Hold, StructValue};
use crate::ir::Value;
use crate::stop::{Result, Stop};
use crate::vm::Runtime;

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
    /// Not null, and of exactly this class.
    Instance(ClassHandle),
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
    /// The class that the object is known to have, and whether it has exactly that one.
    pub fn class(self, runtime: &Runtime) -> Option<(ClassHandle, bool)> {
        match self {
            Fact::Object { class, exact } => Some((class, exact || runtime.is_exact_type(class))),
            Fact::Instance(class) => Some((class, true)),
            Fact::Literal { .. } => Some((runtime.get_builtin_class(ClassId::STRING), true)),
            Fact::Type { .. } => Some((runtime.get_builtin_class(ClassId::RUNTIME_TYPE), true)),
            Fact::None | Fact::Function(_) => None,
        }
    }

    /// Whether the object, if it is not null, passes a cast, if that is certain.
    pub fn cast_outcome(self, runtime: &Runtime, to: ClassHandle) -> Option<bool> {
        let any_object = || (runtime.get_builtin_class(ClassId::SYSTEM_OBJECT), false);
        let (from, exact) = self.class(runtime).unwrap_or_else(any_object);
        match runtime.compare_types_for_cast(from, to) {
            TypeCompare::MUST => Some(true),
            TypeCompare::MUST_NOT if exact => Some(false),
            _ => None,
        }
    }

    /// The better of this, and the class that the object is declared to have.
    pub fn refined(self, runtime: &Runtime, declared: ClassHandle) -> Fact {
        match self {
            _ if declared.is_null() => self,
            Fact::None => Fact::declared(declared),
            Fact::Object {
                class,
                exact: false,
            } if class != declared && runtime.is_more_specific_type(class, declared) => {
                Fact::declared(declared)
            }
            _ => self,
        }
    }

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
