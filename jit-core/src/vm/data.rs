//! The answers and outputs that have no struct in the binary interface, as plain data.

use std::ops::Range;

use jit_ee::profile::ProfileItem;
use jit_ee::{EhClause, FuncKind, NativeVarInfo, OffsetMapping, PatchpointInfo, RelocKind};

/// A method's name in metadata. Parts that it does not have are empty.
#[derive(Clone, Copy, Debug)]
pub struct MethodName<'a> {
    pub namespace: &'a str,
    /// The classes around `class`, innermost first.
    pub enclosing: [&'a str; 2],
    pub class: &'a str,
    pub method: &'a str,
}

pub struct OfferedProfile {
    /// It was measured in this process.
    pub dynamic: bool,
    pub items: Vec<ProfileItem>,
}

/// A Tier-0 frame. Its locals are numbered `this`, return buffer, generic context, parameters, IL
/// locals.
pub struct Tier0Locals {
    pub header: PatchpointInfo,
    /// Each local's offset, and whether its address was taken.
    pub locals: Vec<(i32, bool)>,
}

/// A finished method, in the runtime's terms.
pub struct Output<'a> {
    pub code: &'a [u8],
    /// Read-only data.
    pub data: &'a [u8],
    /// Of `alloc_flag`.
    pub alignment_flags: u32,
    pub relocations: Vec<OutputRelocation>,
    /// The main body, then each funclet.
    pub fragments: Vec<OutputFragment<'a>>,
    /// Empty if the runtime did not ask for it.
    pub il_map: Vec<OffsetMapping>,
    pub variables: Vec<NativeVarInfo>,
    pub clauses: Vec<EhClause>,
    pub gc_info: &'a [u8],
}

pub struct OutputRelocation {
    pub code_offset: u32,
    pub kind: RelocKind,
    /// An address, or with `is_in_data` an offset in the read-only data.
    pub target: u64,
    pub is_in_data: bool,
    pub delta: i32,
}

pub struct OutputFragment<'a> {
    pub kind: FuncKind,
    pub code: Range<u32>,
    pub unwind_info: &'a [u8],
}
