//! A hash table of answers, as flat bytes that several processes can map.
//!
//! | Part | Holds |
//! |---|---|
//! | header | the number of slots, a power of two |
//! | slots | a key's hash, and the offset of its newest version; or zeroes |
//! | versions | the offset of the version before, the moment that it holds from, a length, an answer |
//!
//! Keys are known by a hash of 64 bits. With a few million, a wrong match takes 10^12 lookups.

use anyhow::{Context, Result};
use jit_ee::record::sharing::Lifetime;
use jit_platform::files::{memory_file, path_of};
use memmap2::Mmap;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::Write;

use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

const HEADER_BYTES: usize = 8;
const SLOT_BYTES: usize = 12;
const VERSION_HEADER_BYTES: usize = 12;
/// Ends a list of versions. As a key's newest, it says that contexts disagree.
const NO_VERSION: u32 = u32::MAX;

/// Never zero, which marks an empty slot.
pub(super) fn hash(key: &[u8]) -> u64 {
    xxh3_64(key).max(1)
}

fn word_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(*bytes[offset..].first_chunk().expect("a whole word"))
}

struct Version<'a> {
    previous: u32,
    moment: u32,
    answer: &'a [u8],
}

fn version_at(versions: &[u8], offset: u32) -> Option<Version<'_>> {
    let version = versions
        .get(offset as usize..)
        .filter(|_| offset != NO_VERSION)?;
    Some(Version {
        previous: word_at(version, 0),
        moment: word_at(version, 4),
        answer: &version[VERSION_HEADER_BYTES..][..word_at(version, 8) as usize],
    })
}

#[derive(Default)]
pub(super) struct Builder {
    newest: FxHashMap<u64, u32>,
    versions: Vec<u8>,
}

fn append(versions: &mut Vec<u8>, version: Version) -> u32 {
    // Past 4 GiB the rest cannot be lent, and is missed.
    let Ok(offset) = u32::try_from(versions.len()) else {
        return version.previous;
    };
    for word in [
        version.previous,
        version.moment,
        version.answer.len() as u32,
    ] {
        versions.extend(word.to_le_bytes());
    }
    versions.extend(version.answer);
    offset
}

impl Builder {
    pub(super) fn add(&mut self, key_hash: u64, lifetime: Lifetime, moment: u32, answer: &[u8]) {
        let version = |previous| Version {
            previous,
            moment,
            answer,
        };
        match (self.newest.entry(key_hash), lifetime) {
            (Entry::Vacant(slot), _) => {
                _ = slot.insert(append(&mut self.versions, version(NO_VERSION)))
            }
            (Entry::Occupied(mut slot), Lifetime::Timed) => {
                slot.insert(append(&mut self.versions, version(*slot.get())));
            }
            (Entry::Occupied(mut slot), Lifetime::Fixed) => {
                if version_at(&self.versions, *slot.get())
                    .is_some_and(|first| first.answer != answer)
                {
                    slot.insert(NO_VERSION);
                }
            }
            (Entry::Occupied(_), Lifetime::Interchangeable) => {}
        }
    }

    pub(super) fn finish(self) -> Result<Table> {
        let count = (self.newest.len() * 3 / 2 + 1).next_power_of_two();
        let mut slots = vec![[0_u8; SLOT_BYTES]; count];
        for (hash, newest) in self.newest {
            let mut index = hash as usize % count;
            while slots[index] != [0; SLOT_BYTES] {
                index = (index + 1) % count;
            }
            slots[index][..8].copy_from_slice(&hash.to_le_bytes());
            slots[index][8..].copy_from_slice(&newest.to_le_bytes());
        }
        let mut file = memory_file()?;
        for part in [&count.to_le_bytes(), slots.as_flattened(), &self.versions] {
            file.write_all(part)?;
        }
        Table::map(file)
    }
}

pub(crate) struct Table {
    file: File,
    bytes: Mmap,
}

impl Table {
    fn map(file: File) -> Result<Table> {
        // SAFETY: the file has no name, and its one writer has finished with it.
        let bytes = unsafe { Mmap::map(&file) }.context("cannot map a process's facts")?;
        Ok(Table { file, bytes })
    }

    /// What a worker gives to [`Table::open`]. It is valid while this table is alive.
    pub(crate) fn path(&self) -> PathBuf {
        path_of(&self.file)
    }

    pub(crate) fn open(path: &Path) -> Result<Table> {
        Table::map(File::open(path).context("cannot open a process's facts")?)
    }

    /// The answer that a shared key had at a moment.
    pub(super) fn get(&self, key: &[u8], moment: u32) -> Option<&[u8]> {
        let (header, rest) = self.bytes.split_first_chunk::<HEADER_BYTES>()?;
        let count = usize::from_le_bytes(*header);
        let (slots, versions) = rest.split_at(count * SLOT_BYTES);
        let (slots, _) = slots.as_chunks::<SLOT_BYTES>();
        let hash = hash(key);
        let probed = (hash as usize % count..).map(|index| &slots[index % count]);
        let slot = probed
            .take_while(|slot| slot[..8] != [0; 8])
            .find(|slot| slot[..8] == hash.to_le_bytes())?;
        let newest = version_at(versions, word_at(slot, 8));
        // Threads may have stored the versions out of order. Of equal moments the last stored wins.
        std::iter::successors(newest, |version| version_at(versions, version.previous))
            .filter(|version| version.moment <= moment)
            .min_by_key(|version| moment - version.moment)
            .map(|version| version.answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lifetime_resolves_its_own_way() {
        let mut builder = Builder::default();
        for (key, lifetime, moment, answer) in [
            (b"agreed", Lifetime::Fixed, 0, 1),
            (b"agreed", Lifetime::Fixed, 0, 1),
            (b"argued", Lifetime::Fixed, 0, 1),
            (b"argued", Lifetime::Fixed, 0, 2),
            (b"argued", Lifetime::Fixed, 0, 1),
            (b"either", Lifetime::Interchangeable, 0, 1),
            (b"either", Lifetime::Interchangeable, 0, 2),
            (b"static", Lifetime::Timed, 9, 3),
            (b"static", Lifetime::Timed, 4, 2),
        ] {
            builder.add(hash(key), lifetime, moment, &[answer]);
        }
        let built = builder.finish().unwrap();
        let table = Table::open(&built.path()).unwrap();
        let get = |key: &[u8], moment| table.get(key, moment).map(|answer| answer[0]);
        assert_eq!(
            [b"agreed", b"argued", b"either", b"absent"].map(|key| get(key, 0)),
            [Some(1), None, Some(1), None]
        );
        assert_eq!(
            [3, 4, 8, 9, 99].map(|moment| get(b"static", moment)),
            [None, Some(2), Some(2), Some(3), Some(3)]
        );
    }
}
