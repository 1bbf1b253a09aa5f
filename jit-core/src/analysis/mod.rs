//! What can be found out about a function without changing it. Analyses know no pass.
//!
//! Those of the graph's shape, dominators and loops, are kept in [`Analyses`] until an edit changes
//! that shape. The others depend on instructions, which nearly every pass changes, so a pass makes
//! the ones that it needs.

mod aliasing;
mod cache;
mod classes;
mod induction;
mod loops;
mod ranges;
mod slots;

pub use self::aliasing::{ALIAS_CLASSES, AliasSet, Aliasing, SHARED};
pub use self::cache::Analyses;
pub use self::classes::Classes;
pub use self::induction::Induction;
pub use self::loops::{Loop, LoopForest, weighted_successors};
pub use self::ranges::Ranges;
pub use self::slots::{SlotAccess, exposed_slots, overlap, slot_accesses};
