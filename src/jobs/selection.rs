//! From paths and a filter to the contexts that a job works on.

use super::libraries;
use super::progress::{Event, Progress};
use anyhow::{Context, Result, ensure};
use jit_platform::files::expand;
use spmi_replayer::{Filter, Selected};
use spmi_store::Collection;
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Collections, or folders of them. With none: those of the current folder, or else the
    /// bundled one.
    pub collections: Vec<PathBuf>,
    pub filter: Filter,
}

impl Selection {
    pub fn select(&self, progress: &dyn Progress) -> Result<Selected> {
        let collections = if self.collections.is_empty() {
            open(&default_collections(progress)?)?
        } else {
            open(&self.collections)?
        };
        for collection in &collections {
            let unsupported = collection.version.interface().unsupported();
            let calls: Vec<&str> = unsupported.map(|(name, _)| name).collect();
            if !calls.is_empty() {
                progress.tell(Event::UnrecordedCalls {
                    collection: &collection.path,
                    calls: &calls,
                });
            }
        }
        Selected::new(collections, &self.filter)
    }
}

fn default_collections(progress: &dyn Progress) -> Result<Vec<PathBuf>> {
    let here: Vec<PathBuf> = collections_in(Path::new("."))?
        .iter()
        .filter_map(|path| path.file_name())
        .map(PathBuf::from)
        .collect();
    if here.is_empty() {
        progress.tell(Event::UsingBundled);
        return Ok(vec![libraries::bundled()?]);
    }
    progress.tell(Event::FoundCollections(&here));
    Ok(here)
}

/// The `*.spmi` files in a folder, in order.
fn collections_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension() == Some("spmi".as_ref()) && path.is_file());
    paths.sort();
    Ok(paths)
}

/// Opens collections and folders of them. A file that is named twice is opened once.
pub fn open(paths: &[PathBuf]) -> Result<Vec<Collection>> {
    let mut files = Vec::new();
    for path in &paths.iter().flat_map(|it| expand(it)).collect::<Vec<_>>() {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let found = collections_in(path)?;
        ensure!(
            !found.is_empty(),
            "there is no collection (*.spmi) in {}",
            path.display()
        );
        files.extend(found);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or(file.clone())));
    files.iter().map(|file| Collection::open(file)).collect()
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
