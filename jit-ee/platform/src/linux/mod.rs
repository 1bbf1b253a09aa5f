//! Linux with glibc, on x64 and arm64.

pub mod counter;
pub mod files;
pub(crate) mod image;
pub mod injection;
pub mod installation;
pub mod library;
pub mod maps;
pub mod process;
pub mod signals;
pub mod terminal;
pub mod timers;
pub mod unwinding;
pub mod worker;
