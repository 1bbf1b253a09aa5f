//! All that differs by operating system and host CPU, behind functions that name neither.
//!
//! No other crate calls the C library or reads `/proc`; `scripts/lint` checks that. Today every
//! module here is written for Linux.

pub mod counter;
pub mod files;
pub mod injection;
pub mod installation;
pub mod library;
pub mod maps;
pub mod memory;
pub mod process;
pub mod signals;
pub mod terminal;
pub mod timers;
pub mod unwinding;
pub mod valgrind;
pub mod worker;
