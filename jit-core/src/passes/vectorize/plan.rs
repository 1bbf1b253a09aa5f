//! Whether a loop can do several iterations at once, and in which order it then does what.

use crate::analysis::{Aliasing, CountedLoop, FLAT, Predictable, Slope, Uses};
use crate::ir::{
    Access, Base, Binary, Block, Cfg, Exit, Function, Guard, MemoryKind, Op, Unary, Value,
};
use crate::transform::EdgeId;
use crate::types::Ty;

const MAX_SIZE: usize = 64;
/// How deeply an address is taken apart.
const MAX_DEPTH: u32 = 6;

/// A load or a store that moves on by its own size in each iteration.
pub struct Stream {
    pub inst: Value,
    pub access: Access,
    pub address: Value,
    /// What the address is an offset from.
    pub base: Value,
    /// The `I32`s that are widened to make it, each with its slope.
    pub indices: Vec<(Value, Slope)>,
    pub is_store: bool,
}

#[derive(Clone, Copy)]
pub enum Step {
    /// By its index.
    Stream(usize),
    /// If any of the iterations would leave the loop by this edge, the vector loop leaves them all undone.
    Exit(EdgeId),
}

pub struct Plan<'p> {
    pub cfg: &'p Cfg,
    pub aliasing: &'p Aliasing,
    pub the_loop: &'p CountedLoop,
    pub predictable: &'p Predictable,
    pub back_edge: EdgeId,
    /// The parameters of the header that nothing uses.
    pub unused: Vec<Value>,
    pub streams: Vec<Stream>,
    pub steps: Vec<Step>,
    pub vector_size: u32,
    /// The size of the smallest element. Each vector of those is one round of the vector loop.
    pub unit: u32,
}

/// A quick look, which most loops fail.
pub fn may_suit(function: &Function, the_loop: &CountedLoop) -> bool {
    let mut insts = the_loop
        .blocks
        .iter()
        .flat_map(|&block| &function.blocks[block].insts);
    function.blocks[the_loop.header()].weight > 0.0
        && the_loop.test.step == 1
        && the_loop.size(function) <= MAX_SIZE
        && !insts.any(|&value| function.behaviour(value).is_call())
}

