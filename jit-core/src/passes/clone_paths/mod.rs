//! Giving a new object that meets others in a variable its own copy of the loop that uses it.
//!
//! The enumerator of a `foreach` through an interface is new, or a shared empty one, or whatever a wrong
//! guess at the collection's class gives. In a copy of all the code in which the variable is live, with its
//! `try` and `finally`, it is the new object and nothing else. That becomes a slot, which promotion splits,
//! and the tests of its class fold. The original code is left to the other objects.

mod paths;

use rustc_hash::FxHashSet;

use self::paths::{Paths, stores_into};
use super::context::Context;
use crate::analysis::{Escapes, Trail, User, Uses, is_class_load};
use crate::ir::{Block, Builder, Cfg, Function, InstBuilder, Op, Value};
use crate::metrics::Metric;
use crate::transform::{
    EdgeId, Replacements, Subgraph, SubgraphCopy, allocate_in_frame, build_ssa_since, prune,
    route_values_through_slots, simplify_cfg,
};
use crate::types::{Roots, Ty};

/// The most instructions in all the copies that one run makes, and the most objects that it looks at.
const BUDGET: usize = 600;
const MAX_ATTEMPTS: usize = 6;
/// The object must be what this share of the code's runs are for.
const MIN_SHARE: f32 = 0.15;
/// The other objects keep this share, since a weight of 0 would mean that they never come.
const MIN_REMAINING_SHARE: f32 = 1e-3;
/// How much more often than the allocation some access must run.
const MIN_REPEATS: f32 = 2.0;
/// Code that runs less often for each call of the method is not worth its copy.
const MIN_ACCESS_WEIGHT: f32 = 1.0;

struct Plan {
    trail: Trail,
    /// The block that allocates.
    home: Block,
    paths: Paths,
    subgraph: Subgraph,
    /// The instructions that will be there twice.
    cost: usize,
    /// Of the runs of that code, those with the object.
    share: f32,
    size: u32,
    roots: Option<Roots>,
}

/// What a run may still spend.
struct Budget {
    insts: usize,
    attempts: usize,
}

pub fn run(function: &mut Function, context: &mut Context) {
    let mut budget = Budget {
        insts: BUDGET,
        attempts: MAX_ATTEMPTS,
    };
    while let Some(plan) = first_plan(function, context, &mut budget) {
        budget.insts -= plan.cost;
        plan.carry_out(function, context);
        context.count(Metric::PathsCloned, 1);
        context.count(Metric::ObjectsInFrame, 1);
        context.repeat_early_passes();
    }
}

/// An outer loop's enumerator comes first, so that an inner loop is not copied once more for its rare cases.
fn first_plan(function: &mut Function, context: &mut Context, budget: &mut Budget) -> Option<Plan> {
    prune(function);
    let objects = context.discardable_objects(function);
    if objects.is_empty() {
        return None;
    }
    let cfg = context.cfg(function);
    if !cfg.has_cycles() {
        return None;
    }
    let uses = context.uses(function);
    let is_put_in_variable = |object: &Value| {
        uses.of(*object).iter().any(|user| match *user {
            User::Exit(block) => !function.blocks[block].end.edges.is_empty(),
            User::Inst(inst) => {
                matches!(function.op(inst), Op::Store(access, _) if access.place.slot().is_some())
            }
        })
    };
    let mut objects: Vec<Value> = objects.iter().copied().filter(is_put_in_variable).collect();
    if objects.is_empty() {
        return None;
    }
    objects.sort_by_key(|&object| uses.block_of(object).map(|block| cfg.position(block)));
    let escapes = Escapes::new(function, &cfg, &uses, &context.exposed_slots(function));
    let trails = objects.into_iter().filter_map(|it| escapes.trail(it));
    for trail in trails.filter(|trail| is_promising(function, &uses, trail)) {
        budget.attempts = budget.attempts.checked_sub(1)?;
        if let Some(plan) = Plan::new(function, &cfg, &uses, trail)
            && plan.cost <= budget.insts
        {
            return Some(plan);
        }
    }
    None
}

/// Whether the object's fields could be values, and a loop uses them.
fn is_promising(function: &Function, uses: &Uses, trail: &Trail) -> bool {
    let weight_of = |value| {
        uses.block_of(value)
            .map_or(0.0, |it| function.blocks[it].weight)
    };
    let allocations = weight_of(trail.object());
    let needed = MIN_ACCESS_WEIGHT.max(MIN_REPEATS * allocations);
    trail.receiving_calls.is_empty()
        && !trail.is_indexed
        && matches!(function.op(class_of(function, trail)), Op::Address(_))
        && allocations > 0.0
        && trail.accesses.iter().any(|&it| weight_of(it) >= needed)
}

fn class_of(function: &Function, trail: &Trail) -> Value {
    function.arg(function.arg(trail.object(), 0), 0)
}

