//! The walk over a body's blocks, and the branches between them.

use jit_il::BlockEnd;
use jit_il::profile::Shape;
use smallvec::SmallVec;

use super::join::{Arrival, Meeting};
use super::{Importer, Result};
use crate::compilation::Stop;
use crate::fold::{Decision, decide};
use crate::ir::{Cond, Edge, Exit, Op, Terminator, Ty, Value};

#[derive(Default)]
pub struct Walk {
    states: Vec<State>,
    irreducible: bool,
    /// Some block got its first arrival after its turn, as happens in an irreducible loop with a
    /// folded branch.
    missed: bool,
}

#[derive(Default)]
struct State {
    arrivals: Vec<Arrival>,
    /// An edge may arrive after it has been imported.
    open: bool,
    passed: bool,
    meeting: Option<Meeting>,
}

impl Importer<'_, '_> {
    /// Imports all that can be reached from `entry`, which the current block goes on to.
    pub fn import_blocks(&mut self, entry: usize) -> Result<()> {
        self.check_try_entries()?;
        let order = self.plan_walk(entry);
        self.jump_to(entry)?;
        loop {
            for &block in &order {
                self.import_block(block)?;
            }
            if !std::mem::take(&mut self.walk.missed) {
                return Ok(());
            }
        }
    }

    /// A reverse postorder in which a handler comes after the start of its `try`, and so before
    /// where it leaves to.
    fn plan_walk(&mut self, entry: usize) -> Vec<usize> {
        let graph = &self.body.graph;
        self.walk
            .states
            .resize_with(graph.blocks.len(), State::default);
        if graph.blocks.len() == 1 && graph.blocks[0].successors.is_empty() {
            return vec![0];
        }
        let mut successors: Vec<SmallVec<[(usize, f64); 2]>> = graph
            .blocks
            .iter()
            .map(|block| {
                block
                    .successors
                    .iter()
                    .map(|&target| (target, 0.0))
                    .collect()
            })
            .collect();
        for (handler, clause) in graph.handler_entries() {
            let entered_within = clause
                .protected
                .contains(&graph.blocks[entry].offsets.start)
                .then_some(entry);
            for source in graph
                .block_at(clause.protected.start)
                .into_iter()
                .chain(entered_within)
            {
                successors[source].insert(0, (handler, 0.0));
            }
        }
        let shape = Shape::new(&successors, [entry].into_iter());
        for &source in &shape.order {
            for &(target, _) in &successors[source] {
                self.walk.states[target].open |= shape.retreats(source, target);
            }
        }
        self.walk.irreducible = shape.irreducible;
        shape.order
    }

    fn import_block(&mut self, block: usize) -> Result<()> {
        let state = &mut self.walk.states[block];
        let (arrivals, late) = (
            std::mem::take(&mut state.arrivals),
            std::mem::replace(&mut state.passed, true),
        );
        if arrivals.is_empty() {
            return Ok(());
        }
        // Out of turn, no order says which edges are still to come.
        let open = state.open || late || self.walk.irreducible;
        let body = self.body;
        let region = self.region_of(block);
        let (stack, meeting) = self.meet(arrivals, region, open.then_some(block))?;
        (self.stack, self.walk.states[block].meeting) = (stack, meeting.filter(|_| open));
        if open {
            // A handler's way into the loop bypasses everything before the loop.
            let dominated = !self.walk.irreducible && body.graph.clauses.is_empty();
            self.known.retain(|variable| {
                dominated
                    && body.usage[variable].stores == u32::from(variable >= body.argument_count)
            });
            if let (Some(estimate), Some(header)) = (body.estimate(), self.c.block) {
                self.c.function.blocks[header].weight *= estimate.cyclic[block] as f32;
            }
        }
        (self.block, self.next) = (block, body.graph.blocks[block].instructions.start);
        if !self.is_inlinee() {
            self.c.il = body.graph.blocks[block].offsets.start;
        }
        self.reach_handlers()?;
        self.place_patchpoint();
        self.count_block();
        while !self.upcoming().is_empty() && self.c.block.is_some() {
            self.import_instruction()?;
        }
        match body.graph.blocks[block].end {
            BlockEnd::Jump => self.follow(0),
            _ => Ok(()),
        }
    }

