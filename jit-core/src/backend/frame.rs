//! The stack frame. The target decides its outline; the order of the slots within it is decided
//! here.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::action::Action;
use super::isa::Isa;
use super::lir::{Body, Demands, RegSet};
use crate::ir::{Function, Home, Slot, SlotData};
use crate::target::Reg;

pub struct FrameRequest<'a> {
    pub function: &'a Function,
    pub demands: &'a Demands,
    pub optimize: bool,
    /// The preserved registers that the method must save.
    pub saved: RegSet,
    pub spill_words: u32,
    /// How many instructions read or write the spill area.
    pub spill_mentions: u32,
}

/// Offsets count from the base register, which funclets share with the body.
#[derive(Debug, Default)]
pub struct Frame {
    /// The base register is the frame pointer, and not the stack pointer.
    pub has_pointer: bool,
    pub saved: RegSet,
    /// How far the prolog lowers the stack pointer, apart from pushes.
    pub size: u32,
    pub outgoing_bytes: u32,
    /// The caller's stack pointer, where the incoming arguments start.
    pub caller_sp: i32,
    /// What the offsets in `PatchpointInfo` count from.
    pub patchpoint_origin: i32,
    /// `PatchpointInfo`'s `totalFrameSize` and `calleeSaveRegisters`.
    pub patchpoint_summary: (u32, u64),
    pub locals: Locals,
    pub cookies: Cookies,
    pub address_bases: Vec<AddressBase>,
}

/// A saved register that the prolog loads with an address, from which the body reaches others.
#[derive(Clone, Copy, Debug)]
pub struct AddressBase {
    pub reg: Reg,
    pub address: u64,
}

pub struct BaseRequest<'a, I: Isa> {
    pub function: &'a Function,
    pub body: &'a Body,
    pub actions: &'a [Action<I>],
    /// The preserved registers that the method saves anyway, and the integer ones that it does not use.
    pub saved: RegSet,
    pub free: RegSet,
}

/// Where the frame has the stack cookie: a word that the runtime chooses anew in each process, and
/// that lies just above the buffers. A method that has overrun one finds it changed, and ends the
/// process instead of returning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cookies {
    pub above_slots: Option<i32>,
    /// Only on arm64, where the saved return address lies between the slots and this memory.
    pub above_stack_alloc: Option<i32>,
    /// That of the Tier-0 frame which an OSR method goes on in.
    pub inherited: Option<i32>,
}

impl Cookies {
    /// Those that the prolog sets.
    pub fn own(self) -> impl Iterator<Item = i32> {
        self.above_slots.into_iter().chain(self.above_stack_alloc)
    }

    pub fn all(self) -> impl Iterator<Item = i32> {
        self.own().chain(self.inherited)
    }
}

/// The slots and the spill area.
#[derive(Debug, Default)]
pub struct Locals {
    /// A multiple of 8.
    pub size: u32,
    offsets: Vec<Option<i32>>,
    spills: i32,
    pub spill_words: u32,
    cookie: Option<i32>,
    /// What the prolog zeroes. All ends are multiples of 8.
    pub zeroed: [Range<i32>; 2],
}

/// Slots up to this size go near the base register, where offsets are short.
const SMALL_SLOT: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Small,
    Zeroed,
    Large,
    Buffers,
}

fn grown(end: u32, size: u32) -> u32 {
    end.checked_add(size.max(8))
        .filter(|&end| end < 1 << 30)
        .expect("a frame below 1 GiB")
}

