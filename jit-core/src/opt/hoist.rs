//! Moving what is the same in every iteration to before its loop.
//!
//! An instruction that cannot throw moves from any block that runs about once an iteration. One
//! that can throw, or that is valid only after some check, moves only if nothing observable comes
//! before it in the loop.

use cranelift_entity::SecondaryMap;

use super::memory::{Aliasing, Classes, SHARED};
use super::weights::loops;
use crate::compilation::Compilation;
use crate::ir::*;

/// Each hoisted value holds a register for the whole loop; fewer registers survive a call.
const MAX_HOISTED: usize = 10;
const MAX_HOISTED_ACROSS_CALLS: usize = 3;

pub fn run(c: &mut Compilation) {
    let Some(loops) = loops(&mut c.function) else {
        return;
    };
    let (aliasing, graph) = (Aliasing::new(c), Graph::new(&c.function));
    let mut preheaders: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let mut inside: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
    for blocks in loops {
        let header = blocks[0];
        let blocks: Vec<Block> = blocks
            .iter()
            .flat_map(|&block| preheaders[block].into_iter().chain([block]))
            .collect();
        let mut hoister = Hoister {
            written: 0,
            has_calls: false,
            header,
            inside: &mut inside,
            hoisted: Vec::new(),
        };
        for &block in &blocks {
            let data = &c.function.blocks[block];
            data.params
                .iter()
                .chain(&data.insts)
                .for_each(|&value| hoister.inside[value] = Some(header));
            hoister.written |= aliasing.written_in(c, block);
            let calls = |&value: &Value| matches!(c.function.op(value), Op::Call(call) if c.notes[call].shortcut.is_none());
            hoister.has_calls |= data.weight > 0.0 && data.insts.iter().any(calls);
        }
        let weight = c.function.blocks[header].weight;
        for &block in blocks.iter().filter(|_| weight > 0.0) {
            if c.function.blocks[block].weight >= 0.4 * weight {
                hoister.take_from(c, &aliasing, block);
            }
        }
        let outside: Vec<Block> = graph
            .preds(header)
            .iter()
            .copied()
            .filter(|&pred| !graph.dominates(header, pred))
            .collect();
        if !hoister.hoisted.is_empty() {
            c.metrics
                .add(c"HoistedExpressions", hoister.hoisted.len() as i64);
            preheaders[header] = Some(add_preheader(
                &mut c.function,
                header,
                &outside,
                hoister.hoisted,
            ));
        }
    }
}

struct Hoister<'h> {
    header: Block,
    /// The header of the loop that a value was last found in.
    inside: &'h mut SecondaryMap<Value, Option<Block>>,
    written: Classes,
    has_calls: bool,
    hoisted: Vec<Value>,
}

impl Hoister<'_> {
    fn take_from(&mut self, c: &mut Compilation, aliasing: &Aliasing, block: Block) {
        let mut is_first = block == self.header;
        let limit = if self.has_calls {
            MAX_HOISTED_ACROSS_CALLS
        } else {
            MAX_HOISTED
        };
        for value in c.reopen(block) {
            let Inst {
                op, ref args, ty, ..
            } = c.function.insts[value];
            let invariant = args
                .iter()
                .all(|&arg| self.inside[arg] != Some(self.header));
            let has_room = self
                .hoisted
                .iter()
                .filter(|&&it| c.ty(it) != Ty::Void)
                .count()
                < limit;
            let moves = invariant
                && match op {
                    Op::Result(_) => true,
                    Op::Call(call) => {
                        let effects = c.function.calls[call].effects;
                        effects == Effects::Pure && !c.notes[call].cast && has_room
                            || matches!(effects, Effects::Pure | Effects::Idempotent) && is_first
                    }
                    Op::NullCheck | Op::ThrowIf(..) => is_first,
                    Op::Load(access) => {
                        let always_readable =
                            args.iter().all(|&arg| c.function.op(arg).is_floating())
                                && !access.faults
                                && self.written & SHARED != SHARED;
                        has_room
                            && !access.volatile
                            && aliasing.read_by(access) & self.written == 0
                            && (is_first || always_readable)
                    }
                    // A pointer that is made before its bounds check may point outside its object.
                    _ if ty.is_gc() => {
                        is_first && has_room && !self.has_calls && matches!(op, Op::Binary(_))
                    }
                    Op::Unary(Unary::Retype) | Op::Incoming(_) | Op::NextCallReturnAddress => false,
                    Op::Binary(_) if op.can_throw() => has_room && is_first,
                    _ => {
                        has_room
                            && !op.has_effect()
                            && (!self.has_calls
                                || matches!(
                                    op,
                                    Op::Binary(Binary::FloatDiv) | Op::Unary(Unary::Sqrt)
                                ))
                    }
                };
            if moves {
                self.inside[value] = None;
                self.hoisted.push(value);
            } else {
                is_first &= !op.has_effect();
                c.keep(value);
            }
        }
    }
}

fn add_preheader(
    function: &mut Function,
    header: Block,
    preds: &[Block],
    insts: Vec<Value>,
) -> Block {
    let preheader = function.add_block(function.blocks[header].region, 0.0);
    let types: Vec<Ty> = function.blocks[header]
        .params
        .iter()
        .map(|&param| function.ty(param))
        .collect();
    let params: Args = types
        .into_iter()
        .map(|ty| function.add_param(preheader, ty))
        .collect();
    let mut weight = 0.0;
    for &pred in preds {
        let data = &mut function.blocks[pred];
        for edge in data
            .end
            .edges
            .iter_mut()
            .filter(|edge| edge.target == header)
        {
            (edge.target, weight) = (preheader, weight + data.weight * edge.likelihood);
        }
    }
    let data = &mut function.blocks[preheader];
    (data.insts, data.end, data.weight) = (insts, Terminator::jump(header, &params), weight);
    preheader
}
