//! Where the watched values are, by backward liveness over the allocated code: a use puts a value
//! in its location, a move hands it from the destination to the source, and its definition ends that.

use std::ops::Range;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::alloc::{Allocation, Loc, Move};
use super::buffer::Placed;
use super::layout::Layout;
use super::lir::{BlockId, Body, VReg};

/// The raw offsets of the allocated code's steps, which the emitter notes.
pub struct StepTrace {
    /// By instruction, without the moves before it.
    pub insts: Vec<Range<u32>>,
    /// By move.
    pub move_ends: Vec<u32>,
}

impl StepTrace {
    pub fn new(body: &Body, allocation: &Allocation) -> StepTrace {
        StepTrace {
            insts: vec![0..0; body.insts.len()],
            move_ends: vec![0; allocation.moves.len()],
        }
    }
}

/// The same in the finished code.
pub struct Offsets<'a> {
    trace: &'a StepTrace,
    placed: &'a Placed,
    /// By block. Those that were dropped are empty.
    pub blocks: Vec<Range<u32>>,
    /// In rising order.
    block_ends: Vec<u32>,
}

impl<'a> Offsets<'a> {
    /// `block_code` has the raw code of each block of the layout.
    pub fn new(
        trace: &'a StepTrace,
        placed: &'a Placed,
        layout: &Layout,
        block_code: &[Range<u32>],
    ) -> Self {
        let mut blocks = vec![0..0; layout.block_count()];
        let mut block_ends = Vec::with_capacity(block_code.len());
        for (block, code) in layout.order.iter().zip(block_code) {
            let end = placed.offset(code.end);
            blocks[block.index()] = placed.offset(code.start)..end;
            block_ends.push(end);
        }
        Offsets {
            trace,
            placed,
            blocks,
            block_ends,
        }
    }

    /// Where an instruction has had its effect. At a call's return address the callee may still be running.
    pub fn after(&self, body: &Body, inst: usize) -> u32 {
        let end = self.placed.offset(self.trace.insts[inst].end);
        end + u32::from(body.insts[inst].clobbers_any())
    }

    /// Where an instruction may have overwritten an input that it was the last to need.
    fn within(&self, inst: usize) -> u32 {
        let code = &self.trace.insts[inst];
        self.placed.offset(code.start) + u32::from(!code.is_empty())
    }

    fn after_move(&self, index: usize) -> u32 {
        self.placed.offset(self.trace.move_ends[index])
    }

    pub fn ends_block(&self, offset: u32) -> bool {
        self.block_ends.binary_search(&offset).is_ok()
    }
}

/// A value is in a location throughout some code.
pub struct Stay {
    pub vreg: VReg,
    pub location: Loc,
    pub code: Range<u32>,
}

type Residents = SmallVec<[(VReg, Loc); 4]>;

/// By value, and then in the order of the code. Those of one value do not overlap.
pub fn find_stays(body: &Body, allocation: &Allocation, offsets: &Offsets) -> Vec<Stay> {
    let mut walk = Walk {
        body,
        allocation,
        offsets,
        is_watched: watched_values(body),
        open: Vec::new(),
        stays: Vec::new(),
    };
    let mut live_in = vec![Residents::new(); body.blocks.len()];
    let mut was_read = vec![false; body.blocks.len()];
    let mut is_stale = true;
    while std::mem::take(&mut is_stale) {
        walk.stays.clear();
        was_read.fill(false);
        for &block in body.order.iter().rev() {
            for &next in &body.blocks[block].successors {
                was_read[next.index()] = true;
                walk.start_at_end(block, next, &live_in[next.index()]);
            }
            let residents = walk.back_through(block);
            is_stale |= was_read[block.index()] && residents.len() > live_in[block.index()].len();
            live_in[block.index()] = residents;
        }
    }
    without_overlaps(walk.stays)
}

/// With the parameters that they are passed to, since such a value may have no other use.
fn watched_values(body: &Body) -> Vec<bool> {
    let mut is_watched = vec![false; body.vregs.len()];
    for watch in &body.watches {
        is_watched[watch.vreg.index()] = true;
    }
    for data in body.order.iter().map(|&block| &body.blocks[block]) {
        for (index, arg) in data.args.iter().enumerate() {
            let param = body.blocks[data.successors[0]].params[index];
            is_watched[param.index()] |= is_watched[arg.index()];
        }
    }
    is_watched
}

