//! Making every access to a split slot go to its pieces.
//!
//! The pieces always hold the truth, and the slot's own bytes under them are stale. An access that
//! lines up with no piece is put together from several, or failing that goes through memory: the
//! pieces are written back first, and after a write, read back.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::plan::{Piece, Plan, gaps};
use crate::analysis::slot_accesses;
use crate::ir::{
    Argument, Binary, Block, Builder, CallId, Carrier, Function, Home, Inst, InstBuilder, Location,
    NO_IL, Op, Place, Slot, StackStruct, Unary, Value,
};
use crate::simd::{lanes_of, vector_of};
use crate::target::Target;
use crate::transform::{Replacements, incoming_count};
use crate::types::{MemTy, Ty};

struct Rewriter<'r> {
    builder: Builder<'r>,
    target: Target,
    plans: &'r SecondaryMap<Slot, Plan>,
    replacements: Replacements,
}

pub fn apply(function: &mut Function, target: Target, plans: &SecondaryMap<Slot, Plan>) {
    let mut rewriter = Rewriter {
        builder: Builder::new(function),
        target,
        plans,
        replacements: Replacements::default(),
    };
    for index in 0..rewriter.builder.function.layout.len() {
        rewriter.rewrite_block(rewriter.builder.function.layout[index], index == 0);
    }
    rewriter.replacements.apply(function);
}

