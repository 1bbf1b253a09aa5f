//! Turns allocated instructions into bytes, and notes on the way what the method's tables need.

use std::ops::Range;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::action::Action;
use super::alloc::{Allocation, Loc, Move};
use super::buffer::{Buffer, Label};
use super::code::{Origin, Relocation, RelocationTarget};
use super::frame::{AddressBase, BaseRequest, Frame, FrameRequest};
use super::isa::Isa;
use super::layout::Layout;
use super::linker::Linker;
use super::lir::{Arg, BlockId, Body, Data, Demands};
use super::residence::StepTrace;
use super::roots::Trace;
use crate::ir::{Function, Region, Value};
use crate::target::{Reg, Target};
use crate::types::{MemTy, Ty};

/// The stack grows by touching pages of this size in order.
pub const PAGE: u32 = 0x1000;

/// The accesses that cover `size` bytes, with their offsets. The last may overlap the one before.
pub fn pieces(size: u32, widest: u32) -> impl Iterator<Item = (u32, MemTy)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let left = size.checked_sub(done).filter(|&left| left > 0)?;
        let mut width = if left.next_power_of_two() <= size {
            left.next_power_of_two()
        } else {
            1 << left.ilog2()
        };
        if size >= 16 && !left.is_power_of_two() {
            width = width.max(16);
        }
        let width = width.min(widest);
        let offset = done.min(size - width);
        done = offset + width;
        Some((
            offset,
            match width {
                32 => MemTy::V256,
                16 => MemTy::V128,
                _ => MemTy::int(width),
            },
        ))
    })
}

/// A target's frames and encodings.
pub trait Encode: Isa {
    /// None for a target on which an address costs little.
    fn address_bases(_: &BaseRequest<Self>) -> Vec<AddressBase> {
        Vec::new()
    }

    fn frame(request: &FrameRequest) -> Frame;

    fn prolog(emitter: &mut Emitter<Self>);
    /// Sets the stack cookie and calls the profiler, if the frame does either.
    fn after_prolog(emitter: &mut Emitter<Self>);

    /// Checks that cookie, and calls the profiler again.
    fn before_epilog(emitter: &mut Emitter<Self>);

    /// About how many bytes the body's epilog takes.
    fn epilog_size(frame: &Frame) -> u32;

    /// Undoes the prolog, and returns unless a tail call follows.
    fn epilog(emitter: &mut Emitter<Self>, returns: bool);
    /// `range` is the fragment's code before relaxation, and `place` maps such offsets to final
    /// ones.
    fn unwind_info(unwind: &Self::Unwind, range: Range<u32>, place: &dyn Fn(u32) -> u32)
    -> Vec<u8>;
    fn emit(emitter: &mut Emitter<Self>, inst: &Self::Inst);
    /// Never from memory to memory. Leaves the flags alone.
    fn emit_move(emitter: &mut Emitter<Self>, to: Loc, from: Loc, ty: Ty);
    /// Makes a floating value in an integer register.
    fn preset(emitter: &mut Emitter<Self>, reg: Reg, value: Value);
    fn negate(test: Self::Test) -> Self::Test;
    fn branch(emitter: &mut Emitter<Self>, test: Self::Test, target: Label);
    fn jump(emitter: &mut Emitter<Self>, target: Label);
    /// Jumps by the first operand, through the `count` code offsets at `table` in the data.
    fn switch(emitter: &mut Emitter<Self>, table: u32, count: u32, default: Label);
    fn call_funclet(emitter: &mut Emitter<Self>, target: Label);
    /// Puts the label's address into the return register.
    fn return_label(emitter: &mut Emitter<Self>, label: Label);
    /// Fills `size` bytes with the fewest instructions that do nothing.
    fn nops(emitter: &mut Emitter<Self>, size: u32);
    fn trap(emitter: &mut Emitter<Self>);
}

/// What an emitter needs to know of the code before it starts.
pub struct Extent {
    /// So many exist from the start.
    pub labels: usize,
    /// About how many there will be.
    pub blocks: usize,
    pub insts: usize,
    pub has_loop_without_poll: bool,
}

