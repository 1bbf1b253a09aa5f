//! What an expansion has to work with, and what it gives.

use jit_ee::ClassHandle;

use super::constants::Constants;
use crate::frontend::emitter::Emitter;
use crate::frontend::operand::Operand;
use crate::frontend::scope::Scope;
use crate::frontend::site::Site;
use crate::frontend::vector_types::VectorTypes;
use crate::ir::Value;
use crate::simd::{Shape, Vectors};
use crate::stop::Result;

pub struct Expander<'e, 'a> {
    pub(super) code: &'e mut Emitter<'a>,
    pub(super) scope: Scope<'e>,
    /// The call has the `tail.` prefix.
    pub(super) is_tail: bool,
}

pub enum Expansion {
    /// The call is made, or inlined, like any other.
    Kept,
    /// The same, with this generic context. It only gives an object, of exactly this class.
    KeptWithClass {
        generic: Option<Value>,
        class: ClassHandle,
    },
    /// Code has been emitted in its place, with this result if the method has one.
    Replaced(Option<Operand>),
}

pub const KEPT: Result<Expansion> = Ok(Expansion::Kept);
pub const DONE: Result<Expansion> = Ok(Expansion::Replaced(None));

pub fn gives(result: impl Into<Operand>) -> Result<Expansion> {
    Ok(Expansion::Replaced(Some(result.into())))
}

impl<'e, 'a> Expander<'e, 'a> {
    pub fn new(code: &'e mut Emitter<'a>, scope: Scope<'e>, is_tail: bool) -> Expander<'e, 'a> {
        Expander {
            code,
            scope,
            is_tail,
        }
    }

    pub(super) fn constants(&self) -> Constants<'a> {
        Constants::new(self.code.compilation())
    }

    pub(super) fn vector_types(&self) -> VectorTypes<'a> {
        VectorTypes::new(self.code.compilation())
    }

    pub(super) fn vectors(&mut self, shape: Shape) -> Vectors<'_> {
        let target = self.code.target();
        Vectors::new(self.code, target, shape)
    }

    /// The arguments, all scalars, as their parameters' types.
    pub fn scalar_arguments(&mut self, site: &Site) -> Option<Vec<Value>> {
        let typed = site.args.iter().zip(&site.signature.params);
        typed
            .map(|(operand, param)| {
                self.code
                    .assignable(operand.clone(), &param.ty)
                    .ok()?
                    .value()
                    .ok()
            })
            .collect()
    }
}
