//! Moving what is the same in every iteration to before its loop.
//!
//! An instruction that can be speculated moves from any block that runs about once an iteration.
//! Any other moves only from the start of the header, where it is sure to run, and first.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::context::Context;
use crate::analysis::{AliasSet, Aliasing, SHARED};
use crate::ir::{
    Args, Behaviour, Binary, Block, Cfg, Effects, Function, MemoryKind, Op, Terminator, Unary,
    Value,
};
use crate::metrics::Metric;
use crate::transform::prune;
use crate::types::Ty;

/// Each hoisted value holds a register for the whole loop; fewer registers survive a call.
const MAX_HOISTED: usize = 10;
const MAX_HOISTED_ACROSS_CALLS: usize = 3;
/// A block that runs in a smaller share of the iterations keeps its instructions.
const MIN_SHARE_OF_ITERATIONS: f32 = 0.4;
/// Further stores of statics are told apart only by their alias sets.
const MAX_STORED_STATICS: usize = 16;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let forest = context.loops(function);
    if forest.inner_first().is_empty() {
        return;
    }
    let cfg = context.cfg(function);
    let aliasing = context.aliasing(function);
    let mut preheaders: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let mut inside = SecondaryMap::new();
    for the_loop in forest.inner_first() {
        // What has left an inner loop may leave this one too.
        let with_preheader = |&block: &Block| preheaders[block].into_iter().chain([block]);
        let blocks: Vec<Block> = the_loop.blocks().iter().flat_map(with_preheader).collect();
        let header = the_loop.header();
        let mut hoister = Hoister {
            header,
            inside: &mut inside,
            written: 0,
            stored_statics: Vec::new(),
            written_elsewhere: 0,
            has_calls: false,
            hoisted: Vec::new(),
        };
        for &block in &blocks {
            hoister.survey(function, &aliasing, block);
        }
        let weight = function.blocks[header].weight;
        for &block in &blocks {
            if weight > 0.0 && function.blocks[block].weight >= MIN_SHARE_OF_ITERATIONS * weight {
                hoister.take_from(function, &aliasing, block);
            }
        }
        if !hoister.hoisted.is_empty() {
            context.count(Metric::HoistedExpressions, hoister.hoisted.len());
            preheaders[header] = Some(add_preheader(function, &cfg, header, hoister.hoisted));
        }
    }
}

/// The addresses that a plain load or store of a static touches, if they are constants.
fn static_bytes(function: &Function, value: Value) -> Option<Range<u64>> {
    let (Op::Load(access) | Op::Store(access, _)) = function.op(value) else {
        return None;
    };
    if access.memory != MemoryKind::Static || access.volatile {
        return None;
    }
    let Op::Address(base) = function.op(*function.insts[value].args.last()?) else {
        return None;
    };
    let start = base.wrapping_add_signed(access.place.offset.into());
    Some(start..start + u64::from(access.ty.size()))
}

struct Hoister<'h> {
    header: Block,
    /// The header of the loop that a value was last found in.
    inside: &'h mut SecondaryMap<Value, Option<Block>>,
    written: AliasSet,
    /// Those of the loop's stores whose addresses are constants, and what all the others write.
    stored_statics: Vec<Range<u64>>,
    written_elsewhere: AliasSet,
    has_calls: bool,
    hoisted: Vec<Value>,
}

impl Hoister<'_> {
    /// Notes what one of the loop's blocks defines, writes and calls.
    fn survey(&mut self, function: &Function, aliasing: &Aliasing, block: Block) {
        let data = &function.blocks[block];
        for value in data.values() {
            self.inside[value] = Some(self.header);
        }
        for &value in &data.insts {
            let classes = aliasing.written_by(function, value);
            match static_bytes(function, value).filter(|_| classes != 0) {
                Some(bytes) if self.stored_statics.len() < MAX_STORED_STATICS => {
                    self.stored_statics.push(bytes)
                }
                _ => self.written_elsewhere |= classes,
            }
            self.written |= classes;
        }
        let mut calls = data
            .insts
            .iter()
            .filter_map(|&value| function.as_call(value));
        self.has_calls |= data.weight > 0.0
            && calls.any(|call| call.fast_path.is_none() && call.effects != Effects::Pure);
    }

    fn take_from(&mut self, function: &mut Function, aliasing: &Aliasing, block: Block) {
        let mut staying = Behaviour::default();
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&value| {
            let behaviour = function.behaviour(value);
            let is_anticipated = block == self.header && behaviour.can_move_above(staying);
            let is_legal = self.is_invariant(function, aliasing, value)
                && (is_anticipated || function.can_speculate(value, |it| self.is_outside(it)));
            if is_legal && self.pays(function, value, is_anticipated) {
                self.inside[value] = None;
                self.hoisted.push(value);
                return false;
            }
            staying |= behaviour;
            true
        });
        function.blocks[block].insts = insts;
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
        let is_unchanged = match static_bytes(function, value) {
            Some(bytes) => {
                let is_apart =
                    |stored: &Range<u64>| stored.end <= bytes.start || bytes.end <= stored.start;
                read & self.written_elsewhere == 0 && self.stored_statics.iter().all(is_apart)
            }
            None => read & self.written == 0,
        };
        is_unchanged && inst.args.iter().all(|&arg| self.is_outside(arg))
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
            Op::Call(call) if function.calls[call].fast_path.is_none() => true,
            Op::Call(_) => has_room || is_anticipated,
            Op::Load(_) => has_room && (is_anticipated || self.written & SHARED != SHARED),
            Op::Unary(Unary::Retype) => false,
            Op::Binary(op) if op.can_throw() => has_room,
            Op::Binary(Binary::FloatDiv) | Op::Unary(Unary::Sqrt) => has_room,
            _ => has_room && !self.has_calls,
        }
    }
}

fn add_preheader(function: &mut Function, cfg: &Cfg, header: Block, insts: Vec<Value>) -> Block {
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
    for &pred in cfg
        .preds(header)
        .iter()
        .filter(|&&pred| !cfg.is_back_edge(pred, header))
    {
        let data = &mut function.blocks[pred];
        for edge in data
            .end
            .edges
            .iter_mut()
            .filter(|edge| edge.target == header)
        {
            edge.target = preheader;
            weight += data.weight * edge.likelihood;
        }
    }
    let data = &mut function.blocks[preheader];
    data.insts = insts;
    data.end = Terminator::jump(header, &params);
    data.weight = weight;
    preheader
}
