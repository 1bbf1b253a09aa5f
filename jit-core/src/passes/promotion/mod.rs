//! Physical struct promotion: the byte ranges of a private slot that are used as scalars get slots
//! of their own, which the SSA pass then turns into values.
//!
//! Declared fields play no part, so nesting, overlap and reinterpreting casts need no special care.
//! [`choose`] weighs the ranges. [`rewrite`] then decomposes each copy and initialisation. What is
//! not promoted, the remainder, stays in the original slot.

mod choose;
mod plan;
mod rewrite;

use jit_ee::ClassHandle;

use super::context::Context;
use crate::ir::Function;
use crate::metrics::Metric;
use crate::transform::prune;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let exposed = context.exposed_slots(function);
    if !exposed.has_promotable() {
        return;
    }
    let plans = choose::plan(function, &exposed, context.compilation());
    let count: usize = plans.values().map(|plan| plan.pieces.len()).sum();
    if count > 0 {
        context.count(Metric::PromotedPieces, count);
        rewrite::apply(function, context.target(), &plans);
    }
}

pub fn ask(function: &Function, context: &Context) {
    let runtime = context.runtime();
    for class in function.slots.values().filter_map(|slot| slot.class) {
        runtime.fields(&runtime.layout(ClassHandle(class)));
    }
}
