//! The ways in which a compile can end without code.

use std::ffi::CStr;

/// Why a method, or an inlinee, was not compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The IL breaks a rule.
    Invalid(&'static str),
    /// Valid, but left to another JIT.
    Declined(&'static str),
    NotInlinable(&'static CStr),
    /// An assumption turned out wrong, and has been corrected. The importer starts again.
    Restart,
}

/// The reason for declining whatever only a compiler that runs before the program is asked for.
pub const AHEAD_OF_TIME: &str = "ahead-of-time code";

impl From<jit_il::InvalidIl> for Stop {
    fn from(invalid: jit_il::InvalidIl) -> Stop {
        Stop::Invalid(invalid.0)
    }
}

pub type Result<T> = std::result::Result<T, Stop>;
