//! Copying whole loops.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::carriers::route_through_slots;
use super::edit::clone_block;
use crate::analysis::CountedLoop;
use crate::ir::{Block, Function, Value};

/// Makes the values of each loop leave it only through slots, so that it can be copied. SSA construction
/// must follow.
pub fn isolate_loops<'l>(function: &mut Function, loops: impl Iterator<Item = &'l CountedLoop>) {
    let mut headers: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let mut blocks = Vec::new();
    for the_loop in loops {
        for &block in &the_loop.blocks {
            headers[block] = Some(the_loop.header());
            blocks.push(block);
        }
    }
    route_through_slots(function, &blocks, |home, user| {
        headers[home] != headers[user]
    });
}

/// A loop like another, which leaves to the same blocks, and which nothing enters yet.
pub struct LoopCopy {
    pub blocks: FxHashMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

/// The loop has been isolated.
pub fn copy_loop(function: &mut Function, the_loop: &CountedLoop) -> LoopCopy {
    let mut values = FxHashMap::default();
    let copy_of = |&block: &Block| (block, clone_block(function, block, &mut values));
    let blocks: FxHashMap<Block, Block> = the_loop.blocks.iter().map(copy_of).collect();
    for block in &the_loop.blocks {
        for edge in &mut function.blocks[blocks[block]].end.edges {
            edge.target = *blocks.get(&edge.target).unwrap_or(&edge.target);
        }
    }
    LoopCopy { blocks, values }
}

/// Says how likely the loop's test is to let it go on.
pub fn set_persistence(function: &mut Function, the_loop: &CountedLoop, likelihood: f32) {
    let test = the_loop.test;
    let edges = &mut function.blocks[test.block].end.edges;
    edges[test.staying].likelihood = likelihood;
    edges[1 - test.staying].likelihood = 1.0 - likelihood;
}
