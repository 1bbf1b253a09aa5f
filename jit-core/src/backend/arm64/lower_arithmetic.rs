//! Instruction selection for arithmetic.

use super::encode::{self as op, Alu, Cc, Extend, Shift, Transfer, ftype, sf};
use super::inst::{Inst, Test};
use super::registers::{Arm64, ZR};
use crate::backend::lir::VReg;
use crate::backend::lower::Lowerer;
use crate::backend::lower::patterns::Widening;
use crate::ir::{Binary, Op, Throw, Unary, Value};
use crate::types::{MemTy, Ty};

fn shift_kind(op: Binary) -> Option<Shift> {
    match op {
        Binary::Shl => Some(Shift::Lsl),
        Binary::UShr => Some(Shift::Lsr),
        Binary::Shr => Some(Shift::Asr),
        _ => None,
    }
}

impl Lowerer<'_, Arm64> {
    pub(super) fn unary(&mut self, value: Value, op: Unary, x: Value) {
        let ty = self.ty(value);
        let from = self.ty(x);
        let wide = self.is_wide(value);
        let precision = ftype(from == Ty::F64);
        let word = match op {
            Unary::Neg | Unary::Not if ty.is_int() => {
                let (alu, invert) = if op == Unary::Neg {
                    (Alu::Sub, 0)
                } else {
                    (Alu::Orr, op::INVERT)
                };
                let (word, m) = self.shifted(alu, wide, x).unwrap_or((alu.plain(wide), x));
                let m = self.use_reg(m);
                let d = self.def(value);
                return self.emit(Inst::Op(
                    word | invert | op::rn(ZR),
                    [Some(d), None, Some(m), None],
                ));
            }
            Unary::Extend {
                bits: 32,
                signed: true,
            } if self
                .movable_load(x)
                .is_some_and(|it| it.ty == MemTy::I32 && !it.volatile) =>
            {
                let address = self.absorb_load(x);
                return self.load(value, Transfer::LOAD_SIGNED_WORD, address);
            }
            Unary::Extend {
                bits: 32,
                signed: false,
            } if self.widened(value).1 == Widening::None => {
                // Only a register has the zeros: a spill slot holds just the four bytes.
                let input = self.use_reg(x);
                return self.copy_from(value, input);
            }
            Unary::Extend { bits, signed } => {
                op::bitfield(wide && signed, signed, 0, bits.into(), 0)
            }
            Unary::Bitcast => op::fmov(from.is_int(), wide),
            Unary::IntToFloat { signed } => {
                (if signed { op::SCVTF } else { op::UCVTF }) | sf(self.is_wide(x)) | ftype(wide)
            }
            Unary::FloatToInt { signed } => {
                (if signed { op::FCVTZS } else { op::FCVTZU }) | sf(wide) | precision
            }
            Unary::FloatResize if wide => op::FCVT_WIDEN,
            Unary::FloatResize => op::FCVT_NARROW,
            Unary::Neg => op::FNEG | precision,
            Unary::Abs => op::FABS | precision,
            Unary::Sqrt => op::FSQRT | precision,
            Unary::Floor => op::FRINTM | precision,
            Unary::Ceiling => op::FRINTP | precision,
            Unary::RoundToZero => op::FRINTZ | precision,
            Unary::RoundToEven => op::FRINTN | precision,
            Unary::ByteSwap => op::rev(wide),
            Unary::LeadingZeros => op::CLZ | sf(wide),
            Unary::TrailingZeros => {
                let reversed =
                    self.compute(ty, |lowerer, it| lowerer.op1(op::RBIT | sf(wide), it, x));
                return self.op1(op::CLZ | sf(wide), value, reversed);
            }
            Unary::PopCount => {
                let mut vector = self.compute(Ty::F64, |lowerer, it| {
                    lowerer.op1(op::fmov(true, wide), it, x)
                });
                for word in [op::CNT_8B, op::ADDV_8B] {
                    vector = self.compute(Ty::F64, |lowerer, it| lowerer.op1(word, it, vector));
                }
                return self.op1(op::fmov(false, false), value, vector);
            }
            _ => panic!("{op:?} of {from:?}"),
        };
        self.op1(word, value, x);
    }

    /// The form of `alu` that computes its second operand itself, and the register that it takes
    /// instead.
    fn shifted(&self, alu: Alu, wide: bool, y: Value) -> Option<(u32, Value)> {
        let (Op::Binary(op), &[x, count]) = self.sole(y)? else {
            return None;
        };
        let amount = self.constant(count)? as u32 & if wide { 63 } else { 31 };
        Some((alu.shifted(wide, shift_kind(op)?, amount), x))
    }

    fn extended(&self, alu: Alu, y: Value) -> Option<(u32, Value)> {
        let scaled = self.scaled(y, 4).filter(|_| self.has_one_use(y));
        let (inner, shift) = scaled.map_or((y, 0), |index| (index.value, index.shift));
        let (Op::Unary(Unary::Extend { bits: 32, signed }), &[x]) = self.repeatable(inner)? else {
            return None;
        };
        let extend = if signed { Extend::Sxtw } else { Extend::Uxtw };
        (!alu.is_logical() && !self.ty(x).is_gc())
            .then(|| (alu.extended(true, extend, shift.into()), x))
    }

    fn folded(&self, alu: Alu, wide: bool, y: Value) -> Option<(u32, Value)> {
        match self.sole(y) {
            Some((Op::Unary(Unary::Not), &[x])) if alu.is_logical() => {
                Some((alu.plain(wide) | op::INVERT, x))
            }
            _ => self.extended(alu, y).or_else(|| self.shifted(alu, wide, y)),
        }
    }

    /// Without a result it only sets the flags.
    pub(super) fn alu(&mut self, alu: Alu, result: Option<Value>, x: Value, y: Value) {
        let wide = self.is_wide(x);
        let exchange = !matches!(alu, Alu::Sub | Alu::Subs)
            && self.constant(y).is_none()
            && self.folded(alu, wide, x).is_some();
        let (x, y) = if exchange { (y, x) } else { (x, y) };
        let n = self.use_reg(x);
        let (word, m) = match self.constant(y).and_then(|imm| alu.immediate(wide, imm)) {
            Some(word) => (word, None),
            None => {
                let (word, m) = self.folded(alu, wide, y).unwrap_or((alu.plain(wide), y));
                (word, Some(self.use_reg(m)))
            }
        };
        let d = result.map(|result| self.def(result));
        self.emit(Inst::Op(
            word | if d.is_none() { op::rd(ZR) } else { 0 },
            [d, Some(n), m, None],
        ));
    }

    pub(super) fn binary(&mut self, value: Value, op: Binary, x: Value, y: Value) {
        let (x, y) = self.ordered(op, x, y);
        let wide = self.is_wide(value);
        let product = |it: Value| {
            self.sole_binary(it, Binary::Mul)
                .filter(|_| self.scaled(it, 63).is_none())
        };
        let checked = |lowerer: &mut Self, alu, overflow| {
            lowerer.alu(alu, Some(value), x, y);
            lowerer.guard(Test::Flags(overflow), Throw::Overflow);
        };
        match (op, product(x), product(y)) {
            (Binary::Add, _, Some((a, b))) => self.op3(op::MADD | sf(wide), value, a, b, x),
            (Binary::Add, Some((a, b)), _) if self.constant(y).is_none() => {
                self.op3(op::MADD | sf(wide), value, a, b, y)
            }
            (Binary::Sub, _, Some((a, b))) => self.op3(op::MSUB | sf(wide), value, a, b, x),
            (Binary::Add, ..) => self.alu(Alu::Add, Some(value), x, y),
            (Binary::Sub, ..) => self.alu(Alu::Sub, Some(value), x, y),
            (Binary::And, ..) => self.and(value, x, y),
            (Binary::Or, ..) => self.alu(Alu::Orr, Some(value), x, y),
            (Binary::Xor, ..) => self.alu(Alu::Eor, Some(value), x, y),
            (Binary::CheckedAdd, ..) => checked(self, Alu::Adds, Cc::VS),
            (Binary::CheckedSub, ..) => checked(self, Alu::Subs, Cc::VS),
            (Binary::CheckedUAdd, ..) => checked(self, Alu::Adds, Cc::HS),
            (Binary::CheckedUSub, ..) => checked(self, Alu::Subs, Cc::LO),
            (Binary::Mul, ..) => match self.constant(y) {
                Some(factor @ 2..) if factor.count_ones() == 1 => {
                    self.shift_left(value, x, factor.trailing_zeros())
                }
                Some(factor @ 3..) if (factor - 1).count_ones() == 1 => {
                    self.op2(
                        Alu::Add.shifted(wide, Shift::Lsl, (factor - 1).trailing_zeros()),
                        value,
                        x,
                        x,
                    );
                }
                _ => self.op2(op::MADD | sf(wide) | op::ra(ZR), value, x, y),
            },
            (Binary::MulHigh | Binary::UMulHigh, ..) => {
                let [result, x, y] = [value, x, y].map(|it| self.vreg(it));
                self.multiply_high(result, wide, op == Binary::MulHigh, x, y);
            }
            (Binary::CheckedMul | Binary::CheckedUMul, ..) => {
                self.checked_multiply(value, op == Binary::CheckedMul, x, y)
            }
            (Binary::Div | Binary::Rem | Binary::UDiv | Binary::URem, ..) => {
                self.divide(value, op, x, y)
            }
            _ => self.shift(value, op, x, y),
        }
    }

    fn and(&mut self, value: Value, x: Value, y: Value) {
        let bits = 8 * self.ty(value).size();
        if let Some(mask @ 1..) = self.constant(y)
            && mask & mask.wrapping_add(1) == 0
            && let Some((source, count)) = self
                .sole_binary(x, Binary::UShr)
                .or(self.sole_binary(x, Binary::Shr))
            && let Some(from) = self.constant(count).map(|count| count as u32 & (bits - 1))
            && from + mask.count_ones() <= bits
        {
            return self.op1(
                op::bitfield(bits == 64, false, from, mask.count_ones(), 0),
                value,
                source,
            );
        }
        self.alu(Alu::And, Some(value), x, y);
    }

    fn multiply_high(&mut self, result: VReg, wide: bool, signed: bool, x: VReg, y: VReg) {
        if wide {
            return self.op2(if signed { op::SMULH } else { op::UMULH }, result, x, y);
        }
        let full = self.compute(Ty::I64, |lowerer, it| {
            lowerer.op2(
                if signed { op::SMADDL } else { op::UMADDL } | op::ra(ZR),
                it,
                x,
                y,
            )
        });
        self.op1(op::bitfield(true, false, 32, 32, 0), result, full);
    }

    /// The product fits if its upper half is only the extension of the lower.
    fn checked_multiply(&mut self, value: Value, signed: bool, x: Value, y: Value) {
        let wide = self.is_wide(value);
        let [x, y] = [x, y].map(|it| self.vreg(it));
        let high = self.compute(self.ty(value), |lowerer, high| {
            lowerer.multiply_high(high, wide, signed, x, y)
        });
        self.op2(op::MADD | sf(wide) | op::ra(ZR), value, x, y);
        let high = self.use_reg(high);
        if signed {
            let low = self.use_reg(value);
            let compare = Alu::Subs.shifted(wide, Shift::Asr, if wide { 63 } else { 31 });
            self.emit(Inst::Op(
                compare | op::rd(ZR),
                [None, Some(high), Some(low), None],
            ));
        }
        let overflow = if signed {
            Test::Flags(Cc::NE)
        } else {
            Test::Register(op::CBZ | op::NONZERO | sf(wide), high)
        };
        self.guard(overflow, Throw::Overflow);
    }

    /// The processor never faults on a division.
    fn divide(&mut self, value: Value, op: Binary, x: Value, y: Value) {
        let wide = self.is_wide(value);
        let signed = matches!(op, Binary::Div | Binary::Rem);
        let known = self.constant(y);
        let can_overflow =
            signed && known.is_none_or(|y| y == -1) && self.constant(x).is_none_or(|x| x < 0);
        let [x, y] = [x, y].map(|it| self.vreg(it));
        if known.is_none_or(|y| y == 0) {
            let divisor = self.use_reg(y);
            self.guard(
                Test::Register(op::CBZ | sf(wide), divisor),
                Throw::DivideByZero,
            );
        }
        if can_overflow {
            let is_minus_one = Alu::Subs.immediate(wide, -1).expect("-1") | op::rd(ZR);
            // Only the minimum overflows when 1 is subtracted.
            for (word, input) in [(is_minus_one, y), (op::ccmp(wide, 1, Cc::EQ), x)] {
                let input = self.use_reg(input);
                self.emit(Inst::Op(word, [None, Some(input), None, None]));
            }
            self.guard(Test::Flags(Cc::VS), Throw::Overflow);
        }
        let word = if signed { op::SDIV } else { op::UDIV } | sf(wide);
        if matches!(op, Binary::Div | Binary::UDiv) {
            return self.op2(word, value, x, y);
        }
        let quotient = self.compute(self.ty(value), |lowerer, it| lowerer.op2(word, it, x, y));
        self.op3(op::MSUB | sf(wide), value, quotient, y, x);
    }

    fn shift_left(&mut self, value: Value, x: Value, amount: u32) {
        let wide = self.is_wide(value);
        let bits = 8 * self.ty(value).size();
        match self.widened(x) {
            (narrow, widening) if narrow != x && amount <= 32 && !self.ty(narrow).is_gc() => {
                self.op1(
                    op::bitfield(true, widening == Widening::Sign, 0, 32, amount),
                    value,
                    narrow,
                );
            }
            _ => self.op1(
                op::bitfield(wide, false, 0, bits - amount, amount),
                value,
                x,
            ),
        }
    }

    fn shift(&mut self, value: Value, op: Binary, x: Value, count: Value) {
        let wide = self.is_wide(value);
        let bits = 8 * self.ty(value).size();
        let count = self.shift_count(count, bits as i32 - 1);
        match (
            op,
            self.constant(count).map(|count| count as u32 & (bits - 1)),
        ) {
            (Binary::Shl, Some(amount)) => self.shift_left(value, x, amount),
            (Binary::Shr | Binary::UShr, Some(amount)) => {
                self.op1(
                    op::bitfield(wide, op == Binary::Shr, amount, bits - amount, 0),
                    value,
                    x,
                );
            }
            (Binary::RotateRight, Some(amount)) => self.op2(op::extr(wide, amount), value, x, x),
            (_, Some(amount)) => self.op2(op::extr(wide, (bits - amount) % bits), value, x, x),
            (Binary::RotateLeft, None) => {
                let negated = self.compute(Ty::I32, |lowerer, it| {
                    let m = lowerer.use_reg(count);
                    let d = lowerer.def(it);
                    lowerer.emit(Inst::Op(
                        Alu::Sub.plain(false) | op::rn(ZR),
                        [Some(d), None, Some(m), None],
                    ));
                });
                self.op2(op::shift_by_register(wide, Shift::Ror), value, x, negated);
            }
            (_, None) => self.op2(
                op::shift_by_register(wide, shift_kind(op).unwrap_or(Shift::Ror)),
                value,
                x,
                count,
            ),
        }
    }
}
