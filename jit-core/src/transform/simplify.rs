//! Tidying the graph: decided branches, empty blocks, straight lines of blocks, and parameters with
//! one value.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::edit::{Replacements, retain_params};
use super::prune::prune;
use crate::ir::{
    Block, Decision, Edge, Exit, Function, Op, Terminator, Value, args_of, decide, full_map,
};

pub fn simplify_cfg(function: &mut Function) {
    if function.layout.len() == 1 {
        return;
    }
    prune(function);
    loop {
        let mut changed = remove_trivial_params(function);
        for index in 0..function.layout.len() {
            let block = function.layout[index];
            skip_empty_targets(function, block);
            changed |= fold_exit(function, block);
        }
        prune(function);
        if !changed {
            break;
        }
    }
    merge_lines(function);
}

/// Makes the block always take the edge of this index.
pub fn take_edge(end: &mut Terminator, index: usize) {
    let edge = Edge {
        likelihood: 1.0,
        ..end.edges.swap_remove(index)
    };
    end.exit = Exit::Jump;
    end.args = Default::default();
    end.edges = [edge].into_iter().collect();
}

/// Says whether an edge went away.
pub fn fold_exit(function: &mut Function, block: Block) -> bool {
    let end = &function.blocks[block].end;
    let taken = match end.exit {
        _ if end.edges.len() < 2 => return false,
        _ if end
            .edges
            .iter()
            .all(|edge| edge.target == end.edges[0].target && edge.args == end.edges[0].args) =>
        {
            Some(0)
        }
        Exit::Switch => function
            .as_const(end.args[0])
            .map(|index| (index as u32 as usize).min(end.edges.len() - 1)),
        Exit::Branch(cond) => {
            let x = end.args[0];
            let y = end.args[1];
            match decide(function, cond, x, y) {
                Decision::Known(holds) => Some(usize::from(!holds)),
                Decision::Test(same, first, second) if (same, first, second) == (cond, x, y) => {
                    None
                }
                Decision::Test(cond, x, y) => {
                    let end = &mut function.blocks[block].end;
                    end.exit = Exit::Branch(cond);
                    end.args[0] = x;
                    end.args[1] = y;
                    None
                }
            }
        }
        _ => None,
    };
    if let Some(index) = taken {
        take_edge(&mut function.blocks[block].end, index);
    }
    taken.is_some()
}

fn skip_empty_targets(function: &mut Function, block: Block) {
    /// Also ends the walk round a loop of empty blocks.
    const MAX_STEPS: usize = 8;
    for index in 0..function.blocks[block].end.edges.len() {
        for _ in 0..MAX_STEPS {
            let empty = &function.blocks[function.blocks[block].end.edges[index].target];
            if !empty.insts.is_empty() {
                break;
            }
            let [onward] = &empty.end.edges[..] else {
                break;
            };
            // A `try` keeps at least one block, and parameters may have uses further on.
            let is_dispensable = [block, onward.target]
                .iter()
                .any(|&other| function.blocks[other].region == empty.region);
            if !empty.params.is_empty() || !is_dispensable {
                break;
            }
            let target = onward.target;
            let args = args_of(&onward.args);
            let edge = &mut function.blocks[block].end.edges[index];
            edge.target = target;
            edge.args = args;
        }
    }
}

/// One argument of one edge. Each list ends with [`NO_PASSING`].
struct Passing {
    arg: Value,
    /// The position of the one before it that has the same parameter.
    same_param: u32,
}

const NO_PASSING: u32 = u32::MAX;

/// The arguments of all edges, listed by parameter.
struct Passings {
    all: Vec<Passing>,
    /// By parameter.
    last: Vec<u32>,
    params: Vec<Value>,
}