impl<'p> Plan<'p> {
    pub fn new(
        function: &Function,
        cfg: &'p Cfg,
        uses: &Uses,
        aliasing: &'p Aliasing,
        the_loop: &'p CountedLoop,
        predictable: &'p Predictable,
        vector_size: u32,
    ) -> Option<Plan<'p>> {
        let header = the_loop.header();
        let mut plan = Plan {
            cfg,
            aliasing,
            the_loop,
            predictable,
            back_edge: EdgeId {
                source: header,
                index: 0,
            },
            unused: function.blocks[header]
                .params
                .iter()
                .copied()
                .filter(|&it| uses.of(it).is_empty())
                .collect(),
            streams: Vec::new(),
            steps: Vec::new(),
            vector_size,
            unit: 0,
        };
        let [back_edge] = plan.edges_to(function, header)[..] else {
            return None;
        };
        plan.back_edge = back_edge;
        let mut branches = Branches::default();
        let mut is_past_test = false;
        for &block in &predictable.blocks {
            for &value in &function.blocks[block].insts {
                plan.add_inst(function, block, value, is_past_test, branches)?;
            }
            is_past_test |= block == the_loop.test.block;
            if plan.is_open_branch(function, block) {
                plan.add_branch(function, block, &mut branches)
                    .filter(|()| is_past_test)?;
            } else if function.blocks[block].end.exit == Exit::Switch {
                return None;
            }
        }
        plan.unit = plan
            .streams
            .iter()
            .map(|stream| stream.access.ty.size())
            .min()?;
        Some(plan)
    }

    /// How many iterations one round does.
    pub fn width(&self) -> u32 {
        self.vector_size / self.unit
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.predictable.is_invariant(self.the_loop, value)
    }

    /// Whether the block ends in a branch that may go either way in the vector loop.
    pub fn is_open_branch(&self, function: &Function, block: Block) -> bool {
        matches!(function.blocks[block].end.exit, Exit::Branch(_))
            && block != self.the_loop.test.block
            && self.predictable.edge_taken(block).is_none()
    }

    /// Whether each iteration that does not leave the loop runs the block.
    pub fn always_runs(&self, block: Block) -> bool {
        self.cfg.dominates(block, self.back_edge.source)
    }

    /// The edges from within the loop that can still be taken.
    pub fn edges_to(&self, function: &Function, target: Block) -> Vec<EdgeId> {
        let mut found = Vec::new();
        for &source in &self.predictable.blocks {
            for (index, edge) in function.blocks[source].end.edges.iter().enumerate() {
                if edge.target == target
                    && self
                        .predictable
                        .edge_taken(source)
                        .is_none_or(|taken| taken == index)
                {
                    found.push(EdgeId { source, index });
                }
            }
        }
        found
    }

    fn add_inst(
        &mut self,
        function: &Function,
        block: Block,
        value: Value,
        is_past_test: bool,
        branches: Branches,
    ) -> Option<()> {
        if self.is_invariant(value) || self.predictable.passes(value) {
            return Some(());
        }
        let (Op::Load(access) | Op::Store(access, _)) = function.op(value) else {
            return (!function.behaviour(value).has_effect()).then_some(());
        };
        let is_number = !access.ty.ty().is_gc() && !access.ty.ty().is_vector();
        if !is_number || access.volatile || access.place.base != Base::Operand || !is_past_test {
            return None;
        }
        let address = *function.insts[value].args.last()?;
        let mut stream = Stream {
            inst: value,
            access,
            address,
            base: address,
            indices: Vec::new(),
            is_store: function.ty(value) == Ty::Void,
        };
        if self.stride(function, address, &mut stream, MAX_DEPTH)? != access.ty.size().into() {
            return None;
        }
        while let Op::Binary(Binary::Add) = function.op(stream.base)
            && !self.is_invariant(stream.base)
        {
            stream.base = function.arg(stream.base, 0);
        }
        let is_allowed = if stream.is_store {
            self.always_runs(block)
        } else {
            self.may_load(function, &stream, branches)
        };
        self.steps.push(Step::Stream(self.streams.len()));
        self.streams.push(stream);
        is_allowed.then_some(())
    }

    /// A load also runs for the iterations that would not have reached it.
    fn may_load(&self, function: &Function, load: &Stream, branches: Branches) -> bool {
        let is_repeat = |other: &Stream| {
            (other.address, other.access.place, other.access.ty.size())
                == (load.address, load.access.place, load.access.ty.size())
        };
        self.streams.iter().any(is_repeat)
            || !branches.any
            || is_element(function, load) && !branches.may_prove_bounds
    }

    fn add_branch(
        &mut self,
        function: &Function,
        block: Block,
        branches: &mut Branches,
    ) -> Option<()> {
        let end = &function.blocks[block].end;
        let is_data = |&arg: &Value| {
            self.predictable
                .slope(function, self.the_loop, arg)
                .is_none()
        };
        branches.any = true;
        branches.may_prove_bounds |= !end
            .args
            .iter()
            .all(|arg| is_data(arg) || function.as_const(*arg).is_some());
        for (index, edge) in end.edges.iter().enumerate() {
            if self.the_loop.contains(edge.target) {
                continue;
            }
            // Nothing may have been stored yet, and earlier loads now run past the iteration that leaves.
            if self
                .streams
                .iter()
                .any(|stream| stream.is_store || !is_element(function, stream))
            {
                return None;
            }
            self.steps.push(Step::Exit(EdgeId {
                source: block,
                index,
            }));
        }
        Some(())
    }

    /// What each iteration adds to a pointer or an `I64`.
    fn stride(
        &self,
        function: &Function,
        value: Value,
        stream: &mut Stream,
        depth: u32,
    ) -> Option<i64> {
        if self.is_invariant(value) {
            return Some(0);
        }
        let depth = depth.checked_sub(1)?;
        let args = &function.insts[value].args;
        match function.op(value) {
            Op::Param => self.the_loop.step_of(function, value),
            Op::Unary(Unary::Extend { bits: 32, .. }) if function.ty(args[0]) == Ty::I32 => {
                let slope = self
                    .predictable
                    .slope(function, self.the_loop, args[0])
                    .filter(|&it| it != FLAT)?;
                stream.indices.push((args[0], slope));
                match slope {
                    Slope::Constant(stride) => Some(stride),
                    Slope::Invariant(_) => None,
                }
            }
            Op::Binary(Binary::Add) => self
                .stride(function, args[0], stream, depth)?
                .checked_add(self.stride(function, args[1], stream, depth)?),
            Op::Binary(Binary::Shl) => {
                let count = function
                    .as_const(args[1])
                    .filter(|count| (0..4).contains(count))?;
                self.stride(function, args[0], stream, depth)?
                    .checked_mul(1 << count)
            }
            _ => None,
        }
    }
}

/// The branches so far in an iteration that may go either way.
#[derive(Clone, Copy, Default)]
struct Branches {
    any: bool,
    /// One compares with the counter or an invariant, so it may be why a later element has no check.
    may_prove_bounds: bool,
}

/// Whether it is of an array, a string or a span, at an index that has been checked or proved. Any other
/// memory may end where the loop would have stopped.
fn is_element(function: &Function, stream: &Stream) -> bool {
    matches!(
        stream.access.memory,
        MemoryKind::Element | MemoryKind::WholeElement
    ) || function.insts[stream.address].guard == Guard::InBounds && stream.access.place.offset == 0
}
