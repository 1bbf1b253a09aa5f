//! The x64 frame, and the prologs and epilogs that make and remove it.
//!
//! ```text
//! incoming arguments
//! return address
//! saved rbp             <- rbp, if the method has a frame pointer
//! saved registers       with patchpoints: room for all five, which an OSR method fills
//! (a Tier-0 frame)      in an OSR method, which keeps that frame's rbp
//! (stack cookie)
//! slots and spills
//! (localloc)
//! outgoing arguments    <- rsp
//! ```
//!
//! A funclet has only outgoing arguments. It saves nothing: the runtime or the body's prolog has
//! done that.

use jit_codeinfo::unwind::x64::Op as Unwind;

use super::encode::{self as op, Alu, Opcode, Operand};
use super::hooks::ENTER_SAVES;
use super::inst::Cc;
use super::registers::{R11, RAX, RBP, RCX, RSP, X64};
use super::sequences::VZEROUPPER;
use crate::abi::arrival_register;
use crate::backend::emit::{Emitter, PAGE};
use crate::backend::frame::{Cookies, Frame, FrameRequest};
use crate::backend::isa::Isa;
use crate::backend::linker::BackendHelper;
use crate::backend::lir::RegSet;
use crate::ir::Function;
use crate::target::Reg;
use crate::types::MemTy;

/// An access by way of `rbp` is a byte shorter, and setting `rbp` up takes about this many bytes.
const FRAME_POINTER_COST: u32 = 5;

/// The prolog clears more than this with a loop.
const UNROLLED_ZEROING: u32 = 256;

/// What is below the return address when an OSR method starts. `totalFrameSize` counts the word that
/// the runtime pushes in place of another return address, but not the saved `rbp`.
fn tier0_bytes(function: &Function) -> Option<u32> {
    function.contract().tier0_frame_size.map(|total| total + 8)
}

pub fn outline(request: &FrameRequest) -> Frame {
    let function = request.function;
    let demands = request.demands;
    // Profilers follow the chain of frame pointers, and would miss the caller of a method that calls
    // without adding a link.
    let has_pointer = !request.optimize
        || function.contract().links_frame && demands.returning_calls
        || !function.clauses().is_empty()
        || function.contract().tier0_frame_size.is_some()
        || function.contract().has_patchpoints
        || demands.stack_alloc
        || demands.transitions
        || demands.slot_mentions.iter().sum::<u32>() + request.spill_mentions > FRAME_POINTER_COST;
    let guarded = request.guards_slots() || request.guards_stack_alloc();
    let is_hooked = function.contract().profiler.is_some();
    let saved = if is_hooked {
        request.saved | ENTER_SAVES
    } else {
        request.saved
    };
    let locals = request.arrange(has_pointer, guarded);
    let outgoing_bytes = demands
        .outgoing_bytes
        .next_multiple_of(if demands.stack_alloc { 16 } else { 8 });
    let pointer_bytes = if has_pointer { 8 } else { 0 };
    // Distances from the return address.
    let pushed = tier0_bytes(function).unwrap_or(pointer_bytes + 8 * saved.len());
    let locals_top = if function.contract().has_patchpoints {
        8 + 8 * X64::REGISTERS.preserved.len()
    } else {
        pushed
    };
    let mut bottom = locals_top + locals.size + outgoing_bytes;
    if demands.calls
        || demands.stack_alloc
        || guarded
        || is_hooked
        || function.contract().tier0_cookie.is_some()
    {
        bottom = (bottom + 8).next_multiple_of(16) - 8;
    }
    let start = if has_pointer {
        8 - (locals_top + locals.size) as i32
    } else {
        outgoing_bytes as i32
    };
    let frame = Frame {
        has_pointer,
        saved,
        size: bottom - pushed,
        outgoing_bytes,
        caller_sp: if has_pointer { 16 } else { bottom as i32 + 8 },
        patchpoint_origin: 0,
        patchpoint_summary: (bottom, (saved | RegSet::of(&[RBP])).0),
        locals,
        cookies: Cookies::default(),
        address_bases: Vec::new(),
    };
    request.settle(frame, start)
}

pub fn epilog_size(frame: &Frame) -> u32 {
    let freeing = match frame.size {
        0 => 0,
        8 => 1,
        9..0x80 => 4,
        _ => 7,
    };
    let pops: u32 = frame
        .saved
        .iter()
        .map(|reg| 1 + u32::from(reg.number() >= 8))
        .sum();
    freeing + pops + u32::from(frame.has_pointer) + 1
}

