//! The table of calls, and the caller's side of it.

mod jit_info;
mod rows;
mod table;
mod thunks;

pub use crate::word::{Args, RawCall, TrapFn, WideArgs, Word, args};
pub use jit_info::JitInfo;
pub use rows::Class;
pub(crate) use table::BUILT_IN_VERSIONS;
pub use table::{Call, Callee, NEW_CALL};
pub(crate) use thunks::{MAX_SLOTS, slot_thunk};
