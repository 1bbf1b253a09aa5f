//! Writing a collection. All work is done on a scratch file, which replaces the real one only when
//! it is complete.

use super::{
    APPLICATION_ID, Collection, FORMAT_VERSION, PAGE_SLOTS, Page, SCHEMA, Totals, catalogue_hash,
};
use crate::{Context, MAX_CONTEXT_BYTES, Process};
use anyhow::{Context as _, Result, ensure};
use jit_ee::Version;
use rayon::prelude::*;
use rusqlite::Connection;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Larger pages compress better. Smaller ones open faster, share out better, and lose less to
/// damage.
const PAGE_BYTES: usize = 2 << 20;
const PAGE_CONTEXTS: usize = 512;
/// With many processes at once, pages are closed early to stay within this.
const MAX_PENDING_BYTES: usize = 64 << 20;

struct Pending {
    process: Arc<Process>,
    contexts: Vec<Context>,
    bytes: usize,
}

/// A scratch file that is removed unless it was renamed.
struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

pub struct Writer {
    pub version: Version,
    /// Contexts that this writer has added, and has dropped as duplicates.
    pub added: usize,
    pub duplicates: usize,
    connection: Connection,
    scratch: Scratch,
    totals: Totals,
    ids: HashSet<String>,
    /// The id without its suffix, and the content hash, of every context.
    contents: HashSet<(u64, u64)>,
    open: BTreeMap<u64, Pending>,
    full: Vec<Pending>,
}

fn base_of(id: &str) -> u64 {
    u64::from_str_radix(id.split('-').next().unwrap_or(id), 16).unwrap_or(0)
}

