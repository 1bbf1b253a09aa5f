//! The entry to the rules, and those for comparisons, selections and checks.

use super::addresses::fold_addresses;
use super::arithmetic::{fold_binary, fold_unary};
use super::bounds::bounds_of;
use super::conditions::{Decision, decide, is_non_null};
use super::lanes::fold_machine;
use crate::ir::entities::Value;
use crate::ir::function::{Args, Function, Inst};
use crate::ir::op::Op;
use crate::ir::operators::{Cond, Unary};
use crate::types::Ty;

pub enum Folded {
    /// Perhaps rewritten.
    Kept,
    To(Value),
    /// It had no value, and does nothing.
    Away,
}

#[inline]
pub fn fold(function: &mut Function, inst: &mut Inst) -> Folded {
    match inst.op {
        Op::Load(_) | Op::Store(..) => {
            fold_addresses(function, inst);
            Folded::Kept
        }
        _ => fold_other(function, inst),
    }
}

fn fold_other(function: &mut Function, inst: &mut Inst) -> Folded {
    let same = match inst.op {
        Op::Unary(op) => fold_unary(function, inst, op),
        Op::Binary(op) => fold_binary(function, inst, op),
        Op::Compare(cond) => compare(function, inst, cond),
        Op::Select(cond) => select(function, inst, cond),
        Op::Machine(machine) => fold_machine(function, inst, machine),
        Op::ThrowIf(cond, exception) => match decide(function, cond, inst.args[0], inst.args[1]) {
            // Rule: check-never-fails
            Decision::Known(false) => return Folded::Away,
            Decision::Known(true) => None,
            Decision::Test(cond, x, y) => {
                inst.op = Op::ThrowIf(cond, exception);
                inst.args[0] = x;
                inst.args[1] = y;
                None
            }
        },
        // Rule: null-check-of-non-null
        Op::NullCheck if is_non_null(function, inst.args[0]) => return Folded::Away,
        // Rule: empty-block
        Op::Copy { size: 0, .. } | Op::Zero { size: 0, .. } => return Folded::Away,
        _ => {
            fold_addresses(function, inst);
            None
        }
    };
    match same {
        Some(value) if function.ty(value) == inst.ty => Folded::To(value),
        Some(value) => {
            inst.op = Op::Unary(Unary::Retype);
            inst.args = Args::from_slice(&[value]);
            // A pointer that the collector need not see can stand for one that it does.
            if inst.ty == Ty::Byref && function.op(value).is_floating() {
                Folded::To(value)
            } else {
                Folded::Kept
            }
        }
        None => Folded::Kept,
    }
}

fn select(function: &mut Function, inst: &mut Inst, cond: Cond) -> Option<Value> {
    let then = inst.args[2];
    let otherwise = inst.args[3];
    match decide(function, cond, inst.args[0], inst.args[1]) {
        // Rule: select-decided
        Decision::Known(holds) => Some(if holds { then } else { otherwise }),
        Decision::Test(cond, x, y) => {
            inst.op = Op::Select(cond);
            inst.args[..2].copy_from_slice(&[x, y]);
            // Rule: select-same
            (then == otherwise).then_some(then)
        }
    }
}

fn compare(function: &mut Function, inst: &mut Inst, cond: Cond) -> Option<Value> {
    match decide(function, cond, inst.args[0], inst.args[1]) {
        Decision::Known(holds) => Some(function.constant(Ty::I32, holds.into())),
        Decision::Test(cond, x, y) => {
            inst.op = Op::Compare(cond);
            inst.args[0] = x;
            inst.args[1] = y;
            // Rule: flag-is-its-own-test
            let is_flag = function.ty(x) == Ty::I32 && bounds_of(function, x).within(0, 1);
            (cond == Cond::Ne && is_flag && function.as_const(y) == Some(0)).then_some(x)
        }
    }
}
