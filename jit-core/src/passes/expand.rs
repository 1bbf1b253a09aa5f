//! Expanding what was kept whole for the optimiser: helper calls that have a fast path, and large
//! copies.

use jit_ee::Helper;

use super::context::Context;
use crate::helpers::call_helper;
use crate::ir::{
    Args, Base, Binary, Block, Builder, Cond, Effects, FastPath, Function, Inst, InstBuilder,
    Location, MemoryKind, Op, Place, RARELY, Value,
};
use crate::transform::forget_guards;
use crate::types::{MemTy, Ty};
use crate::vm::Runtime;

/// How much of a large block one iteration moves.
const CHUNK: u32 = 128;

/// How often a cast meets null, and how often an object of a subclass.
const NULL_LIKELIHOOD: f32 = 0.1;
const SUBCLASS_LIKELIHOOD: f32 = 0.04;

pub fn run(function: &mut Function, context: &mut Context) {
    // A call that gets a fast path is no longer on every path.
    forget_guards(function, |_| true);
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        let insts = &builder.function.blocks[block].insts;
        if insts
            .iter()
            .any(|&value| needs_expanding(builder.function, block, value))
        {
            expand_block(builder, context.runtime(), block);
        }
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
            Some(_) => function.blocks[block].weight > 0.0,
            None => false,
        },
        Op::Copy { size, .. } | Op::Zero { size, .. } => size > Op::MAX_BLOCK,
        _ => false,
    }
}

/// The call's result becomes the parameter of the block where both ways meet, so that its users
/// need no change.
fn add_fast_path(builder: &mut Builder, fast_path: FastPath, call: Value, result: Option<Value>) {
    let args = builder.function.insts[call].args.clone();
    let done = builder.add_block(1.0);
    let slow = builder.add_block(0.0);
    let giving = |value: Value| result.map(|_| value).into_iter().collect::<Args>();
    match fast_path {
        FastPath::Dictionary(path) => {
            let (&offset, steps) = path.offsets.split_last().expect("a path ends at its entry");
            let mut dictionary = Location::known(args[0]);
            for &step in steps {
                dictionary.address = builder.load(dictionary.plus(step), MemTy::I64);
            }
            if let Some(size_offset) = path.size_offset {
                let size = builder.load(dictionary.plus(size_offset), MemTy::I64);
                let needed = builder.long(offset.into());
                builder.branch_away(Cond::Le, [size, needed], slow, &[], RARELY);
            }
            let handle = builder.load(dictionary.plus(offset), MemTy::I64);
            let null = builder.long(0);
            builder.branch_away(Cond::Eq, [handle, null], slow, &[], RARELY);
            builder.jump(done, &giving(handle));
        }
        FastPath::Initialized(flag) => {
            let flag = builder.address(flag);
            let flag = builder.load(
                Location {
                    volatile: true,
                    ..Location::known(flag)
                },
                MemTy::I32,
            );
            let operands = [builder.binary_with(Binary::And, flag, 1), builder.int(0)];
            builder.branch_away(Cond::Eq, operands, slow, &[], RARELY);
            builder.jump(done, &[]);
        }
        FastPath::Cast { decisive } => {
            let class = args[0];
            let object = args[1];
            let null = builder.zero(Ty::Ref);
            builder.branch_away(
                Cond::Eq,
                [object, null],
                done,
                &giving(if decisive { null } else { object }),
                NULL_LIKELIHOOD,
            );
            let actual = builder.load(
                Location::known(object)
                    .unchanging()
                    .within(MemoryKind::Field),
                MemTy::I64,
            );
            if decisive {
                builder.branch_away(Cond::Ne, [actual, class], done, &giving(null), 0.5)
            } else {
                builder.branch_away(Cond::Ne, [actual, class], slow, &[], SUBCLASS_LIKELIHOOD)
            }
            builder.jump(done, &giving(object));
        }
        FastPath::Unbox => {
            let actual = builder.method_table(args[1]);
            builder.branch_away(Cond::Ne, [actual, args[0]], slow, &[], RARELY);
            builder.jump(done, &[]);
        }
    }
    builder.switch_to(slow);
    builder.keep(call);
    let fresh: Args = result
        .map(|result| builder.emit(Op::Result(0), builder.ty(result), &[call]))
        .into_iter()
        .collect();
    builder.jump(done, &fresh);
    if let Some(result) = result {
        builder.function.insts[result].op = Op::Param;
        builder.function.insts[result].args = Args::new();
        builder.function.blocks[done].params.push(result);
    }
    builder.switch_to(done);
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
