//! Which accesses can disturb which.
//!
//! Memory is divided into 64 classes, and each access touches a set of them. The division is a
//! hash: two accesses in one class may be unrelated, but two with no class in common never overlap.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::slots::exposed_slots;
use crate::compilation::Compilation;
use crate::ir::{Access, Area, Base, Block, Op, Place, Slot, Value};

/// A set of classes.
pub type Classes = u64;

/// By word offset: 32 classes of fields, 8 of exposed slots and 21 of private slots.
const FIELDS: (u32, u32) = (0, 32);
const EXPOSED_SLOTS: (u32, u32) = (32, 8);
const ELEMENTS: Classes = 1 << 40;
const STATICS: Classes = 1 << 41;
/// What is read through a pointer to anywhere. Every write to shared memory changes it.
const ANYWHERE: Classes = 1 << 42;
const PRIVATE_SLOTS: (u32, u32) = (43, 21);
/// All that a callee or another thread can change.
pub const SHARED: Classes = (1 << 43) - 1;

fn words((first, count): (u32, u32), seed: usize, offset: i32, size: u32) -> Classes {
    let words = (offset >> 3..=(offset.saturating_add(size as i32 - 1)) >> 3).take(count as usize);
    words.fold(0, |classes, word| {
        classes | 1 << (first + (word + 5 * seed as i32).rem_euclid(count as i32) as u32)
    })
}

pub struct Aliasing {
    exposed: SecondaryMap<Slot, bool>,
}

impl Aliasing {
    pub fn new(c: &Compilation) -> Aliasing {
        Aliasing {
            exposed: exposed_slots(&c.function),
        }
    }

    fn classes(&self, place: Place, size: u32, area: Area) -> Classes {
        match (place.base, area) {
            (Base::Slot(slot), _) => words(
                if self.exposed[slot] {
                    EXPOSED_SLOTS
                } else {
                    PRIVATE_SLOTS
                },
                slot.index(),
                place.offset,
                size,
            ),
            (_, Area::Field) => words(FIELDS, 0, place.offset, size),
            (_, Area::Element) => ELEMENTS,
            (_, Area::Static) => STATICS,
            (_, Area::Any) => ANYWHERE,
        }
    }

    /// The classes whose change can change what the load gives.
    pub fn read_by(&self, access: Access) -> Classes {
        if access.invariant {
            0
        } else {
            self.classes(access.place, access.ty.size(), access.area)
        }
    }

    pub fn written_by(&self, c: &Compilation, value: Value) -> Classes {
        let behaviour = c.function.behaviour(value);
        let write = |place, size, area| match self.classes(place, size, area) {
            ANYWHERE => SHARED,
            classes if classes & SHARED != 0 => classes | ANYWHERE,
            private => private,
        };
        match c.function.op(value) {
            Op::Load(access) if access.volatile => SHARED,
            Op::Store(access, _) => {
                write(access.place, access.ty.size(), access.area)
                    | if access.volatile { SHARED } else { 0 }
            }
            Op::Copy { to, size, .. } | Op::Zero { to, size } => write(to, size, Area::Any),
            Op::Atomic(..) | Op::Fence(_) => SHARED,
            Op::Call(id) => {
                let call = &c.function.calls[id];
                let shared = if behaviour.disturbs_memory() {
                    SHARED
                } else {
                    0
                };
                shared
                    | call.return_slot.map_or(0, |slot| {
                        write(
                            Place {
                                base: Base::Slot(slot),
                                offset: 0,
                            },
                            c.function.slots[slot].size,
                            Area::Any,
                        )
                    })
            }
            _ => 0,
        }
    }

    pub fn written_in(&self, c: &Compilation, block: Block) -> Classes {
        c.function.blocks[block]
            .insts
            .iter()
            .fold(0, |classes, &value| classes | self.written_by(c, value))
    }
}
