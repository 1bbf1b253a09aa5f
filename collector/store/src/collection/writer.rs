//! Writing a collection. All work is done on a scratch file, which replaces the real one only when
//! it is complete.

use super::attachment::{self, SURVEY_KIND, SurveyPart};
use super::page::Page;
use super::reader::Collection;
use super::schema::{APPLICATION_ID, FORMAT_VERSION, PAGE_SLOTS, SCHEMA, Totals, catalogue_hash};
use crate::{Attachment, Context, Header, MAX_CONTEXT_BYTES, Process, Surveyed};
use anyhow::{Context as _, Result, ensure};
use jit_ee::{Call, Version};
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
/// A survey is always read whole, so its parts can be larger than pages.
const SURVEY_PART_BYTES: usize = 8 << 20;
/// With many processes at once, pages are closed early to stay within this.
const MAX_PENDING_BYTES: usize = 64 << 20;
/// How many contexts are added between two looks at [`MAX_PENDING_BYTES`].
const PENDING_CHECK_INTERVAL: usize = 256;
/// How many full pages are compressed at once.
const PAGES_AT_ONCE: usize = 4;
/// A process that only repeats what the file has is not worth a survey, which can be as large as
/// all its contexts. It keeps one if it adds at least one context for this many duplicates.
const DUPLICATES_PER_SURVEYED_CONTEXT: usize = 50;

struct PendingPage {
    process: Arc<Process>,
    contexts: Vec<Context>,
    bytes: usize,
}

/// What this writer has been given of one process.
#[derive(Default)]
struct Given {
    added: usize,
    duplicates: usize,
    survey: Vec<Surveyed>,
    survey_bytes: usize,
    has_survey: bool,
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
    given: BTreeMap<u64, Given>,
    open: BTreeMap<u64, PendingPage>,
    full: Vec<PendingPage>,
}

fn base_of(id: &str) -> u64 {
    u64::from_str_radix(id.split('-').next().unwrap_or(id), 16).unwrap_or(0)
}

/// `A=1,B=2`
fn listed(settings: &BTreeMap<String, String>) -> String {
    let pairs = settings
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(",")
}

