//! The numbers of the encoding, which the reader and the writer share.

use crate::Arch;

/// The bits of the fat header's flag field.
pub mod flag {
    pub const VARARGS: u32 = 0x1;
    pub const COOKIE: u32 = 0x4;
    pub const PSP_SYMBOL: u32 = 0x8;
    pub const CONTEXT_SHIFT: u32 = 4;
    pub const BASE_REGISTER: u32 = 0x40;
    pub const LEAF_ONLY_OR_TAIL_CALLS: u32 = 0x80;
    pub const EDIT_AND_CONTINUE: u32 = 0x100;
    pub const REVERSE_PINVOKE: u32 = 0x200;
    pub const WIDTH: u32 = 10;
}

/// The group sizes of the variable-length fields that are the same on both targets.
pub mod base {
    pub const CODE_LENGTH: u32 = 8;
    pub const PROLOG: u32 = 5;
    pub const EPILOG: u32 = 3;
    pub const STACK_OFFSET: u32 = 6;
    pub const STACK_DELTA: u32 = 4;
    pub const EDIT_AND_CONTINUE: u32 = 4;
    pub const OUTGOING_AREA: u32 = 3;
    pub const RANGE_COUNT: u32 = 1;
    pub const RANGE: u32 = 6;
    pub const STACK_COUNT: u32 = 2;
    pub const UNTRACKED_COUNT: u32 = 1;
    pub const REGISTER: u32 = 3;
    pub const REGISTER_DELTA: u32 = 2;
    pub const POINTER_WIDTH: u32 = 3;
    pub const RUN: u32 = 2;
    pub const SKIP: u32 = 4;
}

/// Interruptible code is described in chunks of `1 << CHUNK_BITS` units, so that a lookup decodes
/// only one.
pub const CHUNK_BITS: u32 = 6;

/// What differs between the targets.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// Code offsets are stored in units of `1 << code_shift` bytes.
    pub code_shift: u32,
    pub base_register: u32,
    pub register_count: u32,
    pub safepoint_count: u32,
}

impl Encoding {
    pub fn of(arch: Arch) -> Self {
        match arch {
            Arch::X64 => Encoding {
                code_shift: 0,
                base_register: 3,
                register_count: 2,
                safepoint_count: 2,
            },
            Arch::Arm64 => Encoding {
                code_shift: 2,
                base_register: 2,
                register_count: 3,
                safepoint_count: 3,
            },
        }
    }
}

/// The number of bits that can hold every value below `limit`.
pub fn width_below(limit: u32) -> u32 {
    32 - limit.saturating_sub(1).leading_zeros()
}
