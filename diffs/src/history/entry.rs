//! One run's figures.
//!
//! A run compares two JITs on one recording, so its own figures come from the JIT alone. Totals
//! also move from run to run because workloads are recorded afresh. [`Entry::rerecording`] finds
//! that part by comparing a JIT with itself.

use crate::subject::Which;
use crate::summary::Summary;
use crate::text::{percent, signed, signed_percent};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub number: i64,
    /// UTC
    pub time: String,
    pub label: String,
    pub fingerprints: [String; 2],
    pub verdict: String,
    pub headline: String,
    /// The names of the gates, with spaces between.
    pub tripped: String,
    pub contexts: i64,
    pub compared: i64,
    pub different: i64,
    /// All that each side compiled, compared or not.
    pub bytes: [i64; 2],
    pub code_size_percent: f64,
    pub perf_score_percent: f64,
    pub compile_cost_percent: Option<f64>,
    /// These four are the diff side's.
    pub pgo_mismatched: i64,
    pub missed: i64,
    pub declined: i64,
    pub failed: i64,
}

/// How one JIT's total moved between two runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rerecording {
    pub bytes: i64,
    pub percent: f64,
    pub contexts: i64,
}

impl Rerecording {
    pub fn describe(&self) -> Option<String> {
        let contexts = signed(self.contexts);
        let bytes = signed(self.bytes);
        let percent = signed_percent(self.percent);
        (self.bytes != 0 || self.contexts != 0).then(|| {
            format!(
                "Re-recording changed the collections since the last run: {contexts} contexts, {bytes} bytes ({percent}) \
                 with the same JIT. That is no part of the verdict or the gates."
            )
        })
    }
}

impl Entry {
    pub fn new(summary: &Summary, label: &str) -> Self {
        let report = summary.report;
        let totals = &summary.totals;
        let diff = &summary.sides[Which::Diff];
        let bytes = |which: Which| {
            report
                .rows
                .iter()
                .filter_map(|row| row.sides[which].measures())
                .map(|m| i64::from(m.bytes))
                .sum()
        };
        Self {
            label: label.to_owned(),
            fingerprints: report
                .run
                .sides
                .each_ref()
                .map(|side| side.fingerprint.clone()),
            verdict: summary.verdict.name().to_owned(),
            headline: summary.headline(),
            tripped: summary
                .gates
                .tripped
                .iter()
                .map(|gate| gate.name)
                .collect::<Vec<_>>()
                .join(" "),
            contexts: totals.contexts as i64,
            compared: totals.compared as i64,
            different: totals.different as i64,
            bytes: Which::BOTH.map(bytes),
            code_size_percent: totals.byte_percent(),
            perf_score_percent: totals.score_percent(),
            compile_cost_percent: report.cost.as_ref().map(|cost| cost.percent()),
            pgo_mismatched: diff.pgo.mismatched as i64,
            missed: diff.missed as i64,
            declined: diff.declined as i64,
            failed: diff.failed as i64,
            ..Self::default()
        }
    }

    /// What the user calls it.
    pub fn name(&self) -> String {
        match self.label.as_str() {
            "" => format!("run {}", self.number),
            label => label.to_owned(),
        }
    }

    /// What the recording alone changed since an earlier run. `None` if the two runs have no JIT in
    /// common.
    pub fn rerecording(&self, earlier: &Entry) -> Option<Rerecording> {
        let mut pairs = [(0, 1), (0, 0), (1, 1), (1, 0)].into_iter();
        let (now, then) =
            pairs.find(|&(now, then)| self.fingerprints[now] == earlier.fingerprints[then])?;
        let bytes = self.bytes[now] - earlier.bytes[then];
        Some(Rerecording {
            bytes,
            percent: percent(bytes as f64, earlier.bytes[then] as f64),
            contexts: self.contexts - earlier.contexts,
        })
    }
}

/// The revisions that these runs added, as `GOOD..BAD`. A label is such a range, or the revision of
/// its diff JIT. Empty if the labels do not tell.
pub(super) fn range(entries: &[Entry], first_run: i64, last_run: i64) -> String {
    let position = |run| entries.iter().position(|entry| entry.number == run);
    let (Some(first), Some(last)) = (position(first_run), position(last_run)) else {
        return String::new();
    };
    let end_of = |entry: &Entry| entry.label.rsplit("..").next().map(str::to_owned);
    let night = &entries[first];
    let [base, _] = &night.fingerprints;
    let earlier = &entries[..first];
    let start = match (earlier.last(), night.label.split_once("..")) {
        // Against a fixed base, last night's JIT was still good.
        (Some(before), _) if before.fingerprints[0] == *base && !before.label.is_empty() => {
            end_of(before)
        }
        (_, Some((start, _))) => Some(start.to_owned()),
        (before, None) => {
            let made_base = earlier.iter().rfind(|it| it.fingerprints[1] == *base);
            made_base.or(before).and_then(end_of)
        }
    };
    match [start, end_of(&entries[last])].map(Option::unwrap_or_default) {
        [start, end] if start.is_empty() || end.is_empty() => end,
        [start, end] => format!("{start}..{end}"),
    }
}
