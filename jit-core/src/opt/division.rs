//! Integer division by a constant, as multiplication (Granlund and Montgomery, "Division by
//! Invariant Integers using Multiplication").

use super::edit::Replacements;
use crate::compilation::Compilation;
use crate::ir::{Binary, Op, Ty, Value};

pub fn run(c: &mut Compilation) {
    let mut replacements = Replacements::default();
    let divisor_of = |c: &Compilation, value: Value| match c.function.op(value) {
        Op::Binary(op @ (Binary::Div | Binary::Rem | Binary::UDiv | Binary::URem)) => c
            .function
            .as_const(c.function.arg(value, 1))
            .filter(|&it| it >= 2)
            .map(|it| (op, it)),
        _ => None,
    };
    for index in 0..c.function.layout.len() {
        let block = c.function.layout[index];
        if c.function.blocks[block]
            .insts
            .iter()
            .all(|&value| divisor_of(c, value).is_none())
        {
            continue;
        }
        let mut quotients: Vec<((Value, i64, bool), Value)> = Vec::new();
        for value in c.reopen(block) {
            let Some((op, divisor)) = divisor_of(c, value) else {
                c.keep(value);
                continue;
            };
            c.il = c.function.insts[value].il;
            let key @ (x, _, signed) = (
                replacements.resolve(c.function.arg(value, 0)),
                divisor,
                matches!(op, Binary::Div | Binary::Rem),
            );
            let known = quotients
                .iter()
                .rev()
                .take(4)
                .find(|it| it.0 == key)
                .map(|it| it.1);
            let mut result = known.unwrap_or_else(|| {
                if signed {
                    signed_quotient(c, x, divisor)
                } else {
                    unsigned_quotient(c, x, divisor as u64)
                }
            });
            quotients.push((key, result));
            if matches!(op, Binary::Rem | Binary::URem) {
                let product = c.binary_with(Binary::Mul, result, divisor);
                result = c.binary(Binary::Sub, x, product);
            }
            replacements.insert(value, result);
        }
    }
    replacements.apply(&mut c.function);
}

/// The least shift, from `min_shift` on, and its multiplier, with `x * multiplier >> shift == x /
/// divisor` for all `x` of so many bits.
fn reciprocal(divisor: u64, bits: u32, min_shift: u32) -> (u128, u32) {
    let multiplier = |shift: u32| (u128::MAX >> (128 - shift)) / u128::from(divisor) + 1;
    let is_exact = |&shift: &u32| {
        (multiplier(shift) * u128::from(divisor)) - (1 << shift) <= 1 << (shift - bits)
    };
    let shift = (min_shift..128)
        .find(is_exact)
        .expect("a shift by the bits of both operands is exact");
    (multiplier(shift), shift)
}

fn unsigned_quotient(c: &mut Compilation, x: Value, divisor: u64) -> Value {
    let ty = c.ty(x);
    let width = 8 * ty.size();
    let bounds = crate::fold::bounds_of(&c.function, x);
    let (multiplier, shift) = reciprocal(
        divisor,
        if bounds.low >= 0 { width - 1 } else { width },
        width,
    );
    let wide = c.widen(x, false);
    let quotient = match (ty, multiplier >> width == 0) {
        (Ty::I32, true) => {
            let product = c.binary_with(Binary::Mul, wide, multiplier as i64);
            c.binary_with(Binary::UShr, product, shift.into())
        }
        (Ty::I32, false) => {
            c.binary_with(Binary::UMulHigh, wide, reciprocal(divisor, 32, 64).0 as i64)
        }
        (_, true) => {
            let high = c.binary_with(Binary::UMulHigh, x, multiplier as i64);
            c.binary_with(Binary::UShr, high, (shift - 64).into())
        }
        // The multiplier has 65 bits: `x` is added for its top bit, in halves so that the sum fits.
        (_, false) => {
            let high = c.binary_with(Binary::UMulHigh, x, multiplier as i64);
            let rest = c.binary(Binary::Sub, x, high);
            let half = c.binary_with(Binary::UShr, rest, 1);
            let sum = c.binary(Binary::Add, half, high);
            c.binary_with(Binary::UShr, sum, (shift - 65).into())
        }
    };
    if ty == Ty::I32 {
        c.narrow(quotient)
    } else {
        quotient
    }
}

/// Rounds down, and then adds 1 for a negative `x`.
fn signed_quotient(c: &mut Compilation, x: Value, divisor: i64) -> Value {
    let ty = c.ty(x);
    let width = 8 * ty.size();
    let sign = c.binary_with(Binary::Shr, x, (width - 1).into());
    if divisor.count_ones() == 1 {
        let bias = c.binary_with(
            Binary::UShr,
            if divisor == 2 { x } else { sign },
            (width - divisor.ilog2()).into(),
        );
        let biased = c.binary(Binary::Add, x, bias);
        return c.binary_with(Binary::Shr, biased, divisor.ilog2().into());
    }
    let (multiplier, shift) = reciprocal(divisor as u64, width - 1, width);
    let floor = if ty == Ty::I32 {
        let wide = c.widen(x, true);
        let product = c.binary_with(Binary::Mul, wide, multiplier as i64);
        let shifted = c.binary_with(Binary::Shr, product, shift.into());
        c.narrow(shifted)
    } else {
        let mut high = c.binary_with(Binary::MulHigh, x, multiplier as i64);
        if multiplier >> 63 != 0 {
            high = c.binary(Binary::Add, high, x);
        }
        c.binary_with(Binary::Shr, high, (shift - 64).into())
    };
    c.binary(Binary::Sub, floor, sign)
}
