//! Unwind info: how to undo a prolog. CoreCLR uses the Windows formats on every system, with one
//! record for the method's body and one for each funclet.

pub mod arm64;
mod bytes;
pub mod x64;

use crate::{Arch, DecodeError};

/// The text form of a blob given to `allocUnwindInfo`.
pub fn lines(blob: &[u8], arch: Arch) -> Result<Vec<String>, DecodeError> {
    match arch {
        Arch::X64 => Ok(x64::Unwind::decode(blob)?.lines()),
        Arch::Arm64 => Ok(arm64::Unwind::decode(blob)?.lines()),
    }
}
