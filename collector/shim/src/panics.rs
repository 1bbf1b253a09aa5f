//! A panic in the shim ends the shim's work in this process, and the program goes on.

use crate::request::Request;
use jit_ee::{Address, JitResult};
use jit_host::Jit;
use jit_platform::unwinding::catch_own_panic;
use spmi_store::spool::{Event, SpoolWriter};
use std::sync::OnceLock;

static FIRST_PANIC: OnceLock<String> = OnceLock::new();

/// Keeps a panic's message for `spmi`, and out of the program's standard error.
pub(crate) fn keep_quiet() {
    std::panic::set_hook(Box::new(|panic| {
        FIRST_PANIC.get_or_init(|| panic.to_string().replace('\n', " "));
    }));
}

/// Gives the result of `work`. After any panic, `original` compiles what is left.
///
/// # Safety
/// The compile is in progress.
pub(crate) unsafe fn guard(
    request: Request,
    original: Jit,
    spool: &SpoolWriter,
    work: impl FnOnce() -> JitResult,
) -> JitResult {
    // SAFETY: the runtime's method and its place for the entry point outlive the compile.
    unsafe {
        if FIRST_PANIC.get().is_none() {
            let method = request.root();
            *request.entry = Address::NULL;
            if let Ok(result) = catch_own_panic(work) {
                return result;
            }
            let message = FIRST_PANIC.get().map_or("", String::as_str);
            spool.stop(Event::Mistake(format!(
                "a bug in spmi ended its work in a process, which went on without it: {message}"
            )));
            if !(*request.entry).is_null() {
                return JitResult::OK;
            }
            method.restore(request.method);
        }
        request.compile_with(original)
    }
}
