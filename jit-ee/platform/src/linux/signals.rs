//! Ctrl-C and requests to end, which spmi must outlive in order to save.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

/// A request that can be passed on to other processes.
#[derive(Clone, Copy)]
pub struct Signal(pub(super) c_int);

impl Signal {
    /// Asks a process to end.
    pub(super) const TERMINATE: Signal = Signal(libc::SIGTERM);
    pub const KILL: Signal = Signal(libc::SIGKILL);
}

/// The signal that was sent to this process alone and is yet to be passed on, or 0.
static TO_FORWARD: AtomicI32 = AtomicI32::new(0);
static ARRIVED: AtomicU32 = AtomicU32::new(0);

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // Past a limit on the size of files, the write fails as on a full disk.
    if signal == libc::SIGXFSZ {
        return;
    }
    ARRIVED.fetch_add(1, Ordering::Relaxed);
    // SAFETY: with `SA_SIGINFO` the kernel passes a valid `siginfo_t`.
    let is_from_terminal = unsafe { (*info).si_code } == libc::SI_KERNEL;
    // What comes from the terminal has reached the command too.
    if !is_from_terminal {
        TO_FORWARD.store(signal, Ordering::Relaxed);
    }
}

/// Gives the action that was there. A signal that was ignored, as under `nohup`, stays so.
fn install(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeroes is a `sigaction`, and the handler touches only atomics.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old);
        if old.sa_sigaction != libc::SIG_IGN {
            let mut new: libc::sigaction = std::mem::zeroed();
            new.sa_sigaction = on_signal as *const () as usize;
            new.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &new, std::ptr::null_mut());
        }
        old
    }
}

/// Keeps this process alive through Ctrl-C. Dropping it restores the old handlers.
pub struct Interrupts(Vec<(c_int, libc::sigaction)>);

impl Interrupts {
    pub fn catch() -> Interrupts {
        ARRIVED.store(0, Ordering::Relaxed);
        let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ];
        Interrupts(signals.map(|signal| (signal, install(signal))).to_vec())
    }

    pub fn has_arrived(&self) -> bool {
        interrupt_count() > 0
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        for (signal, old) in &self.0 {
            // SAFETY: this is the action that the kernel reported before.
            unsafe { libc::sigaction(*signal, old, std::ptr::null_mut()) };
        }
    }
}

/// How many have arrived since [`Interrupts::catch`].
pub fn interrupt_count() -> u32 {
    ARRIVED.load(Ordering::Relaxed)
}

/// The last interrupt that came to this process alone, once.
pub fn take_unshared_interrupt() -> Option<Signal> {
    let signal = TO_FORWARD.swap(0, Ordering::Relaxed);
    (signal != 0).then_some(Signal(signal))
}
