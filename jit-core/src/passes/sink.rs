//! Computing a variable's next value after the last use of its old one, as `items[i++]` does not,
//! so that one register can hold both.

use rustc_hash::FxHashMap;

use super::context::Context;
use crate::ir::{Block, Function, Op, Value};
use crate::transform::for_each_operand;

pub fn run(function: &mut Function, _: &mut Context) {
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let steps = early_steps(function, block);
        if !steps.is_empty() {
            function.blocks[block].insts = with_steps_last(function, block, &steps);
        }
    }
}

/// The instructions that step a parameter by a constant, where the block has other uses for it too.
fn early_steps(function: &Function, block: Block) -> Vec<Value> {
    let is_step = |&value: &Value| {
        let inst = &function.insts[value];
        matches!(inst.op, Op::Binary(_))
            && !function.behaviour(value).has_effect()
            && !inst.ty.is_gc()
            && function.op(inst.args[0]) == Op::Param
            && function.op(inst.args[1]).is_floating()
    };
    let mut steps: Vec<Value> = function.blocks[block]
        .insts
        .iter()
        .copied()
        .filter(is_step)
        .collect();
    if !steps.is_empty() {
        let mut uses: FxHashMap<Value, u32> = FxHashMap::default();
        for_each_operand(function, block, |operand| {
            *uses.entry(operand).or_default() += 1
        });
        steps.retain(|&step| uses[&function.arg(step, 0)] > 1);
    }
    steps
}

/// The block's instructions, with each step put off until its first use.
fn with_steps_last(function: &Function, block: Block, steps: &[Value]) -> Vec<Value> {
    let insts = &function.blocks[block].insts;
    let mut reordered = Vec::with_capacity(insts.len());
    let mut waiting = Vec::new();
    for &value in insts {
        let inst = &function.insts[value];
        // Across a call, the wait would only tie up a second register.
        let is_call = matches!(inst.op, Op::Call(_));
        reordered.extend(waiting.extract_if(.., |step| is_call || inst.args.contains(step)));
        if steps.contains(&value) {
            waiting.push(value);
        } else {
            reordered.push(value);
        }
    }
    reordered.append(&mut waiting);
    reordered
}
