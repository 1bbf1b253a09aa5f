//! The tables of a report, once for the terminal, Markdown and HTML.

mod changes;
mod grid;
mod outcomes;
mod regressions;

pub use changes::*;
pub use grid::*;
pub use outcomes::*;
pub use regressions::*;
