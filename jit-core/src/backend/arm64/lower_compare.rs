//! Instruction selection for comparisons, and for what uses their flags.

use super::encode::{self as op, Alu, Cc, ftype, sf};
use super::inst::{Inst, Test};
use super::registers::{Arm64, ZR};
use crate::backend::lower::Lowerer;
use crate::ir::{Binary, Cond, Value};

impl Lowerer<'_, Arm64> {
    /// Sets the flags.
    pub(super) fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Cc {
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

    pub(super) fn select(&mut self, value: Value, cond: Cond, args: &[Value]) {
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
}
