//! Running the selected contexts on each side.

use crate::cache::{Cache, Shelf};
use crate::client::Worker;
use crate::facts::Facts;
use crate::protocol::{Job, JobResult, Setup};
use crate::side::Resolved;
use crate::worker::Compiler;
use crate::{Counter, Item, Results, Selected, Side, profiles};
use anyhow::{Result, bail, ensure};
use jit_ee::output::Outcome;
use jit_ee::record::Record;
use jit_ee::{Guid, Target, Version};
use jit_host::{OptionsRead, Replayer, supported_versions};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Settings {
    pub jobs: usize,
    /// Per context.
    pub timeout: Duration,
    pub targets: Vec<Target>,
    /// The folder of the result cache, if that is to be used.
    pub cache: Option<PathBuf>,
    /// Set to count the instructions of each compile.
    pub counter: Option<Counter>,
}

/// One context on one side.
#[derive(Serialize, Deserialize)]
pub struct Replayed {
    /// Without symbols: see [`Item::add_symbols`].
    pub outcome: Outcome,
    /// What the JIT wrote to its standard output, as it does for `JitDisasm`.
    pub printed: String,
    /// The facts that came from other contexts.
    pub borrowed: Record,
    /// What [`Settings::counter`] counted.
    pub instructions: u64,
}

fn check_version(guid: Guid, resolved: &Resolved, item: &Item) -> Result<()> {
    let (library, recorded) = (resolved.setup.library.display(), item.process.version);
    let theirs = Version::from_guid(guid)
        .map_or("an unknown version of .NET".to_owned(), |version| {
            version.to_string()
        });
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
            let known = started
                .iter()
                .position(|worker| worker.setup == resolved.setup);
            let worker = known.map_or_else(
                || Worker::start(resolved.setup.clone()),
                |at| Ok(started.swap_remove(at)),
            )?;
            check_version(worker.guid, &resolved, &item)?;
            read.names.extend(worker.read.names.iter().cloned());
            read.not_hexadecimal
                .extend(worker.read.not_hexadecimal.clone());
            started.push(worker);
        }
    }
    if started.is_empty() {
        Ok(())
    } else {
        read.check(sides.iter().flat_map(|side| side.spec.options.keys()))
    }
}

fn job<'a>(item: &'a Item, side: &Side, resolved: &Resolved, target: Target) -> Job<'a> {
    let method = Cow::Borrowed(item.context.header.method.as_str());
    Job {
        record: side.stress.apply(&item.context.record),
        method,
        target,
        marks_of: resolved.marks_of,
    }
}

/// Marks count as inherited only if they are another JIT's.
fn settle_marks(mut outcome: Outcome, resolved: &Resolved) -> Outcome {
    if let Outcome::Ok(compiled) = &mut outcome {
        compiled.inherited_marks &= !resolved.was_recorded;
    }
    outcome
}

/// One thread's workers for one side.
#[derive(Default)]
struct Workers {
    plain: Option<Worker>,
    /// With listings on: see [`profiles`].
    listing: Option<Worker>,
}

/// Contexts of one process, on one side and target.
struct Batch<'a> {
    side: &'a Side,
    resolved: Resolved,
    target: Target,
    settings: &'a Settings,
    facts: &'a Facts,
}

