//! Reading a collection. The file is never written, and damage is a value rather than an error.

use super::format_1::Page1;
use super::page::Page;
use super::schema::{APPLICATION_ID, FORMAT_VERSION, PAGE_SLOTS, Position, Totals, catalogue_hash};
use super::{attachment, frame};
use crate::encoding::MAX_BYTES;
use crate::{Attachment, Header};
use anyhow::{Context as _, Result, anyhow, ensure};
use jit_ee::{Os, Target, Version};
use rusqlite::{Connection, OpenFlags, Row};
use serde::Serialize;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

pub struct Collection {
    pub path: PathBuf,
    pub version: Version,
    /// Where its first process ran.
    pub os: Os,
    pub architecture: Target,
    pub file_bytes: u64,
    /// The version of the format that it is stored in.
    pub format: u32,
    pub(super) totals: Totals,
    /// Whether the totals had to be worked out from the pages.
    pub totals_damaged: bool,
    connection: Mutex<Connection>,
}

/// A context that cannot be read. Its names come from the catalogue, and are empty if that is lost
/// too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Damage {
    pub id: String,
    pub method: String,
    pub detail: String,
}

impl Damage {
    pub fn of(header: &Header, error: &anyhow::Error) -> Damage {
        Damage {
            id: header.id.clone(),
            method: header.method.clone(),
            detail: format!("{error:#}"),
        }
    }
}

/// The headers of one page.
pub struct Listing {
    pub headers: Vec<Header>,
    /// False if the catalogue was damaged here. The headers then come from the page, or are what
    /// is left of them.
    pub is_intact: bool,
}

/// What the catalogue says about a process.
#[derive(Clone, Debug, Serialize)]
pub struct ProcessSummary {
    pub name: String,
    /// One per line; the first is the live one.
    pub jits: String,
    pub options: String,
}

fn header(row: &Row) -> rusqlite::Result<Header> {
    Ok(Header {
        id: row.get(0)?,
        method: row.get(1)?,
        assembly: row.get(2)?,
        tier: row.get(3)?,
        flags: row.get::<_, i64>(4)? as u64,
        il_bytes: row.get(5)?,
        live_bytes: row.get(6)?,
        content: row.get::<_, i64>(7)? as u64,
    })
}

