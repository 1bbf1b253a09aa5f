//! The perf score: an estimate of the cycles that one call of a method takes, from its machine code
//! alone.
//!
//! Shipping JITs report no score, and two JITs' own scores could not be compared anyway. Ours is
//! the sum, over the instructions, of a cost from the target's table times how often the
//! instruction runs. [`graph`] finds the blocks and loops, [`frequency`] guesses how often each
//! block runs, and a recorded profile then corrects the guess.

mod counts;
mod frequency;
mod graph;

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub use counts::IlCounts;
pub(crate) use frequency::fallback_blocks;
pub(crate) use graph::{Block, Graph};

use crate::isa::Flow;
use crate::machine::Machine;

/// What a call is charged beyond its instruction: about the prolog, body and epilog of a small
/// method. Without it, every inline would look like a loss.
pub(crate) const CALLEE_COST: f64 = 10.0;

/// Keeps sums over a million methods within 64 bits.
const MOST_CYCLES: f64 = 1e11;

/// Hundredths of a cycle. Sums of integers do not depend on their order, so shards add up exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Score(u64);

impl Score {
    pub fn from_cycles(cycles: f64) -> Self {
        Self((cycles.min(MOST_CYCLES) * 100.0).round() as u64)
    }

    pub fn cycles(self) -> f64 {
        self.0 as f64 / 100.0
    }

    /// The logarithm of `self / base`, for geometric means. Scores under one cycle count as one.
    pub fn log_ratio(self, base: Score) -> f64 {
        (self.cycles().max(1.0) / base.cycles().max(1.0)).ln()
    }
}

impl AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        Self(scores.fold(0, |sum, score| sum.saturating_add(score.0)))
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0 / 100, self.0 % 100)
    }
}

/// How often each block runs in one call.
pub(crate) fn block_weights(graph: &Graph, counts: Option<&IlCounts>) -> Vec<f64> {
    let mut weights = frequency::guess(graph);
    if let Some(counts) = counts {
        frequency::correct(graph, &mut weights, counts);
    }
    weights.blocks
}

pub fn score(machine: &Machine, counts: Option<&IlCounts>) -> Score {
    if machine.instructions.is_empty() {
        return Score::default();
    }
    let graph = Graph::build(machine);
    let cycles = graph
        .blocks
        .iter()
        .zip(block_weights(&graph, counts))
        .map(|(block, weight)| {
            let costs =
                machine.instructions[block.instructions.clone()]
                    .iter()
                    .map(|instruction| match instruction.flow {
                        Flow::Call => f64::from(instruction.cost) + CALLEE_COST,
                        _ => f64::from(instruction.cost),
                    });
            let is_tail_call = block.successors.is_empty()
                && machine.instructions[block.instructions.end - 1].is_tail_call();
            weight * (costs.sum::<f64>() + if is_tail_call { CALLEE_COST } else { 0.0 })
        });
    Score::from_cycles(cycles.sum())
}
