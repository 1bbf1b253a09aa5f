//! Rearranges a page's records so that zstd does well on them.
//!
//! 1. An entry that the page has seen before becomes a reference to it.
//! 2. New entries go to one stream per tag, so that like lies next to like.
//! 3. A handle or metadata token becomes its rank among the recent ones of its kind. Failing that
//!    it is an index among those the page has seen, or, if it is new, a distance from the last new
//!    one. Calls about different things then have the same bytes.

use super::schema::PAGE_SLOTS;
use crate::MAX_CONTEXT_BYTES;
use crate::encoding::MAX_BYTES;
use anyhow::{Result, ensure};
use jit_ee::record::{Entry, Kind, Put, Reader, Record, Token};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The kinds of handle, and one more for numbers that look like metadata tokens.
const POOLS: usize = Kind::ALL.len() + 1;
const TOKENS: usize = POOLS - 1;
const RECENT: usize = 24;

// What the first byte of a value in a tag's stream can be, beyond a number's own.
const POOL: u8 = 0xD0;
const BYTES: u8 = 0xF0;
const END: u8 = 0xFF;
/// The entry is not well-formed values, and is kept as it is.
const VERBATIM: u8 = 0xFE;
// What follows `POOL`, beyond a rank.
const SEEN: u8 = RECENT as u8;
const NEW: u8 = SEEN + 1;

// The streams. Two per tag follow: values, and the contents of byte strings.
const REFERENCES: usize = 0;
const TAGS: usize = 1;
const SEEN_INDEXES: usize = 2;
const NEW_DISTANCES: usize = SEEN_INDEXES + POOLS;
const VALUES: usize = NEW_DISTANCES + POOLS;
const CONTENTS: usize = VALUES + 256;
const STREAMS: usize = CONTENTS + 256;

#[derive(Serialize, Deserialize)]
pub(super) struct Packed(Vec<ByteBuf>);

/// What both directions know about one kind of handle.
#[derive(Default)]
struct Pool {
    recent: [u64; RECENT],
    last_new: u64,
    last_seen: i64,
}

impl Pool {
    #[inline]
    fn promote(&mut self, rank: usize, value: u64) {
        // Most ranks are small, and a call to `memmove` would cost more than this.
        self.recent
            .iter_mut()
            .take(rank + 1)
            .fold(value, |carried, recent| std::mem::replace(recent, carried));
    }
}

pub(super) struct Packer<'a> {
    streams: Vec<Vec<u8>>,
    entries: FxHashMap<Entry<'a>, i64>,
    last_reference: i64,
    pools: [(Pool, FxHashMap<u64, i64>); POOLS],
}

impl<'a> Packer<'a> {
    /// For records of about this many bytes in all.
    pub(super) fn new(bytes: usize) -> Self {
        let entries = FxHashMap::with_capacity_and_hasher(bytes / 80, Default::default());
        Packer {
            streams: vec![Vec::new(); STREAMS],
            entries,
            last_reference: 0,
            pools: Default::default(),
        }
    }

    pub(super) fn add(&mut self, record: &'a Record) {
        // A reference is 0 for the end of the record, 1 for a new entry, or 2 more than a zigzag
        // distance.
        for entry in record.entries() {
            let next = self.entries.len() as i64;
            let index = *self.entries.entry(entry).or_insert(next);
            if index == next {
                self.streams[REFERENCES].push(1);
                self.streams[TAGS].push(entry.tag());
                self.add_values(entry.tag().into(), &entry.key[1..]);
                self.add_values(entry.tag().into(), entry.answer);
            } else {
                let distance = index - std::mem::replace(&mut self.last_reference, index);
                self.streams[REFERENCES]
                    .put_number(2 + ((distance << 1) ^ (distance >> 63)) as u64);
            }
        }
        self.streams[REFERENCES].push(0);
    }

