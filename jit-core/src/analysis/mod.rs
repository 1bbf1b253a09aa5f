//! What can be found out about a function without changing it. Analyses know no pass.
//!
//! Passes get them from [`Analyses`], which keeps each until an edit outdates it. [`Ranges`] alone is
//! no result but the state of a walk: what is known at the point that it has reached.

mod aliasing;
mod cache;
mod classes;
mod counted;
mod escape;
mod footprint;
mod induction;
mod loops;
mod predictable;
mod ranges;
mod slots;
mod uses;

pub use self::aliasing::{ALIAS_CLASSES, AliasSet, Aliasing, SHARED};
pub use self::cache::Analyses;
pub use self::classes::Classes;
pub use self::counted::CountedLoop;
pub use self::escape::{Escapes, Trail, is_class_load};
pub use self::footprint::{Footprint, HEADER_SIZE};
pub use self::induction::Induction;
pub use self::loops::{Loop, LoopForest, weighted_successors};
pub use self::predictable::{Claim, FLAT, Predictable, Prediction, Slope};
pub use self::ranges::Ranges;
pub use self::slots::{ExposedSlots, SlotAccess, may_name_slots, overlap, slot_accesses};
pub use self::uses::{User, Uses};
