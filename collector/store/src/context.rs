//! A method context: one compile, with all that is needed to repeat it.

use crate::LiveOutputs;
use jit_ee::record::Record;
use jit_ee::{Os, Target, Version};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The most that one context may hold. The largest real ones are around a megabyte.
pub const MAX_CONTEXT_BYTES: usize = 64 << 20;

/// What a collection's catalogue says about a context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Twelve hexadecimal digits, and a suffix if another context had them first.
    pub id: String,
    /// As in RyuJIT's listings.
    pub method: String,
    pub assembly: String,
    /// As in RyuJIT's listings.
    pub tier: String,
    /// The bits of [`jit_ee::jit_flag`].
    pub flags: u64,
    pub il_bytes: u32,
    pub live_bytes: u32,
    /// Equal for duplicates. A writer computes it, and the id, if the id is empty.
    pub content: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub header: Header,
    /// The parameter and return types, spelled alike in every .NET version and more exactly than
    /// in `method`. The name comes first if that is spelled differently too.
    pub signature: String,
    /// Which of the process's JITs made the code that ran: 0, unless that one declined.
    pub live_jit: u8,
    /// Whether its handles keep their meaning for the life of the process. Those of unloadable
    /// code do not.
    pub lasting_handles: bool,
    /// When it was compiled, on the clock of its process's survey.
    pub moment: u32,
    pub record: Record,
    pub live: LiveOutputs,
}

impl Context {
    pub fn size(&self) -> usize {
        self.record.0.len() + self.live.0.0.len() + self.header.method.len() + self.signature.len()
    }
}

/// A JIT that ran in a recorded process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedJit {
    pub path: String,
    pub content: [u8; 16],
    pub is_core: bool,
    /// The options given to it, beyond those of the process.
    pub options: BTreeMap<String, String>,
    pub target: Target,
}

impl RecordedJit {
    /// The content of a JIT that is no file, but a part of the single-file app at its path.
    pub const LINKED_IN: [u8; 16] = [0; 16];

    pub fn is_linked_in(&self) -> bool {
        self.content == Self::LINKED_IN
    }
}

/// A recorded process. Its handles mean nothing in any other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// Random.
    pub uid: u64,
    /// The entry assembly or executable, without its folder or arguments.
    pub name: String,
    pub version: Version,
    /// The runtime's settings, as far as a JIT read them.
    pub options: BTreeMap<String, String>,
    /// The live JIT, then the shadows.
    pub jits: Vec<RecordedJit>,
    pub origin: Origin,
}

/// Where a process ran, and how it was started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// As Rust names it: `linux` or `windows`.
    pub os: String,
    pub architecture: Target,
    /// The runtime's version, such as `10.0.12`. Empty if it is not known.
    pub runtime: String,
    /// The runtime's settings for tiering and precompiled code, without their prefix. Format 1 has
    /// none.
    pub launch: BTreeMap<String, String>,
}

impl Origin {
    pub fn system(&self) -> Os {
        Os::named(&self.os)
    }

    /// Such as `win-x64`.
    pub fn platform(&self) -> String {
        self.system().runtime_identifier(self.architecture)
    }
}

/// Answers that hold for a whole process, from `moment` on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surveyed {
    pub moment: u32,
    pub record: Record,
}

/// Data about a whole process, such as samples. The store does not look inside it, and readers
/// pass over kinds that they do not know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}
