//! The passes between the front end and the back end, and their order.
//!
//! A pass is one transformation, of a function, with the help of its [`Context`]. It knows no other
//! pass, and asks [`Function::behaviour`](crate::ir::Function::behaviour) what it may move, merge or
//! remove. Tier 0 runs only the required passes. `JitSkipPasses` turns optional ones off by name.

mod array_stores;
mod clone_loops;
mod clone_paths;
mod context;
mod copies;
mod dead_code;
mod dead_stores;
mod devirtualize;
mod division;
mod expand;
mod fast_paths;
mod finallys;
mod frame_objects;
mod guess_classes;
mod hoist;
mod invert;
mod layout;
mod merge_exits;
mod merge_stores;
mod null_checks;
mod numbering;
mod objects;
mod pass;
mod promotion;
mod select;
mod sink;
mod sink_allocations;
mod strength_reduce;
mod switch_tables;
mod switches;
mod tail_calls;
mod thread;
mod unroll;
mod unroll_loops;
mod vectorize;
mod weights;

use self::pass::{optional, required};
use crate::abi::split_structs;
use crate::transform::{build_ssa, drop_idle_clauses, simplify_cfg};

pub use self::context::{Context, Inliner};
pub use self::devirtualize::may_find_targets;
pub use self::pass::{Order, Pass};

const PROMOTE: Pass = optional("promote", promotion::run).asking(promotion::ask);
const SIMPLIFY: Pass = optional("simplify", |function, _| simplify_cfg(function));
const DEAD_CODE: Pass = optional("dead-code", dead_code::run)
    .tidying()
    .after_changes();
const NUMBERING: Pass = optional("numbering", numbering::run).after_changes();
const WEIGHTS: Pass = optional("weights", weights::run).tidying().after_changes();
const SSA: Pass = optional("ssa", |function, context| build_ssa(function, context));

pub const PIPELINE: &[Pass] = &[
    required("structs", |function, context| {
        split_structs(function, context.compilation())
    }),
    optional("finallys", finallys::run),
    SIMPLIFY,
    SSA,
    // Addresses that were kept in variables are now constants, so their slots are no longer
    // exposed.
    DEAD_CODE,
    optional("copies", copies::run),
    PROMOTE,
    SSA,
    NUMBERING,
    SIMPLIFY,
    DEAD_CODE,
    // If one of these asks for it, the pipeline goes back to `REPEAT_FROM`.
    optional("devirtualize", devirtualize::run),
    optional("guess-classes", guess_classes::run),
    optional("unroll-loops", unroll_loops::run),
    optional("unroll", unroll::run),
    optional("array-stores", array_stores::run),
    optional("idle-clauses", |function, _| drop_idle_clauses(function)),
    optional("sink-allocations", sink_allocations::run),
    optional("objects", objects::run),
    optional("clone-paths", clone_paths::run),
    optional("frame-objects", frame_objects::run).asking(frame_objects::ask),
    // Promoted fields can hold the addresses of other slots, as those of a span or an enumerator
    // do.
    PROMOTE,
    SSA,
    optional("thread", thread::run),
    optional("division", division::run),
    optional("vectorize", vectorize::run),
    optional("clone-loops", clone_loops::run),
    optional("strides", strength_reduce::run),
    optional("invert", invert::run),
    WEIGHTS,
    optional("hoist", hoist::run),
    NUMBERING,
    optional("unroll", unroll::run),
    DEAD_CODE,
    optional("copies", copies::run),
    optional("division", division::run),
    optional("switch-tables", switch_tables::run),
    optional("switches", switches::run),
    required("expand", expand::run),
    SIMPLIFY,
    // An expanded cast is usually followed by a test of its result.
    optional("thread", thread::run),
    optional("select", select::run),
    optional("dead-stores", dead_stores::run),
    DEAD_CODE,
    optional("merge-stores", merge_stores::run),
    optional("null-checks", null_checks::run),
    optional("sink", sink::run),
    optional("tail-calls", tail_calls::run).asking(tail_calls::ask),
    optional("merge-exits", merge_exits::run),
    WEIGHTS,
    required("layout", layout::run),
];

