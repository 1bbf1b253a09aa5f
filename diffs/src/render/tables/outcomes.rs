//! The tables about all but the code: what was left out, profiles, gates and compile cost.

use std::collections::{BTreeMap, BTreeSet};

use super::grid::{Cell, Table, amount, change, change_percent, context, count, count_in};
use crate::breach::Breach;
use crate::cost::{self, CostReport};
use crate::render::view::{Facet, View, label};
use crate::report::{Doubt, Ending};
use crate::subject::{Subject, Which};
use crate::summary::Summary;
use crate::text::{counted, percent, share, shell_word, signed};
use crate::totals::SideTotals;
use jit_platform::terminal::DEBUGGER;

/// The label of the contexts that a side did not compile, and why.
pub fn outcome_label(side: Which, ending: &Ending) -> Option<String> {
    let what = match ending {
        Ending::Ok(_) => return None,
        Ending::Missed { .. } => "missed",
        Ending::Declined { .. } => "declined",
        Ending::Failed { .. } => "failed",
    };
    Some(format!("{} {what}", side.name()))
}

pub fn mismatch_label(side: Which) -> String {
    format!("{} mismatched", side.name())
}

pub fn outcomes(summary: &Summary) -> Table {
    let row = |(which, side): (Which, &SideTotals)| {
        let view = |what| View::of(Facet::Outcome, &format!("{} {what}", which.name()));
        let mismatched = View::of(Facet::Outcome, &mismatch_label(which));
        vec![
            Cell::Text(which.name().to_owned()),
            count(side.contexts),
            count(side.ok),
            count_in(view("missed"), side.missed),
            count_in(view("declined"), side.declined),
            count_in(view("failed"), side.failed),
            amount(side.pgo.offered),
            count_in(mismatched, side.pgo.mismatched as usize),
        ]
    };
    let columns = [
        "Side",
        "Contexts",
        "Ok",
        "Missed",
        "Declined",
        "Failed",
        "Profiles offered",
        "Mismatched",
    ];
    let mut table = Table::new(
        "Outcomes",
        &columns,
        Which::BOTH.into_iter().zip(&summary.sides).map(row),
        2,
    );
    let roots_only: Vec<_> = Which::BOTH
        .into_iter()
        .filter(|&which| summary.sides[which].pgo.roots_only)
        .map(Which::name)
        .collect();
    if !roots_only.is_empty() {
        let note = format!(
            "Profiles of {} are counted for root methods only: RyuJIT does not tell of inlinees'.",
            roots_only.join(" and ")
        );
        table.notes.push(Cell::Text(note));
    }
    table
}

/// Misses and declines.
pub fn left_out(summary: &Summary, limit: usize) -> Table {
    let rows = summary.left_out.iter().filter_map(|group| {
        let (Ending::Missed { call: why } | Ending::Declined { reason: why }) = group.ending else {
            return None;
        };
        let outcome = outcome_label(group.side, group.ending)?;
        let view = View::of(Facet::Outcome, &outcome).with(Facet::Reason, why);
        let share = Cell::Number(share(summary.coverage.byte_percent(group.bytes)));
        let figures = [
            Cell::Text(outcome),
            Cell::Code(why.clone()),
            count_in(view.clone(), group.contexts),
            share.leading_to(view, group.contexts),
        ];
        Some([&figures[..], &context(group.smallest)].concat())
    });
    Table::new(
        "Not compared",
        &[
            "Outcome",
            "Cause",
            "Contexts",
            "Base bytes",
            "Smallest example",
            "Id",
        ],
        rows,
        limit,
    )
}

