//! Removing the temporaries that whole structs pass through within one block.
//!
//! A temporary that is filled and then copied away is filled at its destination instead. One that
//! is a copy, and is then only read, is replaced by its source. A small one between two pointers,
//! whose targets may overlap, is kept in vector registers.

use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use super::context::Context;
use crate::analysis::{ExposedSlots, slot_accesses};
use crate::ir::{
    Base, Block, Builder, Function, Home, InstBuilder, Location, Op, Place, Slot, Value,
};
use crate::simd::widest_access;
use crate::types::{MemTy, Ty};

/// How far apart a temporary's mentions may be.
const REACH: usize = 48;
/// The most registers that hold one temporary.
const MAX_PIECES: u32 = 4;

struct Forwarder<'f> {
    function: &'f mut Function,
    exposed: Rc<ExposedSlots>,
    counts: SecondaryMap<Slot, usize>,
}

/// A copy from a pointer to a temporary, and its only other use, a copy to a pointer.
struct Relay {
    fill: Value,
    drain: Value,
    size: u32,
    from_offset: i32,
    to_offset: i32,
}

pub fn run(function: &mut Function, context: &mut Context) {
    if !function
        .all_insts()
        .any(|value| matches!(function.op(value), Op::Copy { .. }))
    {
        return;
    }
    let mut counts: SecondaryMap<Slot, usize> = SecondaryMap::new();
    for value in function.all_insts() {
        for access in slot_accesses(function, function.op(value)) {
            counts[access.slot] += 1;
        }
    }
    let mut forwarder = Forwarder {
        exposed: context.exposed_slots(function),
        function,
        counts,
    };
    for index in 0..forwarder.function.layout.len() {
        let block = forwarder.function.layout[index];
        if forwarder.function.blocks[block]
            .insts
            .iter()
            .any(|&value| matches!(forwarder.function.op(value), Op::Copy { .. }))
        {
            forwarder.forward(block);
            forwarder.pass_in_registers(block, widest_access(context.target()));
        }
    }
}

