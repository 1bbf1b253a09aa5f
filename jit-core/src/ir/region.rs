//! Exception regions.
//!
//! Regions form a tree, and each block names its innermost one. A handler or filter, less the
//! handlers nested in it, is a funclet. An exception that escapes a funclet is matched again at the
//! frame that it ran for, so a funclet's code needs no clause for the `try` regions around it.

use cranelift_entity::entity_impl;

use super::entities::Block;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Region(u32);
entity_impl!(Region, "r");

#[derive(Clone, Copy, Debug)]
pub struct RegionData {
    pub parent: Option<Region>,
    pub kind: RegionKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    Try,
    Handler,
    Filter,
}

/// One entry of the exception table. Inner clauses come first. Clauses that share a `try` region
/// are adjacent, and all but the first of them are reported as "same try".
#[derive(Clone, Copy, Debug)]
pub struct Clause {
    pub protected: Region,
    /// The entry of the handler's funclet.
    pub handler: Block,
    pub kind: HandlerKind,
}

impl Clause {
    /// Its filter, if it has one, and its handler.
    pub fn entries(self) -> impl Iterator<Item = Block> {
        let filter = match self.kind {
            HandlerKind::Filter(filter) => Some(filter),
            _ => None,
        };
        filter.into_iter().chain([self.handler])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandlerKind {
    /// With the token of the class.
    Catch(u32),
    /// With the entry of the filter's funclet.
    Filter(Block),
    Finally,
    Fault,
}
