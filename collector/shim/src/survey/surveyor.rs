//! The state of the survey around one compile. Each other module adds the methods for its subject.

use super::asker::Asker;
use super::body::{Body, Callee};
use super::memory::Memory;
use jit_ee::{ClassHandle, MethodHandle};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub(super) struct Surveyor<'a> {
    pub asker: Asker<'a>,
    pub memory: &'a Memory,
    pub root: MethodHandle,
    pub root_class: ClassHandle,
    /// The callees that are imported in the root's own generic context.
    pub local_bodies: FxHashMap<Callee, Option<Arc<Body>>>,
    /// How many callees are being treated as inlined into each other.
    pub depth: u32,
}

impl<'a> Surveyor<'a> {
    pub(super) fn new(asker: Asker<'a>, memory: &'a Memory, root: MethodHandle) -> Self {
        Surveyor {
            root_class: asker.owner(root),
            asker,
            memory,
            root,
            local_bodies: FxHashMap::default(),
            depth: 0,
        }
    }
}
