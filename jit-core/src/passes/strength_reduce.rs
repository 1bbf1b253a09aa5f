//! Strength reduction: a loop's counter times an invariant becomes a counter of its own.
//!
//! Both wrap alike, so this needs no proof unless the counter is widened before it is multiplied.

use std::ops::RangeInclusive;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::context::Context;
use crate::analysis::Induction;
use crate::ir::{
    Binary, Block, Builder, Cfg, Cond, Function, Inst, InstBuilder, Op, Unary, Value, bounds_of,
};
use crate::transform::{EdgeId, Replacements, edges_to, prune};
use crate::types::Ty;

/// Each holds a register for the whole loop.
const MAX_STRIDES: usize = 2;
/// A new counter is stepped in every iteration, so the product must be needed in most.
const MIN_SHARE_OF_ITERATIONS: f32 = 0.5;
/// For elements of 16 to 256 bytes.
const ELEMENT_SHIFTS: RangeInclusive<i64> = 4..=8;

struct Reducer<'l> {
    header: Block,
    cfg: &'l Cfg,
    /// The header of the loop that a value was last found in.
    inside: &'l SecondaryMap<Value, Option<Block>>,
}

/// `counter * factor`, with the counter perhaps widened first.
struct Product {
    value: Value,
    /// Among the header's parameters.
    counter: usize,
    step: i64,
    factor: Value,
}

pub fn run(function: &mut Function, context: &mut Context) {
    if !function
        .insts
        .values()
        .any(|inst| multiplies(function, inst))
    {
        return;
    }
    prune(function);
    let forest = context.loops(function);
    if forest.inner_first().is_empty() {
        return;
    }
    let cfg = context.cfg(function);
    let induction = context.induction(function);
    let mut inside = SecondaryMap::new();
    let mut replacements = Replacements::default();
    for the_loop in forest.inner_first() {
        let header = the_loop.header();
        let blocks = the_loop.blocks();
        for value in blocks
            .iter()
            .flat_map(|&block| function.blocks[block].values())
        {
            inside[value] = Some(header);
        }
        let weight = function.blocks[header].weight;
        let frequent = blocks
            .iter()
            .map(|&block| &function.blocks[block])
            .filter(|it| it.weight > MIN_SHARE_OF_ITERATIONS * weight);
        let insts = frequent.flat_map(|data| &data.insts).copied();
        // Beside a call, a multiplication costs nothing, and a register much.
        if insts
            .clone()
            .any(|value| matches!(function.op(value), Op::Call(_)))
        {
            continue;
        }
        let reducer = Reducer {
            header,
            cfg: &cfg,
            inside: &inside,
        };
        let candidates = insts
            .filter(|&it| {
                multiplies(function, &function.insts[it]) && !replacements.is_replaced(it)
            })
            .collect::<Vec<_>>();
        let products: SmallVec<[Product; MAX_STRIDES]> = candidates
            .into_iter()
            .filter_map(|it| reducer.product(function, &induction, it))
            .take(MAX_STRIDES)
            .collect();
        for product in products {
            let counter = reducer.add_counter(&mut Builder::new(function), &product);
            replacements.insert(product.value, counter);
        }
    }
    replacements.apply(function);
}

/// The offset of an element is a shift if its size is a power of two. An address does the small ones.
fn multiplies(function: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Binary(Binary::Mul) => inst.ty.is_int(),
        Op::Binary(Binary::Shl) if inst.ty == Ty::I64 => {
            let count = function.as_const(inst.args[1]);
            count.is_some_and(|count| ELEMENT_SHIFTS.contains(&count))
        }
        _ => false,
    }
}

impl Reducer<'_> {
    /// What each iteration adds to the parameter.
    fn step(&self, function: &Function, index: usize) -> Option<i64> {
        let param = function.blocks[self.header].params[index];
        let latches = self
            .cfg
            .preds(self.header)
            .iter()
            .filter(|&&pred| self.cfg.is_back_edge(pred, self.header));
        let edges = latches
            .flat_map(|&pred| &function.blocks[pred].end.edges)
            .filter(|it| it.target == self.header);
        let mut steps = edges.map(|edge| {
            let next = &function.insts[edge.args[index]];
            (next.op == Op::Binary(Binary::Add) && next.args[0] == param)
                .then(|| function.as_const(next.args[1]))?
        });
        steps
            .next()?
            .filter(|&first| steps.all(|other| other == Some(first)))
    }

    fn product(
        &self,
        function: &mut Function,
        induction: &Induction,
        value: Value,
    ) -> Option<Product> {
        let is_invariant = |value: Value| self.inside[value] != Some(self.header);
        let x = function.arg(value, 0);
        let mut y = function.arg(value, 1);
        if function.op(value) == Op::Binary(Binary::Shl) {
            y = function.constant(Ty::I64, 1 << function.as_const(y)?);
        }
        let (varying, factor) = if is_invariant(y) { (x, y) } else { (y, x) };
        let param = match function.op(varying) {
            Op::Unary(Unary::Extend { bits: 32, .. }) => function.arg(varying, 0),
            _ => varying,
        };
        // These cost no more than an addition, unless the counter has to be widened first.
        let is_cheap = function.op(value) == Op::Binary(Binary::Shl)
            || matches!(function.as_const(factor), Some(3 | 5 | 9));
        if !is_invariant(factor) || is_cheap && param == varying {
            return None;
        }
        let counter = function.blocks[self.header]
            .params
            .iter()
            .position(|&it| it == param)?;
        let widens_evenly = || {
            let relation = induction.relation(function, self.header, param);
            function.ty(param) == Ty::I32
                && matches!(relation, Some((Cond::Ge, first)) if bounds_of(function, first).low >= 0)
        };
        let step = self.step(function, counter)?;
        (param == varying || widens_evenly()).then_some(Product {
            value,
            counter,
            step,
            factor,
        })
    }

    fn add_counter(&self, builder: &mut Builder, product: &Product) -> Value {
        let ty = builder.ty(product.value);
        let counter = builder.function.add_param(self.header, ty);

        for EdgeId { source, index } in edges_to(builder.function, self.cfg, self.header) {
            builder.switch_to(source);
            let passed = if self.cfg.is_back_edge(source, self.header) {
                let stride = builder.binary_with(Binary::Mul, product.factor, product.step);
                builder.binary(Binary::Add, counter, stride)
            } else {
                let first = builder.function.blocks[source].end.edges[index].args[product.counter];
                let first = if ty == Ty::I64 {
                    builder.widen(first, false)
                } else {
                    first
                };
                builder.binary(Binary::Mul, first, product.factor)
            };
            builder.function.blocks[source].end.edges[index]
                .args
                .push(passed);
        }
        counter
    }
}
