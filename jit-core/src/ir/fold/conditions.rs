//! Deciding comparisons, or bringing them into one form.

use super::bounds::{Bounds, bounds_of};
use super::constants;
use crate::ir::entities::Value;
use crate::ir::function::Function;
use crate::ir::op::Op;
use crate::ir::operators::{Binary, Cond, Unary};
use crate::types::Ty;

pub enum Decision {
    Known(bool),
    /// An equivalent test, with any constant second.
    Test(Cond, Value, Value),
}

pub fn decide(function: &mut Function, mut cond: Cond, mut x: Value, mut y: Value) -> Decision {
    // Rule: constant-second
    if function.op(x).is_floating() && function.as_const(y).is_none() {
        (cond, x, y) = (cond.swap(), y, x);
    }
    let ty = function.ty(x);
    match (function.op(x), function.op(y)) {
        // Rule: compare-constants
        (Op::Const(x), Op::Const(y)) => return Decision::Known(constants::holds(cond, ty, x, y)),
        // Two addresses of one thing are the same constant.
        // Rule: compare-addresses
        (Op::Address(x), Op::Address(y)) if matches!(cond, Cond::Eq | Cond::Ne) => {
            return Decision::Known((x == y) == (cond == Cond::Eq));
        }
        _ if ty.is_float() => return Decision::Test(cond, x, y),
        // Rule: compare-with-itself
        _ if x == y => return Decision::Known(constants::holds(cond, ty, 0, 0)),
        _ => {}
    }
    let Some(constant) = function.as_const(y) else {
        return Decision::Test(cond, x, y);
    };
    // Rule: unsigned-below-one
    if constant == 1 && matches!(cond, Cond::ULt | Cond::UGe) {
        let zero = function.constant(ty, 0);
        let cond = if cond == Cond::ULt {
            Cond::Eq
        } else {
            Cond::Ne
        };
        return decide(function, cond, x, zero);
    }
    // Rule: unsigned-with-zero
    cond = match (cond, constant) {
        (Cond::UGt, 0) => Cond::Ne,
        (Cond::ULe, 0) => Cond::Eq,
        _ => cond,
    };
    let equality = matches!(cond, Cond::Eq | Cond::Ne);
    // Rule: non-null
    if equality && constant == 0 && is_non_null(function, x) {
        return Decision::Known(cond == Cond::Ne);
    }
    if ty.is_gc() {
        return Decision::Test(cond, x, y);
    }
    // Rule: compare-by-bounds
    let bounds = bounds_of(function, x);
    if let Some(holds) = bounds.decide(cond, Bounds::new(constant, constant)) {
        return Decision::Known(holds);
    }
    let inner = &function.insts[x];
    match (inner.op, &inner.args[..]) {
        // Rule: test-of-comparison
        (Op::Compare(inner), &[a, b]) if equality => {
            let same = (cond == Cond::Eq) == (constant == 1);
            Decision::Test(
                if same {
                    inner
                } else {
                    inner.negate(function.ty(a).is_float())
                },
                a,
                b,
            )
        }
        // Rule: truth-is-one
        _ if equality && constant == 1 && bounds == Bounds::new(0, 1) => {
            let zero = function.constant(ty, 0);
            decide(function, cond.negate(false), x, zero)
        }
        // Rule: difference-is-zero
        (Op::Binary(Binary::Sub | Binary::Xor), &[a, b]) if equality && constant == 0 => {
            decide(function, cond, a, b)
        }
        // Rule: compare-before-extension
        (Op::Unary(Unary::Extend { bits: 32, signed }), &[narrow])
            if function.ty(narrow) == Ty::I32 =>
        {
            let fits = if signed {
                i32::try_from(constant).is_ok()
            } else {
                u32::try_from(constant).is_ok()
            };
            let narrow_cond = match cond {
                _ if signed => cond,
                Cond::Lt => Cond::ULt,
                Cond::Le => Cond::ULe,
                Cond::Gt => Cond::UGt,
                Cond::Ge => Cond::UGe,
                _ => cond,
            };
            if fits {
                Decision::Test(narrow_cond, narrow, function.constant(Ty::I32, constant))
            } else {
                Decision::Test(cond, x, y)
            }
        }
        _ => Decision::Test(cond, x, y),
    }
}

/// Whether a pointer cannot be null, by how it was made.
pub fn is_non_null(function: &Function, value: Value) -> bool {
    match function.op(value) {
        Op::Address(_) | Op::SlotAddress(..) => true,
        Op::Result(_) => function.is_new_object(value),
        Op::Binary(Binary::Add) | Op::Unary(Unary::Retype) if function.ty(value) == Ty::Byref => {
            let base = function.arg(value, 0);
            // The check of an index has read the object's length.
            let is_element =
                function.ty(base) == Ty::Ref && function.insts[value].guard.check().is_some();
            is_element || is_non_null(function, base)
        }
        _ => false,
    }
}
