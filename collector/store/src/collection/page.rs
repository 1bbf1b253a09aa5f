//! A page: some contexts of one process.

use super::frame;
use super::packing::{Packed, Packer, Unpacked};
use super::schema::PAGE_SLOTS;
use crate::{Context, Header, LiveOutputs, Process};
use anyhow::{Result, ensure};
use jit_ee::record::Entry;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The fields of a [`Context`] that are neither in the catalogue nor records.
#[derive(Serialize, Deserialize)]
pub(super) struct Details {
    pub signature: String,
    pub live_jit: u8,
    pub lasting_handles: bool,
    pub moment: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredPage {
    /// Shows that the page was found under the right number.
    pub number: u32,
    pub process: Process,
    pub headers: Vec<Header>,
    pub details: Vec<Details>,
    /// Two records per context: its questions, and its live outputs.
    pub records: Packed,
}

pub struct Page {
    pub process: Arc<Process>,
    pub headers: Vec<Header>,
    details: Vec<Details>,
    records: Unpacked,
}

impl Page {
    pub fn encode(number: u32, process: &Process, contexts: &[Context]) -> Result<Vec<u8>> {
        let mut packer = Packer::new(contexts.iter().map(Context::size).sum());
        for context in contexts {
            packer.add(&context.record);
            packer.add(&context.live.0);
        }
        let details = |context: &Context| Details {
            signature: context.signature.clone(),
            live_jit: context.live_jit,
            lasting_handles: context.lasting_handles,
            moment: context.moment,
        };
        frame::compress(&StoredPage {
            number,
            process: process.clone(),
            headers: contexts
                .iter()
                .map(|context| context.header.clone())
                .collect(),
            details: contexts.iter().map(details).collect(),
            records: packer.finish(),
        })
    }

    /// Decodes a page of today's format.
    pub fn decode(number: u32, bytes: &[u8]) -> Result<Page> {
        Page::unpack(number, frame::decompress(bytes)?)
    }

    pub(super) fn unpack(number: u32, stored: StoredPage) -> Result<Page> {
        ensure!(stored.number == number, "it holds page {}", stored.number);
        let records = stored.records.unpack()?;
        let count = stored.headers.len();
        let is_consistent = stored.details.len() == count
            && records.len() == 2 * count
            && count <= PAGE_SLOTS as usize
            && !stored.process.jits.is_empty();
        ensure!(is_consistent, "its parts do not fit together");
        Ok(Page {
            process: Arc::new(stored.process),
            headers: stored.headers,
            details: stored.details,
            records,
        })
    }

    /// The context at `slot`, which is an index into `headers`.
    pub fn context(&self, slot: usize) -> Context {
        let details = &self.details[slot];
        Context {
            header: self.headers[slot].clone(),
            signature: details.signature.clone(),
            live_jit: details.live_jit,
            lasting_handles: details.lasting_handles,
            moment: details.moment,
            record: self.records.record(2 * slot),
            live: LiveOutputs(self.records.record(2 * slot + 1)),
        }
    }

    /// The entries of the record at `slot`.
    pub fn entries(&self, slot: usize) -> impl Iterator<Item = Entry<'_>> {
        self.records.entries(2 * slot)
    }

    /// Each distinct entry of the contexts whose handles last.
    pub fn lasting_entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let lasting = (0..self.headers.len()).filter(|&slot| self.details[slot].lasting_handles);
        self.records.distinct_entries(lasting.map(|slot| 2 * slot))
    }
}