impl Passings {
    fn of(function: &Function) -> Passings {
        let mut passings = Passings {
            all: Vec::with_capacity(function.layout.len()),
            last: vec![NO_PASSING; function.insts.len()],
            params: Vec::with_capacity(function.layout.len()),
        };
        for &block in &function.layout {
            let data = &function.blocks[block];
            passings.params.extend_from_slice(&data.params);
            for edge in data.end.edges.iter().filter(|edge| !edge.args.is_empty()) {
                for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    let position = passings.all.len() as u32;
                    let same_param = std::mem::replace(&mut passings.last[param.index()], position);
                    passings.all.push(Passing { arg, same_param });
                }
            }
        }
        passings
    }

    fn arguments(&self, param: Value) -> impl Iterator<Item = Value> {
        let at = |position: u32| self.all.get(position as usize);
        std::iter::successors(at(self.last[param.index()]), move |it| at(it.same_param))
            .map(|it| it.arg)
    }
}

/// Replaces each parameter that only ever gets one value, or itself. Says whether there were any.
fn remove_trivial_params(function: &mut Function) -> bool {
    let has_params = |&block: &Block| !function.blocks[block].params.is_empty();
    if !function.layout.iter().any(has_params) {
        return false;
    }
    let mut passings = Passings::of(function);
    let mut pending = std::mem::take(&mut passings.params);
    let is_trivial = |&param: &Value| {
        let mut others = passings.arguments(param).filter(|&arg| arg != param);
        others
            .next()
            .is_some_and(|first| others.all(|arg| arg == first))
    };
    if !pending.iter().any(is_trivial) {
        return false;
    }
    pending.reverse();
    // A parameter with two arguments that differ needs another look only once one of them is replaced.
    let mut waiting_for: FxHashMap<Value, SmallVec<[Value; 2]>> = FxHashMap::default();
    let mut replacements = Replacements::of(function);
    let mut any = false;
    while let Some(param) = pending.pop() {
        if replacements.is_replaced(param) {
            continue;
        }
        let args = passings
            .arguments(param)
            .map(|arg| replacements.resolve_and_shorten(arg));
        let mut others = args.filter(|&arg| arg != param);
        let Some(first) = others.next() else { continue };
        let second = others.find(|&arg| arg != first);
        if second.is_none() && can_stand_for(function, first, param) {
            replacements.insert(param, first);
            pending.extend(waiting_for.remove(&param).into_iter().flatten());
            any = true;
            continue;
        }
        for arg in [first].into_iter().chain(second) {
            if matches!(function.op(arg), Op::Param) {
                waiting_for.entry(arg).or_default().push(param);
            }
        }
    }
    if any {
        retain_params(function, |param| !replacements.is_replaced(param));
        replacements.apply(function);
    }
    any
}

/// An `I64` that is passed to a `Byref` parameter starts being tracked there, unless it is a
/// constant.
pub fn can_stand_for(function: &Function, value: Value, param: Value) -> bool {
    function.ty(value) == function.ty(param) || function.op(value).is_floating()
}

fn merge_lines(function: &mut Function) {
    let mut arrivals: SecondaryMap<Block, u32> = full_map(function.blocks.len());
    for &block in &function.layout {
        for edge in function.blocks[block].end.edges.iter() {
            arrivals[edge.target] += 1;
        }
    }
    let mut merged: SecondaryMap<Block, bool> = full_map(function.blocks.len());
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        while let (false, [Edge { target, .. }]) =
            (merged[block], &function.blocks[block].end.edges[..])
        {
            let next = &function.blocks[*target];
            let target = *target;
            if arrivals[target] != 1
                || target == block
                || !next.params.is_empty()
                || next.region != function.blocks[block].region
            {
                break;
            }
            merged[target] = true;
            let insts = std::mem::take(&mut function.blocks[target].insts);
            let end = function.take_terminator(target);
            debug_assert!(
                insts
                    .iter()
                    .all(|&value| !matches!(function.op(value), Op::Incoming(_)))
            );
            function.blocks[block].insts.extend(insts);
            function.blocks[block].end = end;
        }
    }
    if merged.values().any(|&is_merged| is_merged) {
        function.layout.retain(|&block| !merged[block]);
    }
    function.note_pruned();
}
