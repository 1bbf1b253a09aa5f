//! CoreCLR's binary JIT-EE interface, described once.
//!
//! [`calls`] is the table of every `ICorJitInfo` call of .NET 8, 9 and 10. The caller's side
//! ([`JitInfo`]), the recorder and the replayer are all derived from it. Structs, constants and
//! helper numbers at the top level are those of .NET 10. [`output`] holds what a compile produces,
//! as plain data.
//!
//! This crate calls no JIT and reads no file.

pub mod calls;
mod compiler;
mod constants;
mod handles;
mod helpers;
pub mod isa;
pub mod older;
pub mod output;
pub mod profile;
pub mod record;
mod structs;
pub mod unwinding;
mod version;

pub use calls::{Call, JitInfo};
pub use compiler::*;
pub use constants::*;
pub use handles::*;
pub use helpers::Helper;
pub use structs::*;
pub use version::{Guid, Target, Version};
