//! Where objects and well-known structs keep their parts.

use crate::ir::{Location, MemoryKind, Value};

/// Where the elements of a vector start, and where an array of higher rank has its lengths and then
/// its lower bounds.
pub const DATA_OFFSET: u32 = 16;

/// Where a box holds its value.
pub const PAYLOAD_OFFSET: u32 = 8;

/// Where a string's characters start.
pub const CHARS_OFFSET: u32 = 12;

/// Where a span has its length, after its byref.
pub const SPAN_LENGTH_OFFSET: u32 = 8;

pub fn payload(object: Value) -> Location {
    Location::known(object)
        .plus(PAYLOAD_OFFSET)
        .within(MemoryKind::Field)
}
