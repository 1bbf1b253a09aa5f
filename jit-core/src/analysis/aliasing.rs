//! Which accesses can disturb which.
//!
//! Memory is divided into 64 classes, and each access touches a set of them. Fields are told apart by
//! their offset and by whether they hold a reference, and elements by their type. The division is a
//! hash: two accesses in one class may be unrelated, but two with no class in common never overlap.
//!
//! No handle goes into it, so the code does not depend on where the runtime keeps its types. A class that
//! unsafe code takes for another of the same layout is also treated rightly.

use std::rc::Rc;

use cranelift_entity::EntityRef;

use super::slots::ExposedSlots;
use crate::ir::{Access, Base, Block, Function, MemoryKind, Op, Place, Value};
use crate::types::MemTy;

/// A set of classes.
pub type AliasSet = u64;
pub const ALIAS_CLASSES: usize = AliasSet::BITS as usize;

/// Adjacent classes, which the units of `1 << shift` bytes of an object or a slot take in turn.
#[derive(Clone, Copy)]
struct Band {
    first: u32,
    count: u32,
    shift: u32,
}

const NUMBER_FIELDS: Band = Band {
    first: 0,
    count: 16,
    shift: 2,
};
const REFERENCE_FIELDS: Band = Band {
    first: 16,
    count: 12,
    shift: 3,
};
const EXPOSED_SLOTS: Band = Band {
    first: 28,
    count: 8,
    shift: 3,
};
/// One class each for integers of four sizes, the two floats, and references.
const FIRST_ELEMENTS: u32 = 36;
const ELEMENTS: AliasSet = 0x7f << FIRST_ELEMENTS;
const REFERENCE_ELEMENTS: AliasSet = 0x40 << FIRST_ELEMENTS;
const NUMBER_STATICS: AliasSet = 1 << 43;
const REFERENCE_STATICS: AliasSet = 1 << 44;
/// What is read through a pointer to anywhere. Every write to shared memory changes it.
const ANYWHERE: AliasSet = 1 << 45;
const PRIVATE_SLOTS: Band = Band {
    first: 46,
    count: 18,
    shift: 3,
};
/// All that a callee or another thread can change.
pub const SHARED: AliasSet = (1 << PRIVATE_SLOTS.first) - 1;
const HEAP_REFERENCES: AliasSet = REFERENCE_FIELDS.all() | REFERENCE_ELEMENTS | REFERENCE_STATICS;

impl Band {
    const fn all(self) -> AliasSet {
        ((1 << self.count) - 1) << self.first
    }

    /// The classes that an access covers. Each `seed` starts at another of them.
    fn covered(self, seed: usize, offset: i32, size: u32) -> AliasSet {
        /// Has no factor in common with any count.
        const SPREAD: i32 = 5;
        let last_byte = offset.saturating_add(size as i32 - 1);
        let mut classes = 0;
        for unit in (offset >> self.shift..=last_byte >> self.shift).take(self.count as usize) {
            let class = (unit + SPREAD * seed as i32).rem_euclid(self.count as i32);
            classes |= 1 << (self.first + class as u32);
        }
        classes
    }
}

/// Words and vectors are how memory of any type is cleared and copied. A narrower store or a float's
/// would tear or forge a reference.
fn may_cover_reference(ty: MemTy) -> bool {
    ty.size() >= 8 && ty != MemTy::F64
}

fn elements_of(ty: MemTy) -> AliasSet {
    match ty {
        MemTy::I8 | MemTy::U8 => 1 << FIRST_ELEMENTS,
        MemTy::I16 | MemTy::U16 => 2 << FIRST_ELEMENTS,
        MemTy::I32 => 4 << FIRST_ELEMENTS,
        MemTy::I64 => 8 << FIRST_ELEMENTS,
        MemTy::F32 => 0x10 << FIRST_ELEMENTS,
        MemTy::F64 => 0x20 << FIRST_ELEMENTS,
        MemTy::Ref => REFERENCE_ELEMENTS,
        _ => ELEMENTS,
    }
}

fn fields_at(offset: i32, ty: MemTy) -> AliasSet {
    let numbers = || NUMBER_FIELDS.covered(0, offset, ty.size());
    let references = || REFERENCE_FIELDS.covered(0, offset, ty.size());
    match ty {
        MemTy::Ref => references(),
        _ if may_cover_reference(ty) => numbers() | references(),
        _ => numbers(),
    }
}

pub struct Aliasing {
    exposed: Rc<ExposedSlots>,
}

impl Aliasing {
    pub(super) fn new(exposed: Rc<ExposedSlots>) -> Aliasing {
        Aliasing { exposed }
    }

    /// For bytes of no known type.
    fn of_block(&self, place: Place, size: u32) -> AliasSet {
        match place.base {
            Base::Operand => ANYWHERE,
            Base::Slot(slot) if self.exposed[slot] => {
                EXPOSED_SLOTS.covered(slot.index(), place.offset, size)
            }
            Base::Slot(slot) => PRIVATE_SLOTS.covered(slot.index(), place.offset, size),
        }
    }

    fn of_access(&self, access: Access) -> AliasSet {
        match (access.place.base, access.memory) {
            (Base::Slot(_), _) | (_, MemoryKind::Any) => {
                self.of_block(access.place, access.ty.size())
            }
            (_, MemoryKind::Field) => fields_at(access.place.offset, access.ty),
            (_, MemoryKind::Element) => ELEMENTS,
            (_, MemoryKind::WholeElement) => elements_of(access.ty),
            (_, MemoryKind::Static) if access.ty == MemTy::Ref => REFERENCE_STATICS,
            (_, MemoryKind::Static) if may_cover_reference(access.ty) => {
                NUMBER_STATICS | REFERENCE_STATICS
            }
            (_, MemoryKind::Static) => NUMBER_STATICS,
        }
    }

    /// The classes whose change can change what the load gives.
    pub fn read_by(&self, access: Access) -> AliasSet {
        if access.invariant {
            0
        } else {
            self.of_access(access)
        }
    }

    pub fn written_by(&self, function: &Function, value: Value) -> AliasSet {
        let spread = |classes| match classes {
            ANYWHERE => SHARED,
            classes if classes & SHARED != 0 => classes | ANYWHERE,
            private => private,
        };
        match function.op(value) {
            Op::Load(access) if access.volatile => SHARED,
            Op::Store(access, _) => match self.of_access(access) {
                classes if access.volatile => classes | SHARED,
                ANYWHERE if !may_cover_reference(access.ty) => SHARED & !HEAP_REFERENCES,
                classes if !may_cover_reference(access.ty) => spread(classes & !HEAP_REFERENCES),
                classes => spread(classes),
            },
            Op::Copy { to, size, .. } | Op::Zero { to, size } => spread(self.of_block(to, size)),
            Op::Atomic(..) | Op::Fence(_) => SHARED,
            Op::Machine(machine) if machine.form.uses_memory() => SHARED,
            Op::Call(id) => {
                let shared = if function.behaviour(value).disturbs_memory() {
                    SHARED
                } else {
                    0
                };
                let filled =
                    |slot| self.of_block(Place::in_slot(slot, 0), function.slots[slot].size);
                shared
                    | function.calls[id]
                        .return_slot
                        .map_or(0, |slot| spread(filled(slot)))
            }
            _ => 0,
        }
    }

    pub fn written_in(&self, function: &Function, block: Block) -> AliasSet {
        let insts = function.blocks[block].insts.iter();
        insts.fold(0, |classes, &value| {
            classes | self.written_by(function, value)
        })
    }
}
