//! The record of one compile: each question with its answer, as flat bytes.
//!
//! An entry is a key and an answer. A key starts with the tag of a [`Call`], or of a [`Note`] that
//! the recorder adds; the rest of it, and the answer, are values in the encoding of [`wire`]. A key
//! that appears more than once got different answers, in that order.

mod entries;
mod meaning;
mod note;
mod profiles;
mod root;
pub mod sharing;
mod shown;

pub use crate::codec::arena::Arena;
pub use crate::codec::irregular::{GC_LAYOUT_SLOTS, PatchpointLayout};
pub use crate::codec::transfer::{Codec, Input, Loader, Value};
pub use crate::codec::wire::{self, Kind, Put, Reader, Token, looks_like_address};
pub use entries::{Entry, Record, THREW, call_name};
pub use meaning::{Meaning, Named, Symbol};
pub use note::Note;
pub use root::Root;
pub use shown::Shown;