impl Batch<'_> {
    /// Takes what the cache has, and compiles the rest.
    fn replay(
        &self,
        workers: &mut Workers,
        items: &[Item],
        shelf: Option<&Shelf>,
    ) -> Result<Vec<Replayed>> {
        let cached = shelf.map_or_else(
            || items.iter().map(|_| None).collect(),
            |shelf| shelf.get(items),
        );
        let lacking: Vec<&Item> = items
            .iter()
            .zip(&cached)
            .filter_map(|(item, cached)| cached.is_none().then_some(item))
            .collect();
        let fresh = self.compile(workers, &lacking)?;
        shelf.inspect(|shelf| shelf.put(lacking.into_iter().zip(&fresh)));
        let mut fresh = fresh.into_iter();
        Ok(cached
            .into_iter()
            .filter_map(|cached| cached.or_else(|| fresh.next()))
            .collect())
    }

    fn compile(&self, workers: &mut Workers, items: &[&Item]) -> Result<Vec<Replayed>> {
        let setup = &Setup {
            counter: self.settings.counter,
            ..self.resolved.setup.clone()
        };
        let is_accounted = !self.resolved.is_core && setup.counter.is_none();
        let is_listed: Vec<bool> = items
            .iter()
            .map(|item| is_accounted && profiles::root_has_profile(&item.context.record))
            .collect();
        let those = |wanted: &dyn Fn(bool) -> bool| -> Vec<&Item> {
            items
                .iter()
                .zip(&is_listed)
                .filter_map(|(&item, &is_listed)| wanted(is_listed).then_some(item))
                .collect()
        };
        let listing = Setup {
            options: profiles::listing_options(&setup.options),
            header_only: true,
            ..setup.clone()
        };
        let mut listed = self
            .run(
                &mut workers.listing,
                &listing,
                &those(&|is_listed| is_listed),
            )?
            .into_iter();
        // The listed compile serves as the result, unless the user wants the JIT to print something
        // else.
        let prints = self.side.prints();
        let mut plain = self
            .run(
                &mut workers.plain,
                setup,
                &those(&|is_listed| prints || !is_listed),
            )?
            .into_iter();
        let result = |(item, is_listed): (&&Item, bool)| {
            if !is_listed {
                return plain.next();
            }
            let mut listed = listed.next()?;
            let listing = std::mem::take(&mut listed.printed);
            let mut replayed = if prints { plain.next()? } else { listed };
            profiles::account(&mut replayed, &item.context.record, &listing);
            Some(replayed)
        };
        Ok(items.iter().zip(is_listed).filter_map(result).collect())
    }

    /// Reuses `worker` if it has the right library and options.
    fn run(
        &self,
        worker: &mut Option<Worker>,
        setup: &Setup,
        items: &[&Item],
    ) -> Result<Vec<Replayed>> {
        let (Some(first), resolved, target) = (items.first(), &self.resolved, self.target) else {
            return Ok(Vec::new());
        };
        let worker = match worker.take().filter(|worker| worker.setup == *setup) {
            Some(running) => worker.insert(running),
            None => worker.insert(Worker::start(setup.clone())?),
        };
        check_version(worker.guid, resolved, first)?;
        let jobs: Vec<Job> = items
            .iter()
            .map(|item| job(item, self.side, resolved, target))
            .collect();
        let mut borrowed = vec![Record::default(); items.len()];
        let mut lend = |index: usize, key: &[u8]| {
            self.facts
                .lend(items[index], key)
                .inspect(|answer| borrowed[index].push(key, answer))
        };
        let timeout = self
            .settings
            .timeout
            .saturating_mul(setup.counter.map_or(1, Counter::slowdown));
        let results = worker.run(&jobs, timeout, &mut lend)?;
        // A RyuJIT for another machine compiles the method for its own, then notices and says that
        // it skipped it.
        let skipped = |result: &JobResult| matches!(&result.outcome, Outcome::Declined { .. });
        if target != Target::HOST && !resolved.is_core && results.iter().any(skipped) {
            bail!("{} cannot make {target} code", setup.library.display());
        }
        let replayed = |(
            JobResult {
                outcome,
                printed,
                reading,
            },
            borrowed,
        )| Replayed {
            outcome: settle_marks(outcome, resolved),
            printed,
            borrowed,
            instructions: reading,
        };
        Ok(results.into_iter().zip(borrowed).map(replayed).collect())
    }
}

/// Replays every selected context, for each target, on every side. `each` gets one [`Replayed`] per
/// side, and runs on several threads at once; its results come back in the order of the
/// collections.
pub fn replay<R: Send>(
    selected: &Selected,
    sides: &[Side],
    settings: &Settings,
    each: impl Fn(&Item, Target, Vec<Replayed>) -> R + Sync,
) -> Result<Results<R>> {
    check_sides(selected, sides)?;
    let facts = Facts::default();
    let cache = settings
        .cache
        .as_deref()
        .filter(|_| settings.counter.is_none())
        .and_then(Cache::open);
    selected.map_batches(settings.jobs, |workers: &mut Vec<Workers>, items| {
        workers.resize_with(sides.len(), Workers::default);
        let mut per_target = Vec::new();
        for &target in &settings.targets {
            let run = |(index, (workers, side)): (usize, (&mut Workers, &Side))| {
                let resolved = side.resolve(&items[0].process, target)?;
                let cache = cache.as_ref().filter(|_| !side.prints());
                let shelf = cache
                    .and_then(|cache| cache.shelf(&items[0], (index, side), &resolved, target));
                Batch {
                    side,
                    resolved,
                    target,
                    settings,
                    facts: &facts,
                }
                .replay(workers, &items, shelf.as_deref())
                .map(Vec::into_iter)
            };
            per_target.push((
                target,
                workers
                    .iter_mut()
                    .zip(sides)
                    .enumerate()
                    .map(run)
                    .collect::<Result<Vec<_>>>()?,
            ));
        }
        let mut rows = Vec::with_capacity(items.len() * per_target.len());
        for item in &items {
            for (target, per_side) in &mut per_target {
                rows.push(each(
                    item,
                    *target,
                    per_side.iter_mut().filter_map(Iterator::next).collect(),
                ));
            }
        }
        Ok(rows)
    })
}

/// One side, loaded into this very process: for a debugger or a profiler. Its crash is this
/// process's, and what it prints goes straight out. A library can be loaded with only one set of
/// options.
pub struct InProcess<'a> {
    side: &'a Side,
    loaded: Option<(Setup, Compiler)>,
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
        InProcess {
            side,
            loaded: None,
            facts: Facts::default(),
        }
    }

    pub fn compile(&mut self, item: &Item, target: Target) -> Result<Outcome> {
        let resolved = self.side.resolve(&item.process, target)?;
        let (setup, compiler) = match &mut self.loaded {
            Some(loaded) => loaded,
            unloaded => unloaded.insert((resolved.setup.clone(), Compiler::load(&resolved.setup)?)),
        };
        ensure!(
            *setup == resolved.setup,
            "these contexts were recorded with different JITs or options; select fewer"
        );
        check_version(compiler.jit.guid, &resolved, item)?;
        compiler.read.check(self.side.spec.options.keys())?;
        let outcome = compiler.compile(
            job(item, self.side, &resolved, target),
            &Local(item, &self.facts),
        );
        // SAFETY: null means every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        Ok(settle_marks(outcome, &resolved))
    }
}
