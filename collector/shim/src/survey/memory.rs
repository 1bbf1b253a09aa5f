//! What a process's survey has covered so far.
//!
//! No lock is held while the runtime is asked anything: it may wait for another thread, or run
//! managed code that has to be compiled first. Two threads may therefore cover the same ground.

use super::body::{Body, Callee, Known};
use jit_ee::record::Named;
use jit_ee::{ClassHandle, ContextHandle, FieldHandle, Helper, MethodHandle, ResolvedToken};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use xxhash_rust::xxh3::xxh3_64;

/// A group of questions that is asked once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    Class(ClassHandle),
    Allocation(ClassHandle),
    TypeObject(ClassHandle),
    Method(MethodHandle),
    Field(FieldHandle),
    /// The position of a signature's first parameter, and a hash of its instantiation.
    Signature(u64, u64),
    Pair(ClassHandle, ClassHandle),

    Literal(u64, u32),
    Name(Named),
}

/// A question whose answer changes when a class is initialised.
#[derive(Clone, Copy)]
pub(super) enum Pending {
    Entry {
        method: MethodHandle,
        context: ContextHandle,
    },
    Static {
        token: ResolvedToken,
        caller: MethodHandle,
        flags: u32,
    },
}

/// A class that was not initialised when it was last looked at.
pub(super) struct Uninitialised {
    pub class: ClassHandle,
    /// The address of the byte whose low bit the runtime will set.
    pub flag: u64,
    pub questions: Vec<Pending>,
}

/// The callees that have exception handlers.
#[derive(Default)]
pub(super) struct Handlers {
    pub callees: Vec<MethodHandle>,
    pub touchstone: Option<MethodHandle>,
    /// How many of them each group of roots has been asked about.
    asked: [usize; 2],
}

impl Handlers {
    pub(super) fn take_unasked(&mut self, group: u8) -> Vec<MethodHandle> {
        let asked = std::mem::replace(&mut self.asked[usize::from(group)], self.callees.len());
        self.callees[asked..].to_vec()
    }
}

#[derive(Default)]
pub(super) struct Covered {
    pub handlers: Handlers,
    /// The hash of each stored key whose answer cannot change.
    fixed: FxHashSet<u64>,
    /// The hash of each other stored key, with that of its latest answer.
    changing: FxHashMap<u64, u64>,
    topics: FxHashSet<Topic>,
    /// `None` for a method that cannot be inlined, or is too large to be worth a look.
    pub bodies: FxHashMap<Callee, Option<Arc<Body>>>,
    /// For a class that reached a body's parameter: the budget that it had left, and whether it
    /// came out as the result.
    pub arrivals: FxHashMap<(Callee, u16, ClassHandle, bool), (u8, bool)>,
    /// Whether each cast is sure to succeed.
    pub casts: FxHashMap<(ClassHandle, ClassHandle), bool>,
    /// Where each virtual call goes on an object of a known class.
    pub targets: FxHashMap<(Callee, Known), Option<Callee>>,
    /// The methods that the live JIT has inlined, in any generic context.
    pub inlined: FxHashSet<MethodHandle>,
    pub uninitialised: Vec<Uninitialised>,
    /// Classes whose questions could not be asked for all compiles, because they were the root's.
    pub postponed: Vec<ClassHandle>,
    /// Helpers that are still called through a cell.
    pub indirect_helpers: Vec<Helper>,
    /// Methods that have been given counters.
    pub instrumented: FxHashSet<MethodHandle>,
}

#[derive(Default)]
pub(super) struct Memory {
    covered: Mutex<Covered>,
    objects: AtomicU64,
    clock: AtomicU32,
}

impl Memory {
    pub(super) fn lock(&self) -> MutexGuard<'_, Covered> {
        self.covered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// True once for each topic.
    pub(super) fn is_new(&self, topic: Topic) -> bool {
        self.lock().topics.insert(topic)
    }

    pub(super) fn is_first_naming(&self, named: Named) -> bool {
        self.is_new(Topic::Name(named))
    }

    /// Whether the key has not been stored yet, or last had another `changing` answer.
    pub(super) fn is_news(&self, key: &[u8], changing: Option<&[u8]>) -> bool {
        let key = xxh3_64(key);
        match changing.map(xxh3_64) {
            None => self.lock().fixed.insert(key),
            answer @ Some(hash) => self.lock().changing.insert(key, hash) != answer,
        }
    }

    pub(super) fn next_object(&self) -> u64 {
        self.objects.fetch_add(1, Ordering::Relaxed)
    }

    /// Advances the clock, and gives the new moment. The first is 1.
    pub(super) fn tick(&self) -> u32 {
        self.clock.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn now(&self) -> u32 {
        self.clock.load(Ordering::Relaxed)
    }
}
