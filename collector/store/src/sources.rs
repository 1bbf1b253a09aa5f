//! The source lines of a process's methods: an attachment of every recording.
//!
//! The shim reports each method once, as a [`Sighting`]. The collector looks it up in its module's
//! PDB at once and stores the result, so a later build of the program cannot put wrong lines into
//! an old collection.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::time::SystemTime;

/// The kind of the attachment.
pub const KIND: &str = "sources";

/// The numbers are the process's own handles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sighting {
    /// Comes before the module's methods. Those of the runtime's own folder are not reported.
    Module {
        module: u64,
        file: Option<ModuleFile>,
    },
    Method {
        method: u64,
        module: u64,
        token: u32,
    },
    /// The live JIT will never inline this method, and says why only this once.
    NeverInlined {
        method: u64,
        reason: String,
    },
    Field {
        field: u64,
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModuleFile {
    pub path: String,
    pub stamp: FileStamp,
    /// The assembly's file name, if the path is that of a single-file app which carries it.
    pub carried: Option<String>,
}

/// Tells whether a file is still the one that was loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    bytes: u64,
    modified: Option<SystemTime>,
}

impl FileStamp {
    pub fn of(metadata: &Metadata) -> FileStamp {
        FileStamp {
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    /// For each module that has no lines, by its file name: why.
    pub missing: BTreeMap<String, String>,
    pub documents: Vec<Document>,
    /// By method handle, in the order of the IL.
    pub methods: BTreeMap<u64, Vec<SequencePoint>>,
    /// By method handle.
    pub first_refusals: BTreeMap<u64, String>,
    /// The names of fields, by handle.
    pub fields: BTreeMap<u64, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Document {
    /// As the compiler wrote it.
    pub path: String,
    /// SHA-1 or SHA-256 of the file, told apart by their length.
    #[serde(with = "serde_bytes")]
    pub checksum: Vec<u8>,
}

/// The IL from this offset to the next point's belongs to a line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SequencePoint {
    pub il_offset: u32,
    /// An index among the documents.
    pub document: u32,
    pub line: u32,
}

impl Sources {
    /// As in a stack trace, code that the compiler hides belongs to the statement before it.
    pub fn line(&self, method: u64, il_offset: u32) -> Option<(&Document, u32)> {
        let points = self.methods.get(&method)?;
        let point = points[..points.partition_point(|it| it.il_offset <= il_offset)].last()?;
        Some((self.documents.get(point.document as usize)?, point.line))
    }
}
