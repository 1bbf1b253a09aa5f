//! Limits on how much worse the diff side may be, and the methods to blame when one is passed.
//!
//! Percentages are checked for each target on its own, so that a gain on one cannot hide a loss on
//! another. A gate passes only if it would also pass with every hidden context at its worst; if it
//! would not, it is *undecided*.

use jit_ee::Target;
use serde::{Deserialize, Deserializer, de};

use crate::breach::{Blame, Breach};
use crate::cost;
use crate::coverage::{Coverage, Part};
use crate::report::{Changed, Ending, Report, Row};
use crate::subject::Which;
use crate::text::{beyond, counted, percent, signed, signed_percent};
use crate::totals::Totals;
use crate::watch::Watch;

pub const DECLINES: &str = "newly_declined";
pub const MISSES: &str = "missed_percent";

/// The worst that a hidden context is taken to do: grow to this many times its size, score or cost.
const WORST_FACTOR: f64 = 2.0;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gates {
    #[serde(deserialize_with = "percentage")]
    pub code_size_percent: Option<f64>,
    #[serde(deserialize_with = "percentage")]
    pub perf_score_percent: Option<f64>,
    #[serde(deserialize_with = "percentage")]
    pub compile_cost_percent: Option<f64>,
    pub new_pgo_mismatches: Option<u32>,
    pub newly_declined: Option<u32>,
    #[serde(deserialize_with = "percentage")]
    pub missed_percent: Option<f64>,
    /// `compare` sets this, and `spmi.toml` does not.
    #[serde(skip)]
    pub watch: Watch,
}

/// Nothing is greater than `nan`, so such a gate would never trip.
fn percentage<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let limit = f64::deserialize(deserializer)?;
    if limit >= 0.0 {
        Ok(Some(limit))
    } else {
        Err(de::Error::custom("expected a percentage of 0 or more"))
    }
}

/// The gates that did not pass.
#[derive(Default)]
pub struct Checked<'a> {
    pub tripped: Vec<Breach<'a>>,
    /// Within their limits on what was compared, but the rest could take them over.
    pub undecided: Vec<Breach<'a>>,
}

/// A percentage on one target.
struct Reading<'a> {
    measured: f64,
    /// With the hidden contexts at their worst.
    worst: f64,
    blamed: Vec<Blame<'a>>,
}

struct Checker<'a, 'c> {
    report: &'a Report,
    coverage: &'c Coverage<'a>,
    checked: Checked<'a>,
}

impl Gates {
    pub fn check<'a>(&self, report: &'a Report, coverage: &Coverage<'a>) -> Checked<'a> {
        let mut checker = Checker {
            report,
            coverage,
            checked: Checked::default(),
        };
        if let Some(limit) = self.code_size_percent {
            checker.percentage("code_size_percent", "code size", limit, Checker::code_size);
        }
        if let Some(limit) = self.perf_score_percent {
            checker.percentage(
                "perf_score_percent",
                "perf score",
                limit,
                Checker::perf_score,
            );
        }
        if let Some(limit) = self.compile_cost_percent {
            checker.percentage(
                "compile_cost_percent",
                "compile cost",
                limit,
                Checker::compile_cost,
            );
        }
        if let Some(limit) = self.new_pgo_mismatches {
            checker.mismatches(limit);
        }
        if let Some(limit) = self.newly_declined {
            checker.declines(limit);
        }
        if let Some(limit) = self.missed_percent {
            checker.misses(limit);
        }
        checker.checked.tripped.extend(self.watch.check(report));
        checker.checked
    }
}

