//! Copying contexts into a new collection: `merge` and `extract`.

use super::jits;
use super::progress::Progress;
use super::selection::Selection;
use anyhow::{Context, Result, bail, ensure};
use jit_ee::Version;
use jit_ee::record::Record;
use jit_host::JitSpec;
use spmi_replayer::{Item, Related, Selected, Settings};
use spmi_store::{Collection, Damage, SURVEY_KIND, Writer};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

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

/// What the copied contexts take along of their processes' surveys.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Surveys {
    Whole,
    /// What a JIT could come to ask in these contexts.
    Related,
    None,
}

pub fn merge(request: &Request, progress: &dyn Progress) -> Result<Copied> {
    copy(
        request,
        request.select(progress)?,
        Surveys::Whole,
        progress,
        |_| (),
    )
}

/// As [`merge`], and each context takes along the facts that `borrowers` borrow for it. With no
/// borrowers, the contexts take along what any JIT is likely to.
pub fn extract(
    request: &Request,
    borrowers: &[JitSpec],
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Copied> {
    let selected = request.select(progress)?;
    let surveys = if borrowers.is_empty() {
        Surveys::Related
    } else {
        Surveys::None
    };
    let mut borrowed = borrowed_facts(&selected, borrowers, settings)?;
    copy(request, selected, surveys, progress, |item| {
        for record in borrowed.remove(&context_key(item)).unwrap_or_default() {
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
    let mut sources = selected.collections.iter();
    if let Some(other) = sources.find(|other| other.platform() != first.platform()) {
        let [first, other] = [first, other]
            .map(|source| format!("{} is of {}", source.path.display(), source.platform()));
        bail!("{first} and {other}; a collection holds one platform");
    }
    Ok(first.version)
}

/// Writes the selected contexts, each after `amend` has seen it.
fn copy(
    request: &Request,
    selected: Selected,
    surveys: Surveys,
    progress: &dyn Progress,
    mut amend: impl FnMut(&mut Item),
) -> Result<Copied> {
    let path = &request.output;
    let version = only_version(&selected)?;
    let cannot_write = || format!("cannot write {}", path.display());
    let scratch = path.with_extension(format!("{}.spmi-partial", std::process::id()));
    let mut writer = Writer::create(&scratch, version).with_context(cannot_write)?;
    let pass = progress.begin(selected.count());
    let mut related: BTreeMap<(PathBuf, u64), Related> = BTreeMap::new();
    let damage = selected
        .for_each(|mut item| {
            pass.advance();
            amend(&mut item);
            if surveys == Surveys::Related {
                let process = (item.collection.path.clone(), item.process.uid);
                related.entry(process).or_default().add(&item);
            }
            writer.add(&item.process, item.context)
        })
        .with_context(cannot_write)?;
    copy_attachments(&selected, surveys, related, &mut writer).with_context(cannot_write)?;
    let contexts = writer.added;
    let duplicates = writer.duplicates;
    // The output may be one of the inputs, and Windows does not replace an open file.
    drop(selected);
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

fn copy_attachments(
    selected: &Selected,
    surveys: Surveys,
    mut related: BTreeMap<(PathBuf, u64), Related>,
    writer: &mut Writer,
) -> Result<()> {
    // Two inputs can hold one process, and so the same attachments.
    let mut copied = HashSet::new();
    for collection in &selected.collections {
        for process in collection.processes_with_attachments() {
            let is_wanted = |kind: &str| kind != SURVEY_KIND || surveys == Surveys::Whole;
            for attachment in collection.attachments(process, is_wanted) {
                if copied.insert((process, blake3::hash(&attachment.bytes))) {
                    writer.attach(process, attachment)?;
                }
            }
        }
        for ((_, process), related) in related.extract_if(.., |key, _| key.0 == collection.path) {
            for surveyed in related.survey(collection, process) {
                writer.add_surveyed(process, surveyed)?;
            }
        }
    }
    Ok(())
}
