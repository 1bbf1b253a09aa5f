//! A call whose results are just returned becomes a jump, if nothing in the frame can matter to the
//! callee.

use cranelift_entity::SecondaryMap;
use jit_ee::MethodHandle;

use super::context::Context;
use crate::analysis::exposed_slots;
use crate::ir::{Args, Block, Callee, Cfg, Effects, Exit, Function, Op, TailCandidate, Terminator};
use crate::types::Ty;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.forbids_tail_calls {
        return;
    }
    let candidates: Vec<(Block, usize)> = function
        .layout
        .iter()
        .filter_map(|&block| Some((block, final_call(function, block)?)))
        .collect();
    if candidates.is_empty() || exposes_frame(function) {
        return;
    }

    for (block, position) in candidates {
        let call = function.blocks[block].insts[position];
        let Op::Call(id) = function.op(call) else {
            unreachable!("a candidate is a call")
        };
        if !function.calls[id]
            .tail_candidate
            .is_some_and(|candidate| is_allowed(context, candidate))
        {
            continue;
        }
        let end = Terminator {
            il: function.insts[call].il,
            ..Terminator::new(Exit::TailCall(id), &function.insts[call].args)
        };
        function.blocks[block].insts.truncate(position);
        // A fault in the stub would be taken for one in this method's caller.
        if let Callee::CellInRegister(_) = function.calls[id].callee {
            function.append(block, Op::NullCheck, Ty::Void, &end.args[..1], end.il);
        }
        function.blocks[block].end = end;
    }
}

fn is_allowed(context: &Context, TailCandidate { declared, exact }: TailCandidate) -> bool {
    let caller = context.compilation().method().ftn;
    context
        .runtime()
        .can_tail_call(caller, MethodHandle(declared), MethodHandle(exact), false)
}

/// Asks about each call from which some path returns without a call that is sure to stay.
pub fn ask(function: &Function, context: &Context) {
    if function.forbids_tail_calls {
        return;
    }
    let cfg = Cfg::new(function);
    let mut seen: SecondaryMap<Block, bool> = SecondaryMap::new();
    let mut pending = cfg.order().to_vec();
    pending.retain(|&block| function.blocks[block].end.exit == Exit::Return);
    // A `try` may yet lose its clause, and its finally be copied in line.
    pending.extend(cfg.order().iter().filter(|&&block| {
        function.blocks[block].end.exit == Exit::EndFinally
            || function.blocks[block].end.exit.resumes_at().is_some()
    }));
    'blocks: while let Some(block) = pending.pop() {
        if std::mem::replace(&mut seen[block], true) {
            continue;
        }
        let insts = function.blocks[block].insts.iter().rev();
        for call in insts.filter_map(|&value| function.as_call(value)) {
            if let Some(candidate) = call.tail_candidate {
                is_allowed(context, candidate);
            }
            if call.effects == Effects::Any && call.byte_routine.is_none() {
                continue 'blocks;
            }
        }
        pending.extend(cfg.preds(block));
    }
}

/// Whether a callee might have a pointer into the frame. Only the runtime reads the generic context.
fn exposes_frame(function: &Function) -> bool {
    let context = function.generic_context.map(|(slot, ..)| slot);
    exposed_slots(function)
        .iter()
        .any(|(slot, &is_exposed)| is_exposed && Some(slot) != context)
}

/// What the method returns if the block's end leads straight to a return.
fn returned(function: &Function, block: Block) -> Option<Args> {
    let end = &function.blocks[block].end;
    match &end.edges[..] {
        [] if end.exit == Exit::Return => Some(end.args.clone()),
        [edge] => {
            let next = &function.blocks[edge.target];
            let passed = |&value| {
                next.params
                    .iter()
                    .position(|&param| param == value)
                    .map_or(value, |index| edge.args[index])
            };
            (next.insts.is_empty() && next.end.exit == Exit::Return)
                .then(|| next.end.args.iter().map(passed).collect())
        }
        _ => None,
    }
}

/// The position of the block's last call, if that can be a tail call.
fn final_call(function: &Function, block: Block) -> Option<usize> {
    let data = &function.blocks[block];
    if data.region.is_some() {
        return None;
    }
    let values = returned(function, block)?;
    let position = data
        .insts
        .iter()
        .rposition(|&value| !function.is_result(value))?;
    let inst = data.insts[position];
    let Op::Call(id) = function.op(inst) else {
        return None;
    };
    let call = &function.calls[id];
    let passes_through = values
        .iter()
        .zip(&function.returns)
        .all(|(&value, register)| match function.op(value) {
            Op::Result(index) => {
                function.arg(value, 0) == inst && call.results[usize::from(index)] == *register
            }
            // The callee gives back the buffer that it was given.
            _ => function.return_buffer == Some(value) && call.fills_return_buffer,
        });
    let fits = call.stack_structs.is_empty()
        && call.return_slot.is_none()
        && call.stack_bytes <= function.incoming_stack_bytes;
    (passes_through && fits && call.tail_candidate.is_some()).then_some(position)
}
