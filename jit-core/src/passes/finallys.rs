//! Running a finally's code in line where a `try` is left normally.

use rustc_hash::FxHashMap;

use super::context::Context;
use crate::ir::{Block, Exit, Function, Region, Terminator};
use crate::transform::{clone_block, drop_idle_clauses, prune};

/// The most instructions that copies of one finally may add, beyond the first copy.
const EXTRA_BUDGET: usize = 40;
/// The largest finally that is copied at all.
const MAX_SIZE: usize = 200;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.clauses().is_empty() {
        return;
    }
    prune(function);
    // For each finally: the blocks that call it, each with where it goes on.
    let mut calls: FxHashMap<Block, Vec<(Block, Block)>> = FxHashMap::default();
    let mut members: FxHashMap<Region, Vec<Block>> = FxHashMap::default();
    for &block in context.cfg(function).order() {
        if let Exit::CallFinally { handler, next } = function.blocks[block].end.exit {
            calls.entry(handler).or_default().push((block, next));
        }
        for region in function.enclosing(function.blocks[block].region) {
            members.entry(region).or_default().push(block);
        }
    }
    for index in 0..function.clauses().len() {
        let handler = function.clauses()[index].handler;
        let Some(mut sites) = calls.remove(&handler) else {
            continue;
        };
        let region = function.blocks[handler].region;
        let body = &members[&region.expect("a handler has a region")];
        let size: usize = body
            .iter()
            .map(|&block| function.blocks[block].insts.len() + 1)
            .sum();
        let has_clauses = body
            .iter()
            .any(|&block| function.blocks[block].region != region);
        if size > MAX_SIZE || has_clauses {
            continue;
        }
        let weight = |&(site, _): &(Block, Block)| function.blocks[site].weight;
        sites.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        for &(site, next) in sites.iter().take(1 + EXTRA_BUDGET / size) {
            copy_finally(function, body, site, next);
        }
    }
    drop_idle_clauses(function);
}

/// `body` is in reverse postorder, so each value is copied before its uses.
fn copy_finally(function: &mut Function, body: &[Block], site: Block, next: Block) {
    let mut values = FxHashMap::default();
    let copies: FxHashMap<Block, Block> = body
        .iter()
        .map(|&block| (block, clone_block(function, block, &mut values)))
        .collect();
    let region = function.blocks[site].region;
    for block in body {
        let copy = &mut function.blocks[copies[block]];
        copy.region = region;
        for edge in copy.end.edges.iter_mut() {
            edge.target = copies[&edge.target];
        }
        if copy.end.exit == Exit::EndFinally {
            copy.end = Terminator::jump(next, &[]);
        }
    }
    function.blocks[site].end = Terminator::jump(copies[&body[0]], &[]);
}
