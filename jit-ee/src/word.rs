//! Arguments and results as they travel in registers.
//!
//! In the table, every parameter and result is at most one machine word and none is floating-point, so any call
//! can be made or received as [`RawCall`]. A narrow value carries garbage above its width.

use crate::constants::Enumeration;
use crate::handles::*;
use std::ffi::c_void;

/// The most that a call of the table takes after `this`.
pub const ARGUMENTS: usize = 7;
pub type Args = [u64; ARGUMENTS];

pub const WIDE_WORDS: usize = 15;
pub const WIDE_FLOATS: usize = 8;

/// The arguments of a call that is not in the table: its integer registers and stack words, and its
/// floating-point registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct WideArgs {
    pub words: [u64; WIDE_WORDS],
    pub floats: [f64; WIDE_FLOATS],
    /// Whether the result travels in a floating-point register. It is handled as its bits.
    pub returns_float: bool,
}

impl WideArgs {
    pub fn narrow(&self) -> &Args {
        self.words.first_chunk().expect("there are more words")
    }
}

#[rustfmt::skip]
pub(crate) type WideCall<R> = unsafe extern "C-unwind" fn(
    *mut c_void,
    u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64,
    f64, f64, f64, f64, f64, f64, f64, f64,
) -> R;

/// Any slot of `ICorJitInfo`.
pub type RawCall =
    unsafe extern "C-unwind" fn(*mut c_void, u64, u64, u64, u64, u64, u64, u64) -> u64;

/// The callback of `runWithErrorTrap`.
pub type TrapFn = unsafe extern "C-unwind" fn(parameter: *mut c_void);

/// A parameter or result, as it travels in a register.
pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! integer_word {
    ($name:ident($repr:ty)) => {
        impl Word for $name {
            fn to_word(self) -> u64 {
                self.0 as u64
            }
            fn from_word(word: u64) -> Self {
                Self(word as $repr)
            }
        }
    };
}

impl<T: Enumeration> Word for T {
    fn to_word(self) -> u64 {
        self.number().into()
    }
    fn from_word(word: u64) -> Self {
        Self::from_number(word as u32)
    }
}

macro_rules! cast_word {
    ($([$($generic:ident)?] $ty:ty),*) => {$(
        impl<$($generic)?> Word for $ty {
            fn to_word(self) -> u64 {
                self as u64
            }
            fn from_word(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}
cast_word!([] u8, [] u64, [] u16, [] u32, [] i32, [] usize, [T] *const T, [T] *mut T);

integer_word!(ClassHandle(u64));
integer_word!(MethodHandle(u64));
integer_word!(FieldHandle(u64));
integer_word!(ModuleHandle(u64));
integer_word!(ObjectHandle(u64));
integer_word!(ContextHandle(u64));
integer_word!(ArgList(u64));
integer_word!(Address(u64));

impl Word for bool {
    fn to_word(self) -> u64 {
        self.into()
    }
    fn from_word(word: u64) -> Self {
        word as u8 != 0
    }
}

impl Word for () {
    fn to_word(self) -> u64 {
        0
    }
    fn from_word(_: u64) {}
}

impl Word for TrapFn {
    fn to_word(self) -> u64 {
        self as usize as u64
    }
    fn from_word(_: u64) -> Self {
        unreachable!("no call returns a function")
    }
}

/// Pads a call's arguments to the full count.
#[inline]
pub fn args(words: &[u64]) -> Args {
    std::array::from_fn(|i| words.get(i).copied().unwrap_or(0))
}
