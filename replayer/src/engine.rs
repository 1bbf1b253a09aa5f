//! Running the selected contexts on each side.

use crate::client::Worker;
use crate::facts::Facts;
use crate::protocol::{Job, JobResult};
use crate::side::Resolved;
use crate::worker::Compiler;
use crate::{Item, Results, Selected, Side};
use anyhow::{Result, bail, ensure};
use jit_ee::output::Outcome;
use jit_ee::record::Record;
use jit_ee::{Guid, Target, Version};
use jit_host::{OptionsRead, Replayer, supported_versions};
use std::borrow::Cow;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Settings {
    pub jobs: usize,
    /// Per context.
    pub timeout: Duration,
    pub targets: Vec<Target>,
}

/// One context on one side.
pub struct Replayed {
    /// Without symbols: see [`Item::add_symbols`].
    pub outcome: Outcome,
    /// What the JIT wrote to its standard output, as it does for `JitDisasm`.
    pub printed: String,
    /// The facts that came from other contexts.
    pub borrowed: Record,
}

fn check_version(guid: Guid, resolved: &Resolved, item: &Item) -> Result<()> {
    let (library, recorded) = (resolved.setup.library.display(), item.process.version);
    let theirs =
        Version::from_guid(guid).map_or("an unknown version of .NET".to_owned(), |version| version.to_string());
    ensure!(
        guid == recorded.guid(),
        "{library} is a JIT for {theirs} (interface {guid}), but {} was recorded on {recorded} (interface {}); spmi supports {}",
        item.collection.path.display(),
        recorded.guid(),
        supported_versions(),
    );
    Ok(())
}

/// Starts each side once per collection, to find a wrong library or option before any work is done.
pub fn check_sides(selected: &Selected, sides: &[Side]) -> Result<()> {
    let (mut read, mut started) = (OptionsRead::default(), Vec::<Worker>::new());
    for item in selected.samples() {
        for side in sides {
            let resolved = side.resolve(&item.process, Target::HOST)?;
            let known = started.iter().position(|worker| worker.setup == resolved.setup);
            let worker =
                known.map_or_else(|| Worker::start(resolved.setup.clone()), |at| Ok(started.swap_remove(at)))?;
            check_version(worker.guid, &resolved, &item)?;
            read.names.extend(worker.read.names.iter().cloned());
            read.not_hexadecimal.extend(worker.read.not_hexadecimal.clone());
            started.push(worker);
        }
    }
    if started.is_empty() { Ok(()) } else { read.check(sides.iter().flat_map(|side| side.spec.options.keys())) }
}

fn job<'a>(item: &'a Item, resolved: &Resolved, target: Target) -> Job<'a> {
    let (record, method) = (Cow::Borrowed(&item.context.record), Cow::Borrowed(item.context.header.method.as_str()));
    Job { record, method, target, marks_of: resolved.marks_of }
}

/// Marks count as inherited only if they are another JIT's.
fn settle_marks(mut outcome: Outcome, resolved: &Resolved) -> Outcome {
    if let Outcome::Ok(compiled) = &mut outcome {
        compiled.inherited_marks &= !resolved.was_recorded;
    }
    outcome
}

/// Replays contexts of one process on one side, reusing `worker` if it has the right library and options.
fn replay_batch(
    worker: &mut Option<Worker>,
    items: &[Item],
    (side, target): (&Side, Target),
    settings: &Settings,
    facts: &Facts,
) -> Result<Vec<Replayed>> {
    let resolved = side.resolve(&items[0].process, target)?;
    let worker = match worker.take().filter(|worker| worker.setup == resolved.setup) {
        Some(running) => worker.insert(running),
        None => worker.insert(Worker::start(resolved.setup.clone())?),
    };
    check_version(worker.guid, &resolved, &items[0])?;
    let jobs: Vec<Job> = items.iter().map(|item| job(item, &resolved, target)).collect();
    let mut borrowed = vec![Record::default(); items.len()];
    let lend =
        |index: usize, key: &[u8]| facts.lend(&items[index], key).inspect(|answer| borrowed[index].push(key, answer));
    let results = worker.run(&jobs, settings.timeout, lend)?;
    // A RyuJIT for another machine compiles the method for its own, then notices and says that it skipped it.
    let skipped = |result: &JobResult| matches!(&result.outcome, Outcome::Declined { .. });
    if target != Target::HOST && !resolved.is_core && results.iter().any(skipped) {
        bail!("{} cannot make {target} code", resolved.setup.library.display());
    }
    let replayed = |(JobResult { outcome, printed }, borrowed)| Replayed {
        outcome: settle_marks(outcome, &resolved),
        printed,
        borrowed,
    };
    Ok(results.into_iter().zip(borrowed).map(replayed).collect())
}

/// Replays every selected context, for each target, on every side. `each` gets one [`Replayed`] per side, and runs on
/// several threads at once; its results come back in the order of the collections.
pub fn replay<R: Send>(
    selected: &Selected,
    sides: &[Side],
    settings: &Settings,
    each: impl Fn(&Item, Target, Vec<Replayed>) -> R + Sync,
) -> Result<Results<R>> {
    check_sides(selected, sides)?;
    let facts = Facts::default();
    selected.map_batches(settings.jobs, |workers: &mut Vec<Option<Worker>>, items| {
        workers.resize_with(sides.len(), || None);
        let mut per_target = Vec::new();
        for &target in &settings.targets {
            let run =
                |(worker, side)| replay_batch(worker, &items, (side, target), settings, &facts).map(Vec::into_iter);
            per_target.push((target, workers.iter_mut().zip(sides).map(run).collect::<Result<Vec<_>>>()?));
        }
        let mut rows = Vec::with_capacity(items.len() * per_target.len());
        for item in &items {
            for (target, per_side) in &mut per_target {
                rows.push(each(item, *target, per_side.iter_mut().filter_map(Iterator::next).collect()));
            }
        }
        Ok(rows)
    })
}

/// One side, loaded into this very process: for a debugger or a profiler. Its crash is this process's, and what it
/// prints goes straight out. A library can be loaded with only one set of options.
pub struct InProcess<'a> {
    side: &'a Side,
    loaded: Option<(crate::protocol::Setup, Compiler)>,
    facts: Facts,
}

struct Local<'a>(&'a Item<'a>, &'a Facts);

impl Replayer for Local<'_> {
    fn borrow(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.1.lend(self.0, key)
    }

    /// Stops where a debugger can see the JIT's stack.
    fn assertion_failed(&self, detail: String) {
        eprintln!("assertion failed: {detail}");
        std::process::abort();
    }

    fn method_name(&self) -> &str {
        &self.0.context.header.method
    }
}

impl<'a> InProcess<'a> {
    pub fn new(side: &'a Side) -> Self {
        InProcess { side, loaded: None, facts: Facts::default() }
    }

    pub fn compile(&mut self, item: &Item, target: Target) -> Result<Outcome> {
        let resolved = self.side.resolve(&item.process, target)?;
        let (setup, compiler) = match &mut self.loaded {
            Some(loaded) => loaded,
            unloaded => unloaded.insert((resolved.setup.clone(), Compiler::load(&resolved.setup)?)),
        };
        ensure!(*setup == resolved.setup, "these contexts were recorded with different JITs or options; select fewer");
        check_version(compiler.jit.guid, &resolved, item)?;
        compiler.read.check(self.side.spec.options.keys())?;
        let outcome = compiler.compile(job(item, &resolved, target), &Local(item, &self.facts));
        // SAFETY: null means every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        Ok(settle_marks(outcome, &resolved))
    }
}
