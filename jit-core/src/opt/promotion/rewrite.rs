//! Making every access to a split slot go to its pieces.
//!
//! The pieces always hold the truth, and the slot's own bytes under them are stale. An access that
//! lines up with no piece is put together from several, or failing that goes through memory: the
//! pieces are written back first, and after a write, read back.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::{Piece, Plan, gaps};
use crate::build::Location;
use crate::compilation::Compilation;
use crate::ir::*;
use crate::opt::edit::{Replacements, incoming_count};
use crate::opt::slots::mentions;

struct Rewriter<'r, 'a> {
    c: &'r mut Compilation<'a>,
    plans: &'r SecondaryMap<Slot, Plan>,
    replacements: Replacements,
}

pub fn apply(c: &mut Compilation, plans: &SecondaryMap<Slot, Plan>) {
    let mut rewriter = Rewriter {
        c,
        plans,
        replacements: Replacements::default(),
    };
    for index in 0..rewriter.c.function.layout.len() {
        rewriter.rewrite_block(rewriter.c.function.layout[index], index == 0);
    }
    rewriter.replacements.apply(&mut c.function);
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

impl Rewriter<'_, '_> {
    fn rewrite_block(&mut self, block: Block, is_entry: bool) {
        let (plans, prologue) = (self.plans, incoming_count(&self.c.function, block));
        let insts = self.c.reopen(block);
        insts[..prologue]
            .iter()
            .for_each(|&value| self.c.keep(value));
        self.c.il = NO_IL;
        for (slot, plan) in plans.iter().filter(|_| is_entry) {
            if self.c.function.slots[slot].home != Home::Frame {
                self.read_back(slot, &plan.pieces);
            }
        }
        let mut insts = insts[prologue..].iter().copied().peekable();
        while let Some(value) = insts.next() {
            let op = self.c.function.op(value);
            if mentions(&self.c.function, op)
                .iter()
                .all(|it| plans[it.slot].overlapping(&it.bytes).is_empty())
            {
                self.c.keep(value);
                continue;
            }
            self.replacements
                .update(&mut self.c.function.insts[value].args);
            let Inst { args, il, .. } = self.c.function.insts[value].clone();
            self.c.il = il;
            let mut operands = args.iter().copied();
            let mut locate = |c: &mut Compilation, place: Place| {
                let base = place.slot().map_or_else(
                    || Location::known(operands.next().expect("the place has an operand")),
                    |slot| c.slot_location(slot),
                );
                Location {
                    offset: place.offset,
                    off_heap: true,
                    ..base
                }
            };
            match op {
                Op::Load(access) => {
                    let from = locate(self.c, access.place);
                    let loaded = self.read(from, access.ty);
                    self.replacements.insert(value, loaded);
                }
                Op::Store(access, _) => {
                    let to = locate(self.c, access.place);
                    self.write(to, access.ty, args[0]);
                }
                Op::Copy { to, from, size, gc } => {
                    let (to, from) = (locate(self.c, to), locate(self.c, from));
                    self.copy(to, Some(from), size, gc);
                }
                Op::Zero { to, size } => {
                    let to = locate(self.c, to);
                    self.copy(to, None, size, false);
                }
                Op::Call(call) => {
                    self.pass_pieces(value, call);
                    self.c.keep(value);
                    while let Some(result) =
                        insts.next_if(|&next| matches!(self.c.function.op(next), Op::Result(_)))
                    {
                        self.c.keep(result);
                    }
                    if let Some(slot) = self.c.function.calls[call].return_slot {
                        self.read_back(slot, &plans[slot].pieces);
                    }
                }
                _ => unreachable!("{op:?} mentions no slot"),
            }
        }
    }

    fn read_back(&mut self, slot: Slot, pieces: &[Piece]) {
        for piece in pieces {
            let value = self.c.load_slot(slot, piece.offset as u32, piece.ty);
            self.c.store_slot(piece.slot, 0, piece.ty, value);
        }
    }

    fn write_back(&mut self, slot: Slot, pieces: &[Piece]) {
        for piece in pieces {
            let value = self.c.load_slot(piece.slot, 0, piece.ty);
            self.c
                .store_slot(slot, piece.offset as u32, piece.ty, value);
        }
    }

    /// The slot and bytes of a location that some piece overlaps.
    fn split_at(&self, location: Location, size: u32) -> Option<(Slot, Range<i32>)> {
        let (slot, offset) = self.c.slot_of(location)?;
        Some((slot, offset..offset + size as i32))
            .filter(|(slot, bytes)| !self.plans[*slot].overlapping(bytes).is_empty())
    }

    /// The same bits as another type of that size.
    fn reinterpret(&mut self, mut value: Value, to: MemTy) -> Value {
        if self.c.ty(value).is_int() != to.ty().is_int() {
            let other = if to.ty().is_gc() { Ty::I64 } else { to.ty() };
            value = self.c.unary(Unary::Bitcast, other, value);
        }
        if self.c.ty(value) == to.ty() {
            self.c.normalize(value, to)
        } else {
            self.c.unary(Unary::Retype, to.ty(), value)
        }
    }

    /// The value of type `ty` as an integer of type `wide`, with zeros above it.
    fn bits(&mut self, value: Value, ty: MemTy, wide: Ty) -> Value {
        let integer = self.reinterpret(value, MemTy::int(ty.size()));
        if wide == Ty::I64 {
            self.c.widen(integer, false)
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
            .c
            .binary_with(Binary::UShr, integer, (8 * offset).into());
        let narrow = self.c.narrow(shifted);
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
            let value = self.c.load_slot(piece.slot, 0, piece.ty);
            scalars.push(self.reinterpret(value, lane));
        }
        self.c.vector_of(lane, &scalars)
    }

    fn scatter(
        &mut self,
        vector: Value,
        ty: MemTy,
        bytes: &Range<i32>,
        pieces: &[Piece],
    ) -> Option<()> {
        for (piece, lane) in pieces
            .iter()
            .zip(self.c.lanes_of(vector, lane_type(ty, bytes, pieces)?)?)
        {
            let value = self.reinterpret(lane, piece.ty);
            self.c.store_slot(piece.slot, 0, piece.ty, value);
        }
        Some(())
    }

    fn read(&mut self, location: Location, ty: MemTy) -> Value {
        let Some((slot, bytes)) = self.split_at(location, ty.size()) else {
            return self.c.load(location, ty);
        };
        match self.plans[slot].overlapping(&bytes) {
            &[piece]
                if piece.bytes() == bytes
                    || contains(&piece.bytes(), &bytes) && is_bits(piece.ty) =>
            {
                let value = self.c.load_slot(piece.slot, 0, piece.ty);
                if piece.ty == ty {
                    value
                } else {
                    self.extract(value, piece.ty, bytes.start - piece.offset, ty)
                }
            }
            pieces if is_bits(ty) && self.tile(slot, &bytes, pieces) => {
                let wide = MemTy::int(ty.size()).ty();
                let mut whole = self.c.zero(wide);
                for piece in pieces {
                    let part = self.c.load_slot(piece.slot, 0, piece.ty);
                    let part = self.bits(part, piece.ty, wide);
                    let part = self.c.binary_with(
                        Binary::Shl,
                        part,
                        (8 * (piece.offset - bytes.start)).into(),
                    );
                    whole = self.c.binary(Binary::Or, whole, part);
                }
                self.reinterpret(whole, ty)
            }
            pieces => {
                if let Some(vector) = self.gather(ty, &bytes, pieces) {
                    return vector;
                }
                self.write_back(slot, pieces);
                self.c.load(location, ty)
            }
        }
    }

    fn write(&mut self, location: Location, ty: MemTy, value: Value) {
        let Some((slot, bytes)) = self.split_at(location, ty.size()) else {
            return self.c.store(location, ty, value);
        };
        match self.plans[slot].overlapping(&bytes) {
            &[piece] if piece.bytes() == bytes => {
                let value = self.reinterpret(value, piece.ty);
                self.c.store_slot(piece.slot, 0, piece.ty, value);
            }
            &[piece] if contains(&piece.bytes(), &bytes) && is_bits(piece.ty) => {
                let (wide, shift) = (
                    MemTy::int(piece.ty.size()).ty(),
                    8 * (bytes.start - piece.offset),
                );
                let old = self.c.load_slot(piece.slot, 0, piece.ty);
                let (old, part) = (self.bits(old, piece.ty, wide), self.bits(value, ty, wide));
                let kept =
                    self.c
                        .binary_with(Binary::And, old, !(((1 << (8 * ty.size())) - 1) << shift));
                let part = self.c.binary_with(Binary::Shl, part, shift.into());
                let whole = self.c.binary(Binary::Or, kept, part);
                let whole = self.reinterpret(whole, piece.ty);
                self.c.store_slot(piece.slot, 0, piece.ty, whole);
            }
            pieces if is_bits(ty) && self.tile(slot, &bytes, pieces) => {
                for piece in pieces {
                    let part = self.extract(value, ty, piece.offset - bytes.start, piece.ty);
                    self.c.store_slot(piece.slot, 0, piece.ty, part);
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
                self.c.store(location, ty, value);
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
                self.c.zero(ty.ty())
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
                        _ = self
                            .c
                            .copy_bytes(at(to, block.start), at(from, block.start), size, gc)
                    }
                    None => self.c.zero_bytes(at(to, block.start), size),
                }
            }
        }
        for ((bytes, ty), value) in parts.into_iter().zip(values) {
            self.write(at(to, bytes.start), ty, value);
        }
    }

    /// Promoted words of a struct go to the stack arguments from their registers, and the rest from
    /// the slot.
    fn pass_pieces(&mut self, inst: Value, call: CallId) {
        for passed in std::mem::take(&mut self.c.function.calls[call].stack_structs) {
            let start = self.c.slot_location(passed.slot).plus(passed.slot_offset);
            for word in (0..passed.size).step_by(8) {
                let (slot_offset, stack_offset) =
                    (passed.slot_offset + word, passed.stack_offset + word);
                let Some((slot, bytes)) = self.split_at(start.plus(word), 8) else {
                    let structs = &mut self.c.function.calls[call].stack_structs;
                    match structs
                        .last_mut()
                        .filter(|last| word > 0 && last.stack_offset + last.size == stack_offset)
                    {
                        Some(last) => last.size += 8,
                        None => structs.push(StackStruct {
                            slot: passed.slot,
                            slot_offset,
                            size: 8,
                            stack_offset,
                        }),
                    }
                    continue;
                };
                let ty = match self.plans[slot].overlapping(&bytes) {
                    [piece] if piece.bytes() == bytes => piece.ty,
                    _ => MemTy::I64,
                };
                let value = self.read(start.plus(word), ty);
                let places = &mut self.c.function.calls[call].args;
                self.c.function.insts[inst].args.insert(places.len(), value);
                places.push(ArgPlace::Stack(stack_offset));
            }
        }
    }
}
