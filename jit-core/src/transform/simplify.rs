//! Tidying the graph: decided branches, empty blocks, straight lines of blocks, and parameters with
//! one value.

use cranelift_entity::SecondaryMap;

use super::edit::{Replacements, retain_params};
use super::prune::prune;
use crate::ir::{Block, Decision, Edge, Exit, Function, Op, Terminator, Value, decide};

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
            let [onward] = &empty.end.edges[..] else {
                break;
            };
            // A `try` keeps at least one block, and parameters may have uses further on.
            let is_dispensable = [block, onward.target]
                .iter()
                .any(|&other| function.blocks[other].region == empty.region);
            if !empty.insts.is_empty() || !empty.params.is_empty() || !is_dispensable {
                break;
            }
            let target = onward.target;
            let args = onward.args.clone();
            let edge = &mut function.blocks[block].end.edges[index];
            edge.target = target;
            edge.args = args;
        }
    }
}

/// Says whether there were any.
fn remove_trivial_params(function: &mut Function) -> bool {
    #[derive(Clone, Copy, Default, PartialEq)]
    enum Seen {
        #[default]
        Nothing,
        One(Value),
        Several,
    }
    let mut replacements = Replacements::default();
    let mut any = false;
    loop {
        let mut seen: SecondaryMap<Value, Seen> = SecondaryMap::new();
        let mut candidates = Vec::new();
        for edge in function
            .layout
            .iter()
            .flat_map(|&block| &function.blocks[block].end.edges)
        {
            for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                let arg = replacements.resolve(arg);
                seen[param] = match seen[param] {
                    unchanged if arg == param || unchanged == Seen::One(arg) => unchanged,
                    Seen::Nothing => {
                        candidates.push(param);
                        Seen::One(arg)
                    }
                    _ => Seen::Several,
                };
            }
        }
        let mut found = false;
        for param in candidates {
            if let Seen::One(only) = seen[param]
                && replacements.resolve(param) == param
                && replacements.resolve(only) != param
                && can_stand_for(function, only, param)
            {
                replacements.insert(param, only);
                found = true;
            }
        }
        any |= found;
        if !found {
            break;
        }
    }
    if any {
        retain_params(function, |param| replacements.resolve(param) == param);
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
    let mut arrivals: SecondaryMap<Block, u32> = SecondaryMap::new();
    for edge in function
        .layout
        .iter()
        .flat_map(|&block| &function.blocks[block].end.edges)
    {
        arrivals[edge.target] += 1;
    }
    let mut merged: SecondaryMap<Block, bool> = SecondaryMap::new();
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
    function.layout.retain(|&block| !merged[block]);
}