fn without_overlaps(mut stays: Vec<Stay>) -> Vec<Stay> {
    stays.sort_unstable_by_key(|stay| (stay.vreg, stay.code.start, stay.code.end));
    stays.dedup_by(|next, stay| {
        if next.vreg == stay.vreg {
            next.code.start = next.code.start.max(stay.code.end);
        }
        next.code.is_empty()
    });
    stays
}

struct Walk<'a> {
    body: &'a Body,
    allocation: &'a Allocation,
    offsets: &'a Offsets<'a>,
    is_watched: Vec<bool>,
    /// Those whose start the walk has yet to reach.
    open: Vec<Stay>,
    stays: Vec<Stay>,
}

impl Walk<'_> {
    fn open(&mut self, vreg: VReg, location: Loc, end: u32) {
        let is_same = |stay: &Stay| stay.vreg == vreg && stay.location == location;
        if self.is_watched[vreg.index()] && !self.open.iter().any(is_same) {
            self.open.push(Stay {
                vreg,
                location,
                code: end..end,
            });
        }
    }

    /// Gives the value of the stay.
    fn close(&mut self, index: usize, start: u32) -> VReg {
        let mut stay = self.open.swap_remove(index);
        let vreg = stay.vreg;
        stay.code.start = start;
        if !stay.code.is_empty() {
            self.stays.push(stay);
        }
        vreg
    }

    /// An argument of the edge is already where its parameter is.
    fn start_at_end(&mut self, block: BlockId, next: BlockId, residents: &Residents) {
        let end = self.offsets.blocks[block.index()].end;
        let args = &self.body.blocks[block].args;
        let params = &self.body.blocks[next].params;
        if self.open.is_empty() && params.is_empty() {
            // Those of one block are watched, and differ.
            let stay = |&(vreg, location): &(VReg, Loc)| Stay {
                vreg,
                location,
                code: end..end,
            };
            return self.open.extend(residents.iter().map(stay));
        }
        for &(vreg, location) in residents {
            let position = params.iter().position(|&param| param == vreg);
            self.open(position.map_or(vreg, |index| args[index]), location, end);
        }
    }

    /// Gives what is live where the block starts.
    fn back_through(&mut self, block: BlockId) -> Residents {
        let insts = self.body.blocks[block].insts.clone();
        let moves = &self.allocation.moves;
        let mut moves_left = moves.partition_point(|&(at, _)| at < insts.end);
        for inst in insts.rev() {
            self.undo_instruction(inst as usize);
            while moves_left > 0 && moves[moves_left - 1].0 == inst {
                moves_left -= 1;
                self.undo_move(moves_left);
            }
        }
        let residents = self.open.iter().map(|stay| (stay.vreg, stay.location));
        let residents = residents.collect();
        while !self.open.is_empty() {
            self.close(0, self.offsets.blocks[block.index()].start);
        }
        residents
    }

    fn undo_instruction(&mut self, inst: usize) {
        let operands = self.body.operands_of(inst);
        let locations = &self.allocation.locations[self.body.insts[inst].operand_range()];
        for result in operands.iter().filter(|operand| !operand.is_use()) {
            while let Some(index) = self.open.iter().position(|it| it.vreg == result.vreg) {
                self.close(index, self.offsets.after(self.body, inst));
            }
        }
        for (operand, &location) in operands.iter().zip(locations) {
            if operand.is_use() && self.is_watched[operand.vreg.index()] {
                self.open(operand.vreg, location, self.offsets.within(inst));
            }
        }
    }

    fn undo_move(&mut self, index: usize) {
        let Move { to, from, .. } = self.allocation.moves[index].1;
        while let Some(moved) = self.open.iter().position(|stay| stay.location == to) {
            let end = self.offsets.after_move(index);
            let vreg = self.close(moved, end);
            self.open(vreg, from, end);
        }
    }
}
