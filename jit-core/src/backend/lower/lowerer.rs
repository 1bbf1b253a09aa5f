//! The state of instruction selection, and the part of it that a target supplies.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::uses::Facts;
use crate::abi::Placement;
use crate::backend::action::Action;
use crate::backend::isa::Isa;
use crate::backend::linker::Linker;
use crate::backend::lir::{BlockId, Body, Data, Demands, Operand, StackArea, VReg};
use crate::ir::{Call, CallId, Callee, Cond, Function, Region, StackStruct, Throw, Value};
use crate::target::{Reg, Target};

/// A block that raises the exception of failed checks.
pub(super) struct Thrower {
    pub(super) throw: Throw,
    pub(super) block: BlockId,
    /// That of the first of those checks.
    pub(super) il: u32,
}

pub struct Lowerer<'a, I: Isa> {
    pub function: &'a Function,
    pub target: Target,
    pub linker: &'a dyn Linker,
    pub optimize: bool,
    pub data: Data,
    pub demands: Demands,
    pub(super) body: Body,
    pub(super) actions: Vec<Action<I>>,
    pub(super) block_of: Vec<BlockId>,
    pub(super) facts: Facts,
    pub(super) vregs: Vec<Option<VReg>>,
    /// The operands of the instruction that is being put together.
    pub(super) pending: SmallVec<[Operand; 8]>,
    /// Likewise, its presets.
    pub(super) pending_presets: Range<u32>,
    pub(super) allows_presets: bool,
    /// The results of the call, or the incoming registers of the entry, that the walk is about to
    /// reach.
    pub(super) arrivals: SmallVec<[(Value, Reg); 8]>,
    pub(super) throwers: Vec<Thrower>,
    /// The calls that know variables, each with its block and with how many instructions follow it in the method.
    pub(super) watched_calls: Vec<(CallId, BlockId, u32)>,
    /// The position among those of the one that a region has for each exception.
    pub(super) shared_throwers: FxHashMap<(Throw, Option<Region>), usize>,
    /// The instruction that is being lowered can raise an exception of its own.
    pub(super) raises: bool,
    pub(super) current: BlockId,
    pub(super) il: u32,
}

pub trait Select: Isa {
    /// Lowers an instruction that is not a call, a check or an operation without code.
    fn lower(lowerer: &mut Lowerer<Self>, value: Value);
    /// Defines `vreg` as a floating value.
    fn materialise(lowerer: &mut Lowerer<Self>, value: Value, vreg: VReg);
    /// Emits a comparison for a branch. The test may have an operand, which is left pending.
    fn lower_test(lowerer: &mut Lowerer<Self>, cond: Cond, x: Value, y: Value) -> Self::Test;
    fn store_argument(lowerer: &mut Lowerer<Self>, value: Value, area: StackArea, offset: u32);
    fn copy_argument(lowerer: &mut Lowerer<Self>, copied: StackStruct, area: StackArea);
    /// The call or tail jump, with the operands for its target left pending. `target` is for
    /// [`Callee::Operand`].
    fn lower_call(
        lowerer: &mut Lowerer<Self>,
        call: &Call,
        placement: &Placement,
        target: Option<Value>,
        tail: bool,
    ) -> Self::Inst;
    /// A call of a helper without arguments.
    fn lower_helper_call(lowerer: &mut Lowerer<Self>, callee: Callee) -> Self::Inst;
}