/// The main body or a funclet.
pub struct RawFragment<I: Isa> {
    pub funclet: Option<Region>,
    pub code: Range<u32>,
    pub prolog_end: u32,
    pub unwind: I::Unwind,
}

/// All offsets in here are raw.
pub struct Emitter<'a, I: Isa> {
    pub function: &'a Function,
    pub target: Target,
    pub linker: &'a dyn Linker,
    pub frame: &'a Frame,
    pub demands: &'a Demands,
    pub fully_interruptible: bool,
    pub buffer: Buffer<I::Fixup>,
    pub data: Data,
    pub relocations: Vec<Relocation>,
    pub fragments: Vec<RawFragment<I>>,
    pub trace: Trace,
    /// Only if some value is watched.
    pub step_trace: Option<StepTrace>,
    pub il_map: Vec<(u32, Origin)>,
    /// Each jump table entry: where it is in the data, and its target.
    pub table_entries: Vec<(u32, Label)>,
    /// The code of each block of the layout.
    pub block_code: Vec<Range<u32>>,
    /// The region of each, if the method has clauses.
    pub block_regions: Vec<Option<Region>>,
    /// The method's first byte.
    pub start: Label,
    /// To be bound at the next return address.
    next_return: Option<Label>,
    /// The locations of the current instruction's operands.
    locations: &'a [Loc],
    /// The current instruction's return addresses.
    safepoints: SmallVec<[u32; 2]>,
    last_return_address: Option<u32>,
    held_since: Option<u32>,
}

/// The inputs of emission.
pub struct Program<'a, I: Isa> {
    pub body: &'a Body,
    pub actions: &'a [Action<I>],
    pub allocation: &'a Allocation,
    pub layout: &'a Layout,
    /// What [`super::epilogs::share`] gives.
    pub shared_epilogs: &'a [(BlockId, BlockId)],
}

impl<I: Isa> Program<'_, I> {
    fn label(&self, block: BlockId) -> Label {
        Label(self.layout.destination(block).as_u32())
    }

    /// These follow the labels of the blocks.
    fn epilog_label(&self, block: BlockId) -> Label {
        Label(self.body.blocks.len() as u32 + block.as_u32())
    }
}

impl<'a, I: Encode> Emitter<'a, I> {
    pub fn new(
        function: &'a Function,
        target: Target,
        linker: &'a dyn Linker,
        frame: &'a Frame,
        demands: &'a Demands,
        extent: Extent,
    ) -> Self {
        let mut buffer = Buffer::new(extent.labels, 64 + 6 * extent.insts);
        let start = buffer.new_label();
        buffer.bind(start);
        Emitter {
            function,
            target,
            linker,
            frame,
            demands,
            // clr-abi.md asks it of methods with handlers. An endless chain of tail calls is a loop
            // without a return.
            fully_interruptible: function.contract().debuggable
                || !function.clauses().is_empty()
                || demands.tail_calls
                || extent.has_loop_without_poll,
            buffer,
            data: Data::default(),
            relocations: Vec::with_capacity(2 * function.calls.len()),
            fragments: Vec::with_capacity(1 + function.clauses().len()),
            trace: Trace::with_capacity(extent.blocks, extent.insts),
            step_trace: None,
            il_map: Vec::with_capacity(8 + extent.insts),
            table_entries: Vec::new(),
            block_code: Vec::with_capacity(extent.blocks),
            block_regions: Vec::new(),
            start,
            next_return: None,
            locations: &[],
            safepoints: SmallVec::new(),
            last_return_address: None,
            held_since: None,
        }
    }

    pub fn here(&self) -> u32 {
        self.buffer.here()
    }

    pub fn location(&self, arg: Arg) -> Loc {
        self.locations[usize::from(arg.0)]
    }

    pub fn reg(&self, arg: Arg) -> Reg {
        match self.location(arg) {
            Loc::Reg(reg) => reg,
            Loc::Spill(_) => panic!("an operand that needs a register is in memory"),
        }
    }

