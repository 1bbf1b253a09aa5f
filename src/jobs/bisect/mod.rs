//! Finding the methods on which a JIT changes what a command does, and for jit-core the pass.
//!
//! The reference is the command on the runtime's own JIT. Each further run gives the JIT under test
//! some of the methods, by name, so that their order and number may vary from run to run.

mod change;
mod search;

pub use change::{Change, Stream};

use super::program::Program;
use super::{jits, libraries};
use anyhow::{Result, bail, ensure};
use jit_ee::Target;
use jit_host::{JitName, JitSpec, Options};
use spmi_collector::{Behaviour, Launch, RunCounts, Trial, trial};
use spmi_store::plan::{Choice, Plan, PlannedJit};
use std::collections::BTreeSet;
use std::time::Duration;

/// A run hangs if it takes this many times as long as the reference, and at least this long.
const HANG_FACTOR: u32 = 10;
const LEAST_HANG: Duration = Duration::from_secs(10);
/// A result is checked by runs with and without its methods in turn, which a command that fails at
/// random is unlikely to pass. A short search is checked until it has had this many runs.
const WELL_CHECKED_RUNS: usize = 20;
const LEAST_CHECKS: usize = 2;
const MOST_CHECKS: usize = 8;

pub struct Request {
    pub jit: JitSpec,
    pub program: Program,
    /// For one run.
    pub timeout: Option<Duration>,
    pub status_only: bool,
}

pub struct Bisected {
    pub answer: Answer,
    /// Of the command, until the methods were known and checked.
    pub runs: usize,
    /// Those after that, in search of the pass.
    pub pass_runs: usize,
    pub warnings: BTreeSet<String>,
}

pub enum Answer {
    /// The JIT compiled this many methods, and changed nothing.
    Unchanged(usize),
    /// Two runs on the runtime's own JIT differ.
    Flaky(Change),
    /// These methods showed the change in some runs, and not in others.
    Unsteady(Vec<String>),
    Found(Culprit),
}

pub struct Culprit {
    pub methods: Vec<String>,
    /// How many there were to choose from.
    pub suspects: usize,
    /// Whether the program ran with tiered compilation.
    pub is_tiered: bool,
    pub change: Change,
    pub pass: Blame,
}

pub enum Blame {
    /// The JIT is not jit-core.
    Unknown,
    /// The change is there without any optional pass.
    NoPass,
    /// The first pass which, with those before it, shows the change.
    Pass {
        name: String,
        /// Whether the change goes when only this pass is switched off.
        is_needed: bool,
    },
}

/// One run, as it is told to the user.
pub struct Step<'a> {
    /// Counted from 1.
    pub number: usize,
    pub given: Given<'a>,
    pub change: Option<&'a Change>,
}

/// What the JIT under test gets in a run.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    Nothing,
    All,
    Methods(&'a [String]),
    /// These methods, with these passes switched off.
    Without(&'a [String], &'a [String]),
}

struct Bisector<'a> {
    request: &'a Request,
    jit: PlannedJit,
    launch: Launch,
    tell: &'a dyn Fn(Step),
    /// `None` until the first run.
    reference: Option<Behaviour>,
    streams: Vec<Stream>,
    limit: Option<Duration>,
    runs: usize,
    warnings: BTreeSet<String>,
}

pub fn bisect(request: &Request, tell: &dyn Fn(Step)) -> Result<Bisected> {
    ensure!(
        request.jit.name != JitName::Live || !request.jit.options.is_empty(),
        "`live` is the JIT that the other is compared with: give it an option, or name another"
    );
    let mut bisector = Bisector {
        request,
        jit: jits::planned(&request.jit, Target::HOST)?,
        launch: request.program.launch()?,
        tell,
        reference: None,
        streams: match request.status_only {
            true => Vec::new(),
            false => vec![Stream::Stdout, Stream::Stderr],
        },
        limit: request.timeout,
        runs: 0,
        warnings: BTreeSet::new(),
    };
    let mut answer = bisector.find_methods()?;
    let runs = bisector.runs;
    if let Answer::Found(culprit) = &mut answer {
        culprit.pass = bisector.find_pass(&culprit.methods)?;
    }
    Ok(Bisected {
        answer,
        runs,
        pass_runs: bisector.runs - runs,
        warnings: bisector.warnings,
    })
}

