//! Instruction selection for integer arithmetic.

use super::encode::{self as op, Alu, Field, Imm, Opcode};
use super::inst::{Base, Cc, Inst, Mem, Rm};
use super::opcodes::{alu, extension, shift};
use super::registers::{RAX, RCX, RDX, X64};
use crate::backend::lir::{Constraint, RegSet};
use crate::backend::lower::Lowerer;
use crate::backend::lower::patterns::{Pointer, Widening};
use crate::ir::{Binary, Op, Throw, Unary, Value};
use crate::types::MemTy;

impl Lowerer<'_, X64> {
    pub(super) fn unary(&mut self, value: Value, op: Unary, x: Value) {
        let wide = self.is_wide(value);
        let (code, input) = match op {
            Unary::Neg | Unary::Not => {
                let result = Rm::Arg(self.modify(value, x));
                return self.group(
                    op::GROUP_3.wide(wide),
                    if op == Unary::Neg { 3 } else { 2 },
                    result,
                    Imm::NONE,
                );
            }
            Unary::ByteSwap => {
                let reg = self.modify(value, x);
                return self.emit(Inst::ByteSwap { wide, reg });
            }
            Unary::Extend {
                bits: 32,
                signed: false,
            } if self.widened(value).1 == Widening::None && !self.is_in_memory(x) => {
                let input = self.use_reg(x);
                return self.copy_from(value, input);
            }
            Unary::Extend { bits, signed } => {
                let code = extension(bits, signed, wide);
                let size = u32::from(bits) / 8;
                (code, self.low_part(self.without_conversions(x, size), size))
            }
            Unary::PopCount => (op::POPCNT.wide(wide), self.rm(x)),
            Unary::LeadingZeros => (op::LZCNT.wide(wide), self.rm(x)),
            Unary::TrailingZeros => (op::TZCNT.wide(wide), self.rm(x)),
            _ => panic!("{op:?} of an integer"),
        };
        let result = self.def(value);
        self.op(code, result, input);
    }

    pub(super) fn binary(&mut self, value: Value, op: Binary, x: Value, y: Value) {
        let (x, y) = self.ordered(op, x, y);
        let wide = self.is_wide(value);
        match op {
            Binary::Add if !self.is_in_memory(x) && !self.is_in_memory(y) => self.add(value, x, y),
            Binary::Sub => match self.imm(y).and_then(i32::checked_neg) {
                Some(imm) => self.add_imm(value, x, imm),
                None => self.arithmetic(value, Alu::Sub, x, y),
            },
            Binary::And => self.and(value, x, y),
            Binary::Mul | Binary::CheckedMul => self.multiply(value, op, x, y),
            Binary::MulHigh | Binary::UMulHigh | Binary::CheckedUMul => {
                self.use_fixed(x, RAX);
                let rm = self.rm(y);
                self.def_fixed(value, if op == Binary::CheckedUMul { RAX } else { RDX });
                let field = Field::Extension(if op == Binary::MulHigh { 5 } else { 4 });
                let inst = Inst::Op {
                    code: op::GROUP_3.wide(wide),
                    field,
                    extra: None,
                    rm,
                    imm: Imm::NONE,
                };
                self.emit_clobbering(inst, RegSet::of(&[RAX, RDX]));
            }
            // The runtime turns the processor's fault into the right exception.
            Binary::Div | Binary::Rem | Binary::UDiv | Binary::URem => {
                self.use_fixed(x, RAX);
                let divisor = self.use_late(y);
                self.def_fixed(
                    value,
                    if matches!(op, Binary::Div | Binary::UDiv) {
                        RAX
                    } else {
                        RDX
                    },
                );
                let signed = matches!(op, Binary::Div | Binary::Rem);
                self.emit_clobbering(
                    Inst::Divide {
                        wide,
                        signed,
                        divisor,
                    },
                    RegSet::of(&[RAX, RDX]),
                );
            }
            _ if op.is_shift() => self.shift(value, op, x, y),
            _ => self.arithmetic(value, alu(op).expect("an integer operation"), x, y),
        }
        match op {
            Binary::CheckedUAdd | Binary::CheckedUSub => self.guard(Cc::B, Throw::Overflow),
            Binary::CheckedAdd | Binary::CheckedSub | Binary::CheckedMul | Binary::CheckedUMul => {
                self.guard(Cc::O, Throw::Overflow);
            }
            _ => {}
        }
    }

    fn arithmetic(&mut self, value: Value, op: Alu, x: Value, y: Value) {
        let size = self.ty(value).size();
        match self.imm(y) {
            Some(imm) => {
                let rm = Rm::Arg(self.modify(value, x));
                self.emit(Inst::AluImm { op, size, rm, imm });
            }
            None => self.two_address(value, op.to_reg().sized(size), op != Alu::Sub, x, y),
        }
    }

    pub(super) fn two_address(
        &mut self,
        value: Value,
        code: Opcode,
        commutes: bool,
        x: Value,
        y: Value,
    ) {
        let (x, y) = if commutes && self.is_in_memory(x) && !self.is_in_memory(y) {
            (y, x)
        } else {
            (x, y)
        };
        if commutes && !self.is_in_memory(y) {
            let inputs = [self.use_reg(x), self.use_any(y)];
            let result = self.def_as(value, Constraint::ReuseEither(inputs[0]));
            self.emit(Inst::Either {
                code,
                exchanged: code,
                result,
                inputs,
            });
        } else {
            let result = self.modify(value, x);
            let rm = self.rm(y);
            self.op(code, result, rm);
        }
    }

    fn add_imm(&mut self, value: Value, x: Value, imm: i32) {
        let input = self.use_reg(x);
        let result = self.def_as(value, Constraint::Near(input));
        self.emit(Inst::AddImm {
            wide: self.is_wide(value),
            result,
            input,
            imm,
        });
    }

    fn add(&mut self, value: Value, x: Value, y: Value) {
        let wide = self.is_wide(value);
        let is_compound = |it: Value| {
            self.sole_binary(it, Binary::Add)
                .is_some_and(|(a, b)| !self.is_in_memory(a) && !self.is_in_memory(b))
                || (self.has_one_use(it) && self.scaled(it, 3).is_some())
                || matches!(self.function.op(it), Op::SlotAddress(..))
        };
        if self.optimize && (is_compound(x) || is_compound(y)) {
            let address = self.sum(value, 0, true);
            if !matches!(address.base, Pointer::Value(base) if base == value) {
                let lone_index = match (address.base, address.index) {
                    (Pointer::Value(base), None) if self.has_one_use(base) => self.scaled(base, 3),
                    _ => None,
                };
                let at = match lone_index {
                    Some(index) => Mem {
                        base: Base::None,
                        index: Some(self.index(index)),
                        offset: address.offset,
                    },
                    None => self.mem(address),
                };
                let result = self.def(value);
                return self.op(op::LEA.wide(wide), result, Rm::Mem(at));
            }
        }
        if let Some(imm) = self.imm(y) {
            return self.add_imm(value, x, imm);
        }
        let inputs = [self.use_reg(x), self.use_reg(y)];
        let result = self.def_as(value, Constraint::Near(inputs[0]));
        self.emit(Inst::Add {
            wide,
            result,
            inputs,
        });
    }

    fn and(&mut self, value: Value, x: Value, y: Value) {
        let complement = |it: Value| {
            self.sole(it)
                .filter(|found| found.0 == Op::Unary(Unary::Not))
                .map(|found| found.1[0])
        };
        let and_not = complement(x)
            .map(|not| (not, y))
            .or(complement(y).map(|not| (not, x)));
        match (self.constant(y), and_not) {
            (Some(mask @ (0xFF | 0xFFFF | 0xFFFF_FFFF)), _) => {
                let size = mask.count_ones() / 8;
                let input = self.low_part(self.without_conversions(x, size), size);
                let result = self.def(value);
                self.op(Opcode::load(MemTy::int(size), false), result, input);
            }
            // A 32-bit operation clears the upper half.
            (Some(mask @ 0..=0xFFFF_FFFF), _) => {
                let rm = Rm::Arg(self.modify(value, x));
                self.emit(Inst::AluImm {
                    op: Alu::And,
                    size: 4,
                    rm,
                    imm: mask as i32,
                });
            }
            (None, Some((not, other))) if self.target.avx2 => {
                let extra = Some(self.use_reg(not));
                let rm = self.rm(other);
                let result = self.def(value);
                let code = op::ANDN.wide(self.is_wide(value));
                self.emit(Inst::Op {
                    code,
                    field: Field::Reg(result),
                    extra,
                    rm,
                    imm: Imm::NONE,
                });
            }
            _ => self.arithmetic(value, Alu::And, x, y),
        }
    }

    fn multiply(&mut self, value: Value, op: Binary, x: Value, y: Value) {
        let wide = self.is_wide(value);
        match self.imm(y) {
            Some(factor @ (2 | 3 | 5 | 9)) if op == Binary::Mul => {
                let input = self.use_reg(x);
                let result = self.def(value);
                let index = Some((input, (factor - 1).trailing_zeros() as u8));
                self.op(
                    op::LEA.wide(wide),
                    result,
                    Rm::Mem(Mem {
                        base: Base::Reg(input),
                        index,
                        offset: 0,
                    }),
                );
            }
            Some(factor @ 2..) if op == Binary::Mul && factor.count_ones() == 1 => {
                let result = Rm::Arg(self.modify(value, x));
                self.group(
                    op::SHIFT_IMM.wide(wide),
                    4,
                    result,
                    Imm::byte(factor.trailing_zeros() as i32),
                );
            }
            Some(factor) => {
                let (code, imm) = match i8::try_from(factor) {
                    Ok(_) => (op::IMUL_IMM8, Imm::byte(factor)),
                    Err(_) => (op::IMUL_IMM, Imm::sized(factor, 4)),
                };
                let rm = self.rm(x);
                let result = self.def(value);
                self.emit(Inst::Op {
                    code: code.wide(wide),
                    field: Field::Reg(result),
                    extra: None,
                    rm,
                    imm,
                });
            }
            None => self.two_address(value, op::IMUL.wide(wide), true, x, y),
        }
    }

    fn shift(&mut self, value: Value, op: Binary, x: Value, count: Value) {
        let wide = self.is_wide(value);
        let mask = self.ty(value).size() as i32 * 8 - 1;
        let extension = shift(op);
        let three_address = match op {
            Binary::RotateLeft | Binary::RotateRight => None,
            Binary::Shl => Some(op::SHLX),
            Binary::UShr => Some(op::SHRX),
            _ => Some(op::SARX),
        };
        let count = self.shift_count(count, mask);
        match (self.imm(count).map(|count| count & mask), three_address) {
            (Some(1), _) if op == Binary::Shl => {
                let input = self.use_reg(x);
                let result = self.def_as(value, Constraint::Near(input));
                self.emit(Inst::Add {
                    wide,
                    result,
                    inputs: [input; 2],
                });
            }
            (Some(count), _) => {
                let (code, imm) = if count == 1 {
                    (op::SHIFT_ONE, Imm::NONE)
                } else {
                    (op::SHIFT_IMM, Imm::byte(count))
                };
                let result = Rm::Arg(self.modify(value, x));
                self.group(code.wide(wide), extension, result, imm);
            }
            (None, Some(code)) if self.target.avx2 => {
                let rm = self.rm(x);
                let extra = Some(self.use_reg(count));
                let result = self.def(value);
                self.emit(Inst::Op {
                    code: code.wide(wide),
                    field: Field::Reg(result),
                    extra,
                    rm,
                    imm: Imm::NONE,
                });
            }
            (None, _) => {
                let result = Rm::Arg(self.modify(value, x));
                self.use_fixed(count, RCX);
                self.group(op::SHIFT_CL.wide(wide), extension, result, Imm::NONE);
            }
        }
    }
}
