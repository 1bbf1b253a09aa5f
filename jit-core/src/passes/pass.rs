//! What the pipeline is made of, and the check of its order.

use super::context::Context;
use crate::ir::Function;

pub type Run = fn(&mut Function, &mut Context);

/// One run of a pass. It takes and leaves valid IR.
#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub run: Run,
    /// It runs in unoptimised code too, and cannot be skipped.
    pub required: bool,
    /// It only clears up after others, so what it changes is no reason to run any pass again.
    pub is_tidying: bool,
    /// This run is left out if, since the pass last ran, nothing but tidying has changed the function.
    pub needs_changes: bool,
    /// For `JitQuestionsOnly`: asks the runtime all that the pass might, at any point after the import.
    pub ask: Option<fn(&Function, &Context)>,
}

impl Pass {
    pub const fn tidying(self) -> Pass {
        Pass {
            is_tidying: true,
            ..self
        }
    }

    pub const fn after_changes(self) -> Pass {
        Pass {
            needs_changes: true,
            ..self
        }
    }

    pub const fn asking(self, ask: fn(&Function, &Context)) -> Pass {
        Pass {
            ask: Some(ask),
            ..self
        }
    }
}

pub const fn required(name: &'static str, run: Run) -> Pass {
    Pass {
        name,
        run,
        required: true,
        is_tidying: false,
        needs_changes: false,
        ask: None,
    }
}

pub const fn optional(name: &'static str, run: Run) -> Pass {
    Pass {
        name,
        run,
        required: false,
        is_tidying: false,
        needs_changes: false,
        ask: None,
    }
}

/// What a pass relies on in the order of the others.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// The first pass has run before the second first does.
    Precedes(&'static str, &'static str),
    /// The first pass never runs after the second has.
    NeverAfter(&'static str, &'static str),
    /// The second pass runs after the last run of the first.
    FollowedBy(&'static str, &'static str),
    First(&'static str),
    Last(&'static str),
}

impl Order {
    /// A pass that is not in the pipeline breaks any rule that names it.
    pub fn holds(self, pipeline: &[Pass]) -> bool {
        let first = |name| pipeline.iter().position(|pass| pass.name == name);
        let last = |name| pipeline.iter().rposition(|pass| pass.name == name);
        let (earlier, later) = match self {
            Order::Precedes(a, b) => (first(a), first(b)),
            Order::NeverAfter(a, b) => (last(a), first(b)),
            Order::FollowedBy(a, b) => (last(a), last(b)),
            Order::First(name) => return first(name) == Some(0),
            Order::Last(name) => return pipeline.last().is_some_and(|pass| pass.name == name),
        };
        earlier
            .zip(later)
            .is_some_and(|(earlier, later)| earlier < later)
    }
}
