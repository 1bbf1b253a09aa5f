//! Physical struct promotion: the byte ranges of a private slot that are used as scalars get slots
//! of their own, which the SSA pass then turns into values.
//!
//! Declared fields play no part, so nesting, overlap and reinterpreting casts need no special care.
//! [`choose`] weighs the ranges. [`rewrite`] then decomposes each copy and initialisation. What is
//! not promoted, the remainder, stays in the original slot.

mod choose;
mod rewrite;

use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use super::prune::prune;
use crate::compilation::Compilation;
use crate::ir::{MemTy, Slot};

/// A promoted range.
#[derive(Clone, Copy, Debug)]
struct Piece {
    offset: i32,
    ty: MemTy,
    slot: Slot,
}

impl Piece {
    fn bytes(self) -> Range<i32> {
        self.offset..self.offset + self.ty.size() as i32
    }
}

#[derive(Clone, Default)]
struct Plan {
    /// In order, and apart.
    pieces: Vec<Piece>,
    /// The bytes that hold nothing, in order.
    padding: Rc<[Range<i32>]>,
}

impl Plan {
    fn overlapping(&self, bytes: &Range<i32>) -> &[Piece] {
        let first = self
            .pieces
            .partition_point(|piece| piece.bytes().end <= bytes.start);
        &self.pieces
            [first..first + self.pieces[first..].partition_point(|piece| piece.offset < bytes.end)]
    }
}

/// What is left of `whole` without `taken`. A gap that is nothing but padding is dropped.
fn gaps(
    whole: Range<i32>,
    taken: impl Iterator<Item = Range<i32>>,
    padding: &[Range<i32>],
) -> Vec<Range<i32>> {
    let mut taken: Vec<Range<i32>> = taken.chain(std::iter::once(whole.end..whole.end)).collect();
    taken.sort_unstable_by_key(|range| range.start);
    let mut reached = whole.start;
    let between = taken.into_iter().map(|range| {
        let mut gap = reached..range.start.min(whole.end);
        reached = reached.max(range.end);
        gap.start = padding
            .iter()
            .find(|it| it.contains(&gap.start))
            .map_or(gap.start, |it| it.end);
        gap.end = padding
            .iter()
            .find(|it| it.contains(&(gap.end - 1)))
            .map_or(gap.end, |it| it.start);
        gap
    });
    between.filter(|gap| !gap.is_empty()).collect()
}

pub fn run(c: &mut Compilation) {
    prune(&mut c.function);
    let plans: SecondaryMap<Slot, Plan> = choose::plan(c);
    let count: usize = plans.values().map(|plan| plan.pieces.len()).sum();
    if count > 0 {
        c.metrics.add(c"PromotedPieces", count as i64);
        rewrite::apply(c, &plans);
    }
}
