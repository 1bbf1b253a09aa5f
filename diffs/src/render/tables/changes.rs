//! The tables about code that differs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::grid::{Cell, Table, amount, change, change_percent, context, count, count_in};
use crate::findings::Finding;
use crate::render::view::{Facet, View, column, label};
use crate::report::Changed;
use crate::subject::Subject;
use crate::summary::{CauseGroup, Summary, sets_brief_code_apart};
use crate::text::{counted, plain_method, signed, thousands};
use crate::totals::Totals;

/// A row for each collection, and one for their total if there are several.
pub fn per_collection(
    summary: &Summary,
    title: &str,
    columns: &[&'static str],
    cells: impl Fn(&Totals) -> Vec<Cell>,
) -> Table {
    let groups = summary.by_collection(|_| true);
    let mut rows: Vec<Vec<Cell>> = groups
        .iter()
        .map(|(name, totals)| [vec![Cell::Code(name.clone())], cells(totals)].concat())
        .collect();
    if rows.len() > 1 {
        rows.push([vec![Cell::Text("Total".to_owned())], cells(&summary.totals)].concat());
    }
    Table::new(
        title,
        &[&["Collection"], columns].concat(),
        rows,
        usize::MAX,
    )
}

const TOTALS: [&str; 9] = [
    "Compared",
    "Different",
    "Smaller",
    "Larger",
    "Base bytes",
    "Change",
    "%",
    "Perf score",
    "In diffs",
];

/// `scope` has the contexts that `totals` are of.
fn totals_cells(totals: &Totals, scope: &View) -> Vec<Cell> {
    let different = scope.with(Facet::Outcome, label::DIFFERENT);
    let by = |column, cell: Cell, total: f64| {
        cell.leading_to(different.sorted_by(column, total), totals.different)
    };
    let size = totals.byte_percent();
    let score = totals.score_percent();
    let score_in_diffs = totals.score_percent_in_diffs();
    vec![
        count(totals.compared),
        count_in(different.clone(), totals.different),
        count_in(scope.with(Facet::Size, label::SMALLER), totals.smaller.0),
        count_in(scope.with(Facet::Size, label::LARGER), totals.larger.0),
        amount(totals.bytes[0]),
        by(column::BYTES, change(totals.byte_change()), size),
        by(column::BYTES, change_percent(size), size),
        by(column::SCORE, change_percent(score), score),
        by(column::SCORE, change_percent(score_in_diffs), score),
    ]
}

pub fn code(summary: &Summary) -> Table {
    per_collection(summary, "Code", &TOTALS, |totals| {
        totals_cells(totals, &View::default())
    })
}

/// The totals for each combination of labels that the contexts have in these facets.
fn totals_by<const N: usize>(
    summary: &Summary,
    title: &str,
    facets: [Facet; N],
    labels: fn(&Subject) -> [&str; N],
) -> Table {
    let mut groups: BTreeMap<[&str; N], Totals> = BTreeMap::new();
    for row in &summary.report.rows {
        groups.entry(labels(&row.subject)).or_default().add(row);
    }
    let rows = groups.iter().map(|(labels, totals)| {
        let mut scope = View::default();
        let mut cells = Vec::new();
        for (facet, &label) in facets.into_iter().zip(labels) {
            scope = scope.with(facet, label);
            let name = Cell::Code(label.to_owned());
            cells.push(name.leading_to(View::of(facet, label), totals.different));
        }
        cells.extend(totals_cells(totals, &scope));
        cells
    });
    let columns = [&facets.map(|facet| facet.names().1)[..], &TOTALS].concat();
    Table::new(title, &columns, rows, usize::MAX)
}

pub fn targets(summary: &Summary) -> Table {
    totals_by(summary, "Totals", [Facet::Target], |it| [it.target.name()])
}

/// Empty if there is only one.
pub fn collections(summary: &Summary) -> Table {
    let facets = [Facet::Collection, Facet::Target];
    let mut table = totals_by(summary, "By collection", facets, |it| {
        [&it.collection, it.target.name()]
    });
    if table
        .rows
        .iter()
        .all(|row| row[0].text() == table.rows[0][0].text())
    {
        table.rows.clear();
    }
    table
}

/// Empty unless some code runs only briefly. The final code comes first.
pub fn tiers(summary: &Summary) -> Table {
    let tiers = summary.by_tier();
    let is_telling = summary.totals.different > 0 && tiers.keys().any(|(is_brief, _)| *is_brief);
    let rows = tiers
        .iter()
        .filter(|_| is_telling)
        .map(|(&(is_brief, tier), totals)| {
            let runs = [label::TO_THE_END, label::BRIEFLY][usize::from(is_brief)];
            let scope = View::of(Facet::Tier, tier);
            let names = [
                Cell::Text(tier.to_owned()).leading_to(scope.clone(), totals.different),
                Cell::Text(runs.to_owned()),
            ];
            [&names[..], &totals_cells(totals, &scope)].concat()
        });
    Table::new(
        "By tier",
        &[&["Tier", "Runs"], &TOTALS[..]].concat(),
        rows,
        usize::MAX,
    )
}

pub fn causes(summary: &Summary, limit: usize) -> Table {
    let (noise, edits): (Vec<_>, Vec<_>) =
        summary.causes.iter().partition(|it| it.cause.is_noise());
    let scope = match sets_brief_code_apart(summary.report) {
        true => View::of(Facet::Runs, label::TO_THE_END),
        false => View::default(),
    };
    let view_of = |group: &CauseGroup| scope.with(Facet::Cause, &group.cause.describe());
    let rows = edits.into_iter().map(|group| {
        let view = view_of(group);
        let by = |column, cell: Cell, total| cell.leading_to(view.sorted_by(column, total), 1);
        let mut cells = vec![Cell::Code(group.cause.describe()).leading_to(view.clone(), 1)];
        let time = summary.report.share_of_time(group.millis);
        cells.extend(time.map(|time| by(column::TIME, change_percent(time), time)));
        let bytes = group.byte_change;
        cells.extend([
            count_in(view.clone(), group.methods),
            count_in(view.clone(), group.contexts),
            by(column::BYTES, change(bytes), bytes as f64),
        ]);
        cells.extend(context(group.smallest.subject));
        cells
    });
    let mut columns = vec!["Edit"];
    columns.extend(summary.report.run.sampled.map(|_| "Time"));
    columns.extend(["Methods", "Contexts", "Bytes", "Smallest example", "Id"]);
    let mut table = Table::new("Causes", &columns, rows, limit);
    for group in noise {
        let note = Cell::Text(format!(
            "Set apart: {} in {} ({} bytes), such as {}.",
            group.cause.describe(),
            counted(group.contexts, "context"),
            signed(group.byte_change),
            group.smallest.subject.id
        ));
        table.notes.push(note.leading_to(view_of(group), 1));
    }
    table
}

/// Empty without samples.
pub fn by_time(summary: &Summary, limit: usize) -> Table {
    let ranked = summary.ranked(|changed| changed.difference.millis.abs());
    let rows = ranked.iter().filter_map(|(changed, _)| {
        let time = summary.report.share_of_time(changed.difference.millis)?;
        let mut cells = vec![change_percent(time), change(changed.byte_change())];
        cells.extend(context(changed.subject));
        cells.push(Cell::Code(changed.difference.cause.describe()));
        Some(cells)
    });
    let columns = ["Time", "Bytes", "Method", "Id", "Cause"];
    Table::new("Largest changes in run time", &columns, rows, limit)
}

/// For two builds of a program: the findings that came and went, and the changed inlining. Between
/// two JITs there are too many of those to list, and the causes sum them up.
pub fn source_changes(summary: &Summary, limit: usize) -> Vec<Table> {
    let report = summary.report;
    if report.run.sides[0].is_jit {
        return Vec::new();
    }
    let mut added = Vec::new();
    let mut removed = Vec::new();
    let mut inlining = Vec::new();
    for changed in report
        .changed()
        .filter(|changed| changed.subject.is_optimised())
    {
        let findings = &changed.difference.findings;
        added.extend(findings.added.iter().map(|it| (changed.subject, it)));
        removed.extend(findings.removed.iter().map(|it| (changed.subject, it)));
        for change in changed
            .difference
            .inlining
            .iter()
            .filter(|it| it.reason.is_some())
        {
            let what = if change.diff > change.base {
                "now inlined"
            } else {
                "no longer inlined"
            };
            let mut cells = vec![
                Cell::Code(plain_method(&change.callee)),
                Cell::Text(what.to_owned()),
                Cell::Code(change.reason.clone().unwrap_or_default()),
            ];
            cells.extend(context(changed.subject));
            inlining.push(cells);
        }
    }
    let columns = ["Callee", "Is", "Refused because", "Method", "Id"];
    vec![
        findings_table("Findings added", added, limit),
        findings_table("Findings removed", removed, limit),
        Table::new("Inlining", &columns, inlining, limit),
    ]
}

fn findings_table(title: &str, mut findings: Vec<(&Subject, &Finding)>, limit: usize) -> Table {
    findings.sort_by_key(|(_, it)| {
        (
            Reverse(it.millis),
            it.source.is_none(),
            !it.in_loop,
            it.kind,
        )
    });
    let rows = findings.into_iter().map(|(subject, finding)| {
        let mut cells = vec![
            Cell::Code(finding.place()),
            Cell::Code(finding.detail()),
            Cell::Text(if finding.in_loop { "yes" } else { "" }.to_owned()),
        ];
        cells.extend(context(subject));
        cells
    });
    Table::new(
        title,
        &["Where", "What", "In a loop", "Method", "Id"],
        rows,
        limit,
    )
}

/// The largest changes in each direction.
pub fn methods(summary: &Summary, title: &str, key: fn(&Changed) -> f64, limit: usize) -> Table {
    let worse = summary.ranked(key);
    let better = summary.ranked(|changed| -key(changed));
    let rows = worse
        .iter()
        .take(limit)
        .chain(better.iter().take(limit).rev())
        .map(|(changed, alike)| {
            let figures = [
                change(changed.byte_change()),
                change_percent(changed.byte_percent()),
                change_percent(changed.score_percent()),
            ];
            let others = Cell::Number(if *alike > 1 {
                thousands(*alike as u64 - 1)
            } else {
                String::new()
            });
            [
                &figures[..],
                &context(changed.subject),
                &[Cell::Text(changed.subject.tier.clone()), others],
            ]
            .concat()
        });
    Table::new(
        title,
        &["Bytes", "%", "Perf score", "Method", "Id", "Tier", "Alike"],
        rows,
        usize::MAX,
    )
}

pub fn by_size(summary: &Summary, limit: usize) -> Table {
    methods(
        summary,
        "Largest changes in size",
        |changed| changed.byte_change() as f64,
        limit,
    )
}

pub fn by_score(summary: &Summary, limit: usize) -> Table {
    methods(
        summary,
        "Largest changes in perf score",
        |changed| changed.score_percent(),
        limit,
    )
}
