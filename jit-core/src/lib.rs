//! A CIL compiler for x64 and arm64.

pub mod backend;
pub mod ir;
pub mod target;