impl Emitter<'_, X64> {
    fn note(&mut self, op: Unwind) {
        let end = u8::try_from(self.here() - self.fragment().code.start).expect("a short prolog");
        self.fragment().unwind.ops.push((end, op));
        self.fragment().unwind.prolog_size = end;
    }

    fn push(&mut self, reg: Reg) {
        op::encode_short(&mut self.buffer.bytes, false, 0x50, reg, false);
    }

    fn pop(&mut self, reg: Reg) {
        op::encode_short(&mut self.buffer.bytes, false, 0x58, reg, false);
    }

    fn allocate(&mut self, size: u32) {
        match size {
            0 => return,
            8 => self.push(RAX),
            _ if size < PAGE => self.alu_imm(Alu::Sub, 8, RSP, size as i32),
            _ => {
                self.op(op::LEA.wide(true), R11, Operand::at(RSP, -(size as i32)));
                self.call_helper(BackendHelper::StackProbe);
                self.op(op::MOV.wide(true), RSP, R11);
            }
        }
        self.note(Unwind::Allocate(size));
    }

    fn funclet_size(&self) -> u32 {
        self.frame.outgoing_bytes.next_multiple_of(16) + 8
    }

    /// The saved registers from the top of the frame down. RyuJIT's OSR methods expect this order
    /// of a Tier-0 frame.
    fn saved(&self) -> impl DoubleEndedIterator<Item = Reg> + use<> {
        let saved = self.frame.saved;
        (0..16)
            .rev()
            .map(Reg::int)
            .filter(move |&reg| saved.contains(reg))
    }

    /// The part of an inherited Tier-0 frame that lies below the saved registers.
    fn inherited_size(&self) -> u32 {
        tier0_bytes(self.function).map_or(0, |total| total - 8 - 8 * self.frame.saved.len())
    }

    pub(super) fn prolog(&mut self) {
        let frame = self.frame;
        if self.in_funclet() {
            return self.allocate(self.funclet_size());
        }
        if self.function.contract().tier0_frame_size.is_some() {
            // The runtime has restored the caller's preserved registers, but for rbp.
            self.note(Unwind::Push(RBP.number()));
            for reg in self.saved() {
                self.note(Unwind::Push(reg.number()));
            }
            self.note(Unwind::Allocate(self.inherited_size()));
            for (reg, position) in self.saved().zip(1..) {
                self.op(
                    op::MOV_STORE.wide(true),
                    reg,
                    Operand::at(RBP, -8 * position),
                );
            }
        } else {
            if frame.has_pointer {
                self.push(RBP);
                self.note(Unwind::Push(RBP.number()));
                if !self.demands.stack_alloc {
                    self.op(op::MOV.wide(true), RBP, RSP);
                }
            }
            for reg in self.saved() {
                self.push(reg);
                self.note(Unwind::Push(reg.number()));
            }
        }
        self.allocate(frame.size);
        // Only where rsp moves must the unwinder start from rbp, and then that has to be the last
        // step.
        if self.demands.stack_alloc {
            let offset = frame.size + self.inherited_size() + 8 * frame.saved.len();
            self.op(op::LEA.wide(true), RBP, Operand::at(RSP, offset as i32));
            self.note(Unwind::SetFrame {
                register: RBP.number(),
                offset,
            });
        }
        for range in frame.locals.zeroed.iter().filter(|range| !range.is_empty()) {
            self.zero_locals(range.start, range.len() as u32);
        }
        if let Some((slot, _, Some(arrival))) = self.function.contract().generic_context {
            let reg = arrival_register(self.target.arch, self.function.contract(), arrival);
            self.op(
                op::MOV_STORE.wide(true),
                reg,
                self.in_frame(frame.slot(slot)),
            );
        }
    }

    /// `rax` and `xmm8` hold no argument.
    fn zero_locals(&mut self, start: i32, size: u32) {
        let zero = Reg::vector(8);
        if size == 8 {
            self.constant(RAX, 0);
            return self.op(op::MOV_STORE.wide(true), RAX, self.in_frame(start));
        }
        let looped = if size > UNROLLED_ZEROING {
            (size - 16) / 32 * 32
        } else {
            0
        };
        let rest = start + looped as i32;
        self.zero_block(self.in_frame(rest).into(), size - looped, Some(zero));
        if looped > 0 {
            let again = self.buffer.new_label();
            let base = Some(if self.frame.has_pointer { RBP } else { RSP });
            self.constant(RAX, i64::from(looped));
            self.buffer.bind(again);
            for offset in [start - 16, start - 32] {
                let at = Operand::Memory {
                    base,
                    index: Some((RAX, 0)),
                    offset,
                };
                self.op(Opcode::store(MemTy::V128, self.target.avx), zero, at);
            }
            self.alu_imm(Alu::Sub, 4, RAX, 32);
            self.branch(Cc::NE, again);
        }
    }

    pub(super) fn epilog(&mut self, returns: bool) {
        let frame = self.frame;
        if self.demands.widest_vector >= 32 {
            self.bytes(&VZEROUPPER);
        }
        match if self.in_funclet() {
            self.funclet_size()
        } else {
            frame.size + self.inherited_size()
        } {
            _ if self.demands.stack_alloc && !self.in_funclet() => {
                self.op(
                    op::LEA.wide(true),
                    RSP,
                    Operand::at(RBP, -8 * frame.saved.len() as i32),
                );
            }
            0 => {}
            8 if returns => self.pop(RCX),
            size => self.alu_imm(Alu::Add, 8, RSP, size as i32),
        }
        if !self.in_funclet() {
            for reg in self.saved().rev().chain(frame.has_pointer.then_some(RBP)) {
                self.pop(reg);
            }
        }
        if returns {
            self.bytes(&[0xC3]);
        }
    }
}
