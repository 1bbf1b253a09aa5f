//! The worker process: loads one JIT, and compiles what it is sent.

use crate::counter::Meter;
use crate::lending::{Borrower, Table};
use crate::protocol::{Job, JobResult, Reply, Setup, receive, send};
use anyhow::{Context, Result};
use jit_ee::output::{FailureCause, Outcome};
use jit_ee::record::Record;
use jit_ee::{MethodHandle, Target};
use jit_host::{Answers, Damaged, Host, Jit, OptionsRead, Replayer, Role, Session, single_file};
use jit_platform::files::take_contents;
use jit_platform::process::{exit_at_once, thread_cpu_nanos};
use jit_platform::worker::WorkerEnd;
use std::cell::{Cell, RefCell};
use std::path::PathBuf;

/// The hidden subcommand of `spmi` that calls [`serve`].
pub const WORKER_COMMAND: &str = "replay-worker";

/// What the runtime gives its main thread, whatever `ulimit` says here.
const STACK_BYTES: usize = 8 << 20;

/// What a compile needs from the process that it runs in.
pub(crate) trait Surroundings {
    fn borrow(&self, key: &[u8], borrower: Borrower) -> Option<Vec<u8>>;
    /// The JIT goes on if this returns.
    fn assertion_failed(&self, detail: String);
}

/// A JIT in this process.
pub(crate) struct Compiler {
    pub jit: Jit,
    pub read: OptionsRead,
    header_only: bool,
    has_compiled: bool,
    answers: Answers,
}

/// The job that is being compiled, without its record.
struct Current<'a> {
    job: Job<'a>,
    header_only: bool,
    surroundings: &'a dyn Surroundings,
    marked: RefCell<Vec<MethodHandle>>,
}

impl Replayer for Current<'_> {
    fn borrow(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.surroundings.borrow(key, self.job.borrower)
    }

    fn shares_mark(&self, method: MethodHandle) -> bool {
        !self.job.lifted.contains(&method)
    }

    fn made_mark(&self, method: MethodHandle) -> bool {
        let mut marked = self.marked.borrow_mut();
        let is_news = self.job.watched.contains(&method) && !marked.contains(&method);
        if is_news {
            marked.push(method);
        }
        is_news && marked.len() == self.job.watched.len()
    }

    fn assertion_failed(&self, detail: String) {
        self.surroundings.assertion_failed(detail);
    }

    fn recorded_on(&self) -> Target {
        self.job.recorded_on
    }

    fn method_name(&self) -> &str {
        &self.job.method
    }

    fn reads_header_only(&self) -> bool {
        self.header_only
    }
}

impl Compiler {
    pub(crate) fn load(setup: &Setup) -> Result<Compiler> {
        let host = Host::standalone(setup.options.clone());
        // SAFETY: the user named this library as a JIT.
        let jit = unsafe { Jit::load(&setup.library, host) }?;
        Ok(Compiler {
            jit,
            read: host.read().clone(),
            header_only: setup.header_only,
            has_compiled: false,
            answers: Answers::default(),
        })
    }

    /// The JIT of the single-file app that this process is. It has its options from the environment.
    fn linked_in(jit: Jit, setup: &Setup) -> Compiler {
        let given = setup.options.keys();
        let names = given
            .filter(|name| single_file::has_setting(name))
            .cloned()
            .collect();
        Compiler {
            jit,
            read: OptionsRead {
                names,
                ..OptionsRead::default()
            },
            header_only: setup.header_only,
            has_compiled: false,
            answers: Answers::default(),
        }
    }

