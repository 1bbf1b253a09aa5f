//! Emits allocated instructions. Neighbouring loads or stores of adjacent memory become one `ldp`
//! or `stp` here.

use jit_codeinfo::unwind::arm64::Op as Unwind;

use super::encode::{self as op, Alu, Extend, Transfer, ra, rd, rm, rn};
use super::inst::{Base, Inst, Jump, Mem, Target, Test};
use super::registers::{Arm64, FP, SP, X16, X17, ZR};
use crate::abi::DISPATCH_CELL;
use crate::backend::alloc::Loc;
use crate::backend::buffer::Label;
use crate::backend::code::RelocationTarget;
use crate::backend::emit::Emitter;
use crate::backend::lir::StackArea;
use crate::ir::{Callee, Op, Value};
use crate::target::Reg;
use crate::types::{MemTy, Ty};

const IMAGE_REL_ARM64_BRANCH26: u16 = 3;
const IMAGE_REL_ARM64_PAGEBASE_REL21: u16 = 4;
const IMAGE_REL_ARM64_PAGEOFFSET_12A: u16 = 6;

impl Emitter<'_, Arm64> {
    pub(super) fn word(&mut self, word: u32) {
        self.buffer.bytes.extend(word.to_le_bytes());
    }

    pub(super) fn constant(&mut self, reg: Reg, value: i64) {
        for word in op::constant(value) {
            self.word(word | rd(reg));
        }
    }

    pub(super) fn preset(&mut self, reg: Reg, value: Value) {
        match self.function.op(value) {
            Op::Const(bits) if self.function.ty(value) == Ty::I32 => {
                self.constant(reg, i64::from(bits as u32))
            }
            Op::Const(bits) => self.constant(reg, bits),
            Op::Address(at) => self.address(reg, at),
            Op::SlotAddress(slot, offset) => {
                self.add_constant(Alu::Add, reg, FP, (self.frame.slot(slot) + offset).into())
            }
            op => panic!("{op:?} is not floating"),
        }
    }

    /// `to = from op value`, for any value. Both may be `sp`, and a pointer changes in one step.
    pub(super) fn add_constant(&mut self, alu: Alu, to: Reg, from: Reg, value: i64) {
        let word = alu.immediate(true, value).unwrap_or_else(|| {
            self.constant(X17, value);
            alu.extended(true, Extend::Uxtx, 0) | rm(X17)
        });
        self.word(word | rn(from) | rd(to));
    }

    pub(super) fn data_address(&mut self, reg: Reg, offset: u32) {
        let add = Alu::Add.immediate(true, 0).expect("0") | rn(reg);
        for (kind, word) in [
            (IMAGE_REL_ARM64_PAGEBASE_REL21, op::ADRP),
            (IMAGE_REL_ARM64_PAGEOFFSET_12A, add),
        ] {
            self.relocate(self.here(), kind, RelocationTarget::Data(offset), 0);
            self.word(word | rd(reg));
        }
    }

    pub(super) fn resolve(&self, Mem(base, offset): Mem) -> (Reg, i32) {
        match base {
            Base::Reg(arg) => (self.reg(arg), offset),
            Base::Slot(slot) => (FP, self.frame.slot(slot) + offset),
            Base::Arguments(StackArea::Outgoing) => (SP, offset),
            Base::Arguments(StackArea::Incoming) => (FP, self.frame.caller_sp + offset),
            Base::Absolute(_) => unreachable!("such an address takes instructions"),
        }
    }

    /// The pair that does both this access and the previous instruction's, if there is one.
    fn pair_with_previous(
        &self,
        transfer: Transfer,
        reg: Reg,
        (base, offset): (Reg, i32),
    ) -> Option<u32> {
        let previous = u32::from_le_bytes(*self.buffer.unsealed().last_chunk()?);
        let other = Reg::int(previous as u8 & 31);
        let size = 1 << transfer.scale();
        let is_at = |offset: i32| {
            transfer
                .at(offset)
                .is_some_and(|word| word | rn(base) | rd(other) == previous)
        };
        if transfer.is_load() && (rd(other) == rd(reg) || (!reg.is_vector() && other == base)) {
            None
        } else if is_at(offset - size) {
            Some(transfer.pair(offset - size, false)? | rd(other) | ra(reg) | rn(base))
        } else if is_at(offset + size) {
            Some(transfer.pair(offset, false)? | rd(reg) | ra(other) | rn(base))
        } else {
            None
        }
    }

    pub(super) fn access(&mut self, transfer: Transfer, reg: Reg, (base, offset): (Reg, i32)) {
        if let Some(pair) = self.pair_with_previous(transfer, reg, (base, offset)) {
            self.buffer.bytes.truncate(self.buffer.bytes.len() - 4);
            return self.word(pair);
        }
        let word = transfer.at(offset).unwrap_or_else(|| {
            self.constant(X17, offset.into());
            transfer.indexed(Extend::Uxtx, false) | rm(X17)
        });
        self.word(word | rn(base) | rd(reg));
    }

    pub(super) fn transfer(&mut self, to: Loc, from: Loc, ty: Ty) {
        match (to, from) {
            (Loc::Reg(to), Loc::Reg(from)) if to.is_vector() => {
                self.word(op::ORR_VECTOR | rd(to) | rn(from) | rm(from))
            }
            (Loc::Reg(to), Loc::Reg(from)) => {
                self.word(Alu::Orr.plain(ty != Ty::I32) | rd(to) | rn(ZR) | rm(from))
            }
            (Loc::Reg(to), Loc::Spill(word)) => self.access(
                Transfer::load(MemTy::of(ty)),
                to,
                (FP, self.frame.spill(word)),
            ),
            (Loc::Spill(word), Loc::Reg(from)) => self.access(
                Transfer::store(MemTy::of(ty)),
                from,
                (FP, self.frame.spill(word)),
            ),
            _ => panic!("a move from memory to memory"),
        }
    }

    pub(super) fn branch(&mut self, test: Test, target: Label) {
        let word = match test {
            Test::Flags(cc) => op::B_COND | u32::from(cc.0),
            Test::Register(word, arg) => word | rd(self.reg(arg)),
        };
        self.buffer.refer(Jump::If(word), target);
    }

    pub(super) fn transfer_control(&mut self, target: Target, tail: bool) {
        let cell = match target {
            Target::Reg(arg) => {
                return self.word(if tail { op::BR } else { op::BLR } | rn(self.reg(arg)));
            }
            Target::Known(Callee::Direct(code)) => {
                self.relocate(
                    self.here(),
                    IMAGE_REL_ARM64_BRANCH26,
                    RelocationTarget::Address(code),
                    0,
                );
                return self.word(if tail { op::B } else { op::BL });
            }
            // The epilog has restored the registers of the bases.
            Target::Known(Callee::Cell(cell)) if tail => {
                self.reach_without_base(cell, Transfer::load(MemTy::I64))
            }
            Target::Known(Callee::Cell(cell)) => self.reach(cell, Transfer::load(MemTy::I64)),
            Target::Known(Callee::Stub) => (DISPATCH_CELL, 0),
            Target::Known(Callee::Operand) => panic!("a call without its target"),
        };
        self.buffer.seal();
        self.access(Transfer::load(MemTy::I64), X16, cell);
        self.word(if tail { op::BR } else { op::BLR } | rn(X16));
    }

    fn float_constant(&mut self, result: Reg, bits: i64, ty: MemTy) {
        let double = ty == MemTy::F64;
        let pattern = if ty == MemTy::F32 {
            bits << 32 | bits & 0xFFFF_FFFF
        } else {
            bits
        };
        let scalar = if ty == MemTy::V128 {
            None
        } else {
            op::float_immediate(bits, double)
        };
        if let Some(word) = scalar.or(op::vector_immediate(pattern)) {
            self.word(word | rd(result));
        } else if ty != MemTy::V128 && op::constant(bits).len() <= 2 {
            self.constant(X16, bits);
            self.word(op::fmov(true, double) | rd(result) | rn(X16));
        } else {
            let offset = self
                .data
                .constant(&bits.to_le_bytes().repeat(2)[..ty.size() as usize]);
            self.data_address(X16, offset);
            self.access(Transfer::load(ty), result, (X16, 0));
        }
    }

    pub(super) fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Op(word, args) => {
                let fields = args.into_iter().zip([rd, rn, rm, ra]);
                self.word(fields.fold(word, |word, (arg, field)| {
                    word | arg.map_or(0, |arg| field(self.reg(arg)))
                }));
            }
            Inst::Constant { result, value } => self.address(self.reg(result), value as u64),
            Inst::FloatConstant { result, bits, ty } => {
                self.float_constant(self.reg(result), bits, ty)
            }
            Inst::LoadData { result, offset } => {
                self.data_address(X16, offset);
                self.access(Transfer::load(MemTy::V128), self.reg(result), (X16, 0));
            }
            Inst::Address { result, of } => {
                let (base, offset) = self.resolve(of);
                self.add_constant(Alu::Add, self.reg(result), base, offset.into());
            }
            Inst::Access {
                transfer,
                reg,
                at,
                alone,
            } => {
                if alone {
                    self.buffer.seal();
                }
                let at = match at {
                    Mem(Base::Absolute(address), _) => self.reach(address, transfer),
                    _ => self.resolve(at),
                };
                self.access(transfer, reg.map_or(ZR, |reg| self.reg(reg)), at);
            }
            Inst::Copy {
                to,
                from,
                size,
                gc,
                scratch,
            } => {
                let scratch = scratch.map(|arg| arg.map(|arg| self.reg(arg)));
                let copy = |emitter: &mut Self| {
                    emitter.copy_block(emitter.resolve(to), emitter.resolve(from), size, scratch)
                };
                if gc {
                    self.uninterruptible(copy)
                } else {
                    copy(self)
                }
            }
            Inst::Zero { to, size, scratch } => {
                self.zero_block(self.resolve(to), size, scratch.map(|arg| self.reg(arg)))
            }
            Inst::Exclusive {
                atomic,
                ty,
                result,
                inputs,
            } => {
                self.exclusive(
                    atomic,
                    ty,
                    self.reg(result),
                    inputs.map(|arg| self.reg(arg)),
                );
            }
            Inst::StackAlloc { reg, zero } => self.stack_alloc(self.reg(reg), zero),
            Inst::NextReturnAddress(result) => {
                let label = self.next_return_label();
                self.buffer.refer(Jump::Address(self.reg(result)), label);
            }
            Inst::Call(target) => {
                self.transfer_control(target, false);
                self.safepoint();
            }
            Inst::WriteBarrier(target) => {
                self.transfer_control(target, false);
                self.returned();
            }
            Inst::NativeCall {
                target,
                ref transition,
                results,
            } => self.native_call(target, transition, results),
            Inst::TailJump(target) => {
                // For the unwinder, the epilog goes on until the jump.
                let start = self.here();
                self.transfer_control(target, true);
                let before_jump = (self.here() - start) as usize / 4 - 1;
                let epilog = self
                    .fragment()
                    .unwind
                    .epilogs
                    .last_mut()
                    .expect("the epilog before it");
                epilog
                    .ops
                    .extend(std::iter::repeat_n(Unwind::Nop, before_jump));
            }
        }
    }
}
