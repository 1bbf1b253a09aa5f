//! The tables about code that differs.

use super::grid::{Cell, Table, amount, change, change_percent, context, count};
use crate::cause::Cause;
use crate::report::Changed;
use crate::summary::Summary;
use crate::text::{counted, signed, thousands};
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

pub fn code(summary: &Summary) -> Table {
    let columns = [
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
    per_collection(summary, "Code", &columns, |totals| {
        vec![
            count(totals.compared),
            count(totals.different),
            count(totals.smaller.0),
            count(totals.larger.0),
            amount(totals.bytes[0]),
            change(totals.byte_change()),
            change_percent(totals.byte_percent()),
            change_percent(totals.score_percent()),
            change_percent(totals.score_percent_in_diffs()),
        ]
    })
}

pub fn causes(summary: &Summary, limit: usize) -> Table {
    let (renames, edits): (Vec<_>, Vec<_>) = summary
        .causes
        .iter()
        .partition(|group| *group.cause == Cause::Registers);
    let rows = edits.into_iter().map(|group| {
        let figures = [
            Cell::Code(group.cause.describe()),
            count(group.methods),
            count(group.contexts),
            change(group.byte_change),
        ];
        [&figures[..], &context(group.smallest.subject)].concat()
    });
    let mut table = Table::new(
        "Causes",
        &[
            "Edit",
            "Methods",
            "Contexts",
            "Bytes",
            "Smallest example",
            "Id",
        ],
        rows,
        limit,
    );
    table.notes.extend(renames.first().map(|group| {
        let (contexts, bytes) = (
            counted(group.contexts, "context"),
            signed(group.byte_change),
        );
        Cell::Text(format!(
            "Only registers are renamed in {contexts} ({bytes} bytes), such as {}.",
            group.smallest.subject.id
        ))
    }));
    table
}

/// The largest changes in each direction.
pub fn methods(summary: &Summary, title: &str, key: fn(&Changed) -> f64, limit: usize) -> Table {
    let (worse, better) = (summary.ranked(key), summary.ranked(|changed| -key(changed)));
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
