//! The samples that have been taken and not yet read. A signal handler can add one: all is atomics.

use std::ptr;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Room for the samples of 256 busy cores between two calls of [`take_samples`].
const RING_SLOTS: usize = 8192;
const COMPILING_SLOTS: usize = 1024;

/// A slot of the ring has the address in its low bits, then the milliseconds, then two flags.
const ADDRESS_BITS: u32 = 48;
const MOST_MILLIS: u64 = (1 << 14) - 1;
const COMPILING: u64 = 1 << 62;
const COLLECTING: u64 = 1 << 63;

/// The names that the runtime gives the threads of its collector.
pub(crate) const GC_THREADS: [&str; 2] = [".NET BGC", ".NET Server GC"];

static RING: [AtomicU64; RING_SLOTS] = [const { AtomicU64::new(0) }; RING_SLOTS];
static NEXT_SLOT: AtomicUsize = AtomicUsize::new(0);

/// The id of each thread that is compiling, at its id modulo the size. A signal handler cannot use
/// a library's thread-local storage, whose first access may allocate.
static COMPILING_THREADS: [AtomicI32; COMPILING_SLOTS] =
    [const { AtomicI32::new(0) }; COMPILING_SLOTS];

/// The runtime's word that is not zero while it has its threads stopped, as for a collection.
static SUSPENSION_FLAG: AtomicPtr<AtomicI32> = AtomicPtr::new(ptr::null_mut());

pub struct Sample {
    pub address: u64,
    pub millis: u32,
    pub is_compiling: bool,
    /// The thread is the collector's, or a collection is under way.
    pub is_collecting: bool,
}

/// Notes that a thread was at an address, and how much of its time that stands for.
pub(crate) fn add(thread: i32, is_collector: bool, address: u64, millis: u64) {
    let mut slot = address & ((1 << ADDRESS_BITS) - 1);
    slot |= millis.min(MOST_MILLIS) << ADDRESS_BITS;
    if compiling_slot(thread).load(Relaxed) == thread {
        slot |= COMPILING;
    }
    // SAFETY: `watch_suspensions` was given a word that lasts as long as the process.
    let suspension = unsafe { SUSPENSION_FLAG.load(Relaxed).as_ref() };
    if is_collector || suspension.is_some_and(|flag| flag.load(Relaxed) != 0) {
        slot |= COLLECTING;
    }
    RING[NEXT_SLOT.fetch_add(1, Relaxed) % RING_SLOTS].store(slot, Relaxed);
}

/// # Safety
/// `address` is that of a 32-bit word that lasts as long as the process.
pub unsafe fn watch_suspensions(address: u64) {
    SUSPENSION_FLAG.store(address as *mut AtomicI32, Relaxed);
}

pub fn take_samples() -> impl Iterator<Item = Sample> {
    let filled = RING.iter().filter(|slot| slot.load(Relaxed) != 0);
    filled.map(|slot| slot.swap(0, Relaxed)).map(|slot| Sample {
        address: slot & ((1 << ADDRESS_BITS) - 1),
        millis: (slot >> ADDRESS_BITS & MOST_MILLIS) as u32,
        is_compiling: slot & COMPILING != 0,
        is_collecting: slot & COLLECTING != 0,
    })
}

#[cfg(unix)]
pub fn this_thread() -> i32 {
    // SAFETY: it takes no argument, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

#[cfg(windows)]
pub fn this_thread() -> i32 {
    // SAFETY: it takes no argument, and cannot fail.
    unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadId() as i32 }
}

fn compiling_slot(thread: i32) -> &'static AtomicI32 {
    &COMPILING_THREADS[thread as usize % COMPILING_SLOTS]
}

/// While this lives, the thread's samples count as compiling.
pub struct Compiling {
    /// `None` for a compile that began inside another.
    outermost_on: Option<i32>,
}

impl Compiling {
    pub fn begin() -> Compiling {
        let thread = this_thread();
        let is_nested = compiling_slot(thread).swap(thread, Relaxed) == thread;
        Compiling {
            outermost_on: (!is_nested).then_some(thread),
        }
    }
}

impl Drop for Compiling {
    fn drop(&mut self) {
        if let Some(thread) = self.outermost_on {
            let _ = compiling_slot(thread).compare_exchange(thread, 0, Relaxed, Relaxed);
        }
    }
}
