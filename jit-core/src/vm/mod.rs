//! The runtime as the compiler sees it: safe calls with plain results. It knows nothing of the IR.
//!
//! [`Vm`] is the list of questions. [`NativeVm`] asks them of a real runtime, and tests answer them
//! themselves. [`Runtime`] adds what is worked out from the answers.
//!
//! Any call may unwind, with the runtime's exception or a replayer's miss. Nothing here or above
//! may rely on running to its end.

mod data;
mod interface;
mod layout;
mod native;
mod passing;
mod runtime;

pub use self::data::{MethodName, Output, OutputFragment, OutputRelocation, Tier0Locals};
pub use self::interface::Vm;
pub use self::layout::{Layout, Param, Signature, Type};
pub use self::native::NativeVm;
pub use self::runtime::Runtime;