    /// Goes on to the current block's successor of this index.
    pub fn follow(&mut self, successor: usize) -> Result<()> {
        let target = self.body.graph.blocks[self.block].successors[successor];
        self.count_edge(target);
        self.jump_to(target)
    }

    pub fn jump_to(&mut self, target: usize) -> Result<()> {
        let stack = std::mem::take(&mut self.stack);
        self.depart(stack)
            .map_or(Ok(()), |arrival| self.arrive(arrival, target))
    }

    pub fn arrive(&mut self, arrival: Arrival, target: usize) -> Result<()> {
        self.check_entry(arrival.from, target)?;
        let state = &mut self.walk.states[target];
        match state.meeting.clone() {
            Some(meeting) => self.rejoin(arrival, &meeting, target),
            None if state.passed && !self.walk.irreducible && !state.open => {
                Err(Stop::Invalid("control enters a region sideways"))
            }
            None => {
                self.walk.missed |= state.passed;
                state.arrivals.push(arrival);
                Ok(())
            }
        }
    }

    pub fn branch(&mut self, cond: Cond, x: Value, y: Value) -> Result<()> {
        match decide(&mut self.c.function, cond, x, y) {
            Decision::Known(holds) => self.follow(usize::from(!holds)),
            Decision::Test(cond, x, y) => self.fork(Terminator::new(Exit::Branch(cond), &[x, y])),
        }
    }

    pub fn switch(&mut self, index: Value) -> Result<()> {
        let cases = self.body.graph.blocks[self.block].successors.len() - 1;
        let index = match self.c.ty(index) {
            Ty::I32 => index,
            _ => {
                let (index, past) = (self.coerce(index, Ty::I64)?, self.c.long(cases as i64));
                let clamped =
                    self.c
                        .emit(Op::Select(Cond::ULt), Ty::I64, &[index, past, index, past]);
                self.c.narrow(clamped)
            }
        };
        match self.c.function.as_const(index) {
            Some(index) => self.follow((index as u32 as usize).min(cases)),
            None if cases == 0 => self.follow(0),
            None => self.fork(Terminator::new(Exit::Switch, &[index])),
        }
    }

    /// Ends the block with an edge to each of its IL successors.
    fn fork(&mut self, mut end: Terminator) -> Result<()> {
        let Some(from) = self.c.block else {
            return Ok(());
        };
        let body = self.body;
        let targets = &body.graph.blocks[self.block].successors;
        let likelihood = |index: usize| match body.estimate() {
            Some(estimate) => estimate.profile.successors[self.block][index].1 as f32,
            None => 1.0 / targets.len() as f32,
        };
        let likelihoods: SmallVec<[f32; 2]> = (0..targets.len()).map(likelihood).collect();
        end.edges = likelihoods
            .iter()
            .map(|&likelihood| Edge::new(from, likelihood))
            .collect();
        let (weight, region, stack) = (
            self.c.weight(),
            self.c.region(),
            std::mem::take(&mut self.stack),
        );
        let last_change = self.shared.reads.last_change(&self.c.function);
        let il = self.c.il;
        self.c.terminate(end);
        for (index, (&target, likelihood)) in targets.iter().zip(likelihoods).enumerate() {
            let (weight, stack, known) = (weight * likelihood, stack.clone(), self.known.clone());
            let mut arrival = Arrival {
                from,
                edge: Some(index),
                weight,
                stack,
                known,
                last_change,
                il,
            };
            if self.counts_edge(target) {
                (arrival.from, arrival.edge) = (self.c.function.add_block(region, weight), None);
                self.c.function.blocks[from].end.edges[index].target = arrival.from;
                self.c.block = Some(arrival.from);
                self.count_edge(target);
                self.c.block = None;
            }
            self.arrive(arrival, target)?;
        }
        Ok(())
    }
}
