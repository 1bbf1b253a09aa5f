//! `trend.html`: the open regressions, and the history as charts and a table. Each night leads to its
//! own report.

mod chart;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use askama::Template;

use super::tables::{Cell, amount, change_percent};
use crate::history::{Acceptance, Entry};
use crate::regression::OpenRegression;
use crate::text::{counted, percent, signed_percent};
use chart::{Chart, Series, Unit};

/// About a year of nights.
const RUNS: usize = 400;
/// Of each open regression.
const METHODS: usize = 5;
/// The folder, beside `trend.html`, with a page `N.html` for each night that has one.
pub const NIGHTS_FOLDER: &str = "nights";

const COLUMNS: [&str; 10] = [
    "Code size",
    "Perf score",
    "Compile cost",
    "Different",
    "Compared",
    "Size from re-recording",
    "Mismatched",
    "Missed",
    "Declined",
    "Failed",
];

pub struct Trend<'a> {
    /// Oldest first.
    pub entries: &'a [Entry],
    pub open: &'a [OpenRegression],
    pub accepted: &'a [Acceptance],
    /// The runs that have a page in [`NIGHTS_FOLDER`].
    pub pages: BTreeSet<i64>,
}

#[derive(Template)]
#[template(path = "trend.html")]
struct Page<'a> {
    trend: &'a Trend<'a>,
    latest: &'a Entry,
    nights: Vec<Night<'a>>,
    charts: Vec<Chart>,
}

struct Night<'a> {
    entry: &'a Entry,
    is_open: bool,
    /// Why its regression is accepted.
    reason: Option<&'a str>,
    /// For [`COLUMNS`].
    figures: Vec<Cell>,
}

impl Trend<'_> {
    fn link(&self, run: &i64) -> Option<String> {
        (self.pages.contains(run)).then(|| format!("{NIGHTS_FOLDER}/{run}.html"))
    }

    pub fn render(&self) -> Result<String> {
        let entries = &self.entries[self.entries.len().saturating_sub(RUNS)..];
        let reasons: BTreeMap<i64, &str> = (self.accepted.iter())
            .filter_map(|it| Some((it.night(self.entries)?.number, it.reason.as_str())))
            .collect();
        let nights = entries.iter().enumerate().map(|(index, entry)| Night {
            entry,
            is_open: self.open.iter().any(|open| open.run == entry.number),
            reason: reasons.get(&entry.number).copied(),
            figures: figures(entry, entries[..index].last()),
        });
        let page = Page {
            trend: self,
            latest: entries.last().context("the history is empty")?,
            nights: nights.collect(),
            charts: charts(entries),
        };
        Ok(page.render()?)
    }
}

impl Night<'_> {
    /// `12-29`
    fn day(&self) -> &str {
        self.entry.time.get(5..10).unwrap_or_default()
    }
}

fn charts(entries: &[Entry]) -> Vec<Chart> {
    let of_jit = |change| Series {
        name: "From the JIT",
        values: accumulated(entries, change),
    };
    let plain = |name, value: &dyn Fn(&Entry) -> f64| Series {
        name,
        values: entries.iter().map(|entry| Some(value(entry))).collect(),
    };
    let start = entries[0].bytes[0] as f64;
    let total = plain("With re-recording", &|entry| {
        percent(entry.bytes[1] as f64 - start, start)
    });
    let size = [of_jit(|entry| Some(entry.code_size_percent)), total];
    let score = [of_jit(|entry| Some(entry.perf_score_percent))];
    let cost = [of_jit(|entry| entry.compile_cost_percent)];
    let mismatches = [plain("Mismatched", &|entry| entry.pgo_mismatched as f64)];
    let left_out = [
        plain("Declined", &|entry| entry.declined as f64),
        plain("Missed", &|entry| entry.missed as f64),
    ];
    let all: [(&str, Unit, &[Series]); 5] = [
        ("Code size", Unit::Percent, &size),
        ("Perf score", Unit::Percent, &score),
        ("Compile cost", Unit::Percent, &cost),
        ("PGO mismatches", Unit::Count("Profiles"), &mismatches),
        ("Not compiled", Unit::Count("Contexts"), &left_out),
    ];
    (all.into_iter())
        .filter(|(.., series)| series[0].values.iter().any(Option::is_some))
        .map(|(title, unit, series)| Chart::new(title, unit, series))
        .collect()
}

/// Each run's diff JIT against the first run's base, in percent, through the chain of runs between
/// them.
///
/// This holds whether the base is the last night's JIT or a fixed one. A base that no run has seen
/// continues the line.
fn accumulated(entries: &[Entry], change: fn(&Entry) -> Option<f64>) -> Vec<Option<f64>> {
    let mut levels: HashMap<&str, f64> = HashMap::new();
    let mut level = 1.0;
    let mut values = Vec::new();
    for entry in entries {
        let [base, diff] = &entry.fingerprints;
        values.push(change(entry).map(|percent| {
            level = *levels.entry(base).or_insert(level) * (1.0 + percent / 100.0);
            levels.insert(diff, level);
            // A revert leaves only a rounding error.
            ((level - 1.0) * 1e12).round() / 1e10
        }));
    }
    values
}

fn figures(entry: &Entry, before: Option<&Entry>) -> Vec<Cell> {
    let blank = || Cell::Number(String::new());
    let count = |count: i64| amount(count as u64);
    let rerecording = before.and_then(|before| entry.rerecording(before));
    vec![
        change_percent(entry.code_size_percent),
        change_percent(entry.perf_score_percent),
        (entry.compile_cost_percent).map_or_else(blank, change_percent),
        count(entry.different),
        count(entry.compared),
        rerecording.map_or_else(blank, |it| Cell::Number(signed_percent(it.percent))),
        count(entry.pgo_mismatched),
        count(entry.missed),
        count(entry.declined),
        count(entry.failed),
    ]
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
            .map(|level| level.unwrap().round() as i64)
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
