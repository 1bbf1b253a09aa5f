//! Integer division by a constant, as multiplication (Granlund and Montgomery, "Division by
//! Invariant Integers using Multiplication").

use rustc_hash::FxHashSet;

use super::context::Context;
use crate::ir::{Binary, Block, Builder, Cond, Exit, Function, InstBuilder, Op, Value, bounds_of};
use crate::transform::Replacements;
use crate::types::Ty;

/// How many earlier quotients of a block a division may share, as `x / 10` and `x % 10` do.
const SHARED_QUOTIENTS: usize = 4;

/// What a quotient depends on.
#[derive(Clone, Copy, PartialEq)]
struct Division {
    dividend: Value,
    divisor: i64,
    signed: bool,
}

fn as_division(function: &Function, value: Value) -> Option<Division> {
    let signed = match function.op(value) {
        Op::Binary(Binary::Div | Binary::Rem) => true,
        Op::Binary(Binary::UDiv | Binary::URem) => false,
        _ => return None,
    };
    let divisor = function.as_const(function.arg(value, 1))?;
    (divisor >= 2).then(|| Division {
        dividend: function.arg(value, 0),
        divisor,
        signed,
    })
}

pub fn run(function: &mut Function, _: &mut Context) {
    let mut replacements = Replacements::default();
    let only_tested = remainders_only_tested(function);
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        let insts = &builder.function.blocks[block].insts;
        if insts
            .iter()
            .any(|&value| as_division(builder.function, value).is_some())
        {
            rewrite_block(builder, block, &only_tested, &mut replacements);
        }
    }
    replacements.apply(function);
}

/// The remainders of which it only matters whether they are 0.
fn remainders_only_tested(function: &Function) -> FxHashSet<Value> {
    let is_remainder =
        |&value: &Value| matches!(function.op(value), Op::Binary(Binary::Rem | Binary::URem));
    let mut remainders: FxHashSet<Value> = function.all_insts().filter(is_remainder).collect();
    if remainders.is_empty() {
        return remainders;
    }
    let mut note_uses = |cond: Option<Cond>, operands: &[Value]| {
        let tests_first =
            matches!(cond, Some(Cond::Eq | Cond::Ne)) && function.as_const(operands[1]) == Some(0);
        for operand in &operands[usize::from(tests_first)..] {
            remainders.remove(operand);
        }
    };
    for value in function.all_insts() {
        let cond = match function.op(value) {
            Op::Compare(cond) | Op::Select(cond) => Some(cond),
            _ => None,
        };
        note_uses(cond, &function.insts[value].args);
    }
    for end in function
        .layout
        .iter()
        .map(|&block| &function.blocks[block].end)
    {
        let cond = match end.exit {
            Exit::Branch(cond) => Some(cond),
            _ => None,
        };
        note_uses(cond, &end.args);
        for edge in &end.edges {
            note_uses(None, &edge.args);
        }
    }
    remainders
}

/// A value that is 0 just if the dividend is a multiple. Multiplying by the inverse of an odd divisor
/// maps its multiples, and only those, to the least numbers (section 9 of that paper).
fn misses_multiple(builder: &mut Builder, division: Division) -> Value {
    let x = division.dividend;
    let twos = division.divisor.trailing_zeros();
    let odd = division.divisor as u64 >> twos;
    if odd == 1 {
        return builder.binary_with(Binary::And, x, division.divisor - 1);
    }
    // Each of Newton's steps doubles the number of right bits, which starts at 3.
    let improve =
        |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
    let inverse = (0..5).fold(odd, improve);
    let ty = builder.ty(x);
    let all_ones = u64::MAX >> (64 - 8 * ty.size());
    let bias = if division.signed {
        (all_ones / 2 / odd) >> twos << twos
    } else {
        0
    };
    let limit = if division.signed {
        (2 * bias) >> twos
    } else {
        all_ones / division.divisor as u64
    };
    let product = builder.binary_with(Binary::Mul, x, inverse as i64);
    let biased = builder.binary_with(Binary::Add, product, bias as i64);
    let rotated = builder.binary_with(Binary::RotateRight, biased, twos.into());
    let limit = builder.constant(ty, limit as i64);
    let misses = builder.compare(Cond::UGt, rotated, limit);
    if ty == Ty::I32 {
        misses
    } else {
        builder.widen(misses, false)
    }
}

