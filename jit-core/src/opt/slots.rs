//! How instructions use frame slots.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{CallId, Exit, Function, Op, Place, Slot, Value};

/// Bytes of a slot that an instruction reads or writes.
#[derive(Clone, Debug)]
pub struct Mention {
    pub slot: Slot,
    pub bytes: Range<i32>,
    pub writes: bool,
}

pub fn overlap(a: &Range<i32>, b: &Range<i32>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Reads come first. What is reached through a slot's address is not included, except for a return
/// buffer.
pub fn mentions(function: &Function, op: Op) -> SmallVec<[Mention; 2]> {
    let at = |place: Place, size: u32, writes| {
        place.slot().map(|slot| Mention {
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
            let passed = call.stack_structs.iter().map(|it| Mention {
                slot: it.slot,
                bytes: it.slot_offset as i32..(it.slot_offset + it.size) as i32,
                writes: false,
            });
            passed
                .chain(call.return_slot.map(|slot| Mention {
                    slot,
                    bytes: 0..function.slots[slot].size as i32,
                    writes: true,
                }))
                .collect()
        }
        _ => SmallVec::new(),
    }
}

/// The slots that can be reached in ways that [`mentions`] does not list. All others are private.
pub fn exposed_slots(function: &Function) -> SecondaryMap<Slot, bool> {
    let mut exposed = SecondaryMap::with_capacity(function.slots.len());
    for (slot, data) in &function.slots {
        exposed[slot] = data.observed || data.pinned;
    }
    let address_of = |value: Value| match function.op(value) {
        Op::SlotAddress(slot, _) => Some(slot),
        _ => None,
    };
    let buffer_of = |call: CallId| function.calls[call].return_slot;
    for &block in &function.layout {
        let data = &function.blocks[block];
        for &value in &data.insts {
            let inst = &function.insts[value];
            let mut buffer = if let Op::Call(call) = inst.op {
                buffer_of(call)
            } else {
                None
            };
            for slot in inst.args.iter().filter_map(|&arg| address_of(arg)) {
                exposed[slot] |= buffer.take_if(|buffer| *buffer == slot).is_none();
            }
            let volatile =
                matches!(inst.op, Op::Load(access) | Op::Store(access, _) if access.volatile);
            for Mention { slot, bytes, .. } in mentions(function, inst.op) {
                exposed[slot] |=
                    volatile || bytes.start < 0 || bytes.end > function.slots[slot].room() as i32;
            }
        }
        data.end
            .operands()
            .filter_map(address_of)
            .for_each(|slot| exposed[slot] = true);
        debug_assert!(
            !matches!(data.end.exit, Exit::TailCall(call) if !function.calls[call].stack_structs.is_empty())
        );
    }
    exposed
}
