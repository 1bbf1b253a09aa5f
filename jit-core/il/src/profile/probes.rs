//! Which edges get counters.
//!
//! With an edge from every exit back to its entry, as much flows out of each block as into it. The
//! counts on the edges outside a spanning tree then determine all the others (Ball and Larus,
//! "Optimally Profiling and Tracing Programs"). The schema lists only the counted edges, and RyuJIT
//! accepts a profile only if none of them is in the tree that it would have chosen. So the order of
//! the walk below is part of the profile format.

use crate::{BlockEnd, Clause, FlowGraph, Il};

/// An edge to count, between block indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub source: usize,
    pub target: usize,
    /// It is no real edge, but stands for leaving the method or a handler: count the runs of
    /// `source`.
    pub closing: bool,
}

/// The edges outside the spanning tree.
pub fn place_probes(graph: &FlowGraph) -> Vec<Probe> {
    let arrivals = graph.predecessor_counts();
    let mut in_tree = vec![false; graph.blocks.len()];
    let mut pending: Vec<usize> = graph
        .handler_entries()
        .map(|(block, _)| block)
        .chain([0])
        .collect();
    for &root in &pending {
        in_tree[root] = true;
    }
    let mut probes = Vec::new();
    let mut last_source = vec![usize::MAX; graph.blocks.len()];
    let mut beyond_handlers: Vec<usize> = Vec::new();
    loop {
        while pending.is_empty()
            && let Some(next) = beyond_handlers.pop()
        {
            pending.extend(Some(next).filter(|&next| !std::mem::replace(&mut in_tree[next], true)));
        }
        let Some(source) = pending.pop() else { break };
        if let Some(target) = closing_target(graph, source) {
            probes.push(Probe {
                source,
                target,
                closing: true,
            });
            beyond_handlers.extend(&graph.blocks[source].successors);
            continue;
        }
        let mut targets = graph.blocks[source].successors.to_vec();
        if graph.blocks[source].end == BlockEnd::Branch {
            targets.reverse();
        }
        targets.retain(|&target| std::mem::replace(&mut last_source[target], source) != source);
        // The last one pushed is followed first. Joins come last, so that few counters need a block
        // of their own.
        targets.reverse();
        targets.sort_by_key(|&target| arrivals[target] != 1);
        for target in targets {
            if std::mem::replace(&mut in_tree[target], true) {
                probes.push(Probe {
                    source,
                    target,
                    closing: false,
                });
            } else {
                pending.push(target);
            }
        }
    }
    probes.sort_by_key(|probe| probe.source);
    probes
}

/// Where the flow that ends in this block is taken to start again. A `leave` from the handler of a
/// filter counts as such an end, though it also has a real edge.
pub(super) fn closing_target(graph: &FlowGraph, block: usize) -> Option<usize> {
    let offset = graph.blocks[block].offsets.start;
    let end = graph.blocks[block].end;
    if matches!(end, BlockEnd::Return | BlockEnd::Throw) {
        return Some(0);
    }
    let leaves = graph
        .instructions_of(block)
        .last()
        .is_some_and(|last| matches!(last.il, Il::Leave(_)));
    if end != BlockEnd::EndHandler && !leaves {
        return None;
    }
    let handling = |clause: &Clause| {
        clause.filter().map_or(clause.handler.start, |it| it.start)..clause.handler.end
    };
    let around = graph
        .clauses
        .iter()
        .filter(|clause| handling(clause).contains(&offset));
    let Some(clause) = around.min_by_key(|clause| handling(clause).len()) else {
        return (!leaves).then_some(0);
    };
    let in_inner_try = |other: &Clause| {
        other.protected.contains(&offset) && other.protected.start >= clause.handler.start
    };
    let closes = !leaves || clause.filter().is_some() && !graph.clauses.iter().any(in_inner_try);
    graph.block_at(clause.handler.start).filter(|_| closes)
}
