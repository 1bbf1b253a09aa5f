//! Borrowing a fact from another context of the same process.
//!
//! The index covers every context of the process that is in the file, selected or not, so that a
//! result does not depend on the selection. It is built when the first question misses.

use crate::Item;
use jit_ee::Call;
use jit_ee::calls::Class;
use jit_ee::record::{Kind, Put, Reader, Record, THREW, Token};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use xxhash_rust::xxh3::xxh3_64;

/// Contexts are visited in file order, so few processes are in use at once.
const CACHED_PROCESSES: usize = 8;
/// Stands for an answer on which contexts disagree.
const DISPUTED: u32 = u32::MAX;

#[derive(Default)]
struct Index {
    /// From the hash of a key, in halves so that an entry needs no padding, to a place in
    /// `answers`.
    places: FxHashMap<[u32; 2], u32>,
    answers: Vec<u8>,
}

type Shared = Arc<OnceLock<Index>>;

#[derive(Default)]
pub struct Facts(Mutex<Vec<((PathBuf, u64), Shared)>>);

/// A helper's address may later become direct, but the first answer stays valid.
fn is_helper(call: Call) -> bool {
    matches!(call, Call::getHelperFtn | Call::getHelperFtn_9)
}

fn is_lendable(key: &[u8], has_lasting_handles: bool) -> bool {
    let means_the_same_everywhere = |token| match token {
        // "The method being compiled", and objects, whose handles last for one compile.
        Token::Handle(Kind::Context, 1) | Token::Handle(Kind::Object, _) => false,
        Token::Handle(..) => has_lasting_handles,
        _ => true,
    };
    key.first()
        .and_then(|&tag| Call::from_tag(tag))
        .is_some_and(|call| call.class() == Class::Fact || is_helper(call))
        && Reader::new(&key[1..]).all(means_the_same_everywhere)
}

fn hash(key: &[u8]) -> [u32; 2] {
    let hash = xxh3_64(key);
    [hash as u32, (hash >> 32) as u32]
}

/// The pages of an item's process.
fn pages_of(item: &Item) -> impl Iterator<Item = spmi_store::Page> {
    let pages = item
        .collection
        .pages_of(item.process.uid)
        .into_iter()
        .filter_map(|page| item.collection.page(page).ok());
    pages.filter(|page| page.process.uid == item.process.uid)
}

fn handles(values: &[u8]) -> impl Iterator<Item = u64> {
    Reader::new(values).filter_map(|token| {
        if let Token::Handle(_, handle) = token {
            Some(handle)
        } else {
            None
        }
    })
}

impl Index {
    fn build(item: &Item) -> Index {
        let mut index = Index::default();
        for page in pages_of(item) {
            for entry in page
                .lasting_entries()
                .filter(|entry| entry.answer != THREW && is_lendable(entry.key, true))
            {
                let place = index.places.entry(hash(entry.key)).or_insert_with(|| {
                    let place = u32::try_from(index.answers.len()).unwrap_or(DISPUTED);
                    index.answers.put_bytes(entry.answer);
                    place
                });
                let differs =
                    || Reader::new(&index.answers[*place as usize..]).bytes() != entry.answer;
                if *place != DISPUTED && differs() && !entry.call().is_some_and(is_helper) {
                    *place = DISPUTED;
                }
            }
        }
        index
    }
}

impl Facts {
    /// The facts that a context could borrow about the handles that it has already. Whatever JIT
    /// replays it, the first fact that it borrows is among these.
    pub fn related_to(item: &Item) -> Record {
        let (record, mut related) = (&item.context.record, Record::default());
        let known: FxHashSet<u64> = record
            .entries()
            .flat_map(|e| handles(&e.key[1..]).chain(handles(e.answer)))
            .collect();
        let (mut asked, facts) = (
            record
                .entries()
                .map(|entry| hash(entry.key))
                .collect::<FxHashSet<_>>(),
            Facts::default(),
        );
        for page in pages_of(item) {
            for entry in page
                .lasting_entries()
                .filter(|entry| handles(&entry.key[1..]).all(|h| known.contains(&h)))
            {
                if asked.insert(hash(entry.key))
                    && let Some(answer) = facts.lend(item, entry.key)
                {
                    related.push(entry.key, &answer);
                }
            }
        }
        related
    }

    pub(crate) fn lend(&self, item: &Item, key: &[u8]) -> Option<Vec<u8>> {
        if !is_lendable(key, item.context.lasting_handles) {
            return None;
        }
        let shared = {
            let (mut cache, name) = (
                self.0.lock().expect("no panic while locked"),
                (item.collection.path.clone(), item.process.uid),
            );
            let shared = cache
                .iter()
                .position(|entry| entry.0 == name)
                .map(|at| cache.remove(at).1)
                .unwrap_or_default();
            cache.retain(|entry| entry.0.0 == name.0);
            cache.insert(0, (name, Arc::clone(&shared)));
            cache.truncate(CACHED_PROCESSES);
            shared
        };
        let index = shared.get_or_init(|| Index::build(item));
        let place = *index
            .places
            .get(&hash(key))
            .filter(|&&place| place != DISPUTED)?;
        Some(
            Reader::new(&index.answers[place as usize..])
                .bytes()
                .to_vec(),
        )
    }
}
