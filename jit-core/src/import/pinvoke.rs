//! Calls to native code (clr-abi.md, "PInvokes").
//!
//! The runtime's IL stubs make them inline, and so does optimised code if nothing needs marshaling.
//! Any other goes through such a stub. The `InlinedCallFrame` is on the thread's chain only for the
//! call itself.

use jit_ee::{AccessType, Helper, MethodHandle, UnmanagedCallConv, jit_flag};

use super::calls::Site;
use super::invoke::{Dispatch, Prepared, Style};
use super::operand::Operand;
use super::{Importer, Result};
use crate::abi::Convention;
use crate::build::Location;
use crate::compilation::Stop;
use crate::ir::{Cond, Effects, MemTy, Transition, Ty, Value};
use crate::runtime::callee_of;

impl Importer<'_, '_> {
    pub fn call_native_method(&mut self, site: Site) -> Result<Option<Operand>> {
        let Some(suppress_transition) = self.inline_native_call(&site)? else {
            return self.invoke(site, Dispatch::Direct);
        };
        let mut prepared = self.prepare(&site, Style::Native)?;
        let entry = self.c.runtime.pinvoke_target(site.method);
        match entry.access_type {
            AccessType::VALUE | AccessType::PVALUE => prepared.call.callee = callee_of(entry),
            _ => prepared.operands.push(self.c.reach(entry, Ty::I64)),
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
        let [target_register, cookie_register] = Convention::of(self.c.target.arch).calli_helper;
        prepared.pass_in(target_register, target);
        prepared.pass_in(
            cookie_register,
            self.c.address(self.c.runtime.calli_cookie(&site.sig).0),
        );
        prepared.call.callee = self.c.runtime.helper_callee(Helper::PINVOKE_CALLI);
        Ok(self.perform(prepared, &site, Style::Managed).1)
    }

    /// If the call is to be made inline: whether it stays in cooperative mode.
    fn inline_native_call(&mut self, site: &Site) -> Result<Option<bool>> {
        let runtime = self.c.runtime;
        let (convention, suppress_transition) =
            runtime.unmanaged_convention(site.method, site.method.is_null().then_some(&site.sig));
        if convention == UnmanagedCallConv::SWIFT {
            return Err(Stop::Declined("Swift call"));
        }
        let in_funclet = self
            .c
            .block
            .is_some_and(|block| self.c.function.funclet_of(block).is_some());
        let in_stub = self.c.flags.has(jit_flag::IL_STUB) && !self.is_inlinee() && !in_funclet;
        let pays = self.c.optimize
            && self.c.region().is_none()
            && self.c.weight() > 0.0
            && !self.c.flags.has(jit_flag::PROF_NO_PINVOKE_INLINE);
        let possible = || {
            convention != UnmanagedCallConv::MANAGED
                && !runtime.needs_marshaling(site.method, &site.sig)
        };
        Ok(((in_stub || pays) && possible()).then_some(suppress_transition))
    }

    fn perform_native(
        &mut self,
        mut prepared: Prepared,
        site: &Site,
        suppress_transition: bool,
    ) -> Option<Operand> {
        let runtime = self.c.runtime;
        prepared.call.unmanaged = true;
        self.c.forbids_tail_calls = true;
        if suppress_transition {
            self.poll_for_gc();
            return self.perform(prepared, site, Style::Native).1;
        }
        let (info, offsets) = (runtime.ee_info(), &runtime.ee_info().inlined_call_frame);
        let (frame, thread) = *self.shared.frame.pinvoke.get_or_insert_with(|| {
            let slots = (
                self.c.add_slot(offsets.size_with_secret_stub_arg, None),
                self.c.add_scalar_slot(Ty::I64),
            );
            (
                self.c.function.slots[slots.0].observed,
                self.c.function.slots[slots.1].observed,
            ) = (true, true);
            slots
        });
        let (address, secret) = (self.c.slot_location(frame).address, self.stub_secret());
        self.c
            .store_slot(frame, offsets.offset_of_secret_stub_arg, MemTy::I64, secret);
        let current = self.c.call_helper(
            Helper::INIT_PINVOKE_FRAME,
            &[address],
            Ty::I64,
            Effects::Any,
        );
        self.c.store_slot(thread, 0, MemTy::I64, current);
        let datum = if site.method == MethodHandle::NULL {
            secret
        } else {
            self.c.address(site.method.0)
        };
        self.c
            .store_slot(frame, offsets.offset_of_call_target, MemTy::I64, datum);
        self.c.store(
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
        let (_, result) = self.perform(prepared, site, Style::Native);
        let (current, next) = (
            self.c.load_slot(thread, 0, MemTy::I64),
            self.c
                .load_slot(frame, offsets.offset_of_frame_link, MemTy::I64),
        );
        self.c.store(
            Location::known(current).plus(info.offset_of_thread_frame),
            MemTy::I64,
            next,
        );
        result
    }

    /// Stops for the collector if it is waiting.
    pub fn poll_for_gc(&mut self) {
        let trap = self.c.address(self.c.runtime.trap_address().0);
        let operands = [
            self.c.load(
                Location {
                    volatile: true,
                    ..Location::known(trap)
                },
                MemTy::I32,
            ),
            self.c.int(0),
        ];
        self.c.unless(Cond::Eq, operands, |c| {
            _ = c.call_helper(Helper::POLL_GC, &[], Ty::Void, Effects::Any)
        });
    }
}
