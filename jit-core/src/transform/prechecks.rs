//! Code before a counted loop that tests, once, what is predicted for all of its iterations.
//!
//! If a test fails, control goes on to the loop as it is, which then throws where and when it must.
//! The new blocks are unreachable until [`Prechecks::commit`], so a pass can still give up.
//!
//! An index that moves with the counter is computed for the first and for the last iteration, with
//! wrapping. If neither result is negative, and the exact distance between them fits in 31 bits, then it
//! did not wrap on the way, and all its values lie between those two.

use rustc_hash::{FxHashMap, FxHashSet};

use super::duplicate::{EdgeId, edges_to};
use crate::analysis::{Claim, CountedLoop, FLAT, Predictable, Prediction, Slope};
use crate::ir::{
    Args, Binary, Block, Builder, Cfg, Cond, Function, Inst, InstBuilder, Op, Throw, Value,
    bounds_of,
};
use crate::types::Ty;

/// What stands for the loop's values in one iteration.
pub type Iteration = FxHashMap<Value, Value>;

pub struct Prechecks<'p> {
    /// Its user may move it to blocks of its own. The tests always go to the end of the last one.
    pub builder: Builder<'p>,
    the_loop: &'p CountedLoop,
    predictable: &'p Predictable,
    entries: Vec<EdgeId>,
    start: Block,
    /// None once a test is known to fail.
    tail: Option<Block>,
    /// Goes on to the loop as it is.
    fallback: Block,
    /// What the header's parameters start as.
    pub firsts: Args,
    hoisted: Iteration,
    ends: [Iteration; 2],
    /// How far the counter moves from the first iteration to the last. It is not negative.
    distance: Option<Value>,
    required: FxHashSet<(Cond, Value, Value)>,
}

impl<'p> Prechecks<'p> {
    pub fn new(
        function: &'p mut Function,
        cfg: &Cfg,
        the_loop: &'p CountedLoop,
        predictable: &'p Predictable,
    ) -> Self {
        let header = the_loop.header();
        let mut entries = edges_to(function, cfg, header);
        entries.retain(|edge| !the_loop.contains(edge.source));
        let weight_of = |it: &EdgeId| {
            function.blocks[it.source].weight
                * function.blocks[it.source].end.edges[it.index].likelihood
        };
        let weight = entries.iter().map(weight_of).sum();
        let region = function.blocks[header].region;
        let start = function.add_block(region, weight);
        let params = function.blocks[header].params.clone();
        let firsts: Args = match entries[..] {
            [only] => function.blocks[only.source].end.edges[only.index]
                .args
                .clone(),
            _ => params
                .iter()
                .map(|&param| function.add_param(start, function.ty(param)))
                .collect(),
        };
        let fallback = function.add_block(region, 0.0);
        let il = function.blocks[the_loop.test.block].end.il;
        let mut builder = Builder::new(function);
        builder.set_il(il);
        builder.switch_to(fallback);
        builder.jump(header, &firsts);
        Prechecks {
            builder,
            the_loop,
            predictable,
            entries,
            start,
            tail: Some(start),
            fallback,
            ends: [
                params.into_iter().zip(firsts.iter().copied()).collect(),
                Iteration::default(),
            ],
            firsts,
            hoisted: Iteration::default(),
            distance: None,
            required: FxHashSet::default(),
        }
    }

