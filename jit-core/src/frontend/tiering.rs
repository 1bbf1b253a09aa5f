//! On-stack replacement: patchpoints in Tier-0 loops, and the optimised method that takes over such
//! a frame.
//!
//! Both sides follow RyuJIT's conventions, since either may have been compiled by it.

use jit_ee::{ClassHandle, PatchpointInfo};
use rustc_hash::FxHashMap;

use super::root_frame::RootFrame;
use crate::ir::{ContextKind, Home, InstBuilder, Slot};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::{Tier0Locals, Type};

/// In `PatchpointInfo`, for what the frame does not have.
const ABSENT: i32 = -1;

/// The slots of a Tier-0 frame that an OSR method needs to find.
pub struct Tier0Variables {
    /// In the order of [`Tier0Locals`], each with whether its address is taken.
    locals: Vec<(Slot, bool)>,
    /// Where a return buffer goes among them.
    after_this: usize,
    context: Option<(Slot, ContextKind)>,
}

impl Tier0Variables {
    /// The arguments describe the finished frame: `slots` has the offset of each observed slot.
    pub fn locate(
        mut self,
        return_buffer: Option<Slot>,
        frame_size: u32,
        saved_registers: u64,
        cookie: Option<i32>,
        slots: &[(Slot, i32)],
    ) -> Tier0Locals {
        if let Some(slot) = return_buffer {
            self.locals.insert(self.after_this, (slot, false));
        }
        let offsets: FxHashMap<Slot, i32> = slots.iter().copied().collect();
        let context = |this: bool| {
            self.context
                .filter(|it| (it.1 == ContextKind::This) == this)
                .map_or(ABSENT, |it| offsets[&it.0])
        };
        let header = PatchpointInfo {
            callee_save_registers: saved_registers,
            tier0_version: 0,
            number_of_locals: self.locals.len() as u32,
            total_frame_size: frame_size as i32,
            generic_context_arg_offset: context(false),
            kept_alive_this_offset: context(true),
            security_cookie_offset: cookie.unwrap_or(ABSENT),
            monitor_acquired_offset: ABSENT,
        };
        Tier0Locals {
            header,
            locals: self
                .locals
                .iter()
                .map(|&(slot, exposed)| (offsets[&slot], exposed))
                .collect(),
        }
    }
}

impl RootFrame<'_, '_, '_> {
    pub fn start_patchpoints(&mut self) {
        if self.code.function.contract().has_patchpoints {
            let count = self.code.int(self.code.options().patchpoint_counter);
            self.code.frame.patchpoint_counter = Some(self.code.saved(count));
        }
    }

    pub fn tier0_variables(&mut self) -> Option<Tier0Variables> {
        self.code.frame.patchpoint_counter?;
        let mut locals: Vec<(Slot, bool)> = (0..self.variables.count())
            .map(|index| {
                (
                    self.variables.slot_of_variable(index),
                    self.scope.body().usage[index].address_taken,
                )
            })
            .collect();
        let context = self.code.frame.context;
        let hidden = context
            .filter(|it| it.1 != ContextKind::This)
            .map(|it| it.0);
        let after_this = usize::from(self.scope.body().info.args.has_implicit_this());
        locals.splice(after_this..after_this, hidden.map(|slot| (slot, false)));
        for &(slot, _) in &locals {
            self.code.function.slots[slot].observed = true;
        }
        Some(Tier0Variables {
            locals,
            after_this,
            context: self
                .code
                .function
                .contract()
                .generic_context
                .map(|(slot, kind, _)| (slot, kind)),
        })
    }

    /// Makes the variables those of the Tier-0 frame, and gives the IL block at which to go on.
    pub fn adopt_tier0_frame(&mut self, synchronized: bool) -> Result<usize> {
        let body = self.scope.body();
        let (offset, Tier0Locals { header, locals }) = self.code.runtime().osr_entry();
        let entry = body
            .graph
            .block_at(offset)
            .ok_or(Stop::Declined("OSR entry inside a block"))?;
        self.code.function.contract_mut().tier0_frame_size = Some(header.total_frame_size as u32);
        self.code.function.contract_mut().forbids_tail_calls = true;
        if header.security_cookie_offset != ABSENT && self.code.options().stack_cookie {
            self.code.guard_frame();
            self.code.function.contract_mut().tier0_cookie = Some(header.security_cookie_offset);
        }
        let mut homes = locals.into_iter();
        let mut adopt = |this: &mut Self, ty: &Type, pinned: bool| -> Result<Slot> {
            let (offset, exposed) = homes
                .next()
                .ok_or(Stop::Declined("OSR frame with too few locals"))?;
            let slot = this.code.add_slot_for(ty)?;
            let data = &mut this.code.function.slots[slot];
            data.home = Home::Tier0(offset);
            data.pinned = pinned && ty.has_roots();
            data.observed = exposed || data.pinned;
            Ok(slot)
        };
        let word = Type::Scalar(MemTy::I64);
        let mut context = None;
        if body.info.args.has_implicit_this() {
            let (ty, class): (Type, ClassHandle) = self.scope.this_type();
            let slot = adopt(self, &ty, false)?;
            self.variables.add_variable(self.code, ty, class, slot);
            context = Some(slot);
        }
        if self
            .code
            .runtime()
            .is_returned_in_memory(&body.signature.result)
        {
            let slot = adopt(self, &word, false)?;
            self.code.function.contract_mut().return_buffer_slot = Some(slot);
        }
        if body.info.args.has_type_arg() {
            context = Some(adopt(self, &word, false)?);
        }
        for (sig, params) in [
            (&body.info.args, &body.signature.params),
            (&body.info.locals, &body.locals(self.code.runtime()).params),
        ] {
            for param in params {
                let slot = adopt(self, &param.ty, param.pinned)?;
                let class = self.scope.declared_class(sig, param);
                self.variables
                    .add_variable(self.code, param.ty.clone(), class, slot);
            }
        }
        if let Some((kind, variable)) = self.scope.context_kind().zip(context) {
            let (ty, offset) = if kind == ContextKind::This {
                (Ty::Ref, header.kept_alive_this_offset)
            } else {
                (Ty::I64, header.generic_context_arg_offset)
            };
            let is_separate =
                offset != ABSENT && self.code.function.slots[variable].home != Home::Tier0(offset);
            self.code.frame.context = Some((
                if is_separate {
                    self.tier0_slot(ty, offset)
                } else {
                    variable
                },
                kind,
                None,
            ));
        }
        if synchronized {
            let object = self.lock_object()?;
            self.code.frame.monitor = Some((
                self.code.saved(object),
                self.tier0_slot(Ty::I32, header.monitor_acquired_offset),
            ));
        }
        Ok(entry)
    }

    fn tier0_slot(&mut self, ty: Ty, offset: i32) -> Slot {
        let slot = self.code.add_scalar_slot(ty);
        self.code.function.slots[slot].home = Home::Tier0(offset);
        slot
    }
}
