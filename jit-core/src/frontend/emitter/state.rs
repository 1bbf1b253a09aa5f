//! The function that is being built, and what belongs to it and to no one body's IL.

use std::rc::Rc;

use jit_ee::{ClassHandle, JitFlags};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compilation::Compilation;
use crate::frontend::operand::Fact;
use crate::frontend::struct_value::{Reads, StructValue, Time};
use crate::ir::{
    Arrival, ContextKind, Function, InsertionPoint, InstBuilder, Location, Slot, Value,
};
use crate::metrics::{Metric, Metrics};
use crate::options::Options;
use crate::target::Target;
use crate::vm::{Layout, Runtime};

/// The root's hidden state. Each is in a slot, since handlers may need it too.
#[derive(Default)]
pub struct Frame {
    /// `this` or the hidden argument as it arrived, if it is the generic context; with where it
    /// arrives.
    pub context: Option<(Slot, ContextKind, Option<Arrival>)>,
    pub context_used: bool,
    pub stub_secret: Option<Slot>,
    /// The object that a synchronised method locks, and the flag that says it has.
    pub monitor: Option<(Slot, Slot)>,
    /// The countdown to the next call of the patchpoint helper.
    pub patchpoint_counter: Option<Slot>,
    /// The `InlinedCallFrame`, and the thread.
    pub pinvoke: Option<(Slot, Slot)>,
    /// The method has asked for the return address of its next call, which therefore must not be
    /// inlined.
    pub needs_real_calls: bool,
    /// By the pointer and the length of a span, the literal that it was made of.
    pub literal_spans: FxHashMap<[Value; 2], Fact>,
    /// In optimised code, those of the objects and boxes that have been made so far.
    pub allocated_classes: FxHashSet<ClassHandle>,
}

pub struct Emitter<'a> {
    compilation: &'a Compilation<'a>,
    pub function: &'a mut Function,
    pub frame: &'a mut Frame,
    metrics: &'a mut Metrics,
    point: InsertionPoint,
    reads: Reads,
}

/// A state that the emitter can go back to.
pub struct Checkpoint {
    point: InsertionPoint,
    insts: usize,
    blocks: usize,
    clauses: usize,
    reads: usize,
    last_change: Time,
    metrics: Metrics,
}

impl InstBuilder for Emitter<'_> {
    fn function(&self) -> &Function {
        self.function
    }

    fn function_mut(&mut self) -> &mut Function {
        self.function
    }

    fn point(&self) -> InsertionPoint {
        self.point
    }

    fn point_mut(&mut self) -> &mut InsertionPoint {
        &mut self.point
    }
}

impl<'a> Emitter<'a> {
    pub fn new(
        compilation: &'a Compilation<'a>,
        function: &'a mut Function,
        point: InsertionPoint,
        frame: &'a mut Frame,
        metrics: &'a mut Metrics,
    ) -> Emitter<'a> {
        let mut reads = Reads::default();
        reads.resume(function, Time::default());
        Emitter {
            compilation,
            function,
            frame,
            metrics,
            point,
            reads,
        }
    }

    /// Completes the code, and gives the point at which it ends.
    pub fn finish(self) -> InsertionPoint {
        self.reads.finish(self.function);
        self.point
    }

    pub fn compilation(&self) -> &'a Compilation<'a> {
        self.compilation
    }

    pub fn runtime(&self) -> &'a Runtime {
        self.compilation.runtime()
    }

    pub fn options(&self) -> &'a Options {
        self.compilation.options()
    }

    pub fn flags(&self) -> JitFlags {
        self.compilation.flags()
    }

    pub fn target(&self) -> Target {
        self.compilation.target()
    }

    pub fn optimize(&self) -> bool {
        self.compilation.optimize()
    }

    /// Asks for a stack cookie, because the method has memory whose bounds nothing checks.
    pub fn guard_frame(&mut self) {
        if self.options().stack_cookie && self.function.contract().stack_cookie.is_none() {
            self.function.contract_mut().stack_cookie = Some(self.runtime().secret_cookie());
        }
    }

    pub fn count(&mut self, metric: Metric, amount: i64) {
        self.metrics.add(metric, amount);
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint {
            point: self.point,
            insts: self
                .block()
                .map_or(0, |block| self.function.blocks[block].insts.len()),
            blocks: self.function.layout.len(),
            clauses: self.function.clauses().len(),
            reads: self.reads.count(),
            last_change: self.last_change(),
            metrics: self.metrics.clone(),
        }
    }

    /// Drops the instructions and blocks that have been added since, and what was counted for them.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        if let Some(block) = checkpoint.point.block() {
            self.function.blocks[block].insts.truncate(checkpoint.insts);
        }
        self.function.layout.truncate(checkpoint.blocks);
        if self.function.clauses().len() > checkpoint.clauses {
            let mut indices = 0..;
            self.function
                .retain_clauses(|_, _| indices.next() < Some(checkpoint.clauses));
        }
        self.reads.truncate(checkpoint.reads);
        self.resume_path(checkpoint.last_change);
        *self.metrics = checkpoint.metrics;
        self.point = checkpoint.point;
    }

    /// When memory last changed on the current path.
    pub fn last_change(&mut self) -> Time {
        self.reads.last_change(self.function)
    }

    /// Goes on with another path, on which memory last changed at this time.
    pub fn resume_path(&mut self, last_change: Time) {
        self.reads.resume(self.function, last_change);
    }

    /// Says whether the program may have a pointer to the slot.
    pub fn set_addressable(&mut self, slot: Slot, addressable: bool) {
        self.reads.set_addressable(slot, addressable);
    }

    /// The same location, to which the program is about to get a pointer.
    pub fn exposed(&mut self, location: Location) -> Location {
        if let Some((slot, _)) = self.slot_of(location) {
            self.set_addressable(slot, true);
        }
        location
    }

    /// The struct that is at the location now, to be read when it is used.
    pub fn defer(&mut self, at: Location, layout: &Rc<Layout>) -> StructValue {
        self.reads.defer(self.function, self.point, at, layout)
    }

    /// The struct in a place from which it can be read at once.
    pub fn settled(&mut self, value: &StructValue) -> StructValue {
        self.reads.settle(self.function, value)
    }

    /// A fresh slot, whose content is yet to be stored.
    pub fn temporary(&mut self, layout: &Rc<Layout>) -> StructValue {
        self.reads.temporary(self.function, layout)
    }
}
