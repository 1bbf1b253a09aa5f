//! The exact classes of objects, as far as the method's own allocations show them.
//!
//! This is a lattice over the block parameters. Each starts as "only null so far", and rises through
//! one class to "any" as the values that reach it are found.

use cranelift_entity::SecondaryMap;

use crate::ir::{Cfg, Function, Op, Value};
use crate::types::Ty;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Class {
    #[default]
    OnlyNull,
    Exactly(u64),
    Any,
}

impl Class {
    fn join(self, other: Class) -> Class {
        match (self, other) {
            (Class::OnlyNull, class) | (class, Class::OnlyNull) => class,
            _ if self == other => self,
            _ => Class::Any,
        }
    }
}

pub struct Classes {
    of_params: SecondaryMap<Value, Class>,
}

impl Classes {
    pub(super) fn new(function: &Function, cfg: &Cfg) -> Classes {
        let mut classes = Classes {
            of_params: SecondaryMap::new(),
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for edge in cfg
                .order()
                .iter()
                .flat_map(|&block| &function.blocks[block].end.edges)
            {
                for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    let joined = classes.of_params[param].join(classes.of(function, arg));
                    changed |= joined != classes.of_params[param];
                    classes.of_params[param] = joined;
                }
            }
        }
        classes
    }

    /// The runtime's handle of the object's class, which holds unless the object is null.
    pub fn exact(&self, function: &Function, object: Value) -> Option<u64> {
        match self.of(function, object) {
            Class::Exactly(class) => Some(class),
            Class::OnlyNull | Class::Any => None,
        }
    }

    fn of(&self, function: &Function, value: Value) -> Class {
        match function.op(value) {
            _ if function.ty(value) != Ty::Ref => Class::Any,
            Op::Const(0) => Class::OnlyNull,
            Op::Param => self.of_params[value],
            _ if function.is_new_object(value) => {
                let allocation = function.arg(value, 0);
                match function.op(function.arg(allocation, 0)) {
                    Op::Address(class) => Class::Exactly(class),
                    _ => Class::Any,
                }
            }
            _ => Class::Any,
        }
    }
}
