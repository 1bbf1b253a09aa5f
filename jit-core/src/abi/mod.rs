//! Where arguments and results go: System V on x64 and AAPCS64 on arm64, as CoreCLR amends them
//! (clr-abi.md).
//!
//! The order is `this`, the return buffer (on arm64 always in x8), the generic context, then the
//! parameters. Every stack argument takes whole words. How a struct splits over registers is
//! [`crate::vm::Runtime::pieces`].

mod convention;
mod helpers;

pub use self::convention::{Assigner, Convention, StructPassing};
pub use self::helpers::{call_helper, callee_of, helper_callee};
