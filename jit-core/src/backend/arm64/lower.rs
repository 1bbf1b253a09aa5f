//! Instruction selection for arithmetic, comparisons and calls.

use super::encode::{self as op, Alu, Cc, Extend, Shift, Transfer, ftype, sf};
use super::inst::{Base, Inst, Mem, Target, Test};
use super::registers::{Arm64, FP, ZR};
use crate::backend::lir::{Arg, Constraint, Role, StackArea, VReg};
use crate::backend::lower::patterns::Widening;
use crate::backend::lower::{Lowerer, Source};
use crate::ir::{Binary, Call, Cond, Fence, Form, Op, Throw, Unary, Value};
use crate::target::Reg;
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
    pub(super) fn op1(&mut self, word: u32, result: impl Source, n: impl Source) {
        let n = self.use_reg(n);
        let d = self.def(result);
        self.emit(Inst::Op(word, [Some(d), Some(n), None, None]));
    }

    pub(super) fn op2(&mut self, word: u32, result: impl Source, n: impl Source, m: impl Source) {
        let n = self.use_reg(n);
        let m = self.use_reg(m);
        let d = self.def(result);
        self.emit(Inst::Op(word, [Some(d), Some(n), Some(m), None]));
    }

    fn op3(
        &mut self,
        word: u32,
        result: impl Source,
        n: impl Source,
        m: impl Source,
        a: impl Source,
    ) {
        let n = self.use_reg(n);
        let m = self.use_reg(m);
        let a = self.use_reg(a);
        let d = self.def(result);
        self.emit(Inst::Op(word, [d, n, m, a].map(Some)));
    }

    pub(super) fn bare(&mut self, word: u32) {
        self.emit(Inst::Op(word, [None; 4]));
    }

    /// A register operand, or none for 0.
    pub(super) fn use_or_zero(&mut self, value: Value) -> Option<Arg> {
        (self.constant(value) != Some(0)).then(|| self.use_reg(value))
    }

    pub(super) fn integer(&mut self, value: i64) -> VReg {
        self.compute(Ty::I64, |lowerer, vreg| {
            let result = lowerer.def(vreg);
            lowerer.emit(Inst::Constant { result, value });
        })
    }

    pub(super) fn materialise(&mut self, value: Value, vreg: VReg) {
        let ty = self.ty(value);
        let result = self.def(vreg);
        let inst = match self.function.op(value) {
            Op::Const(bits) if !ty.is_int() => Inst::FloatConstant {
                result,
                bits,
                ty: MemTy::of(ty),
            },
            Op::Const(bits) => Inst::Constant {
                result,
                value: if ty == Ty::I32 {
                    i64::from(bits as u32)
                } else {
                    bits
                },
            },
            Op::Address(at) => Inst::Constant {
                result,
                value: at as i64,
            },
            Op::SlotAddress(slot, offset) => Inst::Address {
                result,
                of: Mem(Base::Slot(self.mention(slot)), offset),
            },
            op => panic!("{op:?} is not floating"),
        };
        self.emit(inst);
    }

    pub(super) fn lower(&mut self, value: Value) {
        let function = self.function;
        let inst = &function.insts[value];
        let args = &function.insts[value].args[..];
        match inst.op {
            Op::Binary(op) if inst.ty.is_int() => self.binary(value, op, args[0], args[1]),
            Op::Binary(op) => {
                let word = match op {
                    Binary::Add => op::FADD,
                    Binary::Sub => op::FSUB,
                    Binary::Mul => op::FMUL,
                    Binary::FloatDiv => op::FDIV,
                    _ => panic!("{op:?} of floats"),
                };
                self.op2(word | ftype(inst.ty == Ty::F64), value, args[0], args[1]);
            }
            Op::MulAdd => self.op3(
                op::FMADD | ftype(inst.ty == Ty::F64),
                value,
                args[0],
                args[1],
                args[2],
            ),
            Op::Unary(op) => self.unary(value, op, args[0]),
            Op::Compare(cond) => {
                let cc = self.compare(cond, args[0], args[1]);
                let result = self.def(value);
                self.emit(Inst::Op(
                    op::csel(false, cc.negate(), true) | op::rn(ZR) | op::rm(ZR),
                    [Some(result), None, None, None],
                ));
            }
            Op::Machine(machine) => {
                let accumulates = machine.form == Form::Accumulate;
                let tied = accumulates.then(|| self.modify(value, args[0]));
                let [n, m] = [0, 1].map(|index| {
                    args.get(index + usize::from(accumulates))
                        .map(|&arg| self.use_reg(arg))
                });
                let d = tied.unwrap_or_else(|| self.def(value));
                self.emit(Inst::Op(machine.code, [Some(d), n, m, None]));
            }
            Op::VectorConstant(index) => {
                let bytes = &function.vector_constants[index as usize][..16];
                let result = self.def(value);
                let inst = match bytes.as_chunks::<8>().0 {
                    [low, high] if low == high => Inst::FloatConstant {
                        result,
                        bits: i64::from_le_bytes(*low),
                        ty: MemTy::V128,
                    },
                    _ => Inst::LoadData {
                        result,
                        offset: self.data.constant(bytes),
                    },
                };
                self.emit(inst);
            }
            Op::Select(cond) => self.select(value, cond, args),
            Op::Fence(fence) => self.bare(if fence == Fence::Load {
                op::DMB_ISHLD
            } else {
                op::DMB_ISH
            }),
            Op::StackAlloc { zero } => {
                self.demands.stack_alloc = true;
                let reg = self.modify(value, args[0]);
                self.emit(Inst::StackAlloc { reg, zero });
            }
            Op::ReturnAddressSlot => {
                let result = self.def(value);
                self.emit(Inst::Op(
                    Alu::Add.immediate(true, 8).expect("8") | op::rn(FP),
                    [Some(result), None, None, None],
                ));
            }
            Op::NextCallReturnAddress => {
                let result = self.def(value);
                self.emit(Inst::NextReturnAddress(result));
            }
            _ => self.lower_memory(value),
        }
    }

    fn unary(&mut self, value: Value, op: Unary, x: Value) {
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
    fn alu(&mut self, alu: Alu, result: Option<Value>, x: Value, y: Value) {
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

    fn binary(&mut self, value: Value, op: Binary, x: Value, y: Value) {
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

    /// Sets the flags.
    fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Cc {
        let (cond, x, y) = self.comparison(cond, x, y);
        let is_float = self.ty(x).is_float();
        let is_zero_test = matches!(cond, Cond::Eq | Cond::Ne) && self.constant(y) == Some(0);
        if is_float {
            let n = self.use_reg(x);
            let m = self.use_or_zero(y);
            let word = if m.is_some() { op::FCMP } else { op::FCMP_ZERO };
            self.emit(Inst::Op(
                word | ftype(self.is_wide(x)),
                [None, Some(n), m, None],
            ));
        } else if let Some((a, b)) = self.sole_binary(x, Binary::And).filter(|_| is_zero_test) {
            let (a, b) = self.ordered(Binary::And, a, b);
            self.alu(Alu::Ands, None, a, b);
        } else {
            self.alu(Alu::Subs, None, x, y);
        }
        // An unordered comparison sets C and V.
        match (cond, is_float) {
            (Cond::Eq, _) => Cc::EQ,
            (Cond::Ne, _) => Cc::NE,
            (Cond::Gt, _) => Cc::GT,
            (Cond::Ge, _) => Cc::GE,
            (Cond::UGt, _) => Cc::HI,
            (Cond::Lt, false) | (Cond::ULt, true) => Cc::LT,
            (Cond::Le, false) | (Cond::ULe, true) => Cc::LE,
            (Cond::Le, true) | (Cond::ULe, false) => Cc::LS,
            (Cond::Lt, true) => Cc::MI,
            (Cond::ULt, false) => Cc::LO,
            (Cond::UGe, true) => Cc::PL,
            (Cond::UGe, false) => Cc::HS,
        }
    }

    pub(super) fn branch_test(&mut self, cond: Cond, x: Value, y: Value) -> Test {
        let bits = 8 * self.ty(x).size();
        let bit_test = |bit: u32| op::TBZ | (bit >> 5) << 31 | (bit & 31) << 19;
        let (word, tested) = match (cond, self.sole_binary(x, Binary::And)) {
            _ if self.constant(y) != Some(0) || self.ty(x).is_float() => {
                return Test::Flags(self.compare(cond, x, y));
            }
            (Cond::Eq | Cond::Ne, None) => (op::CBZ | sf(bits == 64), x),
            (Cond::Lt | Cond::Ge, _) => (bit_test(bits - 1), x),
            (Cond::Eq | Cond::Ne, Some((a, mask)))
                if self.constant(mask).is_some_and(|it| it.count_ones() == 1) =>
            {
                (
                    bit_test(self.constant(mask).map_or(0, i64::trailing_zeros)),
                    a,
                )
            }
            _ => return Test::Flags(self.compare(cond, x, y)),
        };
        Test::Register(
            word | if matches!(cond, Cond::Ne | Cond::Lt) {
                op::NONZERO
            } else {
                0
            },
            self.use_reg(tested),
        )
    }

    fn select(&mut self, value: Value, cond: Cond, args: &[Value]) {
        let cc = self.compare(cond, args[0], args[1]);
        let (cc, then, otherwise) = if self.constant(args[2]) == Some(1) {
            (cc.negate(), args[3], args[2])
        } else {
            (cc, args[2], args[3])
        };
        let is_one = self.constant(otherwise) == Some(1);
        let n = self.use_or_zero(then);
        let m = if is_one {
            None
        } else {
            self.use_or_zero(otherwise)
        };
        let zeros = n.map_or(op::rn(ZR), |_| 0) | m.map_or(op::rm(ZR), |_| 0);
        let d = self.def(value);
        self.emit(Inst::Op(
            op::csel(self.is_wide(value), cc, is_one) | zeros,
            [Some(d), n, m, None],
        ));
    }

    pub(super) fn store_argument(&mut self, value: Value, area: StackArea, offset: u32) {
        let (transfer, reg) = self.stored(value, MemTy::of(self.ty(value)));
        self.emit(Inst::Access {
            transfer,
            reg,
            at: Mem(Base::Arguments(area), offset as i32),
            alone: false,
        });
    }

    pub(super) fn call(&mut self, call: &Call, target: Option<Value>, tail: bool) -> Inst {
        // An epilog restores the preserved registers, and a transition uses them. x9 holds no
        // argument.
        let constraint = if tail || call.transition.is_some() {
            Constraint::Fixed(Reg::int(9))
        } else {
            Constraint::Reg
        };
        let target = target.map_or(Target::Known(call.callee), |it| {
            Target::Reg(self.operand(it, Role::Use, constraint))
        });
        match call.transition {
            _ if tail => Inst::TailJump(target),
            Some(transition) => Inst::NativeCall {
                target,
                transition: Box::new(transition),
            },
            None => Inst::Call(target),
        }
    }
}
