//! The backward walk, with control flow and calls.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::lowerer::{Lowerer, Select, Thrower};
use super::uses::Facts;
use crate::abi::{ArgPlace, arrival_register, place_arguments, result_registers};
use crate::backend::action::{Action, Lowered};
use crate::backend::linker::{BackendHelper, Linker};
use crate::backend::lir::{BlockData, BlockId, Body, Data, Demands, Placement, RegSet, StackArea};
use crate::ir::{
    Block, Call, Callee, Cond, Edge, Effects, Exit, Function, Machine, NO_IL, Op, Region, Slot,
    Throw, Unary, Value,
};
use crate::target::{Reg, Target};
use crate::types::Ty;

/// The moves of an edge that is taken less often than this are kept out of the way of the other
/// edge.
const UNLIKELY: f32 = 0.3;

/// With `for_regalloc2`, there are no presets, and no edge goes from a block with several successors
/// to one with several predecessors.
pub fn lower<I: Select>(
    function: &Function,
    target: Target,
    optimize: bool,
    for_regalloc2: bool,
    linker: &dyn Linker,
) -> Lowered<I> {
    let size = function.insts.len();
    let mut lowerer = Lowerer::<I> {
        function,
        target,
        linker,
        optimize,
        data: Data::default(),
        demands: Demands {
            slot_mentions: vec![0; function.slots.len()],
            ..Demands::default()
        },
        body: Body::default(),
        actions: Vec::with_capacity(size + 8),
        block_of: vec![BlockId::new(0); function.blocks.len()],
        facts: Facts::new(function, optimize),
        vregs: vec![None; size],
        pending: SmallVec::new(),
        pending_presets: 0..0,
        allows_presets: !for_regalloc2,
        arrivals: SmallVec::new(),
        throwers: Vec::new(),
        watched_calls: Vec::new(),
        shared_throwers: Default::default(),
        raises: false,
        current: BlockId::new(0),
        il: NO_IL,
    };
    lowerer.body.vregs.reserve(size);
    lowerer.body.insts.reserve(size + 8);
    lowerer.body.operands.reserve(2 * size);
    lowerer.body.blocks.reserve(function.layout.len() + 2);
    for &block in &function.layout {
        let data = &function.blocks[block];
        lowerer.block_of[block.index()] =
            lowerer.new_block(data.weight, data.region, function.funclet_of(block));
    }
    for entry in function.entries() {
        lowerer.body.blocks[lowerer.block_of[entry.index()]].placement = Placement::Entry;
    }
    for (position, &block) in function.layout.iter().enumerate().rev() {
        lowerer.facts.enter(position);
        let successors = lowerer.lower_edges(
            block,
            function.layout.get(position + 1).copied(),
            for_regalloc2,
        );
        lowerer.lower_block(block, successors);
    }
    lowerer.finish()
}

