//! How instructions use frame slots.

use std::ops::{Deref, Range};

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::ir::{Base, Exit, Function, Inst, Op, Place, Slot, full_map};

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

fn bytes_at(place: Place, size: u32) -> Range<i32> {
    place.offset..place.offset.saturating_add(size as i32)
}

fn listed_accesses(function: &Function, op: Op) -> SmallVec<[SlotAccess; 2]> {
    let at = |place: Place, size: u32, writes| {
        place.slot().map(|slot| SlotAccess {
            slot,
            bytes: bytes_at(place, size),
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
        let mut exposed: SecondaryMap<Slot, bool> = full_map(function.slots.len());
        if function.slots.is_empty() {
            return ExposedSlots {
                exposed,
                has_promotable: false,
            };
        }
        let mut is_accessed = vec![false; function.slots.len()];
        for (slot, data) in &function.slots {
            exposed[slot] = data.observed || data.pinned;
        }
        let mut note = |slot: Slot, bytes: Range<i32>, is_volatile: bool| {
            is_accessed[slot.index()] = true;
            is_volatile || bytes.start < 0 || bytes.end > function.slots[slot].room() as i32
        };
        for &block in &function.layout {
            let data = &function.blocks[block];
            for &value in &data.insts {
                let inst = &function.insts[value];
                expose_operands(function, inst, &mut exposed);
                if let Op::Load(access) | Op::Store(access, _) = &inst.op {
                    if let Base::Slot(slot) = access.place.base {
                        let bytes = bytes_at(access.place, access.ty.size());
                        exposed[slot] |= note(slot, bytes, access.volatile);
                    }
                } else if may_name_slots(function, inst.op) {
                    for SlotAccess { slot, bytes, .. } in listed_accesses(function, inst.op) {
                        exposed[slot] |= note(slot, bytes, false);
                    }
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
#[inline]
fn expose_operands(function: &Function, inst: &Inst, exposed: &mut SecondaryMap<Slot, bool>) {
    let mut has_had_buffer = false;
    for &operand in inst.args.iter() {
        if let Some(slot) = function.addressed_slot(operand) {
            let is_buffer = matches!(inst.op, Op::Call(call) if function.calls[call].return_slot == Some(slot))
                && !std::mem::replace(&mut has_had_buffer, true);
            exposed[slot] |= !is_buffer;
        }
    }
}