impl Collection {
    pub fn open(path: &Path) -> Result<Collection> {
        let name = path.display();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        let file_bytes = file.metadata()?.len();
        let mut start = Vec::new();
        file.take(72)
            .read_to_end(&mut start)
            .with_context(|| format!("cannot read {name}"))?;
        let word = |at: usize| {
            start
                .get(at..at + 4)
                .map(|word| u32::from_be_bytes(word.try_into().expect("four bytes")))
        };
        ensure!(
            start.starts_with(b"SQLite format 3\0") && word(68) == Some(APPLICATION_ID),
            "{name} is not a collection"
        );
        let format = word(60).unwrap_or(0);
        ensure!(
            (1..=FORMAT_VERSION).contains(&format),
            "{name} has format version {format}, and this spmi reads versions 1 to {FORMAT_VERSION}: it needs a newer spmi"
        );
        // An absolute path cannot be taken for a `file:` URI.
        let connection = Connection::open_with_flags(
            std::path::absolute(path)?,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?;
        let mut collection = Collection {
            path: path.to_owned(),
            version: Version::Net10,
            os: Os::Linux,
            architecture: Target::X64,
            file_bytes,
            format,
            totals: Totals::default(),
            totals_damaged: false,
            connection: Mutex::new(connection),
        };
        collection
            .read_totals()
            .with_context(|| format!("{name} is damaged beyond reading"))?;
        // Format 1 has no such columns, and was only ever recorded on linux-x64.
        if let Some(platform) = collection.read_platform() {
            (collection.os, collection.architecture) = platform;
        }
        let interface = &collection.totals.interface;
        let is_ours = |version: &Version| version.guid().to_string() == *interface;
        // Each page names its interface, and describes one that was learned.
        let of_pages = collection.pages().filter_map(|number| {
            Some(collection.page_of_any_version(number).ok()?.process.version)
        });
        let version = of_pages.chain(Version::ALL).find(is_ours);
        collection.version = version.with_context(|| {
            format!("{name} was recorded with interface {interface}: it needs a newer spmi")
        })?;
        Ok(collection)
    }

    fn read_platform(&self) -> Option<(Os, Target)> {
        let sql = "SELECT os, architecture FROM processes LIMIT 1";
        let row = self
            .connection()
            .query_row(sql, [], |row| <(String, String)>::try_from(row));
        let (os, architecture) = row.ok()?;
        Some((Os::named(&os), architecture.parse().ok()?))
    }

    /// Such as `win-x64`.
    pub fn platform(&self) -> String {
        self.os.runtime_identifier(self.architecture)
    }

    fn page_of_any_version(&self, number: u32) -> Result<Page> {
        let sql = "SELECT data FROM pages WHERE page = ?1 AND length(data) <= ?2";
        let bytes = (self.connection().prepare_cached(sql)).and_then(|mut query| {
            query.query_row((number, MAX_BYTES as i64), |row| row.get::<_, Vec<u8>>(0))
        });
        let page = bytes
            .map_err(|_| anyhow!("it is missing from the file"))
            .and_then(|bytes| self.decode_page(number, &bytes));
        page.with_context(|| format!("page {number} is damaged"))
    }

    fn read_totals(&mut self) -> Result<()> {
        // `writable_schema` makes SQLite accept a file that is shorter than its header says.
        self.connection().execute_batch(
            "PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON; PRAGMA trusted_schema = OFF",
        )?;
        let sql = "SELECT count(*) FROM sqlite_schema WHERE type = 'view'";
        ensure!(
            self.connection()
                .query_row(sql, [], |row| row.get::<_, u32>(0))?
                == 0,
            "it has views for tables"
        );
        let stored = self
            .connection()
            .query_row("SELECT * FROM collection", [], |row| {
                let totals = Totals {
                    interface: row.get(0)?,
                    pages: row.get(1)?,
                    contexts: row.get(2)?,
                    processes: row.get(3)?,
                    attachments: if self.format > 1 { row.get(5)? } else { 0 },
                };
                Ok((totals.checksum(self.format) == row.get::<_, i64>(4)?).then_some(totals))
            });
        // What a file can claim is bounded, so that a crafted one cannot make readers loop or
        // allocate for long.
        let is_possible = |totals: &Totals| {
            totals.pages < 1 << 20 && totals.contexts <= totals.pages * PAGE_SLOTS
        };
        if let Ok(Some(totals)) = stored.map(|totals| totals.filter(is_possible)) {
            self.totals = totals;
            return Ok(());
        }
        self.totals_damaged = true;
        let pages: u32 = self
            .connection()
            .query_row("SELECT count(*) FROM pages", [], |row| row.get(0))?;
        let mut processes = std::collections::HashSet::new();
        for number in 1..=pages {
            self.totals.contexts += self.listing(number).headers.len() as u32;
            if let Ok(page) = self.page(number) {
                self.totals.interface = page.process.version.guid().to_string();
                processes.insert(page.process.uid);
            }
        }
        (self.totals.pages, self.totals.processes) = (pages, processes.len() as u32);
        ensure!(!processes.is_empty(), "no page can be read");
        Ok(())
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn pages(&self) -> std::ops::RangeInclusive<u32> {
        1..=self.totals.pages
    }

    /// How many contexts were written, whether or not they can still be read.
    pub fn context_count(&self) -> usize {
        self.totals.contexts as usize
    }

    pub fn process_count(&self) -> usize {
        self.totals.processes as usize
    }

    pub fn page(&self, number: u32) -> Result<Page> {
        let page = self.page_of_any_version(number)?;
        let is_known = self.totals_damaged || page.process.version == self.version;
        ensure!(
            is_known,
            "page {number} is damaged: it belongs to another version of .NET"
        );
        Ok(page)
    }

    fn decode_page(&self, number: u32, bytes: &[u8]) -> Result<Page> {
        if self.format == 1 {
            return Page::unpack(number, frame::decompress::<Page1>(bytes)?.into());
        }
        Page::decode(number, bytes)
    }

    /// The rows of the attachments, as far as they can be read: number, process and kind.
    fn attachment_rows(&self) -> Vec<(i64, u64, String)> {
        let read = || -> rusqlite::Result<Vec<_>> {
            let connection = self.connection();
            let mut query = connection.prepare_cached(
                "SELECT attachment, process, kind FROM attachments ORDER BY attachment",
            )?;
            let columns = |row: &Row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64, row.get(2)?));
            Ok(query
                .query_map([], columns)?
                .map_while(Result::ok)
                .collect())
        };
        read().unwrap_or_default()
    }

    fn attachment(&self, (number, process, kind): (i64, u64, String)) -> Result<Attachment> {
        let sql = "SELECT data FROM attachments WHERE attachment = ?1 AND length(data) <= ?2";
        let bytes: Vec<u8> =
            self.connection()
                .query_row(sql, (number, MAX_BYTES as i64), |row| row.get(0))?;
        attachment::decompress(process, &kind, &bytes)
    }

