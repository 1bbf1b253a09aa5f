//! What GC info says, whatever its encoding.

use std::ops::Range;

/// The layout's version. The blob does not record it: it follows from the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// .NET 8 and 9.
    V3,
    /// .NET 10. This is what [`encode`] writes.
    V4,
}

/// What a stack offset is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StackBase {
    CallerSp = 0,
    Sp = 1,
    /// [`Header::base_register`].
    Frame = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// By hardware number.
    Register(u8),
    /// The offset is a multiple of 8.
    Stack { offset: i32, base: StackBase },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub location: Location,
    /// A byref: it may point into an object, or outside the heap.
    pub interior: bool,
    pub pinned: bool,
}

impl Slot {
    pub(super) fn flags(self) -> u32 {
        u32::from(self.interior) | u32::from(self.pinned) << 1
    }
}

/// How a shared generic method learns its instantiation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextKind {
    MethodTable = 1,
    MethodDesc = 2,
    This = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GenericsContext {
    pub kind: ContextKind,
    /// From the base register, or else the stack pointer. Before format 4, from the caller's stack
    /// pointer.
    pub offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackCookie {
    /// From the caller's stack pointer.
    pub offset: i32,
    /// How much of the end of the code runs without the cookie.
    pub epilog_size: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub code_length: u32,
    /// Stored only with a generics context or a cookie, which are valid from this offset on. Then
    /// it is not 0.
    pub prolog_size: u32,
    pub base_register: Option<u8>,
    /// The size of the outgoing arguments. The runtime ignores slots there unless the frame is the
    /// innermost.
    pub outgoing_area: u32,
    pub generics_context: Option<GenericsContext>,
    pub stack_cookie: Option<StackCookie>,
    /// From the base register.
    pub reverse_pinvoke_frame: Option<i32>,
    /// The preserved area, and on arm64 the fixed frame, in bytes.
    pub edit_and_continue: Option<(u32, u32)>,
    pub varargs: bool,
    /// x64: only the innermost funclet reports the frame. arm64: the method makes tail calls.
    pub leaf_only_or_tail_calls: bool,
    /// Format 3 only.
    pub return_kind: u8,
    /// Format 3 only.
    pub psp_symbol: Option<i32>,
}

/// A tracked slot is live over these offsets, where they are interruptible.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lifetime {
    /// An index into [`GcInfo::tracked`].
    pub slot: u32,
    pub range: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Safepoint {
    /// The return address.
    pub offset: u32,
    /// The part of [`GcInfo::safepoint_slots`] that is live here.
    pub live: Range<u32>,
}

/// A method's GC info.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GcInfo {
    pub header: Header,
    /// In any order, without repeats.
    pub tracked: Vec<Slot>,
    /// Stack slots that are reported wherever the method can be stopped.
    pub untracked: Vec<Slot>,
    /// In ascending order.
    pub safepoints: Vec<Safepoint>,
    /// Indices into `tracked`.
    pub safepoint_slots: Vec<u32>,
    /// In ascending order, none empty.
    pub interruptible: Vec<Range<u32>>,
    /// In any order. Those of one slot do not overlap.
    pub lifetimes: Vec<Lifetime>,
}

impl GcInfo {
    /// Adds a safepoint after the last.
    pub fn push_safepoint(&mut self, offset: u32, live: impl IntoIterator<Item = u32>) {
        let start = self.safepoint_slots.len() as u32;
        self.safepoint_slots.extend(live);
        self.safepoints.push(Safepoint {
            offset,
            live: start..self.safepoint_slots.len() as u32,
        });
    }

    pub(super) fn live_indices(&self, safepoint: &Safepoint) -> &[u32] {
        &self.safepoint_slots[safepoint.live.start as usize..safepoint.live.end as usize]
    }

    /// The tracked slots that are live at an offset, sorted, or `None` if it is neither a safepoint
    /// nor interruptible.
    pub fn live_at(&self, offset: u32) -> Option<Vec<Slot>> {
        let slot = |index: u32| self.tracked[index as usize];
        let mut live: Vec<Slot> =
            if let Ok(index) = self.safepoints.binary_search_by_key(&offset, |s| s.offset) {
                self.live_indices(&self.safepoints[index])
                    .iter()
                    .copied()
                    .map(slot)
                    .collect()
            } else if self
                .interruptible
                .iter()
                .any(|range| range.contains(&offset))
            {
                self.lifetimes
                    .iter()
                    .filter(|life| life.range.contains(&offset))
                    .map(|life| slot(life.slot))
                    .collect()
            } else {
                return None;
            };
        live.sort_unstable();
        Some(live)
    }
}
