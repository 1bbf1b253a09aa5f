//! The final order of the blocks, and whether the method must be interruptible everywhere.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::lir::{BlockId, Body, Placement};

pub struct Layout {
    pub order: Vec<BlockId>,
    /// Where a jump to each block really goes.
    destinations: Vec<BlockId>,
}

impl Layout {
    /// With those that were dropped.
    pub fn block_count(&self) -> usize {
        self.destinations.len()
    }

    /// Drops the blocks that only jump, and finds a place for those that were set aside.
    pub fn new(body: &Body, only_jumps: impl Fn(BlockId) -> bool) -> Layout {
        let mut layout = Layout {
            order: Vec::with_capacity(body.order.len()),
            destinations: body.blocks.keys().collect(),
        };
        for &block in body.order.iter().rev() {
            if body.blocks[block].placement != Placement::Entry && only_jumps(block) {
                // In an endless loop of such blocks this leaves one, which jumps to itself.
                layout.destinations[block.index()] =
                    layout.destination(body.blocks[block].successors[0]);
            }
        }
        let (aside, mut in_order): (Vec<BlockId>, Vec<BlockId>) = (body.order.iter())
            .filter(|&&block| layout.destination(block) == block)
            .partition(|&&block| body.blocks[block].placement == Placement::Aside);
        layout.lift_back_edges(body, &mut in_order);
        if aside.is_empty() {
            layout.order = in_order;
            return layout;
        }

        // The best gap in a region is its last one that no block falls across.
        let mut gaps = FxHashMap::default();
        for (position, &block) in in_order.iter().enumerate() {
            let data = &body.blocks[block];
            let next = in_order.get(position + 1);
            let is_free = data
                .successors
                .iter()
                .all(|&successor| Some(&layout.destination(successor)) != next);
            let gap = gaps.entry(data.region).or_insert((is_free, position));
            *gap = (*gap).max((is_free, position));
        }
        let mut placed: Vec<(usize, BlockId)> = in_order.iter().copied().enumerate().collect();
        placed.extend(
            aside
                .into_iter()
                .map(|block| (gaps[&body.blocks[block].region].1, block)),
        );
        placed.sort_by_key(|&(position, _)| position);
        layout
            .order
            .extend(placed.into_iter().map(|(_, block)| block));
        layout
    }

    /// Puts the moves of a loop's main back edge just before its header, so that going round takes
    /// one jump, not two.
    fn lift_back_edges(&self, body: &Body, order: &mut [BlockId]) {
        let mut lifted = FxHashMap::default();
        for &block in order
            .iter()
            .filter(|&&block| body.blocks[block].placement == Placement::Edge)
        {
            let edge = &body.blocks[block];
            let head = self.destination(body.blocks[block].successors[0]);
            let header = &body.blocks[head];
            if header.insts.start < edge.insts.start
                && header.region == edge.region
                && edge.weight > 0.5 * header.weight
            {
                lifted.insert(block, header.insts.start);
            }
        }
        if !lifted.is_empty() {
            order.sort_by_key(|block| {
                lifted
                    .get(block)
                    .map_or((body.blocks[*block].insts.start, 1), |&header| (header, 0))
            });
        }
    }

    pub fn destination(&self, mut block: BlockId) -> BlockId {
        while self.destinations[block.index()] != block {
            block = self.destinations[block.index()];
        }
        block
    }
}

/// Whether some loop can go round without a call at which the runtime could stop the thread.
pub fn has_loop_without_poll(body: &Body) -> bool {
    let goes_back = |data: &super::lir::BlockData| {
        data.successors
            .iter()
            .any(|&next| body.blocks[next].insts.start <= data.insts.start)
    };
    if !body.blocks.values().any(goes_back) {
        return false;
    }
    let edges = |block: BlockId| {
        let data = &body.blocks[block];
        let successors = if data.polls {
            &[]
        } else {
            &data.successors[..]
        };
        successors.iter().copied()
    };
    has_cycle(body.blocks.len(), &body.order, edges)
}

/// The blocks' numbers are below `count`.
pub fn has_cycle<B: EntityRef, Edges: Iterator<Item = B>>(
    count: usize,
    blocks: &[B],
    edges: impl Fn(B) -> Edges,
) -> bool {
    // Removing blocks without predecessors, over and over, leaves exactly the cycles and what they
    // reach.
    let mut arriving = vec![0u32; count];
    for next in blocks.iter().flat_map(|&block| edges(block)) {
        arriving[next.index()] += 1;
    }
    let mut removable = blocks.to_vec();
    removable.retain(|block| arriving[block.index()] == 0);
    while let Some(block) = removable.pop() {
        for next in edges(block) {
            arriving[next.index()] -= 1;
            if arriving[next.index()] == 0 {
                removable.push(next);
            }
        }
    }
    arriving.iter().any(|&count| count > 0)
}
