//! What a body's tokens mean, and their handles as values: constants, or in shared generic code,
//! lookups through the generic context.

use std::rc::Rc;

use jit_ee::{
    AccessAllowed, CallInfo, CallKind, ClassHandle, ContextHandle, GenericHandleType, Helper,
    HelperDesc, Lookup, MethodHandle, ResolvedToken, RuntimeLookup, RuntimeLookupKind, SigInfo,
    TokenKind, call_flag, class_flag, method_flag, method_option,
};

use super::body::Body;
use super::emitter::Emitter;
use super::operand::{Fact, Operand};
use crate::compilation::Compilation;
use crate::ir::{ContextKind, DictionaryPath, Effects, FastPath, InstBuilder, Location, Value};
use crate::stop::{AHEAD_OF_TIME, Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::{Param, Type};

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    compilation: &'a Compilation<'a>,
    body: &'a Rc<Body>,
    /// What gives the tokens' generic parameters their meaning.
    context: ContextHandle,
    inlinee: Option<InlineeContext>,
}

/// An inlinee's `this` and hidden argument, from which it looks up its generic handles.
#[derive(Clone, Copy, Default)]
pub struct InlineeContext {
    pub this: Option<Value>,
    pub generic: Option<Value>,
}

impl<'a> Scope<'a> {
    pub fn new(
        compilation: &'a Compilation<'a>,
        body: &'a Rc<Body>,
        context: ContextHandle,
        inlinee: Option<InlineeContext>,
    ) -> Scope<'a> {
        Scope {
            compilation,
            body,
            context,
            inlinee,
        }
    }

    pub fn body(&self) -> &'a Rc<Body> {
        self.body
    }

    pub fn context(&self) -> ContextHandle {
        self.context
    }

    pub fn is_inlinee(&self) -> bool {
        self.inlinee.is_some()
    }

    pub fn method(&self) -> MethodHandle {
        self.body.info.ftn
    }

    pub fn resolve(&self, token: u32, kind: TokenKind) -> ResolvedToken {
        self.compilation
            .runtime()
            .resolve(self.body.info.scope, self.context, token, kind)
    }

    /// The method table or method descriptor that this body's lookups start from.
    pub fn generic_context(&self, code: &mut Emitter, kind: RuntimeLookupKind) -> Result<Value> {
        let from_this = kind == RuntimeLookupKind::THISOBJ;
        let context = if let Some(inlinee) = self.inlinee {
            let passed = if from_this {
                inlinee.this
            } else {
                inlinee.generic
            };
            let passed = passed.filter(|_| kind != RuntimeLookupKind::NOT_SUPPORTED);
            passed.ok_or(Stop::NotInlinable(c"needs a generic lookup"))?
        } else {
            code.root_context()?
        };
        Ok(if from_this {
            code.method_table(context)
        } else {
            context
        })
    }

    pub fn look_up(&self, code: &mut Emitter, lookup: &Lookup) -> Result<Value> {
        let Some(steps) = lookup.runtime() else {
            return Ok(code.reach(
                lookup.constant().expect("a lookup is constant or not"),
                Ty::I64,
            ));
        };
        if steps.indirect_first_offset || steps.indirect_second_offset {
            return Err(Stop::Declined(AHEAD_OF_TIME));
        }
        let context = self.generic_context(code, lookup.kind.runtime_lookup_kind)?;
        if steps.indirections == RuntimeLookup::USE_NULL {
            return Ok(code.long(0));
        }
        let is_inline = steps.indirections != RuntimeLookup::USE_HELPER;
        let offsets = steps
            .offsets
            .iter()
            .take(steps.indirections.into())
            .map(|&offset| offset as u32);
        if is_inline && !steps.test_for_null {
            let follow = |table, offset| {
                code.load(Location::known(table).plus(offset).unchanging(), MemTy::I64)
            };
            return Ok(offsets.fold(context, follow));
        }
        let args = [context, code.address(steps.signature.0)];
        let handle = code.call_helper(steps.helper, &args, Ty::I64, Effects::Pure);
        if is_inline {
            let may_be_short = steps.size_offset != RuntimeLookup::NO_SIZE_CHECK;
            let path = DictionaryPath {
                offsets: offsets.collect(),
                size_offset: may_be_short.then_some(steps.size_offset.into()),
            };
            code.offer_fast_path(FastPath::Dictionary(Box::new(path)));
        }
        Ok(handle)
    }

    /// The handle of what the token names, or with `parent` of the class that it is a member of.
    pub fn handle_of(
        &self,
        code: &mut Emitter,
        token: &ResolvedToken,
        parent: bool,
    ) -> Result<Value> {
        let runtime = self.compilation.runtime();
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
        self.look_up(code, &found.lookup)
    }

    /// Raises the exception for a member or class that the method may not use.
    pub fn deny_access(&self, code: &mut Emitter, call: &HelperDesc) -> Result<()> {
        if self.is_inlinee() {
            return Err(Stop::NotInlinable(c"fails an access check"));
        }
        let args: Vec<Value> = call
            .args
            .iter()
            .take(call.num_args as usize)
            .map(|arg| code.address(arg.value.0))
            .collect();
        code.call_helper(call.helper, &args, Ty::Void, Effects::Any);
        Ok(())
    }

    pub fn check_class_access(&self, code: &mut Emitter, token: &ResolvedToken) -> Result<()> {
        self.compilation
            .runtime()
            .class_access_failure(token, self.method())
            .map_or(Ok(()), |call| self.deny_access(code, &call))
    }

    #[inline]
    pub fn call_info(
        &self,
        code: &mut Emitter,
        token: &ResolvedToken,
        constraint: Option<&ResolvedToken>,
        flags: u32,
    ) -> Result<CallInfo> {
        let info = self.compilation.runtime().call_info(
            token,
            constraint,
            self.method(),
            flags | call_flag::SECURITYCHECKS,
        );
        if info.access_allowed == AccessAllowed::ILLEGAL {
            self.deny_access(code, &info.callsite_callout_helper)?;
        }
        if info.method_flags & method_flag::DONT_INLINE_CALLER != 0 && self.is_inlinee() {
            return Err(Stop::NotInlinable(
                c"calls a method that looks at its caller",
            ));
        }
        Ok(info)
    }

    /// The exact method or class that shared code is to run as.
    pub fn generic_argument(
        &self,
        code: &mut Emitter,
        token: &ResolvedToken,
        info: &CallInfo,
        constraint: Option<&ResolvedToken>,
        is_read_only: bool,
    ) -> Result<Value> {
        let runtime = self.compilation.runtime();
        let looked_up = info.exact_context_needs_runtime_lookup;
        match info.context_handle.as_method() {
            Some(_) if looked_up => self.handle_of(code, token, false),
            Some(method) => {
                runtime.method_must_be_loaded_before_code_is_run(method);
                Ok(code.address(method.0))
            }
            // Without a class, an array's `Address` checks no type.
            None if info.class_flags & class_flag::ARRAY != 0 && is_read_only => Ok(code.long(0)),
            None if looked_up => {
                self.handle_of(code, constraint.unwrap_or(token), constraint.is_none())
            }
            None => Ok(code.class_handle(
                info.context_handle
                    .as_class()
                    .unwrap_or_else(|| runtime.get_method_class(self.compilation.method().ftn)),
            )),
        }
    }

    pub fn function_pointer(&self, code: &mut Emitter, info: &CallInfo) -> Result<Operand> {
        if info.kind == CallKind::CODE_POINTER {
            return Ok(self.look_up(code, &info.lookup)?.into());
        }
        Ok(Operand::Scalar(
            code.reach(
                self.compilation.runtime().fixed_entry_point(info.method),
                Ty::I64,
            ),
            Fact::Function(info.method),
        ))
    }

    /// Asks the runtime for the object's implementation of a method.
    pub fn virtual_function(
        &self,
        code: &mut Emitter,
        object: Value,
        token: &ResolvedToken,
    ) -> Result<Value> {
        let args = [
            object,
            self.handle_of(code, token, true)?,
            self.handle_of(code, token, false)?,
        ];
        Ok(code.call_helper(
            Helper::VIRTUAL_FUNC_PTR,
            &args,
            Ty::I64,
            Effects::Initializes,
        ))
    }

    pub fn context_kind(&self) -> Option<ContextKind> {
        match self.body.info.options & method_option::GENERICS_CTXT_MASK {
            method_option::GENERICS_CTXT_FROM_THIS => Some(ContextKind::This),
            method_option::GENERICS_CTXT_FROM_METHODDESC => Some(ContextKind::MethodDesc),
            method_option::GENERICS_CTXT_FROM_METHODTABLE => Some(ContextKind::MethodTable),
            _ => self
                .body
                .info
                .args
                .has_type_arg()
                .then_some(ContextKind::MethodTable),
        }
    }

    /// The type and class of `this`.
    pub fn this_type(&self) -> (Type, ClassHandle) {
        let class = self.compilation.runtime().get_method_class(self.method());
        if self.compilation.runtime().is_value_class(class) {
            (Type::Scalar(MemTy::Byref), ClassHandle::NULL)
        } else {
            (Type::Scalar(MemTy::Ref), class)
        }
    }

    pub fn declared_class(&self, sig: &SigInfo, param: &Param) -> ClassHandle {
        if self.compilation.optimize() && param.ty.is(MemTy::Ref) {
            self.compilation.runtime().param_class(sig, param)
        } else {
            ClassHandle::NULL
        }
    }
}
