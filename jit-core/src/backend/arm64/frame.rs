//! The arm64 frame, and the prologs and epilogs that make and remove it.
//!
//! ```text
//! incoming arguments
//! (a Tier-0 frame)      in an OSR method
//! saved registers
//! (stack cookie)
//! slots and spills
//! saved fp and lr       <- fp
//! (stack cookie)
//! (localloc)
//! outgoing arguments    <- sp
//! ```
//!
//! Every method saves `lr`, since that is how the runtime stops a thread at a return. A funclet has
//! the same frame without the slots and spills, and leaves `fp` pointing to the body's.
//!
//! A prolog is planned as its unwind codes. Each code stands for one instruction, and for its
//! inverse in an epilog.

use jit_codeinfo::unwind::arm64::{Epilog, Op as Step};

use super::encode::{self as op, Alu, Cc, Transfer, ra, rd, rn};
use super::registers::{Arm64, FP, LR, SP, X16, ZR};
use crate::abi::arrival_register;
use crate::backend::emit::{Emitter, PAGE};
use crate::backend::frame::{Cookies, Frame, FrameRequest};
use crate::backend::lir::RegSet;
use crate::target::Reg;
use crate::types::MemTy;

/// The largest frame that one `stp` can allocate, and one `ldp` free.
const SMALL_FRAME: u32 = 496;

/// The prolog clears more than this with a loop.
const UNROLLED_ZEROING: u32 = 192;

/// What the cookie above the memory of `localloc` takes.
const COOKIE_ROOM: u32 = 16;

fn saved_bytes(saved: RegSet) -> u32 {
    (8 * saved.len()).next_multiple_of(16)
}

/// A load for each pair of registers, that of `fp` and `lr` too, and the return.
pub fn epilog_size(frame: &Frame) -> u32 {
    4 * (saved_bytes(frame.saved) / 16 + 2)
}

pub fn outline(request: &FrameRequest) -> Frame {
    let locals = request.arrange(false, request.guards_slots());
    let outgoing_bytes = request.demands.outgoing_bytes.next_multiple_of(16);
    let size = 16 + locals.size.next_multiple_of(16) + saved_bytes(request.saved);
    let caller_sp = (size + request.function.contract().tier0_frame_size.unwrap_or(0)) as i32;
    let cookies = Cookies {
        above_stack_alloc: request
            .guards_stack_alloc()
            .then_some(-(COOKIE_ROOM as i32)),
        ..Cookies::default()
    };
    let frame = Frame {
        has_pointer: true,
        saved: request.saved,
        size,
        outgoing_bytes,
        caller_sp,
        patchpoint_origin: caller_sp,
        patchpoint_summary: (size + outgoing_bytes, 0),
        locals,
        cookies,
        address_bases: Vec::new(),
    };
    request.settle(frame, 16)
}

/// The steps that lower `sp`, each within the reach of one instruction.
fn allocation(mut size: u32) -> impl Iterator<Item = Step> {
    std::iter::from_fn(move || {
        let step = if size < PAGE {
            size
        } else {
            size.min(0xFF_F000) & !0xFFF
        };
        size -= step;
        (step > 0).then_some(Step::Allocate(step))
    })
}

