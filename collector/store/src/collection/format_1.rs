//! The stored types of format 1, and how they become today's.

use super::packing::Packed;
use super::page::{Details, StoredPage};
use crate::{Header, Origin, Process, RecordedJit};
use jit_ee::{Target, Version};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
struct Process1 {
    uid: u64,
    name: String,
    version: Version,
    options: BTreeMap<String, String>,
    jits: Vec<RecordedJit>,
}

#[derive(Deserialize)]
pub(super) struct Page1 {
    number: u32,
    process: Process1,
    headers: Vec<Header>,
    /// Each context's `signature`, `live_jit` and `lasting_handles`.
    details: Vec<(String, u8, bool)>,
    records: Packed,
}

impl From<Page1> for StoredPage {
    fn from(page: Page1) -> StoredPage {
        let process = Process {
            uid: page.process.uid,
            name: page.process.name,
            version: page.process.version,
            options: page.process.options,
            jits: page.process.jits,
            // Format 1 was written on no other platform.
            origin: Origin {
                os: "linux".into(),
                architecture: Target::X64,
                ..Origin::default()
            },
        };
        let details = |(signature, live_jit, lasting_handles)| Details {
            signature,
            live_jit,
            lasting_handles,
            moment: 0,
        };
        StoredPage {
            number: page.number,
            process,
            headers: page.headers,
            details: page.details.into_iter().map(details).collect(),
            records: page.records,
        }
    }
}
