//! A collection at every safepoint of x64 code, the first time that it is reached.
//!
//! A stock runtime has no GC stress, but it does stop a thread at any safepoint by a signal. So each
//! safepoint's instruction is replaced by an invalid one. The handler of that trap puts the
//! instruction back, asks a managed thread to collect, and waits for the runtime's signal. It then
//! returns with the signal pending, and the runtime finds the thread exactly at the safepoint.
//!
//! Code must be writable, as it is with `DOTNET_EnableWriteXorExecute=0`.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};

use iced_x86::{Decoder, DecoderOptions};
use jit_codeinfo::{Arch, gc};

/// `push es`, which has one byte and does not exist in 64-bit mode. The runtime's unwinder gives
/// `int3` a meaning of its own.
const TRAP: u8 = 0x06;
/// How often a trapped thread looks whether the collection went ahead without stopping it.
const POLL: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};

struct State {
    /// The byte that each trap replaced, by its address.
    originals: BTreeMap<usize, u8>,
    /// The one thread whose traps collect.
    program_thread: Option<libc::pthread_t>,
    requested: u64,
    finished: u64,
}

/// A signal handler may take this lock, since no managed code runs while it is held.
static STATE: Mutex<State> = Mutex::new(State {
    originals: BTreeMap::new(),
    program_thread: None,
    requested: 0,
    finished: 0,
});
static REQUESTED: Condvar = Condvar::new();
static RUNTIME_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

fn state() -> MutexGuard<'static, State> {
    STATE.lock().expect("no holder panics")
}

/// Tells the program the addresses of its two functions. It could not look them up, since the shim
/// loads a JIT from a nameless copy.
///
/// # Safety
/// No other thread uses the environment.
pub unsafe fn publish() {
    let functions = [adopt_thread as *const (), await_request as *const ()];
    let [adopt, wait] = functions.map(|function| function.expose_provenance());
    // SAFETY: no other thread uses the environment, as the caller promises.
    unsafe { std::env::set_var("CHECK_SAFEPOINTS", format!("{adopt} {wait}")) };
}

/// Plants the traps in a method that has not run yet.
pub fn plant(code: &mut [u8], gc_info: &[u8]) {
    RUNTIME_ACTION.get_or_init(install_handler);
    let info = gc::decode(gc_info, Arch::X64, gc::Format::V4).expect("valid GC info");
    let mut offsets: Vec<usize> = (info.safepoints.iter())
        .map(|safepoint| safepoint.offset as usize)
        .collect();
    for range in info.interruptible {
        let bytes = &code[range.start as usize..range.end as usize];
        let decoder = Decoder::with_ip(64, bytes, range.start.into(), DecoderOptions::NONE);
        offsets.extend(decoder.into_iter().map(|it| it.ip() as usize));
    }
    offsets.sort_unstable();
    offsets.dedup();
    let mut state = state();
    for offset in offsets {
        if let Some(byte) = code.get_mut(offset) {
            let original = std::mem::replace(byte, TRAP);
            state
                .originals
                .insert((&raw mut *byte).expose_provenance(), original);
        }
    }
}

/// The signal by which the runtime stops a thread.
fn suspension_signal() -> libc::sigset_t {
    // SAFETY: a set is plain data, and these functions write only to it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGRTMIN());
        set
    }
}

/// Returns the action that the runtime had.
fn install_handler() -> libc::sigaction {
    // SAFETY: zero is a valid `sigaction`, and `on_trap` has the signature that SA_SIGINFO asks for.
    unsafe {
        let [mut own, mut previous]: [libc::sigaction; 2] = std::mem::zeroed();
        own.sa_sigaction = on_trap as *const () as usize;
        own.sa_flags = libc::SA_SIGINFO;
        own.sa_mask = suspension_signal();
        libc::sigaction(libc::SIGILL, &own, &mut previous);
        previous
    }
}

extern "C" fn on_trap(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes valid information, which for SIGILL has the instruction's address.
    let (instruction, thread) = unsafe { ((*info).si_addr().cast::<u8>(), libc::pthread_self()) };
    let mut locked = state();
    let Some(&original) = locked.originals.get(&instruction.addr()) else {
        // A real fault. It happens again, and then goes to the runtime.
        let action = RUNTIME_ACTION.get().expect("set with this handler");
        // SAFETY: this is the action that was there before.
        unsafe { libc::sigaction(libc::SIGILL, action, std::ptr::null_mut()) };
        return;
    };
    // SAFETY: `plant` wrote to this byte, and the code that has just trapped is still mapped.
    unsafe { instruction.write_volatile(original) };
    if locked.program_thread != Some(thread) {
        return;
    }
    locked.requested += 1;
    let request = locked.requested;
    drop(locked);
    REQUESTED.notify_one();
    while state().finished < request {
        // SAFETY: the set and the time are valid, and the signal goes to this thread, which blocks
        // it until the handler returns.
        unsafe {
            if libc::sigtimedwait(&suspension_signal(), std::ptr::null_mut(), &POLL) > 0 {
                libc::pthread_kill(thread, libc::SIGRTMIN());
                return;
            }
        }
    }
}

/// From now on the calling thread's traps ask for collections.
extern "C" fn adopt_thread() {
    // SAFETY: the function has no precondition.
    state().program_thread = Some(unsafe { libc::pthread_self() });
}

/// For the thread that collects: says how many collections it has made, and waits until one more is
/// wanted.
extern "C" fn await_request(finished: u64) {
    let mut locked = state();
    locked.finished = finished;
    drop(REQUESTED.wait_while(locked, |state| state.requested <= finished));
}
