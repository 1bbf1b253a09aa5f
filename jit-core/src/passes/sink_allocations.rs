//! Allocating an object only on the paths where it escapes.
//!
//! Each of those gets an allocation of its own, which copies the fields. The first object then never
//! escapes, and `objects` makes variables of it. No path may lead from a copy back to a use of the first
//! object, or to another copy.

use rustc_hash::FxHashSet;

use super::context::Context;
use crate::analysis::{Footprint, User, Uses};
use crate::ir::{Base, Block, Builder, Cfg, Function, Inst, InstBuilder, Location, Op, Value};
use crate::metrics::Metric;
use crate::transform::prune;
use crate::types::Ty;

/// Each copy is code, and together they must run clearly less often than the allocation did.
const MAX_COPIES: usize = 2;
const MAX_SHARE: f32 = 0.7;
const MAX_FIELDS: usize = 8;
const MAX_SEARCHED_BLOCKS: usize = 128;

struct Plan {
    object: Value,
    /// The first use in each block from which on the object is the copy.
    escapes: Vec<User>,
    /// For each of those: the uses from there on.
    later_uses: Vec<Vec<User>>,
    /// One instruction for each place in the object that is written earlier.
    writes: Vec<Op>,
}

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let objects = context.discardable_objects(function);
    if objects.is_empty() || function.layout.len() == 1 {
        return;
    }
    let cfg = context.cfg(function);
    let uses = context.uses(function);
    let plans: Vec<Plan> = objects
        .iter()
        .copied()
        .filter_map(|object| Plan::new(function, &cfg, &uses, object))
        .collect();
    for plan in plans {
        context.count(Metric::AllocationsSunk, 1);
        for (&escape, later) in plan.escapes.iter().zip(&plan.later_uses) {
            let copy = copy_before(
                &mut Builder::new(function),
                &plan,
                uses.block_of_user(escape),
                escape,
            );
            for &user in later {
                redirect(function, user, plan.object, copy);
            }
        }
    }
}

impl Plan {
    fn new(function: &Function, cfg: &Cfg, uses: &Uses, object: Value) -> Option<Plan> {
        let home = uses.block_of(object)?;
        let block_of = |user: &User| uses.block_of_user(*user);
        let is_access = |user: &User| matches!(*user, User::Inst(inst) if Footprint::default().add_user(&function.insts[inst], object));
        // Users are in the order of the code within each block.
        let mut escapes: Vec<User> = Vec::new();
        for &user in uses.of(object).iter().filter(|user| !is_access(user)) {
            if !escapes
                .iter()
                .any(|other| cfg.dominates(block_of(other), block_of(&user)))
            {
                escapes.retain(|other| !cfg.dominates(block_of(&user), block_of(other)));
                escapes.push(user);
            }
            if block_of(&user) == home || escapes.len() > MAX_COPIES {
                return None;
            }
        }
        let weight: f32 = escapes
            .iter()
            .map(|it| function.blocks[block_of(it)].weight)
            .sum();
        if escapes.is_empty() || weight >= MAX_SHARE * function.blocks[home].weight {
            return None;
        }

        let mut later_uses = vec![Vec::new(); escapes.len()];
        let mut writes = Vec::new();
        let mut footprint = Footprint::of_header(function, object);
        let mut forbidden: FxHashSet<Block> = escapes.iter().map(block_of).collect();
        let mut passed = Vec::new();
        for &user in uses.of(object) {
            passed.extend(escapes.contains(&user).then_some(user));
            let precedes = |escape: &User| {
                cfg.dominates(block_of(escape), block_of(&user))
                    && (block_of(escape) != block_of(&user) || passed.contains(escape))
            };
            match (escapes.iter().position(precedes), user) {
                (Some(index), _) => later_uses[index].push(user),
                (None, User::Inst(inst)) => {
                    footprint.add_user(&function.insts[inst], object);
                    forbidden.insert(block_of(&user));
                    writes.extend(
                        written(&function.insts[inst], object).filter(|op| !writes.contains(op)),
                    );
                }
                (None, User::Exit(_)) => unreachable!("an exit is an escape"),
            }
        }
        let is_final = |escape: &User| !reaches_any(function, block_of(escape), &forbidden, home);
        let suits = footprint.layout().is_some()
            && writes.len() <= MAX_FIELDS
            && escapes.iter().all(is_final);
        suits.then_some(Plan {
            object,
            escapes,
            later_uses,
            writes,
        })
    }
}

/// The operation, if it writes more than zeros into the object.
fn written(inst: &Inst, object: Value) -> Option<Op> {
    match inst.op {
        Op::Store(..) => Some(inst.op),
        Op::Copy { to, .. } if to.base == Base::Operand && inst.args[0] == object => Some(inst.op),
        _ => None,
    }
}

/// Whether a path leads from the end of `start` to one of the blocks, without a new object from `home`.
fn reaches_any(function: &Function, start: Block, blocks: &FxHashSet<Block>, home: Block) -> bool {
    let mut seen = FxHashSet::from_iter([home]);
    let mut pending = vec![start];
    while let Some(block) = pending.pop() {
        for edge in &function.blocks[block].end.edges {
            if seen.insert(edge.target) {
                if blocks.contains(&edge.target) || seen.len() > MAX_SEARCHED_BLOCKS {
                    return true;
                }
                pending.push(edge.target);
            }
        }
    }
    false
}

fn copy_before(builder: &mut Builder, plan: &Plan, block: Block, escape: User) -> Value {
    let insts = builder.reopen(block);
    let position = insts
        .iter()
        .position(|&it| User::Inst(it) == escape)
        .unwrap_or(insts.len());
    builder.function.blocks[block]
        .insts
        .extend(&insts[..position]);

    let allocation = builder.function.arg(plan.object, 0);
    let call = builder
        .function
        .as_call(allocation)
        .expect("an object comes from a call")
        .clone();
    let call = builder.function.calls.push(call);
    let args = builder.function.insts[allocation].args.clone();
    builder.take_il_of(allocation);
    let allocation = builder.emit(Op::Call(call), Ty::Void, &args);
    let copy = builder.emit(Op::Result(0), Ty::Ref, &[allocation]);
    let field = |object, offset| Location {
        offset,
        ..Location::known(object)
    };
    for &write in &plan.writes {
        match write {
            Op::Store(access, _) => {
                let [from, to] = [plan.object, copy]
                    .map(|it| field(it, access.place.offset).within(access.memory));
                let value = builder.load(from, access.ty);
                builder.store(to, access.ty, value);
            }
            Op::Copy { to, size, .. } => {
                _ = builder.copy_bytes(
                    field(copy, to.offset),
                    field(plan.object, to.offset),
                    size,
                    false,
                )
            }
            _ => unreachable!("only these write"),
        }
    }
    builder.function.blocks[block]
        .insts
        .extend(&insts[position..]);
    copy
}

fn redirect(function: &mut Function, user: User, from: Value, to: Value) {
    let replace = |operand: &mut Value| {
        if *operand == from {
            *operand = to;
        }
    };
    match user {
        User::Inst(inst) => function.insts[inst].args.iter_mut().for_each(replace),
        User::Exit(block) => function.blocks[block].end.operands_mut().for_each(replace),
    }
}
