//! The worker process: loads one JIT, and compiles what it is sent.

use crate::counter::Meter;
use crate::protocol::{Job, JobResult, RESULTS_DESCRIPTOR, Reply, Setup, receive, send};
use anyhow::{Context, Result};
use jit_ee::Version;
use jit_ee::output::{FailureCause, Outcome};
use jit_host::{Answers, Host, Jit, OptionsRead, Replayer, Role, Session, thread_cpu_nanos};
use serde_bytes::ByteBuf;
use std::fs::File;
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

/// The hidden subcommand of `spmi` that calls [`serve`].
pub const WORKER_COMMAND: &str = "replay-worker";

/// What the runtime gives its main thread, whatever `ulimit` says here.
const STACK_BYTES: usize = 8 << 20;

/// A JIT in this process.
pub(crate) struct Compiler {
    pub jit: Jit,
    pub read: OptionsRead,
    answers: Answers,
}

impl Compiler {
    pub(crate) fn load(setup: &Setup) -> Result<Compiler> {
        let host = Host::standalone(setup.options.clone());
        // SAFETY: the user named this library as a JIT.
        let jit = unsafe { Jit::load(&setup.library, host) }?;
        Ok(Compiler {
            jit,
            read: host.read().clone(),
            answers: Answers::default(),
        })
    }

    /// The JIT's version must be the job's.
    pub(crate) fn compile(&mut self, job: Job, replayer: &dyn Replayer) -> Outcome {
        let version = Version::from_guid(self.jit.guid).expect("the version was checked");
        self.answers.reset(job.record.into_owned());
        let session = Session::new(
            Role::Replay { version, replayer },
            job.target,
            job.marks_of,
            &mut self.answers,
        );
        let start = thread_cpu_nanos();
        // SAFETY: the versions agree, and whoever runs this is ready for the JIT to crash.
        let mut outcome = unsafe { session.replay(self.jit) };
        if let Outcome::Ok(compiled) = &mut outcome {
            compiled.jit_nanos = thread_cpu_nanos() - start;
        }
        outcome
    }
}

struct Channels {
    socket: UnixStream,
    results: File,
    /// The standard output, which the replayer made a file in memory.
    printed: File,
}

impl Channels {
    fn report(&self, outcome: Outcome, reading: u64) -> Result<()> {
        // SAFETY: null means every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        let mut printed = vec![0; self.printed.metadata()?.len() as usize];
        if !printed.is_empty() {
            self.printed.read_exact_at(&mut printed, 0)?;
            self.printed.set_len(0)?;
        }
        send(
            &self.results,
            &JobResult {
                outcome,
                printed: String::from_utf8_lossy(&printed).into_owned(),
                reading,
            },
        )
    }
}

struct Current<'a> {
    channels: &'a Channels,
    index: usize,
    method: String,
    header_only: bool,
}

impl Replayer for Current<'_> {
    fn borrow(&self, key: &[u8]) -> Option<Vec<u8>> {
        send(
            &self.channels.socket,
            &Reply::Borrow(self.index, ByteBuf::from(key)),
        )
        .ok()?;
        receive::<Option<ByteBuf>>(&self.channels.socket)
            .ok()?
            .map(ByteBuf::into_vec)
    }

    /// A JIT is not to be trusted after that, so the worker ends.
    fn assertion_failed(&self, detail: String) {
        let _ = self.channels.report(
            Outcome::Failed {
                cause: FailureCause::Assert,
                detail,
            },
            0,
        );
        // SAFETY: no state needs saving.
        unsafe { libc::_exit(0) }
    }

    fn method_name(&self) -> &str {
        &self.method
    }

    fn reads_header_only(&self) -> bool {
        self.header_only
    }
}

/// The worker's `main`.
pub fn serve() -> Result<()> {
    // SAFETY: these take plain numbers and a pointer to a temporary.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        // A JIT frees all its memory after each method. Giving that back to the kernel would only
        // fault it in again.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    // SAFETY: the replayer opened these for this process, and nothing else here uses them.
    let channels = unsafe {
        Channels {
            socket: UnixStream::from_raw_fd(0),
            results: File::from_raw_fd(RESULTS_DESCRIPTOR),
            printed: File::from_raw_fd(1),
        }
    };
    let thread = std::thread::Builder::new()
        .name("jit".into())
        .stack_size(STACK_BYTES)
        .spawn(move || work(&channels))?;
    thread.join().ok().context("the worker panicked")?
}

fn work(channels: &Channels) -> Result<()> {
    let setup: Setup = receive(&channels.socket)?;
    let loaded = Compiler::load(&setup);
    let started = loaded
        .as_ref()
        .map(|compiler| (compiler.jit.guid, compiler.read.clone()));
    send(
        &channels.socket,
        &Reply::Started(started.map_err(|error| format!("{error:#}"))),
    )?;
    let (mut compiler, mut meter) = (loaded?, setup.counter.map(Meter::new).transpose()?);
    while let Ok(jobs) = receive::<Vec<Job>>(&channels.socket) {
        for (index, mut job) in jobs.into_iter().enumerate() {
            let method = std::mem::take(&mut job.method).into_owned();
            let current = Current {
                channels,
                index,
                method,
                header_only: setup.header_only,
            };
            let (outcome, reading) = match &mut meter {
                Some(meter) => meter.measure(|| compiler.compile(job.clone(), &current))?,
                None => (compiler.compile(job, &current), 0),
            };
            channels.report(outcome, reading)?;
        }
        send(&channels.socket, &Reply::BatchDone)?;
    }
    Ok(())
}
