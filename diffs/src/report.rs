//! The result of a comparison, as plain data. Every table, page and gate is derived from it.
//!
//! It does not know how the two sides were made. Reports of disjoint contexts can be joined, and
//! the result does not depend on how the contexts were split or in which order they came.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use jit_ee::output::{FailureCause, OutputKind};
use serde::{Deserialize, Serialize};

use crate::cause::Cause;
use crate::cost::CostReport;
use crate::findings::{Finding, FindingChanges, REMEMBERED_REFUSAL};
use crate::inlining::InlineChange;
use crate::patch::Patch;
use crate::regression::OpenRegression;
use crate::score::Score;
use crate::subject::{Subject, Which};
use crate::text::{percent, signed, signed_percent};

/// What was compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The command's name, such as `asmdiffs`.
    pub command: String,
    pub sides: [Origin; 2],
    /// Warnings about how far the result can be trusted.
    pub notes: BTreeSet<String>,
    /// Which part of the contexts this is, counting from 1, and of how many.
    pub shard: Option<(u32, u32)>,
    #[serde(default)]
    pub sampled: Option<Sampled>,
}

/// The CPU time of the whole program, whatever contexts are selected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampled {
    pub millis: u64,
    /// That of the second recording, if there are two and both were sampled.
    pub diff_millis: Option<u64>,
}

impl Run {
    /// Whether both sides are the same library, with the same options.
    pub fn is_one_jit(&self) -> bool {
        let [base, diff] = &self.sides;
        base.is_jit && base.fingerprint == diff.fingerprint
    }
}

/// Where one side's code came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// As the user named it: a JIT with its options, or a collection.
    pub name: String,
    /// A hash of its content, which is the same on every machine.
    pub fingerprint: String,
    /// Whether `name` is a JIT that `spmi replay` accepts.
    pub is_jit: bool,
}

/// How one side's compile ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Ok(Measures),
    Missed { call: String },
    Declined { reason: String },
    Failed { cause: FailureCause, detail: String },
}

