//! What is known of the processes in use, gathered once for each.

use super::borrower::Borrower;
use super::gather::{self, MarkHistory, Shared};
use super::table::{self, Builder, Table};
use crate::selection::Item;
use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;
use spmi_store::Collection;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

/// Contexts are visited in file order, so few processes are in use at once.
const CACHED_PROCESSES: usize = 8;

pub(crate) struct Known {
    pub table: Table,
    /// By the index of the recorded JIT.
    pub marks: FxHashMap<u8, MarkHistory>,
}

struct Cached {
    collection: PathBuf,
    process: u64,
    known: Arc<OnceLock<Result<Arc<Known>, String>>>,
}

/// The most recently used comes first.
#[derive(Default)]
pub struct Facts(Mutex<Vec<Cached>>);

fn gather(collection: &Collection, process: u64) -> Result<Known> {
    let mut builder = Builder::default();
    let mut marks = FxHashMap::default();
    let mut add = |shared: Shared| {
        builder.add(
            table::hash(shared.entry.key),
            shared.lifetime,
            shared.moment,
            shared.entry.answer,
        );
    };
    gather::in_survey(collection, process, &mut add);
    for (number, page) in gather::pages(collection, process) {
        gather::in_page(&page, &mut add);
        gather::marks_in_page(number, &page, &mut marks);
    }
    Ok(Known {
        table: builder.finish()?,
        marks,
    })
}

impl Facts {
    pub(crate) fn of(&self, item: &Item) -> Result<Arc<Known>> {
        let collection = item.collection;
        let process = item.process.uid;
        let mut cache = self.0.lock().expect("no panic while locked");
        cache.retain(|cached| cached.collection == collection.path);
        let found = cache.iter().position(|cached| cached.process == process);
        let known = found
            .map(|index| cache.remove(index).known)
            .unwrap_or_default();
        cache.insert(
            0,
            Cached {
                collection: collection.path.clone(),
                process,
                known: Arc::clone(&known),
            },
        );
        cache.truncate(CACHED_PROCESSES);
        drop(cache);
        let gathered = || {
            gather(collection, process)
                .map(Arc::new)
                .map_err(|error| format!("{error:#}"))
        };
        known
            .get_or_init(gathered)
            .clone()
            .map_err(|error| anyhow!(error))
    }

    /// What a context would be lent for a question that its own record lacks.
    pub fn lend(&self, item: &Item, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(Borrower::of(&item.context).borrow(&self.of(item)?.table, key))
    }
}
