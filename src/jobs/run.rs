//! Running a program on another JIT, without recording.

use super::{jits, libraries};
use anyhow::Result;
use jit_ee::Target;
use jit_host::{JitSpec, Pattern};
use spmi_collector::{Launch, RunCounts};
use spmi_replayer::{nearest_names, short_method_name};
use spmi_store::plan::{Choice, Job, Plan};
use std::ffi::OsString;

pub struct Request {
    pub jit: JitSpec,
    /// The methods that it is given. The runtime's own JIT takes the rest.
    pub choice: Choice,
    /// Patterns over command lines.
    pub processes: Vec<String>,
    pub no_r2r: bool,
    pub command: Vec<OsString>,
}

pub fn run(request: Request) -> Result<RunCounts> {
    let patterns = request.choice.only.clone();
    let plan = Plan {
        live: jits::planned(&request.jit, Target::HOST)?,
        processes: request.processes,
        job: Job::Run(request.choice),
    };
    let launch = Launch {
        command: request.command,
        shim: libraries::shim()?,
        no_r2r: request.no_r2r,
        ..Launch::default()
    };
    let mut counts = spmi_collector::run(&plan, &launch)?;
    counts.mistakes.extend(no_match(&patterns, &counts));
    Ok(counts)
}

/// What to say if the program compiled no method that a pattern names.
fn no_match(patterns: &[String], counts: &RunCounts) -> Option<String> {
    let wanted = patterns.first()?;
    let matches_some = |pattern: &String| {
        let pattern = Pattern(pattern.clone());
        counts.passed_over.iter().any(|name| pattern.matches(name))
    };
    if counts.offered > 0 || counts.processes == 0 || patterns.iter().any(matches_some) {
        return None;
    }
    let names = counts
        .passed_over
        .iter()
        .map(|name| short_method_name(name));
    Some(format!(
        "no compiled method matches --method {wanted}; the nearest are: {}. A precompiled method \
         is compiled only with --no-r2r",
        nearest_names(wanted, names)
    ))
}
