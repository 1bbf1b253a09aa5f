//! Holds a JIT to RyuJIT: a program must do the same on both, in every [`mode::Mode`], with no method
//! declined but the framework's own AVX10.2 and SVE intrinsics.
//!
//! The programs are the self-checking ones of [`checks`], and the generated ones of [`unit`].

pub mod bundle;
pub mod campaign;
pub mod checks;
pub mod compare;
mod compiler;
mod csharp;
pub mod frames;
mod il;
pub mod marked;
pub mod mode;
pub mod outcome;
pub mod platform;
mod random;
mod reduce;
pub mod sizes;
pub mod unit;
