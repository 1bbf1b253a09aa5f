//! One function for each thing that a user does, from a plain request to a plain result.
//!
//! Nothing here parses a flag, prints, or chooses an exit status. What the user should hear while
//! a job runs goes to a [`progress::Progress`].

pub mod asmdiffs;
pub mod bench;
pub mod bisect;
pub mod both_runtimes;
pub mod check;
pub mod collect;
pub mod compare;
pub mod copy;
pub mod doctor;
pub mod info;
pub mod inspect;
pub mod learn;
pub mod list;
pub mod nightly;
pub mod replay;
pub mod run;
mod runtimes;
pub mod show;
pub mod summarize;
pub mod tpdiff;

// What the jobs share.
pub mod comparison;
pub mod contexts;
mod evidence;
mod explain;
pub mod files;
pub mod jits;
pub mod libraries;
pub mod program;
pub mod progress;
pub mod selection;
mod source_text;
mod stability;
