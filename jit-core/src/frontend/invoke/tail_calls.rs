//! Explicit tail calls. These must not grow the stack.
//!
//! If the callee's stack arguments fit where the method's own are, it is jumped to. Otherwise the
//! runtime makes stubs that store the arguments, and a dispatcher that makes the call once this
//! frame is gone (dotnet/runtime, docs/design/features/tailcalls-with-helpers.md).

use jit_ee::{ClassHandle, ContextHandle, MethodHandle, tail_call_flag};

use super::managed::{Dispatch, Invoker, Style};
use crate::abi::can_jump;
use crate::frontend::operand::{MISMATCH, Operand};
use crate::frontend::site::Site;
use crate::ir::{Exit, InstBuilder, Op, Terminator};
use crate::stop::Result;
use crate::types::Ty;
use crate::vm::Type;

impl Invoker<'_, '_> {
    /// Says whether the call was made, and so ended the block.
    pub fn make_tail_call(&mut self, site: &Site, dispatch: Dispatch) -> Result<bool> {
        let same_result = match (&site.signature.result, &self.scope.body().signature.result) {
            (Type::Void, Type::Void) => true,
            (Type::Scalar(callee), Type::Scalar(own)) => {
                callee == own || callee.ty() == own.ty() && !own.is_small()
            }
            (Type::Struct(callee), Type::Struct(own)) => callee.class == own.class,
            _ => false,
        };
        let frame_must_stay = self.code.region().is_some()
            || self
                .code
                .function
                .contract()
                .reverse_pinvoke_frame
                .is_some()
            || self.code.function.contract().tier0_frame_size.is_some();
        let exact = if matches!(dispatch, Dispatch::Direct) {
            site.method
        } else {
            MethodHandle::NULL
        };
        if !same_result
            || frame_must_stay
            || !self
                .code
                .runtime()
                .can_tail_call(self.scope.method(), site.method, exact, true)
        {
            return Ok(false);
        }
        Ok(self.jump_to_callee(site, dispatch)? || self.dispatch_tail_call(site, dispatch)?)
    }

    pub fn jump_to_callee(&mut self, site: &Site, dispatch: Dispatch) -> Result<bool> {
        let own = self.scope.body();
        let own_hidden = usize::from(own.info.args.has_implicit_this())
            + usize::from(own.info.args.has_type_arg());
        let hidden = usize::from(site.this.is_some()) + usize::from(site.generic.is_some());
        // A profiler hears of each method as it returns.
        if self.code.function.contract().profiler.is_some()
            || !can_jump(
                self.code.runtime(),
                (&own.signature, own_hidden),
                (&site.signature, hidden),
            )
        {
            return Ok(false);
        }
        let mut prepared = self.prepare(site, Style::Managed)?;
        // A fault in the stub would be taken for one in this method's caller.
        if let Dispatch::Stub(_) = dispatch {
            self.code.effect(Op::NullCheck, &[site.this_value()?]);
        }
        self.aim(&mut prepared, site, dispatch)?;
        let call = self.code.function.calls.push(prepared.call);
        self.code
            .terminate(Terminator::new(Exit::TailCall(call), &prepared.operands));
        Ok(true)
    }

    fn dispatch_tail_call(&mut self, site: &Site, dispatch: Dispatch) -> Result<bool> {
        let runtime = self.code.runtime();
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
        if this.is_some_and(|this| self.code.ty(this) != Ty::Ref) {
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
                (Dispatch::Direct, _) => self.code.reach(runtime.entry_point(site.method), Ty::I64),
                (_, Some((this, token))) => self.scope.virtual_function(self.code, this, &token)?,
                _ => return Err(MISMATCH),
            }));
        }
        self.is_tail = false;
        self.call_stub(helpers.store_args, args)?;

        let ty = &self.scope.body().signature.result;
        let result = (!matches!(ty, Type::Void))
            .then(|| self.code.add_slot_for(ty))
            .transpose()?
            .map(|slot| self.code.slot_location(slot));
        let args = [
            self.code.emit(Op::ReturnAddressSlot, Ty::I64, &[]),
            self.code
                .reach(runtime.fixed_entry_point(helpers.call_target), Ty::I64),
            result.map_or(self.code.long(0), |location| location.address),
        ];
        self.code.function.contract_mut().forbids_tail_calls = true;
        self.call_stub(helpers.dispatcher, args.map(Operand::from).into())?;
        let result = result
            .map(|location| self.code.load_typed(location, ty))
            .transpose()?;
        self.return_with(result);
        Ok(true)
    }

    fn call_stub(&mut self, method: MethodHandle, args: Vec<Operand>) -> Result<()> {
        let runtime = self.code.runtime();
        let site = Site::new(
            runtime,
            runtime.method_sig(method, ClassHandle::NULL),
            None,
            args,
        );
        self.invoke(
            &Site {
                method,
                context: ContextHandle::of_method(method),
                ..site
            },
            Dispatch::Direct,
        )
        .map(drop)
    }
}
