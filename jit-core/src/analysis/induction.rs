//! Induction variables: loop parameters that only ever rise, or only ever fall, without wrapping.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use crate::ir::{Binary, Block, Bounds, Cfg, Cond, Exit, Function, Op, Value, bounds_of, full_map};
use crate::types::Ty;

/// How many dominators up a guard is looked for, and how many steps make up one iteration's change.
const MAX_GUARD_DISTANCE: usize = 24;
const MAX_STEPS: u32 = 6;
/// A parameter with more arguments is not followed.
const MAX_JOINED_PATHS: usize = 3;

pub struct Induction {
    cfg: Rc<Cfg>,
    /// The block of each parameter and binary operation, with a parameter's index.
    definitions: SecondaryMap<Value, Option<(Block, u32)>>,
}

impl Induction {
    pub(super) fn new(function: &Function, cfg: Rc<Cfg>) -> Induction {
        let mut definitions = full_map(function.insts.len());
        for &block in cfg.order() {
            let data = &function.blocks[block];
            let steps = data
                .insts
                .iter()
                .filter(|&&value| matches!(function.op(value), Op::Binary(_)));
            for (index, &value) in data.params.iter().chain(steps).enumerate() {
                definitions[value] = Some((block, index as u32));
            }
        }
        Induction { cfg, definitions }
    }

    /// What each edge passes to a parameter, with the edge's source.
    fn arguments<'f>(
        &'f self,
        function: &'f Function,
        block: Block,
        param: Value,
    ) -> impl Iterator<Item = (Block, Value)> + 'f {
        let index = self.definitions[param].map(|(_, index)| index as usize);
        self.cfg.preds(block).iter().flat_map(move |&pred| {
            let edges = function.blocks[pred]
                .end
                .edges
                .iter()
                .filter(move |edge| edge.target == block);
            edges.filter_map(move |edge| Some((pred, edge.args[index?])))
        })
    }

    /// For a parameter of a loop's header: how it always compares to its first value, and that
    /// value.
    pub fn relation(
        &self,
        function: &Function,
        header: Block,
        param: Value,
    ) -> Option<(Cond, Value)> {
        if !matches!(function.ty(param), Ty::I32 | Ty::I64) {
            return None;
        }
        let is_back = |pred: Block| self.cfg.is_back_edge(pred, header);
        let mut firsts = self
            .arguments(function, header, param)
            .filter(|it| !is_back(it.0))
            .map(|it| it.1);
        let first = firsts
            .next()
            .filter(|&first| firsts.all(|other| other == first))?;
        let always = |rising| {
            self.arguments(function, header, param)
                .filter(|it| is_back(it.0))
                .all(|it| self.moves(function, it.1, param, rising, MAX_STEPS))
        };
        if always(true) {
            Some((Cond::Ge, first))
        } else {
            always(false).then_some((Cond::Le, first))
        }
    }

    /// Whether `value` is `param` moved only in the one direction.
    fn moves(
        &self,
        function: &Function,
        value: Value,
        param: Value,
        rising: bool,
        steps: u32,
    ) -> bool {
        let Some((block, _)) = self.definitions[value].filter(|_| value != param && steps > 0)
        else {
            return value == param;
        };
        match function.op(value) {
            Op::Param => {
                self.cfg.preds(block).len() <= MAX_JOINED_PATHS
                    && self.arguments(function, block, value).all(|it| {
                        self.moves(function, it.1, param, rising, steps.saturating_sub(2))
                    })
            }
            Op::Binary(op @ (Binary::Add | Binary::CheckedAdd)) => {
                let base = function.arg(value, 0);
                let step = bounds_of(function, function.arg(value, 1));
                let right_way = if rising {
                    step.low >= 0
                } else {
                    step.high <= 0
                };
                right_way
                    && (op == Binary::CheckedAdd || self.has_room(function, block, base, step))
                    && self.moves(function, base, param, rising, steps - 1)
            }
            _ => false,
        }
    }

    /// Whether a test that dominates the block leaves `value` room for the step.
    fn has_room(&self, function: &Function, block: Block, value: Value, step: Bounds) -> bool {
        let all = Bounds::all(function.ty(value));
        let leaves_room = |cond: Cond, x: Value, y: Value| {
            let (cond, other) = if x == value {
                (cond, y)
            } else if y == value {
                (cond.swap(), x)
            } else {
                return false;
            };
            let other = bounds_of(function, other);
            let strict = i128::from(matches!(cond, Cond::Lt | Cond::Gt | Cond::ULt));
            let fits_above =
                i128::from(other.high) - strict + i128::from(step.high) <= all.high.into();
            match cond {
                Cond::Lt | Cond::Le => step.low >= 0 && fits_above,
                Cond::ULt | Cond::ULe => other.low >= 0 && fits_above,
                Cond::Gt | Cond::Ge => {
                    step.high <= 0
                        && i128::from(other.low) + strict + i128::from(step.low) >= all.low.into()
                }
                _ => false,
            }
        };
        std::iter::successors(Some(block), |&it| self.cfg.idom(it))
            .take(MAX_GUARD_DISTANCE)
            .any(|guarded| {
                let &[pred] = self.cfg.preds(guarded) else {
                    return false;
                };
                let end = &function.blocks[pred].end;
                let Exit::Branch(cond) = end.exit else {
                    return false;
                };
                leaves_room(
                    if end.edges[0].target == guarded {
                        cond
                    } else {
                        cond.negate(false)
                    },
                    end.args[0],
                    end.args[1],
                )
            })
    }
}
