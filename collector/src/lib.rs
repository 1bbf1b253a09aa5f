//! The drivers of `spmi collect` and `spmi run`: they start a command with the shim preloaded, and
//! read the spools that its .NET processes write.

pub mod assemblies;
mod attachments;
mod collect;
mod folder;
mod launch;
mod pdb;
mod run;
mod sources;
mod trial;

pub use collect::{Collected, Existing, Saved, collect, recover, spool_folder};
pub use launch::{Launch, Tiering};
pub use run::{NamedOffer, RunCounts, run};
pub use trial::{Behaviour, Trial, trial};
