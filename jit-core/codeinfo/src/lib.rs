//! The tables that go with a method's machine code: [`gc`] info and [`unwind`] info.
//!
//! Each format has a plain description, a writer, a reader and a text form. The readers accept
//! whatever the runtime accepts, so they also decode RyuJIT's tables; the writers use the part of
//! each format that they need.

pub mod gc;
pub mod unwind;

mod basics;
mod bits;

pub use basics::{Arch, DecodeError};
