//! Emits allocated instructions, choosing the shortest form that their registers allow.

use super::encode::{self as op, Alu, Field, Imm, Opcode, Operand};
use super::inst::{Base, Cc, Inst, Jump, Mem, Rm, Target};
use super::registers::{RAX, RBP, RDX, RSP, X64};
use crate::backend::alloc::Loc;
use crate::backend::buffer::Label;
use crate::backend::code::RelocationTarget;
use crate::backend::emit::Emitter;
use crate::backend::lir::StackArea;
use crate::ir::{Op, Value};
use crate::target::Reg;
use crate::types::{MemTy, Ty};

const IMAGE_REL_BASED_REL32: u16 = 0x10;

/// A register or memory operand that has its location.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Plain(Operand),
    Relocated(RelocationTarget),
}

impl Place {
    /// The memory so many bytes further on.
    pub fn plus(mut self, bytes: u32) -> Place {
        match &mut self {
            Place::Plain(Operand::Memory { offset, .. }) => *offset += bytes as i32,
            Place::Relocated(RelocationTarget::Address(at)) => *at += u64::from(bytes),
            Place::Relocated(RelocationTarget::Data(offset)) => *offset += bytes,
            Place::Plain(other) => panic!("{other:?} has no offset"),
        }
        self
    }
}

impl From<Operand> for Place {
    fn from(operand: Operand) -> Place {
        Place::Plain(operand)
    }
}

impl From<Reg> for Place {
    fn from(reg: Reg) -> Place {
        Place::Plain(Operand::Reg(reg))
    }
}

