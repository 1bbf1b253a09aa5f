//! The no-inline marks of a JIT that was not there at the recording.
//!
//! RyuJIT marks a callee that it will never inline, and from then on passes it over unread. A mark is
//! one JIT's opinion. Given to another it would hide a change to the inliner; withheld from a JIT
//! that would have made it too, it changes about one method in a hundred for no reason. So each mark
//! in the recording is put to the new JIT:
//!
//! 1. The JIT compiles the context in which the mark was made, until it has made it too.
//! 2. If it does not, it compiles each later context that saw the mark, and has it from the first in
//!    which it does.
//!
//! Nothing here depends on which contexts are selected, except for which marks are looked at.

use crate::client::Worker;
use crate::lending::{Facts, MarkHistory};
use crate::parallel::map_in_parallel;
use crate::protocol::Job;
use crate::selection::Item;
use crate::side::Resolved;
use anyhow::Result;
use jit_ee::output::Outcome;
use jit_ee::record::{Note, Record};
use jit_ee::{MethodHandle, Target};
use jit_host::OptionsRead;
use rustc_hash::FxHashMap;
use spmi_store::Position;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// What a JIT thinks of one recorded mark.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opinion {
    MarksIn(Position),
    NeverMarks,
}

/// A mark that is not here could not be put to the JIT: the context that made it is not in the file,
/// or the JIT fails on it.
#[derive(Default)]
pub(crate) struct Opinions(FxHashMap<MethodHandle, Opinion>);

/// How the marks in one context's record apply to a JIT.
#[derive(Default)]
pub(crate) struct ContextMarks {
    /// Those that it does not have.
    pub lifted: Vec<MethodHandle>,
    /// Whether it is given one that it may not have made.
    pub is_inherited: bool,
}

fn noted(record: &Record, note: Note, jit: Option<u8>) -> impl Iterator<Item = MethodHandle> {
    record
        .entries()
        .filter(move |entry| entry.tag() == note as u8)
        .filter_map(move |entry| {
            let mut arguments = entry.arguments();
            jit.is_none_or(|jit| arguments.word() == u64::from(jit))
                .then(|| MethodHandle(arguments.word()))
        })
}

/// The marks of a recorded JIT that a context saw.
pub(crate) fn seen(record: &Record, jit: u8) -> impl Iterator<Item = MethodHandle> {
    noted(record, Note::NoInline, Some(jit))
}

impl Opinions {
    pub(crate) fn apply(&self, item: &Item, jit: u8) -> ContextMarks {
        let record = &item.context.record;
        let mut marks = ContextMarks::default();
        for method in seen(record, jit) {
            match self.0.get(&method) {
                Some(&Opinion::MarksIn(position)) if position < item.position => {}
                Some(_) => marks.lifted.push(method),
                None if noted(record, Note::Unmarked, None).any(|noted| noted == method) => {
                    marks.lifted.push(method)
                }
                None => marks.is_inherited = true,
            }
        }
        marks
    }
}

/// Puts the marks of one process to one JIT.
pub(crate) struct Poll<'a> {
    /// Any context of the process.
    pub sample: &'a Item<'a>,
    pub resolved: &'a Resolved,
    pub target: Target,
    pub facts: &'a Facts,
    pub jobs: usize,
    pub timeout: Duration,
}

/// One compile, made only to see which of some methods the JIT marks.
#[derive(Default)]
struct Probe {
    watched: Vec<MethodHandle>,
    lifted: Vec<MethodHandle>,
}

struct Probed {
    position: Position,
    marked: Vec<MethodHandle>,
    has_failed: bool,
}

