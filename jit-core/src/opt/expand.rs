//! Expanding what was kept whole for the optimiser: helper calls that have a shortcut, and large
//! copies.

use jit_ee::{Helper, RuntimeLookup};

use super::edit::forget_guards;
use crate::build::Location;
use crate::compilation::{Compilation, Shortcut};
use crate::ir::*;

/// How much of a large block one iteration moves.
const CHUNK: u32 = 128;

pub fn run(c: &mut Compilation) {
    // A call that gets a shortcut is no longer on every path.
    forget_guards(&mut c.function, |_| true);
    for index in 0..c.function.layout.len() {
        let block = c.function.layout[index];
        if !c.function.blocks[block]
            .insts
            .iter()
            .any(|&value| needs_expanding(c, block, value))
        {
            continue;
        }
        let data = &mut c.function.blocks[block];
        let (insts, end) = (
            std::mem::take(&mut data.insts),
            std::mem::replace(&mut data.end, Terminator::new(Exit::Unreachable, &[])),
        );
        c.block = Some(block);
        let mut insts = insts.into_iter().peekable();
        while let Some(value) = insts.next() {
            c.il = c.function.insts[value].il;
            match c.function.op(value) {
                _ if !needs_expanding(c, block, value) => c.keep(value),
                Op::Call(call) => {
                    let result =
                        insts.next_if(|&next| matches!(c.function.op(next), Op::Result(_)));
                    let shortcut = c.notes[call].shortcut.take().expect("it needs expanding");
                    take_shortcut(c, shortcut, value, result);
                }
                _ => move_large_block(c, value),
            }
        }
        c.il = end.il;
        c.terminate(end);
    }
}

fn needs_expanding(c: &Compilation, block: Block, value: Value) -> bool {
    match c.function.op(value) {
        // The dictionary helper is slow enough to matter even in code that was expected never to
        // run.
        Op::Call(call) => c.notes[call].shortcut.is_some_and(|it| {
            matches!(it, Shortcut::Dictionary(_)) || c.function.blocks[block].weight > 0.0
        }),
        Op::Copy { size, .. } | Op::Zero { size, .. } => size > Op::MAX_BLOCK,
        _ => false,
    }
}

/// The call's result becomes the parameter of the block where both ways meet, so that its users
/// need no change.
fn take_shortcut(c: &mut Compilation, shortcut: Shortcut, call: Value, result: Option<Value>) {
    let args = c.function.insts[call].args.clone();
    let (done, slow) = (c.add_block(1.0), c.add_block(0.0));
    let giving = |value: Value| result.map(|_| value).into_iter().collect::<Args>();
    match shortcut {
        Shortcut::Dictionary(lookup) => {
            let last = lookup.indirections - 1;
            let (dictionary, offset) = (
                c.follow_lookup(args[0], &lookup, last, false),
                lookup.offsets[usize::from(last)],
            );
            if lookup.size_offset != RuntimeLookup::NO_SIZE_CHECK {
                let sizes = [
                    c.load(
                        Location::known(dictionary).plus(lookup.size_offset.into()),
                        MemTy::I64,
                    ),
                    c.long(offset as i64),
                ];
                c.branch_away(Cond::Le, sizes, slow, &[], 0.001);
            }
            let (handle, null) = (
                c.load(Location::known(dictionary).plus(offset as u32), MemTy::I64),
                c.long(0),
            );
            c.branch_away(Cond::Eq, [handle, null], slow, &[], 0.001);
            c.jump(done, &giving(handle));
        }
        Shortcut::Initialized(flag) => {
            let flag = c.address(flag);
            let flag = c.load(
                Location {
                    volatile: true,
                    ..Location::known(flag)
                },
                MemTy::I32,
            );
            let operands = [c.binary_with(Binary::And, flag, 1), c.int(0)];
            c.branch_away(Cond::Eq, operands, slow, &[], 0.001);
            c.jump(done, &[]);
        }
        Shortcut::Cast { decisive } => {
            let (class, object, null) = (args[0], args[1], c.zero(Ty::Ref));
            c.branch_away(
                Cond::Eq,
                [object, null],
                done,
                &giving(if decisive { null } else { object }),
                0.1,
            );
            let actual = c.load(
                Location::known(object).unchanging().within(Area::Field),
                MemTy::I64,
            );
            match decisive {
                true => c.branch_away(Cond::Ne, [actual, class], done, &giving(null), 0.5),
                false => c.branch_away(Cond::Ne, [actual, class], slow, &[], 0.04),
            }
            c.jump(done, &giving(object));
        }
        Shortcut::Unbox => {
            let actual = c.method_table(args[1]);
            c.branch_away(Cond::Ne, [actual, args[0]], slow, &[], 0.001);
            c.jump(done, &[]);
        }
    }
    c.block = Some(slow);
    c.keep(call);
    let fresh: Args = result
        .map(|result| c.emit(Op::Result(0), c.ty(result), &[call]))
        .into_iter()
        .collect();
    c.jump(done, &fresh);
    if let Some(result) = result {
        (c.function.insts[result].op, c.function.insts[result].args) = (Op::Param, Args::new());
        c.function.blocks[done].params.push(result);
    }
    c.block = Some(done);
}

/// Native `memset` and `memcpy` may run while the collector does, so only plain bytes are left to
/// them.
fn move_large_block(c: &mut Compilation, value: Value) {
    let Inst { op, args, .. } = c.function.insts[value].clone();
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
            |slot| c.slot_location(slot).address,
        );
        pointers.push(c.address_of(Location {
            offset: place.offset,
            ..Location::known(base)
        }));
    }
    if matches!(op, Op::Copy { gc: false, .. }) {
        pointers.push(c.long(size.into()));
        c.call_helper(Helper::MEMCPY, &pointers, Ty::Void, Effects::Any);
        return;
    }
    let part = |c: &mut Compilation, offset: Value, size: u32| {
        let at = Place {
            base: Base::Operand,
            offset: 0,
        };
        let addresses: Args = pointers
            .iter()
            .map(|&pointer| c.offset_by(pointer, offset))
            .collect();
        c.effect(
            if addresses.len() == 2 {
                Op::Copy {
                    to: at,
                    from: at,
                    size,
                    gc: true,
                }
            } else {
                Op::Zero { to: at, size }
            },
            &addresses,
        );
    };
    let rounds = size / CHUNK;
    let (body, start, end) = (
        c.add_block(rounds as f32),
        c.long(0),
        c.long((rounds * CHUNK).into()),
    );
    c.jump(body, &[start]);
    c.block = Some(body);
    let offset = c.function.add_param(body, Ty::I64);
    part(c, offset, CHUNK);
    let next = c.binary_with(Binary::Add, offset, CHUNK.into());
    c.branch_away(
        Cond::Ne,
        [next, end],
        body,
        &[next],
        1.0 - 1.0 / rounds as f32,
    );
    if size % CHUNK != 0 {
        part(c, end, size % CHUNK);
    }
}
