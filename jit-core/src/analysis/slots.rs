//! How instructions use frame slots.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{Exit, Function, Op, Place, Slot};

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
pub fn slot_accesses(function: &Function, op: Op) -> SmallVec<[SlotAccess; 2]> {
    let at = |place: Place, size: u32, writes| {
        place.slot().map(|slot| SlotAccess {
            slot,
            bytes: place.offset..place.offset.saturating_add(size as i32),
            writes,
        })
    };
    match op {
        Op::Load(access) => at(access.place, access.ty.size(), false)
            .into_iter()
            .collect(),
        Op::Store(access, _) => at(access.place, access.ty.size(), true)
            .into_iter()
            .collect(),
        Op::Copy { to, from, size, .. } => at(from, size, false)
            .into_iter()
            .chain(at(to, size, true))
            .collect(),
        Op::Zero { to, size } => at(to, size, true).into_iter().collect(),
        Op::Call(call) => {
            let call = &function.calls[call];
            let passed = call.parts().map(|it| SlotAccess {
                slot: it.slot,
                bytes: it.slot_offset as i32..(it.slot_offset + it.size) as i32,
                writes: false,
            });
            passed
                .chain(call.return_slot.map(|slot| SlotAccess {
                    slot,
                    bytes: 0..function.slots[slot].size as i32,
                    writes: true,
                }))
                .collect()
        }
        _ => SmallVec::new(),
    }
}

pub type ExposedSlots = SecondaryMap<Slot, bool>;

/// The slots that can be reached in ways that [`slot_accesses`] does not list. All others are private.
pub(super) fn exposed_slots(function: &Function) -> ExposedSlots {
    let mut exposed = SecondaryMap::with_capacity(function.slots.len());
    for (slot, data) in &function.slots {
        exposed[slot] = data.observed || data.pinned;
    }

    for &block in &function.layout {
        let data = &function.blocks[block];
        for &value in &data.insts {
            let inst = &function.insts[value];
            let mut buffer = function.as_call(value).and_then(|call| call.return_slot);
            for slot in inst
                .args
                .iter()
                .filter_map(|&arg| function.addressed_slot(arg))
            {
                exposed[slot] |= buffer.take_if(|buffer| *buffer == slot).is_none();
            }
            let volatile =
                matches!(inst.op, Op::Load(access) | Op::Store(access, _) if access.volatile);
            for SlotAccess { slot, bytes, .. } in slot_accesses(function, inst.op) {
                exposed[slot] |=
                    volatile || bytes.start < 0 || bytes.end > function.slots[slot].room() as i32;
            }
        }
        for slot in data
            .end
            .operands()
            .filter_map(|operand| function.addressed_slot(operand))
        {
            exposed[slot] = true;
        }
        debug_assert!(
            !matches!(data.end.exit, Exit::TailCall(call) if function.calls[call].parts().next().is_some())
        );
    }
    exposed
}