impl Writer {
    /// Starts an empty collection in `scratch`, which must be on the file system of its final
    /// place.
    pub fn create(scratch: &Path, version: Version) -> Result<Writer> {
        File::create(scratch).with_context(|| format!("cannot create {}", scratch.display()))?;
        let totals = Totals {
            interface: version.guid().to_string(),
            ..Totals::default()
        };
        let writer = Self::connect(scratch, version, totals)?;
        writer.connection.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        ))?;
        writer.connection.execute_batch(SCHEMA)?;
        for call in Call::all() {
            if let Some(slot) = call.slot(version) {
                let row = (
                    call as u8,
                    call.name(),
                    slot as u32,
                    format!("{:?}", call.class()),
                );
                writer
                    .connection
                    .execute("INSERT INTO calls VALUES (?, ?, ?, ?)", row)?;
            }
        }
        Ok(writer)
    }

    /// Starts from a copy of an existing collection, in today's format.
    pub fn extend(scratch: &Path, existing: &Collection) -> Result<Writer> {
        let name = existing.path.display();
        let damaged = format!(
            "{name} is damaged; `spmi merge` copies what is left of it into a file that can be added to"
        );
        ensure!(
            !existing.totals_damaged && existing.structural_damage().is_none(),
            damaged
        );
        if existing.format < FORMAT_VERSION {
            return Self::upgrade(scratch, existing).context(damaged);
        }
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

    fn upgrade(scratch: &Path, existing: &Collection) -> Result<Writer> {
        let mut writer = Self::create(scratch, existing.version)?;
        for number in existing.pages() {
            let page = existing.page(number)?;
            for slot in 0..page.headers.len() {
                writer.add(&page.process, page.context(slot))?;
            }
        }
        writer.added = 0;
        Ok(writer)
    }

    fn connect(scratch: &Path, version: Version, totals: Totals) -> Result<Writer> {
        let scratch = Scratch(std::path::absolute(scratch)?);
        let connection = Connection::open(&scratch.0)?;
        // No journal: a scratch file that fails is thrown away.
        connection.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16000; BEGIN",
        )?;
        Ok(Writer {
            version,
            added: 0,
            duplicates: 0,
            connection,
            scratch,
            totals,
            ids: HashSet::new(),
            contents: HashSet::new(),
            given: BTreeMap::new(),
            open: BTreeMap::new(),
            full: Vec::new(),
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
        ensure!(
            context.size() <= MAX_CONTEXT_BYTES,
            "{} is over the limit of {} MiB",
            context.header.method,
            MAX_CONTEXT_BYTES >> 20
        );
        if context.header.id.is_empty() {
            context.header.id = context.base_id();
            context.header.content = context.content_hash(process);
        }
        let is_new = self.claim_id(&mut context.header);
        let given = self.given.entry(process.uid).or_default();
        if !is_new {
            given.duplicates += 1;
            self.duplicates += 1;
            return Ok(());
        }
        given.added += 1;
        self.added += 1;

        let pending = self.open.entry(process.uid).or_insert_with(|| PendingPage {
            process: process.clone(),
            contexts: Vec::new(),
            bytes: 0,
        });
        pending.bytes += context.size();
        pending.contexts.push(context);
        if pending.bytes >= PAGE_BYTES || pending.contexts.len() >= PAGE_CONTEXTS {
            self.full.extend(self.open.remove(&process.uid));
        } else if self.added.is_multiple_of(PENDING_CHECK_INTERVAL)
            && self.pending_bytes() > MAX_PENDING_BYTES
        {
            self.close_all()?;
        }
        if self.full.len() >= PAGES_AT_ONCE {
            self.write_full_pages()?;
        }
        Ok(())
    }

    /// Makes the id unique in the file. False if the context is there already.
    fn claim_id(&mut self, header: &mut Header) -> bool {
        let base = base_of(&header.id);
        if !self.contents.insert((base, header.content)) {
            return false;
        }
        for digits in [4, 8, 16] {
            if self.ids.contains(&header.id) {
                let suffix = &format!("{:016x}", header.content)[..digits];
                header.id = format!("{base:012x}-{suffix}");
            }
        }
        self.ids.insert(header.id.clone());
        true
    }

    fn pending_bytes(&self) -> usize {
        let pages = self.open.values().map(|page| page.bytes);
        let surveys = self.given.values().map(|given| given.survey_bytes);
        pages.chain(surveys).sum()
    }

    fn close_all(&mut self) -> Result<()> {
        self.full
            .extend(std::mem::take(&mut self.open).into_values());
        let processes: Vec<u64> = self.given.keys().copied().collect();
        processes
            .into_iter()
            .try_for_each(|process| self.write_survey(process))
    }

    /// Adds to a process's survey. Its first step is about the runtime itself, and is stored apart.
    pub fn add_surveyed(&mut self, process: u64, surveyed: Surveyed) -> Result<()> {
        let given = self.given.entry(process).or_default();
        given.survey_bytes += surveyed.record.0.len();
        given.survey.push(surveyed);
        let is_first = !std::mem::replace(&mut given.has_survey, true);
        if is_first
            || given.survey_bytes >= SURVEY_PART_BYTES
            || given.survey.len() >= PAGE_SLOTS as usize
        {
            self.write_survey(process)?;
        }
        Ok(())
    }

    fn write_survey(&mut self, process: u64) -> Result<()> {
        let given = self.given.entry(process).or_default();
        given.survey_bytes = 0;
        let survey = std::mem::take(&mut given.survey);
        if survey.is_empty() {
            return Ok(());
        }
        self.attach(process, SurveyPart::pack(&survey))
    }

    /// Adds an attachment. Samples are kept even if all of the process's contexts are duplicates.
    pub fn attach(&mut self, process: u64, attachment: Attachment) -> Result<()> {
        ensure!(
            attachment.bytes.len() <= MAX_CONTEXT_BYTES,
            "an attachment of kind {} is over the limit of {} MiB",
            attachment.kind,
            MAX_CONTEXT_BYTES >> 20
        );
        self.given.entry(process).or_default();
        let kind = attachment.kind.clone();
        let row = (
            process as i64,
            kind,
            attachment::compress(process, attachment)?,
        );
        self.connection
            .execute("INSERT INTO attachments VALUES (NULL, ?, ?, ?)", row)?;
        self.totals.attachments += 1;
        Ok(())
    }

    /// Compresses and writes the pages that are waiting.
    pub fn write_full_pages(&mut self) -> Result<()> {
        let full = std::mem::take(&mut self.full);
        let first = self.totals.pages + 1;
        let encode = |(index, page): (usize, &PendingPage)| {
            Page::encode(first + index as u32, &page.process, &page.contexts)
        };
        let encoded: Vec<_> = full
            .par_iter()
            .enumerate()
            .map(encode)
            .collect::<Result<_>>()?;
        for (page, bytes) in full.into_iter().zip(encoded) {
            self.insert_process(&page.process)?;
            self.insert_page(page, &bytes)?;
        }
        Ok(())
    }

    fn insert_process(&mut self, process: &Process) -> Result<()> {
        let mut jits = Vec::new();
        for jit in &process.jits {
            let comma = if jit.options.is_empty() { "" } else { "," };
            jits.push(format!(
                "{}{comma}{} ({})",
                jit.path,
                listed(&jit.options),
                jit.target
            ));
        }
        let origin = &process.origin;
        let row = (
            process.uid as i64,
            &process.name,
            jits.join("\n"),
            listed(&process.options),
            &origin.os,
            origin.architecture.name(),
            &origin.runtime,
            listed(&origin.launch),
        );
        let sql = "INSERT OR IGNORE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.totals.processes += self.connection.execute(sql, row)? as u32;
        Ok(())
    }

    fn insert_page(&mut self, page: PendingPage, bytes: &[u8]) -> Result<()> {
        let headers: Vec<_> = page
            .contexts
            .into_iter()
            .map(|context| context.header)
            .collect();
        self.totals.pages += 1;
        self.totals.contexts += headers.len() as u32;
        // The names go first, so that a file cut short can say what it lost.
        let sql = "INSERT INTO contexts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let mut insert = self.connection.prepare_cached(sql)?;
        let first = i64::from(self.totals.pages) * i64::from(PAGE_SLOTS);
        for (position, header) in (first..).zip(&headers) {
            insert.execute((
                position,
                &header.id,
                &header.method,
                &header.assembly,
                &header.tier,
                header.flags as i64,
                header.il_bytes,
                header.live_bytes,
                header.content as i64,
            ))?;
        }
        let row = (
            self.totals.pages,
            page.process.uid as i64,
            catalogue_hash(&headers),
            bytes,
        );
        self.connection
            .execute("INSERT INTO pages VALUES (?, ?, ?, ?)", row)?;
        Ok(())
    }

    /// Deletes the surveys and source lines that too few contexts are left to use. Returns how many.
    fn drop_idle_attachments(&mut self) -> Result<usize> {
        let mut dropped = 0;
        for (&process, given) in &self.given {
            if given.added == 0 {
                let sql = "DELETE FROM attachments WHERE process = ?1 AND kind = ?2";
                let row = (process as i64, crate::sources::KIND);
                dropped += self.connection.execute(sql, row)?;
            }
            if given.added * DUPLICATES_PER_SURVEYED_CONTEXT > given.duplicates {
                continue;
            }
            // Any context may need the first part.
            let parts_kept = u32::from(given.added > 0);
            let sql =
                "DELETE FROM attachments WHERE attachment IN (SELECT attachment FROM attachments
                WHERE process = ?1 AND kind = ?2 ORDER BY attachment LIMIT -1 OFFSET ?3)";
            dropped += self
                .connection
                .execute(sql, (process as i64, SURVEY_KIND, parts_kept))?;
        }
        self.totals.attachments -= dropped as u32;
        Ok(dropped)
    }

    /// Completes the file and puts it at `path`, in one step.
    pub fn finish(mut self, path: &Path) -> Result<()> {
        self.close_all()?;
        self.write_full_pages()?;
        let has_holes = self.drop_idle_attachments()? > 0;
        let totals = &self.totals;
        self.connection.execute(
            "REPLACE INTO collection (rowid, interface, pages, contexts, processes, checksum, attachments)
             VALUES (1, ?, ?, ?, ?, ?, ?)",
            (
                &totals.interface,
                totals.pages,
                totals.contexts,
                totals.processes,
                totals.checksum(FORMAT_VERSION),
                totals.attachments,
            ),
        )?;
        self.connection.execute_batch("COMMIT")?;
        if has_holes {
            self.connection.execute_batch("VACUUM")?;
        }
        self.connection.close().map_err(|(_, error)| error)?;
        File::options()
            .write(true)
            .open(&self.scratch.0)?
            .sync_all()?;
        if let Ok(replaced) = fs::metadata(path) {
            fs::set_permissions(&self.scratch.0, replaced.permissions())?;
        }
        // A link stays a link, if its target is on this file system.
        let target = path.canonicalize().unwrap_or(path.to_owned());
        Ok(fs::rename(&self.scratch.0, target).or_else(|_| fs::rename(&self.scratch.0, path))?)
    }
}
