//! Operations that take several instructions with fixed registers or branches of their own.

use super::emit::Place;
use super::encode::{self as op, Alu, Imm, Opcode, Operand};
use super::inst::{Cc, Jump, Target};
use super::registers::{R10, R11, RAX, RBP, RBX, RDX, RSP, X64};
use crate::backend::buffer::Label;
use crate::backend::code::RelocationTarget;
use crate::backend::emit::{Emitter, PAGE, pieces};
use crate::backend::linker::BackendHelper;
use crate::ir::{Callee, Transition};
use crate::target::Reg;
use crate::types::MemTy;

pub const VZEROUPPER: [u8; 3] = [0xC5, 0xF8, 0x77];

const CVTSI2S: u8 = 0x2A;
const CVTTS2SI: u8 = 0x2C;

impl Emitter<'_, X64> {
    fn widest_access(&self) -> u32 {
        if self.target.avx { 32 } else { 16 }
    }

    /// The scratch registers are for pieces below 16 bytes, and for the others. With `gc`, the bytes
    /// hold references.
    pub(super) fn copy_block(
        &mut self,
        to: Place,
        from: Place,
        size: u32,
        gc: bool,
        scratch: [Option<Reg>; 2],
    ) {
        let avx = self.target.avx;
        let copy = |emitter: &mut Self| {
            for (offset, access) in pieces(size, emitter.widest_access()) {
                let reg = scratch[usize::from(access.size() >= 16)].expect("a scratch register");
                emitter.op(Opcode::load(access, avx), reg, from.plus(offset));
                emitter.op(Opcode::store(access, avx), reg, to.plus(offset));
            }
        };
        if gc {
            self.uninterruptible(copy)
        } else {
            copy(self)
        }
    }

    /// From 16 bytes on it needs a vector register.
    pub(super) fn zero_block(&mut self, to: Place, size: u32, scratch: Option<Reg>) {
        let avx = self.target.avx;
        if let Some(reg) = scratch {
            self.sse(op::XORPS, reg, reg);
        }
        for (offset, access) in pieces(size, self.widest_access()) {
            let to = to.plus(offset);
            match (scratch, access.size()) {
                (Some(reg), 16..) => self.op(Opcode::store(access, avx), reg, to),
                (Some(reg), 8) => self.op(Opcode::store(MemTy::F64, avx), reg, to),
                (_, size) => self.group(op::MOV_IMM.sized(size), 0, to, Imm::sized(0, size)),
            }
        }
    }

    fn float_constant(&mut self, value: f64) -> Place {
        Place::Relocated(RelocationTarget::Data(
            self.data.constant(&value.to_le_bytes()),
        ))
    }

    pub(super) fn int_to_float(
        &mut self,
        double: bool,
        wide: bool,
        result: Reg,
        input: Reg,
        scratch: Option<Reg>,
    ) {
        let convert = Opcode::scalar(CVTSI2S, double).wide(wide);
        // The conversion keeps the upper lanes, and so would wait for whatever wrote them last.
        self.sse(op::XORPS, result, result);
        self.sse(convert, result, input);
        let Some(half) = scratch else { return };
        self.op(op::TEST.wide(true), input, input);
        self.unless(Cc::NS, |emitter| {
            // Converts half of it and doubles that. The lost bit is kept as a sticky one, for the
            // rounding.
            emitter.op(op::MOV.wide(true), half, input);
            emitter.group(op::SHIFT_ONE.wide(true), 5, half, Imm::NONE);
            emitter.unless(Cc::AE, |emitter| emitter.alu_imm(Alu::Or, 8, half, 1));
            emitter.sse(convert, result, half);
            emitter.sse(Opcode::scalar(0x58, double), result, result);
        });
    }

    /// The processor gives the minimum for everything out of range, which is the one value that
    /// overflows `- 1`.
    pub(super) fn float_to_signed(
        &mut self,
        double: bool,
        wide: bool,
        [result, input, zero]: [Reg; 3],
    ) {
        let size = if wide { 8 } else { 4 };
        let avx = self.target.avx;
        self.op(
            Opcode::scalar(CVTTS2SI, double).wide(wide).vex(avx),
            result,
            input,
        );
        self.alu_imm(Alu::Cmp, size, result, 1);
        self.unless(Cc::NO, |emitter| {
            // The carry is set for a positive input, which goes round to the maximum, and for NaN.
            emitter.sse(op::XORPS, zero, zero);
            emitter.op(op::ucomis(double).vex(avx), zero, input);
            emitter.unless(Cc::NP, |emitter| emitter.constant(result, 1));
            emitter.alu_imm(Alu::Sbb, size, result, 0);
        });
    }

    pub(super) fn float_to_unsigned(
        &mut self,
        double: bool,
        wide: bool,
        [result, input, clamped]: [Reg; 3],
    ) {
        let avx = self.target.avx;
        let convert = Opcode::scalar(CVTTS2SI, true).wide(true).vex(avx);
        self.op(op::MOVAPS.vex(avx), clamped, input);
        if !double {
            self.sse(Opcode::scalar(0x5A, false), clamped, clamped);
        }
        // For NaN, maxsd gives its second operand.
        let zero = self.float_constant(0.0);
        self.sse(Opcode::scalar(0x5F, true), clamped, zero);
        if !wide {
            let limit = self.float_constant(f64::from(u32::MAX));
            self.sse(Opcode::scalar(0x5D, true), clamped, limit);
            return self.op(convert, result, clamped);
        }
        self.op(convert, result, clamped);
        self.op(op::TEST.wide(true), result, result);
        self.unless(Cc::NS, |emitter| {
            let top_bit = emitter.float_constant(2f64.powi(63));
            emitter.sse(Opcode::scalar(0x5C, true), clamped, top_bit);
            emitter.op(convert, result, clamped);
            emitter.group(op::GROUP_8.wide(true), 7, result, Imm::byte(63));
            emitter.unless(Cc::AE, |emitter| emitter.alu_imm(Alu::Or, 8, result, -1));
        });
    }

    /// The outgoing arguments stay at the bottom of the frame, so the new memory starts where they
    /// were.
    pub(super) fn stack_alloc(&mut self, reg: Reg, zero: bool) {
        let outgoing = self.frame.outgoing_bytes as i32;
        let again = self.buffer.new_label();
        self.op(op::TEST.wide(true), reg, reg);
        self.unless(Cc::E, |emitter| {
            if zero {
                if outgoing > 0 {
                    emitter.alu_imm(Alu::Add, 8, RSP, outgoing);
                }
                emitter.buffer.bind(again);
                emitter.bytes(&[0x6A, 0, 0x6A, 0]);
                emitter.alu_imm(Alu::Sub, 8, reg, 16);
                emitter.branch(Cc::A, again);
                if outgoing > 0 {
                    emitter.alu_imm(Alu::Sub, 8, RSP, outgoing);
                }
            } else {
                // The new stack pointer, or 0 if the size is beyond all reason.
                emitter.group(op::GROUP_3.wide(true), 3, reg, Imm::NONE);
                emitter.op(Alu::Add.to_reg().wide(true), reg, RSP);
                emitter.unless(Cc::B, |emitter| emitter.constant(reg, 0));
                emitter.alu_imm(Alu::And, 8, reg, -16);
                emitter.buffer.bind(again);
                emitter.op(op::TEST, RSP, Operand::at(RSP, 0));
                emitter.alu_imm(Alu::Sub, 8, RSP, PAGE as i32);
                emitter.op(Alu::Cmp.to_reg().wide(true), RSP, reg);
                emitter.branch(Cc::AE, again);
                emitter.op(op::MOV.wide(true), RSP, reg);
            }
            emitter.op(op::LEA.wide(true), reg, Operand::at(RSP, outgoing));
        });
    }

    /// The table holds offsets from the start of the method.
    pub(super) fn switch(&mut self, index: Reg, table: u32, count: u32, default: Label) {
        self.alu_imm(Alu::Cmp, 4, index, count as i32);
        self.branch(Cc::AE, default);
        self.op(op::MOV, R10, index);
        self.op(
            op::LEA.wide(true),
            R11,
            Place::Relocated(RelocationTarget::Data(table)),
        );
        self.op(
            op::MOV,
            R10,
            Operand::Memory {
                base: Some(R11),
                index: Some((R10, 2)),
                offset: 0,
            },
        );
        self.buffer.refer(Jump::Address(R11), self.start);
        self.op(Alu::Add.to_reg().wide(true), R10, R11);
        self.group(op::GROUP_5, 4, R10, Imm::NONE);
    }

    /// Calls a helper without help from the allocator. It may destroy `rax`.
    pub(super) fn call_helper(&mut self, helper: BackendHelper) {
        let target = match self.linker.helper(helper) {
            Callee::Direct(code) => Target::Direct(code),
            Callee::Cell(cell) => {
                self.constant(RAX, cell as i64);
                Target::Cell(RAX)
            }
            callee => panic!("a helper at {callee:?}"),
        };
        self.transfer_control(target, false);
    }

    pub(super) fn native_call(
        &mut self,
        target: Target,
        vector_arguments: u8,
        transition: Option<&Transition>,
    ) {
        let call = |emitter: &mut Self| {
            if emitter.target.avx {
                emitter.bytes(&VZEROUPPER);
            }
            emitter.constant(RAX, i64::from(vector_arguments));
            emitter.transfer_control(target, false);
            emitter.safepoint();
        };
        let Some(transition) = transition else {
            return call(self);
        };

        // The instruction clobbers every integer register, so the preserved ones are free to use.
        let field = |emitter: &Self, offset: u32| {
            emitter.in_frame(emitter.frame.slot(transition.frame) + offset as i32)
        };
        let gc_state = Operand::at(RBX, transition.gc_state_offset as i32);
        let return_address = field(self, transition.return_address_offset);
        self.hold_collector();
        self.op(
            op::MOV_STORE.wide(true),
            RSP,
            field(self, transition.call_site_sp_offset),
        );
        self.op(
            op::MOV_STORE.wide(true),
            RBP,
            field(self, transition.saved_fp_offset),
        );
        self.next_return_address(RAX);
        self.op(op::MOV_STORE.wide(true), RAX, return_address);
        self.op(
            op::MOV.wide(true),
            RBX,
            self.in_frame(self.frame.slot(transition.thread)),
        );
        self.group(op::MOV_IMM.sized(1), 0, gc_state, Imm::byte(0));
        call(self);
        self.group(op::MOV_IMM.sized(1), 0, gc_state, Imm::byte(1));
        self.constant(RBX, transition.trap as i64);
        self.alu_imm(Alu::Cmp, 4, Operand::at(RBX, 0), 0);
        self.unless(Cc::E, |emitter| {
            let results = [RAX, RDX, Reg::vector(0), Reg::vector(1)]
                .into_iter()
                .zip((12..).map(Reg::int));
            let transfer = |emitter: &mut Self, integer: Opcode, vector: Opcode| {
                for (result, keeper) in results.clone() {
                    emitter.op(
                        if result.is_vector() {
                            vector.vex(emitter.target.avx)
                        } else {
                            integer
                        }
                        .wide(true),
                        result,
                        keeper,
                    );
                }
            };
            transfer(emitter, op::MOV_STORE, op::MOVD_FROM_VECTOR);
            emitter.call_helper(BackendHelper::StopForGc);
            emitter.safepoint();
            transfer(emitter, op::MOV, op::MOVD_TO_VECTOR);
        });
        self.group(op::MOV_IMM.wide(true), 0, return_address, Imm::sized(0, 8));
    }
}
