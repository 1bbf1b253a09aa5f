//! The collection: one SQLite file for one interface version.
//!
//! Contexts lie in compressed, checksummed pages, each of which stands alone. The other tables are
//! a catalogue in plain columns. It is checked against a hash kept with each page, and where it is
//! damaged the page takes its place.

mod packing;
mod page;
mod reader;
mod writer;

pub use page::Page;
pub use reader::{Collection, Damage, Listing, ProcessSummary};
pub use writer::Writer;

use crate::Header;
use crate::encoding::encode;
use xxhash_rust::xxh3::xxh3_64;

/// Raise this with any change to the schema, to a type that bincode stores, to the packing of pages
/// or to what a call records; and keep reading the versions before it.
pub const FORMAT_VERSION: u32 = 1;

/// "SPMI"
const APPLICATION_ID: u32 = 0x5350_4D49;

/// A context's row number is its page times this, plus its place in the page.
const PAGE_SLOTS: u32 = 1000;

const SCHEMA: &str = "
CREATE TABLE collection (interface TEXT, pages INTEGER, contexts INTEGER, processes INTEGER, checksum INTEGER);
CREATE TABLE processes (process INTEGER PRIMARY KEY, name TEXT, jits TEXT, options TEXT);
CREATE TABLE pages (page INTEGER PRIMARY KEY, process INTEGER, catalogue INTEGER, data BLOB);
CREATE TABLE contexts (position INTEGER PRIMARY KEY, id TEXT, method TEXT, assembly TEXT, tier TEXT, flags INTEGER,
    il_bytes INTEGER, live_bytes INTEGER, content INTEGER);
CREATE INDEX contexts_by_id ON contexts (id);";

/// Where a context lies. Pages count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub page: u32,
    pub slot: u32,
}

/// The row of the `collection` table.
#[derive(Clone, Debug, Default, serde::Serialize)]
struct Totals {
    interface: String,
    pages: u32,
    contexts: u32,
    processes: u32,
}

impl Totals {
    fn checksum(&self) -> i64 {
        xxh3_64(&encode(self)) as i64
    }
}

fn catalogue_hash(headers: &[Header]) -> i64 {
    xxh3_64(&encode(&headers)) as i64
}
