//! The methods on the page of a comparison: every context that one of its numbers counts, but for
//! those of which there is nothing to say.

use std::cmp::{Ordering, Reverse};
use std::collections::HashMap;

use super::histogram::range_of;
use super::list::{Builder, Details, Format, MethodList};
use crate::cause::output_name;
use crate::cost::CostRow;
use crate::coverage::Gap;
use crate::render::tables::{mismatch_label, outcome_label, reproduction};
use crate::render::view::{Facet, column, label};
use crate::report::{Changed, Ending, Report, Row};
use crate::subject::{Subject, Which};
use crate::summary::{Summary, is_brief};

/// Past this many bytes of details, those of the smallest changes are left to the other files.
const DETAILS_BUDGET: usize = 48 << 20;
const LEFT_OUT: &str = "This listing did not fit into the page: see the .dasm files.";

struct Listed<'a> {
    subject: &'a Subject,
    /// A method that only one of two recordings has, has none.
    row: Option<&'a Row>,
    changed: Option<Changed<'a>>,
    cost: Option<&'a CostRow>,
    outcomes: Vec<String>,
    gates: Vec<&'static str>,
}

fn outcomes(row: &Row, cost: Option<&CostRow>) -> Vec<String> {
    let mut labels = Vec::new();
    for which in Which::BOTH {
        labels.extend(outcome_label(which, &row.sides[which]));
    }
    labels.extend(
        row.doubt
            .map(|it| Gap::Doubted(it).name().replace('_', " ")),
    );
    let plain = [
        (label::DIFFERENT, row.changed().is_some()),
        (label::NOT_COMPARED, Gap::of(row).is_some()),
        (label::NEWLY_MISMATCHED, row.new_mismatches() > 0),
        (label::COST_MOVED, cost.is_some()),
    ];
    let met = plain.into_iter().filter(|(_, is_met)| *is_met);
    labels.extend(met.map(|(label, _)| label.to_owned()));
    for which in Which::BOTH {
        let measures = row.sides[which].measures();
        if measures.is_some_and(|it| it.pgo.mismatched > 0) {
            labels.push(mismatch_label(which));
        }
    }
    labels
}

fn listed<'a>(summary: &Summary<'a>, unmatched: &'a [Vec<Subject>; 2]) -> Vec<Listed<'a>> {
    let report = summary.report;
    let moved = report.cost.iter().flat_map(|cost| cost.moved());
    let costs: HashMap<&Subject, &CostRow> = moved.map(|it| (&it.subject, it)).collect();
    let mut gates: HashMap<&Subject, Vec<&str>> = HashMap::new();
    for gate in summary.gates.tripped.iter().chain(&summary.gates.undecided) {
        for (subject, _) in &gate.methods {
            gates.entry(subject).or_default().push(gate.name);
        }
    }

    let mut all = Vec::new();
    for row in &report.rows {
        let cost = costs.get(&row.subject).copied();
        all.push(Listed {
            subject: &row.subject,
            row: Some(row),
            changed: row.changed(),
            cost,
            outcomes: outcomes(row, cost),
            gates: gates.remove(&row.subject).unwrap_or_default(),
        });
    }
    all.retain(|listed| !listed.outcomes.is_empty());
    for which in Which::BOTH {
        all.extend(unmatched[which].iter().map(|subject| Listed {
            subject,
            row: None,
            changed: None,
            cost: None,
            outcomes: vec![["removed", "added"][which].to_owned()],
            gates: gates.remove(subject).unwrap_or_default(),
        }));
    }
    all.sort_by_key(|listed| &listed.subject.method);
    all
}

/// Of a method that only one recording has, a report keeps the name alone unless it is watched.
fn unmatched_subjects(report: &Report, which: Which) -> Vec<Subject> {
    let watched = report.watched_unpaired[which].iter();
    let watched: HashMap<&str, &Subject> = watched
        .map(|it| (it.subject.method.as_str(), &it.subject))
        .collect();
    let subject = |(number, method): (usize, &String)| match watched.get(method.as_str()) {
        Some(&known) => known.clone(),
        None => Subject {
            id: format!("{}-{}", ["removed", "added"][which], number + 1),
            method: method.clone(),
            collection: report.run.sides[which].name.clone(),
            ..Subject::default()
        },
    };
    report.unmatched[which]
        .iter()
        .enumerate()
        .map(subject)
        .collect()
}

