//! Block weights, from the edges' likelihoods and the solver that profiles use.

use cranelift_entity::EntityRef;

use super::context::Context;
use crate::analysis::weighted_successors;
use crate::ir::{Block, Exit, Function};
use crate::transform::prune;

/// No block is taken to run more often than this, so that sums of weights stay finite.
const MAX_WEIGHT: f64 = 1e12;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.layout.len() == 1 {
        return;
    }
    prune(function);
    let forest = context.loops(function);
    let shape = forest.shape();
    let mut successors = weighted_successors(function);
    // Inlining and folding can show that a block only ever throws.
    let mut doomed = vec![false; successors.len()];
    for &node in shape.order.iter().rev() {
        let end = &mut function.blocks[Block::new(node)].end;
        let edges = &mut successors[node];
        let leads_only_to_doom =
            !edges.is_empty() && edges.iter().all(|&(target, _)| doomed[target]);
        doomed[node] = end.exit == Exit::Unreachable || leads_only_to_doom;
        if !doomed[node] {
            avoid_doomed(edges, &doomed);
            for (own, &(_, likelihood)) in end.edges.iter_mut().zip(&*edges) {
                own.likelihood = likelihood as f32;
            }
        }
    }
    let mut entered = vec![0.0; successors.len()];
    entered[function.entry().index()] = 1.0;
    for (node, frequency) in shape
        .frequencies(&successors, &entered)
        .into_iter()
        .enumerate()
    {
        function.blocks[Block::new(node)].weight = frequency.min(MAX_WEIGHT) as f32;
    }
}

/// Shares a block's likelihood out among the successors that are not doomed.
fn avoid_doomed(edges: &mut [(usize, f64)], doomed: &[bool]) {
    let viable = edges.iter().filter(|&&(target, _)| !doomed[target]);
    let count = viable.clone().count() as f64;
    let total: f64 = viable.map(|&(_, likelihood)| likelihood).sum();
    for (target, likelihood) in edges {
        *likelihood = if doomed[*target] {
            0.0
        } else if total > 0.0 {
            *likelihood / total
        } else {
            1.0 / count
        };
    }
}
