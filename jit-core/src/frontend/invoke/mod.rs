//! Real calls and returns: managed, native and explicit tail calls.

mod managed;
mod pinvoke;
mod tail_calls;

pub use self::managed::{Dispatch, Invoker};
