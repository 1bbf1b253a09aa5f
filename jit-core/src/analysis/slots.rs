//! How instructions use frame slots.

use std::ops::{Deref, Range};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{Base, Exit, Function, Op, Place, Slot, Value};

/// Bytes of a slot that an instruction reads or writes.
#[derive(Clone, Debug)]
pub struct SlotAccess {
    pub slot: Slot,
    pub bytes: Range<i32>,
    pub writes: bool,
}

pub fn overlap(a: &Range<i32>, b: &Range<i32>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Reads come first. What is reached through a slot's address is not included, except for a return
/// buffer.
#[inline]
pub fn slot_accesses(function: &Function, op: Op) -> SmallVec<[SlotAccess; 2]> {
    if may_name_slots(function, op) {
        listed_accesses(function, op)
    } else {
        SmallVec::new()
    }
}

/// Most instructions do not, and every pass over slots asks this of each.
#[inline]
pub fn may_name_slots(function: &Function, op: Op) -> bool {
    match op {
        Op::Load(access) | Op::Store(access, _) => access.place.base != Base::Operand,
        Op::Copy { .. } | Op::Zero { .. } => true,
        Op::Call(call) => {
            let call = &function.calls[call];
            call.return_slot.is_some() || !call.structs.is_empty()
        }
        _ => false,
    }
}

fn listed_accesses(function: &Function, op: Op) -> SmallVec<[SlotAccess; 2]> {
    let at = |place: Place, size: u32, writes| {
        place.slot().map(|slot| SlotAccess {
            slot,
            bytes: place.offset..place.offset.saturating_add(size as i32),
            writes,
        })
    };
    let mut accesses = SmallVec::new();
    let mut add = |access: Option<SlotAccess>| {
        if let Some(access) = access {
            accesses.push(access);
        }
    };
    match op {
        Op::Load(access) => add(at(access.place, access.ty.size(), false)),
        Op::Store(access, _) => add(at(access.place, access.ty.size(), true)),
        Op::Copy { to, from, size, .. } => {
            add(at(from, size, false));
            add(at(to, size, true));
        }
        Op::Zero { to, size } => add(at(to, size, true)),
        Op::Call(call) => {
            let call = &function.calls[call];
            for part in call.parts() {
                let place = Place::in_slot(part.slot, part.slot_offset as i32);
                add(at(place, part.size, false));
            }
            if let Some(slot) = call.return_slot {
                add(at(Place::in_slot(slot, 0), function.slots[slot].size, true));
            }
        }
        _ => {}
    }
    accesses
}

/// The slots that can be reached in ways that [`slot_accesses`] does not list. All others are private.
pub struct ExposedSlots {
    exposed: SecondaryMap<Slot, bool>,
    has_promotable: bool,
}

impl Deref for ExposedSlots {
    type Target = SecondaryMap<Slot, bool>;

    fn deref(&self) -> &Self::Target {
        &self.exposed
    }
}

impl ExposedSlots {
    pub(super) fn new(function: &Function) -> ExposedSlots {
        let mut exposed = SecondaryMap::new();
        exposed.resize(function.slots.len());
        let mut is_accessed = vec![false; function.slots.len()];
        for (slot, data) in &function.slots {
            exposed[slot] = data.observed || data.pinned;
        }
        for &block in &function.layout {
            let data = &function.blocks[block];
            for &value in &data.insts {
                expose_operands(function, value, &mut exposed);
                let op = function.op(value);
                if !may_name_slots(function, op) {
                    continue;
                }
                let is_volatile =
                    matches!(op, Op::Load(access) | Op::Store(access, _) if access.volatile);
                for SlotAccess { slot, bytes, .. } in listed_accesses(function, op).iter() {
                    let room = function.slots[*slot].room() as i32;
                    exposed[*slot] |= is_volatile || bytes.start < 0 || bytes.end > room;
                    is_accessed[slot.as_u32() as usize] = true;
                }
            }
            data.end.for_each_operand(|operand| {
                if let Some(slot) = function.addressed_slot(operand) {
                    exposed[slot] = true;
                }
            });
            debug_assert!(
                !matches!(data.end.exit, Exit::TailCall(call) if function.calls[call].parts().next().is_some())
            );
        }
        let mut slots = function.slots.iter().zip(is_accessed);
        let has_promotable = slots
            .any(|((slot, data), is_accessed)| is_accessed && !exposed[slot] && !data.promoted);
        ExposedSlots {
            exposed,
            has_promotable,
        }
    }

    /// Whether any private slot is in use that promotion has not dealt with.
    pub fn has_promotable(&self) -> bool {
        self.has_promotable
    }
}

/// A callee does not keep the address of its return buffer.
fn expose_operands(function: &Function, value: Value, exposed: &mut SecondaryMap<Slot, bool>) {
    let mut has_had_buffer = false;
    for &operand in function.insts[value].args.iter() {
        if let Some(slot) = function.addressed_slot(operand) {
            let buffer = function.as_call(value).and_then(|call| call.return_slot);
            let is_buffer = buffer == Some(slot) && !std::mem::replace(&mut has_had_buffer, true);
            exposed[slot] |= !is_buffer;
        }
    }
}
