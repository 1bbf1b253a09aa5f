//! The items of a profile, as the runtime stores them.

/// The values of `PgoInstrumentationKind` that have a meaning here.
pub mod kind {
    pub const BLOCK_COUNT: u32 = 0x41;
    pub const BLOCK_COUNT_64: u32 = 0x42;
    /// The sample counter in front of a table of classes or methods.
    pub const HISTOGRAM_COUNT: u32 = 0xb1;
    pub const CLASS_HISTOGRAM: u32 = 0xc3;
    pub const METHOD_HISTOGRAM: u32 = 0xc4;
    pub const EDGE_COUNT: u32 = 0x181;
    pub const EDGE_COUNT_64: u32 = 0x182;
    /// A static profile's digest of a histogram: one handle, with its percentage in the low byte of `other`.
    pub const LIKELY_CLASS: u32 = 0x1c3;
    pub const LIKELY_METHOD: u32 = 0x1c4;
}

/// Smaller values in a histogram stand for nothing, or for something unloadable.
const FIRST_HANDLE: u64 = 34;

/// One schema item with its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub kind: u32,
    /// For an edge, its source.
    pub il_offset: i32,
    /// For an edge, its target.
    pub other: i32,
    pub values: Vec<u64>,
}

impl Record {
    /// The size of one value of this kind of item.
    pub fn value_size(kind: u32) -> usize {
        match kind & 0xf {
            0 => 0,
            1 => 4,
            _ => 8,
        }
    }

    /// `data` is exactly the item's values.
    pub fn new(kind: u32, il_offset: i32, other: i32, data: &[u8]) -> Record {
        let values = match Record::value_size(kind) {
            4 => data.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes).into()).collect(),
            _ => data.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect(),
        };
        Record { kind, il_offset, other, values }
    }

    pub(crate) fn count(&self) -> f64 {
        self.values.first().map_or(0.0, |&count| count as f64)
    }
}

/// A class or method that was seen at a call site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Likely {
    pub handle: u64,
    /// Its share of the samples.
    pub share: f64,
}

/// What the histogram of this kind at `il_offset` holds, most frequent first, and else in order of appearance.
pub fn likely_handles(records: &[Record], histogram: u32, il_offset: u32) -> Vec<Likely> {
    let digest = if histogram == kind::CLASS_HISTOGRAM { kind::LIKELY_CLASS } else { kind::LIKELY_METHOD };
    let mut seen: Vec<Likely> = Vec::new();
    for record in records.iter().filter(|record| record.il_offset == il_offset as i32) {
        let share = match record.kind {
            kind if kind == histogram => 1.0 / record.values.iter().filter(|&&handle| handle != 0).count() as f64,
            kind if kind == digest => f64::from(record.other & 0xff) / 100.0,
            _ => continue,
        };
        for &handle in record.values.iter().filter(|&&handle| handle >= FIRST_HANDLE) {
            match seen.iter_mut().find(|likely| likely.handle == handle) {
                Some(likely) => likely.share += share,
                None => seen.push(Likely { handle, share }),
            }
        }
        break;
    }
    seen.sort_by(|a, b| b.share.total_cmp(&a.share));
    seen
}
