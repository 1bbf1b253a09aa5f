//! Giving some edges their own copy of a small block.
//!
//! The values of a block that is to be copied first go through slots to reach other blocks. Copying
//! is then a local matter, and SSA construction puts in the parameters that the merging paths need.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::carriers::route_through_slots;
use super::edit::clone_block;
use super::simplify::{simplify_cfg, take_edge};
use super::ssa::build_ssa_since;
use crate::analysis::Analyses;
use crate::ir::{Block, Cfg, Effects, Function, Op, Value};

/// With less than this share of its runs left to a block, its likelihoods are not worth adjusting.
const MIN_REMAINING_SHARE: f32 = 1e-3;
/// Adjusting makes no edge less likely than this, since the weights that it rests on are estimates.
const MIN_ADJUSTED_LIKELIHOOD: f32 = 0.1;

/// An edge, by its source and its index there.
#[derive(Clone, Copy)]
pub struct EdgeId {
    pub source: Block,
    pub index: usize,
}

/// A block, and the edges that are to share one copy of it.
pub struct Duplicate {
    pub block: Block,
    pub edges: Vec<EdgeId>,
    /// The edge that the block's branch takes for them, if that is known.
    pub outcome: Option<usize>,
}

pub fn edges_to(function: &Function, cfg: &Cfg, block: Block) -> Vec<EdgeId> {
    let mut found = Vec::new();
    for same in cfg.preds(block).chunk_by(|a, b| a == b) {
        let source = same[0];
        for (index, edge) in function.blocks[source].end.edges.iter().enumerate() {
            if edge.target == block {
                found.push(EdgeId { source, index });
            }
        }
    }
    found
}

/// Whether the block has at most `limit` instructions, none of which is long.
pub fn is_cheap_to_copy(function: &Function, block: Block, limit: usize) -> bool {
    let is_long = |&value: &Value| match function.op(value) {
        // Of two checks in a row that a class is initialised, one goes.
        Op::Call(call) => function.calls[call].effects != Effects::Initializes,
        op => matches!(op, Op::Copy { .. } | Op::StackAlloc { .. }),
    };
    let insts = &function.blocks[block].insts;
    insts.len() <= limit && !insts.iter().any(is_long)
}

/// Makes those of the copies that do not get in each other's way. Says whether there were any.
pub fn duplicate_blocks(
    function: &mut Function,
    analyses: &mut Analyses,
    mut duplicates: Vec<Duplicate>,
) -> bool {
    // A block that is copied keeps its own edges as they are.
    let mut copied: SecondaryMap<Block, bool> = SecondaryMap::new();
    duplicates.retain(|duplicate| {
        let is_free = duplicate.edges.iter().all(|edge| !copied[edge.source]);
        copied[duplicate.block] |= is_free;
        is_free
    });
    if duplicates.is_empty() {
        return false;
    }
    let sources: Vec<Block> = duplicates.iter().map(|duplicate| duplicate.block).collect();
    let earlier_slots = function.slots.len();
    route_through_slots(function, &sources, |_, _| true);
    for duplicate in duplicates {
        make_copy(function, duplicate);
    }
    build_ssa_since(function, analyses, earlier_slots);
    simplify_cfg(function);
    true
}

fn make_copy(
    function: &mut Function,
    Duplicate {
        block,
        edges,
        outcome,
    }: Duplicate,
) {
    let copy = clone_block(function, block, &mut FxHashMap::default());
    let mut diverted = 0.0;
    for EdgeId { source, index } in edges {
        let source = &mut function.blocks[source];
        diverted += source.weight * source.end.edges[index].likelihood;
        source.end.edges[index].target = copy;
    }
    let total = function.blocks[block].weight;
    let remaining = total - diverted;
    function.blocks[copy].weight = diverted;
    function.blocks[block].weight = remaining.max(0.0);
    let Some(outcome) = outcome else { return };
    take_edge(&mut function.blocks[copy].end, outcome);

    // What is left to the original takes that edge less often.
    let edges = &mut function.blocks[block].end.edges;
    let before = edges[outcome].likelihood;
    if remaining > MIN_REMAINING_SHARE * total && before > 0.0 && before < 1.0 {
        let after = (total * before - diverted) / remaining;
        edges[outcome].likelihood = after.clamp(before.min(MIN_ADJUSTED_LIKELIHOOD), before);
        edges[1 - outcome].likelihood = 1.0 - edges[outcome].likelihood;
    }
}
