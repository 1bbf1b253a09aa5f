//! Giving an edge its own copy of a small block: to thread jumps, and to invert loops.
//!
//! The values of a block that is to be copied first go through slots to reach other blocks. Copying
//! is then a local matter, and the SSA pass puts in the parameters that the merging paths need.

use std::collections::hash_map::Entry;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::edit::{clone_block, for_each_operand, forget_guards};
use super::simplify::take_edge;
use super::weights::loops;
use super::{simplify, ssa};
use crate::build::slot_access;
use crate::compilation::Compilation;
use crate::fold::{Decision, decide};
use crate::ir::*;

const MAX_THREADED_INSTS: usize = 3;
const MAX_INVERTED_INSTS: usize = 10;
const MAX_THREADING_ROUNDS: usize = 3;

/// A block, and the edges that are to share one copy of it; with the way that its branch goes for
/// them, if known.
struct Copy {
    block: Block,
    edges: Vec<(Block, usize)>,
    outcome: Option<usize>,
}

fn edges_to<'f>(
    function: &'f Function,
    graph: &'f Graph,
    block: Block,
) -> impl Iterator<Item = (Block, usize)> + 'f {
    graph
        .preds(block)
        .chunk_by(|a, b| a == b)
        .flat_map(move |same| {
            let edges = function.blocks[same[0]].end.edges.iter().enumerate();
            edges
                .filter(move |(_, edge)| edge.target == block)
                .map(move |(index, _)| (same[0], index))
        })
}

fn is_cheap(function: &Function, block: Block, limit: usize) -> bool {
    let insts = &function.blocks[block].insts;
    insts.len() <= limit
        && insts.iter().all(|&value| {
            !matches!(
                function.op(value),
                Op::Call(_) | Op::Copy { .. } | Op::StackAlloc { .. }
            )
        })
}

/// Sends each edge on which a block's branch is already decided straight to where that leads.
pub fn thread_jumps(c: &mut Compilation) {
    for _ in 0..MAX_THREADING_ROUNDS {
        if c.function.layout.len() < 4 {
            return;
        }
        super::prune::prune(&mut c.function);
        let graph = Graph::new(&c.function);
        let mut copies = Vec::new();
        for &block in &graph.order {
            let function = &mut c.function;
            let is_header = graph
                .preds(block)
                .iter()
                .any(|&pred| graph.position(pred) >= graph.position(block));
            if !matches!(function.blocks[block].end.exit, Exit::Branch(_))
                || graph.preds(block).len() < 2
                || is_header
                || !is_cheap(function, block, MAX_THREADED_INSTS)
            {
                continue;
            }
            let mut by_outcome = [Vec::new(), Vec::new()];
            for edge in edges_to(function, &graph, block).collect::<Vec<_>>() {
                if let Some(holds) = outcome_from(function, &graph, edge, block) {
                    by_outcome[usize::from(!holds)].push(edge);
                }
            }
            let decided = by_outcome
                .into_iter()
                .enumerate()
                .filter(|(_, edges)| !edges.is_empty());
            copies.extend(decided.map(|(outcome, edges)| Copy {
                block,
                edges,
                outcome: Some(outcome),
            }));
        }
        if !make_copies(c, copies) {
            return;
        }
    }
}

/// Whether the block's branch is taken when it is reached by this edge, if that is certain.
fn outcome_from(
    function: &mut Function,
    graph: &Graph,
    (pred, index): (Block, usize),
    block: Block,
) -> Option<bool> {
    let data = &function.blocks[block];
    let Exit::Branch(cond) = data.end.exit else {
        return None;
    };
    let passed = |value: Value| match data.params.iter().position(|&param| param == value) {
        Some(position) => Some(function.blocks[pred].end.edges[index].args[position]),
        None => (!data.insts.contains(&value)).then_some(value),
    };
    let (x, y) = (passed(data.end.args[0])?, passed(data.end.args[1])?);
    let (cond, x, y) = match decide(function, cond, x, y) {
        Decision::Known(holds) => return Some(holds),
        Decision::Test(cond, x, y) => (cond, x, y),
    };
    // The same test may have been made on the way.
    let (mut from, mut edge) = (pred, index);
    for _ in 0..4 {
        let end = &function.blocks[from].end;
        if let (Exit::Branch(earlier), true) = (end.exit, end.args[..] == [x, y]) {
            let float = function.ty(x).is_float();
            let held = if edge == 0 {
                earlier
            } else {
                earlier.negate(float)
            };
            if held == cond || held == cond.negate(float) {
                return Some(held == cond);
            }
        }
        let &[before] = graph.preds(from) else { break };
        (edge, from) = (
            function.blocks[before]
                .end
                .edges
                .iter()
                .position(|it| it.target == from)?,
            before,
        );
    }
    None
}

