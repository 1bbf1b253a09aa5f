//! A recorded profile, as the perf score uses it.

use std::ops::Range;

use jit_ee::EhClause;
use jit_ee::profile::Profile;
use jit_il::profile::{NegativeCounts, reconstruct};
use jit_il::{Clause, FlowGraph, NextBranch};

/// How often each block of a method's IL runs in one call.
#[derive(Clone, Debug)]
pub struct IlCounts {
    /// Sorted, and not overlapping.
    blocks: Vec<(Range<u32>, f64)>,
}

impl IlCounts {
    /// `None` if the profile has no counts, or does not fit the IL.
    pub fn from_profile(il: &[u8], clauses: &[EhClause], profile: &Profile) -> Option<Self> {
        let graph = FlowGraph::build(
            il,
            clauses.iter().copied().map(Clause::from).collect(),
            NextBranch::Folded,
        )
        .ok()?;
        let counts = reconstruct(&graph, &profile.items, NegativeCounts::Repair).ok()?;
        let edges = graph
            .blocks
            .iter()
            .zip(&counts.edges)
            .flat_map(|(block, edges)| block.successors.iter().zip(edges));
        let back_to_entry: f64 = edges
            .filter(|&(&to, _)| to == 0)
            .map(|(_, count)| count)
            .sum();
        let calls = counts.blocks.first()? - back_to_entry;
        Self::new(
            calls,
            graph
                .blocks
                .iter()
                .map(|block| block.offsets.clone())
                .zip(counts.blocks),
        )
    }

    /// `None` for a method that never ran.
    pub fn new(calls: f64, blocks: impl IntoIterator<Item = (Range<u32>, f64)>) -> Option<Self> {
        let mut blocks: Vec<_> = blocks
            .into_iter()
            .filter(|(range, _)| !range.is_empty())
            .collect();
        if blocks.iter().all(|(_, count)| *count <= 0.0) {
            return None;
        }
        blocks.sort_by_key(|(range, _)| range.start);
        // A method that is still in its first call, as an OSR method is, has counted no call yet.
        blocks
            .iter_mut()
            .for_each(|(_, count)| *count /= calls.max(1.0));
        Some(Self { blocks })
    }

    pub(super) fn len(&self) -> usize {
        self.blocks.len()
    }

    pub(super) fn block_at(&self, il_offset: u32) -> Option<usize> {
        let index = self
            .blocks
            .partition_point(|(range, _)| range.end <= il_offset);
        self.blocks
            .get(index)
            .filter(|(range, _)| range.contains(&il_offset))
            .map(|_| index)
    }

    pub(super) fn per_call(&self, block: usize) -> f64 {
        self.blocks[block].1
    }
}
