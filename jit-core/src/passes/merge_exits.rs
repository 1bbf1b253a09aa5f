//! Making one of the ways that do nothing but return the same values, or pass the same constants to a
//! block. Source code has many, such as `return false`.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::context::Context;
use crate::ir::{Args, Block, Exit, Function, Terminator};
use crate::transform::prune;

pub fn run(function: &mut Function, _: &mut Context) {
    if function.layout.len() > 2 {
        merge_returns(function);
        merge_edges(function);
    }
}

fn merge_returns(function: &mut Function) {
    let mut first_with: FxHashMap<&Args, Block> = FxHashMap::default();
    let mut stand_ins: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let mut is_any_merged = false;
    let entries = function.entries();
    for &block in &function.layout {
        let data = &function.blocks[block];
        let only_returns = data.end.exit == Exit::Return && data.values().next().is_none();
        if only_returns && !entries.contains(&block) {
            let first = *first_with.entry(&data.end.args).or_insert(block);
            stand_ins[block] = Some(first);
            is_any_merged |= first != block;
        }
    }
    if is_any_merged {
        for &block in &function.layout {
            for edge in &mut function.blocks[block].end.edges {
                edge.target = stand_ins[edge.target].unwrap_or(edge.target);
            }
        }
        prune(function);
    }
}

/// The back end gives each edge of a branch its own block to make the arguments in.
fn merge_edges(function: &mut Function) {
    let mut edges: Vec<(Block, Args, Block, usize)> = Vec::new();
    for &block in &function.layout {
        let data = &function.blocks[block];
        for (index, edge) in data.end.edges.iter().enumerate() {
            let passes_constants = !edge.args.is_empty()
                && edge.args.iter().all(|&arg| function.op(arg).is_floating());
            let stays_in_region = data.region == function.blocks[edge.target].region;
            if passes_constants && stays_in_region && matches!(data.end.exit, Exit::Branch(_)) {
                edges.push((edge.target, edge.args.clone(), block, index));
            }
        }
    }
    edges.sort_unstable();
    for alike in edges.chunk_by(|a, b| (a.0, &a.1) == (b.0, &b.1)) {
        let [(target, args, ..), _, ..] = alike else {
            continue;
        };
        let passer = function.add_block(function.blocks[*target].region, 0.0);
        function.blocks[passer].end = Terminator::jump(*target, args);
        for &(.., source, index) in alike {
            let data = &mut function.blocks[source];
            let edge = &mut data.end.edges[index];
            edge.target = passer;
            edge.args.clear();
            let weight = data.weight * edge.likelihood;
            function.blocks[passer].weight += weight;
        }
    }
}
