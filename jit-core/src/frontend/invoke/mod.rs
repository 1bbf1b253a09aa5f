//! Real calls and returns: managed, native and explicit tail calls. With the root frame, this is where
//! the front end meets the ABI.

mod managed;
mod pinvoke;
mod tail_calls;

pub use self::managed::{Dispatch, Invoker};
