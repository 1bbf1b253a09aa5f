//! From IL to IR, inlining on the way.
//!
//! One [`Importer`] translates one method body, root or inlinee, block by block in reverse
//! postorder. The IL stack is simulated: scalars on it are SSA values, and structs are the places
//! that hold them, copied only when something might overwrite them first. Variables live in slots,
//! but an optimising import also remembers what they hold. So constants, classes and addresses
//! reach an inlinee's instructions, its branches fold, and its dead arms are never imported.

mod arithmetic;
mod arrays;
mod blocks;
mod body;
mod boxes;
mod calls;
mod casts;
mod devirtualize;
mod fields;
mod frame;
mod handlers;
mod inline;
mod inline_policy;
mod instructions;
mod instrument;
mod intrinsics;
mod invoke;
mod join;
mod lookups;
mod memory;
mod objects;
mod operand;
mod pinvoke;
mod struct_value;
mod tail_calls;
mod tiering;
mod variables;

use std::rc::Rc;

use jit_ee::{ContextHandle, MethodHandle, ResolvedToken, TokenKind};
use rustc_hash::FxHashMap;

pub use tiering::Tier0Variables;

use crate::compilation::{Compilation, Stop};
use crate::ir::{Function, Ty, Value};
use body::Body;
use operand::Operand;

type Result<T> = std::result::Result<T, Stop>;

/// What the root and all its inlinees share.
#[derive(Default)]
struct Shared {
    /// The types of stack entries at loop headers, where an earlier attempt found them wider than
    /// on first arrival: by method, block and depth.
    widened: FxHashMap<(MethodHandle, usize, usize), Ty>,
    /// An earlier attempt found that the runtime has no counters for this method.
    uninstrumented: bool,
    bodies: FxHashMap<(MethodHandle, ContextHandle), Option<Rc<Body>>>,
    /// The root, and the inlinees that are being imported.
    chain: Vec<MethodHandle>,
    /// How often the root was called, if that was measured.
    root_calls: Option<f64>,
    frame: frame::Frame,
    reads: struct_value::Reads,
}

/// The prefixes of the current instruction.
#[derive(Clone, Copy, Default)]
struct Prefixes {
    volatile: bool,
    tail: bool,
    read_only: bool,
    constrained: Option<u32>,
}

struct Importer<'c, 'a> {
    c: &'c mut Compilation<'a>,
    shared: &'c mut Shared,
    body: &'c Body,
    /// What gives the tokens' generic parameters their meaning.
    context: ContextHandle,
    /// An inlinee's `this` and hidden argument, from which it looks up its generic handles.
    inlinee_context: [Option<Value>; 2],
    /// `this`, the parameters, then the locals.
    variables: Vec<variables::Variable>,
    known: variables::Known,
    stack: Vec<Operand>,
    prefixes: Prefixes,
    /// The current IL block, and the index of the next instruction.
    block: usize,
    next: usize,
    walk: blocks::Walk,
    regions: handlers::Regions,
    /// The returns that go to one place: those of an inlinee, or of a root with something to do
    /// before it returns.
    returns: Vec<join::Arrival>,
    probes: Option<instrument::Probes>,
    /// For an inlinee, whether its call site is in a loop.
    called_in_loop: bool,
}

/// Builds the function. For a method with patchpoints, gives the slots that its OSR methods will
/// need to know.
pub fn import(c: &mut Compilation) -> Result<Option<Tier0Variables>> {
    let body = Body::read(c, *c.method, true)?;
    let mut shared = Shared::default();
    loop {
        (shared.chain, shared.frame) = (vec![c.method.ftn], frame::Frame::default());
        shared.reads = struct_value::Reads::default();
        match Importer::new(c, &mut shared, &body, ContextHandle::ROOT).import_root() {
            Err(Stop::Restart) => {
                (c.function, c.notes, c.layouts) =
                    (Function::default(), Default::default(), Default::default())
            }
            outcome => {
                shared.reads.finish(&mut c.function);
                c.function.statement_starts.sort_unstable();
                return outcome;
            }
        }
    }
}

impl<'c, 'a> Importer<'c, 'a> {
    fn new(
        c: &'c mut Compilation<'a>,
        shared: &'c mut Shared,
        body: &'c Body,
        context: ContextHandle,
    ) -> Self {
        Importer {
            called_in_loop: false,
            c,
            shared,
            body,
            context,
            inlinee_context: [None; 2],
            variables: Vec::new(),
            known: variables::Known::default(),
            stack: Vec::new(),
            prefixes: Prefixes::default(),
            block: 0,
            next: 0,
            walk: blocks::Walk::default(),
            regions: handlers::Regions::default(),
            returns: Vec::new(),
            probes: None,
        }
    }

    fn is_inlinee(&self) -> bool {
        self.shared.chain.len() > 1
    }

    fn method(&self) -> MethodHandle {
        self.body.info.ftn
    }

    fn resolve(&self, token: u32, kind: TokenKind) -> ResolvedToken {
        self.c
            .runtime
            .resolve(self.body.info.scope, self.context, token, kind)
    }

    /// The IL offset of the current instruction.
    fn offset(&self) -> u32 {
        self.body.graph.instructions[self.next - 1].offset
    }

    /// The rest of the current block.
    fn upcoming(&self) -> &'c [jit_il::Instruction] {
        &self.body.graph.instructions
            [self.next..self.body.graph.blocks[self.block].instructions.end]
    }
}
