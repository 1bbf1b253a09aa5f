//! Unrolling a loop that runs a small, constant number of times.
//!
//! Its counter becomes a constant in each copy, and so do the indices made from it. The early passes then
//! run again, and can keep a short array or a `stackalloc` buffer in registers.

use super::context::Context;
use crate::analysis::CountedLoop;
use crate::ir::{Block, Bounds, Cfg, Function};
use crate::metrics::Metric;
use crate::transform::{EdgeId, copy_loop, edges_to, isolate_loops, prune, take_edge};

const MAX_ITERATIONS: usize = 8;
/// The most instructions that all copies together may have.
const MAX_SIZE: usize = 112;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let loops = context.counted_loops(function);
    if loops.is_empty() {
        return;
    }
    let cfg = context.cfg(function);
    let with_iterations = |the_loop| Some((the_loop, iterations(function, &cfg, the_loop)?));
    let mut chosen: Vec<(&CountedLoop, usize)> = loops.iter().filter_map(with_iterations).collect();
    chosen.retain(|&(the_loop, count)| pays(function, the_loop, count));
    if chosen.is_empty() {
        return;
    }
    context.count(Metric::LoopsUnrolled, chosen.len());
    isolate_loops(function, chosen.iter().map(|it| it.0));
    // One loop may leave straight to the next, whose ways in must be final before they are copied.
    chosen.sort_by_key(|(the_loop, _)| std::cmp::Reverse(cfg.position(the_loop.header())));
    for (the_loop, count) in chosen {
        let entries = entries_of(function, &cfg, the_loop);
        unroll(function, the_loop, entries, count);
    }
    prune(function);
    context.repeat_early_passes();
}

fn entries_of(function: &Function, cfg: &Cfg, the_loop: &CountedLoop) -> Vec<EdgeId> {
    let mut edges = edges_to(function, cfg, the_loop.header());
    edges.retain(|edge| !the_loop.contains(edge.source));
    edges
}

/// How often the test lets the loop go on.
fn iterations(function: &Function, cfg: &Cfg, the_loop: &CountedLoop) -> Option<usize> {
    let test = the_loop.test;
    let limit = function.as_const(test.limit)?;
    let [only] = entries_of(function, cfg, the_loop)[..] else {
        return None;
    };
    let first =
        function.as_const(function.blocks[only.source].end.edges[only.index].args[test.counter])?;
    (0..=MAX_ITERATIONS).find(|&count| {
        let tested = i64::from((first + test.bias + test.step * count as i64) as i32);
        Bounds::new(tested, tested).decide(test.cond, Bounds::new(limit, limit)) == Some(false)
    })
}

fn pays(function: &Function, the_loop: &CountedLoop, count: usize) -> bool {
    let mut insts = the_loop
        .blocks
        .iter()
        .flat_map(|&block| &function.blocks[block].insts);
    let has_call = insts.any(|&value| function.as_call(value).is_some());
    function.blocks[the_loop.header()].weight > 0.0
        && (count <= 1 || !has_call && count * the_loop.size(function) <= MAX_SIZE)
}

/// Puts `count` copies in a row before the loop, of which only the way to its test is then left.
fn unroll(function: &mut Function, the_loop: &CountedLoop, mut entries: Vec<EdgeId>, count: usize) {
    let header = the_loop.header();
    let test = the_loop.test;
    let source = &function.blocks[entries[0].source];
    let share = source.weight * source.end.edges[entries[0].index].likelihood
        / function.blocks[header].weight;
    for &block in &the_loop.blocks {
        function.blocks[block].weight *= share;
    }
    for _ in 0..count {
        let copy = copy_loop(function, the_loop);
        take_edge(
            &mut function.blocks[copy.blocks[&test.block]].end,
            test.staying,
        );
        let blocks = the_loop.blocks.iter().map(|block| copy.blocks[block]);
        let back_edges = edges_between(function, blocks, copy.blocks[&header]);
        redirect(function, &entries, copy.blocks[&header]);
        redirect(function, &back_edges, header);
        entries = back_edges;
    }
    take_edge(&mut function.blocks[test.block].end, 1 - test.staying);
}

fn edges_between(
    function: &Function,
    sources: impl Iterator<Item = Block>,
    target: Block,
) -> Vec<EdgeId> {
    let edges_of = |source: Block| {
        (0..function.blocks[source].end.edges.len()).map(move |index| EdgeId { source, index })
    };
    sources
        .flat_map(edges_of)
        .filter(|it| function.blocks[it.source].end.edges[it.index].target == target)
        .collect()
}

fn redirect(function: &mut Function, edges: &[EdgeId], target: Block) {
    for edge in edges {
        function.blocks[edge.source].end.edges[edge.index].target = target;
    }
}
