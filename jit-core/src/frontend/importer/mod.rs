//! Control flow and calls: the walk over a body, which comes back to itself to inline a callee.

mod again;
mod blocks;
mod calls;
mod devirtualize;
mod handlers;
mod inline;
mod instructions;
mod join;
mod paths;
mod root;
mod state;

pub use self::again::import_again;
pub use self::state::{Importer, Shared};
