//! Functions, blocks and instructions.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::call::Call;
use super::contract::Contract;
use super::entities::{Block, CallId, Value};
use super::op::Op;
use super::operators::Cond;
use super::region::{Clause, Region, RegionData};
use super::slot::{Slot, SlotData};
use super::tracked::Tracked;
use super::variable::Variable;
use crate::types::Ty;

pub type Args = SmallVec<[Value; 4]>;

/// As `Args::from_slice`, but a few values are copied without a call.
#[inline]
pub fn args_of(values: &[Value]) -> Args {
    let unused = Value::from_u32(0);
    let inline: [Value; 4] =
        std::array::from_fn(|index| values.get(index).copied().unwrap_or(unused));
    match values.len() {
        length if length <= inline.len() => Args::from_buf_and_len(inline, length),
        _ => Args::from_slice(values),
    }
}

/// Most blocks have no more instructions, and most functions no more floating values.
const USUAL_BLOCK_LENGTH: usize = 14;
const USUAL_FLOATING_COUNT: usize = 14;

/// The bytes of a constant vector, with zeros after those of a short one.
pub type VectorBytes = [u8; 64];

/// The IL offset of code that belongs to no statement.
pub const NO_IL: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Ty,
    /// The offset in the root method's IL of the instruction that it comes from if that can throw,
    /// and otherwise of one earlier in the statement; or [`NO_IL`].
    pub il: u32,
    pub args: Args,
    pub guard: Guard,
}

impl Inst {
    #[inline]
    pub fn new(op: Op, ty: Ty, args: &[Value], il: u32) -> Inst {
        Inst {
            op,
            ty,
            il,
            args: args_of(args),
            guard: Guard::Position,
        }
    }
}

/// What makes a conditional instruction valid, such as a load that is not to fault. The default is
/// always right, and the others allow more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guard {
    /// Any of the checks and branches on the way to it.
    #[default]
    Position,
    /// The same, and it is the address of a span's element, whose index has been checked.
    InBounds,
    /// Having its operands.
    Operands,
    /// Having its operands, and that this instruction has run without throwing.
    After(Value),
}

impl Guard {
    pub fn check(self) -> Option<Value> {
        match self {
            Guard::After(check) => Some(check),
            Guard::Position | Guard::InBounds | Guard::Operands => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub end: Terminator,
    pub region: Option<Region>,
    /// How often it runs for one call of the method. 0 means never, or only to throw.
    pub weight: f32,
}

impl BlockData {
    /// Its parameters, then its instructions.
    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        self.params.iter().chain(&self.insts).copied()
    }
}

#[derive(Clone, Debug)]
pub struct Terminator {
    pub exit: Exit,
    pub args: Args,
    pub edges: SmallVec<[Edge; 2]>,
    pub il: u32,
}

impl Terminator {
    pub fn new(exit: Exit, args: &[Value]) -> Terminator {
        Terminator {
            exit,
            args: args_of(args),
            edges: SmallVec::new(),
            il: NO_IL,
        }
    }

    pub fn jump(target: Block, args: &[Value]) -> Terminator {
        let mut end = Terminator::new(Exit::Jump, &[]);
        end.edges.push(Edge {
            target,
            args: args_of(args),
            likelihood: 1.0,
        });
        end
    }

    /// A branch whose first edge is taken with `likelihood`.
    pub fn branch(
        cond: Cond,
        operands: [Value; 2],
        targets: [Block; 2],
        likelihood: f32,
    ) -> Terminator {
        let mut end = Terminator::new(Exit::Branch(cond), &operands);
        end.edges.extend([
            Edge::new(targets[0], likelihood),
            Edge::new(targets[1], 1.0 - likelihood),
        ]);
        end
    }

    /// Its own operands, then those of its edges.
    pub fn operands(&self) -> impl Iterator<Item = Value> + '_ {
        self.args
            .iter()
            .chain(self.edges.iter().flat_map(|edge| &edge.args))
            .copied()
    }

    /// The same as a plain loop, for the walks over a whole function.
    #[inline]
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        self.args.iter().for_each(|&operand| visit(operand));
        for edge in self.edges.iter() {
            edge.args.iter().for_each(|&operand| visit(operand));
        }
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args
            .iter_mut()
            .chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}

/// Edges may be critical, and several of one block may have the same target.
#[derive(Clone, Debug)]
pub struct Edge {
    pub target: Block,
    pub args: Args,
    pub likelihood: f32,
}

impl Edge {
    pub fn new(target: Block, likelihood: f32) -> Edge {
        Edge {
            target,
            args: Args::new(),
            likelihood,
        }
    }
}

