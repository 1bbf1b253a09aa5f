//! The words of the text form, listed once for writing and for reading.

use crate::ir::call::{Argument, ByteRoutine, Effects, OtherClasses};
use crate::ir::contract::ContextKind;
use crate::ir::machine::Masking;
use crate::ir::op::{Atomic, Barrier, Fence, MemoryKind, Throw};
use crate::ir::operators::{Binary, Cond, Unary};
use crate::ir::region::RegionKind;
use crate::types::{MemTy, Ty};

pub trait Named: Copy {
    fn name(self) -> &'static str;
    fn from_name(name: &str) -> Option<Self>;
}

macro_rules! names {
    ($($ty:ident { $($variant:ident $({ $($fields:tt)* })? => $name:literal,)* })*) => {$(
        impl Named for $ty {
            fn name(self) -> &'static str {
                match self {
                    $($ty::$variant $({ $($fields)* })? => $name,)*
                    #[allow(unreachable_patterns, reason = "only `Extend` and `Fill` have values with no name")]
                    _ => "invalid",
                }
            }

            fn from_name(name: &str) -> Option<$ty> {
                match name {
                    $($name => Some($ty::$variant $({ $($fields)* })?),)*
                    _ => None,
                }
            }
        }
    )*};
}

names! {
    Masking {
        Blend => "blend",
        Inward => "inward",
        Outward => "outward",
        Load => "load",
        Store => "store",
    }
    Ty {
        Void => "void",
        I32 => "i32",
        I64 => "i64",
        F32 => "f32",
        F64 => "f64",
        Ref => "ref",
        Byref => "byref",
        V128 => "v128",
        V256 => "v256",
        V512 => "v512",
    }
    MemTy {
        I8 => "i8",
        U8 => "u8",
        I16 => "i16",
        U16 => "u16",
        I32 => "i32",
        I64 => "i64",
        F32 => "f32",
        F64 => "f64",
        Ref => "ref",
        Byref => "byref",
        V128 => "v128",
        V256 => "v256",
        V512 => "v512",
    }
    Unary {
        Neg => "neg",
        Not => "not",
        Truncate => "truncate",
        Retype => "retype",
        Bitcast => "bitcast",
        FloatResize => "float_resize",
        Sqrt => "sqrt",
        Abs => "abs",
        Floor => "floor",
        Ceiling => "ceiling",
        RoundToZero => "round_to_zero",
        RoundToEven => "round_to_even",
        ByteSwap => "byte_swap",
        PopCount => "pop_count",
        LeadingZeros => "leading_zeros",
        TrailingZeros => "trailing_zeros",
        Extend { bits: 8, signed: true } => "sext8",
        Extend { bits: 8, signed: false } => "zext8",
        Extend { bits: 16, signed: true } => "sext16",
        Extend { bits: 16, signed: false } => "zext16",
        Extend { bits: 32, signed: true } => "sext32",
        Extend { bits: 32, signed: false } => "zext32",
        IntToFloat { signed: true } => "int_to_float",
        IntToFloat { signed: false } => "uint_to_float",
        FloatToInt { signed: true } => "float_to_int",
        FloatToInt { signed: false } => "float_to_uint",
    }
    Binary {
        Add => "add",
        Sub => "sub",
        Mul => "mul",
        FloatDiv => "float_div",
        Div => "div",
        Rem => "rem",
        UDiv => "udiv",
        URem => "urem",
        MulHigh => "mul_high",
        UMulHigh => "umul_high",
        And => "and",
        Or => "or",
        Xor => "xor",
        Shl => "shl",
        Shr => "shr",
        UShr => "ushr",
        RotateLeft => "rotate_left",
        RotateRight => "rotate_right",
        CheckedAdd => "checked_add",
        CheckedSub => "checked_sub",
        CheckedMul => "checked_mul",
        CheckedUAdd => "checked_uadd",
        CheckedUSub => "checked_usub",
        CheckedUMul => "checked_umul",
    }
    Cond {
        Eq => "eq",
        Ne => "ne",
        Lt => "lt",
        Le => "le",
        Gt => "gt",
        Ge => "ge",
        ULt => "ult",
        ULe => "ule",
        UGt => "ugt",
        UGe => "uge",
    }
    Throw {
        IndexOutOfRange => "index_out_of_range",
        Overflow => "overflow",
        DivideByZero => "divide_by_zero",
        NullReference => "null_reference",
        ArgumentOutOfRange => "argument_out_of_range",
    }
    Atomic {
        Exchange => "exchange",
        Add => "add",
        CompareExchange => "compare_exchange",
    }
    Fence {
        Full => "full",
        Load => "load",
        Store => "store",
    }
    MemoryKind {
        Any => "any_memory",
        Field => "field",
        Element => "element",
        WholeElement => "whole_element",
        Static => "static",
    }
    Barrier {
        None => "no_barrier",
        Heap => "heap_barrier",
        Checked => "checked_barrier",
    }
    Effects {
        Any => "any_effect",
        Allocates => "allocates",
        AllocatesArray => "allocates_array",
        Pure => "pure",
        Checks => "checks",
        Initializes => "initializes",
    }
    Argument {
        This => "this",
        Scalar => "scalar",
        Struct => "struct",
        ReturnBuffer => "buffer",
        DispatchCell => "cell",
        NativeTarget => "target",
        NativeCookie => "cookie",
    }
    ByteRoutine {
        Move => "moves_bytes",
        Clear => "clears_bytes",
        Equal => "compares_bytes",
        Fill { element: 1 } => "fills_8",
        Fill { element: 2 } => "fills_16",
        Fill { element: 4 } => "fills_32",
        Fill { element: 8 } => "fills_64",
    }
    OtherClasses {
        MayPass => "may_pass",
        GiveNull => "give_null",
        Throw => "throw",
    }
    RegionKind {
        Try => "try",
        Handler => "handler",
        Filter => "filter",
    }
    ContextKind {
        This => "this",
        MethodDesc => "method_desc",
        MethodTable => "method_table",
    }
}