    pub fn fragment(&mut self) -> &mut RawFragment<I> {
        self.fragments.last_mut().expect("an open fragment")
    }

    pub fn in_funclet(&self) -> bool {
        self.fragments.len() > 1
    }

    pub fn stack_cookie(&self) -> i64 {
        let cookie = self.function.contract().stack_cookie;
        cookie.expect("a guarded frame has a cookie") as i64
    }

    pub fn relocate(&mut self, offset: u32, kind: u16, target: RelocationTarget, delta: i32) {
        self.relocations.push(Relocation {
            offset,
            kind,
            target,
            delta,
        });
    }

    pub fn next_return_label(&mut self) -> Label {
        *self
            .next_return
            .get_or_insert_with(|| self.buffer.new_label())
    }

    /// Follows a call during which the collector cannot run.
    pub fn returned(&mut self) {
        self.last_return_address = Some(self.here());
    }

    /// Follows any other call. The instruction's results count as defined from its first one.
    pub fn safepoint(&mut self) {
        self.returned();
        self.safepoints.push(self.here());
        self.release_collector();
        if let Some(label) = self.next_return.take() {
            self.buffer.bind(label);
        }
    }

    /// Keeps the collector from running until the next call has been made, or the method has been
    /// left.
    pub fn hold_collector(&mut self) {
        self.buffer.seal();
        self.held_since.get_or_insert(self.buffer.here());
    }

    fn release_collector(&mut self) {
        if let Some(start) = self.held_since.take() {
            self.trace.note_hole(start..self.here(), true);
        }
    }

    /// Emits code that keeps references where the collector does not see them. It must not fault.
    pub fn uninterruptible(&mut self, emit: impl FnOnce(&mut Self)) {
        let start = self.here();
        self.buffer.seal();
        emit(self);
        self.buffer.seal();
        if self.held_since.is_none() {
            self.trace.note_hole(start..self.here(), true);
        }
    }

    /// Says where the code from here on comes from.
    #[inline]
    pub fn mark(&mut self, origin: Origin) {
        if self.il_map.last().is_none_or(|last| last.1 != origin) {
            self.change_origin(origin);
        }
    }

    fn change_origin(&mut self, origin: Origin) {
        if self.il_map.last().is_some_and(|last| last.0 == self.here()) {
            self.il_map.pop();
        }
        if self.il_map.last().is_none_or(|last| last.1 != origin) {
            self.il_map.push((self.here(), origin));
        }
    }

    /// Traces the current instruction's safepoints, once its uses and results are traced. Says whether it had any.
    #[inline]
    pub fn note_safepoints(&mut self) -> bool {
        if self.safepoints.is_empty() {
            return false;
        }
        for &at in &self.safepoints {
            self.trace.note_safepoint(at);
        }
        self.safepoints.clear();
        true
    }

    /// Keeps what follows away from a return address, which stands for the call in the method's
    /// tables.
    pub fn separate_from_call(&mut self) {
        if self.last_return_address == Some(self.here()) {
            I::nops(self, I::CODE_UNIT);
        }
    }

    /// `padding` is that of [`super::align::padding`].
    pub fn emit_program(&mut self, program: &Program<'a, I>, padding: &[(usize, u32)]) {
        let body = program.body;
        let order = &program.layout.order;
        if !body.watches.is_empty() {
            self.step_trace = Some(StepTrace::new(body, program.allocation));
        }
        let mut positions = vec![0; body.blocks.len()];
        for (block, position) in order.iter().zip(0..) {
            positions[block.index()] = position;
        }
        for (position, &block) in order.iter().enumerate() {
            let data = &body.blocks[block];
            let start = self.open_block(Label(block.as_u32()), data.funclet);
            let next = order.get(position + 1).copied();
            self.emit_block(program, block, next.map(|next| Label(next.as_u32())));
            if next.is_none_or(|next| body.blocks[next].region != data.region) {
                self.separate_from_call();
            }
            if let Ok(index) = padding.binary_search_by_key(&position, |it| it.0) {
                I::nops(self, padding[index].1);
            }
            let successors = data
                .successors
                .iter()
                .map(|&it| positions[program.layout.destination(it).index()]);
            self.close_block(start, data.region, successors);
        }
    }

