//! The exports that make jit-core a library which the runtime can load.
