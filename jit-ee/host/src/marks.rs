//! No-inline marks.
//!
//! When RyuJIT finds a callee that it will never inline, it tells the runtime, which from then on
//! tells every JIT not to try. That would hide a change to the inliner from a shadow. So the marks
//! are withheld from the runtime and kept here, one set per JIT, and each context notes the marks
//! that each JIT saw.

use jit_ee::MethodHandle;
use rustc_hash::FxHashSet;
use std::sync::RwLock;

const SHARDS: usize = 16;

#[derive(Default)]
pub struct Marks([RwLock<FxHashSet<MethodHandle>>; SHARDS]);

impl Marks {
    fn shard(&self, method: MethodHandle) -> &RwLock<FxHashSet<MethodHandle>> {
        &self.0[(method.0 >> 4) as usize % SHARDS]
    }

    pub fn contains(&self, method: MethodHandle) -> bool {
        self.shard(method)
            .read()
            .is_ok_and(|set| set.contains(&method))
    }

    /// True if the method was not marked before.
    pub fn insert(&self, method: MethodHandle) -> bool {
        self.shard(method)
            .write()
            .is_ok_and(|mut set| set.insert(method))
    }
}
