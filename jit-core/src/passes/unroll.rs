//! Replacing the framework's routines on runs of bytes by a few loads and stores, where the length
//! is a small constant.
//!
//! The length is usually that of a span, so it is known only after promotion and numbering.

use smallvec::SmallVec;

use super::context::Context;
use crate::ir::{Builder, ByteRoutine, Function, InstBuilder, Location, Value};
use crate::simd::{Run, fill_run, runs_equal, widest_access};
use crate::target::Target;
use crate::transform::Replacements;
use crate::types::MemTy;

/// The most accesses to each run.
const MAX_PIECES: u32 = 4;

/// The routine, with the number of bytes.
fn short_run(function: &Function, target: Target, value: Value) -> Option<(ByteRoutine, u32)> {
    let routine = function.as_call(value)?.byte_routine?;
    let args = &function.insts[value].args;
    let (length, unit, widest) = match routine {
        ByteRoutine::Fill { element } => (args[1], element.into(), widest_access(target)),
        ByteRoutine::Clear => (args[1], 1, 32),
        ByteRoutine::Move | ByteRoutine::Equal => (args[2], 1, widest_access(target)),
    };
    let size = u32::try_from(function.as_const(length)?)
        .ok()?
        .checked_mul(unit)?;
    (1..=MAX_PIECES * widest)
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
            let pieces = MemTy::covering(size, widest_access(target));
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
                ByteRoutine::Fill { element } => {
                    let stored = builder.function.arg(value, 2);
                    fill_run(
                        builder,
                        target,
                        size,
                        runs[0],
                        MemTy::int(element.into()),
                        stored,
                    );
                }
                ByteRoutine::Equal => {
                    let same = runs_equal(builder, target, size, runs[0], Run::At(runs[1]));
                    if let Some(result) = insts.next_if(|&next| builder.function.is_result(next)) {
                        replacements.insert(result, same);
                    }
                }
            }
        }
    }
    replacements.apply(function);
}
