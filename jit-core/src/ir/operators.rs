//! The operators of arithmetic and of comparisons.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Integer or float.
    Neg,
    Not,
    /// Extends the low `bits` (8, 16 or 32) of an integer of either size to the result type.
    Extend {
        bits: u8,
        signed: bool,
    },
    /// The low half of a 64-bit integer or pointer.
    Truncate,
    /// The same bits, seen differently by the collector. Keeps its place among instructions with
    /// effects.
    Retype,
    /// The same bits in the other register file: `I32` and `F32`, `I64` and `F64`.
    Bitcast,
    /// From an integer of either size to a float of either size, with one rounding.
    IntToFloat {
        signed: bool,
    },
    /// Towards zero and saturating, with NaN giving 0.
    FloatToInt {
        signed: bool,
    },
    /// `F32` to `F64`, or back.
    FloatResize,
    Sqrt,
    /// Of a float.
    Abs,
    /// The four roundings are made on x64 only with `sse42`.
    Floor,
    Ceiling,
    RoundToZero,
    RoundToEven,
    ByteSwap,
    /// The three counts have their operand's type, and are defined for 0. On x64 `PopCount` needs
    /// `sse42`, and the other two `avx2`.
    PopCount,
    LeadingZeros,
    TrailingZeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `Add`, `Sub` and `Mul` take integers or floats.
    Add,
    Sub,
    Mul,
    FloatDiv,
    /// The integer divisions throw on a zero divisor, and the signed ones on `MIN / -1`.
    Div,
    Rem,
    UDiv,
    URem,
    /// The upper half of the double-width product.
    MulHigh,
    UMulHigh,
    And,
    Or,
    Xor,
    /// Shift and rotate counts are `I32`, taken modulo the width.
    Shl,
    Shr,
    UShr,
    RotateLeft,
    RotateRight,
    /// These throw `OverflowException` if the signed, or unsigned, result does not fit.
    CheckedAdd,
    CheckedSub,
    CheckedMul,
    CheckedUAdd,
    CheckedUSub,
    CheckedUMul,
}

impl Binary {
    pub fn can_throw(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Div | Rem
                | UDiv
                | URem
                | CheckedAdd
                | CheckedSub
                | CheckedMul
                | CheckedUAdd
                | CheckedUSub
                | CheckedUMul
        )
    }

    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Add | Mul
                | MulHigh
                | UMulHigh
                | And
                | Or
                | Xor
                | CheckedAdd
                | CheckedMul
                | CheckedUAdd
                | CheckedUMul
        )
    }

    pub fn is_shift(self) -> bool {
        matches!(
            self,
            Binary::Shl | Binary::Shr | Binary::UShr | Binary::RotateLeft | Binary::RotateRight
        )
    }
}

/// A comparison. As in IL, `U` means unsigned for integers and "or unordered" for floats; `Ne` also
/// holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    ULt,
    ULe,
    UGt,
    UGe,
}

impl Cond {
    /// The condition that holds exactly when this one does not.
    pub fn negate(self, float: bool) -> Cond {
        use Cond::*;
        let (for_integers, for_floats) = match self {
            Eq => (Ne, Ne),
            Ne => (Eq, Eq),
            Lt => (Ge, UGe),
            Le => (Gt, UGt),
            Gt => (Le, ULe),
            Ge => (Lt, ULt),
            ULt => (UGe, Ge),
            ULe => (UGt, Gt),
            UGt => (ULe, Le),
            UGe => (ULt, Lt),
        };
        if float { for_floats } else { for_integers }
    }

    /// The same condition with its operands exchanged.
    pub fn swap(self) -> Cond {
        use Cond::*;
        match self {
            Eq | Ne => self,
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            ULt => UGt,
            ULe => UGe,
            UGt => ULt,
            UGe => ULe,
        }
    }
}
