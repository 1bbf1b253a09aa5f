//! Vectorising simple counted loops: maps, integer reductions and searches.
//!
//! A vector loop goes before the loop, and does as many whole vectors of iterations as it can. It never
//! throws and never leaves to anywhere else. Whatever it cannot finish, it leaves to the loop as it was:
//! the last few iterations, those in which an exit is taken, and all of them if a check might fail or the
//! arrays overlap. So results and exceptions are exact. Floats are never added up in another order.
//!
//! [`plan`] says whether a loop has the right shape, [`lanes`] computes its values for many iterations at
//! once, and [`reductions`] those that are carried from one iteration to the next.

mod lanes;
mod memory;
mod plan;
mod reductions;
mod vector_loop;

use super::context::Context;
use crate::analysis::Predictable;
use crate::ir::Function;
use crate::metrics::Metric;
use crate::target::Arch;
use crate::transform::{prune, set_persistence};

/// A loop that ends sooner seldom has a whole vector of iterations.
const MIN_PERSISTENCE: f32 = 0.8;
/// So that no block that ran gets a weight of 0.
const MAX_PERSISTENCE: f32 = 0.999_99;
/// How likely the loop is to go on once it only does what is left over.
const REMAINDER_PERSISTENCE: f32 = 0.7;

pub fn run(function: &mut Function, context: &mut Context) {
    let target = context.target();
    let vector_size = match target.arch {
        Arch::X64 if target.avx2 => 32,
        Arch::X64 => return,
        Arch::Arm64 => 16,
    };
    prune(function);
    let loops = context.counted_loops(function);
    if !loops.iter().any(|it| plan::may_suit(function, it)) {
        return;
    }
    let cfg = context.cfg(function);
    let uses = context.uses(function);
    let aliasing = context.aliasing(function);
    for the_loop in loops.iter() {
        if the_loop.persistence >= MIN_PERSISTENCE
            && plan::may_suit(function, the_loop)
            && let Some(predictable) = Predictable::new(function, &aliasing, the_loop)
            && let Some(plan) = plan::Plan::new(
                function,
                &cfg,
                &uses,
                &aliasing,
                the_loop,
                &predictable,
                vector_size,
            )
            && vector_loop::build(function, target, &plan).is_some()
        {
            context.count(Metric::LoopsVectorized, 1);
            set_persistence(function, the_loop, REMAINDER_PERSISTENCE);
            // The loop that does what is left over is no longer worth a copy.
            for &block in &the_loop.blocks {
                function.blocks[block].weight *= (1.0 - the_loop.persistence.min(MAX_PERSISTENCE))
                    / (1.0 - REMAINDER_PERSISTENCE);
            }
        }
    }
    prune(function);
}
