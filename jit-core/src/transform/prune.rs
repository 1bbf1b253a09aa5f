//! Dropping the blocks that cannot run, and the clauses that protect none.

use cranelift_entity::EntityRef;

use crate::ir::{Block, Function};

pub fn prune(function: &mut Function) {
    if function.is_pruned() || function.layout.len() == 1 {
        return;
    }
    let has_clauses = !function.clauses().is_empty();
    let mut is_reached = vec![false; function.blocks.len()];
    let mut reached = Vec::with_capacity(function.layout.len());
    is_reached[function.entry().index()] = true;
    reached.push(function.entry());
    let mut next = 0;
    while let Some(&block) = reached.get(next) {
        next += 1;
        let mut reach = |target: Block| {
            if !std::mem::replace(&mut is_reached[target.index()], true) {
                reached.push(target);
            }
        };
        if has_clauses {
            function
                .successors(block)
                .for_each(|(target, _)| reach(target));
        } else {
            let edges = function.blocks[block].end.edges.iter();
            edges.for_each(|edge| reach(edge.target));
        }
    }
    if reached.len() < function.layout.len() {
        function.layout.retain(|block| is_reached[block.index()]);
        function.retain_clauses(|_, clause| is_reached[clause.handler.index()]);
    }
    function.note_pruned();
}
