//! Which opcode or condition code does what an operation of the IR does.

use super::encode::{self as op, Alu, Imm, Opcode};
use super::inst::Cc;
use crate::ir::{Binary, Cond};

pub fn alu(op: Binary) -> Option<Alu> {
    match op {
        Binary::Add | Binary::CheckedAdd | Binary::CheckedUAdd => Some(Alu::Add),
        Binary::Sub | Binary::CheckedSub | Binary::CheckedUSub => Some(Alu::Sub),
        Binary::And => Some(Alu::And),
        Binary::Or => Some(Alu::Or),
        Binary::Xor => Some(Alu::Xor),
        _ => None,
    }
}

pub fn integer_cc(cond: Cond, force_unsigned: bool) -> Cc {
    match (cond, force_unsigned) {
        (Cond::Eq, _) => Cc::E,
        (Cond::Ne, _) => Cc::NE,
        (Cond::ULt, _) | (Cond::Lt, true) => Cc::B,
        (Cond::ULe, _) | (Cond::Le, true) => Cc::BE,
        (Cond::UGt, _) | (Cond::Gt, true) => Cc::A,
        (Cond::UGe, _) | (Cond::Ge, true) => Cc::AE,
        (Cond::Lt, false) => Cc::L,
        (Cond::Le, false) => Cc::LE,
        (Cond::Gt, false) => Cc::G,
        (Cond::Ge, false) => Cc::GE,
    }
}

/// Extends the low `bits` of its operand.
pub fn extension(bits: u8, signed: bool, wide: bool) -> Opcode {
    match (bits, signed) {
        (8, true) => op::MOVSX_8.wide(wide),
        (8, false) => op::MOVZX_8,
        (16, true) => op::MOVSX_16.wide(wide),
        (16, false) => op::MOVZX_16,
        (_, true) => op::MOVSXD,
        (_, false) => op::MOV,
    }
}

/// What a shift or a rotation has in the ModRM byte's register field.
pub fn shift(op: Binary) -> u8 {
    match op {
        Binary::RotateLeft => 0,
        Binary::RotateRight => 1,
        Binary::Shl => 4,
        Binary::UShr => 5,
        _ => 7,
    }
}

/// The immediate that stores `size` bytes of a constant, if there is one.
pub fn stored_immediate(bits: i64, size: u32) -> Option<Imm> {
    let value = match size {
        ..=4 => bits as i32,
        8 => i32::try_from(bits).ok()?,
        _ => return None,
    };
    Some(Imm::sized(value, size))
}