    fn add_values(&mut self, tag: usize, values: &[u8]) {
        if !Reader::new(values).is_canonical() {
            self.streams[VALUES + tag].push(VERBATIM);
            return self.streams[VALUES + tag].put_bytes(values);
        }
        for token in Reader::new(values) {
            match token {
                Token::Handle(kind, handle) => self.add_pooled(tag, kind as usize, handle),
                Token::Number(token @ 0x0100_0001..0x7100_0000)
                    if token & 0x00F0_0000 == 0 && token & 0xFFFF != 0 =>
                {
                    self.add_pooled(tag, TOKENS, token);
                }
                Token::Number(number) => self.streams[VALUES + tag].put_number(number),
                Token::Bytes(bytes) => {
                    self.streams[VALUES + tag].push(BYTES);
                    self.streams[VALUES + tag].put_number(bytes.len() as u64);
                    self.streams[CONTENTS + tag].extend_from_slice(bytes);
                }
            }
        }
        self.streams[VALUES + tag].push(END);
    }

    fn add_pooled(&mut self, tag: usize, kind: usize, value: u64) {
        let (pool, indexes) = &mut self.pools[kind];
        let code = pool
            .recent
            .iter()
            .position(|&recent| recent == value)
            .map(|rank| rank as u8)
            .unwrap_or_else(|| {
                let next = indexes.len() as i64;
                let index = *indexes.entry(value).or_insert(next);
                if index == next {
                    let distance = value.wrapping_sub(std::mem::replace(&mut pool.last_new, value));
                    self.streams[NEW_DISTANCES + kind].put_signed(distance as i64);
                    return NEW;
                }
                self.streams[SEEN_INDEXES + kind]
                    .put_signed(index - std::mem::replace(&mut pool.last_seen, index));
                SEEN
            });
        pool.promote(code.into(), value);
        self.streams[VALUES + tag].extend([POOL + kind as u8, code]);
    }

    pub(super) fn finish(self) -> Packed {
        Packed(self.streams.into_iter().map(ByteBuf::from).collect())
    }
}

/// A page's distinct entries, and which of them each record has.
#[derive(Default)]
pub(super) struct Unpacked {
    bytes: Vec<u8>,
    /// Where each entry starts, where its answer starts, and where it ends.
    bounds: Vec<[u32; 3]>,
    references: Vec<u32>,
    /// Where each record's references end.
    ends: Vec<usize>,
}

struct Unpacker<'a> {
    streams: Vec<Reader<'a>>,
    pools: [(Pool, Vec<u64>); POOLS],
}

impl Unpacker<'_> {
    fn values(&mut self, tag: usize, out: &mut Vec<u8>) {
        loop {
            let values = &mut self.streams[VALUES + tag];
            let Some(&first) = values.rest().first() else {
                return values.fail();
            };
            if first < POOL {
                out.put_number(values.word());
                continue;
            }
            values.raw(1);
            match (first, usize::from(first - POOL)) {
                (END, _) => return,
                (VERBATIM, _) => return out.extend_from_slice(values.bytes()),
                (BYTES, _) => {
                    let length = values.word() as usize;
                    out.put_bytes(self.streams[CONTENTS + tag].raw(length));
                }
                (_, TOKENS) => out.put_number(self.pooled(tag, TOKENS)),
                (_, kind @ ..TOKENS) => out.put_handle(Kind::ALL[kind], self.pooled(tag, kind)),
                _ => return values.fail(),
            }
        }
    }

    #[inline]
    fn pooled(&mut self, tag: usize, kind: usize) -> u64 {
        let (pool, seen) = &mut self.pools[kind];
        let code = self.streams[VALUES + tag].word() as u8;
        let value = match code {
            NEW => {
                pool.last_new = pool
                    .last_new
                    .wrapping_add(self.streams[NEW_DISTANCES + kind].signed() as u64);
                seen.push(pool.last_new);
                Some(pool.last_new)
            }
            SEEN => {
                pool.last_seen = pool
                    .last_seen
                    .wrapping_add(self.streams[SEEN_INDEXES + kind].signed());
                seen.get(pool.last_seen as usize).copied()
            }
            rank => pool.recent.get(usize::from(rank)).copied(),
        };
        let Some(value) = value else {
            self.streams[VALUES + tag].fail();
            return 0;
        };
        pool.promote(code.into(), value);
        value
    }
}

