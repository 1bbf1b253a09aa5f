//! The direct path for unoptimised code: from the IR straight to bytes, with no low-level IR, no
//! liveness of values and no general allocation.
//!
//! Unoptimised code keeps its variables in slots, and nearly every value is used a few instructions
//! after it is made. So one walk over the IR finds where each value waits ([`plan`]), which settles
//! the frame, and a second one emits. Prologs, epilogs, encodings and tables are those of the general
//! path.
//!
//! It covers what ordinary methods consist of: moves of scalars and structs, managed calls, integer
//! arithmetic, checks, branches and handlers. At anything else, or if it runs out of registers, it
//! gives up, and the method takes the general path.

mod calls;
mod control;
mod instructions;
mod plan;
mod walk;

use self::plan::Plan;
use self::walk::Walk;
use super::frame;
use crate::backend::code::MachineCode;
use crate::backend::emit::{Emitter, Extent};
use crate::backend::frame::FrameRequest;
use crate::backend::linker::Linker;
use crate::backend::lir::RegSet;
use crate::backend::tables;
use crate::ir::Function;
use crate::target::Target;

pub fn emit_directly(
    function: &Function,
    target: Target,
    linker: &dyn Linker,
) -> Option<MachineCode> {
    if function.contract().debuggable {
        return None;
    }
    let mut plan = Plan::new(function);
    plan.make()?;
    let demands = std::mem::take(&mut plan.demands);
    let frame = frame::outline(&FrameRequest {
        function,
        demands: &demands,
        optimize: false,
        saved: RegSet::EMPTY,
        spill_words: plan.spill_words,
        spill_mentions: 0,
    });
    let extent = Extent {
        labels: function.blocks.len(),
        blocks: function.layout.len(),
        insts: function.insts.len(),
        has_loop_without_poll: plan.has_loop_without_poll(),
    };
    let mut emitter = Emitter::new(function, target, linker, &frame, &demands, extent);
    Walk::new(&mut emitter, &mut plan).emit_blocks()?;
    let mut code = tables::finish(emitter, None);
    code.is_direct = true;
    Some(code)
}
