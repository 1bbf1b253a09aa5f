//! Where arguments and results go: System V on x64 and AAPCS64 on arm64, as CoreCLR amends them
//! (clr-abi.md). No other module knows this.
//!
//! The IR has calls as IL has them, and they are lowered in two steps.
//!
//! 1. [`split_structs`] finds how each struct travels, and makes operands of the pieces that travel
//!    as scalars. It is the first pass, so that promotion and value numbering see those pieces. The
//!    call still says which struct they are of, and [`rejoin`] undoes the step for a call that is to
//!    be imported again.
//! 2. [`place_arguments`] gives each operand its register or stack word. The back end does that as it
//!    selects the call, after all passes.
//!
//! The order is `this`, the return buffer (on arm64 always in x8), the generic context, then the
//! parameters. Every stack argument takes whole words. How a struct splits over registers is
//! [`crate::vm::Runtime::pieces`].

mod convention;
mod placement;
mod rejoin;
mod split_calls;
mod split_signature;

pub use self::convention::{ArgPlace, DISPATCH_CELL};
pub use self::placement::{
    Placement, arrival_register, can_jump, place_arguments, result_registers,
};
pub use self::rejoin::{deliver_result, rejoin};
pub use self::split_calls::split_calls;
pub use self::split_signature::split_structs;
