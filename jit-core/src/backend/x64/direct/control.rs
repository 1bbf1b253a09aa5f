//! The walk over the blocks, their exits, and the blocks that are added for edges and failed checks.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::walk::{Thrower, Walk};
use crate::abi::result_registers;
use crate::backend::alloc::Loc;
use crate::backend::buffer::Label;
use crate::backend::emit::Encode;
use crate::backend::linker::BackendHelper;
use crate::backend::x64::inst::Cc;
use crate::backend::x64::registers::X64;
use crate::ir::{Barrier, Block, BlockData, Edge, Exit, Op, Region, Terminator, Throw, Value};
use crate::target::{Arch, Reg};

/// The edges of a branch that have arguments, each with the label of the block that passes them.
type Passers<'a> = SmallVec<[(Label, &'a Edge); 2]>;

fn label(block: Block) -> Label {
    Label(block.as_u32())
}

impl<'a> Walk<'_, 'a> {
    pub fn emit_blocks(&mut self) -> Option<()> {
        let function = self.function;
        for (position, &block) in function.layout.iter().enumerate() {
            let data = &function.blocks[block];
            let next = function.layout.get(position + 1).copied();
            let next_region = next.map(|next| function.blocks[next].region);
            let ends_region = next_region != Some(data.region);

            let start = self.open_block(label(block), data.region);
            self.instructions(&data.insts)?;
            let has_throwers = ends_region && !self.throwers.is_empty();
            let next = next.filter(|_| !has_throwers).map(label);
            self.exit(data, start, next, ends_region)?;
            if has_throwers {
                self.emit_throwers(data.region)?;
            }
        }
        self.code.trace.renumber_successors(&self.positions);
        Some(())
    }

    /// Gives the offset at which the block starts.
    fn open_block(&mut self, label: Label, region: Option<Region>) -> u32 {
        let index = label.0 as usize;
        if self.positions.len() <= index {
            self.positions.resize(index + 1, 0);
        }
        self.positions[index] = self.code.block_code.len() as u32;
        let funclet = self.function.funclet_around(region);
        self.code.open_block(label, funclet)
    }

    fn instructions(&mut self, insts: &[Value]) -> Option<()> {
        let mut rest = insts;
        while let Some(&value) = rest.first() {
            rest = &rest[self.instruction(value, rest)?..];
        }
        Some(())
    }

    /// Emits `value`, with which `rest` starts. Gives the number of instructions that it has dealt with.
    #[inline]
    fn instruction(&mut self, value: Value, rest: &[Value]) -> Option<usize> {
        let function = self.function;
        let inst = &function.insts[value];
        let args = &inst.args[..];
        if let Op::Load(access) = inst.op {
            if self.add_in_place(access, rest)? {
                return Some(3);
            }
            return self.load(value, inst, access).map(|()| 1);
        }
        self.begin(inst.il);
        match inst.op {
            Op::Incoming(_) => return Some(self.enter(rest)),
            Op::Call(call) => return Some(1 + self.call(inst, &function.calls[call], &rest[1..])?),
            Op::Store(access, Barrier::None) => {
                let to = self.memory(access.place, args.get(1))?;
                self.store(args[0], access.ty, to, inst.il)?
            }
            Op::Store(access, barrier) => self.store_with_barrier(inst, access, barrier)?,
            Op::NullCheck => self.null_check(args[0], inst.il)?,
            Op::Copy { to, from, size, gc } => {
                let to = self.memory(to, args.first())?;
                let from = self.memory(from, args.last())?;
                self.copy(to, from, size, gc)?
            }
            Op::Zero { to, size } => self.zero(to, size, args)?,
            // Folding leaves these behind, as when a store looks through an extension.
            Op::Unary(_) | Op::Compare(_) if self.plan(value).uses == 0 => {
                args.iter().for_each(|&arg| _ = self.consume(arg))
            }
            Op::Unary(op) if inst.ty.is_int() => self.unary(value, op, args[0])?,
            Op::Binary(op) if inst.ty.is_int() => self.binary(value, op, [args[0], args[1]])?,
            Op::Compare(cond) => {
                let cc = self.compare(cond, args)?;
                self.set(value, cc)?
            }
            Op::ThrowIf(cond, throw) => {
                let cc = self.compare(cond, args)?;
                self.throw_if(cc, throw, inst.il)
            }
            _ => return None,
        }
        Some(1)
    }

    /// The checks of one kind in a run of one region's blocks share the block that throws.
    fn throw_if(&mut self, cc: Cc, throw: Throw, il: u32) {
        let known = self.throwers.iter().position(|it| it.throw == throw);
        let index = known.unwrap_or_else(|| {
            let label = self.code.buffer.new_label();
            self.throwers.push(Thrower { throw, label, il });
            self.throwers.len() - 1
        });
        let thrower = &mut self.throwers[index];
        thrower.il = thrower.il.min(il);
        self.code.branch(cc, thrower.label);
    }

    fn emit_throwers(&mut self, region: Option<Region>) -> Option<()> {
        while let Some(Thrower { throw, label, il }) = self.throwers.pop() {
            let start = self.open_block(label, region);
            self.mark(il);
            self.call_known(self.code.linker.helper(BackendHelper::Throw(throw)), il)?;
            self.code.safepoint();
            self.end_instruction();
            self.code.note_safepoints();
            X64::trap(self.code);
            self.code.close_block(start, region, std::iter::empty());
        }
        Some(())
    }

    /// Ends the block that began at `start`. `next` is the label that follows all that this emits.
    fn exit(
        &mut self,
        data: &'a BlockData,
        start: u32,
        next: Option<Label>,
        ends_region: bool,
    ) -> Option<()> {
        let end = &data.end;
        self.begin(end.il);
        match end.exit {
            Exit::Jump => self.jump(&end.edges[0], next)?,
            Exit::Branch(cond) => {
                let cc = self.compare(cond, &end.args)?;
                return self.branch(cc, data, start, next);
            }
            Exit::Switch => self.switch(end)?,
            Exit::Return => self.return_values(&end.args)?,
            Exit::Unreachable => X64::trap(self.code),
            Exit::LeaveCatch(resume) => self.code.leave_catch(label(resume)),
            Exit::CallFinally {
                handler,
                next: resume,
            } => {
                self.code.call_finally(label(handler), label(resume), next);
                self.code.note_safepoints();
            }
            Exit::EndFinally => self.code.leave(None),
            // A filter may share no spill word with the code that threw.
            Exit::EndFilter | Exit::TailCall(_) => return None,
        }
        if ends_region {
            self.code.separate_from_call();
        }
        let successors = end.edges.iter().map(|edge| edge.target.as_u32());
        self.code.close_block(start, data.region, successors);
        Some(())
    }

    /// All arguments are read before any parameter is written, since one may be the other.
    fn jump(&mut self, edge: &Edge, next: Option<Label>) -> Option<()> {
        if !edge.args.is_empty() {
            let inputs = edge.args.iter().map(|&arg| self.input(arg));
            let registers: SmallVec<[Reg; 8]> = inputs.collect::<Option<_>>()?;
            for (&param, reg) in self.function.blocks[edge.target]
                .params
                .iter()
                .zip(registers)
            {
                let ty = self.function.ty(param);
                let to = Loc::Spill(self.plan(param).word);
                self.code.transfer(to, Loc::Reg(reg), ty);
                self.note_written(to, ty);
            }
            self.end_instruction();
        }
        self.code.go_to(label(edge.target), next);
        Some(())
    }

    fn branch(
        &mut self,
        cc: Cc,
        data: &'a BlockData,
        start: u32,
        next: Option<Label>,
    ) -> Option<()> {
        let mut passers = Passers::new();
        let [taken, other] = [0, 1].map(|index| {
            let edge = &data.end.edges[index];
            if edge.args.is_empty() {
                return label(edge.target);
            }
            let passer = self.code.buffer.new_label();
            passers.push((passer, edge));
            passer
        });
        let label_at = |index: usize| passers.get(index).map(|passer| passer.0).or(next);
        self.code.fork(cc, [taken, other], label_at(0));
        let successors = [taken.0, other.0].into_iter();
        self.code.close_block(start, data.region, successors);
        for (index, &(passer, edge)) in passers.iter().enumerate() {
            let start = self.open_block(passer, data.region);
            self.jump(edge, label_at(index + 1))?;
            let successor = std::iter::once(edge.target.index() as u32);
            self.code.close_block(start, data.region, successor);
        }
        Some(())
    }

    fn switch(&mut self, end: &Terminator) -> Option<()> {
        if end.edges.iter().any(|edge| !edge.args.is_empty()) {
            return None;
        }
        let (default, cases) = end.edges.split_last().expect("a default");
        let index = self.input(end.args[0])?;
        let table = self
            .code
            .jump_table(cases.iter().map(|case| label(case.target)));
        self.code
            .switch(index, table, cases.len() as u32, label(default.target));
        self.end_instruction();
        Some(())
    }

    fn return_values(&mut self, values: &[Value]) -> Option<()> {
        let function = self.function;
        let types = values.iter().map(|&value| function.ty(value));
        for (&value, reg) in values.iter().zip(result_registers(Arch::X64, types)) {
            self.input_in(value, reg)?;
        }
        self.code.leave(None);
        self.end_instruction();
        Some(())
    }
}
