//! `collect --sample`: where the process's CPU time goes.
//!
//! [`timers`] interrupts the threads and keeps their addresses. A thread of our own turns those into
//! methods and libraries while the code is still there, and appends the sums to the spool.

pub(crate) use jit_platform::samples::Compiling;

use jit_ee::Call;
use jit_ee::calls::Word;
use jit_host::Runtime;
use jit_platform::library::RUNTIME;
use jit_platform::maps::Maps;
use jit_platform::samples::{self, Sample};
use jit_platform::timers::{self, Timers};
use jit_platform::{Mapped, linked_in};
use spmi_store::samples::{CodeKey, Elsewhere, Samples};
use spmi_store::spool::{Event, SpoolWriter};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::Duration;
use std::{io, process, thread};

/// How soon a new thread is sampled.
const ROUND: Duration = Duration::from_millis(10);
/// How many rounds of samples a process loses if it is killed.
const ROUNDS_PER_WRITE: u32 = 10;

static SAMPLER: OnceLock<Sampler> = OnceLock::new();

pub(crate) struct Sampler {
    /// A forked child has this struct too, but none of the timers.
    process: u32,
    spool: Arc<SpoolWriter>,
    /// The compiled methods by their first address, each with its size.
    code: Mutex<BTreeMap<u64, (u32, CodeKey)>>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    maps: Maps,
    unwritten: Samples,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sampler {
    /// Starts with the calling thread.
    pub(crate) fn start(spool: Arc<SpoolWriter>) -> io::Result<&'static Sampler> {
        timers::install_handler()?;
        let mut timers = Timers::default();
        timers.add(samples::this_thread())?;
        let sampler = SAMPLER.get_or_init(|| Sampler {
            process: process::id(),
            spool,
            code: Mutex::default(),
            tally: Mutex::default(),
        });
        let builder = thread::Builder::new().name("spmi sampler".to_owned());
        builder.spawn(move || sampler.run(timers))?;
        timers::at_exit(write_the_rest);
        Ok(sampler)
    }

    fn run(&self, mut timers: Timers) {
        timers::block_signals();
        while !self.spool.is_stopped() {
            for _ in 0..ROUNDS_PER_WRITE {
                timers.sample_for(ROUND);
                timers.follow_threads();
                self.gather();
            }
            self.write();
        }
    }

    /// # Safety
    /// The compile of `runtime` is in progress.
    pub(crate) unsafe fn begin_compile(&self, runtime: Runtime) -> Compiling {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| {
            if !runtime.has(Call::getAddrOfCaptureThreadGlobal) {
                return;
            }
            let mut indirection = 0_u64;
            let arguments = [(&raw mut indirection).to_word()];
            // SAFETY: a compile is in progress, and the answer is the address of a global of the
            // runtime's, which is never unloaded.
            unsafe {
                let flag = runtime.ask(Call::getAddrOfCaptureThreadGlobal, &arguments);
                samples::watch_suspensions(flag);
            }
        });
        Compiling::begin()
    }

    /// The memory of a method that was unloaded may be used again.
    pub(crate) fn add_code(&self, start: u64, bytes: u32, key: CodeKey) {
        let mut code = lock(&self.code);
        code.extract_if(start..start + u64::from(bytes), |_, _| true)
            .for_each(drop);
        code.insert(start, (bytes, key));
    }

    fn method_at(&self, address: u64) -> Option<(CodeKey, u32)> {
        let code = lock(&self.code);
        let (start, &(bytes, key)) = code.range(..=address).next_back()?;
        let offset = address - start;
        (offset < u64::from(bytes)).then_some((key, offset as u32))
    }

    fn gather(&self) {
        let tally = &mut *lock(&self.tally);
        for sample in samples::take_samples() {
            tally.unwritten.count += 1;
            match self
                .method_at(sample.address)
                .filter(|_| !sample.is_compiling)
            {
                Some((key, offset)) => tally.unwritten.add_in_code(key, offset, sample.millis),
                None => {
                    let place = elsewhere(&sample, &mut tally.maps);
                    tally.unwritten.add_elsewhere(place, sample.millis);
                }
            }
        }
    }

    fn write(&self) {
        let mut tally = lock(&self.tally);
        if tally.unwritten.count > 0 {
            self.spool
                .append(&Event::Sampled(std::mem::take(&mut tally.unwritten)));
        }
    }
}

extern "C" fn write_the_rest() {
    let Some(sampler) = SAMPLER.get().filter(|it| it.process == process::id()) else {
        return;
    };
    // Where exiting has ended the other threads, one of them may hold a lock for good.
    for _ in 0..ROUNDS_PER_WRITE {
        if sampler.tally.try_lock().is_ok() && sampler.code.try_lock().is_ok() {
            sampler.gather();
            return sampler.write();
        }
        thread::sleep(ROUND);
    }
}

fn elsewhere(sample: &Sample, maps: &mut Maps) -> Elsewhere {
    static SINGLE_FILE: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| linked_in::runtime_version().and(std::env::current_exe().ok()));
    if sample.is_compiling {
        return Elsewhere::Compiling;
    }
    let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    match maps.at(sample.address) {
        Mapped::Anonymous => Elsewhere::Stubs,
        Mapped::Assembly(path) => Elsewhere::Precompiled(name(&path)),
        // The collector is a part of the runtime's library, which ships without symbols.
        Mapped::Native(path) if sample.is_collecting || name(&path).contains("clrgc") => {
            Elsewhere::Gc
        }
        Mapped::Native(path) if path.ends_with(RUNTIME) || SINGLE_FILE.as_ref() == Some(&path) => {
            Elsewhere::Runtime
        }
        Mapped::Native(path) => Elsewhere::Native(name(&path)),
    }
}
