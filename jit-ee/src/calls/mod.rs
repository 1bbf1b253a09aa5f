//! The table of calls, and the caller's side of it.
//!
//! Every parameter and result is at most one machine word and none is floating-point, so any call can be made or
//! received as [`RawCall`]. A narrow value carries garbage above its width.

use crate::*;
use std::ffi::c_void;

/// The arguments of a call after `this`.
pub type Args = [u64; 7];

/// Any slot of `ICorJitInfo`.
pub type RawCall = unsafe extern "C-unwind" fn(*mut c_void, u64, u64, u64, u64, u64, u64, u64) -> u64;

/// The callback of `runWithErrorTrap`.
pub type TrapFn = unsafe extern "C-unwind" fn(parameter: *mut c_void);

/// How a call behaves, which decides how it is recorded and replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The answer holds for the life of the process.
    Fact,
    /// The answer may change, or belongs to one compile.
    State,
    /// Tells the runtime something. Never misses, never unwinds.
    Notice,
    /// Hands over part of the result.
    Output,
    /// Has no single right answer: the host serves it.
    Computed,
}

/// One row of the table.
pub struct CallSpec {
    pub call: Call,
    pub class: Class,
    slots: [Option<u8>; Version::ALL.len()],
    variant: &'static str,
}

impl Call {
    pub fn spec(self) -> &'static CallSpec {
        &table::SPECS[self as usize]
    }

    pub fn from_tag(tag: u8) -> Option<Call> {
        table::SPECS.get(usize::from(tag)).map(|spec| spec.call)
    }

    pub fn all() -> impl Iterator<Item = Call> {
        table::SPECS.iter().map(|spec| spec.call)
    }

    /// CoreCLR's name for the call.
    pub fn name(self) -> &'static str {
        self.spec().variant.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_')
    }

    /// The position in a version's vtable, if that version has the call in this form.
    pub fn slot(self, version: Version) -> Option<usize> {
        self.spec().slots[version as usize].map(usize::from)
    }
}

/// A pointer to an `ICorJitInfo` object. Its typed methods use the slots of .NET 10.
///
/// # Safety of the methods
/// The object must be that of a compile in progress, and pointers must be valid as the call requires. Any call may
/// unwind, with a C++ exception from the runtime or a panic from a replayer.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct JitInfo(pub *mut c_void);

impl JitInfo {
    /// Calls a slot with untyped arguments.
    ///
    /// # Safety
    /// As for the typed methods; `args` must suit the slot.
    #[inline]
    pub unsafe fn call_slot(self, slot: usize, args: &Args) -> u64 {
        let [a, b, c, d, e, f, g] = *args;
        // SAFETY: the object starts with its vtable; a callee ignores arguments beyond its own.
        unsafe { (*(*self.0.cast::<*const RawCall>()).add(slot))(self.0, a, b, c, d, e, f, g) }
    }
}

/// A parameter or result, as it travels in a register.
pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! integer_word {
    ($name:ident($repr:ty)) => {
        impl $crate::calls::Word for $name {
            fn to_word(self) -> u64 {
                self.0 as u64
            }
            fn from_word(word: u64) -> Self {
                Self(word as $repr)
            }
        }
    };
}
pub(crate) use integer_word;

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
cast_word!([] u16, [] u32, [] i32, [] usize, [T] *const T, [T] *mut T);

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

macro_rules! slot {
    (_) => {
        None
    };
    ($slot:literal) => {
        Some($slot)
    };
}

macro_rules! typed_method {
    (_ $($rest:tt)*) => {};
    ($slot:literal $call:ident $method:ident($($param:ident: $ty:ty),*) $($ret:ty)?) => {
        #[doc = concat!("`", stringify!($call), "`\n\n# Safety\nSee [`JitInfo`].")]
        #[inline]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $method(self, $($param: $ty),*) $(-> $ret)? {
            // SAFETY: the caller's promise; the slot and the signature come from the same row.
            Word::from_word(unsafe { self.call_slot($slot, &args(&[$($param.to_word()),*])) })
        }
    };
}

macro_rules! calls {
    ($($tag:literal $class:ident [$net8:tt $net9:tt $net10:tt] $call:ident
        $method:ident($($param:ident: $ty:ty),*) $(-> $ret:ty)?;)*) => {
        /// A call, spelled as in CoreCLR. The discriminant is its tag.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Call {
            $($call = $tag,)*
        }

        pub(super) static SPECS: &[CallSpec] = &[$(CallSpec {
            call: Call::$call,
            class: Class::$class,
            slots: [slot!($net8), slot!($net9), slot!($net10)],
            variant: stringify!($call),
        },)*];

        impl JitInfo {
            $(typed_method!($net10 $call $method($($param: $ty),*) $($ret)?);)*
        }
    };
}

mod table;
pub use table::Call;
