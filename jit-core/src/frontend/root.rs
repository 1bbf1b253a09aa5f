//! The method that is to be compiled: whether it can be, and at which tier.

use std::rc::Rc;

use jit_ee::{UnmanagedCallConv, call_conv, jit_flag, method_flag};
use jit_il::FlowGraph;

use super::body::Body;
use crate::compilation::Compilation;
use crate::stop::{AHEAD_OF_TIME, Result, Stop};

/// Beyond any of these a method is not optimised, since that would take too long.
const MAX_OPTIMIZED_IL_BYTES: u32 = 60_000;

const MAX_OPTIMIZED_BLOCKS: usize = 4_000;

const MAX_OPTIMIZED_VARIABLES: usize = 4_000;

const CLASS_CONSTRUCTOR: u32 = method_flag::CONSTRUCTOR | method_flag::STATIC;

pub struct Root {
    pub body: Rc<Body>,
    pub is_synchronized: bool,
    pub is_class_constructor: bool,
    pub has_patchpoints: bool,
}

impl Root {
    /// Reads the method's IL, which may show that another tier suits it better.
    pub fn read(compilation: &mut Compilation) -> Result<Root> {
        let body = Body::read(compilation, *compilation.method(), true)?;
        if let Some(reason) = reason_to_decline(compilation) {
            return Err(Stop::Declined(reason));
        }
        let attributes = compilation.runtime().get_method_attribs(body.info.ftn);
        let has_patchpoints = choose_tier(compilation, &body, attributes);
        Ok(Root {
            body: Rc::new(body),
            is_synchronized: attributes & method_flag::SYNCH != 0,
            is_class_constructor: attributes & CLASS_CONSTRUCTOR == CLASS_CONSTRUCTOR,
            has_patchpoints,
        })
    }
}

fn reason_to_decline(compilation: &Compilation) -> Option<&'static str> {
    let runtime = compilation.runtime();
    let method = compilation.method();
    let has = |flag| compilation.flags().has(flag);
    let is_swift = || runtime.unmanaged_convention(method.ftn, None).0 == UnmanagedCallConv::SWIFT;
    let declined = &compilation.options().declined;
    if has(jit_flag::ASYNC) || method.args.call_conv & call_conv::ASYNCCALL != 0 {
        Some("runtime async")
    } else if method.args.is_vararg() {
        Some("varargs")
    } else if has(jit_flag::DEBUG_ENC) {
        Some("edit and continue")
    } else if has(jit_flag::AOT | jit_flag::RELOC | jit_flag::USE_PINVOKE_HELPERS) {
        Some(AHEAD_OF_TIME)
    } else if has(jit_flag::ENABLE_CFG) {
        Some("control flow guard")
    } else if has(jit_flag::REVERSE_PINVOKE) && is_swift() {
        Some("Swift call")
    } else if !declined.is_empty() && declined.contains_method(&runtime.display_name(method.ftn)) {
        Some("JitDecline")
    } else {
        None
    }
}

/// Says whether the method gets patchpoints. A Tier-0 loop that cannot be left through one might run
/// unoptimised for ever, so it is optimised now.
fn choose_tier(compilation: &mut Compilation, body: &Body, attributes: u32) -> bool {
    let flags = compilation.flags();
    let is_huge = body.info.il_code_size > MAX_OPTIMIZED_IL_BYTES
        || body.graph.blocks.len() > MAX_OPTIMIZED_BLOCKS
        || body.usage.len() > MAX_OPTIMIZED_VARIABLES;
    if compilation.optimize() {
        if is_huge {
            compilation.switch_to_min_opts();
        }
        return false;
    }
    let is_tier0 =
        flags.has(jit_flag::TIER0) && !flags.has(jit_flag::DEBUG_CODE | jit_flag::MIN_OPT);
    if !is_tier0 || body.loop_heads.is_empty() {
        return false;
    }
    let is_stuck = attributes & (method_flag::SYNCH | method_flag::DISABLE_TIER0_FOR_LOOPS) != 0
        || flags.has(jit_flag::REVERSE_PINVOKE)
        || body
            .loop_heads
            .iter()
            .any(|&block| is_in_handler(&body.graph, block))
        || body.needs_own_frame;
    if is_stuck && !is_huge {
        compilation.switch_to_optimized();
    } else if flags.has(jit_flag::BBINSTR_IF_LOOPS) {
        compilation.switch_to_instrumented();
    }
    !is_stuck
}

fn is_in_handler(graph: &FlowGraph, block: usize) -> bool {
    let offset = graph.blocks[block].offsets.start;
    graph.clauses.iter().any(|clause| {
        clause.handler.contains(&offset) || clause.filter().is_some_and(|it| it.contains(&offset))
    })
}
