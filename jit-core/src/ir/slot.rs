//! Frame slots: the memory that a method owns.

use cranelift_entity::entity_impl;

use crate::types::{Roots, Ty};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "s");

/// A slot that nothing mentions is not in the frame.
#[derive(Clone, Debug)]
pub struct SlotData {
    /// Exactly that of what it holds.
    pub size: u32,
    pub roots: Option<Roots>,
    pub home: Home,
    /// Its references are reported as pinned.
    pub pinned: bool,
    /// The prolog zeroes all of it, and not only its references.
    pub zeroed: bool,
    /// Somebody outside the IR reads it: it exists even if nothing mentions it, and every store to
    /// it stays.
    pub observed: bool,
    /// The runtime's handle of the struct that it holds.
    pub class: Option<u64>,
    /// Promotion has dealt with it. What is left of it is meant to be in memory.
    pub promoted: bool,
    /// It is a fixed buffer, or stands for a `localloc`: nothing checks its bounds.
    pub is_buffer: bool,
}

impl SlotData {
    pub fn new(size: u32, roots: Option<Roots>) -> SlotData {
        SlotData {
            size,
            roots,
            home: Home::Frame,
            pinned: false,
            zeroed: false,
            observed: false,
            class: None,
            promoted: false,
            is_buffer: false,
        }
    }

    pub fn of_struct(class: u64, size: u32, roots: Option<Roots>) -> SlotData {
        SlotData {
            class: Some(class),
            ..SlotData::new(size, roots)
        }
    }

    /// The bytes that the frame has for it, and its alignment up to 8. Registers and stack arguments
    /// move whole words, so their accesses may reach this far.
    pub fn room(&self) -> u32 {
        self.size
            .next_multiple_of(if self.size <= 4 { 4 } else { 8 })
    }

    pub fn roots(&self) -> &[(u32, Ty)] {
        self.roots.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The back end chooses a place in the frame.
    Frame,
    /// At this offset in the incoming stack arguments.
    Incoming(u32),
    /// In an OSR method: in the Tier-0 frame, at an offset as `PatchpointInfo` gives it. Already
    /// initialised.
    Tier0(i32),
}
