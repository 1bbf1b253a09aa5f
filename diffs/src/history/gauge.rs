//! What a gate measures, method by method, in units that can be added up over nights.

use std::collections::BTreeMap;

use jit_ee::Target;
use serde::{Deserialize, Serialize};

use crate::gates::Gates;
use crate::report::{Ending, Report, Row};
use crate::score::Score;
use crate::subject::Subject;
use crate::text::{counted, percent, signed, signed_percent};

/// A perf score counts as its logarithm in these units. Integers let a revert cancel exactly.
const PER_LOGARITHM: f64 = 1e9;

/// `missed_percent` has none: it is about the recording, and the next one starts afresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gauge {
    CodeSize(Target),
    PerfScore(Target),
    CompileCost(Target),
    Mismatches,
    Declines,
}

/// A method's name and tier, with a tab between. Unlike an id, it outlasts an edit of the method.
pub type MethodKey = String;

pub fn method_name(key: &str) -> &str {
    key.rsplit_once('\t').map_or(key, |(name, _)| name)
}

/// One gauge on one night.
pub struct Reading {
    pub gauge: Gauge,
    pub limit: f64,
    /// The base's and the diff's.
    pub values: BTreeMap<MethodKey, [i64; 2]>,
    /// What a sum of changes is a share of.
    whole: f64,
}

impl Gauge {
    /// Its key in `spmi.toml`.
    pub fn gate(self) -> &'static str {
        match self {
            Gauge::CodeSize(_) => "code_size_percent",
            Gauge::PerfScore(_) => "perf_score_percent",
            Gauge::CompileCost(_) => "compile_cost_percent",
            Gauge::Mismatches => "new_pgo_mismatches",
            Gauge::Declines => "newly_declined",
        }
    }

    /// A figure, as its gate would have it.
    pub fn describe(self, figure: f64) -> String {
        let change = signed_percent(figure);
        match self {
            Gauge::CodeSize(target) => format!("code size {change} on {target}"),
            Gauge::PerfScore(target) => format!("perf score {change} on {target}"),
            Gauge::CompileCost(target) => format!("compile cost {change} on {target}"),
            Gauge::Mismatches => counted(figure as usize, "new PGO mismatch"),
            Gauge::Declines => format!("{} newly declined", counted(figure as usize, "context")),
        }
    }

    /// One method's change.
    pub fn describe_part(self, amount: i64) -> String {
        match self {
            Gauge::CodeSize(_) => format!("{} bytes", signed(amount)),
            Gauge::PerfScore(_) => format!("score {}", signed_percent(growth(amount as f64))),
            Gauge::CompileCost(_) => format!("{} instructions", signed(amount)),
            Gauge::Mismatches => counted(amount as usize, "mismatch"),
            Gauge::Declines => "declined".to_owned(),
        }
    }

    fn value(self, row: &Row) -> Option<[i64; 2]> {
        let is_on = |target| row.subject.target == target;
        let logarithm = |score: Score| (score.log_ratio(Score::default()) * PER_LOGARITHM) as i64;
        let declines = |ending: &Ending| match ending {
            Ending::Ok(_) => Some(0),
            Ending::Declined { .. } => Some(1),
            _ => None,
        };
        Some(match self {
            Gauge::CodeSize(target) if is_on(target) => row.compared()?.map(|it| it.bytes.into()),
            Gauge::PerfScore(target) if is_on(target) => {
                // As in the totals, equal code counts as an equal score.
                let [base, diff] = row.compared()?.map(|it| logarithm(it.score));
                [base, row.changed().map_or(base, |_| diff)]
            }
            Gauge::Mismatches => row.compared()?.map(|it| it.pgo.mismatched.into()),
            Gauge::Declines => [declines(&row.sides[0])?, declines(&row.sides[1])?],
            _ => return None,
        })
    }

    fn read(self, report: &Report, limit: f64) -> Reading {
        let contexts: Vec<(&Subject, [i64; 2])> = match self {
            Gauge::CompileCost(target) => (report.cost.iter().flat_map(|cost| &cost.rows))
                .filter(|row| row.subject.target == target)
                .map(|row| (&row.subject, row.instructions.map(|it| it as i64)))
                .collect(),
            _ => (report.rows.iter())
                .filter_map(|row| Some((&row.subject, self.value(row)?)))
                .collect(),
        };
        let mut values: BTreeMap<MethodKey, [i64; 2]> = BTreeMap::new();
        for (subject, [base, diff]) in &contexts {
            let key = format!("{}\t{}", subject.method, subject.tier);
            let sums = values.entry(key).or_default();
            *sums = [sums[0] + base, sums[1] + diff];
        }
        Reading {
            gauge: self,
            limit,
            whole: match self {
                Gauge::PerfScore(_) => contexts.len() as f64,
                _ => values.values().map(|[base, _]| *base as f64).sum(),
            },
            values,
        }
    }
}

/// In percent, from a difference of logarithms.
fn growth(amount: f64) -> f64 {
    (amount / PER_LOGARITHM).exp_m1() * 100.0
}

impl Reading {
    /// For each gate that is set, on each target that was compared.
    pub fn all(report: &Report, gates: &Gates) -> Vec<Reading> {
        let mut limits = Vec::new();
        for target in Target::ALL {
            limits.extend([
                (Gauge::CodeSize(target), gates.code_size_percent),
                (Gauge::PerfScore(target), gates.perf_score_percent),
                (Gauge::CompileCost(target), gates.compile_cost_percent),
            ]);
        }
        limits.extend([
            (Gauge::Mismatches, gates.new_pgo_mismatches.map(f64::from)),
            (Gauge::Declines, gates.newly_declined.map(f64::from)),
        ]);
        (limits.into_iter())
            .filter_map(|(gauge, limit)| Some(gauge.read(report, limit?)))
            .filter(|reading| !reading.values.is_empty())
            .collect()
    }

    /// What a sum of changes comes to, in the unit of the limit.
    pub fn figure(&self, amount: i64) -> f64 {
        match self.gauge {
            Gauge::CodeSize(_) | Gauge::CompileCost(_) => percent(amount as f64, self.whole),
            Gauge::PerfScore(_) => growth(amount as f64 / self.whole),
            Gauge::Mismatches | Gauge::Declines => amount as f64,
        }
    }

    /// What the gate makes of these changes. In a count, a gain offsets no loss.
    pub fn gated(&self, changes: impl Iterator<Item = i64>) -> f64 {
        let is_count = matches!(self.gauge, Gauge::Mismatches | Gauge::Declines);
        self.figure(changes.filter(|&change| change > 0 || !is_count).sum())
    }

    /// Of the methods that differ.
    pub fn changes(&self) -> BTreeMap<MethodKey, i64> {
        let changed = self.values.iter().filter(|(_, [base, diff])| base != diff);
        let change = |(key, [base, diff]): (&MethodKey, &[i64; 2])| (key.clone(), diff - base);
        changed.map(change).collect()
    }

    pub fn is_tripped(&self) -> bool {
        self.gated(self.changes().into_values()) > self.limit
    }
}
