//! The history's SQLite file.

use std::path::Path;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use super::entry::Entry;
use super::ledger::Ledger;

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

/// The first release has neither table, and passes over both. Each blob is compressed with zstd.
const LATER_TABLES: &str = "
    CREATE TABLE IF NOT EXISTS pages (run INTEGER PRIMARY KEY, bytes INTEGER NOT NULL, html BLOB NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS ledger (one INTEGER PRIMARY KEY CHECK (one = 1), json BLOB NOT NULL) STRICT";

/// A night's `report.html`, as the history holds it.
pub struct KeptPage {
    pub run: i64,
    /// Before it was compressed.
    pub bytes: u64,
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
            transaction.execute_batch(LATER_TABLES)?;
            transaction.commit()?;
            Ok(Self { connection })
        };
        open().with_context(|| format!("cannot use {} as the history", path.display()))
    }

    /// Until this is committed, no other run can write, and nothing that this one writes lasts.
    pub(super) fn begin(&self) -> Result<Transaction<'_>> {
        let behaviour = TransactionBehavior::Immediate;
        Ok(Transaction::new_unchecked(&self.connection, behaviour)?)
    }

    pub(super) fn ledger(&self) -> Result<Ledger> {
        let query = "SELECT json FROM ledger";
        let stored = self.connection.query_row(query, [], |row| row.get(0));
        let Some::<Vec<u8>>(stored) = stored.optional()? else {
            return Ok(Ledger::default());
        };
        let read =
            || -> Result<Ledger> { Ok(serde_json::from_slice(&zstd::decode_all(&*stored)?)?) };
        read().context("its table `ledger` is damaged; emptying it forgets the open regressions")
    }

    pub(super) fn save_ledger(&self, ledger: &Ledger) -> Result<()> {
        let stored = compressed(&serde_json::to_vec(ledger)?)?;
        let statement = "INSERT OR REPLACE INTO ledger VALUES (1, ?)";
        self.connection.execute(statement, [stored])?;
        Ok(())
    }

    pub(super) fn keep_page(&self, run: i64, html: &str) -> Result<()> {
        self.connection.execute(
            "INSERT OR REPLACE INTO pages VALUES (?, ?, ?)",
            params![run, html.len() as i64, compressed(html.as_bytes())?],
        )?;
        Ok(())
    }

    pub(super) fn drop_page(&self, run: i64) -> Result<()> {
        let statement = "DELETE FROM pages WHERE run = ?";
        self.connection.execute(statement, [run])?;
        Ok(())
    }

    /// Newest first.
    pub fn kept_pages(&self) -> Result<Vec<KeptPage>> {
        let query = "SELECT run, bytes FROM pages ORDER BY run DESC";
        let mut statement = self.connection.prepare(query)?;
        let pages = statement.query_map([], |row| {
            Ok(KeptPage {
                run: row.get("run")?,
                bytes: row.get::<_, i64>("bytes")? as u64,
            })
        })?;
        Ok(pages.collect::<Result<_, _>>()?)
    }

    pub fn page(&self, run: i64) -> Result<Vec<u8>> {
        let query = "SELECT html FROM pages WHERE run = ?";
        let stored: Vec<u8> = self.connection.query_row(query, [run], |row| row.get(0))?;
        Ok(zstd::decode_all(&*stored)?)
    }

    /// Returns the run's number.
    pub fn append(&self, entry: &Entry) -> Result<i64> {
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
        Ok(self.connection.last_insert_rowid())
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

fn compressed(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(zstd::encode_all(bytes, zstd::DEFAULT_COMPRESSION_LEVEL)?)
}
