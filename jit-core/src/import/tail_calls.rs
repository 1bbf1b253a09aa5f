//! Explicit tail calls, and `jmp`. These must not grow the stack.
//!
//! If the callee's stack arguments fit where the method's own are, it is jumped to. Otherwise the
//! runtime makes stubs that store the arguments, and a dispatcher that makes the call once this
//! frame is gone (dotnet/runtime, docs/design/features/tailcalls-with-helpers.md).

use jit_ee::{ClassHandle, ContextHandle, MethodHandle, TokenKind, call_flag, tail_call_flag};

use super::calls::Site;
use super::invoke::{Dispatch, Style};
use super::operand::{MISMATCH, Operand};
use super::{Importer, Result};
use crate::compilation::Stop;
use crate::ir::{ContextKind, Exit, Op, Terminator, Ty};
use crate::runtime::Type;

impl Importer<'_, '_> {
    /// Says whether the call was made, and so ended the block.
    pub fn make_tail_call(&mut self, site: &Site, dispatch: Dispatch) -> Result<bool> {
        let same_result = match (&site.signature.result, &self.body.signature.result) {
            (Type::Void, Type::Void) => true,
            (Type::Scalar(callee), Type::Scalar(own)) => {
                callee == own || callee.ty() == own.ty() && !own.is_small()
            }
            (Type::Struct(callee), Type::Struct(own)) => callee.class == own.class,
            _ => false,
        };
        let frame_must_stay = self.c.region().is_some()
            || self.c.function.reverse_pinvoke_frame.is_some()
            || self.c.function.tier0_frame_size.is_some();
        let exact = if matches!(dispatch, Dispatch::Direct) {
            site.method
        } else {
            MethodHandle::NULL
        };
        if !same_result
            || frame_must_stay
            || !self.stack.is_empty()
            || !self
                .c
                .runtime
                .can_tail_call(self.method(), site.method, exact, true)
        {
            return Ok(false);
        }
        Ok(self.jump_to_callee(site, dispatch)? || self.dispatch_tail_call(site, dispatch)?)
    }

    fn jump_to_callee(&mut self, site: &Site, dispatch: Dispatch) -> Result<bool> {
        let mut prepared = self.prepare(site, Style::Tail)?;
        if prepared.refers_to_frame || prepared.call.stack_bytes > self.c.incoming_stack_bytes {
            return Ok(false);
        }
        // A fault in the stub would be taken for one in this method's caller.
        if let Dispatch::Stub(_) = dispatch {
            self.c.effect(Op::NullCheck, &[site.this_value()?]);
        }
        self.aim(&mut prepared, site, dispatch)?;
        let call = self.c.function.calls.push(prepared.call);
        self.c
            .terminate(Terminator::new(Exit::TailCall(call), &prepared.operands));
        Ok(true)
    }

    fn dispatch_tail_call(&mut self, site: &Site, dispatch: Dispatch) -> Result<bool> {
        let runtime = self.c.runtime;
        let is_virtual = matches!(
            dispatch,
            Dispatch::Resolved(_) | Dispatch::Vtable | Dispatch::Stub(_)
        );
        let this = site.this.as_ref().map(Operand::value).transpose()?;
        let mut flags = if is_virtual {
            tail_call_flag::IS_CALLVIRT
        } else {
            0
        };
        if this.is_some_and(|this| self.c.ty(this) != Ty::Ref) {
            flags |= tail_call_flag::THIS_ARG_IS_BYREF;
        }
        // The stubs call the method in the token, unless its code is shared. Without a token they
        // take a pointer.
        let is_named = !matches!(dispatch, Dispatch::Pointer(_)) || site.generic.is_some();
        let named = site
            .token
            .filter(|_| is_named)
            .map(|token| jit_ee::ResolvedToken {
                method: site.method,
                ..token
            });
        let Some(helpers) = runtime.tail_call_helpers(named.as_ref(), &site.sig, flags) else {
            return Ok(false);
        };

        let mut args: Vec<Operand> = this
            .into_iter()
            .chain(site.generic)
            .map(Operand::from)
            .chain(site.args.iter().cloned())
            .collect();
        if helpers.flags & tail_call_flag::STORE_TARGET != 0 {
            args.push(Operand::from(match (dispatch, this.zip(site.token)) {
                (Dispatch::Pointer(target) | Dispatch::Resolved(target), _) => target,
                (Dispatch::Direct, _) => self.c.reach(runtime.entry_point(site.method), Ty::I64),
                (_, Some((this, token))) => self.virtual_function(this, &token)?,
                _ => return Err(MISMATCH),
            }));
        }
        self.prefixes.tail = false;
        self.call_stub(helpers.store_args, args)?;

        let ty = &self.body.signature.result;
        let result = (!matches!(ty, Type::Void))
            .then(|| self.add_slot_for(ty))
            .transpose()?
            .map(|slot| self.c.slot_location(slot));
        let args = [
            self.c.emit(Op::ReturnAddressSlot, Ty::I64, &[]),
            self.c
                .reach(runtime.fixed_entry_point(helpers.call_target), Ty::I64),
            result.map_or(self.c.long(0), |location| location.address),
        ];
        self.c.forbids_tail_calls = true;
        self.call_stub(helpers.dispatcher, args.map(Operand::from).into())?;
        let result = result.map(|location| self.load(location, ty)).transpose()?;
        self.return_with(result);
        Ok(true)
    }

    fn call_stub(&mut self, method: MethodHandle, args: Vec<Operand>) -> Result<()> {
        self.stack.extend(args);
        let site =
            self.pop_arguments(self.c.runtime.method_sig(method, ClassHandle::NULL), false)?;
        self.invoke(
            Site {
                method,
                context: ContextHandle::of_method(method),
                ..site
            },
            Dispatch::Direct,
        )
        .map(drop)
    }

    /// `jmp`: a tail call with the method's own arguments.
    pub fn import_jump(&mut self, token: u32) -> Result<()> {
        let token = self.resolve(token, TokenKind::METHOD);
        let info = self.call_info(&token, None, call_flag::ALLOWINSTPARAM)?;
        let own = &self.body.info.args;
        let alike = (info.sig.num_args, info.sig.ret_type, info.sig.call_conv)
            == (own.num_args, own.ret_type, own.call_conv);
        if !alike || !self.stack.is_empty() || self.c.region().is_some() {
            return Err(Stop::Invalid(
                "jmp to another signature, with values on the stack, or inside a clause",
            ));
        }
        self.stack = (0..self.body.argument_count)
            .map(|index| self.read_variable(index))
            .collect();
        let mut site = self.pop_site(&token, &info, own.has_implicit_this())?;
        if self
            .context_kind()
            .is_some_and(|kind| kind != ContextKind::This)
        {
            site.generic = Some(self.root_context()?);
        }
        if !self.jump_to_callee(&site, Dispatch::Direct)? {
            let result = self.invoke(site, Dispatch::Direct)?;
            self.return_with(result);
        }
        Ok(())
    }
}
