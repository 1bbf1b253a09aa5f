//! Dropping the blocks that cannot run, and the clauses that protect none.

use cranelift_entity::EntityRef;

use crate::ir::Function;

pub fn prune(function: &mut Function) {
    let mut reached = vec![false; function.blocks.len()];
    reached[function.entry().index()] = true;
    let mut count = 1;
    let mut pending = vec![function.entry()];
    while let Some(block) = pending.pop() {
        function.successors(block).for_each(|(target, _)| {
            if !std::mem::replace(&mut reached[target.index()], true) {
                count += 1;
                pending.push(target);
            }
        });
    }
    if count < function.layout.len() {
        function.layout.retain(|block| reached[block.index()]);
        function.retain_clauses(|_, clause| reached[clause.handler.index()]);
    }
}
