//! The analyses that passes share.
//!
//! No pass says what it has changed, so none can say it wrongly: the function's tables count their own
//! edits. What depends on instructions is kept until any edit. Dominators and loops depend only on the
//! edges, so after an edit of the blocks the cache compares an outline of those, and mostly keeps them.

use std::rc::Rc;

use super::aliasing::Aliasing;
use super::classes::Classes;
use super::counted::{CountedLoop, counted_loops};
use super::induction::Induction;
use super::loops::LoopForest;
use super::slots::ExposedSlots;
use super::uses::Uses;
use crate::ir::{Block, Cfg, Function, Revision, Value};

/// Ends a list of blocks in an outline.
const END: u32 = u32::MAX;

/// For one function. The results are snapshots: a pass may hold one while it edits the function.
#[derive(Default)]
pub struct Analyses {
    of_edges: OfEdges,
    /// When the outline was written.
    graph_revision: Option<Revision>,
    outline: Vec<u32>,
    /// The outline before that one, kept for its memory.
    spare: Vec<u32>,
    of_code: OfCode,
    revision: Option<Revision>,
}

#[derive(Default)]
struct OfEdges {
    cfg: Option<Rc<Cfg>>,
    loops: Option<Rc<LoopForest>>,
}

#[derive(Default)]
struct OfCode {
    uses: Option<Rc<Uses>>,
    exposed: Option<Rc<ExposedSlots>>,
    objects: Option<Rc<Vec<Value>>>,
    classes: Option<Rc<Classes>>,
    induction: Option<Rc<Induction>>,
    counted_loops: Option<Rc<Vec<CountedLoop>>>,
}

fn cached<T>(entry: &mut Option<Rc<T>>, make: impl FnOnce() -> T) -> Rc<T> {
    entry.get_or_insert_with(|| Rc::new(make())).clone()
}

impl Analyses {
    /// The order of the blocks, their predecessors and their dominators.
    pub fn cfg(&mut self, function: &Function) -> Rc<Cfg> {
        cached(&mut self.current_of_edges(function).cfg, || {
            Cfg::new(function)
        })
    }

    pub fn loops(&mut self, function: &Function) -> Rc<LoopForest> {
        let cfg = self.cfg(function);
        cached(&mut self.current_of_edges(function).loops, || {
            LoopForest::new(function, &cfg)
        })
    }

    pub fn uses(&mut self, function: &Function) -> Rc<Uses> {
        cached(&mut self.current_of_code(function).uses, || {
            Uses::new(function)
        })
    }

    pub fn exposed_slots(&mut self, function: &Function) -> Rc<ExposedSlots> {
        cached(&mut self.current_of_code(function).exposed, || {
            ExposedSlots::new(function)
        })
    }

    pub fn aliasing(&mut self, function: &Function) -> Aliasing {
        Aliasing::new(self.exposed_slots(function))
    }

    /// The new objects that need not be made if they are not used.
    pub fn discardable_objects(&mut self, function: &Function) -> Rc<Vec<Value>> {
        cached(&mut self.current_of_code(function).objects, || {
            function.discardable_objects()
        })
    }

    pub fn classes(&mut self, function: &Function) -> Rc<Classes> {
        let cfg = self.cfg(function);
        cached(&mut self.current_of_code(function).classes, || {
            Classes::new(function, &cfg)
        })
    }

    pub fn induction(&mut self, function: &Function) -> Rc<Induction> {
        let cfg = self.cfg(function);
        cached(&mut self.current_of_code(function).induction, || {
            Induction::new(function, cfg)
        })
    }

    pub fn counted_loops(&mut self, function: &Function) -> Rc<Vec<CountedLoop>> {
        let cfg = self.cfg(function);
        let forest = cfg.has_cycles().then(|| self.loops(function));
        let find = || forest.map_or(Vec::new(), |forest| counted_loops(function, &cfg, &forest));
        cached(&mut self.current_of_code(function).counted_loops, find)
    }

    fn current_of_code(&mut self, function: &Function) -> &mut OfCode {
        if self.revision.replace(function.revision()) != self.revision {
            self.of_code = OfCode::default();
        }
        &mut self.of_code
    }

    fn current_of_edges(&mut self, function: &Function) -> &mut OfEdges {
        if self.graph_revision.replace(function.graph_revision()) != self.graph_revision {
            std::mem::swap(&mut self.outline, &mut self.spare);
            write_outline(function, &mut self.outline);
            if self.outline != self.spare {
                self.of_edges = OfEdges::default();
            }
        }
        &mut self.of_edges
    }
}

/// Writes down all that dominators and loops depend on.
fn write_outline(function: &Function, outline: &mut Vec<u32>) {
    outline.clear();
    outline.reserve(5 * function.layout.len());
    outline.push(function.blocks.len() as u32);
    for clause in function.clauses() {
        outline.extend(clause.entries().map(Block::as_u32));
    }
    for &block in &function.layout {
        let end = &function.blocks[block].end;
        outline.extend([
            END,
            block.as_u32(),
            end.exit.resumes_at().map_or(END, Block::as_u32),
        ]);
        for edge in end.edges.iter() {
            outline.push(edge.target.as_u32());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::uses::User;
    use crate::ir::{Terminator, parse};
    use crate::types::Ty;

    const LOOP: &str = "
        b0:
            v0 = incoming.i32 0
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
    fn uses_are_kept_until_an_operand_changes() {
        let mut function = parse(LOOP).unwrap();
        let mut analyses = Analyses::default();
        let body = Block::from_u32(1);
        let argument = Value::from_u32(0);
        let user = function.blocks[body].insts[0];
        let uses = analyses.uses(&function);
        assert_eq!(uses.of(argument), [User::Inst(user), User::Exit(body)]);

        let seven = function.constant(Ty::I32, 7);
        assert!(Rc::ptr_eq(&uses, &analyses.uses(&function)));
        function.insts[user].args[0] = seven;
        assert_eq!(analyses.uses(&function).of(argument), [User::Exit(body)]);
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
