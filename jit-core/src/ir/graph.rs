//! The edges of a function's graph: those of its terminators, and those that exceptions take.
//!
//! All the blocks of a `try` have the same exception edges, so the function keeps them once for each
//! region. They change only with the clauses, through the methods here.

use super::entities::Block;
use super::function::{Exit, Function};
use super::region::{Clause, Region, RegionKind};

/// How control gets from one block to another. Only a `Branch` carries values: all other edges lead
/// to entries, which find what they need in slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    /// One of the terminator's own edges.
    Branch,
    /// To a finally, by calling it.
    Finally,
    /// To where the method goes on after a funclet.
    Resume,
    /// To a filter or a handler, from any instruction that throws.
    Exception,
}

impl Function {
    /// Inner clauses come first.
    pub fn clauses(&self) -> &[Clause] {
        &self.clauses
    }

    /// Adds a clause, which is inside none of those so far, and its exception edges.
    pub fn add_clause(&mut self, clause: Clause) {
        self.handlers[clause.protected].extend(clause.entries());
        self.clauses.push(clause);
    }

    /// Adds clauses that are around none of those so far, inner ones first.
    pub fn add_inner_clauses(&mut self, clauses: Vec<Clause>) {
        for clause in &clauses {
            self.handlers[clause.protected].extend(clause.entries());
        }
        self.clauses.splice(0..0, clauses);
    }

    /// Removes the clauses that `keep` rejects, and their exception edges.
    pub fn retain_clauses(&mut self, mut keep: impl FnMut(&Function, &Clause) -> bool) {
        let kept: Vec<Clause> = self
            .clauses
            .iter()
            .copied()
            .filter(|it| keep(self, it))
            .collect();
        if kept.len() == self.clauses.len() {
            return;
        }
        self.clauses.clear();
        self.handlers.clear();
        for clause in kept {
            self.add_clause(clause);
        }
    }

    /// Every edge that leaves the block.
    pub fn successors(&self, block: Block) -> impl Iterator<Item = (Block, EdgeKind)> + '_ {
        let end = &self.blocks[block].end;
        let finally = match end.exit {
            Exit::CallFinally { handler, .. } => Some((handler, EdgeKind::Finally)),
            _ => None,
        };
        let branches = end.edges.iter().map(|edge| (edge.target, EdgeKind::Branch));
        let resumed = end.exit.resumes_at().map(|next| (next, EdgeKind::Resume));
        let handlers = self
            .exception_edges(block)
            .map(|it| (it, EdgeKind::Exception));
        branches.chain(finally).chain(resumed).chain(handlers)
    }

    /// The entries that an exception raised in the block may lead to, innermost first.
    pub fn exception_edges(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        self.enclosing(self.blocks[block].region)
            .flat_map(|region| self.handlers[region].iter().copied())
    }

    /// Whether more of this method may run, and read its slots, after an exception in the block.
    /// One in a filter only counts as its verdict, and so leads on to the other handlers.
    pub fn has_exception_edges(&self, block: Block) -> bool {
        self.enclosing(self.blocks[block].region).any(|region| {
            !self.handlers[region].is_empty() || self.regions[region].kind == RegionKind::Filter
        })
    }

    /// `region` and the regions around it, innermost first.
    pub fn enclosing(&self, region: Option<Region>) -> impl Iterator<Item = Region> + '_ {
        std::iter::successors(region, |&inner| self.regions[inner].parent)
    }

    /// The handler or filter whose funclet holds the block; none for the main body.
    pub fn funclet_of(&self, block: Block) -> Option<Region> {
        self.funclet_around(self.blocks[block].region)
    }

    /// The same for the blocks of a region.
    pub fn funclet_around(&self, region: Option<Region>) -> Option<Region> {
        self.enclosing(region)
            .find(|&region| self.regions[region].kind != RegionKind::Try)
    }

    /// The blocks at which control arrives from outside, each once, starting with the method's
    /// entry.
    pub fn entries(&self) -> Vec<Block> {
        let mut entries = vec![self.entry()];
        entries.extend(self.clauses.iter().flat_map(|clause| clause.entries()));
        if !self.clauses.is_empty() {
            let mut resumes: Vec<Block> = self
                .layout
                .iter()
                .filter_map(|&block| self.blocks[block].end.exit.resumes_at())
                .collect();
            resumes.sort_unstable();
            resumes.dedup();
            entries.extend(resumes);
        }
        entries
    }
}
