//! `trend.html`: the history, as plots and a table.

use std::collections::HashMap;

use anyhow::{Context, Result};
use askama::Template;

use super::plot::{self, Plot, Series};
use super::tables::{Cell, Table, amount, change_percent};
use crate::history::Entry;
use crate::text::percent;

/// About a year of nights.
const RUNS: usize = 400;

#[derive(Template)]
#[template(path = "trend.html")]
struct Page<'a> {
    latest: &'a Entry,
    plots: Vec<Plot>,
    runs: Table,
}

/// A page about the entries, which are oldest first.
pub fn render(entries: &[Entry]) -> Result<String> {
    let entries = &entries[entries.len().saturating_sub(RUNS)..];
    let latest = entries.last().context("the history is empty")?;
    let jit = |change| Series {
        class: "first",
        points: accumulated(entries, change),
    };
    let plain = |class, value: &dyn Fn(&Entry) -> f64| Series {
        class,
        points: entries.iter().map(|e| (e.number, value(e))).collect(),
    };
    let start = entries[0].bytes[0] as f64;
    let total = plain("second", &|entry| {
        percent(entry.bytes[1] as f64 - start, start)
    });
    let mut plots = vec![
        plot::lines(
            "Code size: from the JIT (solid), and with re-recording (dashed)",
            true,
            &[total, jit(|e| Some(e.code_size_percent))],
        ),
        plot::lines(
            "Perf score, from the JIT",
            true,
            &[jit(|entry| Some(entry.perf_score_percent))],
        ),
        plot::lines(
            "PGO mismatches",
            false,
            &[plain("first", &|entry| entry.pgo_mismatched as f64)],
        ),
        plot::lines(
            "Declined (solid) and missed (dashed)",
            false,
            &[
                plain("second", &|e| e.missed as f64),
                plain("first", &|e| e.declined as f64),
            ],
        ),
    ];
    if entries
        .iter()
        .any(|entry| entry.compile_cost_percent.is_some())
    {
        plots.insert(
            2,
            plot::lines(
                "Compile cost, from the JIT",
                true,
                &[jit(|entry| entry.compile_cost_percent)],
            ),
        );
    }
    Ok(Page {
        latest,
        plots,
        runs: runs(entries),
    }
    .render()?)
}

/// Each run's diff JIT against the first run's base, in percent, through the chain of runs between
/// them.
///
/// This holds whether the base is the last night's JIT or a fixed one. A base that no run has seen
/// continues the line.
fn accumulated(entries: &[Entry], change: fn(&Entry) -> Option<f64>) -> Vec<(i64, f64)> {
    let mut levels: HashMap<&str, f64> = HashMap::new();
    let mut level = 1.0;
    let mut points = Vec::new();
    for entry in entries {
        let Some(percent) = change(entry) else {
            continue;
        };
        level = *levels.entry(&entry.fingerprints[0]).or_insert(level) * (1.0 + percent / 100.0);
        levels.insert(&entry.fingerprints[1], level);
        points.push((entry.number, (level - 1.0) * 100.0));
    }
    points
}

fn runs(entries: &[Entry]) -> Table {
    let blank = || Cell::Number(String::new());
    let rows = entries.iter().enumerate().rev().map(|(index, entry)| {
        let rerecording = index
            .checked_sub(1)
            .and_then(|before| entry.rerecording(&entries[before]));
        let mut cells = vec![
            amount(entry.number as u64),
            Cell::Text(entry.time.clone()),
            Cell::Code(entry.label.clone()),
        ];
        cells.extend([
            Cell::Text(entry.verdict.clone()),
            Cell::Code(entry.tripped.clone()),
        ]);
        cells.extend([entry.compared, entry.different].map(|count| amount(count as u64)));
        cells.extend([entry.code_size_percent, entry.perf_score_percent].map(change_percent));
        cells.push(
            entry
                .compile_cost_percent
                .map_or_else(blank, change_percent),
        );
        cells.push(rerecording.map_or_else(blank, |moved| {
            Cell::Number(change_percent(moved.percent).text().to_owned())
        }));
        cells.extend(
            [
                entry.pgo_mismatched,
                entry.missed,
                entry.declined,
                entry.failed,
            ]
            .map(|count| amount(count as u64)),
        );
        cells
    });
    let columns = [
        "Run",
        "Time (UTC)",
        "Label",
        "Verdict",
        "Tripped",
        "Compared",
        "Different",
        "Code size",
        "Perf score",
        "Compile cost",
        "Size from re-recording",
        "Mismatched",
        "Missed",
        "Declined",
        "Failed",
    ];
    Table::new("Runs", &columns, rows, RUNS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(runs: &[(&str, &str, f64)]) -> Vec<i64> {
        let entry = |&(base, diff, code_size_percent): &(&str, &str, f64)| Entry {
            fingerprints: [base, diff].map(str::to_owned),
            code_size_percent,
            ..Entry::default()
        };
        let entries: Vec<Entry> = runs.iter().map(entry).collect();
        accumulated(&entries, |entry| Some(entry.code_size_percent))
            .iter()
            .map(|(_, level)| level.round() as i64)
            .collect()
    }

    #[test]
    fn changes_against_last_night_compound() {
        assert_eq!(
            levels(&[("a", "b", 10.0), ("b", "c", 10.0), ("c", "c", 0.0)]),
            [10, 21, 21]
        );
    }

    #[test]
    fn changes_against_a_fixed_base_do_not() {
        assert_eq!(
            levels(&[("a", "b", 10.0), ("a", "c", 10.0), ("a", "d", -5.0)]),
            [10, 10, -5]
        );
    }
}
