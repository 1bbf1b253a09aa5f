//! A CIL compiler for x64 and arm64.
