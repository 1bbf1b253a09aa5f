//! The nightly history: one SQLite row for each run.
//!
//! A run compares two JITs on one recording, so its own figures come from the JIT alone. Totals
//! also move from run to run because workloads are recorded afresh. [`Entry::rerecording`] finds
//! that part by comparing a JIT with itself.

use std::path::Path;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, TransactionBehavior, params};

use crate::subject::Which;
use crate::summary::Summary;
use crate::text::{percent, signed, signed_percent};

/// `SPMH`
const APPLICATION_ID: i32 = 0x5350_4d48;
/// Later formats may only add columns and tables.
const FORMAT: i32 = 1;

const SCHEMA: &str = "CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M', 'now')),
    label TEXT NOT NULL,
    base_fingerprint TEXT NOT NULL, diff_fingerprint TEXT NOT NULL,
    verdict TEXT NOT NULL, headline TEXT NOT NULL, tripped TEXT NOT NULL,
    contexts INTEGER NOT NULL, compared INTEGER NOT NULL, different INTEGER NOT NULL,
    base_bytes INTEGER NOT NULL, diff_bytes INTEGER NOT NULL,
    code_size_percent REAL NOT NULL, perf_score_percent REAL NOT NULL, compile_cost_percent REAL,
    pgo_mismatched INTEGER NOT NULL, missed INTEGER NOT NULL, declined INTEGER NOT NULL, failed INTEGER NOT NULL
) STRICT";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub number: i64,
    /// UTC
    pub time: String,
    pub label: String,
    pub fingerprints: [String; 2],
    pub verdict: String,
    pub headline: String,
    /// The names of the gates, with spaces between.
    pub tripped: String,
    pub contexts: i64,
    pub compared: i64,
    pub different: i64,
    /// All that each side compiled, compared or not.
    pub bytes: [i64; 2],
    pub code_size_percent: f64,
    pub perf_score_percent: f64,
    pub compile_cost_percent: Option<f64>,
    /// These four are the diff side's.
    pub pgo_mismatched: i64,
    pub missed: i64,
    pub declined: i64,
    pub failed: i64,
}

/// How one JIT's total moved between two runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rerecording {
    pub bytes: i64,
    pub percent: f64,
    pub contexts: i64,
}

impl Rerecording {
    pub fn describe(&self) -> Option<String> {
        let (contexts, bytes, percent) = (
            signed(self.contexts),
            signed(self.bytes),
            signed_percent(self.percent),
        );
        (self.bytes != 0 || self.contexts != 0).then(|| {
            format!(
                "Re-recording changed the collections since the last run: {contexts} contexts, {bytes} bytes ({percent}) \
                 with the same JIT. That is no part of the verdict or the gates."
            )
        })
    }
}

impl Entry {
    pub fn new(summary: &Summary, label: &str) -> Self {
        let (report, totals, diff) = (summary.report, &summary.totals, &summary.sides[Which::Diff]);
        let bytes = |which: Which| {
            report
                .rows
                .iter()
                .filter_map(|row| row.sides[which].measures())
                .map(|m| i64::from(m.bytes))
                .sum()
        };
        Self {
            label: label.to_owned(),
            fingerprints: report
                .run
                .sides
                .each_ref()
                .map(|side| side.fingerprint.clone()),
            verdict: summary.verdict.name().to_owned(),
            headline: summary.headline(),
            tripped: summary
                .gates
                .tripped
                .iter()
                .map(|gate| gate.name)
                .collect::<Vec<_>>()
                .join(" "),
            contexts: totals.contexts as i64,
            compared: totals.compared as i64,
            different: totals.different as i64,
            bytes: Which::BOTH.map(bytes),
            code_size_percent: totals.byte_percent(),
            perf_score_percent: totals.score_percent(),
            compile_cost_percent: report.cost.as_ref().map(|cost| cost.percent()),
            pgo_mismatched: diff.pgo.mismatched as i64,
            missed: diff.missed as i64,
            declined: diff.declined as i64,
            failed: diff.failed as i64,
            ..Self::default()
        }
    }

    /// What the recording alone changed since an earlier run. `None` if the two runs have no JIT in
    /// common.
    pub fn rerecording(&self, earlier: &Entry) -> Option<Rerecording> {
        let mut pairs = [(0, 1), (0, 0), (1, 1), (1, 0)].into_iter();
        let (now, then) =
            pairs.find(|&(now, then)| self.fingerprints[now] == earlier.fingerprints[then])?;
        let bytes = self.bytes[now] - earlier.bytes[then];
        Some(Rerecording {
            bytes,
            percent: percent(bytes as f64, earlier.bytes[then] as f64),
            contexts: self.contexts - earlier.contexts,
        })
    }
}

pub struct History {
    connection: Connection,
}

impl History {
    /// Opens a history, or makes an empty one. Any other file is left as it is.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            if let Some(folder) = path.parent() {
                std::fs::create_dir_all(folder)?;
            }
            let mut connection = Connection::open(path)?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let number = |query: &str| transaction.query_row(query, [], |row| row.get::<_, i32>(0));
            match (
                number("PRAGMA application_id")?,
                number("PRAGMA user_version")?,
            ) {
                (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => {
                    transaction.execute_batch(&format!(
                        "{SCHEMA}; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"
                    ))?;
                }
                (APPLICATION_ID, ..=FORMAT) => {}
                (APPLICATION_ID, newer) => {
                    bail!("it has format {newer}, and this spmi knows up to {FORMAT}")
                }
                _ => bail!("it is another kind of database"),
            }
            transaction.commit()?;
            Ok(Self { connection })
        };
        open().with_context(|| format!("cannot use {} as the history", path.display()))
    }

    pub fn append(&self, entry: &Entry) -> Result<()> {
        self.connection.execute(
            "INSERT INTO runs (label, base_fingerprint, diff_fingerprint, verdict, headline, tripped, contexts, compared,
                 different, base_bytes, diff_bytes, code_size_percent, perf_score_percent, compile_cost_percent,
                 pgo_mismatched, missed, declined, failed)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                entry.label,
                entry.fingerprints[0],
                entry.fingerprints[1],
                entry.verdict,
                entry.headline,
                entry.tripped,
                entry.contexts,
                entry.compared,
                entry.different,
                entry.bytes[0],
                entry.bytes[1],
                entry.code_size_percent,
                entry.perf_score_percent,
                entry.compile_cost_percent,
                entry.pgo_mismatched,
                entry.missed,
                entry.declined,
                entry.failed,
            ],
        )?;
        Ok(())
    }

    /// Oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut statement = self
            .connection
            .prepare("SELECT * FROM runs ORDER BY number")?;
        let entries = statement.query_map([], |row| {
            Ok(Entry {
                number: row.get("number")?,
                time: row.get("time")?,
                label: row.get("label")?,
                fingerprints: [row.get("base_fingerprint")?, row.get("diff_fingerprint")?],
                verdict: row.get("verdict")?,
                headline: row.get("headline")?,
                tripped: row.get("tripped")?,
                contexts: row.get("contexts")?,
                compared: row.get("compared")?,
                different: row.get("different")?,
                bytes: [row.get("base_bytes")?, row.get("diff_bytes")?],
                code_size_percent: row.get("code_size_percent")?,
                perf_score_percent: row.get("perf_score_percent")?,
                compile_cost_percent: row.get("compile_cost_percent")?,
                pgo_mismatched: row.get("pgo_mismatched")?,
                missed: row.get("missed")?,
                declined: row.get("declined")?,
                failed: row.get("failed")?,
            })
        })?;
        Ok(entries.collect::<Result<_, _>>()?)
    }
}