    /// The JIT's version must be the job's.
    pub(crate) fn compile(&mut self, mut job: Job, surroundings: &dyn Surroundings) -> JobResult {
        let version = job.version;
        if !std::mem::replace(&mut self.has_compiled, true) {
            // SAFETY: the JIT's interface is the job's.
            unsafe { self.jit.set_target_os() };
        }
        let own_bytes = job.record.0.len();
        self.answers
            .reset(std::mem::take(&mut job.record).into_owned());
        let current = Current {
            job,
            header_only: self.header_only,
            surroundings,
            marked: RefCell::default(),
        };
        let role = Role::Replay {
            version,
            replayer: &current,
        };
        let session = Session::new(
            role,
            current.job.target,
            current.job.marks_of,
            &mut self.answers,
        );
        let start = thread_cpu_nanos();
        // SAFETY: the versions agree, and whoever runs this is ready for the JIT to crash.
        let replayed = unsafe { session.replay(self.jit) };
        let jit_nanos = thread_cpu_nanos() - start;
        drop(session);
        let mut result = match replayed {
            Ok(outcome) => JobResult::of(outcome),
            Err(Damaged(call)) => {
                let detail = format!("its answer to {call} does not fit the question");
                JobResult {
                    damage: Some(detail.clone()),
                    ..JobResult::of(Outcome::Failed {
                        cause: FailureCause::Error,
                        detail,
                    })
                }
            }
        };
        result.borrowed = Record(self.answers.record().0[own_bytes..].to_vec());
        result.marked = current.marked.into_inner();
        if let Outcome::Ok(compiled) = &mut result.outcome {
            compiled.jit_nanos = jit_nanos;
        }
        result
    }
}

struct Channels {
    parent: WorkerEnd,
    facts: RefCell<Option<Table>>,
    /// Whether `facts` is known to be that of the batch at hand.
    has_facts: Cell<bool>,
}

impl Channels {
    fn report(&self, mut result: JobResult) -> Result<()> {
        jit_platform::memory::flush_streams();
        let printed = take_contents(&self.parent.printed)?;
        result.printed = String::from_utf8_lossy(&printed).replace("\r\n", "\n");
        send(&self.parent.results, &result)
    }

    fn fetch_facts(&self) -> Result<()> {
        send(&self.parent.socket, &Reply::NeedsFacts)?;
        if let Some(path) = receive::<Option<PathBuf>>(&self.parent.socket)? {
            self.facts.replace(Some(Table::open(&path)?));
        }
        Ok(())
    }
}

impl Surroundings for Channels {
    fn borrow(&self, key: &[u8], borrower: Borrower) -> Option<Vec<u8>> {
        if !self.has_facts.replace(true)
            && let Err(error) = self.fetch_facts()
        {
            // The replayer reports a worker's last words.
            eprintln!("{error:#}");
            std::process::exit(1);
        }
        borrower.borrow(self.facts.borrow().as_ref()?, key)
    }

    /// A JIT is not to be trusted after that, so the worker ends.
    fn assertion_failed(&self, detail: String) {
        let _ = self.report(JobResult::of(Outcome::Failed {
            cause: FailureCause::Assert,
            detail,
        }));
        exit_at_once()
    }
}

/// The worker's `main`. In a single-file app, it is given that app's JIT.
pub fn serve(linked_in: Option<Jit>) -> Result<()> {
    jit_platform::memory::keep_freed_memory();
    let channels = Channels {
        // SAFETY: only the replayer gives the hidden command, and it runs this once.
        parent: unsafe { WorkerEnd::open() },
        facts: RefCell::default(),
        has_facts: Cell::new(false),
    };
    let thread = std::thread::Builder::new()
        .name("jit".into())
        .stack_size(STACK_BYTES)
        .spawn(move || work(&channels, linked_in))?;
    thread.join().ok().context("the worker panicked")?
}

fn work(channels: &Channels, linked_in: Option<Jit>) -> Result<()> {
    let setup: Setup = receive(&channels.parent.socket)?;
    let loaded = match linked_in {
        Some(jit) => Ok(Compiler::linked_in(jit, &setup)),
        None => Compiler::load(&setup),
    };
    let started = loaded
        .as_ref()
        .map(|compiler| (compiler.jit.guid, compiler.read.clone()));
    send(
        &channels.parent.socket,
        &Reply::Started(started.map_err(|error| format!("{error:#}"))),
    )?;
    let mut compiler = loaded?;
    let mut meter = setup.counter.map(Meter::new).transpose()?;
    while let Ok(jobs) = receive::<Vec<Job>>(&channels.parent.socket) {
        channels.has_facts.set(false);
        for job in jobs {
            let (result, reading) = match &mut meter {
                Some(meter) => meter.measure(|| compiler.compile(job.clone(), channels))?,
                None => (compiler.compile(job, channels), 0),
            };
            channels.report(JobResult { reading, ..result })?;
        }
        send(&channels.parent.socket, &Reply::BatchDone)?;
    }
    Ok(())
}
