//! A record with an index: finds a question's answers, and adds new ones.
//!
//! This is on the path of every call, so it allocates nothing per call, and its buffers are reused
//! between compiles.

use hashbrown::HashTable;
use jit_ee::record::{Arena, Record};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;

const MAX_KEPT_QUESTIONS: usize = 4096;

#[derive(Clone, Copy)]
struct Span(u32, u32);

impl Span {
    fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

/// One answer, in the list of its question's answers. The last links to itself.
struct Link {
    answer: Span,
    next: u32,
}

struct Question {
    hash: u64,
    key: Span,
    first: u32,
    last: u32,
    /// The link to answer with next.
    cursor: u32,
    /// How often the last answer has repeated without being stored.
    repeats: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct QuestionId(u32);

#[derive(Default)]
pub struct Answers {
    record: Record,
    index: HashTable<u32>,
    questions: Vec<Question>,
    links: Vec<Link>,
    pub arena: Arena,
    /// The key being looked up or added.
    pub(crate) key: Vec<u8>,
    /// The answer being added.
    pub(crate) answer: Vec<u8>,
}

impl Answers {
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Starts over with the entries of `record`.
    pub fn reset(&mut self, record: Record) {
        // A table that one huge method left behind would make every later lookup miss the cache.
        if self.index.capacity() > MAX_KEPT_QUESTIONS {
            self.index = HashTable::with_capacity(MAX_KEPT_QUESTIONS / 4);
        }
        self.index.clear();
        self.questions.clear();
        self.links.clear();
        self.arena.reset();
        self.record.0.clear();
        let base = record.0.as_ptr() as usize;
        let span = |part: &[u8]| {
            let start = part.as_ptr() as usize - base;
            Span(start as u32, (start + part.len()) as u32)
        };
        for entry in record.entries() {
            let hash = FxBuildHasher.hash_one(entry.key);
            self.link(
                self.find_in(&record, entry.key, hash),
                hash,
                span(entry.key),
                span(entry.answer),
            );
        }
        if !record.0.is_empty() {
            self.record = record;
        }
    }

    /// Lets another JIT hear each question's answers from the first.
    pub(crate) fn rewind(&mut self) {
        self.questions
            .iter_mut()
            .for_each(|question| question.cursor = question.first);
    }

    #[inline]
    fn find_in(&self, record: &Record, key: &[u8], hash: u64) -> Option<QuestionId> {
        let same = |&index: &u32| record.0[self.questions[index as usize].key.range()] == *key;
        self.index.find(hash, same).copied().map(QuestionId)
    }

    /// Looks up `self.key`.
    #[inline]
    pub(crate) fn find(&self) -> Option<QuestionId> {
        self.find_in(
            &self.record,
            &self.key,
            FxBuildHasher.hash_one(self.key.as_slice()),
        )
    }

    /// The first answer to a key.
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let question = &self.questions[self
            .find_in(&self.record, key, FxBuildHasher.hash_one(key))?
            .0 as usize];
        Some(&self.record.0[self.links[question.first as usize].answer.range()])
    }

    /// A question's next answer, with the arena to restore it into. The last one repeats.
    #[inline]
    pub(crate) fn next(&mut self, id: QuestionId) -> (&[u8], &mut Arena) {
        let question = &mut self.questions[id.0 as usize];
        let link = &self.links[question.cursor as usize];
        question.cursor = link.next;
        (&self.record.0[link.answer.range()], &mut self.arena)
    }

    /// Makes the next answer the first that is accepted, from the present one on or else from the
    /// start. False if there is none.
    pub(crate) fn seek(&mut self, id: QuestionId, accepts: impl Fn(&Self, &[u8]) -> bool) -> bool {
        let question = &self.questions[id.0 as usize];
        let from = |start: u32| {
            let next = |&link: &u32| Some(self.links[link as usize].next).filter(|&it| it != link);
            std::iter::successors(Some(start), next)
        };
        let answer = |link: u32| &self.record.0[self.links[link as usize].answer.range()];
        let mut links = from(question.cursor).chain(from(question.first));
        let Some(link) = links.find(|&link| accepts(self, answer(link))) else {
            return false;
        };
        self.questions[id.0 as usize].cursor = link;
        true
    }

    /// Adds `self.answer` as the next answer to `self.key`, for which `find` gave `found`.
    pub(crate) fn add(&mut self, found: Option<QuestionId>) -> QuestionId {
        if let Some(id) = found {
            let question = &mut self.questions[id.0 as usize];
            let last = &self.record.0[self.links[question.last as usize].answer.range()];
            if *last == self.answer {
                question.repeats += 1;
                return id;
            }
            let last = last.to_vec();
            let repeats = std::mem::take(&mut question.repeats);
            let new = std::mem::replace(&mut self.answer, last);
            (0..repeats).for_each(|_| _ = self.append(found));
            self.answer = new;
        }
        self.append(found)
    }

    /// Adds an entry that the recorder makes itself, unless its key is there already.
    pub fn note(&mut self, key: impl FnOnce(&mut Vec<u8>), answer: impl FnOnce(&mut Vec<u8>)) {
        self.key.clear();
        key(&mut self.key);
        if self.find().is_none() {
            self.answer.clear();
            answer(&mut self.answer);
            self.append(None);
        }
    }

    fn append(&mut self, found: Option<QuestionId>) -> QuestionId {
        self.record.push(&self.key, &self.answer);
        let end = self.record.0.len() as u32;
        let split = end - self.answer.len() as u32;
        let hash = FxBuildHasher.hash_one(self.key.as_slice());
        self.link(
            found,
            hash,
            Span(split - self.key.len() as u32, split),
            Span(split, end),
        )
    }

    fn link(
        &mut self,
        found: Option<QuestionId>,
        hash: u64,
        key: Span,
        answer: Span,
    ) -> QuestionId {
        let link = self.links.len() as u32;
        self.links.push(Link { answer, next: link });
        if let Some(id) = found {
            let question = &mut self.questions[id.0 as usize];
            self.links[question.last as usize].next = link;
            question.last = link;
            return id;
        }
        let id = self.questions.len() as u32;
        self.questions.push(Question {
            hash,
            key,
            first: link,
            last: link,
            cursor: link,
            repeats: 0,
        });
        self.index
            .insert_unique(hash, id, |&index| self.questions[index as usize].hash);
        QuestionId(id)
    }

    /// The record, and an arena to decode it with.
    pub fn split(&mut self) -> (&Record, &mut Arena) {
        (&self.record, &mut self.arena)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changing_answers_replay_in_order_and_the_last_repeats() {
        let mut answers = Answers {
            key: vec![7],
            ..Answers::default()
        };
        for heard in [1, 1, 2, 1, 3, 3, 3] {
            answers.answer = vec![heard];
            answers.add(answers.find());
        }
        assert_eq!(answers.record().entries().count(), 5);
        answers.reset(answers.record().clone());
        let id = answers.find().unwrap();
        assert_eq!(
            [(); 8].map(|()| answers.next(id).0[0]),
            [1, 1, 2, 1, 3, 3, 3, 3]
        );
    }
}
