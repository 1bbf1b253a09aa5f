//! The library that makes a replay worker of a self-contained single-file app, whose JIT no other
//! program can load.
//!
//! The app is started without its precompiled code, so its runtime must compile before any managed
//! code can run. That first compile never returns: it serves the replayer until the process ends.

use jit_ee::{Address, JitCompiler, JitInfo, JitResult, MethodInfo};
use jit_host::{Jit, single_file};
use jit_platform::linked_in;
use jit_platform::process::exit_at_once;
use std::sync::OnceLock;

jit_platform::stand_in_for_the_jit!(take_over);

static JIT: OnceLock<Jit> = OnceLock::new();

fn take_over() -> bool {
    if linked_in::runtime_version().is_none() {
        return false;
    }
    // SAFETY: the runtime has not started its JIT yet.
    let Some(jit) = (unsafe { single_file::take_over(serve) }) else {
        eprintln!(
            "its JIT has none of the interfaces {}",
            jit_host::supported_versions()
        );
        exit_at_once()
    };
    JIT.get_or_init(|| jit);
    true
}

unsafe extern "C-unwind" fn serve(
    _: *const JitCompiler,
    _: JitInfo,
    _: *mut MethodInfo,
    _: u32,
    _: *mut Address,
    _: *mut u32,
) -> JitResult {
    if let Err(error) = spmi_replayer::serve(JIT.get().copied()) {
        eprintln!("{error:#}");
    }
    exit_at_once()
}
