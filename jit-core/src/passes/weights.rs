//! Block weights, from the edges' likelihoods and the solver that profiles use.

use cranelift_entity::EntityRef;

use super::context::Context;
use crate::analysis::weighted_successors;
use crate::ir::{Block, Edge, Exit, Function};
use crate::transform::prune;

/// No block is taken to run more often than this, so that sums of weights stay finite.
const MAX_WEIGHT: f64 = 1e12;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.layout.len() == 1 {
        return;
    }
    prune(function);
    let cfg = context.cfg(function);
    if !cfg.has_cycles() && function.clauses().is_empty() {
        avoid_doomed_blocks(function, cfg.order().iter().copied());
        return pass_weights_on(function, cfg.order());
    }
    let forest = context.loops(function);
    let shape = forest.shape(function);
    avoid_doomed_blocks(function, shape.order.iter().copied().map(Block::new));
    let successors = weighted_successors(function);
    let mut entered = vec![0.0; successors.len()];
    entered[function.entry().index()] = 1.0;
    let frequencies = shape.frequencies(&successors, &entered);
    for (data, frequency) in function.blocks.values_mut().zip(frequencies) {
        data.weight = frequency.min(MAX_WEIGHT) as f32;
    }
}

/// Without cycles, one walk in reverse postorder needs no solver.
fn pass_weights_on(function: &mut Function, order: &[Block]) {
    let mut arriving = vec![0.0; function.blocks.len()];
    arriving[function.entry().index()] = 1.0;
    for &block in order {
        let weight: f64 = arriving[block.index()];
        let data = &mut function.blocks[block];
        data.weight = weight as f32;
        for edge in data.end.edges.iter() {
            arriving[edge.target.index()] += weight * f64::from(edge.likelihood);
        }
    }
}

/// Inlining and folding can show that a block only ever throws. The blocks are in reverse postorder.
fn avoid_doomed_blocks(function: &mut Function, order: impl DoubleEndedIterator<Item = Block>) {
    let mut doomed = vec![false; function.blocks.len()];
    for block in order.rev() {
        let end = &mut function.blocks[block].end;
        let is_doomed = |target: Block| doomed[target.index()];
        let cannot_return = match end.exit.resumes_at() {
            Some(next) => is_doomed(next),
            None if end.edges.is_empty() => end.exit == Exit::Unreachable,
            None => end.edges.iter().all(|edge| is_doomed(edge.target)),
        };
        if !cannot_return {
            share_out(&mut end.edges, is_doomed);
        }
        doomed[block.index()] = cannot_return;
    }
}

/// Gives all of a block's likelihood to the successors that are not doomed.
fn share_out(edges: &mut [Edge], is_doomed: impl Fn(Block) -> bool) {
    let viable = edges.iter().filter(|edge| !is_doomed(edge.target));
    let count = viable.clone().count() as f32;
    let total: f32 = viable.map(|edge| edge.likelihood).sum();
    for edge in edges {
        edge.likelihood = if is_doomed(edge.target) {
            0.0
        } else if total > 0.0 {
            edge.likelihood / total
        } else {
            1.0 / count
        };
    }
}
