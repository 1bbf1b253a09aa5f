//! spmi's own structs, enumerations and rows, with the names that the C++ headers give them.
//!
//! This is what a learned interface is matched against, by name.

mod spellings;
mod types;

pub(crate) use spellings::{Extent, Numbering};
pub(crate) use types::{Enumeration, Kind, Member, Row, Struct, Typed};
