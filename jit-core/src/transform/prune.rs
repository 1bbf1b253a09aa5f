//! Dropping the blocks that cannot run, and the clauses that protect none.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::ir::{Block, Exit, Function, Region};

pub fn prune(function: &mut Function) {
    let mut handlers: SecondaryMap<Region, SmallVec<[Block; 2]>> = SecondaryMap::new();
    for clause in &function.clauses {
        handlers[clause.protected].extend(clause.entries());
    }
    let mut reached = vec![false; function.blocks.len()];
    let mut pending = vec![function.entry()];
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut reached[block.index()], true) {
            continue;
        }
        let data = &function.blocks[block];
        pending.extend(
            data.end
                .edges
                .iter()
                .map(|edge| edge.target)
                .chain(data.end.exit.resumes_at()),
        );
        if let Exit::CallFinally { handler, .. } = data.end.exit {
            pending.push(handler);
        }
        for region in function.enclosing(data.region) {
            pending.extend(std::mem::take(&mut handlers[region]));
        }
    }
    function.layout.retain(|block| reached[block.index()]);
    function
        .clauses
        .retain(|clause| reached[clause.handler.index()]);
}
