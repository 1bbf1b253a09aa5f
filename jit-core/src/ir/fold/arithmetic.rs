//! Algebra. Each function gives a value that the instruction equals, or leaves the instruction in
//! its simplest form.

use super::bounds::{Bounds, bounds_of};
use super::constants;
use crate::ir::entities::Value;
use crate::ir::function::{Args, Function, Inst};
use crate::ir::op::Op;
use crate::ir::operators::{Binary, Unary};
use crate::types::Ty;

fn as_unary(function: &mut Function, inst: &mut Inst, op: Unary, x: Value) -> Option<Value> {
    inst.op = Op::Unary(op);
    inst.args = Args::from_slice(&[x]);
    fold_unary(function, inst, op)
}

fn as_binary(
    function: &mut Function,
    inst: &mut Inst,
    op: Binary,
    x: Value,
    y: Value,
) -> Option<Value> {
    inst.op = Op::Binary(op);
    inst.args = Args::from_slice(&[x, y]);
    fold_binary(function, inst, op)
}

fn with_constant(
    function: &mut Function,
    inst: &mut Inst,
    op: Binary,
    x: Value,
    constant: i64,
) -> Option<Value> {
    let ty = if op.is_shift() || inst.ty == Ty::I32 {
        Ty::I32
    } else {
        Ty::I64
    };
    let y = function.constant(ty, constant);
    as_binary(function, inst, op, x, y)
}

pub fn fold_unary(function: &mut Function, inst: &mut Inst, op: Unary) -> Option<Value> {
    let x = inst.args[0];
    let from = function.ty(x);
    let to = inst.ty;
    // Rule: unary-constant
    if let Some(bits) = function.as_const(x) {
        let bits = constants::unary(op, from, to, bits)?;
        return Some(function.constant(to, bits));
    }
    let inner = match function.op(x) {
        Op::Unary(inner) => Some((inner, function.arg(x, 0))),
        _ => None,
    };
    match (op, inner) {
        // Rule: retype-needless
        (Unary::Retype, _) if from == to || to == Ty::Byref && function.op(x).is_floating() => {
            Some(x)
        }
        // Rule: retype-twice
        (Unary::Retype, Some((Unary::Retype, first)))
            if from.is_gc() && function.ty(first).is_gc() =>
        {
            inst.args[0] = first;
            (function.ty(first) == to).then_some(first)
        }
        // Rule: retype-address
        (Unary::Retype, _) => match function.op(x) {
            address @ Op::Address(_) => Some(function.floating(address, to)),
            _ => None,
        },
        // Rule: involution
        (Unary::Neg | Unary::Not | Unary::Bitcast | Unary::ByteSwap, Some((inner, first)))
            if inner == op =>
        {
            Some(first).filter(|&first| function.ty(first) == to)
        }
        // Rule: truncate-extension
        (Unary::Truncate, Some((Unary::Extend { bits: 32, .. }, first))) => {
            if function.ty(first) == Ty::I32 {
                Some(first)
            } else {
                as_unary(function, inst, op, first)
            }
        }
        // Rule: truncate-small-extension
        (Unary::Truncate, Some((extend @ Unary::Extend { .. }, first))) => {
            as_unary(function, inst, extend, first)
        }
        // Rule: extend-twice
        (Unary::Extend { bits, .. }, Some((Unary::Extend { bits: wider, .. }, first)))
            if wider > bits || wider == bits && from == to =>
        {
            as_unary(function, inst, op, first)
        }
        // Rule: extend-truncation
        (Unary::Extend { .. }, Some((Unary::Truncate, first))) if !function.ty(first).is_gc() => {
            as_unary(function, inst, op, first)
        }
        (Unary::Extend { bits, signed }, _) => {
            let bounds = bounds_of(function, x);
            // Rule: extend-in-range
            if from == to && bounds.inside(Bounds::of_bits(bits, signed)) {
                return Some(x);
            }
            // Rule: extend-non-negative
            if bits == 32 && from == Ty::I32 && bounds.low >= 0 {
                inst.op = Op::Unary(Unary::Extend {
                    bits,
                    signed: false,
                });
            }
            None
        }
        // Exact in a double, so only the second rounding counts.
        // Rule: int-to-single
        (Unary::FloatResize, Some((convert @ Unary::IntToFloat { .. }, first)))
            if to == Ty::F32 && function.ty(first) == Ty::I32 =>
        {
            as_unary(function, inst, convert, first)
        }
        _ => None,
    }
}