impl Ending {
    pub fn measures(&self) -> Option<&Measures> {
        match self {
            Ending::Ok(measures) => Some(measures),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measures {
    pub bytes: u32,
    pub instructions: u32,
    pub score: Score,
    pub jit_nanos: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub borrowed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub same_as_live: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub pgo: Pgo,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The profiles that one compile was offered, and those that it threw away because they did not
/// fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pgo {
    pub offered: u32,
    pub mismatched: u32,
    pub reasons: Vec<String>,
    /// The JIT tells nothing of its inlinees' profiles.
    pub roots_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub outputs: Vec<OutputKind>,
    pub cause: Cause,
    pub inlining: Vec<InlineChange>,
    pub prolog_bytes: [u32; 2],
    pub patch: Patch,
    #[serde(default)]
    pub findings: FindingChanges,
    /// The time that the program gains by it, if that was sampled. Less is better.
    #[serde(default)]
    pub millis: f64,
}

impl Difference {
    /// Whether a call is inlined on one side and refused on the other.
    pub fn changes_a_decision(&self) -> bool {
        self.inlining.iter().any(|change| change.reason.is_some())
    }
}

/// Why a context that both sides compiled cannot be taken at its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// The outputs are equal, but a JIT passed over a callee because another JIT had marked it.
    InheritedMarks,
    /// One JIT gives other output each time that it runs.
    Unstable,
    /// One recording has only code that runs briefly, and the other has optimised code.
    OtherTier,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub subject: Subject,
    pub sides: [Ending; 2],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub difference: Option<Box<Difference>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

/// What [`Report::add`] takes.
pub struct Compared {
    pub row: Row,
    pub metrics: [Vec<(String, i64)>; 2],
}

impl Row {
    /// A row with no difference to show.
    pub fn plain(subject: Subject, sides: [Ending; 2]) -> Row {
        Row {
            subject,
            sides,
            difference: None,
            doubt: None,
        }
    }

    /// Takes the difference back, so that it moves no total.
    pub fn mark_unstable(&mut self) {
        if let [Ending::Ok(base), Ending::Ok(diff)] = &mut self.sides {
            diff.bytes = base.bytes;
            diff.instructions = base.instructions;
            diff.score = base.score;
        }
        self.difference = None;
        self.doubt = Some(Doubt::Unstable);
    }

    /// The size of the base's code. Where it has none, the diff's or the live code stands in.
    pub fn base_bytes(&self) -> u32 {
        let compiled = self.sides.iter().find_map(Ending::measures);
        compiled.map_or(self.subject.live_bytes, |measures| measures.bytes)
    }

    /// Both sides' measures, if both have code of a like kind.
    pub fn compared(&self) -> Option<[&Measures; 2]> {
        if self.doubt == Some(Doubt::OtherTier) {
            return None;
        }
        Some([self.sides[0].measures()?, self.sides[1].measures()?])
    }

    /// A row that differs, with what reports need of it.
    pub fn changed(&self) -> Option<Changed<'_>> {
        let [base, diff] = self.compared()?;
        Some(Changed {
            subject: &self.subject,
            base,
            diff,
            difference: self.difference.as_ref()?,
        })
    }

    /// How many more profiles the diff side threw away.
    pub fn new_mismatches(&self) -> u32 {
        self.compared().map_or(0, |[base, diff]| {
            diff.pgo.mismatched.saturating_sub(base.pgo.mismatched)
        })
    }

    /// The reason, if only the diff side declined.
    pub fn newly_declined(&self) -> Option<&str> {
        match &self.sides {
            [Ending::Ok(_), Ending::Declined { reason }] => Some(reason),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Changed<'a> {
    pub subject: &'a Subject,
    pub base: &'a Measures,
    pub diff: &'a Measures,
    pub difference: &'a Difference,
}

impl Changed<'_> {
    /// `+12 (+4.17%) : 3f09c1 - Shop.Cart:Total():int:this (Tier1)`
    pub fn heading(&self) -> String {
        let subject = self.subject;
        let target = if subject.target == Default::default() {
            String::new()
        } else {
            format!(", {}", subject.target)
        };
        let bytes = signed(self.byte_change());
        let percent = signed_percent(self.byte_percent());
        format!(
            "{bytes} ({percent}) : {} - {} ({}{target})",
            subject.id, subject.method, subject.tier
        )
    }

    pub fn byte_change(&self) -> i64 {
        i64::from(self.diff.bytes) - i64::from(self.base.bytes)
    }

    pub fn byte_percent(&self) -> f64 {
        percent(self.byte_change() as f64, self.base.bytes.into())
    }

    pub fn score_percent(&self) -> f64 {
        self.diff.score.log_ratio(self.base.score).exp_m1() * 100.0
    }
}

/// A method that only one of two recordings has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unpaired {
    pub subject: Subject,
    pub findings: Vec<Finding>,
}

/// Sums of the numbers that a JIT reported about itself.
pub type Metrics = BTreeMap<String, i64>;

pub fn add_metrics(sums: &mut Metrics, more: impl IntoIterator<Item = (String, i64)>) {
    for (name, value) in more {
        let sum = sums.entry(name).or_default();
        *sum = sum.wrapping_add(value);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub run: Run,
    /// Sorted by subject, after [`Report::finish`].
    pub rows: Vec<Row>,
    /// Over the compared contexts.
    pub metrics: [Metrics; 2],
    /// Methods that only the base has, and that only the diff has, when the sides are two
    /// programs.
    pub unmatched: [Vec<String>; 2],
    /// Those of them that `--watch` names.
    #[serde(default)]
    pub watched_unpaired: [Vec<Unpaired>; 2],
    /// Contexts that could not be read.
    pub damaged: usize,
    /// The compile cost, if it was measured.
    pub cost: Option<CostReport>,
    /// What the history remembers, if this is a night's report.
    #[serde(skip)]
    pub open_regressions: Option<Vec<OpenRegression>>,
}

impl Report {
    pub fn new(run: Run) -> Self {
        Self {
            run,
            ..Self::default()
        }
    }

    pub fn add(&mut self, compared: Compared) {
        self.rows.push(compared.row);
        for (sums, metrics) in self.metrics.iter_mut().zip(compared.metrics) {
            add_metrics(sums, metrics);
        }
    }

    /// Puts the rows in order. Call it after the last [`Report::add`].
    pub fn finish(&mut self) {
        self.rows.sort_unstable_by(|a, b| a.subject.cmp(&b.subject));
        self.unmatched.iter_mut().for_each(|methods| methods.sort());
        if self.run.shard.is_none() {
            self.restore_remembered_reasons();
        }
    }

    /// RyuJIT says why it will never inline a callee only in the first compile that tries.
    fn restore_remembered_reasons(&mut self) {
        let mut reasons: BTreeMap<String, String> = BTreeMap::new();
        for changed in self.changed() {
            if let Cause::Refused { callee, reason } = &changed.difference.cause
                && reason != REMEMBERED_REFUSAL
            {
                reasons.entry(callee.clone()).or_insert(reason.clone());
            }
        }
        for difference in self
            .rows
            .iter_mut()
            .filter_map(|row| row.difference.as_mut())
        {
            if let Cause::Refused { callee, reason } = &mut difference.cause
                && reason == REMEMBERED_REFUSAL
                && let Some(first) = reasons.get(callee)
            {
                reason.clone_from(first);
                if let Some(change) = difference.inlining.first_mut() {
                    change.reason = Some(first.clone());
                }
            }
        }
    }

    /// Some time as a percentage of the program's, if that was sampled.
    pub fn share_of_time(&self, millis: f64) -> Option<f64> {
        Some(percent(millis, self.run.sampled?.millis as f64))
    }

    /// The change of run time, if there are samples: measured if both sides have their own, and
    /// otherwise estimated. The same code is taken to take the same time.
    pub fn time_percent(&self) -> Option<f64> {
        /// An estimate may overshoot, and no change saves all of the time.
        const MOST_SAVED: f64 = -99.0;
        let sampled = self.run.sampled?;
        let estimated = self
            .changed()
            .fold(0.0, |sum, changed| sum + changed.difference.millis);
        let millis = match sampled.diff_millis {
            Some(after) if self.changed().next().is_some() => after as f64 - sampled.millis as f64,
            _ => estimated,
        };
        Some(self.share_of_time(millis)?.max(MOST_SAVED))
    }

    pub fn changed(&self) -> impl Iterator<Item = Changed<'_>> {
        self.rows.iter().filter_map(Row::changed)
    }

    /// One report from several, each with the name of its file. They must be of the same two sides,
    /// and if they are shards, all of them.
    pub fn join(parts: Vec<(String, Report)>) -> Result<Report> {
        let Some((first_name, first)) = parts.first() else {
            bail!("there are no results to join")
        };
        let mut shards = BTreeSet::new();
        for (name, part) in &parts {
            for which in Which::BOTH {
                let a = &first.run.sides[which];
                let b = &part.run.sides[which];
                ensure!(
                    a.fingerprint == b.fingerprint,
                    "{first_name} and {name} have another {} side: {} and {}, or two builds of it",
                    which.name(),
                    a.name,
                    b.name
                );
            }
            shards.extend(part.run.shard);
        }
        for &(_, count) in &shards {
            let missing: Vec<_> = (1..=count)
                .filter(|&i| !shards.contains(&(i, count)))
                .map(|i| format!("{i}/{count}"))
                .collect();
            ensure!(
                missing.is_empty(),
                "the result of shard {} is missing",
                missing.join(", ")
            );
        }

        let mut joined = Report::new(Run {
            shard: None,
            ..first.run.clone()
        });
        for (_, part) in parts {
            joined.run.notes.extend(part.run.notes);
            joined.rows.extend(part.rows);
            joined.damaged += part.damaged;
            for (all, more) in joined
                .watched_unpaired
                .iter_mut()
                .zip(part.watched_unpaired)
            {
                all.extend(more);
            }
            for (which, (metrics, unmatched)) in
                part.metrics.into_iter().zip(part.unmatched).enumerate()
            {
                add_metrics(&mut joined.metrics[which], metrics);
                joined.unmatched[which].extend(unmatched);
            }
            if let Some(cost) = part.cost {
                joined
                    .cost
                    .get_or_insert_with(|| cost.without_rows())
                    .join(cost)?;
            }
        }
        joined.finish();
        if let Some([row, _]) = joined
            .rows
            .array_windows()
            .find(|[a, b]| a.subject == b.subject)
        {
            bail!(
                "context {} of {} is in two of the results: is one given twice?",
                row.subject.id,
                row.subject.collection
            );
        }
        Ok(joined)
    }
}
