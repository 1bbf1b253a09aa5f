//! What tells one interface from another, as plain data.

use crate::guid::Guid;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub size: usize,
    /// The offset of each field.
    pub fields: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Description {
    pub guid: Guid,
    /// The release of .NET that has it.
    pub major: u32,
    /// In the order of their slots, as [`crate::Call::variant`] spells them.
    pub calls: Vec<String>,
    /// In the order of their numbers, without `CORINFO_HELP_`.
    pub helpers: Vec<String>,
    pub structs: BTreeMap<String, Layout>,
    /// The items that spmi reads of each enumeration and flag word.
    pub numbers: BTreeMap<String, BTreeMap<String, i64>>,
}
