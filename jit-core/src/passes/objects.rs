//! Turning objects that never leave the method into slots, which promotion then splits like any
//! struct.
//!
//! An object stays if all that is done with it is to read and write it at constant offsets. It is
//! then passed to no block parameter either, so each use is of the latest allocation, and one slot
//! serves for all iterations of a loop.

use rustc_hash::FxHashMap;

use super::context::Context;
use crate::analysis::{Footprint, User, Uses};
use crate::ir::{Builder, Function, InstBuilder, Value};
use crate::metrics::Metric;
use crate::transform::{Replacements, allocate_in_frame, prune};
use crate::types::Roots;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let objects = context.discardable_objects(function);
    if objects.is_empty() {
        return;
    }
    let uses = context.uses(function);
    let with_layout = |object| Some((object, layout_of(function, &uses, object)?));
    let mut layouts: FxHashMap<Value, _> =
        objects.iter().copied().filter_map(with_layout).collect();
    if layouts.is_empty() {
        return;
    }
    context.count(Metric::ObjectsInFrame, layouts.len());
    let mut replacements = Replacements::default();
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        for value in builder.reopen(builder.function.layout[index]) {
            match layouts.remove(&value) {
                Some((size, roots)) => {
                    replacements.insert(value, allocate_in_frame(builder, value, size, roots))
                }
                None => builder.keep(value),
            }
        }
    }
    replacements.apply(function);
    // What its fields held may now be seen to stay too, or be a known target.
    context.repeat_early_passes();
}

/// None if the object escapes.
fn layout_of(function: &Function, uses: &Uses, object: Value) -> Option<(u32, Option<Roots>)> {
    let mut footprint = Footprint::of_header(function, object);
    let is_access = |&user: &User| matches!(user, User::Inst(inst) if footprint.add_user(&function.insts[inst], object));
    uses.of(object)
        .iter()
        .all(is_access)
        .then(|| footprint.layout())?
}
