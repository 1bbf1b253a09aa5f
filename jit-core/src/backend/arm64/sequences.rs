//! Operations that take several instructions with fixed registers or branches of their own.

use super::encode::{self as op, Alu, Cc, Extend, Transfer, rd, rm, rn, sf};
use super::inst::{Jump, Target, Test};
use super::registers::{Arm64, FP, SP, X16, X17, ZR};
use crate::backend::alloc::Loc;
use crate::backend::buffer::Label;
use crate::backend::emit::{Emitter, PAGE, pieces};
use crate::backend::linker::BackendHelper;
use crate::backend::lir::{Arg, RegSet};
use crate::ir::{Atomic, Transition};
use crate::target::Reg;
use crate::types::{MemTy, Ty};

impl Emitter<'_, Arm64> {
    /// Emits code that is skipped if the conditional branch `word` is taken.
    pub(super) fn unless(&mut self, word: u32, emit: impl FnOnce(&mut Self)) {
        let skip = self.buffer.new_label();
        self.buffer.refer(Jump::If(word), skip);
        emit(self);
        self.buffer.bind(skip);
    }

    /// Emits code that runs again while the condition holds.
    pub(super) fn repeat(&mut self, cc: Cc, emit: impl FnOnce(&mut Self)) {
        let again = self.buffer.new_label();
        self.buffer.bind(again);
        emit(self);
        self.branch(Test::Flags(cc), again);
    }

    /// Vectors go two at a time, so that their accesses pair up.
    pub(super) fn copy_block(
        &mut self,
        to: (Reg, i32),
        from: (Reg, i32),
        size: u32,
        scratch: [Option<Reg>; 2],
    ) {
        let mut rest = pieces(size, 16).peekable();
        while let Some(first) = rest.next() {
            let second = rest.next_if(|next| next.1 == MemTy::V128 && scratch[1].is_some());
            let registers = if first.1 == MemTy::V128 {
                scratch
            } else {
                [Some(X16), None]
            };
            for (transfer, (base, start)) in [
                (Transfer::load(first.1), from),
                (Transfer::store(first.1), to),
            ] {
                for ((offset, _), reg) in [first].into_iter().chain(second).zip(registers) {
                    self.access(
                        transfer,
                        reg.expect("a scratch register"),
                        (base, start + offset as i32),
                    );
                }
            }
        }
    }

    pub(super) fn zero_block(
        &mut self,
        (base, start): (Reg, i32),
        size: u32,
        scratch: Option<Reg>,
    ) {
        if let Some(reg) = scratch {
            self.word(op::vector_immediate(0).expect("0") | rd(reg));
        }
        for (offset, access) in pieces(size, if scratch.is_some() { 16 } else { 8 }) {
            let reg = scratch.filter(|_| access == MemTy::V128).unwrap_or(ZR);
            self.access(Transfer::store(access), reg, (base, start + offset as i32));
        }
    }

    pub(super) fn exclusive(
        &mut self,
        atomic: Atomic,
        ty: MemTy,
        old: Reg,
        [address, value, expected]: [Reg; 3],
    ) {
        let wide = ty.size() == 8;
        let again = self.buffer.new_label();
        let done = self.buffer.new_label();
        self.buffer.bind(again);
        self.word(op::sized(op::LDAXR, ty) | rd(old) | rn(address));
        match atomic {
            Atomic::Add => self.word(Alu::Add.plain(wide) | rd(X16) | rn(old) | rm(value)),
            Atomic::CompareExchange => {
                let extend = [Extend::Uxtb, Extend::Uxth, Extend::Uxtw, Extend::Uxtx]
                    [ty.size().ilog2() as usize];
                self.word(Alu::Subs.extended(wide, extend, 0) | rd(ZR) | rn(old) | rm(expected));
                self.branch(Test::Flags(Cc::NE), done);
            }
            Atomic::Exchange => {}
        }
        self.word(
            op::sized(op::STLXR, ty)
                | rm(X17)
                | rd(if atomic == Atomic::Add { X16 } else { value })
                | rn(address),
        );
        self.buffer
            .refer(Jump::If(op::CBZ | op::NONZERO | rd(X17)), again);
        self.buffer.bind(done);
        // An acquire and a release together are less than a full fence.
        self.word(op::DMB_ISH);
    }

    /// Touches every page from the stack pointer down to `limit`. It destroys `x17`.
    pub(super) fn probe(&mut self, limit: Reg) {
        self.add_constant(Alu::Add, X17, SP, 0);
        self.repeat(Cc::HS, |emitter| {
            emitter.access(Transfer::load(MemTy::I32), ZR, (X17, 0));
            emitter.add_constant(Alu::Sub, X17, X17, PAGE.into());
            emitter.word(Alu::Subs.plain(true) | rd(ZR) | rn(X17) | rm(limit));
        });
    }

    /// The outgoing arguments stay at the bottom of the frame, so the new memory starts where they
    /// were.
    pub(super) fn stack_alloc(&mut self, reg: Reg, zero: bool) {
        let outgoing = i64::from(self.frame.outgoing_bytes);
        self.unless(op::CBZ | sf(true) | rd(reg), |emitter| {
            if zero {
                if outgoing > 0 {
                    emitter.add_constant(Alu::Add, SP, SP, outgoing);
                }
                emitter.repeat(Cc::HI, |emitter| {
                    emitter.word(
                        Transfer::store(MemTy::I64).pair(-16, true).expect("-16")
                            | rd(ZR)
                            | op::ra(ZR)
                            | rn(SP),
                    );
                    emitter.add_constant(Alu::Subs, reg, reg, 16);
                });
                if outgoing > 0 {
                    emitter.add_constant(Alu::Sub, SP, SP, outgoing);
                }
            } else {
                // The new stack pointer, or the lowest page if the size is beyond all reason.
                emitter
                    .word(Alu::Subs.extended(true, Extend::Uxtx, 0) | rd(reg) | rn(SP) | rm(reg));
                emitter.word(op::csel(true, Cc::HS, false) | rd(reg) | rn(reg) | rm(ZR));
                emitter.word(Alu::And.immediate(true, -16).expect("a bitmask") | rd(reg) | rn(reg));
                emitter.probe(reg);
                emitter.add_constant(Alu::Add, SP, reg, 0);
            }
            emitter.add_constant(Alu::Add, reg, SP, outgoing);
        });
    }

    /// The table holds offsets from the start of the method.
    pub(super) fn switch(&mut self, table: u32, count: u32, default: Label) {
        let index = self.reg(Arg(0));
        let compare = Alu::Subs.immediate(false, count.into()).unwrap_or_else(|| {
            self.constant(X17, count.into());
            Alu::Subs.plain(false) | rm(X17)
        });
        self.word(compare | rd(ZR) | rn(index));
        self.branch(Test::Flags(Cc::HS), default);
        self.data_address(X16, table);
        self.word(
            Transfer::load(MemTy::I32).indexed(Extend::Uxtw, true) | rd(X16) | rn(X16) | rm(index),
        );
        self.buffer.refer(Jump::Address(X17), self.start);
        self.word(Alu::Add.plain(true) | rd(X16) | rn(X16) | rm(X17));
        self.word(op::BR | rn(X16));
    }

    /// The instruction clobbers every integer register, so the preserved ones are free to use.
    pub(super) fn native_call(&mut self, target: Target, transition: &Transition, results: RegSet) {
        let frame = self.frame.slot(transition.frame);
        let thread = Reg::int(19);
        let store = |emitter: &mut Self, reg: Reg, offset: u32| {
            emitter.access(
                Transfer::store(MemTy::I64),
                reg,
                (FP, frame + offset as i32),
            )
        };
        let set_mode = |emitter: &mut Self, reg: Reg| {
            emitter.access(
                Transfer::store(MemTy::U8),
                reg,
                (thread, transition.gc_state_offset as i32),
            )
        };
        self.hold_collector();
        self.add_constant(Alu::Add, X16, SP, 0);
        store(self, X16, transition.call_site_sp_offset);
        store(self, FP, transition.saved_fp_offset);
        let label = self.next_return_label();
        self.buffer.refer(Jump::Address(X16), label);
        store(self, X16, transition.return_address_offset);
        self.access(
            Transfer::load(MemTy::I64),
            thread,
            (FP, self.frame.slot(transition.thread)),
        );
        set_mode(self, ZR);
        self.transfer_control(target, false);
        self.safepoint();
        self.constant(X16, 1);
        set_mode(self, X16);
        self.constant(X16, transition.trap as i64);
        self.access(Transfer::load(MemTy::I32), X16, (X16, 0));
        self.unless(op::CBZ | rd(X16), |emitter| {
            let kept = || results.iter().zip((20..).map(Reg::int));
            let transfer = |emitter: &mut Self, to: Reg, from: Reg| {
                if to.is_vector() || from.is_vector() {
                    emitter.word(op::fmov(to.is_vector(), true) | rd(to) | rn(from))
                } else {
                    emitter.transfer(Loc::Reg(to), Loc::Reg(from), Ty::I64)
                }
            };
            for (result, keeper) in kept() {
                transfer(emitter, keeper, result);
            }
            emitter.transfer_control(
                Target::Known(emitter.linker.helper(BackendHelper::StopForGc)),
                false,
            );
            emitter.safepoint();
            for (result, keeper) in kept() {
                transfer(emitter, result, keeper);
            }
        });
        store(self, ZR, transition.return_address_offset);
    }
}