/// The pass that completes the import.
pub const FIRST: &str = "structs";
/// The passes that may change the contract: that one, and those that import.
pub const IMPORTING: [&str; 3] = [FIRST, "devirtualize", "guess-classes"];
/// The pass at whose first run the pipeline goes on when a later one asks for that, and the last that may.
pub const REPEAT_FROM: &str = "simplify";
pub const LAST_TO_REPEAT: &str = "clone-paths";

/// What the order above must keep to, and why.
pub const ORDER: &[(Order, &str)] = &[
    (
        Order::First(FIRST),
        "no other pass understands a struct that is passed whole",
    ),
    (
        Order::NeverAfter("finallys", "ssa"),
        "a handler is copied as it is, with its state in slots",
    ),
    (
        Order::NeverAfter("finallys", REPEAT_FROM),
        "the passes from there on may be repeated",
    ),
    (
        Order::Precedes("numbering", "invert"),
        "bounds are proved while a loop's test dominates its body",
    ),
    (
        Order::Precedes("numbering", "devirtualize"),
        "receivers are found through fields",
    ),
    (
        Order::NeverAfter("guess-classes", "sink-allocations"),
        "an inlined call no longer lets its receiver escape",
    ),
    (
        Order::NeverAfter("devirtualize", "guess-classes"),
        "a receiver that is known needs no guard",
    ),
    (
        Order::NeverAfter("sink-allocations", "objects"),
        "it leaves the first object to be removed",
    ),
    (
        Order::NeverAfter(LAST_TO_REPEAT, "frame-objects"),
        "an object is best off in registers",
    ),
    (
        Order::NeverAfter("objects", "clone-paths"),
        "an object that meets no other needs no copy",
    ),
    (
        Order::Precedes("numbering", "unroll"),
        "a span's length has to be a constant",
    ),
    (
        Order::FollowedBy("objects", "promote"),
        "an object in the frame is split like any struct",
    ),
    (
        Order::FollowedBy("frame-objects", "dead-code"),
        "the allocation is left for it to remove",
    ),
    (
        Order::FollowedBy("promote", "ssa"),
        "pieces are slots until then",
    ),
    (
        Order::Precedes("thread", "vectorize"),
        "an enumerator's loop is counted once its flag is gone",
    ),
    (
        Order::Precedes("division", "vectorize"),
        "vectors can shift and multiply, but not divide",
    ),
    (
        Order::NeverAfter("vectorize", "clone-loops"),
        "the few iterations that are left over need no fast copy",
    ),
    (
        Order::NeverAfter("clone-loops", "strides"),
        "an index is predicted from its product with the counter",
    ),
    (
        Order::NeverAfter("clone-loops", "invert"),
        "checks are predicted after the loop's test",
    ),
    (
        Order::NeverAfter("invert", "hoist"),
        "what can throw leaves only a body that is sure to run",
    ),
    (
        Order::NeverAfter("switch-tables", "switches"),
        "a switch that has become branches is no longer seen",
    ),
    (
        Order::NeverAfter("hoist", "expand"),
        "calls move whole, and with their guards",
    ),
    (
        Order::NeverAfter("numbering", "expand"),
        "calls are merged whole",
    ),
    (
        Order::NeverAfter("promote", "expand"),
        "it may leave a copy too large for the back end",
    ),
    (
        Order::NeverAfter("expand", "tail-calls"),
        "a call with a fast path is not the last thing done",
    ),
    (
        Order::FollowedBy("dead-stores", "tail-calls"),
        "a dead store may stand between call and return",
    ),
    (
        Order::NeverAfter("simplify", "merge-exits"),
        "the blocks that edges share are empty",
    ),
    (
        Order::FollowedBy("weights", "layout"),
        "cold blocks go last",
    ),
    (
        Order::Last("layout"),
        "the back end emits the blocks in its order",
    ),
];