impl Bisector<'_> {
    fn find_methods(&mut self) -> Result<Answer> {
        if let Some(change) = self.take_reference()? {
            return Ok(Answer::Flaky(change));
        }
        let (whole, change) = self.run(Given::All)?;
        let mut compiles = whole.counts.compiled_methods.iter();
        let is_tiered = compiles.any(|compile| compile.tier.contains("Tier"));
        let suspects = self.suspects(whole.counts)?;
        let Some(change) = change else {
            return Ok(Answer::Unchanged(suspects.len()));
        };
        let methods = search::needed(&suspects, |chosen| self.shows(Given::Methods(chosen)))?;
        self.check(Culprit {
            methods,
            suspects: suspects.len(),
            is_tiered,
            change,
            pass: Blame::Unknown,
        })
    }

    /// Runs the command twice on the runtime's own JIT, and returns how the runs differ.
    fn take_reference(&mut self) -> Result<Option<Change>> {
        let (first, _) = self.run(Given::Nothing)?;
        ensure!(
            first.behaviour.status.is_some(),
            "on the runtime's own JIT the command runs past --timeout, or prints without end"
        );
        if first.counts.processes == 0 {
            bail!("{}", first.counts.warnings.join("; "));
        }
        self.limit
            .get_or_insert(LEAST_HANG.max(first.elapsed * HANG_FACTOR));
        self.reference = Some(first.behaviour);
        let (_, change) = self.run(Given::Nothing)?;
        if let Some(Change::Output {
            stream: Stream::Stderr,
            ..
        }) = change
        {
            self.streams = vec![Stream::Stdout];
            let warning = "the command's standard error varies by itself, so it is not compared";
            self.warnings.insert(warning.to_owned());
            return Ok(None);
        }
        Ok(change)
    }

    /// The methods that the JIT got, each once, in the order that it first got them.
    fn suspects(&mut self, counts: RunCounts) -> Result<Vec<String>> {
        let mut seen = BTreeSet::new();
        let mut suspects = counts.announced;
        suspects.retain(|method| seen.insert(method.clone()));
        if suspects.is_empty() {
            let advice = "precompiled methods are compiled only with --no-r2r".to_owned();
            let why = counts.warnings.first().unwrap_or(&advice);
            bail!("{} was given no method: {why}", self.request.jit);
        }
        self.warnings.extend(counts.warnings);
        let left = counts.offered - counts.compiled - counts.invalid;
        if left > 0 {
            self.warnings.insert(format!(
                "the JIT declined or failed {left} of {} compiles, which the runtime's own then \
                 made; `spmi run` names them",
                counts.offered
            ));
        }
        Ok(suspects)
    }

    fn check(&mut self, mut culprit: Culprit) -> Result<Answer> {
        let checks = WELL_CHECKED_RUNS.saturating_sub(self.runs);
        let mut is_steady = true;
        for turn in 0..checks.clamp(LEAST_CHECKS, MOST_CHECKS) {
            if turn % 2 == 0 {
                if let (_, Some(change)) = self.run(Given::Nothing)? {
                    return Ok(Answer::Flaky(change));
                }
            } else {
                match self.run(Given::Methods(&culprit.methods))? {
                    (_, Some(change)) => culprit.change = change,
                    (_, None) => is_steady = false,
                }
            }
        }
        Ok(match is_steady {
            true => Answer::Found(culprit),
            false => Answer::Unsteady(culprit.methods),
        })
    }

    fn find_pass(&mut self, methods: &[String]) -> Result<Blame> {
        let Some(library) = self.jit.library.as_ref().filter(|it| it.is_core) else {
            return Ok(Blame::Unknown);
        };
        let mut passes = jit_host::optional_passes(library.path.as_ref())?;
        if passes.is_empty() {
            // The first release does not list its passes, and ignores names that it does not have.
            passes = jit_host::optional_passes(&libraries::core()?)?;
        }
        // The change is known to be there with all passes, and may be there with none.
        let shows_with_fewer = |count| self.shows(Given::Without(methods, &passes[count - 1..]));
        let enabled = search::least(passes.len() + 1, shows_with_fewer)? - 1;
        let Some(name) = passes[..enabled].last() else {
            return Ok(Blame::NoPass);
        };
        Ok(Blame::Pass {
            is_needed: !self.shows(Given::Without(methods, std::slice::from_ref(name)))?,
            name: name.clone(),
        })
    }

    fn shows(&mut self, given: Given) -> Result<bool> {
        Ok(self.run(given)?.1.is_some())
    }

    fn run(&mut self, given: Given) -> Result<(Trial, Option<Change>)> {
        let trial = trial(&self.plan(given), &self.launch, self.limit)?;
        if let Some(mistake) = trial.counts.mistakes.first() {
            bail!("{mistake}");
        }
        let reference = self.reference.as_ref();
        let change = reference.and_then(|it| change::between(it, &trial.behaviour, &self.streams));
        self.runs += 1;
        (self.tell)(Step {
            number: self.runs,
            given,
            change: change.as_ref(),
        });
        Ok((trial, change))
    }

    fn plan(&self, given: Given) -> Plan {
        let mut jit = self.jit.clone();
        let mut choice = Choice::default();
        match given {
            Given::Nothing => jit = PlannedJit::default(),
            Given::All => choice.announce = true,
            Given::Methods(methods) | Given::Without(methods, _) => {
                choice.exactly = Some(methods.iter().cloned().collect());
            }
        }
        if let Given::Without(_, passes) = given {
            skip_passes(&mut jit.options, passes);
        }
        self.request.program.plan(jit, choice)
    }
}

/// Switches passes of jit-core off, besides those that are off already.
pub fn skip_passes(options: &mut Options, passes: &[String]) {
    const OPTION: &str = "JitSkipPasses";
    let mut skipped = passes.to_vec();
    skipped.extend(options.remove(OPTION));
    options.insert(OPTION.to_owned(), skipped.join(";"));
}