fn rewrite_block(
    builder: &mut Builder,
    block: Block,
    only_tested: &FxHashSet<Value>,
    replacements: &mut Replacements,
) {
    let mut quotients: Vec<(Division, Value)> = Vec::new();
    for value in builder.reopen(block) {
        let Some(mut division) = as_division(builder.function, value) else {
            builder.keep(value);
            continue;
        };
        builder.take_il_of(value);
        division.dividend = replacements.resolve(division.dividend);
        if only_tested.contains(&value) {
            replacements.insert(value, misses_multiple(builder, division));
            continue;
        }
        let Division {
            dividend,
            divisor,
            signed,
        } = division;
        let mut recent = quotients.iter().rev().take(SHARED_QUOTIENTS);
        let mut result = match recent.find(|(earlier, _)| *earlier == division) {
            Some(&(_, quotient)) => quotient,
            None if signed => signed_quotient(builder, dividend, divisor),
            None => unsigned_quotient(builder, dividend, divisor as u64),
        };
        quotients.push((division, result));
        if let Op::Binary(Binary::Rem | Binary::URem) = builder.function.op(value) {
            let product = builder.binary_with(Binary::Mul, result, divisor);
            result = builder.binary(Binary::Sub, dividend, product);
        }
        replacements.insert(value, result);
    }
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

fn unsigned_quotient(builder: &mut Builder, x: Value, divisor: u64) -> Value {
    let ty = builder.ty(x);
    let width = 8 * ty.size();
    let bounds = bounds_of(builder.function, x);
    let (multiplier, shift) = reciprocal(
        divisor,
        if bounds.low >= 0 { width - 1 } else { width },
        width,
    );
    let wide = builder.widen(x, false);
    let quotient = match (ty, multiplier >> width == 0) {
        (Ty::I32, true) => {
            let product = builder.binary_with(Binary::Mul, wide, multiplier as i64);
            builder.binary_with(Binary::UShr, product, shift.into())
        }
        (Ty::I32, false) => {
            builder.binary_with(Binary::UMulHigh, wide, reciprocal(divisor, 32, 64).0 as i64)
        }
        (_, true) => {
            let high = builder.binary_with(Binary::UMulHigh, x, multiplier as i64);
            builder.binary_with(Binary::UShr, high, (shift - 64).into())
        }
        // The multiplier has 65 bits: `x` is added for its top bit, in halves so that the sum fits.
        (_, false) => {
            let high = builder.binary_with(Binary::UMulHigh, x, multiplier as i64);
            let rest = builder.binary(Binary::Sub, x, high);
            let half = builder.binary_with(Binary::UShr, rest, 1);
            let sum = builder.binary(Binary::Add, half, high);
            builder.binary_with(Binary::UShr, sum, (shift - 65).into())
        }
    };
    if ty == Ty::I32 {
        builder.narrow(quotient)
    } else {
        quotient
    }
}

/// Rounds down, and then adds 1 for a negative `x`.
fn signed_quotient(builder: &mut Builder, x: Value, divisor: i64) -> Value {
    let ty = builder.ty(x);
    let width = 8 * ty.size();
    let sign = builder.binary_with(Binary::Shr, x, (width - 1).into());
    if divisor.count_ones() == 1 {
        let bias = builder.binary_with(
            Binary::UShr,
            if divisor == 2 { x } else { sign },
            (width - divisor.ilog2()).into(),
        );
        let biased = builder.binary(Binary::Add, x, bias);
        return builder.binary_with(Binary::Shr, biased, divisor.ilog2().into());
    }
    let (multiplier, shift) = reciprocal(divisor as u64, width - 1, width);
    let floor = if ty == Ty::I32 {
        let wide = builder.widen(x, true);
        let product = builder.binary_with(Binary::Mul, wide, multiplier as i64);
        let shifted = builder.binary_with(Binary::Shr, product, shift.into());
        builder.narrow(shifted)
    } else {
        let mut high = builder.binary_with(Binary::MulHigh, x, multiplier as i64);
        if multiplier >> 63 != 0 {
            high = builder.binary(Binary::Add, high, x);
        }
        builder.binary_with(Binary::Shr, high, (shift - 64).into())
    };
    builder.binary(Binary::Sub, floor, sign)
}
