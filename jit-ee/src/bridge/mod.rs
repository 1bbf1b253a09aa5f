//! Serving an interface that was learned from headers.
//!
//! The rest of spmi knows one set of structs and numbers, and records hold only those. Each slot of
//! a learned interface gets a [`Form`], by name:
//!
//! | Form | The call | Is recorded |
//! |---|---|---|
//! | same | is one of the table's, with the same structs and numbers | as in a built-in interface |
//! | adapted | is one of the table's, with others | in spmi's structs and numbers, and then the fields that spmi does not know |
//! | new | is not in the table | field by field, under its name |
//! | unsupported | needs knowledge that nobody gave | not at all |
//!
//! In every form the runtime gets the JIT's own arguments, never a converted copy.

mod adapter;
mod allocator;
mod arguments;
mod crossing;
mod link;
mod mapping;
mod new_call;
mod numbers;
mod place;
mod root;
mod shape;
mod usage;

pub use adapter::Adapter;
pub use allocator::{Allocator, Chunk, Holds};
pub use crossing::{Asked, Crossing};
pub use link::Form;
pub(crate) use link::Linked;
pub(crate) use mapping::Mapping;
pub use new_call::{Asking, NewCall};
pub use root::RootMethod;
