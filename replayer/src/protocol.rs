//! What the replayer and a worker say to each other.
//!
//! Requests and replies travel over a socket, the worker's standard input. Results do not: the
//! worker appends them to a file in memory, which wakes nobody, and which survives if it crashes on
//! a later context.

use crate::Counter;
use anyhow::Result;
use jit_ee::output::Outcome;
use jit_ee::record::Record;
use jit_ee::{Guid, Target};
use jit_host::{Options, OptionsRead};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;
use spmi_store::encoding;
use std::borrow::Cow;
use std::io::{Read, Write};
use std::os::fd::RawFd;
use std::path::PathBuf;

pub(crate) const RESULTS_DESCRIPTOR: RawFd = 3;

/// The first request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Setup {
    #[serde(with = "path_bytes")]
    pub library: PathBuf,
    pub options: Options,
    pub counter: Option<Counter>,
    /// Listings are printed only for [`crate::profiles`].
    pub header_only: bool,
}

/// Every later request is a list of these.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job<'a> {
    pub record: Cow<'a, Record>,
    pub method: Cow<'a, str>,
    pub target: Target,
    pub marks_of: Option<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Started(Result<(Guid, OptionsRead), String>),
    /// Asks for a fact on behalf of a job of this batch. The answer is an `Option<ByteBuf>`.
    Borrow(usize, ByteBuf),
    BatchDone,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JobResult {
    pub outcome: Outcome,
    pub printed: String,
    /// What [`crate::counter::Meter::measure`] gave, if there is a counter.
    pub reading: u64,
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
