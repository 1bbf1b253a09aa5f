//! Computing a variable's next value after the last use of its old one, as `items[i++]` does not,
//! so that one register can hold both.

use super::edit::for_each_operand;
use crate::compilation::Compilation;
use crate::ir::{Op, Value};

pub fn run(c: &mut Compilation) {
    let function = &mut c.function;
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let data = &function.blocks[block];
        let is_step = |&value: &Value| {
            let inst = &function.insts[value];
            matches!(inst.op, Op::Binary(_))
                && !function.behaviour(value).has_effect()
                && !inst.ty.is_gc()
                && function.op(inst.args[0]) == Op::Param
                && function.op(inst.args[1]).is_floating()
        };
        let mut steps: Vec<Value> = data.insts.iter().copied().filter(is_step).collect();
        if steps.is_empty() {
            continue;
        }
        let mut sunk = Vec::with_capacity(data.insts.len());
        let mut waiting: Vec<Value> = Vec::new();
        let mut old_values_used = Vec::new();
        for_each_operand(function, block, |operand| {
            old_values_used.extend(
                steps
                    .iter()
                    .filter(|&&step| function.arg(step, 0) == operand)
                    .copied(),
            )
        });
        steps.retain(|step| old_values_used.iter().filter(|&it| it == step).count() > 1);
        for &value in &data.insts {
            let inst = &function.insts[value];
            // Across a call, the wait would only tie up a second register.
            sunk.extend(waiting.extract_if(.., |step| {
                inst.args.contains(step) || matches!(inst.op, Op::Call(_))
            }));
            if steps.contains(&value) {
                waiting.push(value)
            } else {
                sunk.push(value)
            }
        }
        sunk.append(&mut waiting);
        function.blocks[block].insts = sunk;
    }
}
