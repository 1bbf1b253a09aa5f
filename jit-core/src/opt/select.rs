//! If-conversion: a branch that only chooses a value becomes a conditional move.
//!
//! Inside a loop that puts the choice on every iteration's critical path, so there it is done only
//! for a branch that is expected to go either way and does not depend on memory.

use super::simplify;
use super::weights::loops;
use crate::compilation::Compilation;
use crate::ir::*;

/// A branch that goes one way more often than this is predicted well.
const PREDICTABLE: f32 = 0.85;

pub fn run(c: &mut Compilation) {
    if c.function.layout.len() < 2 {
        return;
    }
    let mut in_loop = cranelift_entity::SecondaryMap::<Block, bool>::new();
    loops(&mut c.function)
        .into_iter()
        .flatten()
        .flatten()
        .for_each(|block| in_loop[block] = true);
    let graph = Graph::new(&c.function);
    let mut changed = false;
    for &block in graph.order.iter().rev() {
        changed |= convert(c, &graph, block, in_loop[block]).is_some();
    }
    if changed {
        simplify::run(c);
    }
}

/// Where the edge leads past a block with at most one cheap instruction, with the arguments and
/// that instruction.
fn arm(function: &Function, graph: &Graph, edge: &Edge) -> (Block, Args, Option<Value>) {
    let data = &function.blocks[edge.target];
    let is_cheap = |&value: &Value| {
        let op = function.op(value);
        matches!(function.ty(value), Ty::I32 | Ty::I64)
            && function.can_speculate(value, |_| false)
            && matches!(
                op,
                Op::Binary(_) | Op::Unary(Unary::Neg | Unary::Not | Unary::Extend { .. })
            )
    };
    match &data.end.edges[..] {
        [onward]
            if graph.preds(edge.target).len() == 1
                && data.params.is_empty()
                && data.insts.len() <= 1
                && data.insts.iter().all(is_cheap) =>
        {
            (
                onward.target,
                onward.args.clone(),
                data.insts.first().copied(),
            )
        }
        _ => (edge.target, edge.args.clone(), None),
    }
}

fn convert(c: &mut Compilation, graph: &Graph, block: Block, in_loop: bool) -> Option<()> {
    let function = &c.function;
    let end = &function.blocks[block].end;
    let Exit::Branch(cond) = end.exit else {
        return None;
    };
    let ((target, mut args, first), (other_target, other_args, second)) = (
        arm(function, graph, &end.edges[0]),
        arm(function, graph, &end.edges[1]),
    );
    let mut differing =
        (0..args.len().min(other_args.len())).filter(|&index| args[index] != other_args[index]);
    let index = differing
        .next()
        .filter(|_| target == other_target && differing.next().is_none())?;
    let (x, y, then, otherwise) = (end.args[0], end.args[1], args[index], other_args[index]);
    let ty = function.ty(function.blocks[target].params[index]);
    let constants = function
        .as_const(then)
        .zip(function.as_const(otherwise))
        .filter(|_| ty == Ty::I32);
    let is_flag = matches!(constants, Some((0, 1) | (1, 0)));
    let likelihood = end.edges[0].likelihood;
    let is_toss_up = (1.0 - PREDICTABLE..=PREDICTABLE).contains(&likelihood);
    let same_type = [then, otherwise].iter().all(|&it| function.ty(it) == ty);
    let pays = is_flag
        || is_toss_up
            && function.ty(x).is_int()
            && (!in_loop
                || constants.is_some()
                || [x, y] == [then, otherwise]
                || [y, x] == [then, otherwise]);
    if !ty.is_int() || !same_type || !pays {
        return None;
    }
    let (il, float, arms) = (
        end.il,
        function.ty(x).is_float(),
        [end.edges[0].target, end.edges[1].target],
    );
    (c.block, c.il) = (Some(block), il);
    for (arm, inst) in arms.into_iter().zip([first, second]) {
        if let Some(inst) = inst {
            c.function.blocks[arm].insts.clear();
            c.keep(inst);
        }
    }
    args[index] = match constants {
        Some((1, 0)) => c.compare(cond, x, y),
        Some((0, 1)) => c.compare(cond.negate(float), x, y),
        _ => c.emit(Op::Select(cond), ty, &[x, y, then, otherwise]),
    };
    c.jump(target, &args);
    Some(())
}
