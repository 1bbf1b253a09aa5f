//! The walk over a body's blocks, and the branches between them.

use jit_il::BlockEnd;

use super::paths::{Arrival, State};
use super::state::Importer;
use crate::ir::{Cond, Decision, Edge, Exit, InstBuilder, Op, Terminator, Value, decide};
use crate::stop::{Result, Stop};
use crate::types::Ty;
use jit_il::profile::Shape;

/// Few blocks have more edges that lead to them.
const USUAL_ARRIVALS: usize = 2;

impl Importer<'_, '_> {
    /// Imports all that can be reached from `entry`, which the current block goes on to.
    pub fn import_blocks(&mut self, entry: usize) -> Result<()> {
        if self.scope.body().is_one_line() && self.code.region() == self.regions.outermost() {
            return self.import_instructions(entry);
        }
        self.regions
            .check_try_entries(self.code.function, &self.scope.body().graph)?;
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
        let graph = &self.scope.body().graph;
        self.walk
            .states
            .resize_with(graph.blocks.len(), State::default);
        // Without loops and handlers, the order of the IL will do where no optimisation depends on it.
        let goes_forwards = self.scope.body().loop_heads.is_empty() && graph.clauses.is_empty();
        if goes_forwards && !self.code.optimize() && !self.probes.is_active() {
            return (entry..graph.blocks.len()).collect();
        }
        let mut successors = graph.unweighted_successors();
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
        let arrivals = std::mem::take(&mut state.arrivals);
        let late = std::mem::replace(&mut state.passed, true);
        if arrivals.is_empty() {
            return Ok(());
        }
        // Out of turn, no order says which edges are still to come.
        let open = state.open || late || self.walk.irreducible;
        let body = self.scope.body();
        let region = self.regions.of_block(block);
        let (stack, meeting) = self.meet(arrivals, region, open.then_some(block))?;
        self.stack.resume(stack);
        self.walk.states[block].meeting = meeting.filter(|_| open);
        if open {
            // A handler's way into the loop bypasses everything before the loop.
            let dominated = !self.walk.irreducible && body.graph.clauses.is_empty();
            self.variables.expect_back_edges(dominated);
            if let (Some(estimate), Some(header)) = (body.estimate(), self.code.block()) {
                self.code.function.blocks[header].weight *= estimate.cyclic[block] as f32;
            }
        }
        self.import_instructions(block)
    }

    fn import_instructions(&mut self, block: usize) -> Result<()> {
        let body = self.scope.body();
        let weight = self.code.weight();
        self.cursor.enter(block);
        if !self.scope.is_inlinee() {
            self.code.set_il(body.graph.blocks[block].offsets.start);
        }
        self.reach_handlers()?;
        self.place_patchpoint();
        self.probes.count_block(self.code, self.cursor.block());
        while !self.cursor.is_at_end() && self.code.block().is_some() {
            self.import_instruction()?;
        }
        match body.graph.blocks[block].end {
            BlockEnd::Jump if self.code.block().is_none() => {
                self.pass_weight_on(block, weight);
                self.follow(0)
            }
            BlockEnd::Jump => self.follow(0),
            _ => Ok(()),
        }
    }

    /// The block has called a method that only throws, which the estimate could not see. Its runs belong to
    /// the way around it.
    fn pass_weight_on(&mut self, block: usize, weight: f32) {
        let next = self.scope.body().graph.blocks[block].successors[0];
        if let Some(around) = self.walk.states[next].arrivals.last_mut() {
            around.weight += weight;
        }
    }

    /// Goes on to the current block's successor of this index.
    pub fn follow(&mut self, successor: usize) -> Result<()> {
        let target = self.scope.body().graph.blocks[self.cursor.block()].successors[successor];
        self.probes
            .count_edge(self.code, self.cursor.block(), target);
        self.jump_to(target)
    }

    pub fn jump_to(&mut self, target: usize) -> Result<()> {
        let stack = self.stack.take();
        self.depart(stack)
            .map_or(Ok(()), |arrival| self.arrive(arrival, target))
    }

    pub fn arrive(&mut self, arrival: Arrival, target: usize) -> Result<()> {
        self.regions
            .check_entry(self.code.function, arrival.from, target)?;
        let state = &mut self.walk.states[target];
        match state.meeting.clone() {
            Some(meeting) => self.rejoin(arrival, &meeting, target),
            None if state.passed && !self.walk.irreducible && !state.open => {
                Err(Stop::Invalid("control enters a region sideways"))
            }
            None => {
                self.walk.missed |= state.passed;
                if state.arrivals.capacity() == 0 {
                    state.arrivals = Vec::with_capacity(USUAL_ARRIVALS);
                }
                state.arrivals.push(arrival);
                Ok(())
            }
        }
    }

    pub fn branch(&mut self, cond: Cond, x: Value, y: Value) -> Result<()> {
        match decide(self.code.function, cond, x, y) {
            Decision::Known(holds) => self.follow(usize::from(!holds)),
            Decision::Test(cond, x, y) => self.fork(Terminator::new(Exit::Branch(cond), &[x, y])),
        }
    }

    pub fn switch(&mut self, index: Value) -> Result<()> {
        let cases = self.scope.body().graph.blocks[self.cursor.block()]
            .successors
            .len()
            - 1;
        let index = match self.code.ty(index) {
            Ty::I32 => index,
            _ => {
                let index = self.code.coerce(index, Ty::I64)?;
                let past = self.code.long(cases as i64);
                let clamped =
                    self.code
                        .emit(Op::Select(Cond::ULt), Ty::I64, &[index, past, index, past]);
                self.code.narrow(clamped)
            }
        };
        match self.code.function.as_const(index) {
            Some(index) => self.follow((index as u32 as usize).min(cases)),
            None if cases == 0 => self.follow(0),
            None => self.fork(Terminator::new(Exit::Switch, &[index])),
        }
    }

    /// Ends the block with an edge to each of its IL successors.
    fn fork(&mut self, mut end: Terminator) -> Result<()> {
        let Some(from) = self.code.block() else {
            return Ok(());
        };
        let body = self.scope.body();
        let targets = &body.graph.blocks[self.cursor.block()].successors;
        let likelihood = |index: usize| match body.estimate() {
            Some(estimate) => estimate.profile.successors[self.cursor.block()][index].1 as f32,
            None => 1.0 / targets.len() as f32,
        };
        for index in 0..targets.len() {
            end.edges.push(Edge::new(from, likelihood(index)));
        }
        let weight = self.code.weight();
        let region = self.code.region();
        let stack = self.stack.take();
        let last_change = self.code.last_change();
        let il = self.code.il();
        self.code.terminate(end);
        for (index, &target) in targets.iter().enumerate() {
            let weight = weight * self.code.function.blocks[from].end.edges[index].likelihood;
            let stack = stack.clone();
            let known = self.variables.known().clone();
            let mut arrival = Arrival {
                from,
                edge: Some(index),
                weight,
                stack,
                known,
                last_change,
                il,
            };
            if self.probes.counts_edge(self.cursor.block(), target) {
                arrival.from = self.code.function.add_block(region, weight);
                arrival.edge = None;
                self.code.function.blocks[from].end.edges[index].target = arrival.from;
                self.code.switch_to(arrival.from);
                self.probes
                    .count_edge(self.code, self.cursor.block(), target);
                self.code.switch_to(None);
            }
            self.arrive(arrival, target)?;
        }
        Ok(())
    }
}
