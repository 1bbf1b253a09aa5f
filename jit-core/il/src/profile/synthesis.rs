//! A complete, consistent profile, from measured counts where there are any and from heuristics
//! elsewhere.
//!
//! Likelihoods are the primary data. Block counts follow from them and from the number of calls,
//! which is the one absolute figure that is kept from a measurement.

use smallvec::SmallVec;

use super::heuristics::guess_likelihoods;
use super::{Counts, Shape};
use crate::{ClauseKind, FlowGraph};

/// The number of calls that a method without a profile is taken to have had.
const ASSUMED_CALLS: f64 = 100.0;
/// How often a catch or fault handler is taken to run, for one entry to its `try`.
const EXCEPTION_RATE: f64 = 1e-5;
/// The share that heuristics get at the exits of a loop that was never seen to end.
const UNFINISHED_BLEND: f64 = 0.01;
/// How far two counts may be apart, relatively, and still be consistent.
const TOLERANCE: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub struct SynthesisSettings {
    /// The block at which the method is entered: 0, except in an OSR method.
    pub entry: usize,
    /// Derive the number of calls from the measured count of the entry block also when that heads
    /// a loop.
    pub retain_entry_weight: bool,
    /// The share that heuristics get in each measured likelihood. Use some for a profile of
    /// another program.
    pub blend: f64,
}

impl Default for SynthesisSettings {
    fn default() -> SynthesisSettings {
        SynthesisSettings {
            entry: 0,
            retain_entry_weight: true,
            blend: 0.0,
        }
    }
}

pub struct Profile {
    /// For each block, its successors with their likelihoods.
    pub successors: Vec<SmallVec<[(usize, f64); 2]>>,
    pub counts: Vec<f64>,
    pub calls: f64,
    pub measured: bool,
    pub shape: Shape,
    /// For each block, how often control arrives from outside the graph.
    entered: Vec<f64>,
}

/// For each block, whether it can leave a loop that no counter saw end. Such a loop was still
/// running, or went on in an OSR method, so what follows it must not be taken never to run.
fn exits_of_unfinished_loops(graph: &FlowGraph, shape: &Shape, measured: &Counts) -> Vec<bool> {
    let mut exits = vec![false; graph.blocks.len()];
    let mut last_loop = vec![usize::MAX; graph.blocks.len()];
    for (index, nodes) in shape.loops.iter().map(|it| &it.nodes).enumerate() {
        for &node in nodes.iter() {
            last_loop[node] = index;
        }
        let leaving = |node: usize| {
            let edges = graph.blocks[node]
                .successors
                .iter()
                .zip(&measured.edges[node]);
            edges
                .filter(|&(&target, _)| last_loop[target] != index)
                .map(|(_, &count)| count)
        };
        if nodes
            .iter()
            .flat_map(|&node| leaving(node))
            .all(|count| count == 0.0)
        {
            for &node in nodes.iter() {
                exits[node] |= leaving(node).next().is_some();
            }
        }
    }
    exits
}

impl Profile {
    pub fn synthesize(
        graph: &FlowGraph,
        measured: Option<&Counts>,
        settings: SynthesisSettings,
    ) -> Profile {
        let mut successors = graph.unweighted_successors();
        let entries: Vec<usize> = [settings.entry]
            .into_iter()
            .chain(graph.handler_entries().map(|it| it.0))
            .collect();
        let shape = Shape::new(&successors, entries.into_iter().rev());
        guess_likelihoods(graph, &shape, &mut successors);

        let mut calls = ASSUMED_CALLS;
        if let Some(measured) = measured {
            let unfinished = exits_of_unfinished_loops(graph, &shape, measured);
            for ((edges, counts), unfinished) in
                successors.iter_mut().zip(&measured.edges).zip(unfinished)
            {
                let total: f64 = counts.iter().sum();
                let blend = if unfinished {
                    settings.blend.max(UNFINISHED_BLEND)
                } else {
                    settings.blend
                };
                for ((_, likelihood), count) in edges.iter_mut().zip(counts).filter(|_| total > 0.0)
                {
                    *likelihood = blend * *likelihood + (1.0 - blend) * count / total;
                }
            }
            let entry_count = measured.blocks[settings.entry];
            let mut once = vec![0.0; graph.blocks.len()];
            once[settings.entry] = 1.0;
            let runs_per_call = shape.frequencies(&successors, &once)[settings.entry];
            if runs_per_call == 1.0 || settings.retain_entry_weight {
                // Calls are counted when they return, so the count is 0 while the first is still
                // running.
                calls = (entry_count / runs_per_call).max(1.0);
            }
        }

        let mut entered = vec![0.0; graph.blocks.len()];
        entered[settings.entry] = calls;
        let mut counts = shape.frequencies(&successors, &entered);
        if !graph.clauses.is_empty() {
            for (handler, clause) in graph.handler_entries() {
                let tries = graph
                    .block_at(clause.protected.start)
                    .map_or(0.0, |block| counts[block]);
                entered[handler] = match measured {
                    Some(measured) => measured.blocks[handler],
                    None if clause.kind == ClauseKind::Finally => tries,
                    None => tries * EXCEPTION_RATE,
                };
            }
            counts = shape.frequencies(&successors, &entered);
        }
        Profile {
            successors,
            counts,
            calls,
            measured: measured.is_some(),
            shape,
            entered,
        }
    }

    /// How often the block runs for one call.
    pub fn weight(&self, block: usize) -> f64 {
        self.counts[block] / self.calls
    }

    /// The profile as a measurement would give it.
    pub fn to_counts(&self) -> Counts {
        let edges = self.successors.iter().zip(&self.counts);
        let edges = edges.map(|(edges, count)| {
            edges
                .iter()
                .map(|(_, likelihood)| count * likelihood)
                .collect()
        });
        Counts {
            blocks: self.counts.clone(),
            edges: edges.collect(),
            negative: 0,
        }
    }

    /// The blocks whose likelihoods do not add up to 1, or whose count is not what flows into them.
    /// A loop that never ends has no consistent counts, and its header is reported.
    pub fn inconsistent_blocks(&self) -> Vec<usize> {
        let mut arriving = self.entered.clone();
        for (edges, count) in self.successors.iter().zip(&self.counts) {
            for &(target, likelihood) in edges.iter() {
                arriving[target] += count * likelihood;
            }
        }
        let close = |a: f64, b: f64| (a - b).abs() <= TOLERANCE * a.max(b);
        let consistent = |&block: &usize| {
            let edges = &self.successors[block];
            close(arriving[block], self.counts[block])
                && (edges.is_empty() || close(edges.iter().map(|it| it.1).sum(), 1.0))
        };
        (0..self.counts.len())
            .filter(|block| !consistent(block))
            .collect()
    }
}
