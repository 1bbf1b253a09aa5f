//! The classes and methods that were seen at call sites.
//!
//! A dynamic profile has a table of samples. A static one may have a digest instead: one handle,
//! with its percentage in the low byte of `other`.

use jit_ee::PgoKind;
use jit_ee::profile::ProfileItem;

/// Smaller values in a histogram stand for nothing, or for something unloadable.
const FIRST_HANDLE: u64 = 34;

/// A class or method that was seen at a call site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Likely {
    pub handle: u64,
    /// Its share of the samples.
    pub share: f64,
}

/// What the histogram of this kind at `il_offset` holds, most frequent first, and else in order of
/// appearance.
pub fn likely_handles(records: &[ProfileItem], histogram: PgoKind, il_offset: u32) -> Vec<Likely> {
    let digest = if histogram == PgoKind::HANDLE_HISTOGRAM_TYPES {
        PgoKind::GET_LIKELY_CLASS
    } else {
        PgoKind::GET_LIKELY_METHOD
    };
    let mut seen: Vec<Likely> = Vec::new();
    for record in records
        .iter()
        .filter(|record| record.il_offset == il_offset as i32)
    {
        let share = match record.kind {
            kind if kind == histogram => {
                1.0 / record.values.iter().filter(|&&handle| handle != 0).count() as f64
            }
            kind if kind == digest => f64::from(record.other & 0xff) / 100.0,
            _ => continue,
        };
        for &handle in record
            .values
            .iter()
            .filter(|&&handle| handle >= FIRST_HANDLE)
        {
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
