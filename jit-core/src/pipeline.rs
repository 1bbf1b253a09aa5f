//! Runs the steps of a compile: it names, times, dumps and verifies each, and skips the passes that
//! are switched off.

use std::cell::Cell;
use std::fmt::Write as _;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::arena::Arena;
use crate::ir::{Function, verify};
use crate::options::{
    ADDRESS_BASES, ALIGN_LOOPS, DEFAULT_COMPARERS, GUARDED_DEVIRTUALIZATION, INLINE,
    INLINE_HANDLERS, LIKELY_CASTS, LITERALS, NULLABLES, Options, SHARED_EPILOGS, THREAD_STATICS,
};
use crate::passes::{
    Context, FIRST, IMPORTING, LAST_TO_REPEAT, ORDER, PIPELINE, Pass, REPEAT_FROM, may_find_targets,
};

/// How often the early passes are repeated for code that a later one has made.
const MAX_REPEATS: usize = 5;

/// Watches the steps of one compile.
pub struct Monitor<'a> {
    options: &'a Options,
    /// The step that is running, for when it panics.
    current: &'a Cell<&'static str>,
    /// The method's name, if its IR is to be printed.
    dumped: Option<String>,
    /// If they are wanted, the times so far by step.
    times: Option<Vec<(&'static str, Duration)>>,
}

impl<'a> Monitor<'a> {
    pub fn new(
        options: &'a Options,
        current: &'a Cell<&'static str>,
        dumped: Option<String>,
        is_timed: bool,
    ) -> Monitor<'a> {
        Monitor {
            options,
            current,
            dumped,
            times: is_timed.then(Vec::new),
        }
    }

    pub fn step<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        self.current.set(name);
        let Some(times) = &mut self.times else {
            return work();
        };
        let start = Instant::now();
        let result = work();
        match times.iter_mut().find(|(step, _)| *step == name) {
            Some((_, total)) => *total += start.elapsed(),
            None => times.push((name, start.elapsed())),
        }
        result
    }

    /// Looks at what the last step has left.
    pub fn inspect(&self, function: &Function) {
        if let Some(method) = &self.dumped {
            self.options.print(&format!(
                "*** {method} after {}\n{function}\n",
                self.current.get()
            ));
        }
        if self.options.verify
            && let Err(problem) = verify(function)
        {
            panic!("{problem}");
        }
    }

    pub fn print_times(&self, method: &str) {
        let mut line = format!("; Nanoseconds for {method}:");
        for (step, time) in self.times.iter().flatten() {
            _ = write!(line, " {step}={}", time.as_nanos());
        }
        _ = writeln!(line, "; {} bytes of memory", Arena::peak_bytes());
        self.options.print(&line);
    }
}

pub fn run_passes(function: &mut Function, context: &mut Context, monitor: &mut Monitor) {
    run(PIPELINE, function, context, monitor);
}

/// Asks the runtime all that the passes would, and runs only as many of them as that takes.
pub fn ask_for_passes(function: &mut Function, context: &mut Context, monitor: &mut Monitor) {
    let optimize = context.compilation().optimize();
    let last = if optimize && may_find_targets(function) {
        LAST_TO_REPEAT
    } else {
        FIRST
    };
    run(&PIPELINE[..=position(last)], function, context, monitor);
    if !optimize {
        return;
    }
    for ask in PIPELINE.iter().filter_map(|pass| pass.ask) {
        ask(function, context);
    }
}

/// Of the pass's first run.
fn position(name: &str) -> usize {
    PIPELINE
        .iter()
        .position(|pass| pass.name == name)
        .expect("the order has been checked")
}

/// `passes` is the pipeline, or its start.
fn run(passes: &[Pass], function: &mut Function, context: &mut Context, monitor: &mut Monitor) {
    let compilation = context.compilation();
    let is_wanted = |pass: &Pass| {
        compilation.optimize() && !compilation.options().skipped_passes.contains(pass.name)
    };
    let mut repeats = 0;
    // The passes that have run since the last change that was not tidying.
    let mut up_to_date: SmallVec<[&str; 4]> = SmallVec::new();
    let mut remaining = passes.iter();
    while let Some(pass) = remaining.next() {
        if !pass.required && !is_wanted(pass) {
            continue;
        }
        if pass.needs_changes && up_to_date.contains(&pass.name) {
            continue;
        }
        let contract = function.contract_revision();
        let before = function.revision();
        monitor.step(pass.name, || (pass.run)(function, context));
        if !pass.is_tidying && function.revision() != before {
            up_to_date.clear();
        }
        if pass.needs_changes {
            up_to_date.push(pass.name);
        }
        debug_assert!(
            function.contract_revision() == contract || IMPORTING.contains(&pass.name),
            "only the front end may change the contract"
        );
        monitor.inspect(function);
        if context.take_has_new_code() && repeats < MAX_REPEATS {
            repeats += 1;
            remaining = passes[position(REPEAT_FROM)..].iter();
        }
    }
}

/// Describes the first of the rules in [`ORDER`] that the passes break.
pub fn check_order(pipeline: &[Pass]) -> std::result::Result<(), String> {
    match ORDER.iter().find(|(rule, _)| !rule.holds(pipeline)) {
        Some((rule, reason)) => Err(format!("the passes break {rule:?}: {reason}")),
        None => Ok(()),
    }
}

/// The names that `JitSkipPasses` takes, in the order of their first run.
pub fn optional_passes() -> Vec<&'static str> {
    let mut names = vec![
        INLINE,
        INLINE_HANDLERS,
        GUARDED_DEVIRTUALIZATION,
        LITERALS,
        THREAD_STATICS,
        LIKELY_CASTS,
        NULLABLES,
        DEFAULT_COMPARERS,
    ];
    for pass in PIPELINE {
        if !pass.required && !names.contains(&pass.name) {
            names.push(pass.name);
        }
    }
    names.extend([SHARED_EPILOGS, ALIGN_LOOPS, ADDRESS_BASES]);
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pipeline_keeps_to_its_order() {
        assert_eq!(check_order(PIPELINE), Ok(()));
    }

    #[test]
    fn a_pass_that_is_moved_or_dropped_is_reported_with_the_reason() {
        let mut moved = PIPELINE.to_vec();
        moved.swap(position("invert"), position("hoist"));
        assert!(check_order(&moved).unwrap_err().contains("sure to run"));
        let mut dropped = PIPELINE.to_vec();
        dropped.remove(position("objects"));
        assert!(check_order(&dropped).unwrap_err().contains("objects"));
    }
}
