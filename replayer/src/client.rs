//! The replayer's end of a worker: starts it, feeds it, and turns its death into one context's
//! outcome.

use crate::counter::Counter;
use crate::counter::Dumps;
use crate::lending::Known;
use crate::protocol::{Job, JobResult, Reply, Setup, receive, send};
use crate::worker::WORKER_COMMAND;
use anyhow::{Context, Result, anyhow, bail, ensure};
use jit_ee::Guid;
use jit_ee::output::{FailureCause, Outcome};
use jit_host::{Options, OptionsRead};
use jit_platform::files::take_contents;
use jit_platform::injection::{Injection, inject};
use jit_platform::process::{fatal_event, own_program};
use jit_platform::worker::ParentEnd;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// How often a worker that is silent is checked for new results.
const LOOKS_PER_TIMEOUT: u32 = 8;
const SHORTEST_TICK: Duration = Duration::from_millis(1);
const LONGEST_TICK: Duration = Duration::from_millis(250);

/// For a runtime that is only there for its JIT. Without precompiled code none of the app can run. The
/// rest keep it small, and from leaving files behind.
const IDLE_RUNTIME: [(&str, &str); 6] = [
    ("ReadyToRun", "0"),
    ("gcServer", "0"),
    ("GCHeapHardLimit", "4000000"),
    ("EnableWriteXorExecute", "0"),
    ("EnableDiagnostics_IPC", "0"),
    ("EnableDiagnostics_Debugger", "0"),
];

pub(crate) struct Worker {
    pub setup: Setup,
    pub guid: Guid,
    pub read: OptionsRead,
    process: ParentEnd,
    _injection: Option<Injection>,
    is_dead: bool,
    /// Set if the worker runs under callgrind.
    dumps: Option<Dumps>,
    /// The facts that it has mapped.
    facts: Weak<Known>,
}

/// Loads a library in a worker, and says what interface it has and which options it read.
pub fn probe(library: &Path, options: Options) -> Result<(Guid, OptionsRead)> {
    let worker = Worker::start(Setup {
        library: library.to_owned(),
        options,
        counter: None,
        header_only: false,
        hosted: None,
    })?;
    Ok((worker.guid, worker.read.clone()))
}

/// Has a single-file app serve as the worker, if the JIT is one.
fn host_in_app(command: &mut Command, setup: &Setup) -> Result<Option<Injection>> {
    let Some(hosted) = &setup.hosted else {
        return Ok(None);
    };
    let options = setup
        .options
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in options.chain(IDLE_RUNTIME) {
        command.env(format!("DOTNET_{name}"), value);
    }
    Ok(Some(inject(command, hosted)?))
}

