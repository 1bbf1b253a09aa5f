//! The identifier of an interface.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The identifier that a JIT and a runtime must agree on.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[repr(C)]
pub struct Guid(pub u32, pub u16, pub u16, pub [u8; 8]);

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tail = u64::from_be_bytes(self.3);
        write!(
            f,
            "{:08x}-{:04x}-{:04x}-{:04x}-{:012x}",
            self.0,
            self.1,
            self.2,
            tail >> 48,
            tail & 0xFFFF_FFFF_FFFF
        )
    }
}
