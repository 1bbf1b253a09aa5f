//! On-stack replacement: patchpoints in Tier-0 loops, and the optimised method that takes over such
//! a frame.
//!
//! Both sides follow RyuJIT's conventions, since either may have been compiled by it.

use jit_ee::{ClassHandle, Helper, PatchpointInfo, jit_flag, method_flag, runtime_flag};
use jit_il::Il;

use super::{Importer, Result};
use crate::backend::Tier0Frame;
use crate::compilation::Stop;
use crate::ir::{Binary, Cond, ContextKind, Effects, Home, MemTy, Slot, Ty};
use crate::runtime::{Tier0Locals, Type};

/// In `PatchpointInfo`, for what the frame does not have.
const ABSENT: i32 = -1;

/// Beyond any of these a method is not optimised, since that would take too long.
const MAX_OPTIMIZED_IL_BYTES: u32 = 60_000;
const MAX_OPTIMIZED_BLOCKS: usize = 4_000;
const MAX_OPTIMIZED_VARIABLES: usize = 4_000;

/// The slots of a Tier-0 frame that an OSR method needs to find.
pub struct Tier0Variables {
    /// In the order of [`Tier0Locals`], each with whether its address is taken.
    locals: Vec<(Slot, bool)>,
    context: Option<(Slot, ContextKind)>,
}

