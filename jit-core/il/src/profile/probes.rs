//! Which edges get counters.
//!
//! With an edge from every exit back to its entry, as much flows out of each block as into it. The counts on the edges
//! outside a spanning tree then determine all the others (Ball and Larus, "Optimally Profiling and Tracing Programs").
//! The schema lists only the counted edges, and RyuJIT accepts a profile only if none of them is in the tree that it
//! would have chosen. So the order of the walk below is part of the profile format.

use crate::{BlockEnd, ClauseKind, FlowGraph};

/// An edge to count, between block indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub source: usize,
    pub target: usize,
    /// It is no real edge, but stands for leaving the method or a handler: count the runs of `source`.
    pub closing: bool,
}

/// The edges outside the spanning tree.
pub fn place_probes(graph: &FlowGraph) -> Vec<Probe> {
    let arrivals = graph.predecessor_counts();
    let mut in_tree = vec![false; graph.blocks.len()];
    let mut pending: Vec<usize> = graph.handler_entries().map(|(block, _)| block).chain([0]).collect();
    for &root in &pending {
        in_tree[root] = true;
    }
    let mut probes = Vec::new();
    let mut last_source = vec![usize::MAX; graph.blocks.len()];
    while let Some(source) = pending.pop() {
        if let Some(target) = closing_target(graph, source) {
            probes.push(Probe { source, target, closing: true });
            continue;
        }
        let mut targets = graph.blocks[source].successors.to_vec();
        if graph.blocks[source].end == BlockEnd::Branch {
            targets.reverse();
        }
        targets.retain(|&target| std::mem::replace(&mut last_source[target], source) != source);
        // The last one pushed is followed first. Joins come last, so that few counters need a block of their own.
        targets.reverse();
        targets.sort_by_key(|&target| arrivals[target] != 1);
        for target in targets {
            if std::mem::replace(&mut in_tree[target], true) {
                probes.push(Probe { source, target, closing: false });
            } else {
                pending.push(target);
            }
        }
    }
    probes.sort_by_key(|probe| probe.source);
    probes
}

/// Where the flow that ends in this block is taken to start again.
pub(super) fn closing_target(graph: &FlowGraph, block: usize) -> Option<usize> {
    let offset = graph.blocks[block].offsets.start;
    match graph.blocks[block].end {
        BlockEnd::Return | BlockEnd::Throw => Some(0),
        BlockEnd::EndHandler => {
            let around = graph.clauses.iter().filter(|clause| match clause.kind {
                ClauseKind::Filter(start) => (start..clause.handler.end).contains(&offset),
                _ => clause.handler.contains(&offset),
            });
            let innermost = around.min_by_key(|clause| clause.handler.len());
            Some(innermost.and_then(|clause| graph.block_at(clause.handler.start)).unwrap_or(0))
        }
        _ => None,
    }
}
