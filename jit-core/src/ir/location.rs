//! A place in memory that instructions are yet to be made for.

use super::entities::Value;
use super::function::Guard;
use super::op::{Base, MemoryKind, Place};

/// A place in memory, with what is known about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// May be a slot's address.
    pub address: Value,
    pub offset: i32,
    pub may_be_null: bool,
    pub volatile: bool,
    pub invariant: bool,
    pub memory: MemoryKind,
    /// Outside the GC heap, so that stores need no barrier.
    pub off_heap: bool,
    /// What makes it valid to load from.
    pub guard: Guard,
}

impl Location {
    /// Through a pointer that may be null.
    pub fn at(address: Value) -> Location {
        Location {
            address,
            offset: 0,
            may_be_null: true,
            volatile: false,
            invariant: false,
            memory: MemoryKind::Any,
            off_heap: false,
            guard: Guard::Position,
        }
    }

    /// Through a pointer that is not null.
    pub fn known(address: Value) -> Location {
        Location {
            may_be_null: false,
            ..Location::at(address)
        }
    }

    pub fn plus(self, offset: u32) -> Location {
        Location {
            offset: self.offset + offset as i32,
            ..self
        }
    }

    pub fn unchanging(self) -> Location {
        Location {
            invariant: true,
            ..self
        }
    }

    pub fn within(self, memory: MemoryKind) -> Location {
        Location { memory, ..self }
    }

    pub fn guarded_by(self, guard: Guard) -> Location {
        Location { guard, ..self }
    }

    pub(super) fn place(self) -> Place {
        Place {
            base: Base::Operand,
            offset: self.offset,
        }
    }
}
