//! What can lie at an address of a .NET process.

use std::path::PathBuf;

/// A file that has since been deleted or replaced has only its name, and no folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mapped {
    /// Memory with no file, such as the runtime's stubs, or none at all.
    Anonymous,
    /// A file of managed code: an assembly, or the single-file app that holds it.
    Assembly(PathBuf),
    /// A native library, or the executable.
    Native(PathBuf),
}
