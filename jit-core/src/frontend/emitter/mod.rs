//! Emitting IR for operations on the runtime's types. Every other part of the front end goes through
//! an [`Emitter`], which knows neither the IL stack nor which body is being imported.

mod handles;
mod memory;
mod state;
mod values;

pub use self::state::{Emitter, Frame};