impl Poll<'_> {
    /// The opinions that the contexts at `positions` depend on.
    pub(crate) fn run(&self, positions: &[Position]) -> Result<Opinions> {
        let known = self.facts.of(self.sample)?;
        let mut opinions = Opinions::default();
        let Some(history) = self.resolved.marks_of.and_then(|jit| known.marks.get(&jit)) else {
            return Ok(opinions);
        };
        let seen_in =
            |position: &Position| history.seen_in.get(position).into_iter().flatten().copied();
        let wanted: BTreeSet<MethodHandle> = positions.iter().flat_map(seen_in).collect();
        self.ask_where_made(history, &wanted, &mut opinions)?;

        let is_open = |method: &MethodHandle| {
            wanted.contains(method) && opinions.0.get(method) == Some(&Opinion::NeverMarks)
        };
        let last = positions.iter().max();
        let earlier = history
            .seen_in
            .keys()
            .filter(|&position| Some(position) < last);
        let later_chances: Vec<Position> = earlier
            .filter(|position| seen_in(position).any(|method| is_open(&method)))
            .copied()
            .collect();
        let others: BTreeSet<MethodHandle> = later_chances.iter().flat_map(seen_in).collect();
        self.ask_where_made(history, &(&others - &wanted), &mut opinions)?;

        let probe = |position: Position| {
            let is_unmade =
                |method: &MethodHandle| opinions.0.get(method) == Some(&Opinion::NeverMarks);
            let lifted: Vec<MethodHandle> = seen_in(&position).filter(is_unmade).collect();
            (
                position,
                Probe {
                    watched: lifted.clone(),
                    lifted,
                },
            )
        };
        let probes = later_chances.into_iter().map(probe).collect();
        for probed in self.probe(&probes)? {
            for method in probed
                .marked
                .into_iter()
                .filter(|method| wanted.contains(method))
            {
                if let Some(opinion @ Opinion::NeverMarks) = opinions.0.get_mut(&method) {
                    *opinion = Opinion::MarksIn(probed.position);
                }
            }
        }
        Ok(opinions)
    }

    fn ask_where_made(
        &self,
        history: &MarkHistory,
        methods: &BTreeSet<MethodHandle>,
        opinions: &mut Opinions,
    ) -> Result<()> {
        let mut probes: BTreeMap<Position, Probe> = BTreeMap::new();
        for method in methods {
            if let Some(&position) = history.made_in.get(method) {
                probes.entry(position).or_default().watched.push(*method);
            }
        }
        for probed in self.probe(&probes)? {
            for &method in &probes[&probed.position].watched {
                if probed.marked.contains(&method) {
                    opinions.0.insert(method, Opinion::MarksIn(probed.position));
                } else if !probed.has_failed {
                    opinions.0.insert(method, Opinion::NeverMarks);
                }
            }
        }
        Ok(())
    }

    /// The results are in the order of the contexts.
    fn probe(&self, probes: &BTreeMap<Position, Probe>) -> Result<Vec<Probed>> {
        let probes: Vec<_> = probes.iter().collect();
        let pages: Vec<_> = probes
            .chunk_by(|first, second| first.0.page == second.0.page)
            .collect();
        let mut setup = self.resolved.setup.clone();
        setup.options = OptionsRead::that_shape_code(&setup.options);
        let probed = map_in_parallel(&pages, self.jobs, |worker: &mut Option<Worker>, probes| {
            let page = self.sample.collection.page(probes[0].0.page)?;
            let contexts: Vec<_> = probes
                .iter()
                .map(|(position, _)| page.context(position.slot as usize))
                .collect();
            let mut jobs = Vec::new();
            for (context, (_, probe)) in contexts.iter().zip(*probes) {
                let mut job = Job::new(&page.process, context, self.target, self.resolved.marks_of);
                job.lifted.clone_from(&probe.lifted);
                job.watched.clone_from(&probe.watched);
                jobs.push(job);
            }
            let worker = Worker::reuse(worker, &setup)?;
            let results = worker.run(&jobs, self.timeout, || self.facts.of(self.sample))?;
            let probed = probes
                .iter()
                .zip(results)
                .map(|(&(&position, _), result)| Probed {
                    position,
                    has_failed: result.damage.is_some()
                        || matches!(result.outcome, Outcome::Failed { .. }),
                    marked: result.marked,
                });
            Ok(probed.collect::<Vec<_>>())
        })?;
        Ok(probed.into_iter().flatten().collect())
    }
}
