//! Local simplification: what can be said of one instruction from its operands' definitions alone.
//!
//! The builder folds each instruction as it makes it, and value numbering folds it again. A rule
//!
//! 1. may rewrite the instruction in place or name an existing value, but never adds an instruction;
//! 2. never drops an exception, and never hides a pointer from the collector;
//! 3. has its name in a `// Rule:` comment, and cases of that name in `filetests/fold/`: one where it
//!    fires and one where it must not. A test checks that none is missing.

mod addresses;
mod arithmetic;
mod bounds;
mod conditions;
mod constants;
mod instruction;
mod lanes;

pub use self::bounds::{Bounds, bounds_of, is_length};
pub use self::conditions::{Decision, decide, is_non_null};
pub use self::instruction::{Folded, fold};
pub use self::lanes::origin;
