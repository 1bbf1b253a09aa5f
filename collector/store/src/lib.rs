//! Where contexts are kept: the spool that a recorded process appends to, and the collection file.
//!
//! `docs/collection-format.md` describes both. Nothing here calls a JIT, and no input, however
//! damaged, may make it panic or allocate without bound.

#[cfg(feature = "collection")]
mod collection;
mod context;
pub mod encoding;
mod identity;
pub mod interfaces;
mod live;
pub mod plan;
pub mod samples;
pub mod sources;
pub mod spool;

#[cfg(feature = "collection")]
pub use collection::{
    Collection, Damage, FORMAT_VERSION, Listing, Page, Position, ProcessSummary, SURVEY_KIND,
    SurveyPart, Writer,
};
pub use context::{
    Attachment, Context, Header, MAX_CONTEXT_BYTES, Origin, Process, RecordedJit, Surveyed,
};
pub use identity::MethodKey;
pub use live::LiveOutputs;