impl Worker {
    pub(crate) fn start(setup: Setup) -> Result<Worker> {
        let dumps = (setup.counter == Some(Counter::Valgrind))
            .then(|| Dumps::new(&setup.library))
            .transpose()?;
        ensure!(
            dumps.is_none() || setup.hosted.is_none(),
            "valgrind counts the instructions of a library, and {} is a single-file app",
            setup.library.display()
        );
        let mut command = match &dumps {
            Some(dumps) => dumps.command()?,
            None if setup.hosted.is_some() => Command::new(&setup.library),
            None => own_program("spmi"),
        };
        command.arg(WORKER_COMMAND);
        for (name, _) in std::env::vars_os() {
            if ["DOTNET_", "COMPlus_", "RUST_BACKTRACE"]
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        let injection = host_in_app(&mut command, &setup)?;
        let process = ParentEnd::start(command).context("cannot start a worker process")?;
        let (guid, read) = Default::default();
        let mut worker = Worker {
            setup,
            guid,
            read,
            process,
            _injection: injection,
            is_dead: false,
            dumps,
            facts: Weak::new(),
        };
        let library = worker.setup.library.display().to_string();
        match send(&worker.process.socket, &worker.setup)
            .ok()
            .and_then(|()| worker.wait(START_TIMEOUT))
        {
            Some(Ok(Reply::Started(started))) => {
                (worker.guid, worker.read) = started.map_err(|why| anyhow!(why))?
            }
            Some(_) => bail!(
                "{library} failed while it was being loaded: {}",
                worker.cause_of_death()?
            ),
            None => bail!("{library} hung while it was being loaded"),
        }
        Ok(worker)
    }

    /// The worker in `slot`, if it has this library and these options; otherwise a new one.
    pub(crate) fn reuse<'w>(slot: &'w mut Option<Worker>, setup: &Setup) -> Result<&'w mut Worker> {
        let worker = match slot.take().filter(|worker| worker.setup == *setup) {
            Some(running) => running,
            None => Worker::start(setup.clone())?,
        };
        Ok(slot.insert(worker))
    }

    /// The next reply, or `None` if no result appears for that long.
    fn wait(&self, timeout: Duration) -> Option<Result<Reply>> {
        let tick = (timeout / LOOKS_PER_TIMEOUT).clamp(SHORTEST_TICK, LONGEST_TICK);
        let progress = || self.process.results.metadata().map_or(0, |file| file.len());
        let mut seen = progress();
        let mut since = Instant::now();
        loop {
            if self.process.socket.wait(tick) {
                return Some(receive(&self.process.socket));
            }
            match progress() {
                now if now != seen => (seen, since) = (now, Instant::now()),
                _ if since.elapsed() >= timeout => return None,
                _ => {}
            }
        }
    }

    fn cause_of_death(&mut self) -> Result<String> {
        // A JIT that closed the socket and went on is stopped; one that is exiting keeps its
        // status.
        let deadline = Instant::now() + Duration::from_secs(5);
        while self.process.child.try_wait()?.is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.process.child.kill()?;
        let status = self.process.child.wait()?;
        let errors = take_contents(&self.process.errors)?;
        let errors = String::from_utf8_lossy(&errors);
        if errors.contains("has overflowed its stack") {
            return Ok("stack overflow".into());
        }
        let how = fatal_event(status)
            .unwrap_or_else(|| format!("called exit({})", status.code().unwrap_or(0)));
        Ok(errors
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map_or(how.clone(), |last| format!("{how}: {last}")))
    }

    /// Gives one result per job. `facts` is called if a job's own record lacks an answer.
    pub(crate) fn run(
        &mut self,
        jobs: &[Job],
        timeout: Duration,
        facts: impl Fn() -> Result<Arc<Known>>,
    ) -> Result<Vec<JobResult>> {
        let mut results = Vec::with_capacity(jobs.len());
        // The worker can open the table only while it is alive here.
        let mut lent: Option<Arc<Known>> = None;
        while results.len() < jobs.len() {
            if self.is_dead {
                *self = Worker::start(self.setup.clone())?;
            }
            let first = results.len();
            let mut sent = send(&self.process.socket, &&jobs[first..]);
            let failure = loop {
                match sent.is_ok().then(|| self.wait(timeout)) {
                    Some(Some(Ok(Reply::BatchDone))) => break None,
                    Some(Some(Ok(Reply::NeedsFacts))) => {
                        let known = lent.insert(facts()?);
                        let is_new = !std::mem::replace(&mut self.facts, Arc::downgrade(known))
                            .ptr_eq(&self.facts);
                        sent = send(&self.process.socket, &is_new.then(|| known.table.path()));
                    }
                    Some(None) => {
                        self.process.child.kill()?;
                        self.process.child.wait()?;
                        break Some((
                            FailureCause::Timeout,
                            format!("no result after {} s", timeout.as_secs_f64()),
                        ));
                    }
                    _ => break Some((FailureCause::Crash, self.cause_of_death()?)),
                }
            };
            let bytes = take_contents(&self.process.results)?;
            let mut rest = bytes.as_slice();
            results.extend(
                std::iter::from_fn(|| receive::<JobResult>(&mut rest).ok())
                    .take(jobs.len() - first),
            );
            if let Some(dumps) = &self.dumps {
                for result in results[first..]
                    .iter_mut()
                    .filter(|result| result.reading != 0)
                {
                    result.reading = dumps.take(result.reading)?;
                }
            }
            take_contents(&self.process.errors)?;
            self.is_dead = failure.is_some();
            let asserted = matches!(
                results[first..].last(),
                Some(JobResult {
                    outcome: Outcome::Failed {
                        cause: FailureCause::Assert,
                        ..
                    },
                    ..
                })
            );
            if results.len() < jobs.len() && !asserted {
                let (cause, detail) =
                    failure.unwrap_or((FailureCause::Crash, "the result was unreadable".into()));
                results.push(JobResult::of(Outcome::Failed { cause, detail }));
            }
        }
        Ok(results)
    }
}
