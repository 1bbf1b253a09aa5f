//! Operations on vectors, as [`Machine`](crate::ir::Machine) instructions of the target.
//!
//! The front end expands intrinsics with these, and promotion moves lanes with them. The
//! instructions are the lines of `x64.txt` and `arm64.txt`, which [`table`] reads.

mod arithmetic;
mod floats;
mod integers;
mod lanes;
mod pack;
mod runs;
mod shape;
mod shuffles;
mod table;
mod vectors;

pub use self::arithmetic::{Relation, Shift};
pub use self::floats::Extreme;
pub use self::pack::{lanes_of, vector_of};
pub use self::runs::{Run, fill_run, runs_equal, widest_access};
pub use self::shape::{Kind, Lane, Shape};
pub use self::table::{Row, rows};
pub use self::vectors::Vectors;
