//! The caller's side of `ICorJitInfo`.

use crate::word::{Args, RawCall, WideArgs, WideCall};
use std::ffi::c_void;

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

    /// Calls a slot that is not in the table.
    ///
    /// # Safety
    /// As for [`JitInfo::call_slot`].
    pub unsafe fn call_wide(self, slot: usize, args: &WideArgs) -> u64 {
        // SAFETY: the result is taken from the kind of register that the slot returns it in.
        unsafe {
            match args.returns_float {
                true => self.call_for::<f64>(slot, args).to_bits(),
                false => self.call_for(slot, args),
            }
        }
    }

    #[rustfmt::skip]
    unsafe fn call_for<R>(self, slot: usize, args: &WideArgs) -> R {
        let [w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14] = args.words;
        let [f0, f1, f2, f3, f4, f5, f6, f7] = args.floats;
        // SAFETY: the object starts with its vtable; a callee ignores arguments beyond its own.
        unsafe {
            (*(*self.0.cast::<*const WideCall<R>>()).add(slot))(
                self.0,
                w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14,
                f0, f1, f2, f3, f4, f5, f6, f7,
            )
        }
    }
}
