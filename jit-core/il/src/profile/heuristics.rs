//! Branch likelihoods from the shape of the IL alone, after Ball and Larus, "Branch Prediction for
//! Free".

use super::{Shape, Successors};
use crate::{BlockEnd, FlowGraph};

/// The odds against leaving a loop, and against returning early.
const LEAVING_ODDS: f64 = 9.0;
const RETURNING_ODDS: f64 = 2.0;

/// Sets every likelihood in `successors`, which mirrors the graph.
pub(super) fn guess_likelihoods(graph: &FlowGraph, shape: &Shape, successors: &mut Successors) {
    let mut depth = vec![0; graph.blocks.len()];
    for &node in shape.loops.iter().flat_map(|it| &it.nodes) {
        depth[node] += 1;
    }
    let mut doomed = vec![false; graph.blocks.len()];
    for &node in shape.order.iter().rev() {
        let block = &graph.blocks[node];
        doomed[node] = match block.end {
            BlockEnd::Throw => true,
            BlockEnd::Return | BlockEnd::EndHandler => false,
            _ => block.successors.iter().all(|&target| doomed[target]),
        };
    }
    for (source, edges) in successors.iter_mut().enumerate() {
        for (target, weight) in edges.iter_mut() {
            *weight = if doomed[*target] && !doomed[source] {
                0.0
            } else if depth[*target] < depth[source] {
                1.0 / LEAVING_ODDS
            } else if graph.blocks[*target].end == BlockEnd::Return {
                1.0 / RETURNING_ODDS
            } else {
                1.0
            };
        }
        let total: f64 = edges.iter().map(|&(_, weight)| weight).sum();
        let count = edges.len() as f64;
        for (_, weight) in edges.iter_mut() {
            *weight = if total > 0.0 {
                *weight / total
            } else {
                1.0 / count
            }
        }
    }
}