    /// A process's attachments of the kinds that `is_wanted`, in the order in which they were
    /// added. Damaged ones are left out: see [`Collection::damaged_attachments`].
    pub fn attachments(
        &self,
        process: u64,
        is_wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = Attachment> {
        let rows = self.attachment_rows().into_iter();
        rows.filter(move |(_, owner, kind)| *owner == process && is_wanted(kind))
            .filter_map(|row| self.attachment(row).ok())
    }

    /// The processes that have attachments. All contexts of one may have been duplicates.
    pub fn processes_with_attachments(&self) -> BTreeSet<u64> {
        self.attachment_rows()
            .into_iter()
            .map(|(_, process, _)| process)
            .collect()
    }

    /// The attachments of one kind, each with its process, or why it cannot be read.
    pub fn attachments_of_kind(
        &self,
        kind: &str,
    ) -> impl Iterator<Item = (u64, Result<Attachment>)> {
        let rows = self.attachment_rows().into_iter();
        rows.filter(move |row| row.2 == kind)
            .map(|row| (row.1, self.attachment(row)))
    }

    /// Reads every attachment, and counts those that are lost or damaged.
    pub fn damaged_attachments(&self) -> usize {
        let rows = self.attachment_rows();
        let written = rows.len().max(self.totals.attachments as usize);
        written
            - rows
                .into_iter()
                .filter_map(|row| self.attachment(row).ok())
                .count()
    }

    pub fn listing(&self, page: u32) -> Listing {
        let mut headers = Vec::new();
        let mut read = || -> rusqlite::Result<i64> {
            let connection = self.connection();
            let mut query = connection.prepare_cached(
                "SELECT id, method, assembly, tier, flags, il_bytes, live_bytes, content FROM contexts
                 WHERE position >= ?1 AND position < ?1 + ?2 LIMIT ?2",
            )?;
            let mut rows = query.query((i64::from(page) * i64::from(PAGE_SLOTS), PAGE_SLOTS))?;
            while let Some(row) = rows.next()? {
                headers.push(header(row).unwrap_or_default());
            }
            connection
                .prepare_cached("SELECT catalogue FROM pages WHERE page = ?1")?
                .query_row([page], |row| row.get(0))
        };
        if read().is_ok_and(|hash| hash == catalogue_hash(&headers)) {
            return Listing {
                headers,
                is_intact: true,
            };
        }
        Listing {
            headers: self.page(page).map_or(headers, |page| page.headers),
            is_intact: false,
        }
    }

    /// Looks an id up in the index. The caller checks the answer against the listing.
    pub fn position_of(&self, id: &str) -> Option<Position> {
        let sql = "SELECT position FROM contexts WHERE id = ?1";
        let position: u32 = self
            .connection()
            .query_row(sql, [id], |row| row.get(0))
            .ok()?;
        Some(Position {
            page: position / PAGE_SLOTS,
            slot: position % PAGE_SLOTS,
        })
    }

    /// The pages that the catalogue attributes to a process.
    pub fn pages_of(&self, process: u64) -> Vec<u32> {
        let is_its = |&page: &u32| {
            let sql = "SELECT process = ?2 FROM pages WHERE page = ?1";
            let connection = self.connection();
            let query = connection.prepare_cached(sql);
            query
                .and_then(|mut query| query.query_row((page, process as i64), |row| row.get(0)))
                .unwrap_or(false)
        };
        self.pages().filter(is_its).collect()
    }

    /// As many processes as can be read.
    pub fn processes(&self) -> Vec<ProcessSummary> {
        let read = || -> rusqlite::Result<Vec<ProcessSummary>> {
            let connection = self.connection();
            let mut query = connection.prepare(
                "SELECT name, jits, options FROM processes ORDER BY name, jits LIMIT ?1",
            )?;
            let summary = |row: &Row| {
                Ok(ProcessSummary {
                    name: row.get(0)?,
                    jits: row.get(1)?,
                    options: row.get(2)?,
                })
            };
            Ok(query
                .query_map([self.totals.processes], summary)?
                .map_while(Result::ok)
                .collect())
        };
        read().unwrap_or_default()
    }

    /// What SQLite itself finds wrong with the file's structure, if anything.
    pub fn structural_damage(&self) -> Option<String> {
        match self
            .connection()
            .query_row("PRAGMA integrity_check(1)", [], |row| {
                row.get::<_, String>(0)
            }) {
            Ok(verdict) => {
                (verdict != "ok").then(|| verdict.lines().last().unwrap_or_default().to_owned())
            }
            Err(error) => Some(error.to_string()),
        }
    }
}
