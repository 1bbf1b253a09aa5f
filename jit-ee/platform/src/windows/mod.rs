//! Windows 10 and later, on x64. Nothing here needs an administrator.

pub mod counter;
mod destructors;
pub mod files;
mod handles;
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