impl Emitter<'_, Arm64> {
    /// The steps up to and including the saving of the registers.
    fn plan(&self) -> Vec<Step> {
        let saved = self.frame.saved;
        let size = if self.in_funclet() {
            16 + saved_bytes(saved)
        } else {
            self.frame.size
        };
        let link = |size: u32| Step::Save {
            register: FP.number(),
            float: false,
            pair: true,
            offset: -(size as i32),
        };
        let is_small = size <= SMALL_FRAME;
        let mut steps: Vec<Step> = is_small.then(|| link(size)).into_iter().collect();
        let mut offset = if is_small {
            (size - saved_bytes(saved)) as i32
        } else {
            0
        };
        let mut registers = saved.iter().peekable();
        while let Some(reg) = registers.next() {
            let pair = registers
                .next_if(|next| next.index() == reg.index() + 1)
                .is_some();
            let at = if offset == 0 {
                -(saved_bytes(saved) as i32)
            } else {
                offset
            };
            steps.push(Step::Save {
                register: reg.number(),
                float: reg.is_vector(),
                pair,
                offset: at,
            });
            offset += if pair { 16 } else { 8 };
        }
        if !is_small {
            steps.extend(allocation(size - 16 - saved_bytes(saved)).chain([link(16)]));
        }
        steps
    }

    fn step(&mut self, step: Step, undo: bool) {
        match step {
            Step::Allocate(size) => {
                self.add_constant(if undo { Alu::Add } else { Alu::Sub }, SP, SP, size.into())
            }
            Step::SetFrame(_) if undo => self.add_constant(Alu::Add, SP, FP, 0),
            Step::SetFrame(_) => self.add_constant(Alu::Add, FP, SP, 0),
            Step::Save {
                register,
                float,
                pair,
                offset,
            } => {
                let ty = if float { MemTy::F64 } else { MemTy::I64 };
                let (transfer, at) = if undo {
                    (Transfer::load(ty), offset.abs())
                } else {
                    (Transfer::store(ty), offset)
                };
                let word = match (pair, offset < 0) {
                    (true, stepping) => transfer
                        .pair(at, stepping)
                        .map(|word| word | ra(Reg::int(register + 1))),
                    (false, true) => Some(transfer.stepping(at)),
                    (false, false) => transfer.at(at),
                };
                self.word(word.expect("a short offset") | rd(Reg::int(register)) | rn(SP));
            }
            _ => unreachable!("{step:?} is never planned"),
        }
    }

    /// Emits instructions that the unwinder need not undo.
    fn unrecorded(&mut self, emit: impl FnOnce(&mut Self)) {
        let start = self.here();
        emit(self);
        let count = (self.here() - start) as usize / 4;
        self.fragment()
            .unwind
            .prolog
            .extend(std::iter::repeat_n(Step::Nop, count));
    }

    /// The runtime has restored all of the caller's registers, so a Tier-0 frame is just memory to
    /// be freed.
    fn inherited(&self) -> impl Iterator<Item = Step> + use<> {
        allocation(
            self.function
                .contract()
                .tier0_frame_size
                .filter(|_| !self.in_funclet())
                .unwrap_or(0),
        )
    }

    pub(super) fn prolog(&mut self) {
        let frame = self.frame;
        let in_funclet = self.in_funclet();
        for step in self.inherited() {
            self.word(op::NOP);
            self.fragment().unwind.prolog.push(step);
        }
        let depth = frame.outgoing_bytes + if in_funclet { 0 } else { frame.size };
        if depth >= PAGE {
            self.unrecorded(|emitter| {
                emitter.add_constant(Alu::Sub, X16, SP, depth.into());
                emitter.probe(X16);
            });
        }
        let cookie_room = if frame.cookies.above_stack_alloc.is_some() && !in_funclet {
            COOKIE_ROOM
        } else {
            0
        };
        let pointer = (!in_funclet).then_some(Step::SetFrame(0));
        for step in self
            .plan()
            .into_iter()
            .chain(pointer)
            .chain(allocation(frame.outgoing_bytes + cookie_room))
        {
            self.step(step, false);
            self.fragment().unwind.prolog.push(step);
        }
        self.buffer.seal();
        if !in_funclet {
            for range in frame.locals.zeroed.iter().filter(|range| !range.is_empty()) {
                self.zero_locals(range.start, range.len() as u32);
            }
            if let Some((slot, _, Some(arrival))) = self.function.contract().generic_context {
                let reg = arrival_register(self.target.arch, self.function.contract(), arrival);
                self.access(Transfer::store(MemTy::I64), reg, (FP, frame.slot(slot)));
            }
        }
    }

    /// `v16` holds no argument, and `lr` has been saved.
    fn zero_locals(&mut self, start: i32, size: u32) {
        let zero = Reg::vector(16);
        if size <= UNROLLED_ZEROING && start + size as i32 <= 504 {
            // Vector stores pair up only at multiples of 16.
            let lead = if size > 48 { start as u32 % 16 } else { size };
            self.zero_block((FP, start), lead, None);
            return self.zero_block(
                (FP, start + lead as i32),
                size - lead,
                (size > lead).then_some(zero),
            );
        }
        self.add_constant(Alu::Add, X16, FP, start.into());
        if size >= 32 {
            self.word(op::vector_immediate(0).expect("0") | rd(zero));
            self.constant(LR, (size / 32).into());
            self.repeat(Cc::NE, |emitter| {
                emitter.word(
                    Transfer::store(MemTy::V128).pair(32, true).expect("32")
                        | rd(zero)
                        | ra(zero)
                        | rn(X16),
                );
                emitter.add_constant(Alu::Subs, LR, LR, 1);
            });
        }
        for offset in (0..size % 32).step_by(8) {
            self.access(Transfer::store(MemTy::I64), ZR, (X16, offset as i32));
        }
    }

    pub(super) fn epilog(&mut self, returns: bool) {
        let mut steps: Vec<Step> = self.inherited().chain(self.plan()).collect();
        if self.demands.stack_alloc && !self.in_funclet() {
            steps.push(Step::SetFrame(0))
        } else {
            steps.extend(allocation(self.frame.outgoing_bytes))
        }
        steps.reverse();
        let offset = Some(self.here());
        for &step in steps.iter() {
            self.step(step, true);
        }
        self.fragment()
            .unwind
            .epilogs
            .push(Epilog { offset, ops: steps });
        if returns {
            self.word(op::RET);
        }
    }
}