impl Packed {
    pub(super) fn unpack(&self) -> Result<Unpacked> {
        ensure!(self.0.len() == STREAMS, "it has {} streams", self.0.len());
        let packed_size: usize = self.0.iter().map(|stream| stream.len()).sum();
        // Values grow at most fivefold, and references fourfold, which bounds the memory used
        // before the checks below.
        ensure!(
            packed_size <= MAX_CONTEXT_BYTES * 3 / 2,
            "it is over the limit of {} MiB",
            MAX_CONTEXT_BYTES >> 20
        );
        let streams = self.0.iter().map(|stream| Reader::new(stream)).collect();
        let mut unpacker = Unpacker {
            streams,
            pools: Default::default(),
        };
        let mut page = Unpacked {
            bytes: Vec::with_capacity(2 * packed_size),
            ..Unpacked::default()
        };
        let mut last_reference = 0_i64;
        let mut record_size = 0;
        let mut total_size = 0;
        while !unpacker.streams[REFERENCES].rest().is_empty() {
            let index = match unpacker.streams[REFERENCES].word() {
                0 => {
                    page.ends.push(page.references.len());
                    ensure!(
                        page.ends.len() <= 2 * PAGE_SLOTS as usize,
                        "it has too many contexts"
                    );
                    record_size = 0;
                    continue;
                }
                1 => {
                    let start = page.bytes.len();
                    let tag = *unpacker.streams[TAGS].raw(1).first().unwrap_or(&0);
                    page.bytes.push(tag);
                    unpacker.values(tag.into(), &mut page.bytes);
                    let split = page.bytes.len();
                    unpacker.values(tag.into(), &mut page.bytes);
                    page.bounds
                        .push([start, split, page.bytes.len()].map(|offset| offset as u32));
                    page.bounds.len() - 1
                }
                reference => {
                    let zigzag = reference - 2;
                    last_reference =
                        last_reference.wrapping_add((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
                    last_reference as usize
                }
            };
            ensure!(
                index < page.bounds.len(),
                "it refers to an entry that it does not have"
            );
            let size = 2 + (page.bounds[index][2] - page.bounds[index][0]) as usize;
            (record_size, total_size) = (record_size + size, total_size + size);
            ensure!(
                record_size <= MAX_CONTEXT_BYTES,
                "a context is over the limit of {} MiB",
                MAX_CONTEXT_BYTES >> 20
            );
            ensure!(
                total_size <= MAX_BYTES,
                "its contexts are over the limit of {} MiB",
                MAX_BYTES >> 20
            );
            page.references.push(index as u32);
        }
        ensure!(
            unpacker
                .streams
                .iter()
                .all(|stream| !stream.failed() && stream.rest().is_empty()),
            "it is malformed"
        );
        Ok(page)
    }
}

impl Unpacked {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    fn references_of(&self, record: usize) -> &[u32] {
        let first = record.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.references[first..self.ends[record]]
    }

    fn entry(&self, index: u32) -> Entry<'_> {
        let [start, split, end] = self.bounds[index as usize].map(|offset| offset as usize);
        Entry {
            key: &self.bytes[start..split],
            answer: &self.bytes[split..end],
        }
    }

    pub(super) fn entries(&self, record: usize) -> impl Iterator<Item = Entry<'_>> {
        self.references_of(record)
            .iter()
            .map(|&index| self.entry(index))
    }

    /// The entries of these records, each the first time that it appears.
    pub(super) fn distinct_entries(
        &self,
        records: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Entry<'_>> {
        let mut seen = vec![false; self.bounds.len()];
        records
            .flat_map(|record| self.references_of(record))
            .filter(move |&&index| !std::mem::replace(&mut seen[index as usize], true))
            .map(|&index| self.entry(index))
    }

    pub(super) fn record(&self, index: usize) -> Record {
        let size = self
            .entries(index)
            .map(|entry| 4 + entry.key.len() + entry.answer.len())
            .sum::<usize>();
        let mut record = Record(Vec::with_capacity(size + 16));
        self.entries(index)
            .for_each(|entry| record.push(entry.key, entry.answer));
        record
    }
}
