//! An interface as a value: its slots, its struct layouts and its numbers.
//!
//! Those of .NET 8, 9 and 10 are built in. Any other travels as its
//! [`Description`](crate::description::Description), inside whatever names its [`Version`].

mod built_in;
mod checked;
mod differences;
mod version;

pub use checked::Interface;
pub use version::Version;
