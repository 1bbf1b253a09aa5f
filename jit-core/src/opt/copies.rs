//! Removing the temporaries that whole structs pass through within one block.
//!
//! A temporary that is filled and then copied away is filled at its destination instead. One that
//! is a copy, and is then only read, is replaced by its source.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::slots::{exposed_slots, mentions};
use crate::compilation::{CallNote, Compilation};
use crate::ir::{Base, Block, CallId, Function, Home, Op, Place, Slot, Ty, Value};

/// How far apart a temporary's mentions may be.
const REACH: usize = 48;

struct Forwarder<'f> {
    function: &'f mut Function,
    exposed: SecondaryMap<Slot, bool>,
    counts: SecondaryMap<Slot, usize>,
    return_buffer: Option<Value>,
    notes: &'f mut SecondaryMap<CallId, CallNote>,
}

pub fn run(c: &mut Compilation) {
    let function = &mut c.function;
    let ops = || {
        function
            .layout
            .iter()
            .flat_map(|&block| &function.blocks[block].insts)
            .map(|&value| function.op(value))
    };
    if !ops().any(|op| matches!(op, Op::Copy { .. })) {
        return;
    }
    let mut counts: SecondaryMap<Slot, usize> = SecondaryMap::new();
    ops()
        .flat_map(|op| mentions(function, op))
        .for_each(|mention| counts[mention.slot] += 1);
    let mut forwarder = Forwarder {
        exposed: exposed_slots(function),
        function,
        counts,
        return_buffer: c.return_buffer,
        notes: &mut c.notes,
    };
    for index in 0..forwarder.function.layout.len() {
        forwarder.forward(forwarder.function.layout[index]);
    }
}

impl Forwarder<'_> {
    fn forward(&mut self, block: Block) {
        let insts = std::mem::take(&mut self.function.blocks[block].insts);
        let handler_may_look = self.function.has_exception_edges(block);
        let mut kept = Vec::with_capacity(insts.len());
        for (index, &value) in insts.iter().enumerate() {
            self.zero_instead(&kept[kept.len().saturating_sub(REACH)..], value);
            let removed = match self.function.op(value) {
                Op::Copy { to, from, size, .. } => {
                    let before = &kept[kept.len().saturating_sub(REACH)..];
                    !handler_may_look && self.fill_destination(before, value, to, from, size)
                        || self.read_source(
                            &insts[index + 1..insts.len().min(index + REACH)],
                            to,
                            from,
                            size,
                        )
                }
                _ => false,
            };
            if !removed {
                kept.push(value);
            }
        }
        self.function.blocks[block].insts = kept;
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
        let (mut span, mut count): (Option<Range<usize>>, usize) = (None, 1);
        for (index, &value) in insts.iter().enumerate() {
            for mention in mentions(self.function, self.function.op(value))
                .iter()
                .filter(|it| it.slot == slot)
            {
                if mention.bytes.end > size as i32
                    && !matches!(self.function.op(value), Op::Call(_))
                {
                    return None;
                }
                (span, count) = (
                    Some(span.map_or(index, |it| it.start)..index + 1),
                    count + 1,
                );
            }
        }
        span.filter(|_| count == self.counts[slot])
    }

    fn touches(&self, value: Value, slot: Slot, only_writes: bool) -> bool {
        mentions(self.function, self.function.op(value))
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
        let Some((temporary, span)) = self
            .temporary(from, size)
            .and_then(|slot| Some((slot, self.span(before, slot, size)?)))
        else {
            return false;
        };
        let first = before[span.start];
        let fills_all = mentions(self.function, self.function.op(first))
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
            let is_own_buffer = to.offset == 0 && self.return_buffer == Some(buffer);
            if span.len() != 1 || !fills_all || !is_own_buffer || is_watched {
                return false;
            }
            self.replace_buffer(first, temporary, buffer);
            (
                self.function.calls[call].return_slot,
                self.notes[call].fills_return_buffer,
            ) = (None, true);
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
        let Some(((temporary, source), span)) = self
            .temporary(to, size)
            .zip(from.slot())
            .and_then(|pair| Some((pair, self.span(after, pair.0, size)?)))
        else {
            return false;
        };
        let changes_source = |index: usize| {
            let (value, op) = (after[index], self.function.op(after[index]));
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
        self.function.insts[call]
            .args
            .iter_mut()
            .filter(|arg| **arg == old)
            .for_each(|arg| *arg = address);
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
                        .stack_structs
                        .iter_mut()
                        .filter(|it| it.slot == old)
                    {
                        (passed.slot, passed.slot_offset) =
                            (slot, passed.slot_offset + new.offset as u32);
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
