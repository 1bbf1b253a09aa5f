//! What the back end gives back.

use std::ops::Range;

use super::linker::BackendHelper;
use crate::ir::{Callee, Slot};

/// Position-independent until its relocations are applied.
#[derive(Debug, Default)]
pub struct MachineCode {
    pub code: Vec<u8>,
    pub code_alignment: u32,
    /// Read-only data.
    pub data: Vec<u8>,
    pub data_alignment: u32,
    pub relocations: Vec<Relocation>,
    /// The main body, then each funclet.
    pub fragments: Vec<Fragment>,
    /// One for each of the function's clauses.
    pub clauses: Vec<ClauseRanges>,
    pub gc_info: Vec<u8>,
    /// The collector can stop it anywhere, and not only in calls.
    pub fully_interruptible: bool,
    /// It comes from the direct path for unoptimised code.
    pub is_direct: bool,
    /// Pairs of a code offset and what starts there, in code order.
    pub il_map: Vec<(u32, Origin)>,
    /// Those that the back end called of its own accord, for listings.
    pub helpers: Vec<(BackendHelper, Callee)>,
    /// For a debugger.
    pub variables: Vec<VariableHome>,
    /// For a function with patchpoints.
    pub tier0_frame: Option<Tier0Frame>,
}

#[derive(Clone, Debug)]
pub struct VariableHome {
    /// The IL's.
    pub number: u32,
    /// Where in the code it holds its value.
    pub code: Range<u32>,
    pub place: VariablePlace,
}

/// Registers are integer ones, by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariablePlace {
    Register(u8),
    Frame { base: u8, offset: i32 },
}

/// A field in the code that the runtime fills in.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u32,
    /// The runtime's `IMAGE_REL_*` number.
    pub kind: u16,
    pub target: RelocationTarget,
    /// The runtime's `addlDelta`.
    pub delta: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum RelocationTarget {
    Address(u64),
    /// An offset in the read-only data.
    Data(u32),
}

#[derive(Debug)]
pub struct Fragment {
    pub kind: FragmentKind,
    pub start: u32,
    pub end: u32,
    pub unwind_info: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FragmentKind {
    Root,
    Handler,
    Filter,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ClauseRanges {
    pub try_start: u32,
    pub try_end: u32,
    pub handler_start: u32,
    pub handler_end: u32,
    /// 0 without a filter.
    pub filter_start: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Prolog,
    Epilog,
    /// An IL offset, or `NO_IL`.
    Il(u32),
}

/// The frame, in the terms of `PatchpointInfo`.
#[derive(Debug, Default)]
pub struct Tier0Frame {
    pub total_frame_size: u32,
    pub callee_save_registers: u64,
    pub cookie: Option<i32>,
    /// The offset of each observed slot.
    pub slots: Vec<(Slot, i32)>,
}