impl Emitter<'_, X64> {
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.buffer.bytes.extend_from_slice(bytes);
    }

    pub(super) fn encode(
        &mut self,
        code: Opcode,
        field: Field<Reg>,
        extra: Option<Reg>,
        rm: Place,
        imm: Imm,
    ) {
        let operand = if let Place::Plain(operand) = rm {
            operand
        } else {
            Operand::Relative
        };
        op::encode(&mut self.buffer.bytes, code, field, extra, operand, imm);
        if let Place::Relocated(target) = rm {
            let at = self.here() - u32::from(imm.size) - 4;
            self.relocate(at, IMAGE_REL_BASED_REL32, target, -i32::from(imm.size));
        }
    }

    pub(super) fn op(&mut self, code: Opcode, reg: Reg, rm: impl Into<Place>) {
        self.encode(code, Field::Reg(reg), None, rm.into(), Imm::NONE);
    }

    pub(super) fn group(&mut self, code: Opcode, extension: u8, rm: impl Into<Place>, imm: Imm) {
        self.encode(code, Field::Extension(extension), None, rm.into(), imm);
    }

    /// `reg = reg op rm`, with a VEX prefix where there is AVX.
    pub(super) fn sse(&mut self, code: Opcode, reg: Reg, rm: impl Into<Place>) {
        let avx = self.target.avx;
        self.encode(
            code.vex(avx),
            Field::Reg(reg),
            avx.then_some(reg),
            rm.into(),
            Imm::NONE,
        );
    }

    pub(super) fn alu_imm(&mut self, alu: Alu, size: u32, rm: impl Into<Place>, value: i32) {
        let rm = rm.into();
        let (code, imm) = op::alu_imm(size, value);
        if matches!(rm, Place::Plain(Operand::Reg(RAX))) && imm.size == 4 {
            self.buffer.bytes.extend((size == 8).then_some(0x48));
            self.bytes(&[(alu as u8) << 3 | 5]);
            self.bytes(&value.to_le_bytes());
        } else {
            self.group(code, alu as u8, rm, imm);
        }
    }

    pub(super) fn constant(&mut self, reg: Reg, value: i64) {
        match value {
            0 => self.op(Alu::Xor.to_reg(), reg, reg),
            _ => op::encode_constant(&mut self.buffer.bytes, reg, value),
        }
    }

    pub(super) fn preset(&mut self, reg: Reg, value: Value) {
        let at = match self.function.op(value) {
            Op::Const(bits) if self.function.ty(value) == Ty::I32 => {
                return self.constant(reg, i64::from(bits as u32));
            }
            Op::Const(bits) => return self.constant(reg, bits),
            Op::Address(at) if at > u64::from(u32::MAX) && self.linker.is_near(at) => {
                Mem::new(Base::Near(at), 0)
            }
            Op::Address(at) => return self.constant(reg, at as i64),
            Op::SlotAddress(slot, offset) => Mem::new(Base::Slot(slot), offset),
            op => panic!("{op:?} is not floating"),
        };
        self.op(op::LEA.wide(true), reg, self.mem(at));
    }

    pub(super) fn in_frame(&self, offset: i32) -> Operand {
        Operand::at(if self.frame.has_pointer { RBP } else { RSP }, offset)
    }

    pub(super) fn place_of(&self, location: Loc) -> Place {
        match location {
            Loc::Reg(reg) => reg.into(),
            Loc::Spill(word) => self.in_frame(self.frame.spill(word)).into(),
        }
    }

    pub(super) fn mem(&self, mem: Mem) -> Place {
        let frame = if self.frame.has_pointer { RBP } else { RSP };
        let (mut base, start) = match mem.base {
            Base::Reg(base) => (Some(self.reg(base)), 0),
            Base::None => (None, 0),
            Base::Slot(slot) => (Some(frame), self.frame.slot(slot)),
            Base::Arguments(StackArea::Outgoing) => (Some(RSP), 0),
            Base::Arguments(StackArea::Incoming) => (Some(frame), self.frame.caller_sp),
            Base::Near(at) => {
                return Place::Relocated(RelocationTarget::Address(
                    at.wrapping_add(mem.offset as u64),
                ));
            }
            Base::Data => return Place::Relocated(RelocationTarget::Data(mem.offset as u32)),
        };
        let mut index = mem.index.map(|(index, shift)| (self.reg(index), shift));
        // Without a base there is always a 32-bit displacement.
        if let (None, Some((reg, shift @ (0 | 1)))) = (base, index) {
            base = Some(reg);
            index = (shift == 1).then_some((reg, 0));
        }
        Operand::Memory {
            base,
            index,
            offset: start + mem.offset,
        }
        .into()
    }

    fn rm(&self, rm: Rm) -> Place {
        match rm {
            Rm::Arg(arg) => self.place_of(self.location(arg)),
            Rm::Mem(mem) => self.mem(mem),
            Rm::Mask => Reg::vector(1).into(),
        }
    }

    pub(super) fn transfer(&mut self, to: Loc, from: Loc, ty: Ty) {
        let access = MemTy::of(ty);
        let avx = self.target.avx;
        match (to, from) {
            (Loc::Reg(to), Loc::Reg(from)) if to.is_vector() => {
                self.op(op::MOVAPS.vex(avx).on_bytes(ty.size()), to, from)
            }
            (Loc::Reg(to), _) => self.op(Opcode::load(access, avx), to, self.place_of(from)),
            (_, Loc::Reg(from)) => self.op(Opcode::store(access, avx), from, self.place_of(to)),
            _ => panic!("a move from memory to memory"),
        }
    }

    pub(super) fn branch(&mut self, cc: Cc, target: Label) {
        match cc {
            Cc::E_AND_NP => self.unless(Cc::P, |emitter| {
                emitter.buffer.refer(Jump::If(Cc::E), target)
            }),
            Cc::NE_OR_P => [Cc::NE, Cc::P]
                .into_iter()
                .for_each(|cc| self.buffer.refer(Jump::If(cc), target)),
            _ => self.buffer.refer(Jump::If(cc), target),
        }
    }

    /// Emits code that is skipped if the condition holds.
    pub(super) fn unless(&mut self, cc: Cc, emit: impl FnOnce(&mut Self)) {
        let skip = self.buffer.new_label();
        self.branch(cc, skip);
        emit(self);
        self.buffer.bind(skip);
    }

    /// A call, or with `tail` a jump in one of the forms by which the unwinder recognises the end
    /// of an epilog.
    pub(super) fn transfer_control(&mut self, target: Target, tail: bool) {
        let place = match target {
            Target::Direct(code) => {
                self.bytes(&[0xE8 | u8::from(tail), 0, 0, 0, 0]);
                return self.relocate(
                    self.here() - 4,
                    IMAGE_REL_BASED_REL32,
                    RelocationTarget::Address(code),
                    0,
                );
            }
            Target::Indirect(rm) => self.rm(rm),
            Target::Cell(reg) => Operand::at(reg, 0).into(),
        };
        let code = op::GROUP_5.wide(tail && matches!(place, Place::Plain(_)));
        self.group(code, if tail { 4 } else { 2 }, place, Imm::NONE);
    }

    pub(super) fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Op {
                code,
                field,
                extra,
                rm,
                imm,
            } => {
                let field = match field {
                    Field::Reg(arg) => Field::Reg(self.reg(arg)),
                    Field::Extension(extension) => Field::Extension(extension),
                };
                self.encode(
                    code,
                    field,
                    extra.map(|arg| self.reg(arg)),
                    self.rm(rm),
                    imm,
                );
            }
            Inst::Either {
                code,
                exchanged,
                result,
                inputs: [x, y],
            } => {
                let (code, other) = if self.location(x) == self.location(result) {
                    (code, y)
                } else {
                    (exchanged, x)
                };
                self.op(code, self.reg(result), self.rm(Rm::Arg(other)));
            }
            Inst::Blend {
                code,
                result,
                extra,
                rm,
                mask,
            } => {
                let mask = Imm::byte(i32::from(self.reg(mask).number()) << 4);
                self.encode(
                    code,
                    Field::Reg(self.reg(result)),
                    Some(self.reg(extra)),
                    self.rm(rm),
                    mask,
                );
            }
            Inst::Add {
                wide,
                result,
                inputs,
            } => {
                let result = self.reg(result);
                let [x, y] = inputs.map(|input| self.reg(input));
                if result == x || result == y {
                    self.op(
                        Alu::Add.to_reg().wide(wide),
                        result,
                        if result == x { y } else { x },
                    );
                } else {
                    self.op(
                        op::LEA.wide(wide),
                        result,
                        Operand::Memory {
                            base: Some(x),
                            index: Some((y, 0)),
                            offset: 0,
                        },
                    );
                }
            }
            Inst::AddImm {
                wide,
                result,
                input,
                imm,
            } => match (self.reg(result), self.reg(input), imm) {
                (result, input, _) if result != input => {
                    self.op(op::LEA.wide(wide), result, Operand::at(input, imm))
                }
                (result, _, 1 | -1) => {
                    self.group(op::GROUP_5.wide(wide), u8::from(imm < 0), result, Imm::NONE)
                }
                (result, ..) => self.alu_imm(Alu::Add, if wide { 8 } else { 4 }, result, imm),
            },
            Inst::AluImm { op, size, rm, imm } => self.alu_imm(op, size, self.rm(rm), imm),
            Inst::TestSelf { size, input } => match self.location(input) {
                Loc::Reg(reg) => self.op(op::TEST.sized(size), reg, reg),
                slot => self.alu_imm(Alu::Cmp, size, self.place_of(slot), 0),
            },
            Inst::Constant { result, value } => self.constant(self.reg(result), value),
            Inst::Idiom { code, result, imm } => {
                let reg = self.reg(result);
                self.encode(
                    code,
                    Field::Reg(reg),
                    self.target.avx.then_some(reg),
                    reg.into(),
                    imm,
                );
            }
            Inst::Gather {
                code,
                ty,
                at,
                copies,
            } => {
                for (to, from) in copies {
                    self.transfer(self.location(to), self.location(from), ty);
                }
                let [result, mask] = copies.map(|(to, _)| self.reg(to));
                self.encode(
                    code,
                    Field::Reg(result),
                    Some(mask),
                    self.mem(at),
                    Imm::NONE,
                );
            }
            Inst::Set {
                cc,
                result,
                scratch,
            } => {
                let result = self.reg(result);
                if let Some(scratch) = scratch.map(|scratch| self.reg(scratch)) {
                    let (first, second, join) = match cc {
                        Cc::E_AND_NP => (Cc::E, Cc::NP, Alu::And),
                        _ => (Cc::NE, Cc::P, Alu::Or),
                    };
                    self.group(op::setcc(first.0), 0, result, Imm::NONE);
                    self.group(op::setcc(second.0), 0, scratch, Imm::NONE);
                    self.op(join.to_reg().sized(1), result, scratch);
                } else {
                    self.group(op::setcc(cc.0), 0, result, Imm::NONE);
                }
                self.op(op::MOVZX_8, result, result);
            }
            Inst::ByteSwap { wide, reg } => {
                let reg = self.reg(reg);
                op::encode_short(&mut self.buffer.bytes, true, 0xC8, reg, wide);
            }
            Inst::Divide {
                wide,
                signed,
                divisor,
            } => {
                match (signed, wide) {
                    (true, true) => self.bytes(&[0x48, 0x99]),
                    (true, false) => self.bytes(&[0x99]),
                    (false, _) => self.constant(RDX, 0),
                }
                self.group(
                    op::GROUP_3.wide(wide),
                    6 + u8::from(signed),
                    self.reg(divisor),
                    Imm::NONE,
                );
            }
            Inst::IntToFloat {
                double,
                wide,
                result,
                input,
                scratch,
            } => {
                self.int_to_float(
                    double,
                    wide,
                    self.reg(result),
                    self.reg(input),
                    scratch.map(|it| self.reg(it)),
                );
            }
            Inst::FloatToInt {
                double,
                wide,
                signed,
                result,
                input,
                scratch,
            } => {
                let registers = [result, input, scratch].map(|arg| self.reg(arg));
                if signed {
                    self.float_to_signed(double, wide, registers)
                } else {
                    self.float_to_unsigned(double, wide, registers)
                }
            }
            Inst::Copy {
                to,
                from,
                size,
                gc,
                scratch,
            } => {
                let scratch = scratch.map(|arg| arg.map(|arg| self.reg(arg)));
                self.copy_block(self.mem(to), self.mem(from), size, gc, scratch);
            }
            Inst::Zero { to, size, scratch } => {
                self.zero_block(self.mem(to), size, scratch.map(|arg| self.reg(arg)))
            }
            Inst::Fence => self.group(
                op::ALU_IMM8.locked(),
                Alu::Or as u8,
                Operand::at(RSP, 0),
                Imm::byte(0),
            ),
            Inst::StackAlloc { reg, zero } => self.stack_alloc(self.reg(reg), zero),
            Inst::StackAllocFixed { result, size } => {
                self.op(op::TEST, RSP, Operand::at(RSP, 0));
                self.alu_imm(Alu::Sub, 8, RSP, size as i32);
                self.op(
                    op::LEA.wide(true),
                    self.reg(result),
                    Operand::at(RSP, self.frame.outgoing_bytes as i32),
                );
            }
            Inst::NextReturnAddress(result) => self.next_return_address(self.reg(result)),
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
                vector_arguments,
                ref transition,
            } => {
                self.native_call(target, vector_arguments, transition.as_deref());
            }
            Inst::TailJump(target) => self.transfer_control(target, true),
        }
    }

    pub(super) fn next_return_address(&mut self, result: Reg) {
        let label = self.next_return_label();
        self.buffer.refer(Jump::Address(result), label);
    }
}