impl Tier0Variables {
    pub fn locate(&self, frame: &Tier0Frame) -> Tier0Locals {
        let offsets: rustc_hash::FxHashMap<Slot, i32> = frame.slots.iter().copied().collect();
        let context = |this: bool| {
            self.context
                .filter(|it| (it.1 == ContextKind::This) == this)
                .map_or(ABSENT, |it| offsets[&it.0])
        };
        let header = PatchpointInfo {
            callee_save_registers: frame.callee_save_registers,
            tier0_version: 0,
            number_of_locals: self.locals.len() as u32,
            total_frame_size: frame.total_frame_size as i32,
            generic_context_arg_offset: context(false),
            kept_alive_this_offset: context(true),
            security_cookie_offset: ABSENT,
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

impl Importer<'_, '_> {
    fn is_tier0_with_loop(&self) -> bool {
        !self.c.optimize
            && self.c.flags.has(jit_flag::TIER0)
            && !self.c.flags.has(jit_flag::DEBUG_CODE | jit_flag::MIN_OPT)
            && !self.body.loop_heads.is_empty()
    }

    /// A Tier-0 loop that cannot be left through a patchpoint might run unoptimised for ever, so it
    /// is optimised now.
    pub fn choose_tier(&mut self, attributes: u32) {
        let (body, graph) = (self.body, &self.body.graph);
        let huge = body.info.il_code_size > MAX_OPTIMIZED_IL_BYTES
            || graph.blocks.len() > MAX_OPTIMIZED_BLOCKS
            || body.usage.len() > MAX_OPTIMIZED_VARIABLES;
        if huge && self.c.optimize {
            self.c.optimize = false;
            self.c
                .runtime
                .set_method_attribs(self.method(), runtime_flag::SWITCHED_TO_MIN_OPT);
        } else if self.is_tier0_with_loop() {
            let loops_in_handler = body
                .loop_heads
                .iter()
                .any(|&block| self.is_in_handler(block));
            let stuck = attributes & (method_flag::SYNCH | method_flag::DISABLE_TIER0_FOR_LOOPS)
                != 0
                || loops_in_handler
                || self.c.flags.has(jit_flag::REVERSE_PINVOKE)
                || body.contains(|il| matches!(il, Il::LocAlloc | Il::Tail | Il::Jmp(_)));
            self.c.function.has_patchpoints = !stuck;
            if stuck && !huge {
                self.c.optimize = true;
                self.c.flags.flags &= !(jit_flag::BBINSTR | jit_flag::BBINSTR_IF_LOOPS);
                self.c
                    .runtime
                    .set_method_attribs(self.method(), runtime_flag::SWITCHED_TO_OPTIMIZED);
            } else if self.c.flags.has(jit_flag::BBINSTR_IF_LOOPS) {
                self.c.flags.flags |= jit_flag::BBINSTR;
            }
        }
    }

    fn is_in_handler(&self, block: usize) -> bool {
        let offset = self.body.graph.blocks[block].offsets.start;
        self.body.graph.clauses.iter().any(|clause| {
            clause.handler.contains(&offset)
                || clause.filter().is_some_and(|it| it.contains(&offset))
        })
    }

    pub fn start_patchpoints(&mut self) {
        if self.c.function.has_patchpoints {
            let count = self.c.int(self.c.options.patchpoint_counter);
            self.shared.frame.patchpoint_counter = Some(self.saved(count));
        }
    }

    pub fn place_patchpoint(&mut self) {
        let Some(counter) = self.shared.frame.patchpoint_counter else {
            return;
        };
        if !self.stack.is_empty() || self.body.loop_heads.binary_search(&self.block).is_err() {
            return;
        }
        let offset = self.body.graph.blocks[self.block].offsets.start;
        self.c.il = offset;
        let count = self.c.load_slot(counter, 0, MemTy::I32);
        let count = self.c.binary_with(Binary::Sub, count, 1);
        self.c.store_slot(counter, 0, MemTy::I32, count);
        let zero = self.c.int(0);
        self.c.unless(Cond::Gt, [count, zero], |c| {
            let args = [c.slot_location(counter).address, c.int(offset as i32)];
            c.call_helper(Helper::PATCHPOINT, &args, Ty::Void, Effects::Any);
        });
    }

    pub fn tier0_variables(&mut self) -> Option<Tier0Variables> {
        self.shared.frame.patchpoint_counter?;
        let mut locals: Vec<(Slot, bool)> = (0..self.variables.len())
            .map(|index| {
                (
                    self.slot_of_variable(index),
                    self.body.usage[index].address_taken,
                )
            })
            .collect();
        let frame = &self.shared.frame;
        let hidden = frame.return_buffer.into_iter().chain(
            frame
                .context
                .filter(|it| it.1 != ContextKind::This)
                .map(|it| it.0),
        );
        let after_this = usize::from(self.body.info.args.has_implicit_this());
        locals.splice(after_this..after_this, hidden.map(|slot| (slot, false)));
        for &(slot, _) in &locals {
            self.c.function.slots[slot].observed = true;
        }
        Some(Tier0Variables {
            locals,
            context: self
                .c
                .function
                .generic_context
                .map(|(slot, kind, _)| (slot, kind)),
        })
    }

    /// Makes the variables those of the Tier-0 frame, and gives the IL block at which to go on.
    pub fn adopt_tier0_frame(&mut self, synchronized: bool) -> Result<usize> {
        let body = self.body;
        let (offset, Tier0Locals { header, locals }) = self.c.runtime.osr_entry();
        let entry = body
            .graph
            .block_at(offset)
            .ok_or(Stop::Declined("OSR entry inside a block"))?;
        self.c.function.tier0_frame_size = Some(header.total_frame_size as u32);
        self.c.forbids_tail_calls = true;
        let mut homes = locals.into_iter();
        let mut adopt = |this: &mut Self, ty: &Type, pinned: bool| -> Result<Slot> {
            let (offset, exposed) = homes
                .next()
                .ok_or(Stop::Declined("OSR frame with too few locals"))?;
            let slot = this.add_slot_for(ty)?;
            let data = &mut this.c.function.slots[slot];
            (data.home, data.pinned) = (Home::Tier0(offset), pinned && ty.has_roots());
            data.observed = exposed || data.pinned;
            Ok(slot)
        };
        let word = Type::Scalar(MemTy::I64);
        let mut context = None;
        if body.info.args.has_implicit_this() {
            let (ty, class): (Type, ClassHandle) = self.this_type();
            let slot = adopt(self, &ty, false)?;
            self.add_variable(ty, class, slot);
            context = Some(slot);
        }
        if self.assign_result() {
            self.shared.frame.return_buffer = Some(adopt(self, &word, false)?);
        }
        if body.info.args.has_type_arg() {
            context = Some(adopt(self, &word, false)?);
        }
        for (sig, params) in [
            (&body.info.args, &body.signature.params),
            (&body.info.locals, &body.locals(self.c).params),
        ] {
            for param in params {
                let (slot, class) = (
                    adopt(self, &param.ty, param.pinned)?,
                    self.declared_class(sig, param),
                );
                self.add_variable(param.ty.clone(), class, slot);
            }
        }
        if let Some((kind, variable)) = self.context_kind().zip(context) {
            let (ty, offset) = if kind == ContextKind::This {
                (Ty::Ref, header.kept_alive_this_offset)
            } else {
                (Ty::I64, header.generic_context_arg_offset)
            };
            let is_separate =
                offset != ABSENT && self.c.function.slots[variable].home != Home::Tier0(offset);
            self.shared.frame.context = Some((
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
            self.shared.frame.monitor = Some((
                self.saved(object),
                self.tier0_slot(Ty::I32, header.monitor_acquired_offset),
            ));
        }
        Ok(entry)
    }

    fn tier0_slot(&mut self, ty: Ty, offset: i32) -> Slot {
        let slot = self.c.add_scalar_slot(ty);
        self.c.function.slots[slot].home = Home::Tier0(offset);
        slot
    }
}
