//! The table of calls, and the caller's side of it.
//!
//! Every parameter and result is at most one machine word and none is floating-point, so any call
//! can be made or received as [`RawCall`]. A narrow value carries garbage above its width.

use crate::record::{Codec, Irregular, Param, Value};
use crate::*;
use std::ffi::c_void;

/// The arguments of a call after `this`.
pub type Args = [u64; 7];

/// Any slot of `ICorJitInfo`.
pub type RawCall =
    unsafe extern "C-unwind" fn(*mut c_void, u64, u64, u64, u64, u64, u64, u64) -> u64;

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
        self.spec()
            .variant
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .trim_end_matches('_')
    }

    pub fn class(self) -> Class {
        self.spec().class
    }

    /// The position in a version's vtable, if that version has the call in this form.
    pub fn slot(self, version: Version) -> Option<usize> {
        self.spec().slots[version as usize].map(usize::from)
    }
}

/// A pointer to an `ICorJitInfo` object. Its typed methods use the slots of .NET 10.
///
/// # Safety of the methods
/// The object must be that of a compile in progress, and pointers must be valid as the call
/// requires. Any call may unwind, with a C++ exception from the runtime or a panic from a replayer.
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

/// Lets an enumeration travel in a register and in a record.
macro_rules! enumeration_word {
    ($name:ident($repr:ty)) => {
        $crate::calls::integer_word!($name($repr));
        $crate::record::scalar!($name, |value, codec| Self(
            codec.number((value.0 as u32).into()) as $repr
        ));
    };
}
pub(crate) use enumeration_word;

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

/// Runs one step of recording for a row: by its named rule, or parameter by parameter. Only
/// questions have steps.
macro_rules! step {
    ($step:tt Fact $($row:tt)*) => { step!($step $($row)*) };
    ($step:tt State $($row:tt)*) => { step!($step $($row)*) };
    ($step:tt $class:ident $($row:tt)*) => { unreachable!("only questions are recorded") };
    ((put $args:ident $key:ident) [$rule:ty] $($row:tt)*) => { <$rule>::put($args, $key) };
    ((clear $args:ident) [$rule:ty] $($row:tt)*) => { <$rule>::clear($args) };
    ((transfer $args:ident $result:ident $codec:ident) [$rule:ty] $($row:tt)*) => {
        <$rule>::transfer($args, $result, $codec)
    };
    ((put $args:ident $key:ident) [] ($($param:ident: $ty:ty),*) $($ret:ty)?) => {{
        let [$($param,)* ..] = *$args;
        $(Param::put(<$ty>::from_word($param), $key);)*
    }};
    ((clear $args:ident) [] ($($param:ident: $ty:ty),*) $($ret:ty)?) => {{
        let [$($param,)* ..] = *$args;
        $(Param::clear(<$ty>::from_word($param));)*
    }};
    ((transfer $args:ident $result:ident $codec:ident) [] ($($param:ident: $ty:ty),*) $($ret:ty)?) => {{
        let [$($param,)* ..] = *$args;
        let mut result: ($($ret)?) = Word::from_word($result);
        Value::transfer(&mut result, $codec);
        $(Param::transfer(<$ty>::from_word($param), $codec);)*
        result.to_word()
    }};
}

/// The callee's side of `ICorJitInfo`: one function for every call.
pub trait Callee {
    /// # Safety
    /// `this` is the object that the vtable belongs to, and `args` are valid as `call` requires.
    unsafe fn receive(this: *mut c_void, call: Call, args: &Args) -> u64;
}

/// Builds the vtable of an `ICorJitInfo` whose calls all arrive at `T`.
pub fn vtable<T: Callee>(version: Version) -> Vec<RawCall> {
    let mut slots: Vec<_> = Call::all()
        .filter_map(|call| Some((call.slot(version)?, call.thunk::<T>())))
        .collect();
    slots.sort_by_key(|&(slot, _)| slot);
    slots.into_iter().map(|(_, thunk)| thunk).collect()
}

/// A slot takes every possible argument. Those that the caller did not pass are stale registers and
/// stack words.
unsafe extern "C-unwind" fn thunk<T: Callee, const TAG: u8>(
    this: *mut c_void,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    g: u64,
) -> u64 {
    // SAFETY: the JIT called this slot of `this`.
    unsafe {
        T::receive(
            this,
            table::SPECS[TAG as usize].call,
            &[a, b, c, d, e, f, g],
        )
    }
}

macro_rules! calls {
    ($($tag:literal $class:ident [$net8:tt $net9:tt $net10:tt] $call:ident
        $method:ident($($param:ident: $ty:ty),*) $(-> $ret:ty)? $(= $rule:ty)?;)*) => {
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

        #[allow(unused_parens, clippy::let_unit_value)]
        impl Call {
            /// Appends the question's key: the tag, and the arguments that decide the answer.
            ///
            /// # Safety
            /// The call is a question, and `args` are valid as it requires.
            pub unsafe fn put_question(self, args: &Args, key: &mut Vec<u8>) {
                key.push(self as u8);
                // SAFETY: the caller's promise.
                unsafe {
                    match self {
                        $(Call::$call => step!((put args key) $class [$($rule)?] ($($param: $ty),*) $($ret)?),)*
                    }
                }
            }

            /// Zeroes what the runtime is about to fill in.
            ///
            /// # Safety
            /// As for [`Call::put_question`].
            pub unsafe fn clear_answer(self, args: &Args) {
                // SAFETY: the caller's promise.
                unsafe {
                    match self {
                        $(Call::$call => step!((clear args) $class [$($rule)?] ($($param: $ty),*) $($ret)?),)*
                    }
                }
            }

            /// Saves or restores the result, then each output parameter. Returns the result.
            ///
            /// # Safety
            /// As for [`Call::put_question`]; when saving, the runtime has just answered.
            pub unsafe fn transfer_answer<C: Codec>(self, args: &Args, result: u64, codec: &mut C) -> u64 {
                // SAFETY: the caller's promise.
                unsafe {
                    match self {
                        $(Call::$call => {
                            step!((transfer args result codec) $class [$($rule)?] ($($param: $ty),*) $($ret)?)
                        })*
                    }
                }
            }

            pub(super) fn thunk<T: Callee>(self) -> RawCall {
                match self {
                    $(Call::$call => thunk::<T, $tag>,)*
                }
            }
        }

        impl JitInfo {
            $(typed_method!($net10 $call $method($($param: $ty),*) $($ret)?);)*
        }
    };
}

mod table;
pub use table::Call;
