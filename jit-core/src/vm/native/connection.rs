//! The connection to a real runtime.

use jit_ee::JitInfo;

/// The runtime's `ICorJitInfo` for one compile. While this exists, that compile is in progress.
pub struct NativeVm {
    pub(super) info: JitInfo,
}

impl NativeVm {
    /// # Safety
    /// `info` belongs to a compile that is in progress for as long as the result lives, and every
    /// handle and struct that is passed to the result came out of it.
    pub unsafe fn new(info: JitInfo) -> NativeVm {
        NativeVm { info }
    }
}

/// The callback of the runtime's error traps.
///
/// # Safety
/// `work` points to a `&mut dyn FnMut()` that nothing else uses meanwhile.
pub(super) unsafe extern "C-unwind" fn run_trapped(work: *mut std::ffi::c_void) {
    // SAFETY: the runtime passes back the pointer that it was given, which is such a one.
    unsafe { (*work.cast::<&mut dyn FnMut()>())() }
}
