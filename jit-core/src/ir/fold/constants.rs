//! Operations on constants, exactly as the machine would do them. Nothing that would throw is
//! evaluated.

use crate::ir::operators::{Binary, Cond, Unary};
use crate::types::Ty;

fn unsigned(ty: Ty, bits: i64) -> u64 {
    if ty == Ty::I32 {
        u64::from(bits as u32)
    } else {
        bits as u64
    }
}

fn float(ty: Ty, bits: i64) -> f64 {
    if ty == Ty::F32 {
        f32::from_bits(bits as u32).into()
    } else {
        f64::from_bits(bits as u64)
    }
}

/// The payload of a NaN is left to the machine.
fn float_bits(ty: Ty, value: f64) -> Option<i64> {
    (!value.is_nan()).then(|| {
        if ty == Ty::F32 {
            (value as f32).to_bits().into()
        } else {
            value.to_bits() as i64
        }
    })
}

pub fn unary(op: Unary, from: Ty, to: Ty, x: i64) -> Option<i64> {
    let width = 8 * from.size();
    Some(match op {
        Unary::Neg if from.is_float() => x ^ 1 << (width - 1),
        Unary::Abs => x & !(1 << (width - 1)),
        Unary::Neg => x.wrapping_neg(),
        Unary::Not => !x,
        Unary::Extend { bits, signed: true } => x << (64 - bits) >> (64 - bits),
        Unary::Extend {
            bits,
            signed: false,
        } => x & ((1 << bits) - 1),
        Unary::Truncate | Unary::Retype | Unary::Bitcast => x,
        Unary::IntToFloat { signed } => {
            let exact = if signed {
                i128::from(x)
            } else {
                unsigned(from, x).into()
            };
            if to == Ty::F32 {
                (exact as f32).to_bits().into()
            } else {
                (exact as f64).to_bits() as i64
            }
        }
        Unary::FloatToInt { signed } => match (to, signed) {
            (Ty::I32, true) => (float(from, x) as i32).into(),
            (Ty::I32, false) => (float(from, x) as u32).into(),
            (_, true) => float(from, x) as i64,
            (_, false) => float(from, x) as u64 as i64,
        },
        Unary::FloatResize => float_bits(to, float(from, x))?,
        Unary::Sqrt => float_bits(to, float(from, x).sqrt())?,
        Unary::Floor => float_bits(to, float(from, x).floor())?,
        Unary::Ceiling => float_bits(to, float(from, x).ceil())?,
        Unary::RoundToZero => float_bits(to, float(from, x).trunc())?,
        Unary::RoundToEven => float_bits(to, float(from, x).round_ties_even())?,
        Unary::ByteSwap => x.swap_bytes() >> (64 - width),
        Unary::PopCount => unsigned(from, x).count_ones().into(),
        Unary::LeadingZeros => (unsigned(from, x).leading_zeros() - (64 - width)).into(),
        Unary::TrailingZeros => x.trailing_zeros().min(width).into(),
    })
}

pub fn binary(op: Binary, ty: Ty, x: i64, y: i64) -> Option<i64> {
    if ty.is_float() {
        // A double holds these results of floats closely enough that rounding twice gives what
        // rounding once does.
        let x = float(ty, x);
        let y = float(ty, y);
        return match op {
            Binary::Add => float_bits(ty, x + y),
            Binary::Sub => float_bits(ty, x - y),
            Binary::Mul => float_bits(ty, x * y),
            _ => float_bits(ty, x / y),
        };
    }
    let width = 8 * ty.size();
    let count = y as u32 % width;
    let sx = i128::from(x);
    let sy = i128::from(y);
    let ux = u128::from(unsigned(ty, x));
    let uy = u128::from(unsigned(ty, y));
    let fits = |exact: i128| (exact >> (width - 1) == exact >> 127).then_some(exact as i64);
    let fits_unsigned = |exact: u128| (exact >> width == 0).then_some(exact as i64);
    Some(match op {
        Binary::Add => x.wrapping_add(y),
        Binary::Sub => x.wrapping_sub(y),
        Binary::Mul => x.wrapping_mul(y),
        Binary::FloatDiv => return None,
        Binary::Div => fits(sx.checked_div(sy)?)?,
        Binary::Rem => fits(sx.checked_div(sy)?).map(|_| sx % sy)? as i64,
        Binary::UDiv => ux.checked_div(uy)? as i64,
        Binary::URem => ux.checked_rem(uy)? as i64,
        Binary::MulHigh => ((sx * sy) >> width) as i64,
        Binary::UMulHigh => ((ux * uy) >> width) as i64,
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x << count,
        Binary::Shr => x >> count,
        Binary::UShr => (ux >> count) as i64,
        Binary::RotateLeft => (ux << count | ux >> (width - count)) as i64,
        Binary::RotateRight => (ux >> count | ux << (width - count)) as i64,
        Binary::CheckedAdd => fits(sx + sy)?,
        Binary::CheckedSub => fits(sx - sy)?,
        Binary::CheckedMul => fits(sx * sy)?,
        Binary::CheckedUAdd => fits_unsigned(ux + uy)?,
        Binary::CheckedUSub => fits_unsigned(ux.checked_sub(uy)?)?,
        Binary::CheckedUMul => fits_unsigned(ux * uy)?,
    })
}

pub fn holds(cond: Cond, ty: Ty, x: i64, y: i64) -> bool {
    let order = match cond {
        _ if ty.is_float() => float(ty, x).partial_cmp(&float(ty, y)),
        Cond::ULt | Cond::ULe | Cond::UGt | Cond::UGe => {
            Some(unsigned(ty, x).cmp(&unsigned(ty, y)))
        }
        _ => Some(x.cmp(&y)),
    };
    let Some(order) = order else {
        return matches!(
            cond,
            Cond::Ne | Cond::ULt | Cond::ULe | Cond::UGt | Cond::UGe
        );
    };
    match cond {
        Cond::Eq => order.is_eq(),
        Cond::Ne => order.is_ne(),
        Cond::Lt | Cond::ULt => order.is_lt(),
        Cond::Le | Cond::ULe => order.is_le(),
        Cond::Gt | Cond::UGt => order.is_gt(),
        Cond::Ge | Cond::UGe => order.is_ge(),
    }
}
