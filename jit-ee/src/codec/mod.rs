//! How a call's arguments and answer become bytes, and come back.

pub(crate) mod arena;
pub(crate) mod irregular;
pub mod profile;
pub(crate) mod transfer;
mod values;
pub mod wire;
