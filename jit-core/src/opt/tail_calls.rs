//! A call whose results are just returned becomes a jump, if nothing in the frame can matter to the
//! callee.

use super::slots::exposed_slots;
use crate::compilation::Compilation;
use crate::ir::{Args, Block, Callee, Exit, Function, Op, Terminator, Ty};

pub fn run(c: &mut Compilation) {
    if c.forbids_tail_calls {
        return;
    }
    let candidates: Vec<(Block, usize)> = c
        .function
        .layout
        .iter()
        .filter_map(|&block| Some((block, final_call(c, block)?)))
        .collect();
    if candidates.is_empty()
        || exposed_slots(&c.function).iter().any(|(slot, &exposed)| {
            exposed && c.function.generic_context.is_none_or(|it| it.0 != slot)
        })
    {
        return;
    }
    for (block, position) in candidates {
        let function = &mut c.function;
        let call = function.blocks[block].insts[position];
        let Op::Call(id) = function.op(call) else {
            unreachable!("a candidate is a call")
        };
        if !c.notes[id].tail_candidate.is_some_and(|(declared, exact)| {
            c.runtime
                .can_tail_call(c.method.ftn, declared, exact, false)
        }) {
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
fn final_call(c: &Compilation, block: Block) -> Option<usize> {
    let (function, data) = (&c.function, &c.function.blocks[block]);
    let values = returned(function, block).filter(|_| data.region.is_none())?;
    let position = data
        .insts
        .iter()
        .rposition(|&value| !matches!(function.op(value), Op::Result(_)))?;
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
            _ => c.return_buffer == Some(value) && c.notes[id].fills_return_buffer,
        });
    let fits = call.stack_structs.is_empty()
        && call.return_slot.is_none()
        && call.stack_bytes <= c.incoming_stack_bytes;
    (passes_through && fits && c.notes[id].tail_candidate.is_some()).then_some(position)
}
