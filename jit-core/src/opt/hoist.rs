//! Moving what is the same in every iteration to before its loop.
//!
//! An instruction that can be speculated moves from any block that runs about once an iteration.
//! Any other moves only from the start of the header, where it is sure to run, and first.

use cranelift_entity::SecondaryMap;

use super::memory::{Aliasing, Classes, SHARED};
use super::weights::loops;
use crate::compilation::Compilation;
use crate::ir::*;

/// Each hoisted value holds a register for the whole loop; fewer registers survive a call.
const MAX_HOISTED: usize = 10;
const MAX_HOISTED_ACROSS_CALLS: usize = 3;
/// A block that runs in a smaller share of the iterations keeps its instructions.
const MIN_SHARE_OF_ITERATIONS: f32 = 0.4;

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
            if c.function.blocks[block].weight >= MIN_SHARE_OF_ITERATIONS * weight {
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
        let mut staying = Behaviour::default();
        for value in c.reopen(block) {
            let function = &c.function;
            let behaviour = function.behaviour(value);
            let is_anticipated = block == self.header && behaviour.can_move_above(staying);
            let is_legal = self.is_invariant(function, aliasing, value)
                && (is_anticipated || function.can_speculate(value, |it| self.is_outside(it)));
            if is_legal && self.pays(function, value, is_anticipated) {
                self.inside[value] = None;
                self.hoisted.push(value);
            } else {
                staying |= behaviour;
                c.keep(value);
            }
        }
    }

    fn is_outside(&self, value: Value) -> bool {
        self.inside[value] != Some(self.header)
    }

    fn is_invariant(&self, function: &Function, aliasing: &Aliasing, value: Value) -> bool {
        let inst = &function.insts[value];
        let read = match inst.op {
            Op::Load(access) => aliasing.read_by(access),
            _ => 0,
        };
        read & self.written == 0 && inst.args.iter().all(|&arg| self.is_outside(arg))
    }

    /// Whether what it saves is worth a register.
    fn pays(&self, function: &Function, value: Value, is_anticipated: bool) -> bool {
        let limit = if self.has_calls {
            MAX_HOISTED_ACROSS_CALLS
        } else {
            MAX_HOISTED
        };
        let held = self
            .hoisted
            .iter()
            .filter(|&&it| function.ty(it) != Ty::Void);
        let has_room = held.count() < limit;
        match function.op(value) {
            // A result goes with its call.
            Op::Result(_) | Op::NullCheck | Op::ThrowIf(..) => true,
            Op::Call(_) => has_room || is_anticipated,
            Op::Load(_) => has_room && (is_anticipated || self.written & SHARED != SHARED),
            Op::Unary(Unary::Retype) => false,
            Op::Binary(op) if op.can_throw() => has_room,
            Op::Binary(Binary::FloatDiv) | Op::Unary(Unary::Sqrt) => has_room,
            _ => has_room && !self.has_calls,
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
