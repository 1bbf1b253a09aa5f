//! Where a process's CPU time went: the attachment that `collect --sample` makes.

use crate::{Context, Header};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The kind of the attachment. A process may have several, which add up.
pub const KIND: &str = "samples";

/// Names a method's code by what duplicates share: the id without its suffix, and the size. The
/// context that ran may be dropped as a duplicate of another process's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CodeKey {
    id: u64,
    bytes: u32,
}

impl CodeKey {
    /// Of a context that has not been given its id yet.
    pub fn of(context: &Context) -> CodeKey {
        CodeKey::new(&context.base_id(), context.header.live_bytes)
    }

    pub fn of_saved(header: &Header) -> CodeKey {
        CodeKey::new(
            header.id.split('-').next().unwrap_or_default(),
            header.live_bytes,
        )
    }

    fn new(id: &str, bytes: u32) -> CodeKey {
        let id = u64::from_str_radix(id, 16).unwrap_or(0);
        CodeKey { id, bytes }
    }
}

/// Where a thread was, when it was not in code that the JIT made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Elsewhere {
    /// In a JIT, or recording one.
    Compiling,
    Gc,
    Runtime,
    /// In code that the runtime generates itself: dispatch stubs, thunks and the write barrier.
    Stubs,
    /// In the ReadyToRun code of the file with this name.
    Precompiled(String),
    /// In the library with this name, or in the kernel on its behalf.
    Native(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Samples {
    /// How many were taken. Each stands for the milliseconds since its thread's last.
    pub count: u64,
    /// Milliseconds by the offset of the next instruction to run.
    pub code: BTreeMap<CodeKey, BTreeMap<u32, u64>>,
    pub elsewhere: BTreeMap<Elsewhere, u64>,
}

impl Samples {
    pub fn add_in_code(&mut self, code: CodeKey, offset: u32, millis: u32) {
        *self
            .code
            .entry(code)
            .or_default()
            .entry(offset)
            .or_default() += u64::from(millis);
    }

    pub fn add_elsewhere(&mut self, place: Elsewhere, millis: u32) {
        *self.elsewhere.entry(place).or_default() += u64::from(millis);
    }

    /// A number from a file is cut to 32 bits, which is 49 days, so that no sum can overflow.
    pub fn merge(&mut self, other: Samples) {
        let bounded = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        self.count += u64::from(bounded(other.count));
        for (code, offsets) in other.code {
            for (offset, millis) in offsets {
                self.add_in_code(code, offset, bounded(millis));
            }
        }
        for (place, millis) in other.elsewhere {
            self.add_elsewhere(place, bounded(millis));
        }
    }

    /// All but the time spent compiling, which recording itself makes longer.
    pub fn program_millis(&self) -> u64 {
        let in_code = self.code.values().flat_map(BTreeMap::values);
        let elsewhere = self.elsewhere.iter();
        let elsewhere = elsewhere.filter(|(place, _)| **place != Elsewhere::Compiling);
        in_code.chain(elsewhere.map(|(_, millis)| millis)).sum()
    }
}