/// How a block ends. Each variant lists its operands in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// One edge.
    Jump,
    /// `[x, y]`. The first edge if the condition holds, else the second.
    Branch(Cond),
    /// `[index: I32]`. The edge of that index; the last edge for any index at or past it, taken as
    /// unsigned.
    Switch,
    /// The result, if there is one. The front end gives a struct's address, and the `structs` pass its
    /// pieces or the return buffer.
    Return,
    /// Operands as for [`Op::Call`]. Runs the epilog, and then jumps to the callee.
    TailCall(CallId),
    /// Control never gets here: the block ends in a call that does not return.
    Unreachable,
    /// Ends a catch funclet. The runtime resumes at the given entry, which is in the enclosing
    /// funclet.
    LeaveCatch(Block),
    /// Calls a finally funclet, and goes on at the entry `next`, which is in this funclet. The
    /// funclet preserves no register but the frame pointer, so the method's prolog saves those
    /// that any funclet uses.
    CallFinally { handler: Block, next: Block },
    /// Ends a finally or fault funclet.
    EndFinally,
    /// `[verdict: I32]`
    EndFilter,
}

impl Exit {
    /// The entry at which execution goes on after this exit has passed through a funclet or the
    /// runtime.
    pub fn resumes_at(self) -> Option<Block> {
        match self {
            Exit::LeaveCatch(next) | Exit::CallFinally { next, .. } => Some(next),
            _ => None,
        }
    }
}

/// What may be touched:
///
/// | Part | By whom |
/// |---|---|
/// | The public tables | Any pass. Entries are added and changed, but never removed: what no block of the layout refers to is dead. Each edit outdates the cached analyses |
/// | The clauses, with their exception edges | Any pass, through [`Function::add_clause`] and [`Function::retain_clauses`] |
/// | The [`Contract`] | The front end, and the `structs` pass |
/// | Floating values, and constant vectors | Nobody. They are shared, and [`Function::floating`] and [`Function::vector_constant`] make each once |
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub insts: Tracked<PrimaryMap<Value, Inst>>,
    pub blocks: Tracked<PrimaryMap<Block, BlockData>>,
    pub slots: Tracked<PrimaryMap<Slot, SlotData>>,
    pub calls: Tracked<PrimaryMap<CallId, Call>>,
    pub regions: Tracked<PrimaryMap<Region, RegionData>>,
    /// The blocks that exist, the entry first. For the back end they are all reachable, and in the
    /// order of the code: the main body and then the funclets, each starting with its entry, a
    /// filter directly before its handler, and the blocks that a `try` has in one funclet
    /// adjacent.
    pub layout: Tracked<Vec<Block>>,
    /// For a debugger of optimised code. One that names a value has it throughout the method.
    pub variables: Vec<Variable>,
    /// For [`Op::VectorConstant`]. Unused bytes are 0.
    pub(super) vector_constants: Vec<VectorBytes>,
    pub(super) clauses: Tracked<Vec<Clause>>,
    /// For each `try`, the targets of its exception edges.
    pub(super) handlers: SecondaryMap<Region, SmallVec<[Block; 2]>>,
    contract: Tracked<Contract>,
    /// By the operation's bits, and by its kind with the type.
    floating: FxHashMap<(u64, u16), Value>,
    /// When all blocks were last seen to be reachable.
    pruned_at: Option<Revision>,
}

/// Stays the same for as long as a part of a function is not edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(u64);

impl Function {
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    pub fn contract_mut(&mut self) -> &mut Contract {
        &mut self.contract
    }

    pub fn contract_revision(&self) -> Revision {
        Revision(self.contract.edits())
    }

    /// Of all that the shape of the graph depends on.
    pub fn graph_revision(&self) -> Revision {
        Revision(
            self.blocks.edits() + self.layout.edits() + self.regions.edits() + self.clauses.edits(),
        )
    }

    /// Of the graph and all that is in it.
    pub fn revision(&self) -> Revision {
        Revision(
            self.graph_revision().0 + self.insts.edits() + self.slots.edits() + self.calls.edits(),
        )
    }

    /// Whether the graph is as it was when [`Function::note_pruned`] was last called.
    pub fn is_pruned(&self) -> bool {
        self.pruned_at == Some(self.graph_revision())
    }

    pub fn note_pruned(&mut self) {
        self.pruned_at = Some(self.graph_revision());
    }

    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// Adds an empty block at the end of the layout.
    pub fn add_block(&mut self, region: Option<Region>, weight: f32) -> Block {
        let end = Terminator::new(Exit::Unreachable, &[]);
        let block = self.blocks.push(BlockData {
            params: Vec::new(),
            insts: Vec::new(),
            end,
            region,
            weight,
        });
        self.layout.push(block);
        block
    }

    pub fn add_param(&mut self, block: Block, ty: Ty) -> Value {
        let param = self.create(Op::Param, ty, &[], NO_IL);
        self.blocks[block].params.push(param);
        param
    }

