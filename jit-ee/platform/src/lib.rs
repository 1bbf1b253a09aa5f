//! All that differs by operating system and host CPU, behind functions that name neither.
//!
//! No other crate calls the C library or Windows, reads `/proc`, or asks which system it is built
//! for; `scripts/lint` checks that. `linux/` and `windows/` have the same modules, with the same
//! items. What an item promises is written in `linux/`, and `windows/` adds what differs.

pub mod linked_in;
#[cfg(unix)]
mod linux;
mod mapped;
pub mod memory;
pub mod samples;
pub mod valgrind;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use linux as system;
#[cfg(windows)]
use windows as system;

pub use mapped::Mapped;
pub use system::{
    counter, files, injection, installation, library, maps, process, signals, terminal, timers,
    unwinding, worker,
};
