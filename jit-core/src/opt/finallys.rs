//! Running a finally's code in line where a `try` is left normally, and dropping clauses that nothing can trigger.

use rustc_hash::FxHashMap;

use super::edit::clone_block;
use super::prune::prune;
use crate::compilation::Compilation;
use crate::ir::{Block, Exit, Function, Graph, Op, Region, Terminator};

/// The most instructions that copies of one finally may add, beyond the first copy.
const EXTRA_BUDGET: usize = 40;
/// The largest finally that is copied at all.
const MAX_SIZE: usize = 200;

pub fn run(c: &mut Compilation) {
    if c.function.clauses.is_empty() {
        return;
    }
    prune(&mut c.function);
    let order = Graph::new(&c.function).order;
    let mut calls: FxHashMap<Block, Vec<(Block, Block)>> = FxHashMap::default();
    let mut members: FxHashMap<Region, Vec<Block>> = FxHashMap::default();
    for &block in &order {
        if let Exit::CallFinally { handler, next } = c.function.blocks[block].end.exit {
            calls.entry(handler).or_default().push((block, next));
        }
        c.function
            .enclosing(c.function.blocks[block].region)
            .for_each(|region| members.entry(region).or_default().push(block));
    }
    for handler in c.function.clauses.iter().map(|clause| clause.handler).collect::<Vec<_>>() {
        let (region, Some(mut sites)) = (c.function.blocks[handler].region, calls.remove(&handler)) else { continue };
        let body = &members[&region.expect("a handler has a region")];
        let size: usize = body.iter().map(|&block| c.function.blocks[block].insts.len() + 1).sum();
        if size <= MAX_SIZE && body.iter().all(|&block| c.function.blocks[block].region == region) {
            sites.sort_by(|a, b| c.function.blocks[b.0].weight.total_cmp(&c.function.blocks[a.0].weight));
            sites.iter().take(1 + EXTRA_BUDGET / size).for_each(|&(site, next)| copy_finally(c, body, site, next));
        }
    }
    drop_idle_clauses(&mut c.function);
}

/// `body` is in reverse postorder, so each value is copied before its uses.
fn copy_finally(c: &mut Compilation, body: &[Block], site: Block, next: Block) {
    let mut values = FxHashMap::default();
    let copies: FxHashMap<Block, Block> =
        body.iter().map(|&block| (block, clone_block(c, block, &mut values))).collect();
    let region = c.function.blocks[site].region;
    for block in body {
        let copy = &mut c.function.blocks[copies[block]];
        copy.region = region;
        copy.end.edges.iter_mut().for_each(|edge| edge.target = copies[&edge.target]);
        if copy.end.exit == Exit::EndFinally {
            copy.end = Terminator::jump(next, &[]);
        }
    }
    c.function.blocks[site].end = Terminator::jump(copies[&body[0]], &[]);
}

/// A `try` in which nothing can throw needs no handler, unless that is still called.
fn drop_idle_clauses(function: &mut Function) {
    let mut busy = cranelift_entity::SecondaryMap::<Region, bool>::new();
    let mut called = Vec::new();
    for &block in &function.layout {
        let data = &function.blocks[block];
        let calls_finally = if let Exit::CallFinally { handler, .. } = data.end.exit { Some(handler) } else { None };
        called.extend(calls_finally);
        if calls_finally.is_some()
            || data
                .insts
                .iter()
                .any(|&value| matches!(function.op(value), Op::Call(_)) || function.op(value).can_throw())
        {
            function.enclosing(data.region).for_each(|region| busy[region] = true);
        }
    }
    function.clauses.retain(|clause| busy[clause.protected] || called.contains(&clause.handler));
    prune(function);
}