pub fn failures(summary: &Summary, limit: usize) -> Table {
    let groups = summary
        .left_out
        .iter()
        .filter_map(|group| match group.ending {
            Ending::Failed { cause, detail } => Some((group, cause, detail)),
            _ => None,
        });
    let rows = groups.clone().map(|(group, cause, _)| {
        let outcome = outcome_label(group.side, group.ending).unwrap_or_default();
        let view = View::of(Facet::Outcome, &outcome).with(Facet::Reason, cause.name());
        [
            &[
                Cell::Text(format!("{} {}", group.side.name(), cause.name())),
                count_in(view, group.contexts),
            ],
            &context(group.smallest)[..],
        ]
        .concat()
    });
    let mut table = Table::new(
        "Failures",
        &["Outcome", "Contexts", "Smallest example", "Id"],
        rows,
        limit,
    );
    for (group, _, detail) in groups.take(limit) {
        table
            .notes
            .push(Cell::Code(format!("{}: {detail}", group.smallest.id)));
        let origin = &summary.report.run.sides[group.side];
        table.notes.extend(
            reproduction(group.smallest, &origin.name)
                .into_iter()
                .filter(|_| origin.is_jit)
                .map(Cell::Code),
        );
    }
    table
}

/// Commands that copy one context to a file of its own and compile it again: plainly, and in a
/// debugger.
pub fn reproduction(subject: &Subject, jit: &str) -> [String; 2] {
    let source = shell_word(&subject.collection);
    let target = if subject.target == Default::default() {
        String::new()
    } else {
        format!(" --target {}", subject.target)
    };
    let file = format!("repro-{}.spmi", subject.id);
    let id = shell_word(&subject.id);
    let jit = shell_word(jit);
    let file = shell_word(&file);
    [
        format!(
            "spmi extract -c {source} --id {id} --jit {jit}{target} -o {file} && spmi replay {jit} -c {file}{target}"
        ),
        format!("{DEBUGGER} spmi show {id} -c {file} --jit {jit}{target}"),
    ]
}

pub fn mismatch_reasons(summary: &Summary, limit: usize) -> Table {
    let mut reasons: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for (row, which) in summary
        .report
        .rows
        .iter()
        .flat_map(|row| Which::BOTH.map(|which| (row, which)))
    {
        for reason in row.sides[which]
            .measures()
            .iter()
            .flat_map(|measures| &measures.pgo.reasons)
        {
            reasons.entry(reason).or_default()[which] += 1;
        }
    }
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(_, [base, diff])| std::cmp::Reverse(base + diff));
    let rows = reasons.into_iter().map(|(reason, counts)| {
        let [base, diff] = Which::BOTH.map(|which| {
            let view = View::of(Facet::Outcome, &mismatch_label(which));
            count_in(view.with(Facet::Reason, reason), counts[which])
        });
        vec![Cell::Code(reason.to_owned()), base, diff]
    });
    Table::new("PGO mismatches", &["Reason", "Base", "Diff"], rows, limit)
}

pub fn newly_mismatched(summary: &Summary, limit: usize) -> Table {
    let rows = summary
        .report
        .rows
        .iter()
        .filter(|row| row.new_mismatches() > 0);
    let rows = rows.map(|row| {
        [
            &[change(row.new_mismatches().into())],
            &context(&row.subject)[..],
        ]
        .concat()
    });
    let columns = ["Profiles", "Method", "Id"];
    Table {
        all: View::of(Facet::Outcome, label::NEWLY_MISMATCHED),
        ..Table::new("Newly mismatched", &columns, rows, limit)
    }
}

pub fn metrics(summary: &Summary, limit: usize) -> Table {
    let [base, diff] = &summary.report.metrics;
    let rows = base.iter().filter_map(|(name, &base)| {
        let moved = diff.get(name)?.wrapping_sub(base);
        let figures = [
            change(moved),
            change_percent(percent(moved as f64, base as f64)),
        ]
        .map(|cell| Cell::Number(cell.text().to_owned()));
        (moved != 0).then(|| {
            [
                &[
                    Cell::Code(name.clone()),
                    Cell::Number(signed(base).replace('+', "")),
                ],
                &figures[..],
            ]
            .concat()
        })
    });
    Table::new(
        "What the JITs counted",
        &["Metric", "Base", "Change", "%"],
        rows,
        limit,
    )
}

