//! What a report comes to: totals, causes, tripped gates and the verdict.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::cause::Cause;
use crate::gates::{Gates, Tripped};
use crate::report::{Changed, Ending, Report, Row, Subject, Which};
use crate::text::{counted, generic_name, signed, signed_percent, thousands};
use crate::totals::{SideTotals, Totals};

/// A change in compile cost of less than this, in percent, does not sway the verdict.
const NOTABLE_COST: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Improved,
    Regressed,
    Mixed,
    Unchanged,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Improved => "improved",
            Verdict::Regressed => "regressed",
            Verdict::Mixed => "mixed",
            Verdict::Unchanged => "unchanged",
        }
    }
}

/// The differences that share a cause.
pub struct CauseGroup<'a> {
    pub cause: &'a Cause,
    pub contexts: usize,
    /// With the instantiations and tiers of one method counted once.
    pub methods: usize,
    pub byte_change: i64,
    pub smallest: Changed<'a>,
}

/// The contexts that one side did not compile, for one reason.
pub struct LeftOut<'a> {
    pub side: Which,
    pub ending: &'a Ending,
    pub contexts: usize,
    /// Of the base's code; where the base has none, of the diff's.
    pub bytes: u64,
    pub smallest: &'a Subject,
}

pub struct Summary<'a> {
    pub report: &'a Report,
    pub totals: Totals,
    pub sides: [SideTotals; 2],
    /// The most frequent first, but for renamed registers, which come last.
    pub causes: Vec<CauseGroup<'a>>,
    /// Those that hide most code first.
    pub left_out: Vec<LeftOut<'a>>,
    pub tripped: Vec<Tripped<'a>>,
    pub verdict: Verdict,
}

impl<'a> Summary<'a> {
    pub fn new(report: &'a Report, gates: &Gates) -> Self {
        let sides = Which::BOTH.map(|which| {
            let mut side = SideTotals {
                metrics: report.metrics[which].clone(),
                ..SideTotals::default()
            };
            report.rows.iter().for_each(|row| {
                side.add(&row.subject, &row.sides[which], row.compared().is_some())
            });
            side
        });
        let mut summary = Self {
            report,
            totals: Totals::of(&report.rows),
            sides,
            causes: causes(report),
            left_out: left_out(&report.rows),
            tripped: gates.check(report),
            verdict: Verdict::Unchanged,
        };
        summary.verdict = summary.judge();
        summary
    }

    fn judge(&self) -> Verdict {
        let rows = &self.report.rows;
        let is_refusal =
            |ending: &Ending| matches!(ending, Ending::Declined { .. } | Ending::Failed { .. });
        let only_by = |side: usize| {
            rows.iter()
                .any(|row| row.sides[side].measures().is_some() && is_refusal(&row.sides[1 - side]))
        };
        let cost = self
            .report
            .cost
            .as_ref()
            .map(|cost| cost.percent())
            .filter(|percent| percent.abs() >= NOTABLE_COST);
        let mismatches = |[base, diff]: [&crate::report::Measures; 2]| {
            diff.pgo.mismatched.cmp(&base.pgo.mismatched)
        };
        let signs: BTreeSet<Ordering> = [self.totals.byte_percent(), self.totals.score_percent()]
            .into_iter()
            // Smaller and faster code is the aim, and the cost of making it counts only when
            // nothing else moved.
            .chain(cost.filter(|_| self.totals.different == 0))
            .filter_map(|change| change.partial_cmp(&0.0))
            .chain(rows.iter().filter_map(Row::compared).map(mismatches))
            .collect();
        let is_tripped = self
            .tripped
            .iter()
            .any(|gate| gate.name != "missed_percent");
        let worse = signs.contains(&Ordering::Greater) || only_by(0) || is_tripped;
        let better = signs.contains(&Ordering::Less) || only_by(1);
        match (better, worse) {
            (true, false) => Verdict::Improved,
            (false, true) => Verdict::Regressed,
            (false, false) if self.totals.different == 0 => Verdict::Unchanged,
            _ => Verdict::Mixed,
        }
    }

    pub fn has_failures(&self) -> bool {
        self.sides.iter().any(|side| side.failed > 0)
    }

    /// Whether nothing was compared, and nothing was found instead. A shard may be empty, and a
    /// JIT that fails or declines on everything is a finding.
    pub fn is_void(&self) -> bool {
        let is_declined = self.tripped.iter().any(|gate| gate.name == "newly_declined");
        let is_explained = self.report.run.shard.is_some() || is_declined || self.has_failures();
        self.totals.compared == 0 && !is_explained
    }

