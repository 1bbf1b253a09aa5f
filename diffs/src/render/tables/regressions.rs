//! The open regressions, which lead a night's report.

use super::grid::{Cell, Table};
use crate::regression::{Kind, OpenRegression};
use crate::summary::Summary;
use crate::text::counted;

/// A table of methods for each.
pub fn open_regressions(summary: &Summary, limit: usize) -> Vec<Table> {
    let open = summary.report.open_regressions.iter().flatten();
    let mut tables: Vec<Table> = open.map(|it| methods_left(it, limit)).collect();
    if let Some(last) = tables.last_mut() {
        let advice = "Each stays until it is undone, or until spmi.toml has an [[accept]] with its \
                      `since` and a `reason`. trend.html leads to its night's listings.";
        last.notes.push(Cell::Text(advice.to_owned()));
    }
    tables
}

fn methods_left(regression: &OpenRegression, limit: usize) -> Table {
    let what = match regression.kind {
        Kind::Regression => "Open regression",
        Kind::Drift => "Drift",
    };
    let range = match regression.range.as_str() {
        range if range.is_empty() || range == regression.since => String::new(),
        range => format!(" ({range})"),
    };
    let title = format!(
        "{what} since {}{range}: {}; {} still worse",
        regression.since,
        regression.findings.join(", "),
        counted(regression.methods.len(), "method"),
    );
    let rows = (regression.parts.iter().zip(&regression.methods))
        .map(|(part, method)| vec![Cell::Code(part.clone()), Cell::Method(method.clone())]);
    Table::new(title, &["Left", "Method"], rows, limit)
}
