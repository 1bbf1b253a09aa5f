//! Compiling some contexts of one process, on one side and for one target.

use crate::cache::Shelf;
use crate::client::Worker;
use crate::counter::Counter;
use crate::lending::Facts;
use crate::marks::{self, ContextMarks, Opinions, Poll};
use crate::outcome::Replayed;
use crate::profiles;
use crate::protocol::{Job, JobResult, Setup};
use crate::selection::{Item, Selected};
use crate::side::{Resolved, Side};
use anyhow::{Result, anyhow, bail, ensure};
use jit_ee::output::Outcome;
use jit_ee::{Guid, Target, Version};
use jit_host::supported_versions;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Settings {
    pub jobs: usize,
    /// Per context.
    pub timeout: Duration,
    /// With none, each context is compiled for the machine that it was recorded on.
    pub targets: Vec<Target>,
    /// The folder of the result cache, if that is to be used.
    pub cache: Option<PathBuf>,
    /// Set to count the instructions of each compile.
    pub counter: Option<Counter>,
}

impl Settings {
    pub fn targets_for(&self, recorded_on: Target) -> Vec<Target> {
        match self.targets.as_slice() {
            [] => vec![recorded_on],
            targets => targets.to_vec(),
        }
    }

    /// How many times each side compiles each context.
    pub fn target_count(&self) -> usize {
        self.targets.len().max(1)
    }
}

pub(crate) fn check_version(guid: Guid, resolved: &Resolved, item: &Item) -> Result<()> {
    let recorded = item.process.version;
    let theirs = Version::from_guid(guid)
        .map_or("an unknown version of .NET".to_owned(), |version| {
            version.to_string()
        });
    ensure!(
        guid == recorded.guid(),
        "{} is a JIT for {theirs} (interface {guid}), but {} was recorded on {recorded} (interface {}); to compare JITs of two interfaces, use `spmi asmdiffs BASE DIFF -- COMMAND`; spmi supports {}",
        resolved.setup.library.display(),
        item.collection.path.display(),
        recorded.guid(),
        supported_versions(),
    );
    Ok(())
}

/// A side's index, a target, a collection and a process.
type PollKey = (usize, Target, PathBuf, u64);
type Polled = Arc<OnceLock<Result<Opinions, String>>>;

/// What the batches of one replay share.
pub(crate) struct Run<'a> {
    selected: &'a Selected,
    settings: &'a Settings,
    facts: Facts,
    polls: Mutex<HashMap<PollKey, Polled>>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(selected: &'a Selected, settings: &'a Settings) -> Self {
        Run {
            selected,
            settings,
            facts: Facts::default(),
            polls: Mutex::default(),
        }
    }
}

/// One thread's workers for one side.
#[derive(Default)]
pub(crate) struct Workers {
    plain: Option<Worker>,
    /// With listings on: see [`profiles`].
    listing: Option<Worker>,
}

pub(crate) struct Batch<'a> {
    pub run: &'a Run<'a>,
    pub side: &'a Side,
    pub side_index: usize,
    pub resolved: Resolved,
    pub target: Target,
}

impl Batch<'_> {
    /// Takes what the cache has, and compiles the rest.
    pub(crate) fn replay(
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
        let setup = Setup {
            counter: self.run.settings.counter,
            ..self.resolved.setup.clone()
        };
        let listing = Setup {
            options: profiles::listing_options(&setup.options),
            header_only: true,
            ..setup.clone()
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
        let mut listed = self
            .run_on(
                &mut workers.listing,
                &listing,
                &those(&|is_listed| is_listed),
            )?
            .into_iter();
        // The listed compile serves as the result, unless the user wants the JIT to print something
        // else.
        let prints = self.side.prints();
        let mut plain = self
            .run_on(
                &mut workers.plain,
                &setup,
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

    /// How the marks in a context's record apply. The first context to need them has them put to
    /// the JIT for all.
    fn marks(&self, item: &Item) -> Result<ContextMarks> {
        let Some(jit) = self.resolved.foreign_marks() else {
            return Ok(ContextMarks::default());
        };
        if marks::seen(&item.context.record, jit).next().is_none() {
            return Ok(ContextMarks::default());
        }
        let Run {
            selected,
            settings,
            facts,
            polls,
        } = self.run;
        let key = (
            self.side_index,
            self.target,
            item.collection.path.clone(),
            item.process.uid,
        );
        let polled = Arc::clone(
            polls
                .lock()
                .expect("no panic while locked")
                .entry(key)
                .or_default(),
        );
        let poll = Poll {
            sample: item,
            resolved: &self.resolved,
            target: self.target,
            facts,
            jobs: settings.jobs,
            timeout: settings.timeout,
        };
        let run_poll = || {
            poll.run(&selected.positions_in(item.collection))
                .map_err(|error| format!("{error:#}"))
        };
        match polled.get_or_init(run_poll) {
            Ok(opinions) => Ok(opinions.apply(item, jit)),
            Err(error) => Err(anyhow!(error.clone())),
        }
    }

    fn run_on(
        &self,
        worker: &mut Option<Worker>,
        setup: &Setup,
        items: &[&Item],
    ) -> Result<Vec<Replayed>> {
        let Some(first) = items.first() else {
            return Ok(Vec::new());
        };
        let worker = Worker::reuse(worker, setup)?;
        check_version(worker.guid, &self.resolved, first)?;
        let marks: Vec<ContextMarks> = items
            .iter()
            .map(|item| self.marks(item))
            .collect::<Result<_>>()?;
        let jobs: Vec<Job> = items
            .iter()
            .zip(&marks)
            .map(|(item, marks)| job(item, self.side, &self.resolved, self.target, marks))
            .collect();
        let timeout = self
            .run
            .settings
            .timeout
            .saturating_mul(setup.counter.map_or(1, Counter::slowdown));
        let results = worker.run(&jobs, timeout, || self.run.facts.of(first))?;
        // A RyuJIT for another machine compiles the method for its own, then notices and says that it
        // skipped it.
        let skipped = |result: &JobResult| matches!(&result.outcome, Outcome::Declined { .. });
        if self.target != Target::HOST && !self.resolved.is_core && results.iter().any(skipped) {
            bail!(
                "{} cannot make {} code",
                setup.library.display(),
                self.target
            );
        }
        Ok(results
            .into_iter()
            .zip(&marks)
            .map(|(result, marks)| Replayed::new(result, marks))
            .collect())
    }
}

pub(crate) fn job<'a>(
    item: &'a Item,
    side: &Side,
    resolved: &Resolved,
    target: Target,
    marks: &ContextMarks,
) -> Job<'a> {
    Job {
        record: side.stress.apply(&item.context.record),
        lifted: marks.lifted.clone(),
        ..Job::new(&item.process, &item.context, target, resolved.marks_of)
    }
}