impl Writer {
    /// Starts an empty collection in `scratch`, which must be on the file system of its final
    /// place.
    pub fn create(scratch: &Path, version: Version) -> Result<Writer> {
        File::create(scratch).with_context(|| format!("cannot create {}", scratch.display()))?;
        let writer = Self::connect(
            scratch,
            version,
            Totals {
                interface: version.guid().to_string(),
                ..Totals::default()
            },
        )?;
        let identity = format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        );
        writer.connection.execute_batch(&(identity + SCHEMA))?;
        Ok(writer)
    }

    /// Starts from a copy of an existing collection.
    pub fn extend(scratch: &Path, existing: &Collection) -> Result<Writer> {
        let name = existing.path.display();
        let damaged = format!(
            "{name} is damaged; `spmi merge` copies what is left of it into a file that can be added to"
        );
        ensure!(
            !existing.totals_damaged && existing.structural_damage().is_none(),
            damaged
        );
        let copy = || {
            std::io::copy(
                &mut File::open(&existing.path)?,
                &mut File::create(scratch)?,
            )
        };
        copy().with_context(|| format!("cannot copy {name}"))?;
        let mut writer = Self::connect(scratch, existing.version, existing.totals.clone())?;
        for listing in existing.pages().map(|page| existing.listing(page)) {
            ensure!(listing.is_intact, damaged);
            for header in listing.headers {
                writer
                    .contents
                    .insert((base_of(&header.id), header.content));
                writer.ids.insert(header.id);
            }
        }
        Ok(writer)
    }

    fn connect(scratch: &Path, version: Version, totals: Totals) -> Result<Writer> {
        let scratch = Scratch(std::path::absolute(scratch)?);
        let connection = Connection::open(&scratch.0)?;
        // No journal: a scratch file that fails is thrown away.
        connection
            .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16000; BEGIN")?;
        let (ids, contents, open, full) = Default::default();
        Ok(Writer {
            version,
            added: 0,
            duplicates: 0,
            connection,
            scratch,
            totals,
            ids,
            contents,
            open,
            full,
        })
    }

    /// Adds a context, unless it is a duplicate.
    pub fn add(&mut self, process: &Arc<Process>, mut context: Context) -> Result<()> {
        ensure!(
            process.version == self.version,
            "a collection cannot hold both {} and {}",
            self.version,
            process.version
        );
        let limit = MAX_CONTEXT_BYTES >> 20;
        ensure!(
            context.size() <= MAX_CONTEXT_BYTES,
            "{} is over the limit of {limit} MiB",
            context.header.method
        );
        if context.header.id.is_empty() {
            (context.header.id, context.header.content) =
                (context.base_id(), context.content_hash(process));
        }
        let (base, header) = (base_of(&context.header.id), &mut context.header);
        if !self.contents.insert((base, header.content)) {
            self.duplicates += 1;
            return Ok(());
        }
        for digits in [4, 8, 16] {
            if self.ids.contains(&header.id) {
                header.id = format!(
                    "{base:012x}-{}",
                    &format!("{:016x}", header.content)[..digits]
                );
            }
        }
        self.ids.insert(header.id.clone());
        self.added += 1;

        let empty = || Pending {
            process: process.clone(),
            contexts: Vec::new(),
            bytes: 0,
        };
        let pending = self.open.entry(process.uid).or_insert_with(empty);
        pending.bytes += context.size();
        pending.contexts.push(context);
        if pending.bytes >= PAGE_BYTES || pending.contexts.len() >= PAGE_CONTEXTS {
            self.full.extend(self.open.remove(&process.uid));
        } else if self.added.is_multiple_of(256)
            && self.open.values().map(|page| page.bytes).sum::<usize>() > MAX_PENDING_BYTES
        {
            self.full
                .extend(std::mem::take(&mut self.open).into_values());
        }
        if self.full.len() >= 4 {
            self.write_full_pages()
        } else {
            Ok(())
        }
    }

    /// Compresses and writes the pages that are waiting.
    pub fn write_full_pages(&mut self) -> Result<()> {
        let (full, first) = (std::mem::take(&mut self.full), self.totals.pages + 1);
        let encode = |(index, page): (usize, &Pending)| {
            Page::encode(first + index as u32, &page.process, &page.contexts)
        };
        let encoded: Vec<_> = full
            .par_iter()
            .enumerate()
            .map(encode)
            .collect::<Result<_>>()?;
        full.into_iter()
            .zip(encoded)
            .try_for_each(|(page, bytes)| self.insert(page, &bytes))
    }

    fn insert(&mut self, page: Pending, bytes: &[u8]) -> Result<()> {
        let (process, headers) = (
            &page.process,
            page.contexts
                .into_iter()
                .map(|context| context.header)
                .collect::<Vec<_>>(),
        );
        self.totals.pages += 1;
        self.totals.contexts += headers.len() as u32;
        let listed = |options: &BTreeMap<String, String>| {
            options
                .iter()
                .map(|(name, value)| format!(",{name}={value}"))
                .collect::<String>()
        };
        let jits: Vec<_> = process
            .jits
            .iter()
            .map(|jit| format!("{}{} ({})", jit.path, listed(&jit.options), jit.target))
            .collect();
        let row = (
            process.uid as i64,
            &process.name,
            jits.join("\n"),
            listed(&process.options).replacen(',', "", 1),
        );
        self.totals.processes += self
            .connection
            .execute("INSERT OR IGNORE INTO processes VALUES (?, ?, ?, ?)", row)?
            as u32;
        // The names go first, so that a file cut short can say what it lost.
        let mut insert = self
            .connection
            .prepare_cached("INSERT INTO contexts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for (position, h) in (i64::from(self.totals.pages) * i64::from(PAGE_SLOTS)..).zip(&headers)
        {
            let (flags, content) = (h.flags as i64, h.content as i64);
            insert.execute((
                position,
                &h.id,
                &h.method,
                &h.assembly,
                &h.tier,
                flags,
                h.il_bytes,
                h.live_bytes,
                content,
            ))?;
        }
        let row = (
            self.totals.pages,
            process.uid as i64,
            catalogue_hash(&headers),
            bytes,
        );
        self.connection
            .execute("INSERT INTO pages VALUES (?, ?, ?, ?)", row)?;
        Ok(())
    }

    /// Completes the file and puts it at `path`, in one step.
    pub fn finish(mut self, path: &Path) -> Result<()> {
        self.full
            .extend(std::mem::take(&mut self.open).into_values());
        self.write_full_pages()?;
        let totals = &self.totals;
        let row = (
            &totals.interface,
            totals.pages,
            totals.contexts,
            totals.processes,
            totals.checksum(),
        );
        self.connection.execute("REPLACE INTO collection (rowid, interface, pages, contexts, processes, checksum) VALUES (1, ?, ?, ?, ?, ?)", row)?;
        self.connection.execute_batch("COMMIT")?;
        self.connection.close().map_err(|(_, error)| error)?;
        if let Ok(replaced) = fs::metadata(path) {
            fs::set_permissions(&self.scratch.0, replaced.permissions())?;
        }
        File::open(&self.scratch.0)?.sync_all()?;
        // A link stays a link, if its target is on this file system.
        let target = path.canonicalize().unwrap_or(path.to_owned());
        Ok(fs::rename(&self.scratch.0, target).or_else(|_| fs::rename(&self.scratch.0, path))?)
    }
}
