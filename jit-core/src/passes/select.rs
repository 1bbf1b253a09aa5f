//! If-conversion: a branch that only chooses a value becomes a conditional move.
//!
//! Inside a loop that puts the choice on every iteration's critical path, so there it is done only
//! for a branch that is expected to go either way and does not depend on memory.

use super::context::Context;
use crate::ir::{
    Args, Block, Builder, Cfg, Cond, Edge, Exit, Function, InstBuilder, Op, Unary, Value,
};
use crate::transform::{prune, simplify_cfg};
use crate::types::Ty;

/// A branch that goes one way more often than this is predicted well.
const PREDICTABLE: f32 = 0.85;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.layout.len() < 2 {
        return;
    }
    prune(function);
    let forest = context.loops(function);
    let cfg = context.cfg(function);
    let mut changed = false;
    for &block in cfg.order().iter().rev() {
        let in_loop = forest.innermost(block).is_some();
        if let Some(choice) = Choice::at(function, &cfg, block)
            && choice.pays(function, in_loop)
        {
            choice.convert(&mut Builder::new(function));
            changed = true;
        }
    }
    if changed {
        simplify_cfg(function);
    }
}

/// One side of a branch: an edge, and perhaps a block with at most one cheap instruction.
struct Arm {
    join: Block,
    args: Args,
    /// That instruction, with its block.
    inst: Option<(Block, Value)>,
}

impl Arm {
    fn new(function: &Function, cfg: &Cfg, edge: &Edge) -> Arm {
        let is_cheap = |&value: &Value| {
            let is_arithmetic = matches!(
                function.op(value),
                Op::Binary(_)
                    | Op::Compare(_)
                    | Op::Unary(Unary::Neg | Unary::Not | Unary::Extend { .. })
            );
            is_arithmetic
                && matches!(function.ty(value), Ty::I32 | Ty::I64)
                && function.can_speculate(value, |_| false)
        };
        let data = &function.blocks[edge.target];
        let is_private = cfg.preds(edge.target).len() == 1 && data.params.is_empty();
        match &data.end.edges[..] {
            [onward] if is_private && data.insts.len() <= 1 && data.insts.iter().all(is_cheap) => {
                Arm {
                    join: onward.target,
                    args: onward.args.clone(),
                    inst: data.insts.first().map(|&inst| (edge.target, inst)),
                }
            }
            _ => Arm {
                join: edge.target,
                args: edge.args.clone(),
                inst: None,
            },
        }
    }
}

/// A branch whose arms meet again, and differ in one integer or pointer argument.
struct Choice {
    block: Block,
    cond: Cond,
    compared: [Value; 2],
    arms: [Arm; 2],
    /// That argument's position, and its value on each arm.
    index: usize,
    chosen: [Value; 2],
}

impl Choice {
    fn at(function: &Function, cfg: &Cfg, block: Block) -> Option<Choice> {
        let end = &function.blocks[block].end;
        let Exit::Branch(cond) = end.exit else {
            return None;
        };
        let arms = [0, 1].map(|index| Arm::new(function, cfg, &end.edges[index]));
        let [then, otherwise] = &arms;
        if then.join != otherwise.join {
            return None;
        }
        let mut differing =
            (0..then.args.len()).filter(|&index| then.args[index] != otherwise.args[index]);
        let (Some(index), None) = (differing.next(), differing.next()) else {
            return None;
        };
        let chosen = [then.args[index], otherwise.args[index]];
        let ty = function.ty(function.blocks[then.join].params[index]);
        let fits = ty.is_int() && chosen.iter().all(|&value| function.ty(value) == ty);
        fits.then(|| Choice {
            block,
            cond,
            compared: [end.args[0], end.args[1]],
            arms,
            index,
            chosen,
        })
    }

    /// The two values, if both are 32-bit constants.
    fn constants(&self, function: &Function) -> Option<[i64; 2]> {
        let [then, otherwise] = self.chosen;
        (function.ty(then) == Ty::I32)
            .then_some([function.as_const(then)?, function.as_const(otherwise)?])
    }

    fn pays(&self, function: &Function, in_loop: bool) -> bool {
        let constants = self.constants(function);
        if let Some([0, 1] | [1, 0]) = constants {
            return true;
        }
        let [x, y] = self.compared;
        let likelihood = function.blocks[self.block].end.edges[0].likelihood;
        let is_toss_up = (1.0 - PREDICTABLE..=PREDICTABLE).contains(&likelihood);
        let is_min_or_max = self.chosen == [x, y] || self.chosen == [y, x];
        is_toss_up && function.ty(x).is_int() && (!in_loop || constants.is_some() || is_min_or_max)
    }

    fn convert(self, builder: &mut Builder) {
        builder.switch_to(self.block);
        builder.set_il(builder.function.blocks[self.block].end.il);
        for (arm, inst) in self.arms.iter().filter_map(|arm| arm.inst) {
            builder.function.blocks[arm].insts.clear();
            builder.keep(inst);
        }
        let [x, y] = self.compared;
        let [then, otherwise] = self.chosen;
        let result = match self.constants(builder.function) {
            Some([1, 0]) => builder.compare(self.cond, x, y),
            Some([0, 1]) => builder.compare(self.cond.negate(builder.ty(x).is_float()), x, y),
            _ => builder.emit(
                Op::Select(self.cond),
                builder.ty(then),
                &[x, y, then, otherwise],
            ),
        };
        let [mut arm, _] = self.arms;
        arm.args[self.index] = result;
        builder.jump(arm.join, &arm.args);
    }
}
