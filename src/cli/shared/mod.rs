//! What several commands have in common. A command imports from here, and never from another.

pub mod console;
pub mod copying;
pub mod flags;
pub mod output;
pub mod recording;
pub mod reporting;
