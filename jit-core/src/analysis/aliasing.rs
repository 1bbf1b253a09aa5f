//! Which accesses can disturb which.
//!
//! Memory is divided into 64 classes, and each access touches a set of them. The division is a
//! hash: two accesses in one class may be unrelated, but two with no class in common never overlap.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::slots::exposed_slots;
use crate::ir::{Access, Base, Block, Function, MemoryKind, Op, Place, Slot, Value};

/// A set of classes.
pub type AliasSet = u64;
pub const ALIAS_CLASSES: usize = AliasSet::BITS as usize;

/// By word offset: 32 classes of fields, 8 of exposed slots and 21 of private slots.
const FIELDS: (u32, u32) = (0, 32);
const EXPOSED_SLOTS: (u32, u32) = (32, 8);
const ELEMENTS: AliasSet = 1 << 40;
const STATICS: AliasSet = 1 << 41;
/// What is read through a pointer to anywhere. Every write to shared memory changes it.
const ANYWHERE: AliasSet = 1 << 42;
const PRIVATE_SLOTS: (u32, u32) = (43, 21);
/// All that a callee or another thread can change.
pub const SHARED: AliasSet = (1 << 43) - 1;

/// The classes of the words that an access covers, among `count` classes from `first` on. Each `seed`
/// starts at another of them.
fn words((first, count): (u32, u32), seed: usize, offset: i32, size: u32) -> AliasSet {
    /// Has no factor in common with any count.
    const SPREAD: i32 = 5;
    let last_byte = offset.saturating_add(size as i32 - 1);
    let mut classes = 0;
    for word in (offset >> 3..=last_byte >> 3).take(count as usize) {
        let class = (word + SPREAD * seed as i32).rem_euclid(count as i32);
        classes |= 1 << (first + class as u32);
    }
    classes
}

pub struct Aliasing {
    exposed: SecondaryMap<Slot, bool>,
}

impl Aliasing {
    pub fn new(function: &Function) -> Aliasing {
        Aliasing {
            exposed: exposed_slots(function),
        }
    }

    fn classes(&self, place: Place, size: u32, memory: MemoryKind) -> AliasSet {
        match (place.base, memory) {
            (Base::Slot(slot), _) => {
                let range = if self.exposed[slot] {
                    EXPOSED_SLOTS
                } else {
                    PRIVATE_SLOTS
                };
                words(range, slot.index(), place.offset, size)
            }
            (_, MemoryKind::Field) => words(FIELDS, 0, place.offset, size),
            (_, MemoryKind::Element) => ELEMENTS,
            (_, MemoryKind::Static) => STATICS,
            (_, MemoryKind::Any) => ANYWHERE,
        }
    }

    /// The classes whose change can change what the load gives.
    pub fn read_by(&self, access: Access) -> AliasSet {
        if access.invariant {
            0
        } else {
            self.classes(access.place, access.ty.size(), access.memory)
        }
    }

    pub fn written_by(&self, function: &Function, value: Value) -> AliasSet {
        let behaviour = function.behaviour(value);
        let write = |place, size, memory| match self.classes(place, size, memory) {
            ANYWHERE => SHARED,
            classes if classes & SHARED != 0 => classes | ANYWHERE,
            private => private,
        };
        match function.op(value) {
            Op::Load(access) if access.volatile => SHARED,
            Op::Store(access, _) => {
                write(access.place, access.ty.size(), access.memory)
                    | if access.volatile { SHARED } else { 0 }
            }
            Op::Copy { to, size, .. } | Op::Zero { to, size } => write(to, size, MemoryKind::Any),
            Op::Atomic(..) | Op::Fence(_) => SHARED,
            Op::Call(id) => {
                let mut written = if behaviour.disturbs_memory() {
                    SHARED
                } else {
                    0
                };
                if let Some(slot) = function.calls[id].return_slot {
                    written |= write(
                        Place::in_slot(slot, 0),
                        function.slots[slot].size,
                        MemoryKind::Any,
                    );
                }
                written
            }
            _ => 0,
        }
    }

    pub fn written_in(&self, function: &Function, block: Block) -> AliasSet {
        function.blocks[block]
            .insts
            .iter()
            .fold(0, |classes, &value| {
                classes | self.written_by(function, value)
            })
    }
}
