//! Profiles: where counters go, what they say about every block, and what to assume without them.
//!
//! [`place_probes`] chooses the edges to count. [`reconstruct`] turns their counters into
//! [`Counts`] for all blocks and edges. [`Profile::synthesize`] makes a complete and consistent
//! profile from those, or from the graph alone.

mod frequencies;
mod heuristics;
mod histogram;
mod probes;
mod reconstruct;
mod synthesis;

pub use frequencies::{Loop, Shape, Successors};
pub use histogram::{Likely, likely_handles};
pub use probes::{Probe, place_probes};
pub use reconstruct::{Counts, NegativeCounts, Rejection, reconstruct};
pub use synthesis::{Profile, SynthesisSettings};
