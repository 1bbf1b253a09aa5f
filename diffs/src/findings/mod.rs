//! What the JIT left in a method's code that is costly, and where in the source it comes from.
//!
//! It works from the machine code and the record alone, so it needs nothing that a shipping JIT
//! does not give. [`calls`] finds where each call goes, [`sites`] picks the costly ones, and
//! [`origins`] matches each with an instruction of the [`inlined`] IL. The same analysis gives the
//! [`notes`] of a listing.

mod analysis;
mod calls;
mod changes;
mod facts;
mod inlined;
mod kind;
mod notes;
mod origins;
mod sites;
mod tree;

pub use analysis::{Analysis, REMEMBERED_REFUSAL, Setting, Sources, Statement, reason};
pub use changes::FindingChanges;
pub use facts::Facts;
pub use kind::{Finding, Kind, SourceLine};
pub use notes::{Insight, Note};
