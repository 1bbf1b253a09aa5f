//! Calls, write barriers, and the values that arrive in registers.

use smallvec::SmallVec;

use super::walk::Walk;
use crate::abi::{ArgPlace, DISPATCH_CELL, Placement, arrival_register, result_registers};
use crate::backend::alloc::Loc;
use crate::backend::linker::BackendHelper;
use crate::backend::x64::encode::{self as op, Imm, Operand};
use crate::backend::x64::inst::{Base, Mem, Rm, Target};
use crate::backend::x64::registers::{RDI, RSI, RSP};
use crate::ir::{Access, Barrier, Call, Callee, Inst, Op, Value};
use crate::target::{Arch, Reg};
use crate::types::{MemTy, Ty};

type Arrivals = SmallVec<[(Value, Reg); 8]>;

impl Walk<'_, '_> {
    /// Takes the incoming values at the start of `insts`, and gives their number.
    pub(super) fn enter(&mut self, insts: &[Value]) -> usize {
        let mut arrivals = Arrivals::new();
        for &value in insts {
            let Op::Incoming(arrival) = self.function.op(value) else {
                break;
            };
            let contract = self.function.contract();
            arrivals.push((value, arrival_register(Arch::X64, contract, arrival)));
        }
        self.receive(&arrivals);
        arrivals.len()
    }

    /// Also takes the results at the start of `following`, and gives their number.
    pub(super) fn call(&mut self, inst: &Inst, call: &Call, following: &[Value]) -> Option<usize> {
        if call.unmanaged || call.transition.is_some() {
            return None;
        }
        let placement = self.placements.next().expect("each call has been placed");
        if placement.stack_bytes > 0 {
            self.store_arguments(inst, placement)?;
        }
        for (place, &value) in placement.places.iter().zip(&inst.args) {
            if let ArgPlace::Reg(reg) = *place {
                self.input_in(value, reg)?;
            }
        }
        if call.callee == Callee::Operand {
            let target = self.operand(inst.args[inst.args.len() - 1])?;
            self.mark(inst.il);
            self.code.group(op::GROUP_5, 2, target, Imm::NONE);
        } else {
            self.call_known(call.callee, inst.il)?;
        }
        self.code.safepoint();
        self.end_instruction();

        let mut arrivals = Arrivals::new();
        for &value in following {
            let Op::Result(index) = self.function.op(value) else {
                break;
            };
            let mut registers = result_registers(Arch::X64, call.results.iter().copied());
            arrivals.push((value, registers.nth(index.into())?));
        }
        self.receive(&arrivals);
        Some(arrivals.len())
    }

    fn store_arguments(&mut self, inst: &Inst, placement: &Placement) -> Option<()> {
        if placement.stacks_references(self.function, &inst.args) {
            self.code.hold_collector();
        }
        for copied in &placement.copies {
            let offset = self.code.frame.slot(copied.slot) + copied.slot_offset as i32;
            let from = self.code.in_frame(offset);
            let to = Operand::at(RSP, copied.offset as i32);
            self.copy(to.into(), from.into(), copied.size, false)?;
        }
        for (value, offset) in placement.stacked(&inst.args) {
            let ty = MemTy::of(self.function.ty(value));
            let to = Operand::at(RSP, offset as i32);
            self.store(value, ty, to.into(), inst.il)?;
        }
        Some(())
    }

    /// Any callee but an operand.
    pub(super) fn call_known(&mut self, callee: Callee, il: u32) -> Option<()> {
        let target = match callee {
            Callee::Direct(code) => Target::Direct(code),
            Callee::Cell(cell) if self.code.linker.is_near(cell) => {
                Target::Indirect(Rm::Mem(Mem::new(Base::Near(cell), 0)))
            }
            Callee::Cell(cell) => {
                let reg = self.scratch(Ty::I64)?;
                self.code.constant(reg, cell as i64);
                Target::Cell(reg)
            }
            Callee::Stub => Target::Cell(DISPATCH_CELL),
            Callee::Operand => panic!("a call without its target"),
        };
        self.mark(il);
        self.code.transfer_control(target, false);
        Some(())
    }

    pub(super) fn store_with_barrier(
        &mut self,
        inst: &Inst,
        access: Access,
        barrier: Barrier,
    ) -> Option<()> {
        let &[value, address] = &inst.args[..] else {
            return None;
        };
        self.input_in(value, RSI)?;
        self.input_in(address, RDI)?;
        if access.place.offset != 0 {
            let field = Operand::at(RDI, access.place.offset);
            self.code.op(op::LEA.wide(true), RDI, field);
            self.end_instruction();
            self.note_written(Loc::Reg(RDI), Ty::Byref);
            self.note_read(Loc::Reg(RDI), Ty::Byref);
            self.note_read(Loc::Reg(RSI), self.function.ty(value));
        }
        let helper = BackendHelper::WriteBarrier(barrier);
        self.call_known(self.code.linker.helper(helper), inst.il)?;
        self.code.returned();
        self.end_instruction();
        Some(())
    }
}
