//! CIL decoding, the flow graph, and profiles.
//!
//! A profile names blocks by their IL offsets, so it fits only the graph that it was taken on. That
//! is why this crate knows nothing of roots, inlinees or tiers: everybody gets their graph from
//! [`FlowGraph::build`].

mod decode;
mod flow;
mod instruction;
pub mod profile;

pub use decode::decode;
pub use flow::{BlockEnd, Clause, ClauseKind, FlowGraph, IlBlock, NextBranch};
pub use instruction::{Arithmetic, Comparison, Il, Instruction, InvalidIl, Primitive};
