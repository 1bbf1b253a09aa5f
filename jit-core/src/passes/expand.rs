//! Expanding what was kept whole for the optimiser: helper calls that have a fast path, and large
//! copies.

use jit_ee::Helper;

use super::context::Context;
use super::fast_paths::add_fast_path;
use crate::helpers::call_helper;
use crate::ir::{
    Args, Base, Binary, Block, Builder, Cond, Effects, FastPath, Function, Inst, InstBuilder,
    Location, Op, OtherClasses, Place, Value,
};
use crate::transform::forget_guards;
use crate::types::Ty;
use crate::vm::Runtime;

/// How much of a large block one iteration moves.
const CHUNK: u32 = 128;
const IN_LOOP_WEIGHT: f32 = 2.0;

pub fn run(function: &mut Function, context: &mut Context) {
    let has_fast_path = function.calls.values().any(|call| call.fast_path.is_some());
    if !has_fast_path && !function.insts.values().any(|inst| is_large_block(&inst.op)) {
        return;
    }
    let mut has_expanded = false;
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        let insts = &builder.function.blocks[block].insts;
        if insts
            .iter()
            .any(|&value| needs_expanding(builder.function, block, value))
        {
            expand_block(builder, context.runtime(), block);
            has_expanded = true;
        }
    }
    // A call that has got a fast path is no longer on every path.
    if has_expanded {
        forget_guards(function, |_| true);
    }
}

fn expand_block(builder: &mut Builder, runtime: &Runtime, block: Block) {
    let end = builder.function.take_terminator(block);
    let mut insts = builder.reopen(block).into_iter().peekable();
    while let Some(value) = insts.next() {
        builder.take_il_of(value);
        if !needs_expanding(builder.function, block, value) {
            builder.keep(value);
        } else if let Op::Call(call) = builder.function.op(value) {
            let result = insts.next_if(|&next| builder.function.is_result(next));
            let fast_path = builder.function.calls[call].fast_path.take();
            add_fast_path(
                builder,
                fast_path.expect("it needs expanding"),
                value,
                result,
            );
        } else {
            move_large_block(builder, runtime, value);
        }
    }
    builder.set_il(end.il);
    builder.terminate(end);
}

fn needs_expanding(function: &Function, block: Block, value: Value) -> bool {
    match function.op(value) {
        Op::Call(call) => match function.calls[call].fast_path {
            // Its helper is slow enough to matter even in code that was expected never to run.
            Some(FastPath::Dictionary(_)) => true,
            // Where a cast is likely to need its helper all the same, the test pays only in a loop.
            Some(FastPath::Cast(path))
                if path.is_test
                    && path.others == OtherClasses::MayPass
                    && path.guesses[0].is_none() =>
            {
                function.blocks[block].weight > IN_LOOP_WEIGHT
            }
            Some(_) => function.blocks[block].weight > 0.0,
            None => false,
        },
        op => is_large_block(&op),
    }
}

fn is_large_block(op: &Op) -> bool {
    matches!(*op, Op::Copy { size, .. } | Op::Zero { size, .. } if size > Op::MAX_BLOCK)
}

/// Native `memset` and `memcpy` may run while the collector does, so only plain bytes are left to
/// them.
fn move_large_block(builder: &mut Builder, runtime: &Runtime, value: Value) {
    let Inst { op, args, .. } = builder.function.insts[value].clone();
    let (places, size) = match op {
        Op::Copy { to, from, size, .. } => (vec![to, from], size),
        Op::Zero { to, size } => (vec![to], size),
        _ => unreachable!("only blocks are large"),
    };
    let mut args = args.into_iter();
    let mut pointers: Vec<Value> = Vec::new();
    for place in places {
        let base = place.slot().map_or_else(
            || args.next().expect("the place has an operand"),
            |slot| builder.slot_location(slot).address,
        );
        pointers.push(builder.address_of(Location {
            offset: place.offset,
            ..Location::known(base)
        }));
    }
    if matches!(op, Op::Copy { gc: false, .. }) {
        pointers.push(builder.long(size.into()));
        call_helper(
            builder,
            runtime,
            Helper::MEMCPY,
            &pointers,
            Ty::Void,
            Effects::Any,
        );
        return;
    }
    let part = |builder: &mut Builder, offset: Value, size: u32| {
        let at = Place {
            base: Base::Operand,
            offset: 0,
        };
        let addresses: Args = pointers
            .iter()
            .map(|&pointer| builder.offset_by(pointer, offset))
            .collect();
        let op = match op {
            Op::Copy { .. } => Op::Copy {
                to: at,
                from: at,
                size,
                gc: true,
            },
            _ => Op::Zero { to: at, size },
        };
        builder.effect(op, &addresses);
    };
    let rounds = size / CHUNK;
    let body = builder.add_block(rounds as f32);
    let start = builder.long(0);
    let end = builder.long((rounds * CHUNK).into());
    builder.jump(body, &[start]);
    builder.switch_to(body);
    let offset = builder.function.add_param(body, Ty::I64);
    part(builder, offset, CHUNK);
    let next = builder.binary_with(Binary::Add, offset, CHUNK.into());
    builder.branch_away(
        Cond::Ne,
        [next, end],
        body,
        &[next],
        1.0 - 1.0 / rounds as f32,
    );
    if size % CHUNK != 0 {
        part(builder, end, size % CHUNK);
    }
}
