//! The real runtime. With `boundary` and `arena`, this holds all the `unsafe`.

mod connection;
mod names;
mod output;
mod profile;
mod questions;

pub use self::connection::NativeVm;
