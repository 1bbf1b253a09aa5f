//! IL's operators and primitive types in the IR's terms.

use jit_il::{Arithmetic, Comparison, Primitive};

use crate::ir::{Binary, Cond};
use crate::types::MemTy;

pub fn memory_type(primitive: Primitive) -> MemTy {
    match primitive {
        Primitive::I1 => MemTy::I8,
        Primitive::U1 => MemTy::U8,
        Primitive::I2 => MemTy::I16,
        Primitive::U2 => MemTy::U16,
        Primitive::I4 | Primitive::U4 => MemTy::I32,
        Primitive::I8 | Primitive::U8 => MemTy::I64,
        Primitive::R4 => MemTy::F32,
        Primitive::R8 => MemTy::F64,
        Primitive::Ref => MemTy::Ref,
    }
}

pub fn cond_of(comparison: Comparison) -> Cond {
    match comparison {
        Comparison::Eq => Cond::Eq,
        Comparison::Ge => Cond::Ge,
        Comparison::Gt => Cond::Gt,
        Comparison::Le => Cond::Le,
        Comparison::Lt => Cond::Lt,
        Comparison::NeUn => Cond::Ne,
        Comparison::GeUn => Cond::UGe,
        Comparison::GtUn => Cond::UGt,
        Comparison::LeUn => Cond::ULe,
        Comparison::LtUn => Cond::ULt,
    }
}

/// The operation, and whether it takes its operands as signed.
pub fn binary_of(op: Arithmetic) -> (Binary, bool) {
    match op {
        Arithmetic::Add => (Binary::Add, true),
        Arithmetic::Sub => (Binary::Sub, true),
        Arithmetic::Mul => (Binary::Mul, true),
        Arithmetic::Div => (Binary::Div, true),
        Arithmetic::DivUn => (Binary::UDiv, false),
        Arithmetic::Rem => (Binary::Rem, true),
        Arithmetic::RemUn => (Binary::URem, false),
        Arithmetic::And => (Binary::And, true),
        Arithmetic::Or => (Binary::Or, true),
        Arithmetic::Xor => (Binary::Xor, true),
        Arithmetic::Shl => (Binary::Shl, true),
        Arithmetic::Shr => (Binary::Shr, true),
        Arithmetic::ShrUn => (Binary::UShr, true),
        Arithmetic::AddOvf => (Binary::CheckedAdd, true),
        Arithmetic::AddOvfUn => (Binary::CheckedUAdd, false),
        Arithmetic::MulOvf => (Binary::CheckedMul, true),
        Arithmetic::MulOvfUn => (Binary::CheckedUMul, false),
        Arithmetic::SubOvf => (Binary::CheckedSub, true),
        Arithmetic::SubOvfUn => (Binary::CheckedUSub, false),
    }
}

/// The width in bits and the signedness of an integer type.
pub fn integer_shape(ty: Primitive) -> (u32, bool) {
    (
        8 * memory_type(ty).size(),
        matches!(
            ty,
            Primitive::I1 | Primitive::I2 | Primitive::I4 | Primitive::I8
        ),
    )
}
