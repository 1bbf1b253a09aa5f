//! GC info: where a method keeps object references, at each place where it can be stopped.
//!
//! A method is *partially* interruptible, and lists the live slots at each return address (its
//! safepoints), or *fully* interruptible, and gives each slot's lifetimes over whole ranges of
//! code. Untracked slots are live everywhere. Liveness at an offset is the state before the
//! instruction at that offset runs.

mod encoding;
mod info;
mod read;
mod text;
mod write;

pub use info::{
    ContextKind, Format, GcInfo, GenericsContext, Header, Lifetime, Location, Safepoint, Slot,
    StackBase, StackCookie,
};
pub use read::decode;
pub use write::encode;
