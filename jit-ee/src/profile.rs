//! A method's profile as plain data.

use crate::{PgoKind, PgoSource};
use serde::{Deserialize, Serialize};

/// What `getPgoInstrumentationResults` offered for one method.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub source: PgoSource,
    pub items: Vec<ProfileItem>,
}

/// One schema entry with its data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfileItem {
    pub kind: PgoKind,
    pub il_offset: i32,
    /// For an edge, the IL offset of its target.
    pub other: i32,
    /// Counts, handles or values, widened to 64 bits.
    pub values: Vec<u64>,
}
