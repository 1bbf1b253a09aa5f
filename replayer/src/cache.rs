//! The result cache, which makes the base side of a repeated diff nearly free.
//!
//! There is one SQLite file, a [`Shelf`], for each combination of all that a result depends on
//! besides the context: this program, the collection's content, the JIT's content, its options, the
//! target and the profile stress. The cache is only ever a short cut. When anything about it fails,
//! the context is compiled.

use crate::side::Resolved;
use crate::{Item, Replayed, Side};
use anyhow::Result;
use jit_ee::Target;
use jit_ee::output::Outcome;
use rusqlite::Connection;
use spmi_store::encoding::{decode, encode};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_128};

const MOST_BYTES: u64 = 2 << 30;

pub(crate) struct Cache {
    folder: PathBuf,
    /// Tells builds of spmi apart: another may replay differently.
    program: (u64, SystemTime),
    collections: Mutex<HashMap<PathBuf, u128>>,
    shelves: Mutex<HashMap<u128, OwnedShelf>>,
}

/// A shelf, if it could be opened, with the number of the side that asked first.
type OwnedShelf = (usize, Option<Arc<Shelf>>);
/// A checksum, and the result that it covers.
type Row = (i64, Vec<u8>);

impl Cache {
    pub(crate) fn open(folder: &Path) -> Option<Cache> {
        fs::create_dir_all(folder).ok()?;
        let program = jit_platform::process::own_build()?;
        Some(Cache {
            folder: folder.to_owned(),
            program,
            collections: Mutex::default(),
            shelves: Mutex::default(),
        })
    }

    /// Where the results of side number `index` are kept, for the process of `item`.
    ///
    /// Two equal sides of one run do not share a shelf. They are there to show that the JIT repeats
    /// itself.
    pub(crate) fn shelf(
        &self,
        item: &Item,
        (index, side): (usize, &Side),
        resolved: &Resolved,
        target: Target,
    ) -> Option<Arc<Shelf>> {
        let jit = (
            resolved.content,
            &resolved.setup.options,
            resolved.marks_of,
            resolved.was_recorded,
        );
        let key = xxh3_128(&encode(&(
            self.program,
            self.content_of(&item.collection.path)?,
            jit,
            target,
            side.stress,
        )));
        let mut shelves = self.shelves.lock().ok()?;
        let path = self.folder.join(format!("{key:032x}.db"));
        let (owner, shelf) = shelves.entry(key).or_insert_with(|| {
            let damaged = |_| {
                fs::remove_file(&path)
                    .map_err(Into::into)
                    .and_then(|()| Shelf::open(&path))
            };
            (
                index,
                Shelf::open(&path).or_else(damaged).ok().map(Arc::new),
            )
        });
        shelf.clone().filter(|_| *owner == index)
    }

    fn content_of(&self, collection: &Path) -> Option<u128> {
        let mut known = self.collections.lock().ok()?;
        if !known.contains_key(collection) {
            let mut file = File::open(collection).ok()?;
            let mut hasher = Xxh3::new();
            let mut buffer = vec![0; 1 << 18];
            while let length @ 1.. = file.read(&mut buffer).ok()? {
                hasher.update(&buffer[..length]);
            }
            known.insert(collection.to_owned(), hasher.digest128());
        }
        known.get(collection).copied()
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        trim(&self.folder, MOST_BYTES);
    }
}

/// Deletes the shelves that were used longest ago, until the rest fit.
fn trim(folder: &Path, most_bytes: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
        .collect();
    files.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
    let mut bytes = 0;
    for (file, path) in files {
        bytes += file.len();
        if bytes > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
}

pub(crate) struct Shelf(Mutex<Connection>);

/// An id is unique within its collection.
fn row_of(item: &Item) -> i64 {
    xxh3_64(item.context.header.id.as_bytes()) as i64
}

impl Shelf {
    fn open(path: &Path) -> Result<Shelf> {
        // This also marks it as used.
        File::options()
            .create(true)
            .append(true)
            .open(path)?
            .set_modified(SystemTime::now())?;
        let connection = Connection::open(std::path::absolute(path)?)?;
        // A checksum on each result stands in for durability.
        connection.execute_batch(
            "PRAGMA page_size = 16384; PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;
             CREATE TABLE IF NOT EXISTS results (context INTEGER UNIQUE, checksum INTEGER, result BLOB)",
        )?;
        Ok(Shelf(Mutex::new(connection)))
    }

    /// One entry for each item.
    pub(crate) fn get(&self, items: &[Item]) -> Vec<Option<Replayed>> {
        let read = || -> Option<Vec<Option<Row>>> {
            let mut connection = self.0.lock().ok()?;
            let transaction = connection.transaction().ok()?;
            let mut query = transaction
                .prepare_cached("SELECT checksum, result FROM results WHERE context = ?")
                .ok()?;
            Some(
                items
                    .iter()
                    .map(|item| query.query_row([row_of(item)], |row| row.try_into()).ok())
                    .collect(),
            )
        };
        let rows = read().unwrap_or_else(|| vec![None; items.len()]);
        let intact = |(item, row): (&Item, Option<Row>)| {
            row.filter(|(sum, bytes)| *sum == checksum(item, bytes))
                .and_then(|(_, bytes)| decode(&bytes).ok())
        };
        items.iter().zip(rows).map(intact).collect()
    }

    /// Failures are left out: a crash or a timeout may be the machine's doing.
    pub(crate) fn put<'a>(&self, results: impl Iterator<Item = (&'a Item<'a>, &'a Replayed)>) {
        let lasting =
            results.filter(|(_, replayed)| !matches!(replayed.outcome, Outcome::Failed { .. }));
        let rows: Vec<_> = lasting
            .map(|(item, replayed)| (item, encode(replayed)))
            .collect();
        let write = || -> Option<()> {
            let mut connection = self.0.lock().ok()?;
            let transaction = connection.transaction().ok()?;
            for (item, bytes) in &rows {
                let mut insert = transaction
                    .prepare_cached("INSERT OR REPLACE INTO results VALUES (?, ?, ?)")
                    .ok()?;
                insert
                    .execute((row_of(item), checksum(item, bytes), bytes))
                    .ok()?;
            }
            transaction.commit().ok()
        };
        write();
    }
}

fn checksum(item: &Item, bytes: &[u8]) -> i64 {
    xxh3_64(bytes) as i64 ^ row_of(item)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn trimming_keeps_what_was_used_last() {
        let folder = tempfile::tempdir().unwrap();
        for (name, age) in [("old", 30), ("new", 10), ("middle", 20)] {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age))
                .unwrap();
        }
        trim(folder.path(), 250);
        assert_eq!(
            ["old", "middle", "new"].map(|name| folder.path().join(name).exists()),
            [false, true, true]
        );
    }
}
