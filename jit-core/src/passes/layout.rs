//! The order of the blocks in the code.
//!
//! A reverse postorder that visits the likeliest successor last makes that one the next block. Cold
//! blocks then move to the end, and the result is sorted into the shape that exception tables need.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::context::Context;
use crate::analysis::LoopForest;
use crate::ir::{Block, Exit, Function, Region, RegionKind, Terminator};
use crate::transform::prune;

/// A block is moved out of line if it runs less often than this for each run of the likeliest
/// alternative.
const COLD_RATIO: f32 = 0.05;
/// A block that runs in this share of the method's calls is on its way out, however it is reached.
const MIN_EXIT_SHARE: f32 = 0.5;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.layout.len() == 1 {
        return;
    }
    if context.compilation().optimize() || !function.clauses().is_empty() {
        prune(function);
    }
    let mut order = likely_order(function);
    if context.compilation().optimize() {
        let entry_weight = function.blocks[function.entry()].weight;
        let repeats = |&block: &Block| function.blocks[block].weight > entry_weight;
        let forest = function
            .layout
            .iter()
            .any(repeats)
            .then(|| context.loops(function));
        order = with_cold_blocks_last(function, forest.as_deref(), order);
    }
    if !function.clauses().is_empty() {
        group_by_region(function, &mut order);
    }
    *function.layout = order;
}

/// The successors in the order of their visits: the least likely first, and among equals the one
/// that IL would branch to.
fn successor(end: &Terminator, visit: usize) -> Option<Block> {
    match &end.edges[..] {
        [] => end.exit.resumes_at().filter(|_| visit == 0),
        [taken, other] if end.exit != Exit::Switch && taken.likelihood <= other.likelihood => {
            end.edges.get(visit).map(|edge| edge.target)
        }
        edges => edges.iter().nth_back(visit).map(|edge| edge.target),
    }
}

/// It has only the blocks that an entry leads to.
fn likely_order(function: &Function) -> Vec<Block> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(function.layout.len());
    let mut stack = Vec::with_capacity(function.layout.len());
    for entry in function.entries() {
        let start = order.len();
        if !std::mem::replace(&mut seen[entry.index()], true) {
            stack.push((entry, 0));
        }
        while let Some((block, visits)) = stack.last_mut() {
            let next = successor(&function.blocks[*block].end, *visits);
            *visits += 1;
            match next {
                Some(next) if std::mem::replace(&mut seen[next.index()], true) => {}
                Some(next) => stack.push((next, 0)),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order[start..].reverse();
    }
    order
}

/// A block is cold if each edge to it is unlikely, or comes from a cold block.
fn with_cold_blocks_last(
    function: &Function,
    forest: Option<&LoopForest>,
    order: Vec<Block>,
) -> Vec<Block> {
    let loop_of = |block| forest?.innermost(block);
    let mut warm = vec![false; function.blocks.len()];
    for entry in function.entries() {
        warm[entry.index()] = true;
    }
    let entry_weight = function.blocks[function.entry()].weight;
    for &block in &order {
        let data = &function.blocks[block];
        let likeliest = data
            .end
            .edges
            .iter()
            .map(|edge| edge.likelihood)
            .fold(0.0, f32::max);
        if data.weight == 0.0 {
            continue;
        }
        for edge in &data.end.edges {
            // The way out of a loop is unlikely, but is taken as often as the loop is entered.
            let stays_in_loop = loop_of(block).is_some() && loop_of(block) == loop_of(edge.target);
            let is_way_out = !stays_in_loop
                && function.blocks[edge.target].weight >= MIN_EXIT_SHARE * entry_weight
                && data.end.exit != Exit::Unreachable;
            warm[edge.target.index()] |=
                warm[block.index()] && (edge.likelihood >= COLD_RATIO * likeliest || is_way_out);
        }
    }
    let (mut hot, mut cold): (Vec<Block>, Vec<Block>) =
        order.into_iter().partition(|block| warm[block.index()]);
    cold.sort_by_key(|&block| function.blocks[block].end.exit == Exit::Unreachable);
    hot.append(&mut cold);
    hot
}

/// Puts each funclet after the main body, and each `try` together where its first block was.
fn group_by_region(function: &Function, order: &mut [Block]) {
    let mut rank: SecondaryMap<Region, usize> = SecondaryMap::with_default(usize::MAX);
    let funclets = function
        .clauses()
        .iter()
        .flat_map(|clause| clause.entries());
    let mut position = SecondaryMap::new();
    for (index, &block) in order.iter().enumerate() {
        position[block] = index + 1;
    }
    for (index, entry) in funclets.enumerate() {
        let funclet = function
            .funclet_of(entry)
            .expect("a handler is in a funclet");
        rank[funclet] = index + 1;
        position[entry] = 0;
    }
    let tries = |block: Block| {
        function
            .enclosing(function.blocks[block].region)
            .take_while(|&it| function.regions[it].kind == RegionKind::Try)
    };
    for &block in order.iter() {
        // A filter must end with its `endfilter` (clr-abi.md, "Filter GC semantics").
        if function.blocks[block].end.exit == Exit::EndFilter && position[block] != 0 {
            position[block] = usize::MAX;
        }
        for region in tries(block) {
            rank[region] = rank[region].min(position[block]);
        }
    }
    order.sort_by_cached_key(|&block| {
        let mut key: SmallVec<[usize; 4]> = [position[block]]
            .into_iter()
            .chain(tries(block).map(|region| rank[region]))
            .collect();
        key.push(
            function
                .funclet_of(block)
                .map_or(0, |funclet| rank[funclet]),
        );
        key.reverse();
        key
    });
}
