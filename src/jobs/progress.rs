//! What a job tells its caller while it runs.

use spmi_collector::{Collected, Tiering};
use std::path::{Path, PathBuf};

pub enum Event<'a> {
    /// No collection was named, so these, of the current folder, are used.
    FoundCollections(&'a [PathBuf]),
    /// No collection was named, and the current folder has none.
    UsingBundled,
    /// A collection's interface has these calls, which could not be recorded.
    UnrecordedCalls {
        collection: &'a Path,
        calls: &'a [&'a str],
    },
    /// `--fill` is about to record, with the settings that it read from the old collection.
    Filling {
        path: &'a Path,
        tiering: Tiering,
        no_r2r: bool,
    },
    RecordingWorkload(&'a str),
    /// A recording that is one step of a larger job has ended.
    Recorded(&'a Recorded),
}

/// A recording, and the files that hold it.
pub struct Recorded {
    pub collected: Collected,
    pub files: Vec<RecordedFile>,
}

pub struct RecordedFile {
    pub path: PathBuf,
    pub version: jit_ee::Version,
    pub bytes: u64,
    /// In the whole file, which may have had some before.
    pub contexts: usize,
    pub processes: usize,
    pub added: usize,
    pub duplicates: usize,
}

pub trait Progress: Sync {
    fn tell(&self, event: Event);

    /// Begins a pass over this many contexts. The pass ends when the result is dropped.
    fn begin(&self, contexts: usize) -> Box<dyn Pass>;
}

pub trait Pass: Sync {
    /// One more context is done.
    fn advance(&self);
}
