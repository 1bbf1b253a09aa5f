//! CoreCLR's binary JIT-EE interface, described once.
//!
//! [`calls`] is the table of every `ICorJitInfo` call of .NET 8, 9 and 10. The caller's side
//! ([`JitInfo`]), the recorder and the replayer are all derived from it. Structs, constants and
//! helper numbers at the top level are those of .NET 10, and [`interface`] has each version's as a
//! value. Any other is learned from headers as a [`description`], and served through [`bridge`].
//! [`output`] holds what a compile produces, as plain data.
//!
//! This crate calls no JIT and reads no file.

pub mod bridge;
pub mod calls;
mod codec;
mod compiler;
mod constants;
pub mod description;
mod guid;
mod handles;
mod helpers;
pub mod interface;
pub mod isa;
mod model;
pub mod older;
pub mod output;
pub mod record;
mod structs;
mod target;
mod word;

pub use calls::{Call, JitInfo};
pub use codec::profile;
pub use compiler::*;
pub use constants::*;
pub use guid::Guid;
pub use handles::*;
pub use helpers::Helper;
pub use interface::Version;
pub use structs::*;
pub use target::{Os, Target};
