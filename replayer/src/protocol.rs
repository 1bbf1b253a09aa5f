//! What the replayer and a worker say to each other.
//!
//! Requests and replies travel over a socket, the worker's standard input. Results do not: the
//! worker appends them to a file in memory, which wakes nobody, and which survives if it crashes on
//! a later context.

use crate::Counter;
use crate::lending::Borrower;
use anyhow::Result;
use jit_ee::output::Outcome;
use jit_ee::record::Record;
use jit_ee::{Guid, MethodHandle, Target, Version};
use jit_host::{Options, OptionsRead};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spmi_store::{Context, Process, encoding};
use std::borrow::Cow;
use std::io::{Read, Write};

use std::path::PathBuf;

/// The first request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Setup {
    #[serde(with = "path_bytes")]
    pub library: PathBuf,
    pub options: Options,
    pub counter: Option<Counter>,
    /// Listings are printed only for [`crate::profiles`].
    pub header_only: bool,
    /// If `library` is a single-file app, what makes a worker of it.
    #[serde(skip)]
    pub hosted: Option<PathBuf>,
}

/// Every later request is a list of these.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job<'a> {
    pub record: Cow<'a, Record>,
    pub method: Cow<'a, str>,
    pub target: Target,
    pub recorded_on: Target,
    /// The recorded JIT whose no-inline marks apply, except for those in `lifted`.
    pub marks_of: Option<u8>,
    pub lifted: Vec<MethodHandle>,
    /// If there are any, the compile stops once the JIT has marked them all.
    pub watched: Vec<MethodHandle>,
    pub borrower: Borrower,
    pub version: Version,
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        process: &Process,
        context: &'a Context,
        target: Target,
        marks_of: Option<u8>,
    ) -> Self {
        Job {
            record: Cow::Borrowed(&context.record),
            method: Cow::Borrowed(&context.header.method),
            target,
            marks_of,
            lifted: Vec::new(),
            watched: Vec::new(),
            borrower: Borrower::of(context),
            version: process.version,
            recorded_on: process.origin.architecture,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Started(Result<(Guid, OptionsRead), String>),
    /// Asks for the facts of this batch's process. The answer is the path of their table, or `None`
    /// if that is the table that the worker was given last.
    NeedsFacts,
    BatchDone,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JobResult {
    pub outcome: Outcome,
    pub printed: String,
    /// What [`crate::counter::Meter::measure`] gave, if there is a counter.
    pub reading: u64,
    pub borrowed: Record,
    /// Those of [`Job::watched`] that the JIT marked.
    pub marked: Vec<MethodHandle>,
    /// Set if the record has an answer that the runtime cannot have given.
    pub damage: Option<String>,
}

impl JobResult {
    pub(crate) fn of(outcome: Outcome) -> JobResult {
        JobResult {
            outcome,
            printed: String::new(),
            reading: 0,
            borrowed: Record::default(),
            marked: Vec::new(),
            damage: None,
        }
    }
}

pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> Result<()> {
    let mut bytes = vec![0; 4];
    encoding::encode_into(message, &mut bytes);
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    Ok(to.write_all(&bytes)?)
}

pub(crate) fn receive<T: DeserializeOwned>(mut from: impl Read) -> Result<T> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = (u32::from_le_bytes(length) as usize).min(encoding::MAX_BYTES);
    let mut bytes = Vec::with_capacity(length);
    from.take(length as u64).read_to_end(&mut bytes)?;
    encoding::decode(&bytes)
}

/// serde refuses a path that is not UTF-8, but takes an `OsString`.
mod path_bytes {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::{ffi::OsString, path::Path, path::PathBuf};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
