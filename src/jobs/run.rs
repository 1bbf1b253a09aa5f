//! Running a program on another JIT, without recording.

use super::jits;
use super::program::Program;
use anyhow::Result;
use jit_ee::Target;
use jit_host::{JitSpec, Pattern};
use spmi_collector::RunCounts;
use spmi_replayer::{nearest_names, short_method_name};
use spmi_store::plan::Choice;

pub struct Request {
    pub jit: JitSpec,
    /// The methods that it is given. The runtime's own JIT takes the rest.
    pub choice: Choice,
    pub program: Program,
}

pub fn run(request: Request) -> Result<RunCounts> {
    let patterns = request.choice.only.clone();
    let jit = jits::planned(&request.jit, Target::HOST)?;
    let plan = request.program.plan(jit, request.choice);
    let mut counts = spmi_collector::run(&plan, &request.program.launch()?)?;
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
