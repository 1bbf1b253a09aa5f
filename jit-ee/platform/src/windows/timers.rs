//! Looking at each thread as it uses CPU time, to see where it is.
//!
//! Windows has no timer on a thread's CPU clock. But at each tick of its own clock, 64 times a second,
//! it charges the whole tick to the threads that are running. So a thread whose time has grown since
//! a moment ago was running just now. It is stopped for as long as it takes to read its address, and a
//! thread that sleeps is left alone.

use super::handles::{from_wide, owned, times};
use crate::samples::{self, GC_THREADS, this_thread};
use std::collections::BTreeMap;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::time::{Duration, Instant};
use std::{io, mem, ptr, thread};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::System::Diagnostics::Debug::{
    CONTEXT, CONTEXT_CONTROL_AMD64, GetThreadContext,
};
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::Threading::*;

const PERIOD: Duration = Duration::from_millis(2);
/// Listing threads lists the whole machine's, so it waits this many times as long as it last took.
const LISTING_REST: u32 = 20;

pub fn install_handler() -> io::Result<()> {
    Ok(())
}

pub fn block_signals() {}

/// By the time of the call, Windows has ended all other threads, wherever they were.
pub fn at_exit(work: extern "C" fn()) {
    // SAFETY: this library is pinned, so it is never unloaded before the call.
    unsafe { libc::atexit(work) };
}

#[repr(C, align(16))]
struct AlignedContext(CONTEXT);

struct Watched {
    thread: OwnedHandle,
    /// Its CPU time that samples stand for.
    sampled: Duration,
}

impl Watched {
    fn open(id: i32) -> io::Result<Watched> {
        let rights = THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION;
        // SAFETY: the handle is new.
        let thread = unsafe { owned(OpenThread(rights, 0, id as u32)) }?;
        let sampled =
            times(GetThreadTimes, thread.as_raw_handle()).map_or(Duration::ZERO, |it| it.cpu);
        Ok(Watched { thread, sampled })
    }

    fn is_collector(&self) -> bool {
        let mut name = ptr::null_mut();
        // SAFETY: on success the call gives a terminated name, which is ours to free.
        unsafe {
            if GetThreadDescription(self.thread.as_raw_handle(), &mut name) < 0 {
                return false;
            }
            let text = from_wide(name);
            LocalFree(name.cast());
            GC_THREADS.iter().any(|&it| text == it)
        }
    }

    fn sample(&mut self, id: i32) {
        let thread = self.thread.as_raw_handle();
        let cpu = times(GetThreadTimes, thread).map_or(Duration::ZERO, |it| it.cpu);
        let millis = cpu.saturating_sub(self.sampled).as_millis() as u64;
        if millis == 0 {
            return;
        }
        self.sampled += Duration::from_millis(millis);
        let is_collector = self.is_collector();
        let mut context = AlignedContext(CONTEXT::default());
        context.0.ContextFlags = CONTEXT_CONTROL_AMD64;
        // SAFETY: while the thread is stopped nothing here allocates or takes a lock, which it may hold.
        unsafe {
            if SuspendThread(thread) == u32::MAX {
                return;
            }
            if GetThreadContext(thread, &mut context.0) != 0 {
                samples::add(id, is_collector, context.0.Rip, millis);
            }
            ResumeThread(thread);
        }
    }
}

fn own_threads() -> io::Result<Vec<i32>> {
    let mut threads = Vec::new();
    let mut entry = THREADENTRY32 {
        dwSize: size_of::<THREADENTRY32>() as u32,
        ..THREADENTRY32::default()
    };
    // SAFETY: the handle is new, and the entry says how large it is.
    unsafe {
        let snapshot = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        let mut has_entry = Thread32First(snapshot.as_raw_handle(), &mut entry);
        while has_entry != 0 {
            if entry.th32OwnerProcessID == std::process::id() {
                threads.push(entry.th32ThreadID as i32);
            }
            has_entry = Thread32Next(snapshot.as_raw_handle(), &mut entry);
        }
    }
    Ok(threads)
}

#[derive(Default)]
pub struct Timers {
    watched: BTreeMap<i32, Watched>,
    next_listing: Option<Instant>,
}

impl Timers {
    pub fn add(&mut self, thread: i32) -> io::Result<()> {
        self.watched.insert(thread, Watched::open(thread)?);
        Ok(())
    }

    pub fn sample_for(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while Instant::now() < end {
            thread::sleep(PERIOD);
            for (&id, watched) in &mut self.watched {
                watched.sample(id);
            }
        }
    }

    pub fn follow_threads(&mut self) {
        let start = Instant::now();
        if self.next_listing.is_some_and(|next| start < next) {
            return;
        }
        let Ok(threads) = own_threads() else { return };
        let own = this_thread();
        let mut known = mem::take(&mut self.watched);
        for id in threads.into_iter().filter(|&id| id != own) {
            let watched = known.remove(&id).or_else(|| Watched::open(id).ok());
            self.watched.extend(watched.map(|watched| (id, watched)));
        }
        self.next_listing = Some(start + start.elapsed() * LISTING_REST);
    }
}
