//! The caller's side of `ICorJitInfo`.

use crate::word::{Args, RawCall};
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
}
