//! Structs on the IL stack.
//!
//! IL gives a struct the value that it had when it was pushed. Copying it then would be right but
//! wasteful, so an operand only says where the struct is. If that is memory which others can change,
//! the read is *deferred*: the importer notes where it belongs, and when the struct is used, looks
//! whether anything on the way there may have changed it. If so, a copy is put in at the noted
//! place after all. No instruction needs to know of this but those that use a struct, and those
//! cannot reach its bytes without asking.

use std::rc::Rc;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::{
    Block, Builder, Function, InsertionPoint, InstBuilder, Location, NO_IL, Op, Slot, SlotData,
    Value,
};
use crate::types::Ty;
use crate::vm::Layout;

/// The table of slots grows by so many.
const SLOTS_AT_ONCE: usize = 32;

/// The location is not null.
#[derive(Clone, Debug)]
pub struct StructValue {
    at: Location,
    pub layout: Rc<Layout>,
    pub hold: Hold,
}

/// What can change a struct before it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Nothing: it fills a slot that nobody else refers to.
    Owned,
    /// Only a store to the variable whose slot it is in.
    Variable,
    /// Any store or call, of which there has been none yet. It is to be used at once.
    Memory,
    /// Any store or call since the read of this number.
    Deferred(usize),
}

impl StructValue {
    pub fn new(at: Location, layout: &Rc<Layout>, hold: Hold) -> StructValue {
        StructValue {
            at,
            layout: layout.clone(),
            hold,
        }
    }

    /// Where its bytes are. A deferred read has to go through [`Reads::settle`] first.
    pub fn at(&self) -> Location {
        assert!(
            !matches!(self.hold, Hold::Deferred(_)),
            "a deferred read is used without being settled"
        );
        self.at
    }

    pub fn held(&self, hold: Hold) -> StructValue {
        StructValue::new(self.at(), &self.layout, hold)
    }

    pub fn is_same(&self, other: &StructValue) -> bool {
        (self.at, self.hold, self.layout.class) == (other.at, other.hold, other.layout.class)
    }
}

pub fn add_struct_slot(function: &mut Function, layout: &Layout) -> Slot {
    function.slots.push(SlotData::of_struct(
        layout.class.0,
        layout.size,
        layout.roots.clone(),
    ))
}

/// A point in the making of a function: how many instructions there were.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(usize);

impl Time {
    pub fn now(function: &Function) -> Time {
        Time(function.insts.len())
    }

    /// A time that is later than all so far.
    pub fn tick(function: &mut Function) -> Time {
        function.create(Op::SequencePoint, Ty::Void, &[], NO_IL);
        Time::now(function)
    }
}

struct Read {
    /// The block and the position in it, unless the code is unreachable.
    place: Option<(Block, usize)>,
    il: u32,
    time: Time,
    /// The instruction that is to go there, and the struct that it makes.
    copy: Option<(Value, StructValue)>,
}

/// The deferred reads of a root method and its inlinees.
#[derive(Default)]
pub struct Reads {
    reads: Vec<Read>,
    /// The slots that the program can have no pointer to.
    unreachable: SecondaryMap<Slot, bool>,
    /// Just after the last instruction on the current path that may have changed memory.
    last_change: Time,
    /// The instructions from here on are yet to be looked at.
    examined: Time,
}

impl Reads {
    pub fn set_addressable(&mut self, slot: Slot, addressable: bool) {
        if self.unreachable.get(slot).is_none() {
            self.unreachable
                .resize((slot.index() + 1).next_multiple_of(SLOTS_AT_ONCE));
        }
        self.unreachable[slot] = !addressable;
    }

    /// The struct that is at the location now.
    pub fn defer(
        &mut self,
        function: &Function,
        point: InsertionPoint,
        at: Location,
        layout: &Rc<Layout>,
    ) -> StructValue {
        let end_of = |block| (block, function.blocks[block].insts.len());
        self.reads.push(Read {
            place: point.block().map(end_of),
            il: point.il(),
            time: Time::now(function),
            copy: None,
        });
        StructValue::new(at, layout, Hold::Deferred(self.reads.len() - 1))
    }

    /// A fresh slot, whose content is yet to be stored.
    pub fn temporary(&mut self, function: &mut Function, layout: &Rc<Layout>) -> StructValue {
        let slot = add_struct_slot(function, layout);
        self.set_addressable(slot, false);
        StructValue::new(
            Builder::new(function).slot_location(slot),
            layout,
            Hold::Owned,
        )
    }

    pub fn last_change(&mut self, function: &Function) -> Time {
        let now = Time::now(function);
        let mut unexamined = self.examined.0..now.0;
        if let Some(index) = unexamined.rfind(|&it| self.changes_memory(function, Value::new(it))) {
            self.last_change = Time(index + 1);
        }
        self.examined = now;
        self.last_change
    }

    fn changes_memory(&self, function: &Function, value: Value) -> bool {
        let written = match function.op(value) {
            Op::Store(access, _) => access.place.slot(),
            Op::Copy { to, .. } | Op::Zero { to, .. } => to.slot(),
            _ => None,
        };
        function.behaviour(value).disturbs_memory()
            || written.is_some_and(|slot| !self.unreachable[slot])
    }

    /// Goes on with another path, on which memory last changed at this time.
    pub fn resume(&mut self, function: &Function, last_change: Time) {
        self.last_change = last_change;
        self.examined = Time::now(function);
    }

    /// The struct in a place from which it can be read at once.
    pub fn settle(&mut self, function: &mut Function, value: &StructValue) -> StructValue {
        let Hold::Deferred(index) = value.hold else {
            return value.clone();
        };
        if self.last_change(function) <= self.reads[index].time {
            return StructValue::new(value.at, &value.layout, Hold::Memory);
        }
        if let Some((_, copy)) = &self.reads[index].copy {
            return copy.clone();
        }
        let copy = self.temporary(function, &value.layout);

        let has_roots = value.layout.roots.is_some();
        // The copy is in no block until `finish`.
        let inst =
            Builder::new(function).copy_bytes(copy.at, value.at, value.layout.size, has_roots);

        function.insts[inst].il = self.reads[index].il;
        self.reads[index].copy = Some((inst, copy.clone()));
        copy
    }

    pub fn count(&self) -> usize {
        self.reads.len()
    }

    /// Forgets the reads of code that has been dropped.
    pub fn truncate(&mut self, count: usize) {
        self.reads.truncate(count);
    }

    /// Puts in the copies that turned out to be needed. Until now blocks have only grown at their
    /// ends, so the noted positions still hold.
    pub fn finish(self, function: &mut Function) {
        let needed = |read: Read| Some((read.place?, read.copy?.0));
        let mut copies: Vec<_> = self.reads.into_iter().filter_map(needed).collect();
        copies.sort_unstable();
        for ((block, position), copy) in copies.into_iter().rev() {
            function.blocks[block].insts.insert(position, copy);
        }
    }
}
