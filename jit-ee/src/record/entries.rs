//! A record, and its entries.

use crate::calls::{Call, NEW_CALL};
use crate::codec::wire::{Put, Reader};
use serde::{Deserialize, Serialize};

/// The whole answer when the runtime threw an exception.
pub const THREW: &[u8] = &[0xBF, 0xBF, 0xBF, 0xBF];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record(#[serde(with = "serde_bytes")] pub Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry<'a> {
    /// Never empty.
    pub key: &'a [u8],
    pub answer: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn tag(&self) -> u8 {
        self.key[0]
    }

    pub fn call(&self) -> Option<Call> {
        Call::from_tag(self.tag())
    }

    pub fn arguments(&self) -> Reader<'a> {
        Reader::new(&self.key[1..])
    }
}

/// The name of the call that a key asks, as CoreCLR spells it.
pub fn call_name(key: &[u8]) -> Option<&str> {
    match *key.first()? {
        NEW_CALL => str::from_utf8(Reader::new(&key[1..]).bytes()).ok(),
        tag => Call::from_tag(tag).map(Call::name),
    }
}

impl Record {
    pub fn push(&mut self, key: &[u8], answer: &[u8]) {
        self.0.put_number(key.len() as u64);
        self.0.put_number(answer.len() as u64);
        self.0.extend_from_slice(key);
        self.0.extend_from_slice(answer);
    }

    /// The entries in the order they were recorded, up to the first malformed one.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut reader = Reader::new(&self.0);
        std::iter::from_fn(move || {
            let key = reader.length();
            let answer = reader.length();
            let entry = Entry {
                key: reader.raw(key),
                answer: reader.raw(answer),
            };
            (!reader.failed() && key > 0).then_some(entry)
        })
    }
}
