//! The tests that let a loop's loads and stores be made a vector at a time.

use super::plan::{Plan, Stream};
use crate::ir::{Binary, Cond, InstBuilder, Op, Value};
use crate::transform::Prechecks;
use crate::types::Ty;

/// Each costs a test before the loop.
const MAX_OVERLAP_TESTS: usize = 6;

/// None if there would be too many.
pub fn require_streams(prechecks: &mut Prechecks, plan: &Plan) -> Option<()> {
    // The vector loop makes none of the invariant loads, so it must not hide a fault of theirs.
    for &block in &plan.predictable.blocks {
        for value in prechecks.builder.function.blocks[block].insts.clone() {
            if plan.is_invariant(value) && prechecks.builder.function.behaviour(value).can_throw() {
                prechecks.hoist(value);
            }
        }
    }
    for stream in &plan.streams {
        for &(index, slope) in &stream.indices {
            prechecks.require_no_wrapping(index, slope);
        }
        if stream.access.faults {
            let base = prechecks.in_first_iteration(stream.base);
            prechecks.require_non_null(base);
        }
    }
    let mut tests = 0;
    for (position, later) in plan.streams.iter().enumerate() {
        for earlier in &plan.streams[..position] {
            if may_conflict(prechecks, plan, earlier, later) {
                require_apart(prechecks, plan, earlier, later);
                tests += 1;
            }
        }
    }
    (tests <= MAX_OVERLAP_TESTS).then_some(())
}

fn may_conflict(prechecks: &Prechecks, plan: &Plan, earlier: &Stream, later: &Stream) -> bool {
    let disturbs = |store: &Stream, other: &Stream| {
        let written = plan
            .aliasing
            .written_by(prechecks.builder.function, store.inst);
        store.is_store && written & plan.aliasing.read_by(other.access) != 0
    };
    let is_same_element =
        earlier.address == later.address && earlier.access.place == later.access.place;
    !is_same_element && (disturbs(earlier, later) || disturbs(later, earlier))
}

/// A round makes the earlier access for all of its iterations before the later one for any. That is wrong
/// if the later one reaches what the earlier one does in a following iteration of the round.
fn require_apart(prechecks: &mut Prechecks, plan: &Plan, earlier: &Stream, later: &Stream) {
    let from = prechecks.in_first_iteration(earlier.address);
    let to = prechecks.in_first_iteration(later.address);
    let last = prechecks.distance();
    let [earlier_size, later_size] = [earlier, later].map(|it| i64::from(it.access.ty.size()));
    let (shifted, danger): (Value, Value) = prechecks.before_loop(|prechecks| {
        let builder = &mut prechecks.builder;
        // If the collector moves one of them afterwards, they were in different objects.
        let between = builder.emit(Op::Binary(Binary::Sub), Ty::I64, &[to, from]);
        let offsets = i64::from(later.access.place.offset) - i64::from(earlier.access.place.offset);
        let ahead = builder.binary_with(Binary::Add, between, offsets - 1);
        if earlier_size == later_size {
            return (
                ahead,
                builder.long(i64::from(plan.width()) * earlier_size - 1),
            );
        }
        // One gains on the other, so all that they reach has to be apart.
        let last = builder.widen(last, false);
        let count = builder.binary_with(Binary::Add, last, 1);
        let later_bytes = builder.binary_with(Binary::Mul, count, later_size);
        let both = builder.binary_with(Binary::Mul, count, earlier_size + later_size);
        (
            builder.binary(Binary::Add, ahead, later_bytes),
            builder.binary_with(Binary::Sub, both, 1),
        )
    });
    prechecks.require(Cond::UGe, shifted, danger, 0.0);
}
