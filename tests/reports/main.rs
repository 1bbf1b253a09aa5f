//! The commands that compare and report, on the real runtime and real JITs.

mod asmdiffs;
mod cache;
mod cost;
mod manual;
mod nightly;
mod profiles;
mod sandbox;
mod verdicts;
