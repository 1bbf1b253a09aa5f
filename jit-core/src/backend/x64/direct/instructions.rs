//! Moves, integer arithmetic and comparisons.

use super::plan::Home;
use super::walk::Walk;
use crate::backend::x64::emit::Place;
use crate::backend::x64::encode::{self as op, Alu, Imm, Opcode, Operand};
use crate::backend::x64::inst::Cc;
use crate::backend::x64::opcodes::{alu, extension, integer_cc, shift, stored_immediate};
use crate::ir::{self, Access, Barrier, Binary, Cond, Inst, Op, Unary, Value};
use crate::types::{MemTy, Ty};

impl Walk<'_, '_> {
    /// For a load that starts `place += constant`: emits all three instructions as one, which is how
    /// a profile's counters lose the fewest updates. Says whether it did.
    pub(super) fn add_in_place(&mut self, access: Access, insts: &[Value]) -> Option<bool> {
        let &[load, sum, store, ..] = insts else {
            return Some(false);
        };
        let [loading, adding, storing] = [load, sum, store].map(|it| &self.function.insts[it]);
        let (Op::Binary(Binary::Add), Op::Store(written, Barrier::None)) = (adding.op, storing.op)
        else {
            return Some(false);
        };
        let is_plain = |it: Access| !it.faults && !it.volatile && it.ty == access.ty;
        let is_update = matches!(access.ty, MemTy::I32 | MemTy::I64)
            && is_plain(access)
            && is_plain(written)
            && written.place == access.place
            && adding.args[0] == load
            && storing.args[0] == sum
            && storing.args.get(1) == loading.args.first()
            && self.plan(load).uses == 1
            && self.plan(sum).uses == 1;
        let Some(amount) = self.immediate(adding.args[1]).filter(|_| is_update) else {
            return Some(false);
        };
        self.begin(loading.il);
        for &address in &loading.args {
            self.consume(address);
        }
        let place = self.memory(access.place, storing.args.get(1))?;
        self.code.alu_imm(Alu::Add, access.ty.size(), place, amount);
        self.end_instruction();
        Some(true)
    }

    pub(super) fn load(&mut self, value: Value, inst: &Inst, access: Access) -> Option<()> {
        let plan = self.plan(value);
        if plan.home == Home::Slot {
            if plan.uses > 0 {
                self.put_off(inst.il);
            }
            return Some(());
        }
        self.begin(inst.il);
        let from = self.memory(access.place, inst.args.first())?;
        let result = self.output(value)?;
        self.mark(inst.il);
        let load = Opcode::load(access.ty, self.code.target.avx);
        self.code.op(load, result, from);
        self.define(value, result);
        Some(())
    }

    pub(super) fn store(&mut self, value: Value, ty: MemTy, to: Place, il: u32) -> Option<()> {
        let size = ty.size();
        let constant = self.function.as_const(value);
        if let Some(imm) = constant.and_then(|bits| stored_immediate(bits, size)) {
            self.mark(il);
            self.code.group(op::MOV_IMM.sized(size), 0, to, imm);
        } else {
            let reg = self.input(value)?;
            self.mark(il);
            let store = Opcode::store(ty, self.code.target.avx);
            self.code.op(store, reg, to);
        }
        self.end_instruction();
        Some(())
    }

    /// With `gc`, the bytes hold references, and the collector is kept from running meanwhile.
    pub(super) fn copy(&mut self, to: Place, from: Place, size: u32, gc: bool) -> Option<()> {
        let scratch = [Some(self.scratch(Ty::I64)?), Some(self.scratch(Ty::F64)?)];
        self.code.copy_block(to, from, size, gc, scratch);
        self.end_instruction();
        Some(())
    }

    pub(super) fn zero(&mut self, to: ir::Place, size: u32, args: &[Value]) -> Option<()> {
        let to = self.memory(to, args.first())?;
        let zeros = self.scratch(Ty::F64)?;
        self.code
            .zero_block(to, size, (size >= 16).then_some(zeros));
        self.end_instruction();
        Some(())
    }

    pub(super) fn null_check(&mut self, pointer: Value, il: u32) -> Option<()> {
        let pointer = self.input(pointer)?;
        self.mark(il);
        // Extension 0 is `al`, which needs no prefix. Only the access matters.
        let compare = Alu::Cmp.to_rm().sized(1);
        self.code
            .group(compare, 0, Operand::at(pointer, 0), Imm::NONE);
        self.end_instruction();
        Some(())
    }

    fn immediate(&self, value: Value) -> Option<i32> {
        i32::try_from(self.function.as_const(value)?).ok()
    }

    pub(super) fn unary(&mut self, value: Value, op: Unary, x: Value) -> Option<()> {
        let wide = self.function.ty(value).size() == 8;
        let code = match op {
            Unary::Extend { bits, signed } => extension(bits, signed, wide),
            Unary::Truncate | Unary::Retype => op::MOV.wide(wide),
            Unary::Neg | Unary::Not => {
                let result = self.modified(x, value)?;
                let operation = if op == Unary::Neg { 3 } else { 2 };
                self.code
                    .group(op::GROUP_3.wide(wide), operation, result, Imm::NONE);
                self.define(value, result);
                return Some(());
            }
            _ => return None,
        };
        let input = self.operand(x)?;
        let result = self.output(value)?;
        self.code.op(code, result, input);
        self.define(value, result);
        Some(())
    }

    pub(super) fn binary(&mut self, value: Value, op: Binary, [x, y]: [Value; 2]) -> Option<()> {
        if op.can_throw() {
            return None;
        }
        let size = self.function.ty(value).size();
        let result;
        match (alu(op), self.immediate(y)) {
            (Some(alu), Some(imm)) => {
                result = self.modified(x, value)?;
                self.code.alu_imm(alu, size, result, imm);
            }
            (None, Some(count)) if op.is_shift() => {
                result = self.modified(x, value)?;
                let count = Imm::byte(count & (8 * size as i32 - 1));
                self.code
                    .group(op::SHIFT_IMM.wide(size == 8), shift(op), result, count);
            }
            (alu, _) => {
                let multiply = (op == Binary::Mul).then_some(op::IMUL);
                let code = alu.map(Alu::to_reg).or(multiply)?;
                let other = self.operand(y)?;
                result = self.modified(x, value)?;
                self.code.op(code.wide(size == 8), result, other);
            }
        }
        self.define(value, result);
        Some(())
    }

    /// Sets the flags, and gives the condition to test them for.
    pub(super) fn compare(&mut self, cond: Cond, operands: &[Value]) -> Option<Cc> {
        let [x, y] = [operands[0], operands[1]];
        let ty = self.function.ty(x);
        if !ty.is_int() {
            return None;
        }
        let size = ty.size();
        if let Some(imm) = self.immediate(y) {
            match self.operand(x)? {
                Place::Plain(Operand::Reg(reg)) if imm == 0 => {
                    self.code.op(op::TEST.sized(size), reg, reg)
                }
                place => self.code.alu_imm(Alu::Cmp, size, place, imm),
            }
        } else {
            let reg = self.input(x)?;
            let other = self.operand(y)?;
            self.code.op(Alu::Cmp.to_reg().sized(size), reg, other);
        }
        self.end_instruction();
        Some(integer_cc(cond, false))
    }

    /// Makes 0 or 1 of the flags.
    pub(super) fn set(&mut self, value: Value, cc: Cc) -> Option<()> {
        let result = self.output(value)?;
        self.code.group(op::setcc(cc.0), 0, result, Imm::NONE);
        self.code.op(op::MOVZX_8, result, result);
        self.define(value, result);
        Some(())
    }
}