pub fn unmatched(summary: &Summary, limit: usize) -> [Table; 2] {
    Which::BOTH.map(|which| {
        let methods = &summary.report.unmatched[which];
        let what = ["removed", "added"][which];
        let title = format!("{} {what}", counted(methods.len(), "method"));
        let rows = methods.iter().map(|it| vec![Cell::Method(it.clone())]);
        Table {
            all: View::of(Facet::Outcome, what),
            ..Table::new(title, &["Method"], rows, limit)
        }
    })
}

/// The gates that did not pass.
pub fn gates(summary: &Summary, limit: usize) -> Vec<Table> {
    let table = |gate: &Breach, state: &str| {
        let rows = gate
            .methods
            .iter()
            .map(|(subject, part)| [&[Cell::Code(part.clone())], &context(subject)[..]].concat());
        let title = format!("Gate {} {state}: {}", gate.name, gate.finding);
        Table {
            all: View::of(Facet::Gate, gate.name),
            ..Table::new(title, &["Part", "Method", "Id"], rows, limit)
        }
    };
    let gates = &summary.gates;
    let tripped = gates.tripped.iter().map(|gate| table(gate, "tripped"));
    let undecided = gates.undecided.iter().map(|gate| table(gate, "undecided"));
    tripped.chain(undecided).collect()
}

fn unstable(summary: &Summary, limit: usize) -> Table {
    let rows = summary.report.rows.iter();
    let unstable = rows.filter(|row| row.doubt == Some(Doubt::Unstable));
    let cells = unstable.map(|row| context(&row.subject).into());
    let title = "Unstable: the output changes between two runs of one JIT";
    Table {
        all: View::of(Facet::Outcome, "unstable"),
        ..Table::new(title, &["Method", "Id"], cells, limit)
    }
}

pub fn cost(report: &CostReport, limit: usize) -> [Table; 2] {
    let groups: BTreeSet<_> = report
        .rows
        .iter()
        .map(|row| {
            (
                &row.subject.collection,
                row.subject.target,
                row.subject.is_optimised(),
            )
        })
        .collect();
    let rows = groups.into_iter().map(|group| {
        let rows: Vec<_> = report
            .rows
            .iter()
            .filter(|r| {
                (
                    &r.subject.collection,
                    r.subject.target,
                    r.subject.is_optimised(),
                ) == group
            })
            .collect();
        let total = cost::total(rows.iter().copied());
        let name = Cell::Code(format!("{} {}", rows[0].subject.collection_name(), group.1));
        let kind = Cell::Text(if group.2 { "FullOpts" } else { "MinOpts" }.to_owned());
        vec![
            name,
            kind,
            count(rows.len()),
            amount(total[0]),
            amount(total[1]),
            change_percent(cost::change_percent(total)),
        ]
    });
    let columns = [
        "Collection",
        "Kind",
        "Contexts",
        "Base instructions",
        "Diff instructions",
        "Change",
    ];
    let mut totals = Table::new(report.headline(), &columns, rows, usize::MAX);
    let left_out = format!(
        "A side did not compile {} of the sample.",
        counted(report.left_out, "more context")
    );
    totals
        .notes
        .extend((report.left_out > 0).then_some(Cell::Text(left_out)));

    let rows = report.moved().into_iter().map(|row| {
        [
            &[change(row.change()), change_percent(row.percent())],
            &context(&row.subject)[..],
        ]
        .concat()
    });
    [
        totals,
        Table::new(
            "Largest changes in compile cost",
            &["Instructions", "%", "Method", "Id"],
            rows,
            limit,
        ),
    ]
}

/// What needs attention, other than the code itself.
pub fn attention(summary: &Summary, limit: usize) -> Vec<Table> {
    let mut tables = vec![
        outcomes(summary),
        left_out(summary, limit),
        unstable(summary, limit),
        mismatch_reasons(summary, limit),
    ];
    if !summary
        .gates
        .tripped
        .iter()
        .any(|gate| gate.name == "new_pgo_mismatches")
    {
        tables.push(newly_mismatched(summary, limit));
    }
    tables.extend(unmatched(summary, limit));
    tables.extend(
        summary
            .report
            .cost
            .iter()
            .flat_map(|report| cost(report, limit)),
    );
    tables.push(failures(summary, limit));
    tables
}
