//! The exports that make jit-core a library which the runtime can load.

use std::ffi::c_char;

use jit_core::arena::Arena;
use jit_core::boundary;
use jit_ee::{JitCompiler, JitHost};

#[global_allocator]
static ALLOCATOR: Arena = Arena;

/// # Safety
/// `host` is a live .NET 10 host.
#[unsafe(export_name = "jitStartup")]
pub unsafe extern "C-unwind" fn jit_startup(host: *const JitHost) {
    // SAFETY: the runtime calls this export with its own host, which lives as long as the process.
    unsafe { boundary::startup(host) }
}

#[unsafe(export_name = "getJit")]
pub extern "C-unwind" fn get_jit() -> *const JitCompiler {
    &boundary::COMPILER
}

/// Says that this library is jit-core, and which version. It needs no `jitStartup`.
#[unsafe(export_name = "jitCoreDescription")]
pub extern "C" fn description() -> *const c_char {
    concat!("jit-core ", env!("CARGO_PKG_VERSION"), "\0")
        .as_ptr()
        .cast()
}

/// The names that `JitSkipPasses` takes, separated by `;`. It needs no `jitStartup`.
#[unsafe(export_name = "jitCoreOptionalPasses")]
pub extern "C" fn optional_passes() -> *const c_char {
    boundary::optional_passes().as_ptr()
}
