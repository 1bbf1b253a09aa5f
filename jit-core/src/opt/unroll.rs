//! Replacing the framework's routines on runs of bytes by a few loads and stores, where the length
//! is a small constant.
//!
//! The length is usually that of a span, so it is known only after promotion and numbering.

use smallvec::SmallVec;

use super::edit::Replacements;
use crate::build::Location;
use crate::compilation::{ByteRoutine, Compilation};
use crate::ir::{MemTy, Op, Value};
use crate::target::Arch;

/// The most accesses to each run.
const MAX_PIECES: u32 = 4;

fn widest(c: &Compilation, routine: ByteRoutine) -> u32 {
    match routine {
        ByteRoutine::Clear => 32,
        ByteRoutine::Move if c.target.avx2 || c.target.arch == Arch::Arm64 => 16,
        ByteRoutine::Move | ByteRoutine::Equal => 8,
    }
}

fn short_run(c: &Compilation, value: Value) -> Option<(ByteRoutine, u32)> {
    let Op::Call(call) = c.function.op(value) else {
        return None;
    };
    let routine = c.notes[call].byte_routine?;
    let size = u32::try_from(c.function.as_const(*c.function.insts[value].args.last()?)?).ok()?;
    (1..=MAX_PIECES * widest(c, routine))
        .contains(&size)
        .then_some((routine, size))
}

pub fn run(c: &mut Compilation) {
    if c.notes.values().all(|note| note.byte_routine.is_none()) {
        return;
    }
    let mut replacements = Replacements::default();
    for index in 0..c.function.layout.len() {
        let mut insts = c.reopen(c.function.layout[index]).into_iter().peekable();
        while let Some(value) = insts.next() {
            let Some((routine, size)) = short_run(c, value) else {
                c.keep(value);
                continue;
            };
            c.il = c.function.insts[value].il;
            let runs = [0, 1].map(|operand| Location::at(c.function.arg(value, operand)));
            let pieces = MemTy::covering(size, widest(c, routine));
            match routine {
                ByteRoutine::Clear => {
                    let to = c.checked(runs[0]);
                    c.zero_bytes(to, size);
                }
                // The runs may overlap, so all is read before anything is written.
                ByteRoutine::Move => {
                    let read: SmallVec<[_; 4]> = pieces
                        .map(|(at, ty)| (at, ty, c.load(runs[1].plus(at), ty)))
                        .collect();
                    read.into_iter()
                        .for_each(|(at, ty, piece)| c.store(runs[0].plus(at), ty, piece));
                }
                ByteRoutine::Equal => {
                    let pairs: SmallVec<[_; 4]> = pieces
                        .map(|(at, ty)| runs.map(|run| c.load(run.plus(at), ty)))
                        .collect();
                    let same = c.all_equal(&pairs);
                    if let Some(result) =
                        insts.next_if(|&next| matches!(c.function.op(next), Op::Result(_)))
                    {
                        replacements.insert(result, same);
                    }
                }
            }
        }
    }
    replacements.apply(&mut c.function);
}