    /// Starts a block, with a prolog if it is the first of its funclet. Gives its offset.
    pub fn open_block(&mut self, label: Label, funclet: Option<Region>) -> u32 {
        let start = self.here();
        self.buffer.bind(label);
        if self
            .fragments
            .last()
            .is_some_and(|it| it.funclet == funclet)
        {
            return start;
        }
        self.fragments.push(RawFragment {
            funclet,
            code: start..start,
            prolog_end: start,
            unwind: I::Unwind::default(),
        });
        self.mark(Origin::Prolog);
        I::prolog(self);
        if !self.in_funclet() {
            I::after_prolog(self);
        }
        self.buffer.seal();
        self.fragment().prolog_end = self.here();
        self.trace.note_hole(start..self.here(), false);
        start
    }

    /// The successors are positions among the blocks.
    pub fn close_block(
        &mut self,
        start: u32,
        region: Option<Region>,
        successors: impl Iterator<Item = u32>,
    ) {
        self.trace.end_block(start..self.here(), successors);
        self.block_code.push(start..self.here());
        if !self.function.clauses().is_empty() {
            self.block_regions.push(region);
        }
        self.fragment().code.end = self.here();
    }

    /// `next` is the label that follows, here and below.
    pub fn go_to(&mut self, target: Label, next: Option<Label>) {
        if Some(target) != next {
            I::jump(self, target);
        }
    }

    pub fn fork(&mut self, test: I::Test, [taken, other]: [Label; 2], next: Option<Label>) {
        if Some(taken) == next {
            I::branch(self, I::negate(test), other);
        } else {
            I::branch(self, test, taken);
            self.go_to(other, next);
        }
    }

    /// Gives its offset in the data.
    pub fn jump_table(&mut self, cases: impl ExactSizeIterator<Item = Label>) -> u32 {
        let table = self.data.reserve(4 * cases.len(), 4);
        self.table_entries.extend((table..).step_by(4).zip(cases));
        table
    }

    pub fn leave_catch(&mut self, resume: Label) {
        I::return_label(self, resume);
        self.leave(None);
    }

    pub fn call_finally(&mut self, handler: Label, resume: Label, next: Option<Label>) {
        I::call_funclet(self, handler);
        self.safepoint();
        self.go_to(resume, next);
    }

    fn emit_block(&mut self, program: &Program<'a, I>, block: BlockId, next: Option<Label>) {
        let body = program.body;
        let allocation = program.allocation;
        let insts = body.blocks[block].inst_range();
        let first_move = allocation
            .moves
            .partition_point(|&(at, _)| (at as usize) < insts.start);
        let mut moves = (first_move..)
            .zip(&allocation.moves[first_move..])
            .peekable();
        for inst in insts {
            self.mark(Origin::Il(body.insts[inst].il));
            while let Some((index, &(_, Move { to, from, ty }))) =
                moves.next_if(|&(_, &(at, _))| at as usize == inst)
            {
                I::emit_move(self, to, from, ty);
                if let Some(steps) = &mut self.step_trace {
                    steps.move_ends[index] = self.buffer.here();
                }
                if ty.is_int() && ty != Ty::I32 {
                    self.trace.note_move(self.here(), to, from);
                }
            }
            for &(reg, value) in body.presets_of(inst) {
                I::preset(self, reg, value);
            }
            self.locations = &allocation.locations[body.insts[inst].operand_range()];
            let start = self.here();
            self.emit_action(program, block, inst, next);
            if let Some(steps) = &mut self.step_trace {
                steps.insts[inst] = start..self.buffer.here();
            }

            self.note_operands(body, inst);
            self.note_safepoints();
        }
    }