impl Plan {
    fn new(function: &Function, cfg: &Cfg, uses: &Uses, trail: Trail) -> Option<Plan> {
        let home = uses.block_of(trail.object())?;
        let (size, roots) = trail.footprint.layout()?;
        let paths = Paths::new(function, cfg, uses, &trail)?;
        let subgraph = Subgraph::around(function, cfg.order(), &paths.with_object);
        // One slot serves all runs of the allocation, so no variable may hold the last object at the next.
        if subgraph.blocks.contains(&home) {
            return None;
        }
        let is_shared = |block: &Block| paths.with_others.contains(block);
        let shared: FxHashSet<Block> = subgraph.blocks.iter().copied().filter(is_shared).collect();
        let length_of = |&block: &Block| function.blocks[block].insts.len() + 1;
        let with_object: f32 = paths.entries.iter().map(|&it| flow(function, it)).sum();
        let share = (with_object / flow_into(function, &shared)).min(1.0);
        (share >= MIN_SHARE).then_some(Plan {
            cost: shared.iter().map(length_of).sum(),
            trail,
            home,
            paths,
            subgraph,
            share,
            size,
            roots,
        })
    }

    fn carry_out(self, function: &mut Function, context: &mut Context) {
        let address = self.put_in_frame(function);
        let earlier_slots = function.slots.len();
        let is_routed = |value| !self.trail.contains(value);
        route_values_through_slots(function, &self.subgraph.blocks, is_routed, |_, _| true);
        let copy = self.subgraph.copy(function);
        self.connect(function, &copy);
        self.replace_variables(function, &copy, address);
        build_ssa_since(function, context, earlier_slots);
        simplify_cfg(function);
    }

    /// Gives the address of the slot that stands for the object.
    fn put_in_frame(&self, function: &mut Function) -> Value {
        let object = self.trail.object();
        let builder = &mut Builder::new(function);
        let mut address = None;
        for value in builder.reopen(self.home) {
            if value == object {
                address = Some(allocate_in_frame(
                    builder,
                    object,
                    self.size,
                    self.roots.clone(),
                ));
            } else {
                builder.keep(value);
            }
        }
        address.expect("the object is in its block")
    }

    /// Leads the edges on which the variables change between the two versions, and shares out the weights.
    fn connect(&self, function: &mut Function, copy: &SubgraphCopy) {
        for exit in &self.paths.exits {
            let original = function.blocks[exit.source].end.edges[exit.index].target;
            function.blocks[copy.blocks[&exit.source]].end.edges[exit.index].target = original;
        }
        for entry in &self.paths.entries {
            let edge = &mut function.blocks[entry.source].end.edges[entry.index];
            edge.target = copy.blocks[&edge.target];
        }
        for block in &self.subgraph.blocks {
            if self.paths.with_others.contains(block) {
                function.blocks[copy.blocks[block]].weight *= self.share;
                function.blocks[*block].weight *= (1.0 - self.share).max(MIN_REMAINING_SHARE);
            }
        }
    }

    /// The address stands for the object everywhere, and in the copy for its variables.
    fn replace_variables(&self, function: &mut Function, copy: &SubgraphCopy, address: Value) {
        let class = class_of(function, &self.trail);
        let pointers = self.trail.pointers.iter();
        let copies = pointers.filter_map(|(pointer, _)| copy.values.get(pointer).copied());
        let known: FxHashSet<Value> = copies.chain([self.trail.object()]).collect();
        let mut replacements = Replacements::default();
        let null = function.constant(Ty::Ref, 0);
        for index in 0..function.layout.len() {
            let block = function.layout[index];
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            insts.retain(|&value| {
                let inst = &function.insts[value];
                let is_on_object = inst.args.first().is_some_and(|it| known.contains(it));
                if is_on_object && is_class_load(inst.op) {
                    replacements.insert(value, class);
                    return false;
                }
                !(known.contains(&value) || is_on_object && stores_into(inst.op, &self.trail.slots))
            });
            function.blocks[block].insts = insts;
            // The parameters that it was passed to are no longer used.
            let edges = function.blocks[block].end.edges.iter_mut();
            for arg in edges.flat_map(|edge| &mut edge.args) {
                if known.contains(arg) {
                    *arg = null;
                }
            }
        }
        for &pointer in &known {
            replacements.insert(pointer, address);
        }
        replacements.apply(function);
    }
}

/// How often the edge is taken.
fn flow(function: &Function, edge: EdgeId) -> f32 {
    let source = &function.blocks[edge.source];
    source.weight * source.end.edges[edge.index].likelihood
}

/// How often control comes into these blocks from others.
fn flow_into(function: &Function, blocks: &FxHashSet<Block>) -> f32 {
    let mut total = 0.0;
    for &source in function.layout.iter().filter(|it| !blocks.contains(it)) {
        for (index, edge) in function.blocks[source].end.edges.iter().enumerate() {
            if blocks.contains(&edge.target) {
                total += flow(function, EdgeId { source, index });
            }
        }
    }
    total
}
