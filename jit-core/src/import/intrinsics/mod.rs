//! Methods that the framework marks `[Intrinsic]`.
//!
//! Most have a body that works, and expanding them only makes better code. Some have a body that
//! calls itself, as the sign that a JIT must expand that call. Where we cannot, we decline that one
//! method; its callers call it as any other.

mod hardware;
mod math;
mod memory;
mod strings;
mod types;
mod vectors;

use jit_ee::{ClassHandle, SigInfo, class_flag};

use super::calls::Site;
use super::operand::{MISMATCH, Operand};
use super::{Importer, Result};
use crate::compilation::Stop;
use crate::ir::Value;
use crate::runtime::MethodName;

/// Nothing if the call stays; otherwise its result, if it has one.
pub type Expansion = Result<Option<Option<Operand>>>;

pub fn gives(result: impl Into<Operand>) -> Expansion {
    Ok(Some(Some(result.into())))
}

pub const DONE: Expansion = Ok(Some(None));
pub const KEPT: Expansion = Ok(None);

impl Site {
    fn arg(&self, index: usize) -> Result<Value> {
        self.args.get(index).ok_or(MISMATCH)?.value()
    }
}

impl Importer<'_, '_> {
    /// `overridable` says that the call is virtual, so that an override may run in place of the
    /// method.
    pub fn expand_intrinsic(&mut self, site: &Site, overridable: bool) -> Expansion {
        let runtime = self.c.runtime;
        let name = runtime.method_name(site.method);
        let class = site
            .context
            .as_class()
            .or(site.token.map(|token| token.class))
            .unwrap_or(ClassHandle::NULL);
        if let Some(constant) = self.constant_intrinsic(&name, &site.sig, class) {
            return gives(self.c.int(constant));
        }
        let expansion = match (name.namespace, name.class) {
            ("System", "Type" | "RuntimeType" | "Object" | "Enum")
            | ("System.Collections.Generic", _) => self.type_intrinsic(site, &name)?,
            _ if overridable => None,
            ("System", "Math" | "MathF" | "Double" | "Single" | "BitConverter")
            | ("System.Numerics", "BitOperations")
            | ("System.Buffers.Binary", _) => self.math_intrinsic(site, &name)?,
            ("System.Runtime.Intrinsics.X86" | "System.Runtime.Intrinsics.Arm", _) => {
                self.hardware_intrinsic(site, &name)?
            }
            ("System.Runtime.Intrinsics" | "System.Numerics", _) => {
                self.portable_intrinsic(site, &name)
            }
            _ => self.memory_intrinsic(site, &name)?,
        };
        if expansion.is_none() && site.method == self.method() && !overridable {
            let is_hardware = name.namespace.starts_with("System.Runtime.Intrinsics")
                || name.namespace == "System.Numerics";
            return Err(Stop::Declined(match is_hardware {
                true if vectors::is_out_of_scope(&name) => "AVX-512 or SVE intrinsic",
                true => "hardware intrinsic",
                false => "unknown intrinsic",
            }));
        }
        Ok(expansion)
    }

    /// The value of an intrinsic without arguments that is a constant. The inliner's scan asks this
    /// too.
    pub fn constant_intrinsic(
        &self,
        name: &MethodName,
        sig: &SigInfo,
        class: ClassHandle,
    ) -> Option<i32> {
        let runtime = self.c.runtime;
        if sig.num_args != 0 || sig.has_this() {
            return None;
        }
        match (name.class, name.method) {
            ("RuntimeHelpers", "IsReferenceOrContainsReferences") => {
                let argument = *runtime.instantiation(sig).1.first()?;
                let attributes = runtime.get_class_attribs(argument);
                let holds_byrefs = attributes & class_flag::BYREF_LIKE != 0
                    && runtime.layout(argument).roots.is_some();
                Some(
                    (attributes & class_flag::CONTAINS_GC_PTR != 0
                        || holds_byrefs
                        || runtime.type_of_class(argument).is(crate::ir::MemTy::Ref))
                    .into(),
                )
            }
            ("Unsafe", "SizeOf") => Some(
                runtime
                    .type_of_class(*runtime.instantiation(sig).1.first()?)
                    .size() as i32,
            ),
            _ => self.hardware_constant(name, sig, class),
        }
    }
}
