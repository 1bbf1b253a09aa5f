//! The edits that several passes make. Each leaves valid IR, or says what is left to do.

mod carriers;
mod clauses;
mod duplicate;
mod edit;
mod frame_objects;
mod loops;
mod prechecks;
mod prune;
mod simplify;
mod ssa;
mod subgraph;

pub use self::carriers::{carry_past_handlers, route_values_through_slots};
pub use self::clauses::drop_idle_clauses;
pub use self::duplicate::{Duplicate, EdgeId, duplicate_blocks, edges_to, is_cheap_to_copy};
pub use self::edit::{
    Replacements, clone_block, for_each_operand, forget_guards, incoming_count, retain_params,
};
pub use self::frame_objects::allocate_in_frame;
pub use self::loops::{copy_loop, isolate_loops, set_persistence};
pub use self::prechecks::{Iteration, Prechecks};
pub use self::prune::prune;
pub use self::simplify::{can_stand_for, fold_exit, simplify_cfg, take_edge};
pub use self::ssa::{build_ssa, build_ssa_since};
pub use self::subgraph::{Subgraph, SubgraphCopy};