impl<'a> Listed<'a> {
    /// Why a side did not compile it, or threw a profile away.
    fn reasons(&self) -> Vec<&'a str> {
        let reasons = |ending: &'a Ending| match ending {
            Ending::Ok(measures) => measures.pgo.reasons.iter().map(String::as_str).collect(),
            Ending::Missed { call } => vec![call.as_str()],
            Ending::Declined { reason } => vec![reason.as_str()],
            Ending::Failed { cause, .. } => vec![cause.name()],
        };
        let sides = self.row.into_iter().flat_map(|row| &row.sides);
        sides.flat_map(reasons).collect()
    }

    fn cause(&self) -> String {
        match (self.changed, self.reasons().first()) {
            (Some(changed), _) => changed.difference.cause.describe(),
            (None, Some(reason)) => format!("{}: {reason}", self.outcomes[0]),
            (None, None) => self.outcomes[0].clone(),
        }
    }

    fn findings(&self) -> Vec<String> {
        let mut labels = Vec::new();
        if let Some(changed) = self.changed {
            let changes = &changed.difference.findings;
            for (findings, what) in [(&changes.added, "added"), (&changes.removed, "removed")] {
                labels.extend(
                    findings
                        .iter()
                        .map(|it| format!("{} {what}", it.kind.name())),
                );
            }
        }
        labels
    }

    fn details(&self, report: &Report) -> Details {
        let mut notes = Vec::new();
        if let Some(changed) = self.changed {
            let difference = changed.difference;
            let outputs = Vec::from_iter(difference.outputs.iter().copied().map(output_name));
            notes.push(format!(
                "Differs in {}. Bytes {} → {}, perf score {} → {}",
                outputs.join(", "),
                changed.base.bytes,
                changed.diff.bytes,
                changed.base.score,
                changed.diff.score
            ));
            notes.extend(difference.findings.lines());
            notes.extend(difference.inlining.iter().map(|change| change.describe()));
        }
        for which in Which::BOTH {
            let origin = &report.run.sides[which];
            if let Some(Ending::Failed { detail, .. }) = self.row.map(|row| &row.sides[which]) {
                notes.push(format!("{}: {detail}", which.name()));
                let commands = reproduction(self.subject, &origin.name).into_iter();
                notes.extend(commands.filter(|_| origin.is_jit));
            }
        }
        Details {
            notes,
            patch: self.changed.map(|it| it.difference.patch.base64()),
            ..Details::default()
        }
    }
}

fn direction(change: f64, words: [&'static str; 2]) -> &'static str {
    match change.partial_cmp(&0.0) {
        Some(Ordering::Less) => words[0],
        Some(Ordering::Greater) => words[1],
        _ => "the same",
    }
}

fn method_list(all: &[Listed], report: &Report) -> MethodList {
    let mut list = Builder::new(all, |it| it.subject);
    list.numbers("base", "Base bytes", Format::Count, |it| {
        Some(it.row?.base_bytes().into())
    });
    list.numbers(column::BYTES, "Change", Format::Change, |it| {
        Some(it.changed?.byte_change() as f64)
    });
    list.numbers("percent", "%", Format::Percent, |it| {
        Some(it.changed?.byte_percent())
    });
    list.numbers(column::SCORE, "Perf score", Format::Percent, |it| {
        Some(it.changed?.score_percent())
    });
    list.numbers(column::TIME, "Time", Format::Percent, |it| {
        report.share_of_time(it.changed?.difference.millis)
    });
    list.numbers(column::COST, "Compile cost", Format::Change, |it| {
        Some(it.cost?.change() as f64)
    });
    list.texts("cause", "Cause", Listed::cause);

    list.facet(Facet::Gate, |it| it.gates.clone());
    list.facet(Facet::Cause, |it| it.changed.map(|_| it.cause()));
    list.facet(Facet::Finding, Listed::findings);
    list.facet(Facet::Outcome, |it| &it.outcomes);
    list.facet(Facet::Reason, Listed::reasons);
    list.facet(Facet::Size, |it| {
        let words = [label::SMALLER, label::LARGER];
        Some(direction(it.changed?.byte_percent(), words))
    });
    list.facet(Facet::Score, |it| {
        Some(direction(it.changed?.score_percent(), ["better", "worse"]))
    });
    list.facet(Facet::Runs, |it| match is_brief(&it.changed?) {
        true => Some(label::BRIEFLY),
        false => Some(label::TO_THE_END),
    });
    list.facet(Facet::SizeRange, |it| {
        Some(range_of(it.changed?.byte_percent()))
    });
    list.facet(Facet::ScoreRange, |it| {
        Some(range_of(it.changed?.score_percent()))
    });
    let bytes: i64 = report.changed().map(|it| it.byte_change()).sum();
    match report.time_percent().filter(|&time| time != 0.0) {
        Some(time) => list.finish(column::TIME, time),
        None => list.finish(column::BYTES, bytes as f64),
    }
}

fn details_within_budget(all: &[Listed], report: &Report) -> Vec<Details> {
    let mut details: Vec<Details> = all.iter().map(|it| it.details(report)).collect();
    let mut greatest_first: Vec<usize> = (0..all.len()).collect();
    greatest_first.sort_by_key(|&index| {
        let weight = |it: Changed| (it.difference.millis != 0.0, it.byte_change().abs());
        all[index].changed.map(weight).map(Reverse)
    });
    let mut room = DETAILS_BUDGET;
    for index in greatest_first {
        let texts = details[index].notes.iter().chain(&details[index].patch);
        match room.checked_sub(texts.map(String::len).sum()) {
            Some(left) => room = left,
            None => {
                details[index] = Details {
                    notes: vec![LEFT_OUT.to_owned()],
                    ..Details::default()
                }
            }
        }
    }
    details
}

pub fn methods(summary: &Summary) -> (MethodList, Vec<Details>) {
    let report = summary.report;
    let unmatched = Which::BOTH.map(|which| unmatched_subjects(report, which));
    let all = listed(summary, &unmatched);
    rayon::join(
        || method_list(&all, report),
        || details_within_budget(&all, report),
    )
}