impl Forwarder<'_> {
    fn forward(&mut self, block: Block) {
        let insts = self.function.blocks[block].insts.clone();
        let handler_may_look = self.function.has_exception_edges(block);
        let mut kept = Vec::with_capacity(insts.len());
        for (index, &value) in insts.iter().enumerate() {
            self.zero_instead(&kept[kept.len().saturating_sub(REACH)..], value);
            let removed = match self.function.op(value) {
                Op::Copy { to, from, size, .. } => {
                    let before = &kept[kept.len().saturating_sub(REACH)..];
                    let after = &insts[index + 1..insts.len().min(index + REACH)];
                    !handler_may_look && self.fill_destination(before, value, to, from, size)
                        || self.read_source(after, to, from, size)
                }
                _ => false,
            };
            if !removed {
                kept.push(value);
            }
        }
        if kept.len() < insts.len() {
            self.function.blocks[block].insts = kept;
        }
    }

    fn pass_in_registers(&mut self, block: Block, widest: u32) {
        let insts = &self.function.blocks[block].insts;
        let relay_at = |index| self.relay(&insts[index..insts.len().min(index + REACH)], widest);
        let relays: Vec<Relay> = (0..insts.len()).filter_map(relay_at).collect();
        if relays.is_empty() {
            return;
        }
        let mut held: Vec<Vec<Value>> = vec![Vec::new(); relays.len()];
        let builder = &mut Builder::new(self.function);
        for value in builder.reopen(block) {
            let Some(index) = relays
                .iter()
                .position(|it| value == it.fill || value == it.drain)
            else {
                builder.keep(value);
                continue;
            };
            let relay = &relays[index];
            let pieces = MemTy::covering(relay.size, widest);
            let location = |offset| Location {
                offset,
                ..Location::known(builder.function.arg(value, 0))
            };
            let [from, to] = [relay.from_offset, relay.to_offset].map(location);
            builder.take_il_of(value);
            if value == relay.fill {
                held[index] = pieces
                    .map(|(at, ty)| builder.load(from.plus(at), ty))
                    .collect();
            } else {
                for ((at, ty), &piece) in pieces.zip(&held[index]) {
                    builder.store(to.plus(at), ty, piece);
                }
            }
        }
    }

    /// The one that the first of these instructions starts, if no call comes before its end.
    fn relay(&self, insts: &[Value], widest: u32) -> Option<Relay> {
        let (&fill, after) = insts.split_first()?;
        let Op::Copy {
            to,
            from,
            size,
            gc: false,
        } = self.function.op(fill)
        else {
            return None;
        };
        let temporary = self.temporary(to, size)?;
        let fits = (MemTy::V128.size()..=MAX_PIECES * widest).contains(&size);
        if !fits || from.base != Base::Operand || self.counts[temporary] != 2 {
            return None;
        }
        let is_next = |&&value: &&Value| {
            self.function.as_call(value).is_some() || self.touches(value, temporary, false)
        };
        let &drain = after.iter().find(is_next)?;
        match self.function.op(drain) {
            Op::Copy {
                to: onward,
                from: source,
                size: drained,
                gc: false,
            } if source == to && drained == size && onward.base == Base::Operand => Some(Relay {
                fill,
                drain,
                size,
                from_offset: from.offset,
                to_offset: onward.offset,
            }),
            _ => None,
        }
    }

    /// A copy of what has just been zeroed is a zeroing.
    fn zero_instead(&mut self, before: &[Value], copy: Value) {
        let Op::Copy { to, from, size, .. } = self.function.op(copy) else {
            return;
        };
        let Some(source) = from.slot().filter(|&slot| !self.exposed[slot]) else {
            return;
        };
        let last_write = before
            .iter()
            .rev()
            .find(|&&value| self.touches(value, source, true));
        if let Some(Op::Zero {
            to: zeroed,
            size: length,
        }) = last_write.map(|&value| self.function.op(value))
            && zeroed.offset <= from.offset
            && from.offset + size as i32 <= zeroed.offset + length as i32
        {
            self.function.insts[copy].op = Op::Zero { to, size };
            self.counts[source] -= 1;
        }
    }

    /// The private slot that the place is the whole of.
    fn temporary(&self, place: Place, size: u32) -> Option<Slot> {
        place.slot().filter(|&slot| {
            place.offset == 0
                && !self.exposed[slot]
                && self.function.slots[slot].home == Home::Frame
                && self.function.slots[slot].size == size
        })
    }

    /// The positions from the first to the last mention of the slot, if these are all but one of
    /// its mentions.
    fn span(&self, insts: &[Value], slot: Slot, size: u32) -> Option<Range<usize>> {
        let mut span: Option<Range<usize>> = None;
        let mut count = 1;
        for (index, &value) in insts.iter().enumerate() {
            for mention in slot_accesses(self.function, self.function.op(value))
                .iter()
                .filter(|it| it.slot == slot)
            {
                if mention.bytes.end > size as i32
                    && !matches!(self.function.op(value), Op::Call(_))
                {
                    return None;
                }
                span = Some(span.map_or(index, |it| it.start)..index + 1);
                count += 1;
            }
        }
        span.filter(|_| count == self.counts[slot])
    }

    fn touches(&self, value: Value, slot: Slot, only_writes: bool) -> bool {
        slot_accesses(self.function, self.function.op(value))
            .iter()
            .any(|it| it.slot == slot && (it.writes || !only_writes))
    }

    fn fill_destination(
        &mut self,
        before: &[Value],
        copy: Value,
        to: Place,
        from: Place,
        size: u32,
    ) -> bool {
        let Some(temporary) = self.temporary(from, size) else {
            return false;
        };
        let Some(span) = self.span(before, temporary, size) else {
            return false;
        };
        let first = before[span.start];
        let fills_all = slot_accesses(self.function, self.function.op(first))
            .iter()
            .filter(|it| it.slot == temporary)
            .all(|it| it.writes && it.bytes.start == 0 && it.bytes.end >= size as i32);
        let Some(destination) = to.slot() else {
            let buffer = self.function.arg(copy, 0);
            let Op::Call(call) = self.function.op(first) else {
                return false;
            };
            // The buffer may be a variable of the caller's, which must keep its old value for as
            // long as anybody can look.
            let is_watched = before[span.end..].iter().any(|&value| {
                let behaviour = self.function.behaviour(value);
                behaviour.observes_memory() || behaviour.disturbs_memory()
            });
            let is_own_buffer =
                to.offset == 0 && self.function.contract().return_buffer == Some(buffer);
            if span.len() != 1 || !fills_all || !is_own_buffer || is_watched {
                return false;
            }
            self.replace_buffer(first, temporary, buffer);
            let call = &mut self.function.calls[call];
            call.return_slot = None;
            call.fills_return_buffer = true;
            return true;
        };
        let slots = &self.function.slots;
        let alike = to.offset == 0
            && (slots[destination].size, slots[destination].roots())
                == (slots[temporary].size, slots[temporary].roots());
        // The first instruction may still read the old value, if it is a call that takes it by
        // value.
        let disturbs = before[span.start..].iter().any(|&value| {
            self.touches(
                value,
                destination,
                value == first && matches!(self.function.op(value), Op::Call(_)),
            )
        });
        if !fills_all || !alike || self.exposed[destination] || disturbs {
            return false;
        }
        self.rename(&before[span], temporary, to);
        true
    }

    fn read_source(&mut self, after: &[Value], to: Place, from: Place, size: u32) -> bool {
        let Some((temporary, source)) = self.temporary(to, size).zip(from.slot()) else {
            return false;
        };
        let Some(span) = self.span(after, temporary, size) else {
            return false;
        };
        let changes_source = |index: usize| {
            let value = after[index];
            let op = self.function.op(after[index]);
            // Arguments are copied before the callee runs.
            let is_last_call = index + 1 == span.end && matches!(op, Op::Call(_));
            let may_alias = self.function.behaviour(value).disturbs_memory() && !is_last_call;
            self.touches(value, temporary, true)
                || self.touches(value, source, true) && !is_last_call
                || self.exposed[source] && may_alias
        };
        let fits = from.offset >= 0
            && from.offset as u32 + self.function.slots[temporary].room()
                <= self.function.slots[source].room();
        if !fits || temporary == source || (0..span.end).any(changes_source) {
            return false;
        }
        self.rename(&after[span], temporary, from);
        true
    }

    fn replace_buffer(&mut self, call: Value, slot: Slot, address: Value) {
        let old = self.function.floating(Op::SlotAddress(slot, 0), Ty::I64);
        for arg in self.function.insts[call]
            .args
            .iter_mut()
            .filter(|arg| **arg == old)
        {
            *arg = address;
        }
    }

    fn rename(&mut self, insts: &[Value], old: Slot, new: Place) {
        let slot = new.slot().expect("a slot is renamed to a slot");
        // Less the copy's two mentions.
        self.counts[slot] = self.counts[slot] + self.counts[old] - 2;
        let moved = |place: &mut Place| {
            if place.base == Base::Slot(old) {
                *place = Place {
                    base: new.base,
                    offset: place.offset + new.offset,
                };
            }
        };
        for &value in insts {
            match &mut self.function.insts[value].op {
                Op::Load(access) | Op::Store(access, _) => moved(&mut access.place),
                Op::Copy { to, from, .. } => [to, from].into_iter().for_each(moved),
                Op::Zero { to, .. } => moved(to),
                &mut Op::Call(call) => {
                    for passed in self.function.calls[call]
                        .parts_mut()
                        .filter(|it| it.slot == old)
                    {
                        passed.slot = slot;
                        passed.slot_offset += new.offset as u32;
                    }
                    if self.function.calls[call].return_slot == Some(old) {
                        self.function.calls[call].return_slot = Some(slot);
                        let address = self.function.floating(Op::SlotAddress(slot, 0), Ty::I64);
                        self.replace_buffer(value, old, address);
                    }
                }
                _ => {}
            }
        }
    }
}