pub fn fold_binary(function: &mut Function, inst: &mut Inst, op: Binary) -> Option<Value> {
    let ty = inst.ty;
    // Rule: commute
    if op.is_commutative() && function.as_const(inst.args[0]).is_some() && !ty.is_float() {
        inst.args.swap(0, 1);
    }
    let x = inst.args[0];
    let y = inst.args[1];
    match (function.as_const(x), function.as_const(y)) {
        // Rule: binary-constants
        (Some(x), Some(y)) => {
            constants::binary(op, ty, x, y).map(|bits| function.constant(ty, bits))
        }
        // Rule: exact-reciprocal
        (_, Some(y)) if op == Binary::FloatDiv => {
            inst.args[1] = function.constant(ty, exact_reciprocal(ty, y)?);
            inst.op = Op::Binary(Binary::Mul);
            None
        }
        _ if ty.is_float() => None,
        (_, Some(y)) => by_constant(function, inst, op, x, y),
        // Rule: zero-minus
        (Some(0), _) if op == Binary::Sub && !function.ty(y).is_gc() => {
            as_unary(function, inst, Unary::Neg, y)
        }
        _ => of_variables(function, inst, op, x, y),
    }
}

/// The bits of `1 / x`, if `x` is a positive power of two whose reciprocal is a normal number too.
fn exact_reciprocal(ty: Ty, x: i64) -> Option<i64> {
    let (fraction_bits, one) = match ty {
        Ty::F32 => (f32::MANTISSA_DIGITS - 1, 1f32.to_bits().into()),
        _ => (f64::MANTISSA_DIGITS - 1, 1f64.to_bits() as i64),
    };
    (x.trailing_zeros() >= fraction_bits && x > 0 && x < 2 * one).then(|| 2 * one - x)
}

fn by_constant(
    function: &mut Function,
    inst: &mut Inst,
    op: Binary,
    x: Value,
    y: i64,
) -> Option<Value> {
    use Binary::*;
    let ty = inst.ty;
    let width = 8 * i64::from(ty.size());
    let magnitude = if ty == Ty::I32 {
        u64::from(y as u32)
    } else {
        y as u64
    };
    let log = magnitude
        .is_power_of_two()
        .then(|| i64::from(magnitude.trailing_zeros()));
    let inner = match function.op(x) {
        Op::Binary(inner) if function.ty(x) == ty => function
            .as_const(function.arg(x, 1))
            .map(|it| (inner, function.arg(x, 0), it)),
        _ => None,
    };
    match (op, y, inner) {
        // Rule: identity-zero
        (Add | Sub | Or | Xor | CheckedAdd | CheckedSub | CheckedUAdd | CheckedUSub, 0, _) => {
            Some(x)
        }
        // Rule: identity-one
        (Mul | Div | UDiv | CheckedMul | CheckedUMul, 1, _) | (And, -1, _) => Some(x),
        // Rule: gives-zero
        (Mul | And | CheckedMul | CheckedUMul, 0, _) | (Rem | URem, 1, _) => {
            Some(function.constant(ty, 0))
        }
        // Rule: gives-ones
        (Or, -1, _) => Some(function.constant(ty, -1)),
        // Rule: xor-ones
        (Xor, -1, _) => as_unary(function, inst, Unary::Not, x),
        // Rule: times-minus-one
        (Mul, -1, _) => as_unary(function, inst, Unary::Neg, x),
        // Rule: subtract-constant
        (Sub, ..) => with_constant(function, inst, Add, x, y.wrapping_neg()),
        // Rule: shift-by-zero
        _ if op.is_shift() && y == 0 => Some(x),
        // Rule: shift-count-modulo
        _ if op.is_shift() && !(0..width).contains(&y) => {
            with_constant(function, inst, op, x, y & (width - 1))
        }
        // Rule: reassociate
        (Add | Mul | And | Or | Xor, _, Some((inner, first, z))) if inner == op => {
            with_constant(function, inst, op, first, constants::binary(op, ty, y, z)?)
        }
        // Rule: shift-twice
        (Shl | Shr | UShr, _, Some((inner, first, z))) if inner == op && y + z < width => {
            with_constant(function, inst, op, first, y + z)
        }
        // Rule: slot-offset
        (Add, ..) => match function.op(x) {
            Op::SlotAddress(slot, offset) => {
                let offset = i32::try_from(y).ok()?.checked_add(offset)?;
                (0..=function.slots[slot].room() as i32)
                    .contains(&offset)
                    .then(|| function.floating(Op::SlotAddress(slot, offset), Ty::I64))
            }
            _ => None,
        },
        // Rule: multiply-by-power
        (Mul, ..) => with_constant(function, inst, Shl, x, log?),
        // Rule: divide-by-power
        (UDiv, ..) => with_constant(function, inst, UShr, x, log?),
        // Rule: remainder-by-power
        (URem, ..) if log.is_some() => with_constant(function, inst, And, x, y.wrapping_sub(1)),
        // Rule: needless-mask
        (And, ..) if y > 0 && y & y.wrapping_add(1) == 0 && bounds_of(function, x).within(0, y) => {
            Some(x)
        }
        // Rule: mask-is-extension
        (And, 0xff | 0xffff | 0xffff_ffff, _) if !ty.is_gc() && !function.ty(x).is_gc() => {
            as_unary(
                function,
                inst,
                Unary::Extend {
                    bits: y.count_ones() as u8,
                    signed: false,
                },
                x,
            )
        }
        // Rule: shift-out-all
        (UShr, ..) if bounds_of(function, x).within(0, (1u64 << y).wrapping_sub(1) as i64) => {
            Some(function.constant(ty, 0))
        }
        // Rule: negated-comparison
        (Xor, 1, _) => {
            let Op::Compare(cond) = function.op(x) else {
                return None;
            };
            let is_float = function.ty(function.arg(x, 0)).is_float();
            inst.op = Op::Compare(cond.negate(is_float));
            inst.args = function.insts[x].args.clone();
            None
        }
        _ => of_variables(function, inst, op, x, inst.args[1]),
    }
}