fn contains(outer: &Range<i32>, inner: &Range<i32>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn is_bits(ty: MemTy) -> bool {
    ty.size() <= 8 && !ty.ty().is_gc()
}

/// If the pieces are the two or four lanes of a 16-byte vector, the type of the first.
fn lane_type(ty: MemTy, bytes: &Range<i32>, pieces: &[Piece]) -> Option<MemTy> {
    let is_lane = |piece: &Piece| {
        is_bits(piece.ty)
            && piece.ty.size() as usize * pieces.len() == 16
            && contains(bytes, &piece.bytes())
    };
    (ty == MemTy::V128 && matches!(pieces.len(), 2 | 4) && pieces.iter().all(is_lane))
        .then(|| pieces[0].ty)
}

impl Rewriter<'_> {
    fn rewrite_block(&mut self, block: Block, is_entry: bool) {
        let plans = self.plans;
        let prologue = incoming_count(self.builder.function, block);
        let insts = self.builder.reopen(block);
        for &value in insts[..prologue].iter() {
            self.builder.keep(value);
        }
        self.builder.set_il(NO_IL);
        if is_entry {
            self.read_arguments();
        }
        let mut insts = insts[prologue..].iter().copied().peekable();
        while let Some(value) = insts.next() {
            let op = self.builder.function.op(value);
            if slot_accesses(self.builder.function, op)
                .iter()
                .all(|it| plans[it.slot].overlapping(&it.bytes).is_empty())
            {
                self.builder.keep(value);
                continue;
            }
            self.replacements
                .update(&mut self.builder.function.insts[value].args);
            let Inst { args, il, .. } = self.builder.function.insts[value].clone();
            self.builder.set_il(il);
            let mut operands = args.iter().copied();
            let mut locate = |builder: &mut Builder, place: Place| {
                let base = place.slot().map_or_else(
                    || Location::known(operands.next().expect("the place has an operand")),
                    |slot| builder.slot_location(slot),
                );
                Location {
                    offset: place.offset,
                    off_heap: true,
                    ..base
                }
            };
            match op {
                Op::Load(access) => {
                    let from = locate(&mut self.builder, access.place);
                    let loaded = self.read(from, access.ty);
                    self.replacements.insert(value, loaded);
                }
                Op::Store(access, _) => {
                    let to = locate(&mut self.builder, access.place);
                    self.write(to, access.ty, args[0]);
                }
                Op::Copy { to, from, size, gc } => {
                    let to = locate(&mut self.builder, to);
                    let from = locate(&mut self.builder, from);
                    self.copy(to, Some(from), size, gc);
                }
                Op::Zero { to, size } => {
                    let to = locate(&mut self.builder, to);
                    self.copy(to, None, size, false);
                }
                Op::Call(call) => {
                    self.pass_pieces(value, call);
                    self.builder.keep(value);
                    while let Some(result) =
                        insts.next_if(|&next| self.builder.function.is_result(next))
                    {
                        self.builder.keep(result);
                    }
                    if let Some(slot) = self.builder.function.calls[call].return_slot {
                        self.read_back(slot, &plans[slot].pieces);
                    }
                }
                _ => unreachable!("{op:?} mentions no slot"),
            }
        }
    }

    /// Fills the pieces of the slots that arrive with a content.
    fn read_arguments(&mut self) {
        for (slot, plan) in self.plans.iter() {
            if self.builder.function.slots[slot].home != Home::Frame {
                self.read_back(slot, &plan.pieces);
            }
        }
    }

    fn read_back(&mut self, slot: Slot, pieces: &[Piece]) {
        for piece in pieces {
            let value = self.builder.load_slot(slot, piece.offset as u32, piece.ty);
            self.builder.store_slot(piece.slot, 0, piece.ty, value);
        }
    }

    fn write_back(&mut self, slot: Slot, pieces: &[Piece]) {
        for piece in pieces {
            let value = self.builder.load_slot(piece.slot, 0, piece.ty);
            self.builder
                .store_slot(slot, piece.offset as u32, piece.ty, value);
        }
    }

    /// The slot and bytes of a location that some piece overlaps.
    fn split_at(&self, location: Location, size: u32) -> Option<(Slot, Range<i32>)> {
        let (slot, offset) = self.builder.slot_of(location)?;
        Some((slot, offset..offset + size as i32))
            .filter(|(slot, bytes)| !self.plans[*slot].overlapping(bytes).is_empty())
    }

    /// The same bits as another type of that size.
    fn reinterpret(&mut self, mut value: Value, to: MemTy) -> Value {
        if self.builder.ty(value).is_int() != to.ty().is_int() {
            let other = if to.ty().is_gc() { Ty::I64 } else { to.ty() };
            value = self.builder.unary(Unary::Bitcast, other, value);
        }
        if self.builder.ty(value) == to.ty() {
            self.builder.normalize(value, to)
        } else {
            self.builder.unary(Unary::Retype, to.ty(), value)
        }
    }

    /// The value of type `ty` as an integer of type `wide`, with zeros above it.
    fn bits(&mut self, value: Value, ty: MemTy, wide: Ty) -> Value {
        let integer = self.reinterpret(value, MemTy::int(ty.size()));
        if wide == Ty::I64 {
            self.builder.widen(integer, false)
        } else {
            integer
        }
    }

    /// The part of `value` that starts at byte `offset`.
    fn extract(&mut self, value: Value, from: MemTy, offset: i32, to: MemTy) -> Value {
        if from.size() == to.size() {
            return self.reinterpret(value, to);
        }
        let integer = self.reinterpret(value, MemTy::int(from.size().max(4)));
        let shifted = self
            .builder
            .binary_with(Binary::UShr, integer, (8 * offset).into());
        let narrow = self.builder.narrow(shifted);
        self.reinterpret(narrow, to)
    }

    /// Whether the pieces lie within the bytes, and leave nothing of them but padding.
    fn tile(&self, slot: Slot, bytes: &Range<i32>, pieces: &[Piece]) -> bool {
        pieces
            .iter()
            .all(|piece| contains(bytes, &piece.bytes()) && is_bits(piece.ty))
            && gaps(
                bytes.clone(),
                pieces.iter().map(|piece| piece.bytes()),
                &self.plans[slot].padding,
            )
            .is_empty()
    }

    /// Through memory, the wide load would stall until the narrow stores are done.
    fn gather(&mut self, ty: MemTy, bytes: &Range<i32>, pieces: &[Piece]) -> Option<Value> {
        let lane = lane_type(ty, bytes, pieces)?;
        let mut scalars = Vec::new();
        for piece in pieces {
            let value = self.builder.load_slot(piece.slot, 0, piece.ty);
            scalars.push(self.reinterpret(value, lane));
        }
        vector_of(&mut self.builder, self.target, lane, &scalars)
    }

    fn scatter(
        &mut self,
        vector: Value,
        ty: MemTy,
        bytes: &Range<i32>,
        pieces: &[Piece],
    ) -> Option<()> {
        let lanes = lanes_of(
            &mut self.builder,
            self.target,
            vector,
            lane_type(ty, bytes, pieces)?,
        )?;
        for (piece, lane) in pieces.iter().zip(lanes) {
            let value = self.reinterpret(lane, piece.ty);
            self.builder.store_slot(piece.slot, 0, piece.ty, value);
        }
        Some(())
    }

    fn read(&mut self, location: Location, ty: MemTy) -> Value {
        let Some((slot, bytes)) = self.split_at(location, ty.size()) else {
            return self.builder.load(location, ty);
        };
        match self.plans[slot].overlapping(&bytes) {
            &[piece]
                if piece.bytes() == bytes
                    || contains(&piece.bytes(), &bytes) && is_bits(piece.ty) =>
            {
                let value = self.builder.load_slot(piece.slot, 0, piece.ty);
                if piece.ty == ty {
                    value
                } else {
                    self.extract(value, piece.ty, bytes.start - piece.offset, ty)
                }
            }
            pieces if is_bits(ty) && self.tile(slot, &bytes, pieces) => {
                let wide = MemTy::int(ty.size()).ty();
                let mut whole = self.builder.zero(wide);
                for piece in pieces {
                    let part = self.builder.load_slot(piece.slot, 0, piece.ty);
                    let part = self.bits(part, piece.ty, wide);
                    let part = self.builder.binary_with(
                        Binary::Shl,
                        part,
                        (8 * (piece.offset - bytes.start)).into(),
                    );
                    whole = self.builder.binary(Binary::Or, whole, part);
                }
                self.reinterpret(whole, ty)
            }
            pieces => {
                if let Some(vector) = self.gather(ty, &bytes, pieces) {
                    return vector;
                }
                self.write_back(slot, pieces);
                self.builder.load(location, ty)
            }
        }
    }

    fn write(&mut self, location: Location, ty: MemTy, value: Value) {
        let Some((slot, bytes)) = self.split_at(location, ty.size()) else {
            return self.builder.store(location, ty, value);
        };
        match self.plans[slot].overlapping(&bytes) {
            &[piece] if piece.bytes() == bytes => {
                let value = self.reinterpret(value, piece.ty);
                self.builder.store_slot(piece.slot, 0, piece.ty, value);
            }
            &[piece] if contains(&piece.bytes(), &bytes) && is_bits(piece.ty) => {
                let wide = MemTy::int(piece.ty.size()).ty();
                let shift = 8 * (bytes.start - piece.offset);
                let old = self.builder.load_slot(piece.slot, 0, piece.ty);
                let old = self.bits(old, piece.ty, wide);
                let part = self.bits(value, ty, wide);
                let kept = self.builder.binary_with(
                    Binary::And,
                    old,
                    !(((1 << (8 * ty.size())) - 1) << shift),
                );
                let part = self.builder.binary_with(Binary::Shl, part, shift.into());
                let whole = self.builder.binary(Binary::Or, kept, part);
                let whole = self.reinterpret(whole, piece.ty);
                self.builder.store_slot(piece.slot, 0, piece.ty, whole);
            }
            pieces if is_bits(ty) && self.tile(slot, &bytes, pieces) => {
                for piece in pieces {
                    let part = self.extract(value, ty, piece.offset - bytes.start, piece.ty);
                    self.builder.store_slot(piece.slot, 0, piece.ty, part);
                }
            }
            pieces => {
                if self.scatter(value, ty, &bytes, pieces).is_some() {
                    return;
                }
                let straddling: Vec<Piece> = pieces
                    .iter()
                    .copied()
                    .filter(|piece| !contains(&bytes, &piece.bytes()))
                    .collect();
                self.write_back(slot, &straddling);
                self.builder.store(location, ty, value);
                self.read_back(slot, pieces);
            }
        }
    }

    /// Copies, or without a source zeroes: each piece of either side by itself, and what remains as
    /// blocks.
    fn copy(&mut self, to: Location, from: Option<Location>, size: u32, gc: bool) {
        let plans = self.plans;
        let whole = 0..size as i32;
        // In offsets from the start of the copy.
        let mut parts: Vec<(Range<i32>, MemTy)> = Vec::new();
        let mut padding: Vec<Range<i32>> = Vec::new();
        for (slot, bytes) in [Some(to), from]
            .into_iter()
            .flatten()
            .filter_map(|side| self.split_at(side, size))
        {
            let relative = |range: &Range<i32>| range.start - bytes.start..range.end - bytes.start;
            let known: Vec<Range<i32>> = parts.iter().map(|part| part.0.clone()).collect();
            for piece in plans[slot].overlapping(&bytes) {
                let own = relative(&piece.bytes());
                let clipped = own.start.max(0)..own.end.min(whole.end);
                let first = known.partition_point(|it| it.end <= clipped.start);
                let rivals = known[first..]
                    .iter()
                    .take_while(|it| it.start < clipped.end)
                    .cloned();
                for rest in gaps(clipped.clone(), rivals, &[]) {
                    if rest == own {
                        parts.push((rest, piece.ty));
                        continue;
                    }
                    let mut offset = rest.start;
                    while offset < rest.end {
                        let size = 1 << (rest.end - offset).ilog2().min(3);
                        parts.push((offset..offset + size, MemTy::int(size as u32)));
                        offset += size;
                    }
                }
            }
            if padding.is_empty() {
                padding.extend(plans[slot].padding.iter().map(relative));
            }
        }
        let at = |location: Location, offset: i32| Location {
            offset: location.offset + offset,
            ..location
        };
        // All is read before anything is written, since the two may be parts of one union.
        let mut values = Vec::new();
        for (bytes, ty) in &parts {
            values.push(if let Some(from) = from {
                self.read(at(from, bytes.start), *ty)
            } else {
                self.builder.zero(ty.ty())
            });
        }
        for rest in gaps(whole, parts.iter().map(|part| part.0.clone()), &padding) {
            // References must move whole, so a block that may have some starts on a word.
            let aligned = (rest.start + 7) & !7;
            let head_end = if gc && rest.end >= aligned + 8 {
                aligned
            } else {
                rest.start
            };
            for block in [rest.start..head_end, head_end..rest.end] {
                let size = block.len() as u32;
                match from {
                    Some(from) => {
                        _ = self.builder.copy_bytes(
                            at(to, block.start),
                            at(from, block.start),
                            size,
                            gc,
                        )
                    }
                    None => self.builder.zero_bytes(at(to, block.start), size),
                }
            }
        }
        for ((bytes, ty), value) in parts.into_iter().zip(values) {
            self.write(at(to, bytes.start), ty, value);
        }
    }

    /// Promoted words of a struct that is passed in memory become operands, and the rest stays in the slot.
    fn pass_pieces(&mut self, inst: Value, call: CallId) {
        let mut structs = std::mem::take(&mut self.builder.function.calls[call].structs);
        let mut remaining = structs.iter_mut();
        let mut next_operand = 0;
        for argument in self.builder.function.calls[call].args.clone() {
            if argument != Argument::Struct {
                next_operand += 1;
                continue;
            }
            let passed = remaining.next().expect("each struct is described");
            next_operand += passed.operand_count();
            let Carrier::Memory { words, parts } = &mut passed.carrier else {
                continue;
            };
            for part in std::mem::take(parts) {
                for (offset, value) in self.promoted_words(part, parts) {
                    words.push(offset);
                    self.builder.function.insts[inst]
                        .args
                        .insert(next_operand, value);
                    next_operand += 1;
                }
            }
        }
        self.builder.function.calls[call].structs = structs;
    }

    /// Gives each with its offset in the argument, and adds the runs of other words to `rest`.
    fn promoted_words(
        &mut self,
        part: StackStruct,
        rest: &mut Vec<StackStruct>,
    ) -> Vec<(u32, Value)> {
        let start = self.builder.slot_location(part.slot).plus(part.slot_offset);
        let mut promoted = Vec::new();
        let mut next_word = 0;
        while next_word < part.size {
            let word = next_word;
            next_word += 8;
            let offset = part.offset + word;
            let Some((slot, bytes)) = self.split_at(start.plus(word), 8) else {
                match rest
                    .last_mut()
                    .filter(|last| word > 0 && last.offset + last.size == offset)
                {
                    Some(last) => last.size += 8,
                    None => rest.push(StackStruct {
                        slot: part.slot,
                        slot_offset: part.slot_offset + word,
                        size: 8,
                        offset,
                    }),
                }
                continue;
            };
            let ty = match self.plans[slot].overlapping(&bytes) {
                [piece] if piece.bytes() == bytes => piece.ty,
                // A vector is stored whole, since the callee's load would stall on its words.
                [piece]
                    if piece.offset == bytes.start
                        && piece.ty.ty().is_vector()
                        && word + piece.ty.size() <= part.size =>
                {
                    next_word = word + piece.ty.size();
                    piece.ty
                }
                _ => MemTy::I64,
            };
            promoted.push((offset, self.read(start.plus(word), ty)));
        }
        promoted
    }
}
