//! Strength reduction: a loop's counter times an invariant becomes a counter of its own.
//!
//! Both wrap alike, so this needs no proof unless the counter is widened before it is multiplied.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::edit::Replacements;
use super::induction::Induction;
use super::weights::loops;
use crate::compilation::Compilation;
use crate::fold::bounds_of;
use crate::ir::*;

/// Each holds a register for the whole loop.
const MAX_STRIDES: usize = 2;

struct Loop<'l> {
    header: Block,
    graph: &'l Graph,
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

pub fn run(c: &mut Compilation) {
    let multiplies = |inst: &Inst| inst.op == Op::Binary(Binary::Mul) && inst.ty.is_int();
    if !c.function.insts.values().any(multiplies) {
        return;
    }
    let Some(loops) = loops(&mut c.function) else {
        return;
    };
    let graph = Graph::new(&c.function);
    let induction = Induction::new(&c.function, &graph);
    let (mut inside, mut replacements) = (SecondaryMap::new(), Replacements::default());
    for blocks in loops {
        let (function, header) = (&c.function, blocks[0]);
        for data in blocks.iter().map(|&block| &function.blocks[block]) {
            data.params
                .iter()
                .chain(&data.insts)
                .for_each(|&value| inside[value] = Some(header));
        }
        let weight = function.blocks[header].weight;
        let frequent = blocks
            .iter()
            .map(|&block| &function.blocks[block])
            .filter(|it| it.weight > 0.5 * weight);
        let insts = frequent.flat_map(|data| &data.insts).copied();
        // Beside a call, a multiplication costs nothing, and a register much.
        if insts
            .clone()
            .any(|value| matches!(function.op(value), Op::Call(_)))
        {
            continue;
        }
        let this = Loop {
            header,
            graph: &graph,
            inside: &inside,
        };
        let candidates =
            insts.filter(|&it| multiplies(&function.insts[it]) && replacements.resolve(it) == it);
        let products: SmallVec<[Product; MAX_STRIDES]> = candidates
            .filter_map(|it| this.product(function, &induction, it))
            .take(MAX_STRIDES)
            .collect();
        for product in products {
            replacements.insert(product.value, this.add_counter(c, &product));
        }
    }
    replacements.apply(&mut c.function);
}

impl Loop<'_> {
    /// What each iteration adds to the parameter.
    fn step(&self, function: &Function, index: usize) -> Option<i64> {
        let param = function.blocks[self.header].params[index];
        let latches = self
            .graph
            .preds(self.header)
            .iter()
            .filter(|&&pred| self.graph.dominates(self.header, pred));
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

    fn product(&self, function: &Function, induction: &Induction, value: Value) -> Option<Product> {
        let is_invariant = |value: Value| self.inside[value] != Some(self.header);
        let (x, y) = (function.arg(value, 0), function.arg(value, 1));
        let (varying, factor) = if is_invariant(y) { (x, y) } else { (y, x) };
        // These factors cost no more than an addition.
        if !is_invariant(factor) || matches!(function.as_const(factor), Some(3 | 5 | 9)) {
            return None;
        }
        let param = match function.op(varying) {
            Op::Unary(Unary::Extend { bits: 32, .. }) => function.arg(varying, 0),
            _ => varying,
        };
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

    fn add_counter(&self, c: &mut Compilation, product: &Product) -> Value {
        let ty = c.ty(product.value);
        let counter = c.function.add_param(self.header, ty);
        c.il = NO_IL;
        for same in self.graph.preds(self.header).chunk_by(|a, b| a == b) {
            let pred = same[0];
            for index in 0..c.function.blocks[pred].end.edges.len() {
                let edge = &c.function.blocks[pred].end.edges[index];
                if edge.target != self.header {
                    continue;
                }
                let first = edge.args[product.counter];
                c.block = Some(pred);
                let passed = if self.graph.dominates(self.header, pred) {
                    let stride = c.binary_with(Binary::Mul, product.factor, product.step);
                    c.binary(Binary::Add, counter, stride)
                } else {
                    let first = if ty == Ty::I64 {
                        c.widen(first, false)
                    } else {
                        first
                    };
                    c.binary(Binary::Mul, first, product.factor)
                };
                c.function.blocks[pred].end.edges[index].args.push(passed);
            }
        }
        counter
    }
}
