//! Playing the runtime's part towards a JIT: loading it, giving it options, answering it and
//! capturing its output.
//!
//! Recording, shadowing and replaying are one piece of code, the [`Session`], in three [`Role`]s.
//! That is what keeps a replay equal to the live compile. This crate knows nothing of files or
//! processes.

mod answers;
mod capture;
mod display;
mod faults;
mod installed;
mod library;
mod marks;
mod memory;
mod options;
mod passes;
mod pattern;
mod runtime;
mod session;
pub mod single_file;

pub use answers::Answers;
pub use capture::{Capture, metadata_value};
pub use faults::fault_point;
pub use installed::{installed_jits, jit_of_runtime, known_jits, runtime_version};
pub use library::{BUNDLE_SIGNATURE, Jit, JitIdentity, JitName, JitSpec, supported_versions};
pub use marks::Marks;
pub use options::{Host, Options, OptionsRead, parse_option};
pub use passes::optional_passes;
pub use pattern::Pattern;
pub use runtime::Runtime;
pub use session::{Damaged, Finished, Replayer, Role, Session};
