//! Jump threading: each edge on which a block's branch is already decided goes straight to where that
//! leads.

use super::context::Context;
use crate::ir::{Block, Cfg, Cond, Decision, Exit, Function, Value, decide};
use crate::transform::{Duplicate, EdgeId, duplicate_blocks, edges_to, is_cheap_to_copy, prune};

const MAX_THREADED_INSTS: usize = 3;
const MAX_ROUNDS: usize = 3;
/// A branch, two ways to it, and somewhere to go.
const MIN_BLOCKS: usize = 4;
/// How many blocks back the same test is looked for.
const MAX_TEST_DISTANCE: usize = 4;

pub fn run(function: &mut Function, context: &mut Context) {
    for _ in 0..MAX_ROUNDS {
        if function.layout.len() < MIN_BLOCKS {
            return;
        }
        prune(function);
        let cfg = context.cfg(function);
        let mut duplicates = Vec::new();
        for &block in cfg.order() {
            if is_candidate(function, &cfg, block) {
                duplicates.extend(decided_edges(function, &cfg, block));
            }
        }
        if !duplicate_blocks(function, context, duplicates) {
            return;
        }
    }
}

/// Copying a loop's header would give the loop a second entry.
fn is_candidate(function: &Function, cfg: &Cfg, block: Block) -> bool {
    let preds = cfg.preds(block);
    let is_header = preds
        .iter()
        .any(|&pred| cfg.position(pred) >= cfg.position(block));
    matches!(function.blocks[block].end.exit, Exit::Branch(_))
        && preds.len() > 1
        && !is_header
        && is_cheap_to_copy(function, block, MAX_THREADED_INSTS)
}

/// A copy of the block for each way that its branch is known to go.
fn decided_edges(
    function: &mut Function,
    cfg: &Cfg,
    block: Block,
) -> impl Iterator<Item = Duplicate> + use<> {
    let mut by_outcome = [0, 1].map(|outcome| Duplicate {
        block,
        edges: Vec::new(),
        outcome: Some(outcome),
    });
    for edge in edges_to(function, cfg, block) {
        if let Some(holds) = outcome_from(function, cfg, edge, block) {
            by_outcome[usize::from(!holds)].edges.push(edge);
        }
    }
    by_outcome
        .into_iter()
        .filter(|duplicate| !duplicate.edges.is_empty())
}

/// Whether the block's branch is taken when it is reached by this edge, if that is certain.
fn outcome_from(function: &mut Function, cfg: &Cfg, edge: EdgeId, block: Block) -> Option<bool> {
    let data = &function.blocks[block];
    let Exit::Branch(cond) = data.end.exit else {
        return None;
    };
    let args = &function.blocks[edge.source].end.edges[edge.index].args;
    let on_arrival = |value: Value| match data.params.iter().position(|&param| param == value) {
        Some(position) => Some(args[position]),
        None => (!data.insts.contains(&value)).then_some(value),
    };
    let x = on_arrival(data.end.args[0])?;
    let y = on_arrival(data.end.args[1])?;
    match decide(function, cond, x, y) {
        Decision::Known(holds) => Some(holds),
        Decision::Test(cond, x, y) => earlier_outcome(function, cfg, edge, cond, [x, y]),
    }
}

/// How the same test came out on the one way to this edge, if it was made.
fn earlier_outcome(
    function: &Function,
    cfg: &Cfg,
    mut edge: EdgeId,
    cond: Cond,
    operands: [Value; 2],
) -> Option<bool> {
    let is_float = function.ty(operands[0]).is_float();
    for _ in 0..MAX_TEST_DISTANCE {
        let end = &function.blocks[edge.source].end;
        if let Exit::Branch(earlier) = end.exit
            && end.args[..] == operands
        {
            let held = if edge.index == 0 {
                earlier
            } else {
                earlier.negate(is_float)
            };
            if held == cond || held == cond.negate(is_float) {
                return Some(held == cond);
            }
        }
        let &[source] = cfg.preds(edge.source) else {
            break;
        };
        let edges = &function.blocks[source].end.edges;
        let index = edges.iter().position(|it| it.target == edge.source)?;
        edge = EdgeId { source, index };
    }
    None
}
