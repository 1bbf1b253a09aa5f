//! What a report comes to: totals, causes, tripped gates and the verdict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::cause::Cause;
use crate::coverage::{Coverage, Gap};
use crate::gates::{self, Checked, Gates};
use crate::report::{Changed, Doubt, Ending, Report, Row};
use crate::subject::{Subject, Which};
use crate::text::{counted, generic_name, share, signed, signed_percent, thousands};
use crate::totals::{SideTotals, Totals};
use crate::verdict::{self, Verdict};

/// The differences that share a cause.
pub struct CauseGroup<'a> {
    pub cause: &'a Cause,
    pub contexts: usize,
    /// With the instantiations and tiers of one method counted once.
    pub methods: usize,
    pub byte_change: i64,
    /// The time that the program gains by them, if that was sampled.
    pub millis: f64,
    /// Of those with samples, if there are any.
    pub smallest: Changed<'a>,
}

/// The contexts that one side did not compile, for one reason.
pub struct LeftOut<'a> {
    pub side: Which,
    pub ending: &'a Ending,
    pub contexts: usize,
    /// As [`Row::base_bytes`] counts them.
    pub bytes: u64,
    pub smallest: &'a Subject,
}

pub struct Summary<'a> {
    pub report: &'a Report,
    pub totals: Totals,
    pub sides: [SideTotals; 2],
    /// Of the leading differences. Those that cost or save most time come first, then the most
    /// frequent, and noise last.
    pub causes: Vec<CauseGroup<'a>>,
    /// Those that hide most code first.
    pub left_out: Vec<LeftOut<'a>>,
    pub coverage: Coverage<'a>,
    pub gates: Checked<'a>,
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
        let totals = Totals::of(&report.rows);
        let coverage = Coverage::of(report);
        let gates = gates.check(report, &coverage);
        Self {
            report,
            verdict: verdict::judge(report, &totals, &coverage, &gates),
            totals,
            sides,
            causes: causes(report),
            left_out: left_out(&report.rows),
            coverage,
            gates,
        }
    }

    pub fn has_failures(&self) -> bool {
        self.sides.iter().any(|side| side.failed > 0)
    }

    /// Whether nothing was compared, and nothing was found instead. A shard may be empty, misses
    /// have their own verdict, and a JIT that fails or declines on everything is a finding.
    pub fn is_void(&self) -> bool {
        let is_declined = self
            .gates
            .tripped
            .iter()
            .any(|gate| gate.name == gates::DECLINES);
        let is_explained = self.report.run.shard.is_some()
            || self.coverage.part(Gap::Missed).contexts > 0
            || is_declined
            || self.has_failures();
        self.totals.compared == 0 && !is_explained
    }

    /// The verdict and its reasons, in one line.
    pub fn headline(&self) -> String {
        let mut parts = vec![self.code_change()];
        if let Some(cost) = &self.report.cost {
            parts.push(format!("compile cost {}", signed_percent(cost.percent())));
        }
        let rows = || self.report.rows.iter();
        let mismatches: usize = rows().map(|row| row.new_mismatches() as usize).sum();
        if mismatches > 0 {
            parts.push(counted(mismatches, "new PGO mismatch"));
        }
        let missed = self.coverage.part(Gap::Missed);
        let missed_share = share(self.coverage.byte_percent(missed.base_bytes));
        let has_failed = |side: &Ending| matches!(side, Ending::Failed { .. });
        let doubted = |doubt| self.coverage.part(Gap::Doubted(doubt)).contexts;
        let hidden = self.coverage.hidden.iter();
        let marked = hidden.filter(|row| row.doubt == Some(Doubt::InheritedMarks));
        let counts = [
            (
                rows().filter_map(Row::newly_declined).count(),
                "newly declined",
            ),
            (
                missed.contexts,
                &format!("missed ({missed_share} of the base bytes)"),
            ),
            (marked.count(), "with inherited no-inline marks"),
            (doubted(Doubt::Unstable), "unstable"),
            (doubted(Doubt::OtherTier), "at unlike tiers"),
            (
                rows()
                    .filter(|row| row.sides.iter().any(has_failed))
                    .count(),
                "failed",
            ),
            (self.report.damaged, "damaged"),
        ];
        for (count, what) in counts.into_iter().filter(|(count, _)| *count > 0) {
            parts.push(format!("{} {what}", thousands(count as u64)));
        }
        let open = self.report.open_regressions.as_ref().map_or(0, Vec::len);
        parts.extend((open > 0).then(|| counted(open, "open regression")));
        format!("{}: {}", self.verdict.name(), parts.join(", "))
    }

    fn code_change(&self) -> String {
        let totals = &self.totals;
        if totals.different == 0 {
            return match totals.compared {
                0 => "no context was compiled by both sides".to_owned(),
                compared => format!("no differences in {}", counted(compared, "context")),
            };
        }
        let time = self.report.time_percent();
        let time = time.map(|percent| format!("run time about {}, ", signed_percent(percent)));
        let time = time.unwrap_or_default();
        if !sets_brief_code_apart(self.report) {
            return time + &changes(totals);
        }
        let rows = self.report.rows.iter();
        let (brief, lasting): (Vec<&Row>, _) = rows.partition(|row| row.subject.runs_briefly());
        let brief = Totals::of(brief);
        format!(
            "{time}in final code {}; {} more in code that runs briefly ({} bytes)",
            changes(&Totals::of(lasting)),
            thousands(brief.different as u64),
            signed(brief.byte_change())
        )
    }

    /// The totals of each tier, by whether it runs briefly and by its name.
    pub fn by_tier(&self) -> BTreeMap<(bool, &'a str), Totals> {
        let mut tiers: BTreeMap<(bool, &str), Totals> = BTreeMap::new();
        for row in &self.report.rows {
            let tier = (row.subject.runs_briefly(), row.subject.tier.as_str());
            tiers.entry(tier).or_default().add(row);
        }
        tiers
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
        let mut changes: Vec<(f64, Changed)> = leading(self.report)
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

fn changes(totals: &Totals) -> String {
    format!(
        "{} of {} {}, code size {} bytes ({}), perf score {}",
        thousands(totals.different as u64),
        counted(totals.compared, "context"),
        if totals.different == 1 {
            "differs"
        } else {
            "differ"
        },
        signed(totals.byte_change()),
        signed_percent(totals.byte_percent()),
        signed_percent(totals.score_percent()),
    )
}

/// Whether code that runs only briefly is set apart: it is, if other code differs too.
pub fn sets_brief_code_apart(report: &Report) -> bool {
    let has = |is_brief| {
        report
            .changed()
            .any(|it| it.subject.runs_briefly() == is_brief)
    };
    has(true) && has(false)
}

/// Code that was sampled did not run briefly, whatever its tier.
pub fn is_brief(changed: &Changed) -> bool {
    changed.subject.runs_briefly() && changed.difference.millis == 0.0
}

/// The differences that a report leads with.
fn leading(report: &Report) -> impl Iterator<Item = Changed<'_>> {
    let is_apart = sets_brief_code_apart(report);
    report
        .changed()
        .filter(move |changed| !(is_apart && is_brief(changed)))
}

fn causes(report: &Report) -> Vec<CauseGroup<'_>> {
    let mut groups: BTreeMap<&Cause, Vec<Changed>> = BTreeMap::new();
    for changed in leading(report) {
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
            millis: members
                .iter()
                .fold(0.0, |sum, it| sum + it.difference.millis),
            smallest: *members
                .iter()
                .min_by_key(|it| {
                    (
                        it.difference.millis == 0.0,
                        it.base.bytes.max(it.diff.bytes),
                    )
                })
                .expect("a group has a member"),
        })
        .collect();
    groups.sort_by_key(|group| {
        (
            group.cause.is_noise(),
            Reverse(group.millis.abs().round() as u64),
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
        group.bytes += u64::from(row.base_bytes());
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
