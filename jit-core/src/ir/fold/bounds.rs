//! The interval that an integer lies in, by how it was made.

use crate::ir::entities::Value;
use crate::ir::function::Function;
use crate::ir::machine::Form;
use crate::ir::op::{Access, LENGTH_OFFSET, MemoryKind, Op};
use crate::ir::operators::{Binary, Cond, Unary};
use crate::types::{MemTy, Ty};

/// The most elements that an array or a string can have.
const MAX_LENGTH: i64 = 0x7fff_ffc7;

/// An inclusive interval of signed values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub low: i64,
    pub high: i64,
}

impl Bounds {
    pub fn new(low: i64, high: i64) -> Bounds {
        Bounds { low, high }
    }

    /// Every value of an integer type.
    pub fn all(ty: Ty) -> Bounds {
        Bounds::of_bits(8 * ty.size() as u8, true)
    }

    /// What an extension from so many bits gives.
    pub fn of_bits(bits: u8, signed: bool) -> Bounds {
        if signed {
            Bounds::new(-1 << (bits - 1), !(-1 << (bits - 1)))
        } else {
            Bounds::new(0, !(-1 << bits))
        }
    }

    fn of_memory(ty: MemTy) -> Bounds {
        Bounds::of_bits(8 * ty.size() as u8, matches!(ty, MemTy::I8 | MemTy::I16))
    }

    pub fn within(self, low: i64, high: i64) -> bool {
        low <= self.low && self.high <= high
    }

    pub fn inside(self, outer: Bounds) -> bool {
        self.within(outer.low, outer.high)
    }

    pub fn join(self, other: Bounds) -> Bounds {
        Bounds::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn meet(self, other: Bounds) -> Bounds {
        Bounds::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// Whether `self cond other` holds, if that is the same for all their values.
    pub fn decide(self, cond: Cond, other: Bounds) -> Option<bool> {
        let less = |a: Bounds, b: Bounds| {
            if a.high < b.low {
                Some(true)
            } else {
                (a.low >= b.high).then_some(false)
            }
        };
        match cond {
            Cond::Eq if self.high < other.low || other.high < self.low => Some(false),
            Cond::Eq => (self.low == self.high && self == other).then_some(true),
            Cond::Lt => less(self, other),
            Cond::ULt if other == Bounds::new(0, 0) => Some(false),
            Cond::ULt if self.low >= 0 && other.high < 0 => Some(true),
            Cond::ULt if self.high < 0 && other.low >= 0 => Some(false),
            Cond::ULt if self.low >= 0 && other.low >= 0 || self.high < 0 && other.high < 0 => {
                less(self, other)
            }
            Cond::ULt => None,
            Cond::Gt | Cond::UGt => other.decide(cond.swap(), self),
            _ => self.decide(cond.negate(false), other).map(|holds| !holds),
        }
    }

    /// The bounds of an instruction's result, given a way to find those of its operands.
    pub fn of_inst(
        function: &Function,
        value: Value,
        of: &mut dyn FnMut(Value) -> Bounds,
    ) -> Bounds {
        let inst = &function.insts[value];
        let all = Bounds::all(inst.ty);
        let exact = |low: i128, high: i128| {
            let fits = i128::from(all.low) <= low && high <= i128::from(all.high);
            if fits {
                Bounds::new(low as i64, high as i64)
            } else {
                all
            }
        };
        match inst.op {
            Op::Const(bits) => Bounds::new(bits, bits),
            Op::Compare(_) => Bounds::new(0, 1),
            Op::Machine(machine) if matches!(machine.form, Form::Test(_)) => Bounds::new(0, 1),
            Op::Select(_) => of(inst.args[2]).join(of(inst.args[3])),
            Op::Load(access) if access.ty.is_small() => Bounds::of_memory(access.ty),
            Op::Load(access) if is_length(access) => Bounds::new(0, MAX_LENGTH),
            Op::Result(_) => match function.op(inst.args[0]) {
                Op::Call(call) => function.calls[call]
                    .small_result
                    .map_or(all, Bounds::of_memory),
                _ => all,
            },
            Op::Unary(Unary::Extend { bits, signed }) => {
                let operand = of(inst.args[0]);
                let result = Bounds::of_bits(bits, signed);
                if operand.inside(result) {
                    operand
                } else {
                    result
                }
            }
            Op::Unary(Unary::Truncate) => Some(of(inst.args[0]))
                .filter(|it| it.inside(all))
                .unwrap_or(all),
            Op::Unary(Unary::PopCount | Unary::LeadingZeros | Unary::TrailingZeros) => {
                Bounds::new(0, 8 * i64::from(inst.ty.size()))
            }
            Op::Binary(op) if !inst.ty.is_gc() => {
                let x = of(inst.args[0]);
                let y = of(inst.args[1]);
                let [x_low, x_high, y_low, y_high] = [x.low, x.high, y.low, y.high].map(i128::from);
                let count = (y.low == y.high).then(|| y.low as u32 % (8 * inst.ty.size()));
                let natural = x.low >= 0 && y.low >= 0;
                match (op, count) {
                    (Binary::Add | Binary::CheckedAdd, _) => exact(x_low + y_low, x_high + y_high),
                    (Binary::Sub | Binary::CheckedSub, _) => exact(x_low - y_high, x_high - y_low),
                    (Binary::Mul | Binary::CheckedMul, _) if natural => {
                        exact(x_low * y_low, x_high * y_high)
                    }
                    (Binary::And, _) if natural => Bounds::new(0, x.high.min(y.high)),
                    (Binary::And, _) if x.low >= 0 || y.low >= 0 => {
                        Bounds::new(0, if x.low >= 0 { x.high } else { y.high })
                    }
                    (Binary::Or | Binary::Xor, _) if natural => {
                        Bounds::new(0, i64::MAX >> ((x.high | y.high).leading_zeros() - 1))
                    }
                    (Binary::Shl, Some(count)) => exact(x_low << count, x_high << count),
                    (Binary::Shr, Some(count)) => Bounds::new(x.low >> count, x.high >> count),
                    (Binary::UShr, Some(count)) if x.low >= 0 => {
                        Bounds::new(x.low >> count, x.high >> count)
                    }
                    (Binary::UShr, Some(count @ 1..)) => Bounds::new(0, all.high >> (count - 1)),
                    (Binary::Div | Binary::UDiv, _) if natural => {
                        Bounds::new(0, x.high / y.low.max(1))
                    }
                    (Binary::URem, _) if y.low >= 0 => Bounds::new(0, (y.high - 1).max(0)),
                    (Binary::Rem, _) if y.low > 0 => {
                        Bounds::new(if x.low >= 0 { 0 } else { 1 - y.high }, y.high - 1)
                    }
                    _ => all,
                }
            }
            _ => all,
        }
    }
}

/// Whether the load is of an array's or a string's length.
pub fn is_length(access: Access) -> bool {
    access.invariant
        && (access.memory, access.ty, access.place.offset)
            == (MemoryKind::Field, MemTy::I32, LENGTH_OFFSET as i32)
}

/// Looks a few definitions deep.
pub fn bounds_of(function: &Function, value: Value) -> Bounds {
    fn search(function: &Function, value: Value, depth: u32) -> Bounds {
        Bounds::of_inst(function, value, &mut |operand| match function.op(operand) {
            Op::Const(bits) => Bounds::new(bits, bits),
            _ if depth == 0 => Bounds::all(function.ty(operand)),
            _ => search(function, operand, depth - 1),
        })
    }
    search(function, value, 2)
}
