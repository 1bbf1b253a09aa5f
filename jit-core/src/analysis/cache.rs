//! The analyses that passes share.
//!
//! No pass says what it has changed, so none can say it wrongly. The cache keeps an outline of the
//! edges that its results were made from, and compares that with the function whenever it is asked.
//! That costs one walk over the blocks, and no allocation.

use std::rc::Rc;

use super::loops::LoopForest;
use crate::ir::{Block, Cfg, Function};

/// Ends a list of blocks in an outline.
const END: u32 = u32::MAX;

/// The results are snapshots: a pass may hold one while it edits the function.
#[derive(Default)]
pub struct Analyses {
    outline: Vec<u32>,
    /// The outline before that one, kept for its memory.
    spare: Vec<u32>,
    cfg: Option<Rc<Cfg>>,
    loops: Option<Rc<LoopForest>>,
}

impl Analyses {
    pub fn cfg(&mut self, function: &Function) -> Rc<Cfg> {
        self.drop_outdated(function);
        self.cfg
            .get_or_insert_with(|| Rc::new(Cfg::new(function)))
            .clone()
    }

    pub fn loops(&mut self, function: &Function) -> Rc<LoopForest> {
        self.drop_outdated(function);
        self.loops
            .get_or_insert_with(|| Rc::new(LoopForest::new(function)))
            .clone()
    }

    fn drop_outdated(&mut self, function: &Function) {
        std::mem::swap(&mut self.outline, &mut self.spare);
        write_outline(function, &mut self.outline);
        if self.outline != self.spare {
            self.cfg = None;
            self.loops = None;
        }
    }
}

/// Writes down all that the cached analyses depend on.
fn write_outline(function: &Function, outline: &mut Vec<u32>) {
    outline.clear();
    outline.push(function.blocks.len() as u32);
    for clause in &function.clauses {
        outline.extend(clause.entries().map(Block::as_u32));
    }
    for &block in &function.layout {
        let end = &function.blocks[block].end;
        outline.extend([
            END,
            block.as_u32(),
            end.exit.resumes_at().map_or(END, Block::as_u32),
        ]);
        outline.extend(end.edges.iter().map(|edge| edge.target.as_u32()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Terminator, parse};

    const LOOP: &str = "
        b0:
            v0 = incoming.i32 %i7
            jump b1
        b1:
            keep_alive v0
            branch eq v0, 0:i32 -> b1 0.9, b2 0.1
        b2:
            return";

    #[test]
    fn an_edit_of_instructions_or_likelihoods_keeps_the_results() {
        let mut function = parse(LOOP).unwrap();
        let mut analyses = Analyses::default();
        let cfg = analyses.cfg(&function);
        let loops = analyses.loops(&function);
        let body = &mut function.blocks[Block::from_u32(1)];
        body.insts.clear();
        body.end.edges[0].likelihood = 0.5;
        assert!(Rc::ptr_eq(&cfg, &analyses.cfg(&function)));
        assert!(Rc::ptr_eq(&loops, &analyses.loops(&function)));
    }

    #[test]
    fn an_edit_of_edges_drops_them() {
        let mut function = parse(LOOP).unwrap();
        let mut analyses = Analyses::default();
        let [body, exit] = [1, 2].map(Block::from_u32);
        assert_eq!(analyses.cfg(&function).preds(body).len(), 2);
        assert_eq!(analyses.loops(&function).inner_first().len(), 1);
        function.blocks[body].end = Terminator::jump(exit, &[]);
        assert_eq!(analyses.cfg(&function).preds(body).len(), 1);
        assert!(analyses.loops(&function).inner_first().is_empty());
    }
}