impl<I: Select> Lowerer<'_, I> {
    fn new_block(
        &mut self,
        weight: f32,
        region: Option<Region>,
        funclet: Option<Region>,
    ) -> BlockId {
        self.body.blocks.push(BlockData {
            insts: 0..0,
            params: SmallVec::new(),
            successors: SmallVec::new(),
            args: SmallVec::new(),
            weight,
            region,
            funclet,
            placement: Placement::InOrder,
            polls: false,
        })
    }

    /// A new block in the region of the current one.
    fn new_sibling(&mut self, weight: f32, placement: Placement) -> BlockId {
        let BlockData {
            region, funclet, ..
        } = self.body.blocks[self.current];
        let block = self.new_block(weight, region, funclet);
        self.body.blocks[block].placement = placement;
        block
    }

    /// Gives `block` the instructions that `fill` emits.
    fn fill_block(&mut self, block: BlockId, fill: impl FnOnce(&mut Self)) {
        self.current = block;
        let start = self.actions.len() as u32;
        fill(self);
        self.body.blocks[block].insts = start..self.actions.len() as u32;
        self.body.order.push(block);
    }

    /// Runs `step`, which emits forwards, as one step of the backward walk.
    fn backwards(&mut self, step: impl FnOnce(&mut Self)) {
        let start = self.actions.len();
        step(self);
        debug_assert!(self.pending.is_empty());
        self.actions[start..].reverse();
        self.body.insts[start..].reverse();
    }

    fn finish(mut self) -> Lowered<I> {
        let count = self.actions.len() as u32;
        self.actions.reverse();
        self.body.insts.reverse();
        self.body.order.reverse();
        for &block in &self.body.order {
            let insts = &mut self.body.blocks[block].insts;
            *insts = count - insts.end..count - insts.start;
        }
        self.watch_variables(count);
        for Thrower { throw, block, il } in std::mem::take(&mut self.throwers) {
            self.il = il;
            self.demands.calls = true;
            self.fill_block(block, |lowerer| {
                let call = I::lower_helper_call(
                    lowerer,
                    lowerer.linker.helper(BackendHelper::Throw(throw)),
                );
                lowerer.emit(call);
                lowerer.push(Action::Unreachable, RegSet::EMPTY);
            });
        }
        let Lowerer {
            body,
            actions,
            data,
            demands,
            ..
        } = self;
        Lowered {
            body,
            actions,
            data,
            demands,
        }
    }

    /// The block that each edge of a branch or a switch goes to: its target, or a new block that
    /// passes the arguments.
    fn lower_edges(
        &mut self,
        block: Block,
        next: Option<Block>,
        split_joins: bool,
    ) -> SmallVec<[BlockId; 2]> {
        let data = &self.function.blocks[block];
        let source = self.block_of[block.index()];
        let edges = &data.end.edges;
        if data.end.exit == Exit::Jump {
            return SmallVec::new();
        }
        self.il = data.end.il;
        let mut targets: SmallVec<[BlockId; 2]> = edges
            .iter()
            .map(|edge| self.block_of[edge.target.index()])
            .collect();
        let mut split = rustc_hash::FxHashMap::default();
        // The edge that falls through must come last in the code, and so first here.
        for falls in [true, false] {
            for (index, edge) in edges
                .iter()
                .enumerate()
                .filter(|(_, edge)| (Some(edge.target) == next) == falls)
            {
                if edge.args.is_empty() && !(split_joins && self.facts.is_join(edge.target)) {
                    continue;
                }
                targets[index] = *split.entry((edge.target, &edge.args)).or_insert_with(|| {
                    let aside =
                        !falls && data.end.exit != Exit::Switch && edge.likelihood < UNLIKELY;
                    self.current = source;
                    let placement = if aside {
                        Placement::Aside
                    } else {
                        Placement::Edge
                    };
                    let passer = self.new_sibling(data.weight * edge.likelihood, placement);
                    self.fill_block(passer, |lowerer| {
                        lowerer.backwards(|lowerer| lowerer.lower_jump(edge))
                    });
                    passer
                });
            }
        }
        targets
    }

    fn lower_jump(&mut self, edge: &Edge) {
        for (&arg, &param) in edge
            .args
            .iter()
            .zip(&self.function.blocks[edge.target].params)
        {
            let mut vreg = self.vreg(arg);
            let ty = self.function.ty(param);
            // The search for GC roots relies on each location having one type at a time.
            if self.function.ty(arg) != ty {
                let retyped = self.temporary(ty);
                self.copy(retyped, vreg);
                vreg = retyped;
            }
            self.body.blocks[self.current].args.push(vreg);
        }
        self.body.blocks[self.current]
            .successors
            .push(self.block_of[edge.target.index()]);
        self.push(Action::Jump, RegSet::EMPTY);
    }

    fn lower_block(&mut self, block: Block, targets: SmallVec<[BlockId; 2]>) {
        let data = &self.function.blocks[block];
        self.fill_block(self.block_of[block.index()], |lowerer| {
            lowerer.il = data.end.il;
            lowerer.raises = false;
            lowerer.facts.reach_exit(block);
            lowerer.backwards(|lowerer| lowerer.lower_exit(block, targets));
            for &value in data.insts.iter().rev() {
                let inst = &lowerer.function.insts[value];
                let behaviour = lowerer.function.behaviour(value);
                let wanted = lowerer.vregs[value.index()].is_some()
                    || lowerer.facts.is_forced(value)
                    || behaviour.has_effect();
                if wanted && lowerer.facts.reach(value) {
                    lowerer.il = inst.il;
                    // A store absorbs only a load of its own place, which would fault first.
                    lowerer.raises = behaviour.can_throw() && !matches!(inst.op, Op::Store(..));
                    lowerer.backwards(|lowerer| lowerer.lower_inst(value));
                }
            }
            if !lowerer.arrivals.is_empty() {
                lowerer.define_arrivals();
                lowerer.push(Action::Nothing, RegSet::EMPTY);
            }
            for &param in &data.params {
                let vreg = lowerer.vreg(param);
                lowerer.body.vregs[vreg].global = true;
                lowerer.body.blocks[lowerer.current].params.push(vreg);
            }
        });
    }

    fn lower_exit(&mut self, block: Block, mut targets: SmallVec<[BlockId; 2]>) {
        let function = self.function;
        let end = &function.blocks[block].end;
        let mut clobbers = RegSet::EMPTY;
        let action = match end.exit {
            Exit::Jump => return self.lower_jump(&end.edges[0]),
            Exit::Branch(_) if targets[0] == targets[1] => {
                targets.pop();
                Action::Jump
            }
            Exit::Branch(cond) => Action::Branch(self.test(cond, end.args[0], end.args[1])),
            Exit::Switch => {
                self.use_reg(end.args[0]);
                clobbers = I::SWITCH_CLOBBERS;
                let table = targets.to_vec();
                targets.sort_unstable();
                targets.dedup();
                Action::Switch(table)
            }
            Exit::Return => {
                let types = end.args.iter().map(|&value| function.ty(value));
                for (&value, reg) in end
                    .args
                    .iter()
                    .zip(result_registers(self.target.arch, types))
                {
                    self.use_fixed(value, reg);
                }
                Action::Return
            }
            Exit::TailCall(call) => {
                self.demands.tail_calls = true;
                self.note_call(call);
                Action::TailCall(self.lower_call(&function.calls[call], &end.args, true))
            }
            Exit::Unreachable => Action::Unreachable,
            Exit::LeaveCatch(next) => Action::LeaveCatch(self.block_of[next.index()]),
            Exit::CallFinally { handler, next } => {
                self.demands.calls = true;
                Action::CallFinally {
                    handler: self.block_of[handler.index()],
                    next: self.block_of[next.index()],
                }
            }
            Exit::EndFinally => Action::EndFunclet,
            Exit::EndFilter => {
                self.use_fixed(end.args[0], Reg::int(0));
                Action::EndFunclet
            }
        };
        self.body.blocks[self.current].successors = targets;
        self.push(action, clobbers);
    }

    fn lower_inst(&mut self, value: Value) {
        let function = self.function;
        let inst = &function.insts[value];
        match inst.op {
            Op::Incoming(arrival) => {
                let register = arrival_register(self.target.arch, function.contract(), arrival);
                self.arrivals.push((value, register));
            }
            Op::Result(index) => {
                let Op::Call(call) = function.op(inst.args[0]) else {
                    panic!("{value} is the result of no call")
                };
                let types = function.calls[call].results.iter().copied();
                let register = result_registers(self.target.arch, types).nth(index.into());
                self.arrivals
                    .push((value, register.expect("the call has that result")));
            }
            Op::Call(call) => {
                self.note_call(call);
                let call = &function.calls[call];
                self.demands.calls = true;
                self.demands.transitions |= call.transition.is_some();

                self.body.blocks[self.current].polls |= call.polls;
                let block = function.layout[self.current.index()];
                self.demands.returning_calls |= call.effects == Effects::Any
                    && function.blocks[block].end.exit != Exit::Unreachable;
                let machine = self.lower_call(call, &inst.args, false);
                self.define_arrivals();
                let mut clobbers = I::REGISTERS.volatile;
                if call.transition.is_some() {
                    clobbers |= I::REGISTERS.preserved & RegSet::INTEGERS;
                }
                self.push(Action::Machine(machine), clobbers);
            }
            Op::ThrowIf(cond, throw) => {
                let test = self.test(cond, inst.args[0], inst.args[1]);
                self.guard(test, throw);
            }
            Op::SequencePoint => self.push(Action::Nop, RegSet::EMPTY),
            Op::KeepAlive => {
                self.use_any(inst.args[0]);
                self.push(Action::Nothing, RegSet::EMPTY);
            }
            Op::Unary(Unary::Retype | Unary::Truncate) => {
                let to = self.vreg(value);
                let from = self.vreg(inst.args[0]);
                self.copy(to, from);
            }
            Op::Machine(Machine::REINTERPRET) => {
                let from = self.use_reg(inst.args[0]);
                self.copy_from(value, from);
            }
            _ => I::lower(self, value),
        }
    }

    fn define_arrivals(&mut self) {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        let mut defined = RegSet::EMPTY;
        while let Some((value, reg)) = arrivals.pop() {
            assert!(
                !defined.contains(reg),
                "{value} is not the only value to arrive in its register"
            );
            defined.insert(reg);
            self.def_fixed(value, reg);
        }
    }

    /// Stores the stack arguments, and leaves the call's other inputs pending.
    fn lower_call(&mut self, call: &Call, args: &[Value], tail: bool) -> I::Inst {
        let function = self.function;
        let placement = place_arguments(self.target.arch, function, call, args);
        if !tail {
            self.demands.outgoing_bytes = self.demands.outgoing_bytes.max(placement.stack_bytes);
        }
        if placement.stack_bytes > 0 {
            let area = if tail {
                StackArea::Incoming
            } else {
                StackArea::Outgoing
            };
            if tail || placement.stacks_references(function, args) {
                self.push(Action::HoldCollector, RegSet::EMPTY);
            }
            for &copied in &placement.copies {
                I::copy_argument(self, copied, area);
            }
            for (value, offset) in placement.stacked(args) {
                I::store_argument(self, value, area, offset);
            }
        }
        if let Some(transition) = call.transition {
            self.mention(transition.frame);
            self.mention(transition.thread);
        }
        let first_preset = self.body.presets.len() as u32;
        for (place, &value) in placement.places.iter().zip(args) {
            if let ArgPlace::Reg(reg) = *place {
                self.pass_in_register(value, reg);
            }
        }
        let target = (call.callee == Callee::Operand).then(|| args[args.len() - 1]);
        let inst = I::lower_call(self, call, &placement, target, tail);
        self.pending_presets = first_preset..self.body.presets.len() as u32;
        inst
    }

    fn pass_in_register(&mut self, value: Value, reg: Reg) {
        if self.allows_presets && !reg.is_vector() && self.function.op(value).is_floating() {
            if let Some(slot) = self.function.addressed_slot(value) {
                self.mention(slot);
            }
            self.body.presets.push((reg, value));
        } else {
            self.use_fixed(value, reg);
        }
    }

    fn test(&mut self, cond: Cond, x: Value, y: Value) -> I::Test {
        let (cond, x, y) = self.comparison(cond, x, y);
        I::lower_test(self, cond, x, y)
    }

    /// Throws if the test holds. All the checks of one kind in a region share the block that
    /// throws, except in debuggable code, where a stack trace must tell them apart.
    pub fn guard(&mut self, test: I::Test, throw: Throw) {
        let region = self.body.blocks[self.current].region;
        let il = self.il;
        let next = self.throwers.len();
        let index = if self.function.contract().debuggable {
            next
        } else {
            *self.shared_throwers.entry((throw, region)).or_insert(next)
        };
        if index == next {
            let block = self.new_sibling(0.0, Placement::Aside);
            self.throwers.push(Thrower { throw, block, il });
        }
        let thrower = &mut self.throwers[index];
        thrower.il = thrower.il.min(il);
        let block = thrower.block;
        self.push(Action::Guard(test, block), RegSet::EMPTY);
    }

    /// Notes that the slot needs a place in the frame.
    pub fn mention(&mut self, slot: Slot) -> Slot {
        self.demands.slot_mentions[slot.index()] += 1;
        slot
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function.ty(value)
    }
}
