//! Timing a command on two JITs.
//!
//! The runs come in pairs, one on each JIT, so that a machine that slows down slows both. The JITs
//! take turns to go first.

mod interval;
mod stopping;

pub use interval::Interval;
pub use stopping::{LEAST_PAIRS, MOST_PAIRS, Verdict};

use super::jits;
use super::program::Program;
use anyhow::{Result, bail};
use jit_ee::Target;
use jit_host::JitSpec;
use spmi_collector::{Launch, Trial, trial};
use spmi_diffs::Which;
use spmi_store::plan::{Choice, Plan};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use stopping::Rule;
use xxhash_rust::xxh3::xxh3_64;

pub struct Request {
    /// The base and the diff.
    pub jits: [JitSpec; 2],
    pub program: Program,
    pub clock: Clock,
    /// Pairs of runs that are not timed.
    pub warm_up: usize,
    pub most_pairs: usize,
    pub most_time: Duration,
    /// Times that surely differ by less are the same. A fraction.
    pub precision: f64,
    /// For one run.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Wall,
    Cpu,
}

pub struct Timed {
    /// The diff's time over the base's.
    pub ratio: Interval,
    pub verdict: Verdict,
    pub sides: [Side; 2],
    pub warnings: BTreeSet<String>,
}

/// One JIT's timed runs.
#[derive(Default)]
pub struct Side {
    pub seconds: Vec<f64>,
    /// CPU time in the JIT, on any thread.
    pub jit_seconds: Vec<f64>,
    /// Hashes of the standard output.
    outputs: BTreeSet<u64>,
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    sorted[last / 2].midpoint(sorted[last.div_ceil(2)])
}

struct Timer<'a> {
    request: &'a Request,
    launch: Launch,
    plans: [Plan; 2],
    sides: [Side; 2],
    warnings: BTreeSet<String>,
}

/// `tell` hears the ratios so far after each pair of runs.
pub fn bench(request: &Request, tell: &dyn Fn(&[f64])) -> Result<Timed> {
    let program = &request.program;
    let [base, diff] = (request.jits.each_ref()).map(|jit| jits::planned(jit, Target::HOST));
    let mut timer = Timer {
        request,
        launch: program.launch()?,
        plans: [base?, diff?].map(|jit| program.plan(jit, Choice::default())),
        sides: Default::default(),
        warnings: BTreeSet::new(),
    };
    let start = Instant::now();
    for _ in 0..request.warm_up {
        timer.run(Which::Base)?;
        timer.run(Which::Diff)?;
    }
    let rule = Rule {
        most_pairs: request.most_pairs,
        precision: request.precision,
    };
    let mut ratios = Vec::new();
    loop {
        ratios.push(timer.time_pair(Which::BOTH[ratios.len() % 2])?);
        tell(&ratios);
        if let Some((ratio, verdict)) = rule.decide(&ratios, start.elapsed() > request.most_time) {
            timer.compare_outputs();
            return Ok(Timed {
                ratio,
                verdict,
                sides: timer.sides,
                warnings: timer.warnings,
            });
        }
    }
}

impl Timer<'_> {
    /// The diff's time over the base's.
    fn time_pair(&mut self, first: Which) -> Result<f64> {
        let mut seconds = [0.0; 2];
        for which in [first, first.other()] {
            let trial = self.run(which)?;
            seconds[which] = match self.request.clock {
                Clock::Wall => trial.elapsed.as_secs_f64(),
                Clock::Cpu => trial.cpu_time.as_secs_f64(),
            };
            let side = &mut self.sides[which];
            side.seconds.push(seconds[which]);
            side.jit_seconds.push(trial.counts.jit_seconds);
            side.outputs.insert(xxh3_64(&trial.behaviour.stdout));
        }
        Ok(seconds[Which::Diff] / seconds[Which::Base])
    }

    /// A run that failed, or that did not use its JIT, has no time worth comparing.
    fn run(&mut self, which: Which) -> Result<Trial> {
        let jit = &self.request.jits[which];
        let trial = trial(&self.plans[which], &self.launch, self.request.timeout)?;
        let counts = &trial.counts;
        if let Some(mistake) = counts.mistakes.first() {
            bail!("{mistake}");
        }
        match trial.behaviour.status {
            Some(0) => {}
            Some(status) => {
                let errors = String::from_utf8_lossy(&trial.behaviour.stderr);
                let message = errors.lines().next().unwrap_or("it gave no message");
                bail!("on {jit} the command ended with status {status}: {message}");
            }
            None => bail!("on {jit} the command ran past --timeout, or printed without end"),
        }
        if counts.compiled == 0 {
            let advice = "precompiled methods are compiled only with --no-r2r".to_owned();
            let declined = counts.declined.keys().next();
            let why = counts.warnings.first().or(declined).unwrap_or(&advice);
            bail!("{jit} compiled no method: {why}");
        }
        self.warnings.extend(counts.warnings.iter().cloned());
        if counts.compiled + counts.invalid < counts.offered {
            self.warnings.insert(format!(
                "{jit} left some methods to the runtime's own JIT; `spmi run` names them"
            ));
        }
        Ok(trial)
    }

    /// Output that varies by itself, as times do, says nothing about the JITs.
    fn compare_outputs(&mut self) {
        let [base, diff] = &self.sides;
        if base.outputs.len() == 1 && base.outputs != diff.outputs {
            let warning = "the command prints something else on the diff JIT; `spmi bisect` \
                           finds the method";
            self.warnings.insert(warning.to_owned());
        }
    }
}
