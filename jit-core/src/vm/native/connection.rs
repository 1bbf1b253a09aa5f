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
