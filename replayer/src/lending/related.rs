//! The part of what a process knows that some of its contexts may need, for `spmi extract`.

use super::gather::{self, Shared};
use crate::selection::Item;
use jit_ee::Call;
use jit_ee::record::{Entry, Note, Reader, Record, Token};
use rustc_hash::FxHashSet;
use spmi_store::{Collection, Surveyed};
use std::collections::BTreeMap;

/// Each round takes the answers about what the last one named. Looking into a callee takes about
/// three, so this reaches three calls beyond what the contexts inlined.
const ROUNDS: usize = 10;
/// Up to this many contexts also take facts from the contexts that are left behind. More have most
/// of those among themselves.
const FEW_CONTEXTS: usize = 16;

/// The handles and metadata tokens that some contexts of one process mention.
#[derive(Default)]
pub struct Related {
    contexts: usize,
    handles: FxHashSet<u64>,
    tokens: FxHashSet<u32>,
}

/// Where a key has a metadata token, if it does.
fn token_position(entry: Entry) -> Option<usize> {
    match entry.call() {
        Some(Call::resolveToken) => Some(3),
        Some(Call::constructStringLiteral | Call::getStringLiteral) => Some(1),
        _ => (entry.tag() == Note::Literal as u8).then_some(1),
    }
}

impl Related {
    pub fn add(&mut self, item: &Item) {
        self.contexts += 1;
        for entry in item.context.record.entries() {
            self.mention(entry);
        }
    }

    fn mention(&mut self, entry: Entry) {
        let has_il = entry.tag() == Note::Root as u8 || entry.call() == Some(Call::getMethodInfo);
        for token in entry.arguments().chain(Reader::new(entry.answer)) {
            match token {
                // The low bit tells a class's context from the class.
                Token::Handle(_, handle) => _ = self.handles.insert(handle & !1),
                // Any four bytes of IL may be a token.
                Token::Bytes(il) if has_il => self
                    .tokens
                    .extend(il.array_windows().map(|&bytes| u32::from_le_bytes(bytes))),
                _ => {}
            }
        }
    }

    fn could_ask(&self, entry: Entry) -> bool {
        let position = token_position(entry);
        entry
            .arguments()
            .enumerate()
            .all(|(index, token)| match token {
                Token::Handle(_, handle) => self.handles.contains(&(handle & !1)),
                Token::Number(token) if position == Some(index) => {
                    self.tokens.contains(&(token as u32))
                }
                _ => true,
            })
    }

    /// The answers, as a survey for the contexts' new collection.
    pub fn survey(mut self, collection: &Collection, process: u64) -> Vec<Surveyed> {
        let mut all: BTreeMap<u32, Record> = BTreeMap::new();
        let mut seen = FxHashSet::default();
        let mut keep = |shared: Shared| {
            let Entry { key, answer } = shared.entry;
            if seen.insert((
                super::table::hash(key),
                super::table::hash(answer),
                shared.moment,
            )) {
                all.entry(shared.moment).or_default().push(key, answer);
            }
        };
        gather::in_survey(collection, process, &mut keep);
        if self.contexts <= FEW_CONTEXTS {
            for (_, page) in gather::pages(collection, process) {
                gather::in_page(&page, &mut keep);
            }
        }
        let mut waiting: Vec<(u32, Entry)> = all
            .iter()
            .flat_map(|(&moment, record)| record.entries().map(move |entry| (moment, entry)))
            .collect();
        let mut survey = Vec::new();
        for _ in 0..ROUNDS {
            let mut taken: BTreeMap<u32, Record> = BTreeMap::new();
            let reached: Vec<_> = waiting
                .extract_if(.., |(_, entry)| self.could_ask(*entry))
                .collect();
            for (moment, entry) in reached {
                self.mention(entry);
                taken
                    .entry(moment)
                    .or_default()
                    .push(entry.key, entry.answer);
            }
            survey.extend(
                taken
                    .into_iter()
                    .map(|(moment, record)| Surveyed { moment, record }),
            );
        }
        survey
    }
}