/// Turns `while (test) body` into `if (test) do body while (test)`: one branch for each iteration,
/// and a body that runs at least once, out of which instructions can be hoisted.
pub fn invert_loops(c: &mut Compilation) {
    let Some(loops) = loops(&mut c.function) else {
        return;
    };
    let (function, graph) = (&c.function, Graph::new(&c.function));
    let mut copies = Vec::new();
    for blocks in loops {
        let header = blocks[0];
        let leaves = |block: Block| {
            matches!(function.blocks[block].end.exit, Exit::Branch(_))
                && function.blocks[block]
                    .end
                    .edges
                    .iter()
                    .any(|edge| !blocks.contains(&edge.target) && edge.likelihood > 0.0)
        };
        let tests_at_bottom = graph
            .preds(header)
            .iter()
            .any(|&pred| graph.dominates(header, pred) && leaves(pred));
        if leaves(header)
            && !tests_at_bottom
            && function.blocks[header].weight > 0.0
            && is_cheap(function, header, MAX_INVERTED_INSTS)
        {
            let edges = edges_to(function, &graph, header)
                .filter(|edge| !graph.dominates(header, edge.0))
                .collect();
            copies.push(Copy {
                block: header,
                edges,
                outcome: None,
            });
        }
    }
    make_copies(c, copies);
}

/// Says whether there were any.
fn make_copies(c: &mut Compilation, mut copies: Vec<Copy>) -> bool {
    // A block that is copied keeps its own edges as they are.
    let mut copied: SecondaryMap<Block, bool> = SecondaryMap::new();
    copies.retain(|copy| {
        let is_free = copy.edges.iter().all(|edge| !copied[edge.0]);
        copied[copy.block] |= is_free;
        is_free
    });
    if copies.is_empty() {
        return false;
    }
    route_through_slots(c, &copied);
    for Copy {
        block,
        edges,
        outcome,
    } in copies
    {
        let copy = clone_block(c, block, &mut FxHashMap::default());
        let function = &mut c.function;
        let mut weight = 0.0;
        for &(pred, index) in &edges {
            weight +=
                function.blocks[pred].weight * function.blocks[pred].end.edges[index].likelihood;
            function.blocks[pred].end.edges[index].target = copy;
        }
        let before = function.blocks[block].weight;
        (function.blocks[copy].weight, function.blocks[block].weight) =
            (weight, (before - weight).max(0.0));
        if let Some(outcome) = outcome {
            take_edge(&mut function.blocks[copy].end, outcome);
            // What is left to the original takes that edge less often.
            let edges = &mut function.blocks[block].end.edges;
            let likelihood = edges[outcome].likelihood;
            if before - weight > 1e-3 * before && likelihood > 0.0 && likelihood < 1.0 {
                edges[outcome].likelihood = ((before * likelihood - weight) / (before - weight))
                    .clamp(likelihood.min(0.1), likelihood);
                edges[1 - outcome].likelihood = 1.0 - edges[outcome].likelihood;
            }
        }
    }
    ssa::run(c);
    simplify::run(c);
    true
}

/// Makes the values of the marked blocks reach other blocks only through slots.
fn route_through_slots(c: &mut Compilation, marked: &SecondaryMap<Block, bool>) {
    let mut homes: FxHashMap<Value, (Block, Option<Slot>)> = FxHashMap::default();
    for (block, _) in marked.iter().filter(|it| *it.1) {
        let data = &c.function.blocks[block];
        homes.extend(
            data.params
                .iter()
                .chain(&data.insts)
                .map(|&value| (value, (block, None))),
        );
    }
    forget_guards(&mut c.function, |check| homes.contains_key(&check));
    for index in 0..c.function.layout.len() {
        let block = c.function.layout[index];
        let (mut loads, mut reloaded) = (Vec::new(), FxHashMap::default());
        let mut foreign = Vec::new();
        for_each_operand(&c.function, block, |operand| {
            foreign.extend(
                homes
                    .get(&operand)
                    .filter(|home| home.0 != block)
                    .map(|_| operand),
            );
        });
        for value in foreign {
            let Entry::Vacant(entry) = reloaded.entry(value) else {
                continue;
            };
            let (ty, (home, slot)) = (
                c.ty(value),
                homes.get_mut(&value).expect("it was found there"),
            );
            let whole = |slot| slot_access(slot, 0, MemTy::of(ty));
            let slot = *slot.get_or_insert_with(|| {
                let slot = c.add_scalar_slot(ty);
                c.function.append(
                    *home,
                    Op::Store(whole(slot), Barrier::None),
                    Ty::Void,
                    &[value],
                    NO_IL,
                );
                slot
            });
            loads.push(*entry.insert(c.function.create(Op::Load(whole(slot)), ty, &[], NO_IL)));
        }
        if loads.is_empty() {
            continue;
        }
        let data = &mut c.function.blocks[block];
        let reload = |operand: &mut Value| *operand = *reloaded.get(operand).unwrap_or(operand);
        data.insts
            .iter()
            .for_each(|&inst| c.function.insts[inst].args.iter_mut().for_each(reload));
        data.end.operands_mut().for_each(reload);
        data.insts.splice(..0, loads);
    }
}
