//! What the back end asks of the runtime.

use crate::ir::{Barrier, Callee, Throw};

/// The helpers that the back end calls of its own accord.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendHelper {
    Throw(Throw),
    WriteBarrier(Barrier),
    StopForGc,
    StackProbe,
    FailFast,
    ProfileEnter,
    ProfileLeave,
}

/// What the back end asks of the runtime.
pub trait Linker {
    /// A `Callee::Direct` or a `Callee::Cell`.
    fn helper(&self, helper: BackendHelper) -> Callee;
    /// Whether the address may be reached by a 32-bit displacement from the code, with a
    /// relocation.
    fn is_near(&self, address: u64) -> bool;
}
