//! The tables of a report, once for the terminal, Markdown and HTML.

mod changes;
mod grid;
mod outcomes;

pub use changes::*;
pub use grid::*;
pub use outcomes::*;
