//! The commands that compare and report, on the real runtime and real JITs.

mod asmdiffs;
mod browser;
mod cache;
mod cost;
mod findings;
mod inspect;
mod manual;
mod nightly;
mod profiles;
mod pull_request;
mod sandbox;
mod verdicts;
