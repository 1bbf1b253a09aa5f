//! Limits on how much worse the diff side may be, and the methods to blame when one is passed.
//!
//! Percentages are checked for each target on its own, so that a gain on one cannot hide a loss on
//! another.

use jit_ee::Target;
use serde::{Deserialize, Deserializer, de};

use crate::cost;
use crate::report::{Changed, Ending, Report, Row, Subject, Which};
use crate::text::{counted, percent, signed, signed_percent};
use crate::totals::Totals;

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

pub struct Tripped<'a> {
    /// Its key in `spmi.toml`.
    pub name: &'static str,
    /// What was measured, and the limit.
    pub finding: String,
    /// The methods responsible, worst first, each with its part.
    pub methods: Vec<(&'a Subject, String)>,
}

/// A gate's finding, if it trips, and its methods with their weights.
type Breach<'a> = Option<(String, Vec<(f64, &'a Subject, String)>)>;

impl Gates {
    pub fn check<'a>(&self, report: &'a Report) -> Vec<Tripped<'a>> {
        let breaches = [
            (
                "code_size_percent",
                self.code_size_percent
                    .and_then(|limit| code_size(report, limit)),
            ),
            (
                "perf_score_percent",
                self.perf_score_percent
                    .and_then(|limit| perf_score(report, limit)),
            ),
            (
                "compile_cost_percent",
                self.compile_cost_percent
                    .and_then(|limit| compile_cost(report, limit)),
            ),
            (
                "new_pgo_mismatches",
                self.new_pgo_mismatches
                    .and_then(|limit| mismatches(report, limit)),
            ),
            (
                "newly_declined",
                self.newly_declined
                    .and_then(|limit| declines(report, limit)),
            ),
            (
                "missed_percent",
                self.missed_percent.and_then(|limit| misses(report, limit)),
            ),
        ];
        let tripped = |(name, breach): (&'static str, Breach<'a>)| {
            let (finding, mut methods) = breach?;
            methods.retain(|(weight, ..)| *weight > 0.0);
            methods.sort_by(|a, b| b.0.total_cmp(&a.0));
            Some(Tripped {
                name,
                finding,
                methods: methods
                    .into_iter()
                    .map(|(_, subject, part)| (subject, part))
                    .collect(),
            })
        };
        breaches.into_iter().filter_map(tripped).collect()
    }
}

/// The targets on which a measure is over its limit, and a sentence about them.
fn over(what: &str, limit: f64, measure: impl Fn(Target) -> f64) -> Option<(String, Vec<Target>)> {
    let over: Vec<(Target, f64)> = Target::ALL
        .into_iter()
        .map(|t| (t, measure(t)))
        .filter(|&(_, value)| value > limit)
        .collect();
    let values: Vec<String> = over
        .iter()
        .map(|&(target, value)| format!("{} on {target}", signed_percent(value)))
        .collect();
    let finding = format!(
        "{what} {}, over the limit of {limit}%",
        values.join(" and ")
    );
    (!over.is_empty()).then(|| {
        (
            finding,
            over.into_iter().map(|(target, _)| target).collect(),
        )
    })
}

fn changes_over<'a>(
    report: &'a Report,
    what: &str,
    limit: f64,
    measure: fn(&Totals) -> f64,
    part: fn(Changed) -> (f64, String),
) -> Breach<'a> {
    let on = |target| {
        measure(&Totals::of(
            report
                .rows
                .iter()
                .filter(|row| row.subject.target == target),
        ))
    };
    let (finding, targets) = over(what, limit, on)?;
    let methods = report
        .changed()
        .filter(|changed| targets.contains(&changed.subject.target))
        .map(|changed| {
            let (weight, text) = part(changed);
            (weight, changed.subject, text)
        });
    Some((finding, methods.collect()))
}

fn code_size(report: &Report, limit: f64) -> Breach<'_> {
    let part = |changed: Changed| {
        (
            changed.byte_change() as f64,
            format!("{} bytes", signed(changed.byte_change())),
        )
    };
    changes_over(report, "code size", limit, Totals::byte_percent, part)
}

fn perf_score(report: &Report, limit: f64) -> Breach<'_> {
    let part = |changed: Changed| {
        (
            changed.score_percent(),
            signed_percent(changed.score_percent()),
        )
    };
    changes_over(report, "perf score", limit, Totals::score_percent, part)
}

fn compile_cost(report: &Report, limit: f64) -> Breach<'_> {
    let rows = &report.cost.as_ref()?.rows;
    let on = |target| {
        cost::change_percent(cost::total(
            rows.iter().filter(|row| row.subject.target == target),
        ))
    };
    let (finding, targets) = over("compile cost", limit, on)?;
    let rows = rows
        .iter()
        .filter(|row| targets.contains(&row.subject.target));
    Some((
        finding,
        rows.map(|row| {
            (
                row.change() as f64,
                &row.subject,
                format!("{} instructions", signed(row.change())),
            )
        })
        .collect(),
    ))
}

fn mismatches(report: &Report, limit: u32) -> Breach<'_> {
    let rows: Vec<&Row> = report
        .rows
        .iter()
        .filter(|row| row.new_mismatches() > 0)
        .collect();
    let count: usize = rows.iter().map(|row| row.new_mismatches() as usize).sum();
    let methods = rows.into_iter().map(|row| {
        let reason = row.sides[Which::Diff]
            .measures()
            .and_then(|diff| diff.pgo.reasons.first().cloned());
        (
            row.new_mismatches().into(),
            &row.subject,
            reason.unwrap_or_default(),
        )
    });
    (count > limit as usize).then(|| {
        (
            format!(
                "{}, over the limit of {limit}",
                counted(count, "new PGO mismatch")
            ),
            methods.collect(),
        )
    })
}

/// A method that is left out weighs as much as its code on the other side.
fn size_of(row: &Row) -> f64 {
    row.sides
        .iter()
        .find_map(Ending::measures)
        .map_or(row.subject.il_bytes, |measures| measures.bytes)
        .max(1)
        .into()
}

fn declines(report: &Report, limit: u32) -> Breach<'_> {
    let methods: Vec<_> = report
        .rows
        .iter()
        .filter_map(|row| Some((size_of(row), &row.subject, row.newly_declined()?.to_owned())))
        .collect();
    let finding = format!(
        "{} newly declined, over the limit of {limit}",
        counted(methods.len(), "context")
    );
    (methods.len() > limit as usize).then_some((finding, methods))
}

fn misses(report: &Report, limit: f64) -> Breach<'_> {
    let methods: Vec<_> = (report.rows.iter())
        .filter_map(|row| {
            Which::BOTH
                .into_iter()
                .find_map(|which| match &row.sides[which] {
                    Ending::Missed { call } => Some((
                        size_of(row),
                        &row.subject,
                        format!("{} asked {call}", which.name()),
                    )),
                    _ => None,
                })
        })
        .collect();
    let share = percent(methods.len() as f64, report.rows.len() as f64);
    (share > limit).then(|| {
        (
            format!("{share:.2}% of contexts missed, over the limit of {limit}%"),
            methods,
        )
    })
}
