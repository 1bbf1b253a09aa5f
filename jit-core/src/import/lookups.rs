//! Handles as values: constants, or in shared generic code, lookups through the generic context.

use jit_ee::{
    ClassHandle, GenericHandleType, Helper, HelperDesc, Lookup, MethodHandle, ResolvedToken,
    RuntimeLookup, RuntimeLookupKind,
};

use super::{Importer, Result};
use crate::build::Location;
use crate::compilation::{AHEAD_OF_TIME, Compilation, Shortcut, Stop};
use crate::ir::{Effects, MemTy, Op, Ty, Value};

impl Compilation<'_> {
    /// Follows the first `steps` indirections of a dictionary lookup.
    pub fn follow_lookup(
        &mut self,
        context: Value,
        lookup: &RuntimeLookup,
        steps: u16,
        invariant: bool,
    ) -> Value {
        lookup.offsets[..usize::from(steps)]
            .iter()
            .fold(context, |table, &offset| {
                self.load(
                    Location {
                        invariant,
                        ..Location::known(table).plus(offset as u32)
                    },
                    MemTy::I64,
                )
            })
    }
}

impl Importer<'_, '_> {
    /// The method table or method descriptor that this body's lookups start from.
    pub fn generic_context(&mut self, kind: RuntimeLookupKind) -> Result<Value> {
        let from_this = kind == RuntimeLookupKind::THISOBJ;
        let context = if self.is_inlinee() {
            let passed = self.inlinee_context[usize::from(!from_this)]
                .filter(|_| kind != RuntimeLookupKind::NOT_SUPPORTED);
            passed.ok_or(Stop::NotInlinable(c"needs a generic lookup"))?
        } else {
            self.root_context()?
        };
        Ok(if from_this {
            self.c.method_table(context)
        } else {
            context
        })
    }

    pub fn look_up(&mut self, lookup: &Lookup) -> Result<Value> {
        let Some(steps) = lookup.runtime() else {
            return Ok(self.c.reach(
                lookup.constant().expect("a lookup is constant or not"),
                Ty::I64,
            ));
        };
        if steps.indirect_first_offset || steps.indirect_second_offset {
            return Err(Stop::Declined(AHEAD_OF_TIME));
        }
        let context = self.generic_context(lookup.kind.runtime_lookup_kind)?;
        if steps.indirections == RuntimeLookup::USE_NULL {
            return Ok(self.c.long(0));
        }
        if steps.indirections != RuntimeLookup::USE_HELPER && !steps.test_for_null {
            return Ok(self
                .c
                .follow_lookup(context, &steps, steps.indirections, true));
        }
        let args = [context, self.c.address(steps.signature.0)];
        let handle = self
            .c
            .call_helper(steps.helper, &args, Ty::I64, Effects::Pure);
        if steps.indirections != RuntimeLookup::USE_HELPER {
            self.c.offer_shortcut(Shortcut::Dictionary(steps));
        }
        Ok(handle)
    }

    /// The handle of what the token names, or with `parent` of the class that it is a member of.
    pub fn handle_of(&mut self, token: &ResolvedToken, parent: bool) -> Result<Value> {
        let runtime = self.c.runtime;
        let found = runtime.generic_handle(token, parent, self.method());
        match found.handle_type {
            _ if found.lookup.kind.needs_runtime_lookup => {}
            GenericHandleType::CLASS => runtime
                .class_must_be_loaded_before_code_is_run(ClassHandle(found.compile_time_handle.0)),
            GenericHandleType::METHOD => runtime.method_must_be_loaded_before_code_is_run(
                MethodHandle(found.compile_time_handle.0),
            ),
            _ => {}
        }
        self.look_up(&found.lookup)
    }

    pub fn class_handle(&mut self, class: ClassHandle) -> Value {
        self.c
            .runtime
            .class_must_be_loaded_before_code_is_run(class);
        self.c.address(class.0)
    }

    /// The class that a handle value is known to be.
    pub fn constant_class(&self, handle: Value) -> Option<ClassHandle> {
        match self.c.function.op(handle) {
            Op::Address(class) => Some(ClassHandle(class)),
            _ => None,
        }
    }

    pub fn initialize_class(&mut self, class: ClassHandle) {
        let handle = self.class_handle(class);
        self.initialize_class_at(handle);
    }

    /// Gives the call.
    pub fn initialize_class_at(&mut self, handle: Value) -> Value {
        let call = self
            .c
            .call_helper(Helper::INITCLASS, &[handle], Ty::Void, Effects::Initializes);
        if let Some(flag) = self
            .constant_class(handle)
            .filter(|_| self.c.optimize)
            .and_then(|it| self.c.runtime.initialized_flag(it))
        {
            self.c.offer_shortcut(Shortcut::Initialized(flag));
        }
        call
    }

    /// Raises the exception for a member or class that the method may not use.
    pub fn deny_access(&mut self, call: &HelperDesc) -> Result<()> {
        if self.is_inlinee() {
            return Err(Stop::NotInlinable(c"fails an access check"));
        }
        let args: Vec<Value> = call
            .args
            .iter()
            .take(call.num_args as usize)
            .map(|arg| self.c.address(arg.value.0))
            .collect();
        self.c
            .call_helper(call.helper, &args, Ty::Void, Effects::Any);
        Ok(())
    }

    pub fn check_class_access(&mut self, token: &ResolvedToken) -> Result<()> {
        self.c
            .runtime
            .class_access_failure(token, self.method())
            .map_or(Ok(()), |call| self.deny_access(&call))
    }
}
