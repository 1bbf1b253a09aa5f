//! From IR to machine code, with its unwind, exception, GC and debug information.
//!
//! ```text
//! IR ─► lower ─► allocate registers ─► lay out frame and blocks ─► emit ─► relax branches ─► tables
//! ```
//!
//! Unoptimised x64 code has a direct path from the IR to the emitter, for what most methods consist of.
//!
//! A target supplies instruction selection, the frame's outline and the encodings, through
//! the traits `Isa`, `Select` and `Encode`.

mod action;
mod align;
mod alloc;
mod arm64;
mod buffer;
mod code;
mod emit;
mod epilogs;
mod frame;
mod generate;
mod isa;
mod layout;
mod linker;
mod lir;
mod listing;
mod lower;
mod residence;
mod roots;
mod tables;
mod variables;
mod x64;

pub use self::alloc::Allocator;
pub use self::code::{
    Fragment, FragmentKind, MachineCode, Origin, Relocation, RelocationTarget, VariableHome,
    VariablePlace,
};
pub use self::generate::{Settings, generate};
pub use self::linker::{BackendHelper, Linker};
pub use self::listing::listing;
