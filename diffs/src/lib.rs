//! From the outcomes of two sides to everything that a reviewer reads.
//!
//! [`compare`] turns one context's outcomes into a [`Row`]: sizes, perf scores, and for a difference its cause and
//! listings. Rows make up a [`Report`], a [`Summary`] adds them up and judges them, and [`render`]
//! writes that out.
//!
//! This crate never calls a JIT or opens a collection, and whether two results differ never depends
//! on a disassembler.

pub mod annotated;
pub mod breach;
pub mod cause;
pub mod compare;
pub mod cost;
pub mod coverage;
pub mod findings;
pub mod gates;
pub mod history;
pub mod inlining;
pub mod inspection;
pub mod isa;
mod listing;
mod machine;
pub mod patch;
pub mod portable;
pub mod regression;
pub mod render;
pub mod report;
pub mod score;
pub mod subject;
pub mod summary;
pub mod text;
pub mod time;
pub mod totals;
pub mod verdict;
pub mod watch;

pub use compare::{Side, compare, compare_by};
pub use report::{Compared, Origin, Report, Row, Run};
pub use subject::{Subject, Which};
pub use summary::Summary;