    fn note_operands(&mut self, body: &Body, inst: usize) {
        let at = self.safepoints.first().copied().unwrap_or(self.here());
        let operands = body.operands_of(inst).iter().zip(self.locations);
        let mut defines_root = false;
        for (operand, &location) in operands.clone() {
            let ty = body.vregs[operand.vreg].ty;
            if ty.is_gc() && operand.is_use() {
                self.trace.note_use(at, location, ty);
            }
            defines_root |= ty.is_gc() && !operand.is_use();
        }
        if !defines_root {
            return;
        }
        for (operand, &location) in operands {
            let ty = body.vregs[operand.vreg].ty;
            if ty.is_gc() && !operand.is_use() {
                self.trace.note_def(at, location, ty);
            }
        }
    }

    fn emit_action(
        &mut self,
        program: &Program<'a, I>,
        block: BlockId,
        inst: usize,
        next: Option<Label>,
    ) {
        let body = program.body;
        let successor = |index: usize| program.label(body.blocks[block].successors[index]);
        let ty = |index: usize| body.vregs[body.operands_of(inst)[index].vreg].ty;
        match &program.actions[inst] {
            Action::Machine(inst) => I::emit(self, inst),
            Action::Copy if self.locations[0] != self.locations[1] => {
                I::emit_move(self, self.locations[1], self.locations[0], ty(1));
            }
            // Without code of its own, the end of a reference's life would count as coming before
            // the call's return.
            Action::Copy | Action::Nothing => {
                let ends_reference = ty(0).is_gc() && body.operands_of(inst)[0].is_use();
                if self.fully_interruptible && ends_reference {
                    self.separate_from_call();
                }
            }
            Action::Nop => I::nops(self, I::CODE_UNIT),
            Action::HoldCollector => self.hold_collector(),
            Action::Guard(test, thrower) => I::branch(self, *test, program.label(*thrower)),
            Action::Jump => self.go_to(successor(0), next),
            Action::Branch(test) => {
                let weight =
                    |index: usize| body.blocks[body.blocks[block].successors[index]].weight;
                let [taken, other] = [0, 1].map(successor);
                let falls_through = next == Some(taken) || next == Some(other);
                if !falls_through && weight(1) > weight(0) {
                    self.fork(I::negate(*test), [other, taken], next);
                } else {
                    self.fork(*test, [taken, other], next);
                }
            }
            Action::Switch(targets) => {
                let (&default, cases) = targets.split_last().expect("a default");
                let table = self.jump_table(cases.iter().map(|&case| program.label(case)));
                I::switch(self, table, cases.len() as u32, program.label(default));
            }
            Action::Return => match program
                .shared_epilogs
                .binary_search_by_key(&block, |it| it.0)
            {
                Ok(index) => I::jump(self, program.epilog_label(program.shared_epilogs[index].1)),
                Err(_) => {
                    self.prepare_to_leave();
                    self.buffer.bind(program.epilog_label(block));
                    self.leave(None);
                }
            },
            Action::EndFunclet => self.leave(None),
            Action::TailCall(jump) => self.leave(Some(jump)),
            Action::Unreachable => I::trap(self),
            Action::LeaveCatch(resume) => self.leave_catch(program.label(*resume)),
            Action::CallFinally {
                handler,
                next: resume,
            } => self.call_finally(program.label(*handler), program.label(*resume), next),
        }
    }

    /// The runtime looks for handlers only in frames that it does not find in an epilog.
    fn prepare_to_leave(&mut self) {
        if !self.function.clauses().is_empty()
            || self.function.contract().reverse_pinvoke_frame.is_some()
        {
            self.separate_from_call();
        }
    }

    /// The epilog, and the return or else this jump.
    pub fn leave(&mut self, tail_call: Option<&I::Inst>) {
        self.prepare_to_leave();
        self.mark(Origin::Epilog);
        self.hold_collector();
        if !self.in_funclet() {
            I::before_epilog(self);
        }
        I::epilog(self, tail_call.is_none());
        if let Some(jump) = tail_call {
            I::emit(self, jump);
        }
        self.release_collector();
    }
}
