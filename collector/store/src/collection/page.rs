//! A page: some contexts of one process, as bincode under zstd.

use super::PAGE_SLOTS;
use super::packing::{Packed, Packer, Unpacked};
use crate::encoding::{MAX_BYTES, decode, encode};
use crate::{Context, Header, LiveOutputs, Process};
use anyhow::{Context as _, Result, bail, ensure};
use jit_ee::record::Entry;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Level 7 saves a twentieth of the size, for three times the work, which the recorded program
/// would wait for.
const COMPRESSION_LEVEL: i32 = 3;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// Shows that the page was found under the right number.
    number: u32,
    process: Process,
    headers: Vec<Header>,
    /// Each context's `signature`, `live_jit` and `lasting_handles`.
    details: Vec<(String, u8, bool)>,
    /// Two records per context: its questions, and its live outputs.
    records: Packed,
}

pub struct Page {
    pub process: Arc<Process>,
    pub headers: Vec<Header>,
    details: Vec<(String, u8, bool)>,
    records: Unpacked,
}

impl Page {
    pub fn encode(number: u32, process: &Process, contexts: &[Context]) -> Result<Vec<u8>> {
        let mut packer = Packer::new(contexts.iter().map(Context::size).sum());
        for context in contexts {
            packer.add(&context.record);
            packer.add(&context.live.0);
        }
        let stored = Stored {
            number,
            process: process.clone(),
            headers: contexts
                .iter()
                .map(|context| context.header.clone())
                .collect(),
            details: contexts
                .iter()
                .map(|c| (c.signature.clone(), c.live_jit, c.lasting_handles))
                .collect(),
            records: packer.finish(),
        };
        let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?;
        compressor.include_checksum(true)?;
        Ok(compressor.compress(&encode(&stored))?)
    }

    pub fn decode(number: u32, bytes: &[u8]) -> Result<Page> {
        let Ok(Some(size)) = zstd::zstd_safe::get_frame_content_size(bytes) else {
            bail!("it is not a zstd frame")
        };
        ensure!(
            size <= MAX_BYTES as u64,
            "it would decompress to {size} bytes, over the limit of {} MiB",
            MAX_BYTES >> 20
        );
        // Bit 2 of the frame's descriptor. Without this test, one flipped bit would turn the
        // checksum off.
        ensure!(
            bytes.get(4).is_some_and(|descriptor| descriptor & 4 != 0),
            "it has no checksum"
        );
        let stored: Stored = decode(&zstd::bulk::decompress(bytes, size as usize)?)
            .context("it cannot be decoded")?;
        ensure!(stored.number == number, "it holds page {}", stored.number);
        let (records, count) = (stored.records.unpack()?, stored.headers.len());
        let is_consistent = stored.details.len() == count
            && records.len() == 2 * count
            && count <= PAGE_SLOTS as usize;
        ensure!(
            is_consistent && !stored.process.jits.is_empty(),
            "its parts do not fit together"
        );
        Ok(Page {
            process: Arc::new(stored.process),
            headers: stored.headers,
            details: stored.details,
            records,
        })
    }

    /// The context at `slot`, which is an index into `headers`.
    pub fn context(&self, slot: usize) -> Context {
        let (signature, live_jit, lasting_handles) = self.details[slot].clone();
        let (record, live) = (
            self.records.record(2 * slot),
            LiveOutputs(self.records.record(2 * slot + 1)),
        );
        Context {
            header: self.headers[slot].clone(),
            signature,
            live_jit,
            lasting_handles,
            record,
            live,
        }
    }

    /// The entries of the contexts whose handles last, with repeats.
    pub fn lasting_entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let lasting = (0..self.headers.len()).filter(|&slot| self.details[slot].2);
        lasting.flat_map(|slot| self.records.entries(2 * slot))
    }
}
