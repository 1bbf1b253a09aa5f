//! From IR to machine instructions over virtual registers.
//!
//! Blocks and their instructions are visited backwards, so that uses come before definitions. An
//! instruction can thus absorb the ones that compute its operands (see [`patterns`]), and a pure
//! value that nobody has asked for by the time that it is reached gets no code. Control flow and
//! calls are lowered here; the rest is the target's business.

mod lowerer;
mod operands;
pub mod patterns;
mod uses;
mod walk;
mod watches;

pub use self::lowerer::{Lowerer, Select};
pub use self::operands::Source;
pub use self::walk::lower;
