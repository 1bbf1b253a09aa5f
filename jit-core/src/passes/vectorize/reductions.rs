//! Integers that a loop carries from each iteration to the next: sums, counts, masks, minima and maxima.
//!
//! Each lane keeps the result of its own iterations, and the lanes are combined after the loop. That is
//! exact because the operation wraps and is associative, and because nothing else in the loop reads the
//! running result: [`Lanes::of`] gives nothing for it.

use super::lanes::{Lanes, Parts};
use crate::ir::{Binary, Block, Cond, InstBuilder, Op, Value};
use crate::simd::{Kind, Lane};
use crate::transform::EdgeId;
use crate::types::Ty;

/// How many operations of one iteration may add to a result.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Combination {
    Binary(Binary),
    /// The one that stands in this strict order to the other.
    Extreme(Cond),
}

impl Combination {
    fn of_vectors(self, lanes: &mut Lanes, size: u32, x: &Parts, y: &Parts) -> Option<Parts> {
        match self {
            Combination::Binary(op) => lanes.binary(op, Lane::unsigned(size), x, y),
            Combination::Extreme(order) => {
                let kind = if matches!(order, Cond::Lt | Cond::Gt) {
                    Kind::Signed
                } else {
                    Kind::Unsigned
                };
                let name = if matches!(order, Cond::Lt | Cond::ULt) {
                    "Min"
                } else {
                    "Max"
                };
                lanes.zip(Lane { kind, size }, x, y, |vectors, x, y| {
                    vectors.extreme(name, x, y)
                })
            }
        }
    }

    fn of_scalars(self, builder: &mut impl InstBuilder, x: Value, y: Value) -> Value {
        match self {
            Combination::Binary(op) => builder.binary(op, x, y),
            Combination::Extreme(order) => {
                builder.emit(Op::Select(order), builder.ty(x), &[x, y, x, y])
            }
        }
    }
}

pub struct Reduction {
    /// Of the loop's header.
    param: Value,
    size: u32,
    /// What the lanes hold when a round starts.
    pub running: Parts,
    combination: Option<Combination>,
}

impl Reduction {
    /// Adds its parameters to the header of the vector loop.
    pub fn new(lanes: &mut Lanes, param: Value, header: Block) -> Option<Reduction> {
        let ty = lanes.prechecks.builder.ty(param);
        let size = ty.size().max(lanes.plan.unit);
        let count = lanes
            .part_count(size)
            .filter(|_| matches!(ty, Ty::I32 | Ty::I64))?;
        let vector = lanes.vectors(Lane::BYTE).ty();
        let running = (0..count)
            .map(|_| lanes.prechecks.builder.function.add_param(header, vector))
            .collect();
        Some(Reduction {
            param,
            size,
            running,
            combination: None,
        })
    }

    /// What the lanes hold after the round, for the value that an iteration passes to the next.
    pub fn after_round(&mut self, lanes: &mut Lanes, next: Value) -> Option<Parts> {
        self.accumulate(lanes, next, MAX_DEPTH)
    }

    /// Whether the value may be made from the running result.
    fn carries(&self, lanes: &Lanes, value: Value, depth: u32) -> bool {
        if value == self.param || depth == 0 || lanes.plan.is_invariant(value) {
            return value == self.param;
        }
        let inst = lanes.inst(value);
        match inst.op {
            Op::Binary(_) | Op::Select(_) => inst
                .args
                .iter()
                .any(|&arg| self.carries(lanes, arg, depth - 1)),
            Op::Param => lanes.arrivals(value).is_some_and(|all| {
                self.carries(lanes, all[0].1, depth - 1) || all.iter().any(|it| it.1 == self.param)
            }),
            _ => false,
        }
    }

    fn combine_by(&mut self, combination: Combination) -> Option<()> {
        (*self.combination.get_or_insert(combination) == combination).then_some(())
    }

