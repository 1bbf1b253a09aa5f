//! The exports that make jit-core a library which the runtime can load.

use jit_core::boundary;
use jit_ee::{JitCompiler, JitHost};

/// # Safety
/// `host` is a live .NET 10 host.
#[unsafe(export_name = "jitStartup")]
pub unsafe extern "C-unwind" fn jit_startup(host: *const JitHost) {
    // SAFETY: the caller's promise.
    unsafe { boundary::startup(host) }
}

#[unsafe(export_name = "getJit")]
pub extern "C-unwind" fn get_jit() -> *const JitCompiler {
    &boundary::COMPILER
}
