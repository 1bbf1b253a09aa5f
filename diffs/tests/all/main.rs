//! Tests on small pieces of machine code. Those on real JITs' code are the root package's.

mod browser;
mod causes;
mod fixtures;
mod gates;
mod history;
mod names;
mod score;
mod verdicts;
