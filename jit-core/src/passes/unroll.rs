//! Replacing the framework's routines on runs of bytes by a few loads and stores, where the length
//! is a small constant.
//!
//! The length is usually that of a span, so it is known only after promotion and numbering.

use smallvec::SmallVec;

use super::context::Context;
use crate::ir::{Builder, ByteRoutine, Function, InstBuilder, Location, Value};
use crate::target::{Arch, Target};
use crate::transform::Replacements;
use crate::types::MemTy;

/// The most accesses to each run.
const MAX_PIECES: u32 = 4;

fn widest(target: Target, routine: ByteRoutine) -> u32 {
    match routine {
        ByteRoutine::Clear => 32,
        ByteRoutine::Move if target.avx2 || target.arch == Arch::Arm64 => 16,
        ByteRoutine::Move | ByteRoutine::Equal => 8,
    }
}

fn short_run(function: &Function, target: Target, value: Value) -> Option<(ByteRoutine, u32)> {
    let routine = function.as_call(value)?.byte_routine?;
    let size = function.as_const(*function.insts[value].args.last()?)?;
    let size = u32::try_from(size).ok()?;
    (1..=MAX_PIECES * widest(target, routine))
        .contains(&size)
        .then_some((routine, size))
}

pub fn run(function: &mut Function, context: &mut Context) {
    if function
        .calls
        .values()
        .all(|call| call.byte_routine.is_none())
    {
        return;
    }
    let target = context.target();
    let builder = &mut Builder::new(function);
    let mut replacements = Replacements::default();
    for index in 0..builder.function.layout.len() {
        let mut insts = builder
            .reopen(builder.function.layout[index])
            .into_iter()
            .peekable();
        while let Some(value) = insts.next() {
            let Some((routine, size)) = short_run(builder.function, target, value) else {
                builder.keep(value);
                continue;
            };
            builder.take_il_of(value);
            let runs = [0, 1].map(|operand| Location::at(builder.function.arg(value, operand)));
            let pieces = MemTy::covering(size, widest(target, routine));
            match routine {
                ByteRoutine::Clear => {
                    let to = builder.checked(runs[0]);
                    builder.zero_bytes(to, size);
                }
                // The runs may overlap, so all is read before anything is written.
                ByteRoutine::Move => {
                    let read: SmallVec<[_; 4]> = pieces
                        .map(|(at, ty)| (at, ty, builder.load(runs[1].plus(at), ty)))
                        .collect();
                    for (at, ty, piece) in read {
                        builder.store(runs[0].plus(at), ty, piece);
                    }
                }
                ByteRoutine::Equal => {
                    let pairs: SmallVec<[_; 4]> = pieces
                        .map(|(at, ty)| runs.map(|run| builder.load(run.plus(at), ty)))
                        .collect();
                    let same = builder.all_equal(&pairs);
                    if let Some(result) = insts.next_if(|&next| builder.function.is_result(next)) {
                        replacements.insert(result, same);
                    }
                }
            }
        }
    }
    replacements.apply(function);
}
