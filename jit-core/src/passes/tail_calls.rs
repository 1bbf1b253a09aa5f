//! A call whose results are just returned becomes a jump, if nothing in the frame can matter to the
//! callee.

use cranelift_entity::SecondaryMap;
use jit_ee::MethodHandle;

use super::context::Context;
use crate::abi::{place_arguments, result_registers};
use crate::ir::{Args, Block, Callee, Cfg, Effects, Exit, Function, Op, TailCandidate, Terminator};
use crate::target::Arch;
use crate::types::Ty;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.contract().forbids_tail_calls {
        return;
    }
    let arch = context.target().arch;
    let candidates: Vec<(Block, usize)> = function
        .layout
        .iter()
        .filter_map(|&block| Some((block, final_call(function, arch, block)?)))
        .collect();
    if candidates.is_empty() || exposes_frame(function, context) {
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
        if function.calls[id].callee == Callee::Stub {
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
    if function.contract().forbids_tail_calls {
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
fn exposes_frame(function: &Function, context: &mut Context) -> bool {
    let generic_context = function.contract().generic_context.map(|(slot, ..)| slot);
    context
        .exposed_slots(function)
        .iter()
        .any(|(slot, &is_exposed)| is_exposed && Some(slot) != generic_context)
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
fn final_call(function: &Function, arch: Arch, block: Block) -> Option<usize> {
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
    let returned_in = result_registers(arch, values.iter().map(|&value| function.ty(value)));
    let passes_through =
        values
            .iter()
            .zip(returned_in)
            .all(|(&value, register)| match function.op(value) {
                Op::Result(index) => {
                    let arrives_in =
                        result_registers(arch, call.results.iter().copied()).nth(index.into());
                    function.arg(value, 0) == inst && arrives_in == Some(register)
                }
                // The callee gives back the buffer that it was given.
                _ => function.contract().return_buffer == Some(value) && call.fills_return_buffer,
            });
    let placement = place_arguments(arch, function, call, &function.insts[inst].args);
    let fits = placement.copies.is_empty()
        && call.return_slot.is_none()
        && placement.stack_bytes <= function.contract().incoming_stack_bytes;
    (passes_through && fits && call.tail_candidate.is_some()).then_some(position)
}
