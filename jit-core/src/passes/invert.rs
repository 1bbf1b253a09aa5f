//! Loop inversion: `while (test) body` becomes `if (test) do body while (test)`.
//!
//! That leaves one branch for each iteration, and a body that runs at least once, out of which
//! instructions can be hoisted.

use super::context::Context;
use crate::analysis::Loop;
use crate::ir::{Block, Cfg, Edge, Exit, Function};
use crate::transform::{Duplicate, duplicate_blocks, edges_to, is_cheap_to_copy, prune};

const MAX_HEADER_INSTS: usize = 10;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let forest = context.loops(function);
    if forest.inner_first().is_empty() {
        return;
    }
    let cfg = context.cfg(function);
    let mut duplicates = Vec::new();
    for the_loop in forest
        .inner_first()
        .iter()
        .filter(|it| pays(function, &cfg, it))
    {
        let header = the_loop.header();
        let mut edges = edges_to(function, &cfg, header);
        edges.retain(|edge| !cfg.is_back_edge(edge.source, header));
        duplicates.push(Duplicate {
            block: header,
            edges,
            outcome: None,
        });
    }
    duplicate_blocks(function, context, duplicates);
}

fn pays(function: &Function, cfg: &Cfg, the_loop: &Loop) -> bool {
    let header = the_loop.header();
    let is_exit = |edge: &Edge| !the_loop.blocks().contains(&edge.target) && edge.likelihood > 0.0;
    let may_leave = |block: Block| {
        let end = &function.blocks[block].end;
        matches!(end.exit, Exit::Branch(_)) && end.edges.iter().any(is_exit)
    };
    let mut latches = cfg
        .preds(header)
        .iter()
        .filter(|&&pred| cfg.is_back_edge(pred, header));
    let tests_at_bottom = latches.any(|&latch| may_leave(latch));
    may_leave(header)
        && !tests_at_bottom
        && function.blocks[header].weight > 0.0
        && is_cheap_to_copy(function, header, MAX_HEADER_INSTS)
}
