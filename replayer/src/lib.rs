//! Replaying contexts on JITs.
//!
//! [`Selected`] says which contexts, a [`Side`] which JIT, and [`replay`] runs them: each job is a
//! thread that decodes a page, sends it to one worker process per side, and hands the outcomes to a
//! callback. A JIT only ever runs in a worker, so a crash or a hang costs one context.
//! [`InProcess`] is the exception, for debuggers and profilers.
//!
//! A result depends on the collection, the JIT and its options, and on nothing else.

mod batch;
mod cache;
mod client;
mod counter;
mod engine;
mod in_process;
mod lending;
mod marks;

mod nearest;
mod outcome;
mod parallel;
mod profiles;
mod protocol;
mod selection;
mod side;
mod stress;
mod worker;

pub use batch::Settings;
pub use client::probe;
pub use counter::Counter;
pub use engine::{check_sides, replay};
pub use in_process::InProcess;
pub use lending::{Facts, Related};
pub use nearest::{nearest_names, short_method_name};
pub use outcome::Replayed;
pub use selection::{Filter, Item, Results, Selected, Shard};
pub use side::Side;
pub use stress::Stress;
pub use worker::{WORKER_COMMAND, serve};
