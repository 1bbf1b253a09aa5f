//! Copying contexts into a new collection: `merge` and `extract`.

use super::jits;
use super::progress::Progress;
use super::selection::Selection;
use anyhow::{Context, Result, bail, ensure};
use jit_ee::Version;
use jit_ee::record::Record;
use jit_host::JitSpec;
use spmi_replayer::{Facts, Item, Selected, Settings};
use spmi_store::{Collection, Damage, Writer};
use std::collections::HashMap;
use std::path::PathBuf;

/// With no JIT named, a selection up to this size takes along every fact about the things that it
/// mentions.
const SMALL_SELECTION: usize = 16;

pub struct Request {
    pub selection: Selection,
    pub output: PathBuf,
    /// Whether an existing file may be replaced.
    pub force: bool,
}

pub struct Copied {
    pub path: PathBuf,
    pub version: Version,
    pub contexts: usize,
    pub duplicates: usize,
    pub processes: usize,
    pub damage: Vec<Damage>,
}

impl Request {
    fn select(&self, progress: &dyn Progress) -> Result<Selected> {
        ensure!(
            self.force || !self.output.exists(),
            "{} already exists; give --force to replace it",
            self.output.display()
        );
        self.selection.select(progress)
    }
}

pub fn merge(request: &Request, progress: &dyn Progress) -> Result<Copied> {
    copy(request, &request.select(progress)?, progress, |_| ())
}

/// As [`merge`], and each context takes along the facts that `borrowers` borrow for it.
pub fn extract(
    request: &Request,
    borrowers: &[JitSpec],
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Copied> {
    let selected = request.select(progress)?;
    let takes_related = borrowers.is_empty() && selected.count() <= SMALL_SELECTION;
    let mut borrowed = borrowed_facts(&selected, borrowers, settings)?;
    copy(request, &selected, progress, |item| {
        let mut facts = borrowed.remove(&context_key(item)).unwrap_or_default();
        if takes_related {
            facts.push(Facts::related_to(item));
        }
        for record in facts {
            item.context.record.0.extend(record.0);
        }
    })
}

/// A context's process and id.
type ContextKey = (u64, String);

fn context_key(item: &Item) -> ContextKey {
    (item.process.uid, item.context.header.id.clone())
}

fn borrowed_facts(
    selected: &Selected,
    borrowers: &[JitSpec],
    settings: &Settings,
) -> Result<HashMap<ContextKey, Vec<Record>>> {
    let mut borrowed: HashMap<ContextKey, Vec<Record>> = HashMap::new();
    if borrowers.is_empty() {
        return Ok(borrowed);
    }
    let sides: Vec<_> = borrowers.iter().map(jits::side).collect::<Result<_>>()?;
    let results = spmi_replayer::replay(selected, &sides, settings, |item, _, replayed| {
        let facts: Vec<Record> = replayed.into_iter().map(|side| side.borrowed).collect();
        (context_key(item), facts)
    })?;
    for (key, facts) in results.rows {
        borrowed.entry(key).or_default().extend(facts);
    }
    Ok(borrowed)
}

fn only_version(selected: &Selected) -> Result<Version> {
    let mut sources = selected.samples().map(|item| item.collection);
    let first = sources
        .next()
        .context("none of the selected contexts can be read")?;
    if let Some(other) = sources.find(|other| other.version != first.version) {
        let [first, other] = [first, other]
            .map(|source| format!("{} is of {}", source.path.display(), source.version));
        bail!("{first} and {other}; a collection holds one version");
    }
    Ok(first.version)
}

/// Writes the selected contexts, each after `amend` has seen it.
fn copy(
    request: &Request,
    selected: &Selected,
    progress: &dyn Progress,
    mut amend: impl FnMut(&mut Item),
) -> Result<Copied> {
    let path = &request.output;
    let version = only_version(selected)?;
    let cannot_write = || format!("cannot write {}", path.display());
    let scratch = path.with_extension(format!("{}.spmi-partial", std::process::id()));
    let mut writer = Writer::create(&scratch, version).with_context(cannot_write)?;
    let pass = progress.begin(selected.count());
    let damage = selected
        .for_each(|mut item| {
            pass.advance();
            amend(&mut item);
            writer.add(&item.process, item.context)
        })
        .with_context(cannot_write)?;
    let contexts = writer.added;
    let duplicates = writer.duplicates;
    writer.finish(path).with_context(cannot_write)?;
    Ok(Copied {
        path: path.clone(),
        version,
        contexts,
        duplicates,
        processes: Collection::open(path)?.process_count(),
        damage,
    })
}
