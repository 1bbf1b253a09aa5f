//! Giving some edges their own copy of a small block.
//!
//! The values of a block that is to be copied first go through slots to reach other blocks. Copying
//! is then a local matter, and SSA construction puts in the parameters that the merging paths need.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::edit::{clone_block, for_each_operand, forget_guards};
use super::simplify::{simplify_cfg, take_edge};
use super::ssa::build_ssa;
use crate::analysis::Analyses;
use crate::ir::{Access, Barrier, Block, Builder, Cfg, Function, InstBuilder, NO_IL, Op, Value};
use crate::types::{MemTy, Ty};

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
    let is_long = |&value: &Value| {
        matches!(
            function.op(value),
            Op::Call(_) | Op::Copy { .. } | Op::StackAlloc { .. }
        )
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
    route_through_slots(function, &copied);
    for duplicate in duplicates {
        make_copy(function, duplicate);
    }
    build_ssa(function, analyses);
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

/// Makes the values of the marked blocks reach other blocks only through slots.
fn route_through_slots(function: &mut Function, marked: &SecondaryMap<Block, bool>) {
    let mut defined_in: FxHashMap<Value, Block> = FxHashMap::default();
    for (block, _) in marked.iter().filter(|&(_, &is_marked)| is_marked) {
        defined_in.extend(function.blocks[block].values().map(|value| (value, block)));
    }
    forget_guards(function, |check| defined_in.contains_key(&check));
    let mut carriers: FxHashMap<Value, Access> = FxHashMap::default();
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let mut foreign = Vec::new();
        for_each_operand(function, block, |operand| {
            if defined_in.get(&operand).is_some_and(|&home| home != block) {
                foreign.push(operand);
            }
        });
        let mut loads = Vec::new();
        let mut reloaded = FxHashMap::default();
        for value in foreign {
            reloaded.entry(value).or_insert_with(|| {
                let carrier = *carriers
                    .entry(value)
                    .or_insert_with(|| store_in_new_slot(function, value, defined_in[&value]));
                let load = function.create(Op::Load(carrier), function.ty(value), &[], NO_IL);
                loads.push(load);
                load
            });
        }
        if loads.is_empty() {
            continue;
        }
        let data = &mut function.blocks[block];
        let reload = |operand: &mut Value| *operand = *reloaded.get(operand).unwrap_or(operand);
        for &inst in &data.insts {
            function.insts[inst].args.iter_mut().for_each(reload);
        }
        data.end.operands_mut().for_each(reload);
        data.insts.splice(..0, loads);
    }
}

/// Stores the value at the end of the block.
fn store_in_new_slot(function: &mut Function, value: Value, block: Block) -> Access {
    let ty = function.ty(value);
    let slot = Builder::new(function).add_scalar_slot(ty);
    let access = Access::of_slot(slot, 0, MemTy::of(ty));
    function.append(
        block,
        Op::Store(access, Barrier::None),
        Ty::Void,
        &[value],
        NO_IL,
    );
    access
}
