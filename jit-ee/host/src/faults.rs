//! Panics on request, so that tests can show that a program outlives a bug in the recorder.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// How often the chosen point is passed before it fails, so that there is something to save.
const PASSES: u32 = 50;

/// In a development build, panics if `SPMI_PANIC_AT` names this point.
#[inline]
pub fn fault_point(name: impl FnOnce() -> &'static str) {
    static CHOSEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("SPMI_PANIC_AT").ok());
    static PASSED: AtomicU32 = AtomicU32::new(0);
    if cfg!(debug_assertions) && CHOSEN.as_ref().is_some_and(|chosen| chosen == name()) {
        assert!(
            PASSED.fetch_add(1, Ordering::Relaxed) < PASSES,
            "SPMI_PANIC_AT asked for this"
        );
    }
}