    /// Runs `emit` at the end of the tests so far.
    pub fn before_loop<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let current = self.builder.block();
        if current.is_some() && current == self.tail {
            let result = emit(self);
            self.tail = self.builder.block();
            return result;
        }
        self.builder.switch_to(self.tail);
        let result = emit(self);
        self.tail = self.builder.block();
        self.builder.switch_to(current);
        result
    }

    /// Goes to the loop as it is unless the comparison holds. It fails with this likelihood.
    pub fn require(&mut self, cond: Cond, x: Value, y: Value, failing: f32) {
        if self.required.insert((cond, x, y)) {
            self.before_loop(|this| {
                this.builder
                    .branch_away(cond.negate(false), [x, y], this.fallback, &[], failing);
            });
        }
    }

    fn require_with(&mut self, cond: Cond, x: Value, constant: i64) {
        let y = self.builder.constant(self.builder.ty(x), constant);
        self.require(cond, x, y, 0.0);
    }

    pub fn require_non_null(&mut self, pointer: Value) {
        self.require_with(Cond::Ne, pointer, 0);
    }

    /// An invariant as a value from before the loop.
    pub fn hoist(&mut self, value: Value) -> Value {
        if !self.the_loop.defines(value) {
            return value;
        }
        if let Some(&known) = self.hoisted.get(&value) {
            return known;
        }
        let Inst {
            mut op, ty, args, ..
        } = self.builder.function.insts[value].clone();
        let args: Args = args.iter().map(|&arg| self.hoist(arg)).collect();
        let is_conditional = self.builder.function.behaviour(value).is_conditional();
        if let Some(&pointer) = args.first().filter(|_| is_conditional) {
            self.require_non_null(pointer);
        }
        if let Op::Load(access) = &mut op {
            access.faults = false;
        }
        let copy = self.before_loop(|this| this.builder.emit(op, ty, &args));
        self.hoisted.insert(value, copy);
        copy
    }

    /// The loads that have been made before the loop, each with what it gave. The fast loop must use those
    /// values, since another thread may change what was tested.
    pub fn hoisted_loads(&self) -> Vec<(Value, Value)> {
        let pairs = self.hoisted.iter().map(|(&load, &copy)| (load, copy));
        let mut loads: Vec<_> = pairs
            .filter(|&(load, _)| matches!(self.builder.function.op(load), Op::Load(_)))
            .collect();
        loads.sort_unstable();
        loads
    }

    /// Computes at the builder's point a value that depends only on invariants and on what the iteration has.
    pub fn evaluate(&mut self, value: Value, iteration: &mut Iteration) -> Value {
        if self.predictable.is_invariant(self.the_loop, value) {
            return self.hoist(value);
        }
        if let Some(&known) = iteration.get(&value) {
            return known;
        }
        let Inst { op, ty, args, .. } = self.builder.function.insts[value].clone();
        let args: Args = args
            .iter()
            .map(|&arg| self.evaluate(arg, iteration))
            .collect();
        let copy = self.builder.emit(op, ty, &args);
        iteration.insert(value, copy);
        copy
    }

    pub fn in_first_iteration(&mut self, value: Value) -> Value {
        self.at_end(0, value)
    }

    fn at_end(&mut self, end: usize, value: Value) -> Value {
        let mut iteration = std::mem::take(&mut self.ends[end]);
        let result = self.before_loop(|this| this.evaluate(value, &mut iteration));
        self.ends[end] = iteration;
        result
    }

    pub fn distance(&self) -> Value {
        self.distance.expect("the loop's test has been passed")
    }

    /// Tests all predictions. The fast loop is entered only for a `distance` of at least `least_distance`,
    /// which fails with the likelihood `too_short`.
    pub fn require_predictions(&mut self, least_distance: i64, too_short: f32) {
        for &prediction in &self.predictable.predictions {
            match prediction {
                Prediction::Test => self.find_last_iteration(least_distance, too_short),
                Prediction::NonNull(check) => {
                    let pointer = self.hoist(self.builder.function.arg(check, 0));
                    self.require_non_null(pointer);
                }
                Prediction::Passes(check, claim) => {
                    let is_of_length = matches!(
                        self.builder.function.op(check),
                        Op::ThrowIf(Cond::UGe, Throw::IndexOutOfRange)
                    ) && self.builder.function.arg(check, 1) == claim.y;
                    self.require_claim(claim, is_of_length, 0.0);
                }
                Prediction::Takes(block, index, claim) => {
                    let other = &self.builder.function.blocks[block].end.edges[1 - index];
                    let failing = if self.the_loop.contains(other.target) {
                        other.likelihood
                    } else {
                        0.0
                    };
                    self.require_claim(claim, false, failing);
                }
            }
        }
    }

    /// Makes sure that the tested value goes from its start to the limit without wrapping, and is never
    /// negative in the body.
    fn find_last_iteration(&mut self, least_distance: i64, too_short: f32) {
        let test = self.the_loop.test;
        let cond = test.signed_cond();
        let strict = i64::from(matches!(cond, Cond::Lt | Cond::Gt));
        let limit = self.hoist(test.limit);
        self.before_loop(|this| {
            let first = this
                .builder
                .binary_with(Binary::Add, this.firsts[test.counter], test.bias);
            this.require(cond, first, limit, too_short);
            let bound = this
                .builder
                .binary_with(Binary::Sub, limit, strict * test.step.signum());
            let mut distance = if test.step > 0 {
                this.require_with(Cond::Ge, first, 0);
                this.require_with(Cond::Le, limit, i64::from(i32::MAX) - test.step + strict);
                this.builder.binary(Binary::Sub, bound, first)
            } else {
                this.require_with(Cond::Ge, limit, -strict);
                this.builder.binary(Binary::Sub, first, bound)
            };
            let stride = test.step.abs();
            if stride.count_ones() == 1 {
                distance = this.builder.binary_with(Binary::And, distance, -stride);
            } else {
                let excess = this.builder.binary_with(Binary::URem, distance, stride);
                distance = this.builder.binary(Binary::Sub, distance, excess);
            }
            if least_distance > 0 {
                let least = this.builder.int(least_distance as i32);
                this.require(Cond::Ge, distance, least, too_short);
            }
            this.distance = Some(distance);

            let params = this.builder.function.blocks[this.the_loop.header()]
                .params
                .clone();
            for (param, first) in params.into_iter().zip(this.firsts.clone()) {
                if let Some(Slope::Constant(slope)) =
                    this.predictable
                        .slope(this.builder.function, this.the_loop, param)
                {
                    let moved =
                        this.builder
                            .binary_with(Binary::Mul, distance, slope * test.step.signum());
                    let last = this.builder.binary(Binary::Add, moved, first);
                    this.ends[1].insert(param, last);
                }
            }
        });
    }

    fn require_claim(
        &mut self,
        Claim { cond, x, slope, y }: Claim,
        is_of_length: bool,
        failing: f32,
    ) {
        let y = self.hoist(y);
        if slope == FLAT {
            let x = self.hoist(x);
            return self.require(cond, x, y, failing);
        }
        if matches!(cond, Cond::ULt | Cond::ULe) {
            if !is_of_length {
                self.require_with(Cond::Ge, y, 0);
            }
            self.require_short_way(slope);
        } else {
            self.require_no_wrapping(x, slope);
        }
        for end in [0, 1] {
            let x = self.at_end(end, x);
            self.require(cond, x, y, failing);
        }
    }

    /// Makes sure that the value is never negative, and so moves evenly also once it is widened.
    pub fn require_no_wrapping(&mut self, value: Value, slope: Slope) {
        self.require_short_way(slope);
        for end in [0, 1] {
            let value = self.at_end(end, value);
            let is_implied = self.required.iter().any(|&(cond, x, y)| {
                (cond, x) == (Cond::ULt, value) && bounds_of(self.builder.function, y).low >= 0
            });
            if !is_implied {
                self.require_with(Cond::Ge, value, 0);
            }
        }
    }

    /// Makes sure that what has this slope moves by less than 2^31 in all.
    fn require_short_way(&mut self, slope: Slope) {
        let distance = self.distance();
        match slope {
            Slope::Constant(-1..=1) => {}
            Slope::Constant(slope) => {
                self.require_with(Cond::Le, distance, i64::from(i32::MAX) / slope.abs())
            }
            Slope::Invariant(factor) => {
                let factor = self.hoist(factor);
                let way = self.before_loop(|this| {
                    let factor = this.builder.widen(factor, false);
                    let distance = this.builder.widen(distance, false);
                    this.builder.binary(Binary::Mul, factor, distance)
                });
                debug_assert_eq!(self.builder.ty(way), Ty::I64);
                self.require_with(Cond::ULe, way, i32::MAX.into());
            }
        }
    }

    /// Makes the ways into the loop pass through the tests, and gives the block that follows them, which
    /// has no terminator yet. None if they always fail.
    pub fn commit(&mut self) -> Option<Block> {
        let tail = self.tail?;
        for &EdgeId { source, index } in &self.entries {
            let edge = &mut self.builder.function.blocks[source].end.edges[index];
            edge.target = self.start;
            if self.entries.len() == 1 {
                edge.args.clear();
            }
        }
        Some(tail)
    }
}
