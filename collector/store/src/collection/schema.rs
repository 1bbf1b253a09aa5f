//! The tables of a collection, and the numbers that tie them together.

use crate::Header;
use crate::encoding::encode;
use xxhash_rust::xxh3::xxh3_64;

/// Raise this with any change to the schema, to a type that bincode stores, to the packing of pages
/// or to what a call records; and keep reading the versions before it.
pub const FORMAT_VERSION: u32 = 2;

/// "SPMI"
pub(super) const APPLICATION_ID: u32 = 0x5350_4D49;

/// A context's row number is its page times this, plus its place in the page.
pub(super) const PAGE_SLOTS: u32 = 1000;

pub(super) const SCHEMA: &str = "
CREATE TABLE collection (interface TEXT, pages INTEGER, contexts INTEGER, processes INTEGER,
    checksum INTEGER, attachments INTEGER);
CREATE TABLE calls (tag INTEGER PRIMARY KEY, name TEXT, slot INTEGER, class TEXT);
CREATE TABLE processes (process INTEGER PRIMARY KEY, name TEXT, jits TEXT, options TEXT, os TEXT,
    architecture TEXT, runtime TEXT, launch TEXT);
CREATE TABLE pages (page INTEGER PRIMARY KEY, process INTEGER, catalogue INTEGER, data BLOB);
CREATE TABLE attachments (attachment INTEGER PRIMARY KEY, process INTEGER, kind TEXT, data BLOB);
CREATE TABLE contexts (position INTEGER PRIMARY KEY, id TEXT, method TEXT, assembly TEXT, tier TEXT,
    flags INTEGER, il_bytes INTEGER, live_bytes INTEGER, content INTEGER);
CREATE INDEX contexts_by_id ON contexts (id);";

/// Where a context lies. Pages count from 1. Within a process, this is the order of the compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub page: u32,
    pub slot: u32,
}

/// The row of the `collection` table.
#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    pub interface: String,
    pub pages: u32,
    pub contexts: u32,
    pub processes: u32,
    pub attachments: u32,
}

impl Totals {
    pub(super) fn checksum(&self, format: u32) -> i64 {
        let mut bytes = encode(&(&self.interface, self.pages, self.contexts, self.processes));
        if format > 1 {
            bytes.extend(encode(&self.attachments));
        }
        xxh3_64(&bytes) as i64
    }
}

pub(super) fn catalogue_hash(headers: &[Header]) -> i64 {
    xxh3_64(&encode(&headers)) as i64
}
