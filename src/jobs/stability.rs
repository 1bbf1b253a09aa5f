//! Telling a difference between two JITs from output that changes each time that one JIT runs, as
//! it does when the JIT puts one of its own addresses into the code.
//!
//! A suspect is compiled once more, in new worker processes. To keep that from doubling the time of
//! a run, most differences in size are taken at their word, until one context proves unstable.

use anyhow::Result;
use jit_ee::output::Outcome;
use spmi_diffs::report::Row;
use spmi_diffs::{Report, Subject, Which};
use spmi_replayer::{Selected, Settings, Side, replay};
use std::collections::{HashMap, HashSet};

use super::contexts::subject;

/// Of the differences in size, those whose id starts with this are checked: one in sixteen.
const SAMPLED_ID: char = '0';

/// What one compile gave.
#[derive(Clone, Copy, PartialEq)]
pub struct Digest {
    hash: blake3::Hash,
    code_bytes: usize,
}

impl Digest {
    pub fn of(outcome: &Outcome) -> Option<Digest> {
        let outputs = &outcome.compiled()?.outputs;
        Some(Digest {
            hash: blake3::hash(&spmi_store::encoding::encode(outputs)),
            code_bytes: outputs.code.len(),
        })
    }
}

/// For each difference, what the two sides gave.
pub type Digests = HashMap<Subject, [Option<Digest>; 2]>;

pub struct Recheck<'a> {
    pub selected: &'a Selected,
    pub sides: &'a [Side; 2],
    pub settings: &'a Settings,
    pub first_run: Digests,
}

impl Recheck<'_> {
    /// Marks the differences that come from unstable output as such.
    pub fn set_unstable_apart(&self, report: &mut Report) -> Result<()> {
        let is_one_jit = report.run.is_one_jit();
        let is_suspect = |row: &&mut Row| {
            let keeps_its_size = row.changed().is_some_and(|row| row.byte_change() == 0);
            is_one_jit || keeps_its_size || row.subject.id.starts_with(SAMPLED_ID)
        };
        let differences = report.rows.iter_mut().filter(|row| row.changed().is_some());
        let (suspects, others): (Vec<_>, Vec<_>) = differences.partition(is_suspect);
        if self.check(suspects, is_one_jit)? {
            self.check(others, is_one_jit)?;
        }
        Ok(())
    }

    /// Returns whether any of the rows is unstable.
    fn check(&self, rows: Vec<&mut Row>, is_one_jit: bool) -> Result<bool> {
        // One JIT that differs from itself has just shown it.
        if is_one_jit {
            rows.into_iter().for_each(Row::mark_unstable);
            return Ok(false);
        }
        let base_again = self.compile_again(Which::Base, &rows)?;
        let diff_again = self.compile_again(Which::Diff, &rows)?;
        let mut is_any_unstable = false;
        for row in rows {
            let first = self.first_run[&row.subject];
            let second = [(&base_again, first[0]), (&diff_again, first[1])]
                .map(|(again, first)| again.get(&row.subject).copied().or(first));
            if first == second {
                continue;
            }
            is_any_unstable = true;
            // Sizes that repeat, and differ between the sides, are a difference all the same.
            let sizes = |run: [Option<Digest>; 2]| run.map(|side| side.map(|side| side.code_bytes));
            let [base_size, diff_size] = sizes(first);
            if base_size == diff_size || sizes(first) != sizes(second) {
                row.mark_unstable();
            }
        }
        Ok(is_any_unstable)
    }

    /// Output that equals the live code has repeated already, and is not compiled again.
    fn compile_again(&self, which: Which, rows: &[&mut Row]) -> Result<HashMap<Subject, Digest>> {
        let is_proven = |row: &Row| {
            row.sides[which]
                .measures()
                .is_some_and(|it| it.same_as_live)
        };
        let ids: HashSet<&str> = (rows.iter().filter(|row| !is_proven(row)))
            .map(|row| row.subject.id.as_str())
            .collect();
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let selected = self.selected.narrowed(|header| ids.contains(&*header.id))?;
        let settings = Settings {
            cache: None,
            ..self.settings.clone()
        };
        let side = std::slice::from_ref(&self.sides[which]);
        let results = replay(&selected, side, &settings, |item, target, replayed| {
            Some((subject(item, target), Digest::of(&replayed[0].outcome)?))
        })?;
        Ok(results.rows.into_iter().flatten().collect())
    }
}