fn of_variables(
    function: &mut Function,
    inst: &mut Inst,
    op: Binary,
    x: Value,
    y: Value,
) -> Option<Value> {
    use Binary::*;
    let ty = inst.ty;
    let width = 8 * i64::from(ty.size());
    let defined_as = |function: &Function, value: Value, op: Binary| {
        (function.op(value) == Op::Binary(op))
            .then(|| (function.arg(value, 0), function.arg(value, 1)))
    };
    match op {
        // Rule: idempotent
        And | Or if x == y => Some(x),
        // Rule: cancel
        Sub | Xor if x == y => Some(function.constant(ty, 0)),
        // Rule: subtract-addend
        Sub if !function.ty(x).is_gc() => match defined_as(function, x, Add)? {
            (addend, other) | (other, addend) if addend == y => Some(other),
            _ => None,
        },
        // Rule: divide-non-negative
        Div | Rem if bounds_of(function, x).low >= 0 && bounds_of(function, y).low >= 0 => {
            as_binary(function, inst, if op == Div { UDiv } else { URem }, x, y)
        }
        // Rule: cannot-overflow
        CheckedAdd | CheckedSub | CheckedMul if !ty.is_gc() => {
            let a = bounds_of(function, x);
            let b = bounds_of(function, y);
            let corners = [
                (a.low, b.low),
                (a.low, b.high),
                (a.high, b.low),
                (a.high, b.high),
            ];
            let safe = corners
                .iter()
                .all(|&(a, b)| constants::binary(op, ty, a, b).is_some());
            let unchecked = match op {
                CheckedAdd => Add,
                CheckedSub => Sub,
                _ => Mul,
            };
            if safe {
                as_binary(function, inst, unchecked, x, y)
            } else {
                None
            }
        }
        // Rule: shift-count-mask
        _ if op.is_shift() => {
            let (count, mask) = defined_as(function, y, And)?;
            if function.as_const(mask)? & (width - 1) == width - 1 {
                as_binary(function, inst, op, x, count)
            } else {
                None
            }
        }
        // Rule: rotate
        Or => {
            let shifts = |a, b| defined_as(function, a, Shl).zip(defined_as(function, b, UShr));
            let ((rotated, left), (other, right)) = shifts(x, y).or_else(|| shifts(y, x))?;
            let complements =
                |a: Value, b: Value| match (function.as_const(a), function.as_const(b)) {
                    (Some(a), Some(b)) => a + b == width,
                    _ => defined_as(function, b, Sub).is_some_and(|(total, count)| {
                        count == a && function.as_const(total) == Some(width)
                    }),
                };
            if rotated != other {
                None
            } else if complements(left, right) {
                as_binary(function, inst, RotateLeft, rotated, left)
            } else if complements(right, left) {
                as_binary(function, inst, RotateRight, rotated, right)
            } else {
                None
            }
        }
        _ => None,
    }
}
