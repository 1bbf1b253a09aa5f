//! Interrupting each thread as it uses CPU time, to see where it is.
//!
//! Each thread gets a POSIX timer on its own CPU clock, which needs no privilege and works under a
//! container's default seccomp profile, as `perf_event_open` does not. The kernel looks at such
//! timers once in each tick, and says by how many periods one is late. So samples come 100 to 1,000
//! times a second, each with the time that it stands for, and a thread that sleeps is left alone.

use crate::samples::{self, GC_THREADS, this_thread};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::time::Duration;
use std::{fs, io, mem, ptr};

const PERIOD: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};

/// A timer's value is its thread's id, with this bit if that is one of the collector's.
const COLLECTOR: usize = 1 << 63;

#[cfg(target_arch = "x86_64")]
fn instruction_address(context: &libc::ucontext_t) -> u64 {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as u64
}

#[cfg(target_arch = "aarch64")]
fn instruction_address(context: &libc::ucontext_t) -> u64 {
    context.uc_mcontext.pc
}

extern "C" fn on_tick(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: for a handler installed with `SA_SIGINFO`, the kernel passes these two structs.
    let (info, context) = unsafe { (&*info, &*context.cast::<libc::ucontext_t>()) };
    if info.si_code != libc::SI_TIMER {
        return;
    }
    // SAFETY: these are the fields that `SI_TIMER` fills in.
    let (late_periods, timer) = unsafe { (info.si_overrun(), info.si_value().sival_ptr.addr()) };
    samples::add(
        timer as i32,
        timer & COLLECTOR != 0,
        instruction_address(context),
        1 + late_periods as u64,
    );
}

/// Fails if the program uses `SIGPROF` itself.
pub fn install_handler() -> io::Result<()> {
    // SAFETY: all zeroes is a valid `sigaction`, and the handler touches only atomics. It stays off
    // the alternate stack, where the runtime keeps the frame of a fault that it is handling.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGPROF, ptr::null(), &mut action);
        if ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction) {
            return Err(io::Error::other("it has a handler of its own for SIGPROF"));
        }
        action.sa_sigaction = on_tick as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
    }
    Ok(())
}

/// Keeps the program's signals off the calling thread.
pub fn block_signals() {
    // SAFETY: the set is a local, and is filled before it is used.
    unsafe {
        let mut all: libc::sigset_t = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, ptr::null_mut());
    }
}

/// Has `work` called when the process exits in good order.
pub fn at_exit(work: extern "C" fn()) {
    // SAFETY: this library is preloaded, so it is never unloaded before the call.
    unsafe { libc::atexit(work) };
}

/// The kernel's id of a timer, which is deleted with this.
struct Timer(c_int);

impl Timer {
    fn start(thread: i32) -> io::Result<Timer> {
        let name = fs::read_to_string(format!("/proc/self/task/{thread}/comm")).unwrap_or_default();
        let role = if GC_THREADS.contains(&name.trim_end()) {
            COLLECTOR
        } else {
            0
        };
        // The kernel's spelling of a thread's CPU clock, as `pthread_getcpuclockid` makes it.
        let clock = !thread << 3 | 6;
        let mut id: c_int = 0;
        // SAFETY: all zeroes is a valid `sigevent`, and both pointers are to locals.
        let created = unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGPROF;
            event.sigev_notify_thread_id = thread;
            event.sigev_value.sival_ptr = ptr::without_provenance_mut(role | thread as usize);
            libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut id)
        };
        if created != 0 {
            return Err(io::Error::last_os_error());
        }
        let schedule = libc::itimerspec {
            it_interval: PERIOD,
            it_value: PERIOD,
        };
        // SAFETY: the timer was just made, and the pointer is to a local.
        unsafe { libc::syscall(libc::SYS_timer_settime, id, 0, &raw const schedule, 0) };
        Ok(Timer(id))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: this owns the timer.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

#[derive(Default)]
pub struct Timers(BTreeMap<i32, Timer>);

impl Timers {
    pub fn add(&mut self, thread: i32) -> io::Result<()> {
        self.0.insert(thread, Timer::start(thread)?);
        Ok(())
    }

    /// Lets time pass, in which the threads are sampled.
    pub fn sample_for(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    /// Gives each new thread but the calling one a timer, and drops those of threads that ended.
    pub fn follow_threads(&mut self) {
        let entries = fs::read_dir("/proc/self/task")
            .into_iter()
            .flatten()
            .flatten();
        let threads = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let own = this_thread();
        let mut known = mem::take(&mut self.0);
        for thread in threads.filter(|&thread| thread != own) {
            // A thread that has just ended takes no timer.
            let timer = known.remove(&thread).or_else(|| Timer::start(thread).ok());
            self.0.extend(timer.map(|timer| (thread, timer)));
        }
    }
}
