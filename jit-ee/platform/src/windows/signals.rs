//! Ctrl-C, Ctrl-Break and the closing of the console, which spmi must outlive in order to save.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signal(Kind);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Interrupt,
    Kill,
}

impl Signal {
    pub const KILL: Signal = Signal(Kind::Kill);
}

static TO_FORWARD: AtomicBool = AtomicBool::new(false);
static ARRIVED: AtomicU32 = AtomicU32::new(0);

/// Runs on a thread of its own.
extern "system" fn on_event(event: u32) -> i32 {
    ARRIVED.fetch_add(1, Ordering::Relaxed);
    if event == CTRL_C_EVENT {
        TO_FORWARD.store(true, Ordering::Relaxed);
    } else if event != CTRL_BREAK_EVENT {
        // The console is closing. The process ends when this returns, or after five seconds.
        std::thread::sleep(Duration::MAX);
    }
    1
}

pub struct Interrupts(());

impl Interrupts {
    pub fn catch() -> Interrupts {
        ARRIVED.store(0, Ordering::Relaxed);
        // SAFETY: the handler has the type that is asked for.
        unsafe { SetConsoleCtrlHandler(Some(on_event), 1) };
        Interrupts(())
    }

    pub fn has_arrived(&self) -> bool {
        interrupt_count() > 0
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        // SAFETY: this is the handler that was added.
        unsafe { SetConsoleCtrlHandler(Some(on_event), 0) };
    }
}

pub fn interrupt_count() -> u32 {
    ARRIVED.load(Ordering::Relaxed)
}

/// Ctrl-C, which does not reach a command in a process group of its own.
pub fn take_unshared_interrupt() -> Option<Signal> {
    TO_FORWARD
        .swap(false, Ordering::Relaxed)
        .then_some(Signal(Kind::Interrupt))
}
