//! The functions in a vtable for calls that differ from the table's, or are not in it.

use super::table::Callee;
use crate::word::{RawCall, WideArgs, WideCall};
use std::ffi::c_void;

/// The most slots that a learned interface can have.
pub const MAX_SLOTS: usize = 256;

/// The kind of register that a result travels in.
pub(crate) trait Register {
    const IS_FLOAT: bool;
    fn with_bits(bits: u64) -> Self;
}

impl Register for u64 {
    const IS_FLOAT: bool = false;
    fn with_bits(bits: u64) -> Self {
        bits
    }
}

impl Register for f64 {
    const IS_FLOAT: bool = true;
    fn with_bits(bits: u64) -> Self {
        f64::from_bits(bits)
    }
}

/// Takes every possible argument of a call that is known only by its slot.
#[rustfmt::skip]
#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn thunk<T: Callee, R: Register, const SLOT: usize>(
    this: *mut c_void,
    w0: u64, w1: u64, w2: u64, w3: u64, w4: u64, w5: u64, w6: u64, w7: u64,
    w8: u64, w9: u64, w10: u64, w11: u64, w12: u64, w13: u64, w14: u64,
    f0: f64, f1: f64, f2: f64, f3: f64, f4: f64, f5: f64, f6: f64, f7: f64,
) -> R {
    let args = WideArgs {
        words: [w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14],
        floats: [f0, f1, f2, f3, f4, f5, f6, f7],
        returns_float: R::IS_FLOAT,
    };
    // SAFETY: the JIT called this slot of `this`.
    R::with_bits(unsafe { T::receive_slot(this, SLOT, &args) })
}

macro_rules! thunks {
    ($($digit:literal)*) => { thunks!(@rows [$($digit)*] $($digit)*) };
    (@rows $columns:tt $($row:literal)*) => { [$(thunks!(@row $row $columns)),*] };
    (@row $row:literal [$($column:literal)*]) => { [$(thunk::<T, R, { 16 * $row + $column }>),*] };
}

#[allow(clippy::erasing_op, clippy::identity_op)]
pub(crate) fn slot_thunk<T: Callee, R: Register>(slot: usize) -> RawCall {
    let thunks: [[WideCall<R>; 16]; 16] = thunks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    // SAFETY: only the JIT calls it, with the arguments that its header declares.
    unsafe { std::mem::transmute::<WideCall<R>, RawCall>(thunks.as_flattened()[slot]) }
}
