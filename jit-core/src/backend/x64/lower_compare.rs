//! Instruction selection for comparisons, and for what uses their flags.

use super::encode::{self as op, Alu, Imm};
use super::inst::{Cc, Inst, Rm};
use super::opcodes::integer_cc;
use super::registers::X64;
use crate::backend::lir::{Constraint, VReg};
use crate::backend::lower::Lowerer;
use crate::ir::{Binary, Cond, Op, Unary, Value};
use crate::types::{MemTy, Ty};

/// Whether a load of `ty` can give `value`.
fn holds(ty: MemTy, value: i32) -> bool {
    match ty {
        MemTy::I8 => i8::try_from(value).is_ok(),
        MemTy::U8 => u8::try_from(value).is_ok(),
        MemTy::I16 => i16::try_from(value).is_ok(),
        MemTy::U16 => u16::try_from(value).is_ok(),
        _ => true,
    }
}

impl Lowerer<'_, X64> {
    /// Sets the flags. The operands are as [`Lowerer::comparison`] leaves them.
    pub(super) fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Cc {
        if self.ty(x).is_float() {
            return self.compare_floats(cond, x, y);
        }
        let size = self.ty(x).size();
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
        if is_equality
            && self.imm(y) == Some(0)
            && let Some((a, b)) = self.sole_binary(x, Binary::And)
        {
            let (a, b) = self.ordered(Binary::And, a, b);
            let any_set = self.test_bits(a, b);
            return if cond == Cond::Ne {
                any_set
            } else {
                any_set.negate()
            };
        }
        if is_equality
            && self.imm(y) == Some(0)
            && let Some(cc) = self.sole(x).and_then(|_| self.machine_test(x))
        {
            return if cond == Cond::Ne { cc } else { cc.negate() };
        }
        if let Some(imm) = self.imm(y)
            && let Some(access) = self.movable_load(x).filter(|access| holds(access.ty, imm))
        {
            let rm = self.absorbed(x);
            self.emit(Inst::AluImm {
                op: Alu::Cmp,
                size: access.ty.size(),
                rm,
                imm,
            });
            return integer_cc(cond, matches!(access.ty, MemTy::U8 | MemTy::U16));
        }
        match self.imm(y) {
            Some(0) => {
                let (size, x) = match self.sole(x) {
                    Some((Op::Unary(Unary::Extend { bits, .. }), &[narrow])) if is_equality => {
                        (u32::from(bits) / 8, narrow)
                    }
                    _ => (size, x),
                };
                let input = self.use_any(x);
                self.emit(Inst::TestSelf { size, input });
            }
            Some(imm) => {
                let rm = Rm::Arg(self.use_any(x));
                self.emit(Inst::AluImm {
                    op: Alu::Cmp,
                    size,
                    rm,
                    imm,
                });
            }
            None if self.is_in_memory(x) && !self.is_in_memory(y) => {
                let rm = self.absorbed(x);
                let reg = self.use_reg(y);
                self.op(Alu::Cmp.to_rm().sized(size), reg, rm);
            }
            None => {
                let reg = self.use_reg(x);
                let rm = self.rm(y);
                self.op(Alu::Cmp.to_reg().sized(size), reg, rm);
            }
        }
        integer_cc(cond, false)
    }

    /// The condition that holds if `x & mask` is not 0.
    fn test_bits(&mut self, x: Value, mask: Value) -> Cc {
        let size = self.ty(x).size();
        let bit_number = |it: Value| {
            self.sole_binary(it, Binary::Shl)
                .filter(|&(one, _)| self.constant(one) == Some(1))
        };
        if let Some((bits, (_, number))) = bit_number(mask)
            .map(|it| (x, it))
            .or(bit_number(x).map(|it| (mask, it)))
        {
            let number = self.shift_count(number, size as i32 * 8 - 1);
            let bits = Rm::Arg(self.use_reg(bits));
            let number = self.use_reg(number);
            self.op(op::BT.sized(size), number, bits);
            return Cc::B;
        }
        match self.constant(mask) {
            Some(mask) if (0..1 << 32).contains(&mask) || i32::try_from(mask).is_ok() => {
                let size = match mask {
                    0..=0xFF => 1,
                    0x100.. => 4,
                    _ => size,
                };
                let rm = self.low_part(x, size);
                self.group(
                    op::GROUP_3.sized(size),
                    0,
                    rm,
                    Imm::sized(mask as i32, size),
                );
            }
            _ => {
                let reg = self.use_reg(mask);
                let rm = self.rm(x);
                self.op(op::TEST.sized(size), reg, rm);
            }
        }
        Cc::NE
    }

    pub(super) fn set(&mut self, cc: Cc, vreg: VReg) {
        let result = self.def_early(vreg);
        let scratch = cc.is_compound().then(|| self.scratch(Ty::I32));
        self.emit(Inst::Set {
            cc,
            result,
            scratch,
        });
    }

    pub(super) fn select(&mut self, value: Value, cond: Cond, args: &[Value]) {
        // Constants first, because making a 0 destroys the flags.
        let then = self.vreg(args[2]);
        let otherwise = self.vreg(args[3]);
        let (cond, x, y) = self.comparison(cond, args[0], args[1]);
        let mut cc = self.compare(cond, x, y);
        if cc.is_compound() {
            let truth = self.compute(Ty::I32, |lowerer, truth| lowerer.set(cc, truth));
            let input = self.use_reg(truth);
            self.emit(Inst::TestSelf { size: 4, input });
            cc = Cc::NE;
        }
        let inputs = [self.use_reg(otherwise), self.use_any(then)];
        let result = self.def_as(value, Constraint::ReuseEither(inputs[0]));
        let [code, exchanged] =
            [cc, cc.negate()].map(|cc| op::cmovcc(cc.0).wide(self.is_wide(value)));
        self.emit(Inst::Either {
            code,
            exchanged,
            result,
            inputs,
        });
    }
}
