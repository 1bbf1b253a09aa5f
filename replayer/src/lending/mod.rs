//! Answering a question that a context's own record cannot, from what its process knows.
//!
//! A process knows its survey, and the facts in every one of its contexts that is in the file,
//! selected or not, so that a result does not depend on the selection. They are gathered when the
//! first question misses, into a table that the workers map.

mod borrower;
mod derive;
mod gather;
mod known;
mod related;
mod table;

pub(crate) use borrower::Borrower;
pub(crate) use gather::MarkHistory;
pub use known::Facts;
pub(crate) use known::Known;
pub use related::Related;
pub(crate) use table::Table;