impl<'a> Checker<'a, '_> {
    fn percentage(
        &mut self,
        name: &'static str,
        what: &str,
        limit: f64,
        read: fn(&Self, Target) -> Reading<'a>,
    ) {
        let mut over = Vec::new();
        let mut could_be_over = Vec::new();
        let mut blamed = Vec::new();
        for target in Target::ALL {
            let reading = read(self, target);
            if reading.measured > limit {
                over.push(format!("+{}% on {target}", beyond(reading.measured, limit)));
                blamed.extend(reading.blamed);
            } else if reading.worst > limit {
                could_be_over.push(format!(
                    "{} on {target}, and up to +{}% with what was not compared",
                    signed_percent(reading.measured),
                    beyond(reading.worst, limit)
                ));
            }
        }
        let finding = |parts: &[String]| {
            format!("{what} {}, over the limit of {limit}%", parts.join(" and "))
        };
        if !over.is_empty() {
            let breach = Breach::new(name, finding(&over), blamed);
            self.checked.tripped.push(breach);
        } else if !could_be_over.is_empty() {
            self.leave_undecided(name, finding(&could_be_over), &self.coverage.hidden);
        }
    }

    fn leave_undecided(&mut self, name: &'static str, finding: String, hidden: &[&'a Row]) {
        let blame = |row: &&'a Row| {
            let part = format!(
                "{} not compared",
                counted(row.base_bytes() as usize, "byte")
            );
            (size_of(row), &row.subject, part)
        };
        let breach = Breach::new(name, finding, hidden.iter().map(blame).collect());
        self.checked.undecided.push(breach);
    }

    /// The totals of the contexts on a target that can be trusted, and the part that cannot.
    fn split(&self, target: Target) -> (Totals, Part) {
        let is_on_target = |row: &&Row| row.subject.target == target;
        let totals = Totals::of(self.report.rows.iter().filter(is_on_target));
        let mut hidden = Part::of(self.coverage.hidden.iter().copied().filter(is_on_target));
        if totals.contexts > 0 {
            // A damaged context is taken to be of the usual size.
            let usual_size = self.coverage.all.base_bytes / self.coverage.all.contexts as u64;
            hidden.contexts += self.coverage.lost;
            hidden.base_bytes += self.coverage.lost as u64 * usual_size;
        }
        (totals, hidden)
    }

    fn blame_changes(&self, target: Target, part: fn(&Changed) -> (f64, String)) -> Vec<Blame<'a>> {
        let changes = self.report.changed();
        let on_target = changes.filter(|changed| changed.subject.target == target);
        let blame = |changed: Changed<'a>| {
            let (weight, text) = part(&changed);
            (weight, changed.subject, text)
        };
        on_target.map(blame).collect()
    }

    fn code_size(&self, target: Target) -> Reading<'a> {
        let (totals, hidden) = self.split(target);
        let hidden_growth = hidden.base_bytes as f64 * (WORST_FACTOR - 1.0);
        let base_bytes = totals.bytes[Which::Base].max(hidden.base_bytes);
        Reading {
            measured: totals.byte_percent(),
            worst: percent(
                totals.byte_change() as f64 + hidden_growth,
                base_bytes as f64,
            ),
            blamed: self.blame_changes(target, |changed| {
                let bytes = changed.byte_change();
                (bytes as f64, format!("{} bytes", signed(bytes)))
            }),
        }
    }

    fn perf_score(&self, target: Target) -> Reading<'a> {
        let (totals, hidden) = self.split(target);
        Reading {
            measured: totals.score_percent(),
            worst: totals.score_percent_with(hidden.contexts, WORST_FACTOR),
            blamed: self.blame_changes(target, |changed| {
                let percent = changed.score_percent();
                (percent, signed_percent(percent))
            }),
        }
    }

    /// The hidden contexts are taken to cost in proportion to their size.
    fn compile_cost(&self, target: Target) -> Reading<'a> {
        let rows = self.report.cost.iter().flat_map(|cost| &cost.rows);
        let rows = rows.filter(|row| row.subject.target == target);
        let measured = cost::change_percent(cost::total(rows.clone()));
        let (totals, hidden) = self.split(target);
        let base_bytes = totals.bytes[Which::Base].max(hidden.base_bytes);
        let hidden_share = percent(hidden.base_bytes as f64, base_bytes as f64);
        let blamed = rows.map(|row| {
            let part = format!("{} instructions", signed(row.change()));
            (row.change() as f64, &row.subject, part)
        });
        Reading {
            measured,
            worst: measured + hidden_share * (WORST_FACTOR - 1.0),
            blamed: blamed.collect(),
        }
    }

    /// A gate on a number of things, of which each of `suspects` may hide one more.
    fn count(
        &mut self,
        name: &'static str,
        (count, limit): (usize, u32),
        describe: fn(usize) -> String,
        blamed: Vec<Blame<'a>>,
        is_suspect: fn(&Row) -> bool,
    ) {
        let hidden = self.coverage.hidden.iter().copied();
        let suspects: Vec<&Row> = hidden.filter(|row| is_suspect(row)).collect();
        let worst = count + suspects.len() + self.coverage.lost;
        if count > limit as usize {
            let finding = format!("{}, over the limit of {limit}", describe(count));
            self.checked
                .tripped
                .push(Breach::new(name, finding, blamed));
        } else if worst > limit as usize {
            let finding = format!(
                "up to {} with what was not compared, over the limit of {limit}",
                describe(worst)
            );
            self.leave_undecided(name, finding, &suspects);
        }
    }

    fn mismatches(&mut self, limit: u32) {
        let rows = &self.report.rows;
        let count = rows.iter().map(|row| row.new_mismatches() as usize).sum();
        let blame = |row: &'a Row| {
            let diff = row.sides[Which::Diff].measures();
            let reason = diff.and_then(|diff| diff.pgo.reasons.first().cloned());
            let weight = row.new_mismatches().into();
            (weight, &row.subject, reason.unwrap_or_default())
        };
        // Only Tier1 is offered profiles.
        let is_suspect = |row: &Row| row.compared().is_none() && row.subject.tier.contains("Tier1");
        self.count(
            "new_pgo_mismatches",
            (count, limit),
            |count| counted(count, "new PGO mismatch"),
            rows.iter().map(blame).collect(),
            is_suspect,
        );
    }

    fn declines(&mut self, limit: u32) {
        let blame =
            |row: &'a Row| Some((size_of(row), &row.subject, row.newly_declined()?.to_owned()));
        let blamed: Vec<Blame> = self.report.rows.iter().filter_map(blame).collect();
        self.count(
            DECLINES,
            (blamed.len(), limit),
            |count| format!("{} newly declined", counted(count, "context")),
            blamed,
            |row| row.sides[Which::Diff].measures().is_none(),
        );
    }

    fn misses(&mut self, limit: f64) {
        let blame = |row: &'a Row| {
            Which::BOTH.into_iter().find_map(|which| {
                let Ending::Missed { call } = &row.sides[which] else {
                    return None;
                };
                let part = format!("{} asked {call}", which.name());
                Some((size_of(row), &row.subject, part))
            })
        };
        let blamed: Vec<Blame> = self.report.rows.iter().filter_map(blame).collect();
        let share = percent(blamed.len() as f64, self.report.rows.len() as f64);
        if share > limit {
            let share = beyond(share, limit);
            let finding = format!("{share}% of contexts missed, over the limit of {limit}%");
            self.checked
                .tripped
                .push(Breach::new(MISSES, finding, blamed));
        }
    }
}

/// A method that is left out weighs as much as its code.
fn size_of(row: &Row) -> f64 {
    row.base_bytes().max(1).into()
}
