//! The passes between the importer and the back end. Tier 0 runs only the required ones.
//!
//! Every pass takes and leaves valid IR. `JitSkipPasses` turns optional ones off by name.

mod copies;
mod dead_code;
mod dead_stores;
mod division;
mod duplicate;
mod edit;
mod expand;
mod facts;
mod finallys;
mod hoist;
mod induction;
mod layout;
mod memory;
mod null_checks;
mod numbering;
mod objects;
mod promotion;
mod prune;
mod select;
mod simplify;
mod sink;
mod slots;
mod ssa;
mod strides;
mod switches;
mod tail_calls;
mod unroll;
mod weights;

use crate::compilation::Compilation;

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Compilation),
    pub required: bool,
}

const fn required(name: &'static str, run: fn(&mut Compilation)) -> Pass {
    Pass {
        name,
        run,
        required: true,
    }
}

const fn optional(name: &'static str, run: fn(&mut Compilation)) -> Pass {
    Pass {
        name,
        run,
        required: false,
    }
}

pub const PIPELINE: &[Pass] = &[
    // While all state is still in slots, a handler can be copied as it is.
    optional("finallys", finallys::run),
    optional("simplify", simplify::run),
    optional("ssa", ssa::run),
    // Addresses that were kept in variables are now constants, so their slots are no longer
    // exposed.
    optional("dead-code", dead_code::run),
    optional("copies", copies::run),
    optional("promote", promotion::run),
    optional("ssa", ssa::run),
    // Bounds checks are proved before loops are inverted, while each loop's test dominates its
    // body.
    optional("numbering", numbering::run),
    optional("simplify", simplify::run),
    optional("dead-code", dead_code::run),
    optional("unroll", unroll::run),
    optional("idle-clauses", finallys::drop_idle_clauses),
    optional("objects", objects::run),
    // Promoted fields can hold the addresses of other slots, as those of a span or an enumerator
    // do.
    optional("promote", promotion::run),
    optional("ssa", ssa::run),
    optional("strides", strides::run),
    optional("thread", duplicate::thread_jumps),
    optional("invert", duplicate::invert_loops),
    optional("weights", weights::run),
    optional("hoist", hoist::run),
    optional("numbering", numbering::run),
    optional("unroll", unroll::run),
    optional("dead-code", dead_code::run),
    optional("copies", copies::run),
    optional("division", division::run),
    optional("switches", switches::run),
    required("expand", expand::run),
    optional("simplify", simplify::run),
    // An expanded cast is usually followed by a test of its result.
    optional("thread", duplicate::thread_jumps),
    optional("select", select::run),
    optional("dead-stores", dead_stores::run),
    optional("dead-code", dead_code::run),
    optional("null-checks", null_checks::run),
    optional("sink", sink::run),
    optional("tail-calls", tail_calls::run),
    optional("weights", weights::run),
    required("layout", layout::run),
];
