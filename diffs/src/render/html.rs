//! `report.html`: one file that needs no network.
//!
//! The method table is data that a script turns into rows a page at a time, and a listing is
//! inflated only when it is opened, so a report of many thousand differences opens at once.

use anyhow::Result;
use askama::Template;
use serde::Serialize;

use super::plot::{self, Plot};
use super::tables::{self, Cell, Table};
use crate::cause::output_name;
use crate::report::Changed;
use crate::summary::Summary;

const ROWS: usize = 12;

/// Past this many bytes of listings, those of the smallest changes are left to the `.dasm` files.
const LISTING_BUDGET: usize = 48 << 20;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    summary: &'a Summary<'a>,
    above: Vec<Table>,
    plots: Vec<Plot>,
    causes: Table,
    below: Vec<Table>,
    methods: String,
    patches: String,
}

#[derive(Serialize)]
struct Method<'a> {
    id: &'a str,
    method: &'a str,
    tier: &'a str,
    target: &'a str,
    collection: &'a str,
    outputs: Vec<&'static str>,
    cause: String,
    inlining: Vec<String>,
    bytes: [u32; 2],
    score: [f64; 2],
}

pub fn render(summary: &Summary) -> Result<String> {
    let changes: Vec<Changed> = summary.report.changed().collect();
    let methods: Vec<Method> = (changes.iter())
        .map(
            |Changed {
                 subject,
                 base,
                 diff,
                 difference,
             }| Method {
                id: &subject.id,
                method: &subject.method,
                tier: &subject.tier,
                target: subject.target.name(),
                collection: subject.collection_name(),
                outputs: difference
                    .outputs
                    .iter()
                    .map(|&kind| output_name(kind))
                    .collect(),
                cause: difference.cause.describe(),
                inlining: difference
                    .inlining
                    .iter()
                    .map(|change| change.describe())
                    .collect(),
                bytes: [base.bytes, diff.bytes],
                score: [base.score.cycles(), diff.score.cycles()],
            },
        )
        .collect();
    let plots = [
        plot::distribution(
            "Contexts by change in code size",
            changes.iter().map(Changed::byte_percent),
        ),
        plot::distribution(
            "Contexts by change in perf score",
            changes.iter().map(Changed::score_percent),
        ),
    ];
    let page = Page {
        summary,
        above: tables::open_regressions(summary, 50)
            .into_iter()
            .chain(tables::gates(summary, 50))
            .chain([tables::code(summary)])
            .collect(),
        plots: plots.into_iter().filter(|_| !changes.is_empty()).collect(),
        causes: tables::causes(summary, ROWS),
        below: tables::attention(summary, 50)
            .into_iter()
            .chain([tables::metrics(summary, 200)])
            .collect(),
        // Without a `<`, nothing in the data can end its script element.
        methods: serde_json::to_string(&methods)?.replace('<', "\\u003c"),
        patches: patches(&changes),
    };
    Ok(page.render()?)
}

/// A line for each difference.
fn patches(changes: &[Changed]) -> String {
    let mut lines = vec![String::new(); changes.len()];
    let mut largest_first: Vec<usize> = (0..changes.len()).collect();
    largest_first.sort_by_key(|&index| -changes[index].byte_change().abs());
    let mut room = LISTING_BUDGET;
    for index in largest_first {
        let line = changes[index].difference.patch.base64();
        if let Some(left) = room.checked_sub(line.len()) {
            (lines[index], room) = (line, left);
        }
    }
    lines.join("\n")
}

/// A cell's classes in the style sheet.
pub(super) fn class(cell: &Cell) -> String {
    let kind = match cell {
        Cell::Text(_) => "text",
        Cell::Code(_) => "code",
        Cell::Method(_) => "code method",
        Cell::Number(_) | Cell::Change(_) => "number",
    };
    format!("{kind} {}", cell.tone()).trim_end().to_owned()
}