    /// Makes an instruction that is in no block yet.
    pub fn create(&mut self, op: Op, ty: Ty, args: &[Value], il: u32) -> Value {
        self.insts.push(Inst::new(op, ty, args, il))
    }

    pub fn append(&mut self, block: Block, op: Op, ty: Ty, args: &[Value], il: u32) -> Value {
        let value = self.create(op, ty, args, il);
        self.append_existing(block, value);
        value
    }

    #[inline]
    pub fn append_existing(&mut self, block: Block, value: Value) {
        let insts = &mut self.blocks[block].insts;
        if insts.capacity() == 0 {
            *insts = Vec::with_capacity(USUAL_BLOCK_LENGTH);
        }
        insts.push(value);
    }

    /// The one value of a floating operation.
    pub fn floating(&mut self, op: Op, ty: Ty) -> Value {
        let (kind, bits) = match op {
            Op::Const(bits) => (0, bits as u64),
            Op::Address(address) => (1, address),
            Op::SlotAddress(slot, offset) => {
                (2, u64::from(slot.as_u32()) << 32 | u64::from(offset as u32))
            }
            _ => panic!("{op:?} is not floating"),
        };
        if self.floating.is_empty() {
            self.floating.reserve(USUAL_FLOATING_COUNT);
        }
        let insts = self.insts.unnoticed();
        *self
            .floating
            .entry((bits, kind << 8 | ty as u16))
            .or_insert_with(|| insts.push(Inst::new(op, ty, &[], NO_IL)))
    }

    /// A constant. An `I32` or `F32` takes the low half of `bits`.
    pub fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        let bits = match ty {
            Ty::I32 => i64::from(bits as i32),
            Ty::F32 => i64::from(bits as u32),
            _ => bits,
        };
        self.floating(Op::Const(bits), ty)
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.insts[value].op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Ty {
        self.insts[value].ty
    }

    #[inline]
    pub fn arg(&self, value: Value, index: usize) -> Value {
        self.insts[value].args[index]
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<i64> {
        match self.op(value) {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The operation that gives these bytes as a `ty`. A vector is floating only if it needs no
    /// load; any other is an instruction, which can be moved out of a loop.
    pub fn vector_constant(&mut self, ty: Ty, bytes: VectorBytes) -> Op {
        let words = &bytes.as_chunks::<8>().0[..ty.size().div_ceil(8) as usize];
        let first = i64::from_le_bytes(words[0]);
        if !ty.is_vector() || matches!(first, 0 | -1) && words.iter().all(|word| *word == words[0])
        {
            return Op::Const(first);
        }
        let pool = &mut self.vector_constants;
        let index = pool
            .iter()
            .position(|known| *known == bytes)
            .unwrap_or_else(|| {
                pool.push(bytes);
                pool.len() - 1
            });
        Op::VectorConstant(index as u32)
    }

    /// The bytes of a constant, whether it is a scalar or a vector.
    pub fn constant_bytes(&self, value: Value) -> Option<VectorBytes> {
        let size = self.ty(value).size() as usize;
        match self.op(value) {
            Op::Const(bits) => Some(std::array::from_fn(|at| {
                if at < size {
                    bits.to_le_bytes()[at % 8]
                } else {
                    0
                }
            })),
            Op::VectorConstant(index) => Some(self.vector_constants[index as usize]),
            _ => None,
        }
    }

    /// The call that the instruction makes, if it is one.
    #[inline]
    pub fn as_call(&self, value: Value) -> Option<&Call> {
        match self.op(value) {
            Op::Call(call) => Some(&self.calls[call]),
            _ => None,
        }
    }

    /// Those of the function itself, and those of each call.
    pub fn for_each_variable(&mut self, mut visit: impl FnMut(&mut Variable)) {
        self.variables.iter_mut().for_each(&mut visit);
        for call in self.calls.unnoticed().values_mut() {
            call.variables.iter_mut().for_each(&mut visit);
        }
    }

    pub fn is_result(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Result(_))
    }

    /// The slot that the value is the address of, or of a byte in.
    #[inline]
    pub fn addressed_slot(&self, value: Value) -> Option<Slot> {
        match self.op(value) {
            Op::SlotAddress(slot, _) => Some(slot),
            _ => None,
        }
    }

    /// The instructions of all blocks, in the order of the layout.
    pub fn all_insts(&self) -> impl Iterator<Item = Value> + '_ {
        self.layout
            .iter()
            .flat_map(|&block| &self.blocks[block].insts)
            .copied()
    }

    /// Takes the terminator away from a block that is to get another.
    pub fn take_terminator(&mut self, block: Block) -> Terminator {
        let placeholder = Terminator::new(Exit::Unreachable, &[]);
        std::mem::replace(&mut self.blocks[block].end, placeholder)
    }
}
