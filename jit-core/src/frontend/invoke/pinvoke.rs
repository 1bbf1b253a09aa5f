//! Calls to native code (clr-abi.md, "PInvokes").
//!
//! The runtime's IL stubs make them inline, and so does optimised code if nothing needs marshaling.
//! Any other goes through such a stub. The `InlinedCallFrame` is on the thread's chain only for the
//! call itself.

use jit_ee::{AccessType, Helper, MethodHandle, UnmanagedCallConv, jit_flag};

use super::managed::{Dispatch, Invoker, Prepared, Style};
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::helpers::{callee_of, helper_callee};
use crate::ir::{Argument, Effects, InstBuilder, Location, Slot, Transition, Value};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};

impl Invoker<'_, '_> {
    pub fn call_native_method(&mut self, site: Site) -> Result<Option<Operand>> {
        let Some(suppress_transition) = self.inline_native_call(&site)? else {
            return self.invoke(&site, Dispatch::Direct);
        };
        let mut prepared = self.prepare(&site, Style::Native)?;
        let entry = self.code.runtime().pinvoke_target(site.method);
        match entry.access_type {
            AccessType::VALUE | AccessType::PVALUE => prepared.call.callee = callee_of(entry),
            _ => prepared.operands.push(self.code.reach(entry, Ty::I64)),
        }
        Ok(self.perform_native(prepared, &site, suppress_transition))
    }

    pub fn call_native_pointer(&mut self, site: Site, target: Value) -> Result<Option<Operand>> {
        if let Some(suppress_transition) = self.inline_native_call(&site)? {
            let mut prepared = self.prepare(&site, Style::Native)?;
            prepared.operands.push(target);
            return Ok(self.perform_native(prepared, &site, suppress_transition));
        }
        let mut prepared = self.prepare(&site, Style::Managed)?;
        let cookie = self.code.runtime().calli_cookie(&site.sig);
        prepared.pass(Argument::NativeTarget, target);
        prepared.pass(Argument::NativeCookie, self.code.address(cookie.0));
        prepared.call.callee = helper_callee(self.code.runtime(), Helper::PINVOKE_CALLI);
        Ok(self.perform(prepared, &site, Style::Managed))
    }

    /// If the call is to be made inline: whether it stays in cooperative mode.
    fn inline_native_call(&mut self, site: &Site) -> Result<Option<bool>> {
        let runtime = self.code.runtime();
        let (convention, suppress_transition) =
            runtime.unmanaged_convention(site.method, site.method.is_null().then_some(&site.sig));
        if convention == UnmanagedCallConv::SWIFT {
            return Err(Stop::Declined("Swift call"));
        }
        let in_funclet = self
            .code
            .block()
            .is_some_and(|block| self.code.function.funclet_of(block).is_some());
        let in_stub =
            self.code.flags().has(jit_flag::IL_STUB) && !self.scope.is_inlinee() && !in_funclet;
        let pays = self.code.optimize()
            && self.code.region().is_none()
            && self.code.weight() > 0.0
            && !self.code.flags().has(jit_flag::PROF_NO_PINVOKE_INLINE);
        let possible = || {
            convention != UnmanagedCallConv::MANAGED
                && !runtime.needs_marshaling(site.method, &site.sig)
        };
        Ok(((in_stub || pays) && possible()).then_some(suppress_transition))
    }

    /// The `InlinedCallFrame` and the thread, which all of the method's native calls share.
    fn pinvoke_slots(&mut self) -> (Slot, Slot) {
        if let Some(slots) = self.code.frame.pinvoke {
            return slots;
        }
        let size = self
            .code
            .runtime()
            .ee_info()
            .inlined_call_frame
            .size_with_secret_stub_arg;
        let frame = self.code.add_slot(size, None);
        let thread = self.code.add_scalar_slot(Ty::I64);
        self.code.function.slots[frame].observed = true;
        self.code.function.slots[thread].observed = true;
        *self.code.frame.pinvoke.insert((frame, thread))
    }

    fn perform_native(
        &mut self,
        mut prepared: Prepared,
        site: &Site,
        suppress_transition: bool,
    ) -> Option<Operand> {
        let runtime = self.code.runtime();
        prepared.call.unmanaged = true;
        self.code.function.contract_mut().forbids_tail_calls = true;
        if suppress_transition {
            self.code.poll_for_gc();
            return self.perform(prepared, site, Style::Native);
        }
        let info = runtime.ee_info();
        let offsets = &runtime.ee_info().inlined_call_frame;
        let (frame, thread) = self.pinvoke_slots();
        let address = self.code.slot_location(frame).address;
        let secret = self.code.stub_secret();
        self.code
            .store_slot(frame, offsets.offset_of_secret_stub_arg, MemTy::I64, secret);
        let current = self.code.call_helper(
            Helper::INIT_PINVOKE_FRAME,
            &[address],
            Ty::I64,
            Effects::Any,
        );
        self.code.store_slot(thread, 0, MemTy::I64, current);
        let datum = if site.method == MethodHandle::NULL {
            secret
        } else {
            self.code.address(site.method.0)
        };
        self.code
            .store_slot(frame, offsets.offset_of_call_target, MemTy::I64, datum);
        self.code.store(
            Location::known(current).plus(info.offset_of_thread_frame),
            MemTy::I64,
            address,
        );
        prepared.call.polls = true;
        prepared.call.transition = Some(Transition {
            frame,
            thread,
            call_site_sp_offset: offsets.offset_of_call_site_sp,
            saved_fp_offset: offsets.offset_of_callee_saved_fp,
            return_address_offset: offsets.offset_of_return_address,
            gc_state_offset: info.offset_of_gc_state,
            trap: runtime.trap_address().0,
        });
        let result = self.perform(prepared, site, Style::Native);
        let current = self.code.load_slot(thread, 0, MemTy::I64);
        let next = self
            .code
            .load_slot(frame, offsets.offset_of_frame_link, MemTy::I64);
        self.code.store(
            Location::known(current).plus(info.offset_of_thread_frame),
            MemTy::I64,
            next,
        );
        result
    }
}
