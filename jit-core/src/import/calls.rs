//! Call sites: what the runtime says a call means, and the choice between expanding, inlining and
//! calling.

use jit_ee::{
    AccessAllowed, CallInfo, CallKind, ClassHandle, ContextHandle, MethodHandle, ResolvedToken,
    SigInfo, ThisTransform, TokenKind,
};
use jit_ee::{call_conv, call_flag, class_flag, method_flag};

use super::instrument::Sampled;
use super::invoke::Dispatch;
use super::operand::{MISMATCH, Operand};
use super::{Importer, Result};
use crate::build::Location;
use crate::compilation::Stop;
use crate::ir::{Op, Ty, Value};
use crate::runtime::{Runtime, Signature};

/// A call whose arguments are off the stack.
#[derive(Clone)]
pub struct Site {
    /// None for `calli`.
    pub token: Option<ResolvedToken>,
    /// The method as far as it is known, or null.
    pub method: MethodHandle,
    pub flags: u32,
    /// The instantiation that the method runs in.
    pub context: ContextHandle,
    pub sig: SigInfo,
    pub signature: Signature,
    pub this: Option<Operand>,
    /// The hidden generic context.
    pub generic: Option<Value>,
    pub args: Vec<Operand>,
    /// The callee is known not to return.
    pub never_returns: bool,
}

impl Site {
    /// Makes the site call another method with the same arguments.
    pub fn retarget(&mut self, runtime: &Runtime, method: MethodHandle, context: ContextHandle) {
        (self.method, self.context, self.flags) =
            (method, context, runtime.get_method_attribs(method));
        self.sig = runtime.method_sig(method, context.as_class().unwrap_or(ClassHandle::NULL));
        self.signature = runtime.signature(&self.sig);
    }

    pub fn this_value(&self) -> Result<Value> {
        self.this.as_ref().ok_or(MISMATCH)?.value()
    }
}

impl Importer<'_, '_> {
    pub fn constraint(&self) -> Option<ResolvedToken> {
        self.prefixes
            .constrained
            .map(|token| self.resolve(token, TokenKind::CONSTRAINED))
    }

    pub fn call_info(
        &mut self,
        token: &ResolvedToken,
        constraint: Option<&ResolvedToken>,
        flags: u32,
    ) -> Result<CallInfo> {
        let info = self.c.runtime.call_info(
            token,
            constraint,
            self.method(),
            flags | call_flag::SECURITYCHECKS,
        );
        if info.access_allowed == AccessAllowed::ILLEGAL {
            self.deny_access(&info.callsite_callout_helper)?;
        }
        if info.method_flags & method_flag::DONT_INLINE_CALLER != 0 && self.is_inlinee() {
            return Err(Stop::NotInlinable(
                c"calls a method that looks at its caller",
            ));
        }
        Ok(info)
    }

    /// A site with the explicit arguments of `sig`, and with `has_this` that too.
    pub fn pop_arguments(&mut self, sig: SigInfo, has_this: bool) -> Result<Site> {
        if sig.is_vararg() {
            return Err(Stop::Declined("varargs"));
        } else if sig.call_conv & call_conv::ASYNCCALL != 0 {
            return Err(Stop::Declined("runtime async"));
        }
        let first = self
            .stack
            .len()
            .checked_sub(sig.num_args.into())
            .ok_or(Stop::Invalid("a call has too few arguments"))?;
        let args = self.stack.split_off(first);
        let this = if has_this { Some(self.pop()?) } else { None };
        let (method, context, signature) = (
            MethodHandle::NULL,
            ContextHandle::NULL,
            self.c.runtime.signature(&sig),
        );
        Ok(Site {
            token: None,
            method,
            flags: 0,
            context,
            sig,
            signature,
            this,
            generic: None,
            args,
            never_returns: false,
        })
    }

    pub fn pop_site(
        &mut self,
        token: &ResolvedToken,
        info: &CallInfo,
        has_this: bool,
    ) -> Result<Site> {
        let site = self.pop_arguments(info.sig, has_this)?;
        Ok(Site {
            token: Some(*token),
            method: info.method,
            flags: info.method_flags,
            context: info.context_handle,
            ..site
        })
    }

    pub fn import_call(&mut self, token: u32, is_virtual: bool) -> Result<Option<Operand>> {
        let token = self.resolve(token, TokenKind::METHOD);
        let constraint = self.constraint();
        let info = self.call_info(
            &token,
            constraint.as_ref(),
            call_flag::ALLOWINSTPARAM | if is_virtual { call_flag::CALLVIRT } else { 0 },
        )?;
        let mut site = self.pop_site(&token, &info, info.sig.has_implicit_this())?;
        if let Some(constraint) = constraint
            .as_ref()
            .filter(|_| info.this_transform != ThisTransform::NONE)
        {
            let pointer = self.pointer(site.this_value()?)?;
            let value = self.load(
                Location::at(pointer),
                &self.c.runtime.type_of_class(constraint.class),
            )?;
            site.this = Some(match info.this_transform {
                ThisTransform::BOX => self.boxed(constraint, value)?,
                _ => Operand::Scalar(
                    value.value()?,
                    super::operand::Fact::declared(constraint.class),
                ),
            });
        }
        let result = self.complete_call(site, &info, constraint.as_ref())?;
        self.after_call(result)
    }

