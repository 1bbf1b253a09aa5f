//! Running a finally's code in line where a `try` is left normally, and dropping clauses that
//! nothing can trigger.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::edit::clone_block;
use super::prune::prune;
use crate::compilation::Compilation;
use crate::ir::{Block, Exit, Graph, Region, RegionKind, Terminator};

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
    for handler in c
        .function
        .clauses
        .iter()
        .map(|clause| clause.handler)
        .collect::<Vec<_>>()
    {
        let (region, Some(mut sites)) = (c.function.blocks[handler].region, calls.remove(&handler))
        else {
            continue;
        };
        let body = &members[&region.expect("a handler has a region")];
        let size: usize = body
            .iter()
            .map(|&block| c.function.blocks[block].insts.len() + 1)
            .sum();
        if size <= MAX_SIZE
            && body
                .iter()
                .all(|&block| c.function.blocks[block].region == region)
        {
            sites.sort_by(|a, b| {
                c.function.blocks[b.0]
                    .weight
                    .total_cmp(&c.function.blocks[a.0].weight)
            });
            sites
                .iter()
                .take(1 + EXTRA_BUDGET / size)
                .for_each(|&(site, next)| copy_finally(c, body, site, next));
        }
    }
    drop_idle_clauses(c);
}

/// `body` is in reverse postorder, so each value is copied before its uses.
fn copy_finally(c: &mut Compilation, body: &[Block], site: Block, next: Block) {
    let mut values = FxHashMap::default();
    let copies: FxHashMap<Block, Block> = body
        .iter()
        .map(|&block| (block, clone_block(c, block, &mut values)))
        .collect();
    let region = c.function.blocks[site].region;
    for block in body {
        let copy = &mut c.function.blocks[copies[block]];
        copy.region = region;
        copy.end
            .edges
            .iter_mut()
            .for_each(|edge| edge.target = copies[&edge.target]);
        if copy.end.exit == Exit::EndFinally {
            copy.end = Terminator::jump(next, &[]);
        }
    }
    c.function.blocks[site].end = Terminator::jump(copies[&body[0]], &[]);
}

/// A `try` needs no handler if nothing in it can throw, or if the handler is an empty finally;
/// unless that is called.
pub fn drop_idle_clauses(c: &mut Compilation) {
    let function = &mut c.function;
    if function.clauses.is_empty() {
        return;
    }
    let mut busy: SecondaryMap<Region, bool> = SecondaryMap::new();
    let mut called: SecondaryMap<Block, bool> = SecondaryMap::new();
    for &block in &function.layout {
        let data = &function.blocks[block];
        let mut throws = data
            .insts
            .iter()
            .any(|&it| function.behaviour(it).can_throw());
        if let Exit::CallFinally { handler, .. } = data.end.exit {
            (called[handler], throws) = (true, true);
        }
        function
            .enclosing(data.region)
            .filter(|_| throws)
            .for_each(|region| busy[region] = true);
    }
    let mut protected: SecondaryMap<Region, bool> = SecondaryMap::new();
    function.clauses.retain(|clause| {
        let handler = &function.blocks[clause.handler];
        let is_empty = handler.insts.is_empty() && handler.end.exit == Exit::EndFinally;
        let stays = busy[clause.protected] && !is_empty || called[clause.handler];
        protected[clause.protected] |= stays;
        stays
    });
    let regions = function.regions.clone();
    let real = |region: Option<Region>| {
        std::iter::successors(region, |&it| regions[it].parent)
            .find(|&it| protected[it] || regions[it].kind != RegionKind::Try)
    };
    function
        .blocks
        .values_mut()
        .for_each(|block| block.region = real(block.region));
    function
        .regions
        .values_mut()
        .for_each(|region| region.parent = real(region.parent));
    prune(function);
}