    /// The verdict and its reasons, in one line.
    pub fn headline(&self) -> String {
        let (totals, rows) = (&self.totals, &self.report.rows);
        let compared = counted(totals.compared, "context");
        let mut parts = vec![match totals.different {
            0 if totals.compared == 0 => "no context was compiled by both sides".to_owned(),
            0 => format!("no differences in {compared}"),
            different => format!(
                "{} of {compared} {}, code size {} bytes ({}), perf score {}",
                thousands(different as u64),
                if different == 1 { "differs" } else { "differ" },
                signed(totals.byte_change()),
                signed_percent(totals.byte_percent()),
                signed_percent(totals.score_percent()),
            ),
        }];
        parts.extend(
            self.report
                .cost
                .as_ref()
                .map(|cost| format!("compile cost {}", signed_percent(cost.percent()))),
        );
        let mismatches: usize = rows.iter().map(|row| row.new_mismatches() as usize).sum();
        parts.extend((mismatches > 0).then(|| counted(mismatches, "new PGO mismatch")));
        let either = |test: fn(&Ending) -> bool| {
            rows.iter().filter(|row| row.sides.iter().any(test)).count()
        };
        let counts = [
            (
                rows.iter().filter_map(Row::newly_declined).count(),
                "newly declined",
            ),
            (
                either(|side| matches!(side, Ending::Missed { .. })),
                "missed",
            ),
            (
                either(|side| matches!(side, Ending::Failed { .. })),
                "failed",
            ),
            (self.report.damaged, "damaged"),
        ];
        parts.extend(
            counts
                .into_iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!("{} {what}", thousands(count as u64))),
        );
        format!("{}: {}", self.verdict.name(), parts.join(", "))
    }

    /// The totals of each collection on each target, over the rows that pass a test.
    pub fn by_collection(&self, include: impl Fn(&Subject) -> bool) -> Vec<(String, Totals)> {
        let rows = &self.report.rows;
        let mut groups: BTreeMap<_, Totals> = BTreeMap::new();
        for row in rows.iter().filter(|row| include(&row.subject)) {
            groups
                .entry((
                    row.subject.collection_name(),
                    &row.subject.collection,
                    row.subject.target,
                ))
                .or_default()
                .add(row);
        }
        let has_targets = rows
            .iter()
            .any(|row| row.subject.target != Default::default());
        let shares_name =
            |name: &str, path: &String| groups.keys().any(|key| key.0 == name && key.1 != path);
        let group = |(&(name, path, target), totals): (&(&str, &String, _), &Totals)| {
            let name = if shares_name(name, path) { path } else { name };
            (
                if has_targets {
                    format!("{name} {target}")
                } else {
                    name.to_owned()
                },
                totals.clone(),
            )
        };
        groups.iter().map(group).collect()
    }

    /// The differences with the greatest positive `key`, greatest first. Each stands for all the
    /// instantiations and tiers of its method, whose number comes with it.
    pub fn ranked(&self, key: impl Fn(&Changed) -> f64) -> Vec<(Changed<'a>, usize)> {
        let mut changes: Vec<(f64, Changed)> = self
            .report
            .changed()
            .map(|c| (key(&c), c))
            .filter(|(key, _)| *key > 0.0)
            .collect();
        changes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut places: BTreeMap<String, usize> = BTreeMap::new();
        let mut ranked: Vec<(Changed, usize)> = Vec::new();
        for (_, changed) in changes {
            let place = *places
                .entry(generic_name(&changed.subject.method))
                .or_insert(ranked.len());
            match ranked.get_mut(place) {
                Some((_, count)) => *count += 1,
                None => ranked.push((changed, 1)),
            }
        }
        ranked
    }
}

fn causes(report: &Report) -> Vec<CauseGroup<'_>> {
    let mut groups: BTreeMap<&Cause, Vec<Changed>> = BTreeMap::new();
    for changed in report.changed() {
        groups
            .entry(&changed.difference.cause)
            .or_default()
            .push(changed);
    }
    let mut groups: Vec<CauseGroup> = (groups.into_iter())
        .map(|(cause, members)| CauseGroup {
            cause,
            contexts: members.len(),
            methods: members
                .iter()
                .map(|changed| generic_name(&changed.subject.method))
                .collect::<BTreeSet<_>>()
                .len(),
            byte_change: members.iter().map(Changed::byte_change).sum(),
            smallest: *members
                .iter()
                .min_by_key(|c| c.base.bytes.max(c.diff.bytes))
                .expect("a group has a member"),
        })
        .collect();
    groups.sort_by_key(|group| {
        (
            *group.cause == Cause::Registers,
            Reverse(group.methods),
            Reverse(group.byte_change.abs()),
        )
    });
    groups
}

fn left_out(rows: &[Row]) -> Vec<LeftOut<'_>> {
    let mut groups: BTreeMap<(usize, &str, String), LeftOut> = BTreeMap::new();
    for (row, side) in rows
        .iter()
        .flat_map(|row| Which::BOTH.map(|side| (row, side)))
    {
        let ending = &row.sides[side];
        let (kind, reason) = match ending {
            Ending::Ok(_) => continue,
            Ending::Missed { call } => ("missed", call.clone()),
            Ending::Declined { reason } => ("declined", reason.clone()),
            Ending::Failed { cause, detail } => {
                (cause.name(), failure_kind(detail, &row.subject.method))
            }
        };
        let group = LeftOut {
            side,
            ending,
            contexts: 0,
            bytes: 0,
            smallest: &row.subject,
        };
        let group = groups.entry((side as usize, kind, reason)).or_insert(group);
        group.contexts += 1;
        group.bytes += row
            .sides
            .iter()
            .find_map(Ending::measures)
            .map_or(0, |measures| u64::from(measures.bytes));
        if row.subject.il_bytes < group.smallest.il_bytes {
            (group.smallest, group.ending) = (&row.subject, ending);
        }
    }
    let mut groups: Vec<LeftOut> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse((group.bytes, group.contexts)));
    groups
}

/// What failures with one cause have in common: their message, without the method and without
/// addresses.
fn failure_kind(detail: &str, method: &str) -> String {
    let unsigned = method.split('(').next().unwrap_or_default();
    let local = unsigned.rsplit(':').next().unwrap_or_default();
    let is_particular = |word: &&str| {
        word.contains("0x") || word.contains(':') && !local.is_empty() && word.contains(local)
    };
    detail
        .lines()
        .next()
        .unwrap_or_default()
        .split(' ')
        .filter(|word| !is_particular(word))
        .collect()
}