    fn accumulate(&mut self, lanes: &mut Lanes, value: Value, depth: u32) -> Option<Parts> {
        if value == self.param {
            return Some(self.running.clone());
        }
        let depth = depth
            .checked_sub(1)
            .filter(|_| !lanes.plan.is_invariant(value))?;
        if let Some((order, x, y)) = as_extreme(lanes, value) {
            if self.size != lanes.inst(value).ty.size() {
                return None;
            }
            let (carrier, term) = if self.carries(lanes, x, depth) {
                (x, y)
            } else {
                (y, x)
            };
            self.combine_by(Combination::Extreme(order))?;
            let so_far = self.accumulate(lanes, carrier, depth)?;
            let term = lanes.of(term, self.size)?;
            return Combination::Extreme(order).of_vectors(lanes, self.size, &so_far, &term);
        }
        let inst = lanes.inst(value);
        match inst.op {
            Op::Param => lanes.merged(value, self.size, &mut |lanes, arg| {
                self.accumulate(lanes, arg, depth)
            }),
            Op::Binary(
                op @ (Binary::Add
                | Binary::Sub
                | Binary::Mul
                | Binary::And
                | Binary::Or
                | Binary::Xor),
            ) => {
                let carrier =
                    usize::from(op != Binary::Sub && !self.carries(lanes, inst.args[0], depth));
                self.combine_by(Combination::Binary(if op == Binary::Sub {
                    Binary::Add
                } else {
                    op
                }))?;
                let so_far = self.accumulate(lanes, inst.args[carrier], depth)?;
                let term = lanes.of(inst.args[1 - carrier], self.size)?;
                lanes.binary(op, Lane::unsigned(self.size), &so_far, &term)
            }
            _ => None,
        }
    }

    /// What the lanes hold before the first round, if the scalar starts as `first`.
    pub fn initial(&self, lanes: &mut Lanes, first: Value) -> Option<Parts> {
        let ty = lanes.prechecks.builder.ty(self.param);
        let neutral = match self.combination? {
            Combination::Extreme(_) => first,
            Combination::Binary(Binary::And) => lanes.prechecks.builder.constant(ty, -1),
            Combination::Binary(Binary::Mul) => lanes.prechecks.builder.constant(ty, 1),
            Combination::Binary(_) => lanes.prechecks.builder.zero(ty),
        };
        Some(Parts::from_elem(
            lanes.splat(Lane::unsigned(self.size), neutral)?,
            self.running.len(),
        ))
    }

    /// Combines `first` with all lanes of `parts`.
    pub fn total(&self, lanes: &mut Lanes, parts: &[Value], first: Value) -> Option<Value> {
        let combination = self.combination?;
        let lane = Lane::unsigned(self.size);
        let one = |vector| Parts::from_elem(vector, 1);
        let mut all = parts[0];
        for &part in &parts[1..] {
            all = combination.of_vectors(lanes, self.size, &one(all), &one(part))?[0];
        }
        let mut count = lanes.vectors(lane).shape().count();
        if lanes.plan.vector_size > 16 {
            let mut vectors = lanes.vectors(lane);
            let upper = vectors.half(all, true)?;
            let upper = vectors.reinterpret(upper, vectors.ty());
            all = combination.of_vectors(lanes, self.size, &one(all), &one(upper))?[0];
            count /= 2;
        }
        let mut total = first;
        for index in 0..count {
            let mut element = lanes.vectors(lane).element(all, index)?;
            if lanes.prechecks.builder.ty(first) == Ty::I32 {
                element = lanes.prechecks.builder.narrow(element);
            }
            total = combination.of_scalars(&mut lanes.prechecks.builder, total, element);
        }
        Some(total)
    }
}

/// If the value is whichever of two stands in some strict order to the other: that order, and the two.
fn as_extreme(lanes: &Lanes, value: Value) -> Option<(Cond, Value, Value)> {
    let inst = lanes.inst(value);
    let ((cond, x, y), chosen) = match inst.op {
        Op::Select(cond) => (
            (cond, inst.args[0], inst.args[1]),
            [inst.args[2], inst.args[3]],
        ),
        Op::Param => {
            let [(first, then), (second, otherwise)] = lanes.arrivals(value)?[..] else {
                return None;
            };
            let [first, second] = [deciding_edge(lanes, first)?, deciding_edge(lanes, second)?];
            (first.source == second.source)
                .then_some((lanes.condition_of(first)?, [then, otherwise]))?
        }
        _ => return None,
    };
    let order = match cond {
        Cond::Lt | Cond::Le => Cond::Lt,
        Cond::Gt | Cond::Ge => Cond::Gt,
        Cond::ULt | Cond::ULe => Cond::ULt,
        Cond::UGt | Cond::UGe => Cond::UGt,
        Cond::Eq | Cond::Ne => return None,
    };
    match chosen {
        _ if chosen == [x, y] => Some((order, x, y)),
        _ if chosen == [y, x] => Some((order.swap(), x, y)),
        _ => None,
    }
}

/// The edge of a branch that is the one way to this edge, and always leads to it.
fn deciding_edge(lanes: &Lanes, mut edge: EdgeId) -> Option<EdgeId> {
    while lanes.condition_of(edge).is_none() {
        let [only] = lanes
            .plan
            .edges_to(lanes.prechecks.builder.function, edge.source)[..]
        else {
            return None;
        };
        edge = Some(only).filter(|_| edge.source != lanes.plan.the_loop.header())?;
    }
    Some(edge)
}
