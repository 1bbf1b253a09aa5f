//! Profiles: where counters go, what they say about every block, and what to assume without them.
//!
//! [`place_probes`] chooses the edges to count. [`reconstruct`] turns their counters into [`Counts`] for all blocks and
//! edges. [`Profile::synthesize`] makes a complete and consistent profile from those, or from the graph alone.

mod frequencies;
mod heuristics;
mod probes;
mod reconstruct;
mod schema;
mod synthesis;

pub use frequencies::{Loop, Shape, Successors};
pub use probes::{Probe, place_probes};
pub use reconstruct::{Counts, NegativeCounts, Rejection, reconstruct};
pub use schema::{Likely, Record, kind, likely_handles};
pub use synthesis::{Profile, SynthesisSettings};