    pub fn import_indirect_call(&mut self, token: u32) -> Result<Option<Operand>> {
        let sig = self
            .c
            .runtime
            .find_sig(self.body.info.scope, token, self.context);
        let target = self.pop_as(Ty::I64)?;
        let site = self.pop_arguments(sig, sig.has_implicit_this())?;
        let result = match sig.call_conv & call_conv::MASK {
            call_conv::DEFAULT => self.invoke(site, Dispatch::Pointer(target))?,
            _ => self.call_native_pointer(site, target)?,
        };
        self.after_call(result)
    }

    /// A call with the `tail.` prefix ends its block. If it was made as an ordinary call, this
    /// returns its result.
    fn after_call(&mut self, result: Option<Operand>) -> Result<Option<Operand>> {
        if !self.prefixes.tail || self.c.block.is_none() {
            return Ok(result);
        }
        if self
            .body
            .graph
            .instructions
            .get(self.next)
            .is_none_or(|next| next.il != jit_il::Il::Ret)
        {
            return Err(Stop::Invalid("a tail call is not followed by ret"));
        }
        self.stack.extend(result);
        self.import_return().map(|()| None)
    }

    pub fn complete_call(
        &mut self,
        mut site: Site,
        info: &CallInfo,
        constraint: Option<&ResolvedToken>,
    ) -> Result<Option<Operand>> {
        let token = site.token.expect("the call names its method");
        if site.flags & method_flag::INTRINSIC != 0
            && let Some(result) = self.expand_intrinsic(
                &site,
                !matches!(info.kind, CallKind::CALL | CallKind::CODE_POINTER),
            )?
        {
            return Ok(result);
        }
        if self.c.optimize
            && info.class_flags & class_flag::ARRAY != 0
            && let Some(result) = self.access_array_of_rank(&site, token.class)?
        {
            return Ok(result);
        }
        if matches!(info.kind, CallKind::CALL | CallKind::CODE_POINTER) {
            if site.flags & method_flag::DELEGATE_INVOKE != 0 {
                self.sample(site.this_value()?, Sampled::DelegateTarget);
                return self.call_delegate(site);
            }
            if site.sig.has_type_arg() {
                site.generic = Some(self.generic_argument(&token, info, constraint)?);
            }
            if info.null_instance_check {
                let this = self.pointer(site.this_value()?)?;
                self.c.effect(Op::NullCheck, &[this]);
            }
        }
        match info.kind {
            CallKind::CALL => self.call_directly(site),
            CallKind::CODE_POINTER => {
                let target = self.look_up(&info.lookup)?;
                self.invoke(site, Dispatch::Pointer(target))
            }
            CallKind::VIRTUAL_LDVIRTFTN => {
                let target = self.virtual_function(site.this_value()?, &token)?;
                self.invoke(site, Dispatch::Resolved(target))
            }
            _ => self.call_virtually(site, info),
        }
    }

    /// The exact method or class that shared code is to run as.
    fn generic_argument(
        &mut self,
        token: &ResolvedToken,
        info: &CallInfo,
        constraint: Option<&ResolvedToken>,
    ) -> Result<Value> {
        let runtime = self.c.runtime;
        let looked_up = info.exact_context_needs_runtime_lookup;
        match info.context_handle.as_method() {
            Some(_) if looked_up => self.handle_of(token, false),
            Some(method) => {
                runtime.method_must_be_loaded_before_code_is_run(method);
                Ok(self.c.address(method.0))
            }
            // Without a class, an array's `Address` checks no type.
            None if info.class_flags & class_flag::ARRAY != 0 && self.prefixes.read_only => {
                Ok(self.c.long(0))
            }
            None if looked_up => self.handle_of(constraint.unwrap_or(token), constraint.is_none()),
            None => Ok(self.class_handle(
                info.context_handle
                    .as_class()
                    .unwrap_or_else(|| runtime.get_method_class(self.c.method.ftn)),
            )),
        }
    }

    /// Calls or inlines a method that is known, with a `this` that has had its null check.
    pub fn call_directly(&mut self, mut site: Site) -> Result<Option<Operand>> {
        if site.flags & method_flag::PINVOKE != 0 {
            return self.call_native_method(site);
        }
        match self.inline(&mut site)? {
            Some(result) => Ok(result),
            None => self.invoke(site, Dispatch::Direct),
        }
    }
}
