//! How one slot is split.

use std::ops::Range;
use std::rc::Rc;

use crate::ir::Slot;
use crate::types::MemTy;

/// A promoted range.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub offset: i32,
    pub ty: MemTy,
    pub slot: Slot,
}

impl Piece {
    pub fn bytes(self) -> Range<i32> {
        self.offset..self.offset + self.ty.size() as i32
    }
}

#[derive(Clone, Default)]
pub struct Plan {
    /// In order, and apart.
    pub pieces: Vec<Piece>,
    /// The bytes that hold nothing, in order.
    pub padding: Rc<[Range<i32>]>,
}

impl Plan {
    pub fn overlapping(&self, bytes: &Range<i32>) -> &[Piece] {
        let first = self
            .pieces
            .partition_point(|piece| piece.bytes().end <= bytes.start);
        &self.pieces
            [first..first + self.pieces[first..].partition_point(|piece| piece.offset < bytes.end)]
    }
}

/// What is left of `whole` without `taken`. A gap that is nothing but padding is dropped.
pub fn gaps(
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