impl FrameRequest<'_> {
    fn is_present(&self, slot: Slot) -> bool {
        let function = self.function;
        self.demands.slot_mentions[slot.index()] > 0
            || function.slots[slot].observed
            || function
                .contract()
                .generic_context
                .is_some_and(|context| context.0 == slot)
            || function.contract().reverse_pinvoke_frame == Some(slot)
    }

    /// Whether the frame has a slot that needs a cookie above it.
    pub fn guards_slots(&self) -> bool {
        let mut slots = self.function.slots.iter();
        self.function.contract().stack_cookie.is_some()
            && slots.any(|(slot, data)| {
                data.is_buffer && data.home == Home::Frame && self.is_present(slot)
            })
    }

    pub fn guards_stack_alloc(&self) -> bool {
        self.function.contract().stack_cookie.is_some() && self.demands.stack_alloc
    }

    /// Arranges the locals at offsets from 0. With `downwards`, the base register will be above
    /// them. With `guarded`, the cookie is highest, and the buffers are below it, so that an overrun
    /// reaches no other variable.
    pub fn arrange(&self, downwards: bool, guarded: bool) -> Locals {
        let slots = &self.function.slots;
        let is_zeroed = |data: &SlotData| data.zeroed || !data.roots().is_empty();
        let group = |data: &SlotData| match is_zeroed(data) {
            _ if guarded && data.is_buffer => Group::Buffers,
            true => Group::Zeroed,
            false if data.size <= SMALL_SLOT => Group::Small,
            false => Group::Large,
        };
        let mut order: Vec<(Group, u32, Slot)> = Vec::with_capacity(slots.len());
        for (slot, data) in slots.iter() {
            if data.home == Home::Frame && self.is_present(slot) {
                let mentions = self.demands.slot_mentions[slot.index()];
                let rarity = data.room().saturating_mul(64) / (mentions + 1);
                order.push((group(data), rarity, slot));
            }
        }
        order.sort_unstable();
        let (others, buffers) = order.split_at(order.partition_point(|it| it.0 != Group::Buffers));

        // Distances from the base register first.
        let mut end = self.spill_words * 8;
        let mut zeroed = 0..0;
        let mut placed = Vec::with_capacity(order.len());
        for members in others.chunk_by(|a, b| a.0 == b.0) {
            let start = end;
            let mut half = None;
            for &(_, _, slot) in members {
                let size = slots[slot].room();
                let reused = if size == 4 { half.take() } else { None };
                placed.push((slot, reused.unwrap_or(end), size));
                if reused.is_none() {
                    half = if size == 4 { Some(end + 4) } else { half };
                    end = grown(end, size);
                }
            }
            if members[0].0 == Group::Zeroed {
                zeroed = start..end;
            }
        }
        let offset = |distance: u32, size: u32| if downwards { end - distance - size } else { distance } as i32;
        let mut offsets = vec![None; slots.len()];
        for (slot, distance, size) in placed {
            offsets[slot.index()] = Some(offset(distance, size));
        }
        let zeroed_start = offset(zeroed.start, zeroed.len() as u32);
        let mut top = end;
        for &(_, _, slot) in buffers {
            offsets[slot.index()] = Some(top as i32);
            top = grown(top, slots[slot].room());
        }
        let zeroes_buffers = buffers.iter().any(|&(_, _, slot)| is_zeroed(&slots[slot]));
        Locals {
            size: if guarded { top + 8 } else { top },
            offsets,
            spills: offset(0, self.spill_words * 8),
            spill_words: self.spill_words,
            cookie: guarded.then_some(top as i32),
            zeroed: [
                zeroed_start..zeroed_start + zeroed.len() as i32,
                end as i32..if zeroes_buffers { top } else { end } as i32,
            ],
        }
    }

    /// Puts the locals at `start`, and finds the slots that are outside this method's own frame.
    pub fn settle(&self, mut frame: Frame, start: i32) -> Frame {
        let locals = &mut frame.locals;
        locals.spills += start;
        for range in &mut locals.zeroed {
            *range = range.start + start..range.end + start;
        }
        frame.cookies.above_slots = locals.cookie.map(|offset| offset + start);
        frame.cookies.inherited = self
            .function
            .contract()
            .tier0_cookie
            .map(|offset| frame.patchpoint_origin + offset);
        for (slot, data) in &self.function.slots {
            let offset = &mut locals.offsets[slot.index()];
            *offset = match data.home {
                Home::Frame => offset.map(|offset| offset + start),
                Home::Incoming(offset) => self
                    .is_present(slot)
                    .then_some(frame.caller_sp + offset as i32),
                Home::Tier0(offset) => self
                    .is_present(slot)
                    .then_some(frame.patchpoint_origin + offset),
            };
        }
        frame
    }
}

impl Frame {
    /// None for a slot that nothing mentions.
    pub fn find(&self, slot: Slot) -> Option<i32> {
        self.locals.offsets[slot.index()]
    }

    pub fn slot(&self, slot: Slot) -> i32 {
        self.find(slot)
            .unwrap_or_else(|| panic!("{slot} has no place in the frame"))
    }

    pub fn spill(&self, word: u32) -> i32 {
        self.locals.spills + 8 * word as i32
    }
}
