//! Putting an instruction together: each method adds one operand to the pending ones and returns
//! its position, and [`Lowerer::emit`] closes the instruction.

use cranelift_entity::EntityRef;

use super::lowerer::{Lowerer, Select};
use crate::backend::action::Action;
use crate::backend::lir::{Arg, Constraint, InstData, Operand, RegSet, Role, VReg, VRegData};
use crate::ir::{Machine, Op, Value};
use crate::target::Reg;
use crate::types::Ty;

/// An IR value, or a virtual register of the lowering's own.
pub trait Source: Copy {
    fn vreg<I: Select>(self, lowerer: &mut Lowerer<I>) -> VReg;

    /// A source whose register has the same bits, whatever its type.
    fn in_register<I: Select>(self, _: &Lowerer<I>) -> Self {
        self
    }
}

impl Source for Value {
    fn vreg<I: Select>(self, lowerer: &mut Lowerer<I>) -> VReg {
        lowerer.vreg(self)
    }

    fn in_register<I: Select>(self, lowerer: &Lowerer<I>) -> Value {
        match lowerer.repeatable(self) {
            Some((Op::Machine(Machine::REINTERPRET), &[bits])) => bits,
            _ => self,
        }
    }
}

impl Source for VReg {
    fn vreg<I: Select>(self, _: &mut Lowerer<I>) -> VReg {
        self
    }
}

impl<I: Select> Lowerer<'_, I> {
    pub fn temporary(&mut self, ty: Ty) -> VReg {
        if !ty.is_int() {
            self.demands.widest_vector = self.demands.widest_vector.max(ty.size());
        }
        self.body.vregs.push(VRegData { ty, global: false })
    }

    /// The register of a value, which from now on will be computed. A floating value is made
    /// afresh, here.
    pub fn vreg(&mut self, value: Value) -> VReg {
        let inst = &self.function.insts[value];
        if inst.op.is_floating() {
            return self.compute(inst.ty, |lowerer, vreg| {
                I::materialise(lowerer, value, vreg)
            });
        }
        let vreg = self.vregs[value.index()].unwrap_or_else(|| self.temporary(inst.ty));
        self.vregs[value.index()] = Some(vreg);
        if self.facts.home(value) != self.current.index() {
            self.body.vregs[vreg].global = true;
        }
        vreg
    }

    /// A new register, defined by instructions that go before the one that is being put together.
    pub fn compute(&mut self, ty: Ty, define: impl FnOnce(&mut Self, VReg)) -> VReg {
        let vreg = self.temporary(ty);
        let pending = std::mem::take(&mut self.pending);
        define(self, vreg);
        self.pending = pending;
        vreg
    }

    pub fn operand(&mut self, source: impl Source, role: Role, constraint: Constraint) -> Arg {
        let vreg = source.vreg(self);
        self.pending.push(Operand {
            vreg,
            role,
            constraint,
        });
        Arg(self.pending.len() as u8 - 1)
    }

    pub fn use_reg(&mut self, source: impl Source) -> Arg {
        let source = source.in_register(self);
        self.operand(source, Role::Use, Constraint::Reg)
    }

    pub fn use_any(&mut self, source: impl Source) -> Arg {
        self.operand(source, Role::Use, Constraint::Any)
    }

    pub fn use_late(&mut self, source: impl Source) -> Arg {
        self.operand(source, Role::LateUse, Constraint::Reg)
    }

    pub fn use_fixed(&mut self, source: impl Source, reg: Reg) -> Arg {
        self.operand(source, Role::Use, Constraint::Fixed(reg))
    }

    pub fn def(&mut self, result: impl Source) -> Arg {
        self.operand(result, Role::Def, Constraint::Reg)
    }

    pub fn def_as(&mut self, result: impl Source, constraint: Constraint) -> Arg {
        self.operand(result, Role::Def, constraint)
    }

    pub fn def_fixed(&mut self, result: impl Source, reg: Reg) -> Arg {
        self.operand(result, Role::Def, Constraint::Fixed(reg))
    }

    pub fn def_early(&mut self, result: impl Source) -> Arg {
        self.operand(result, Role::EarlyDef, Constraint::Reg)
    }

    /// Uses `input`, and defines `result` in the same register.
    pub fn modify(&mut self, result: impl Source, input: impl Source) -> Arg {
        let input = self.operand(input, Role::Use, Constraint::Reg);
        self.def_as(result, Constraint::Reuse(input))
    }

    /// A register that only this instruction uses.
    pub fn scratch(&mut self, ty: Ty) -> Arg {
        let vreg = self.body.vregs.push(VRegData { ty, global: false });
        self.def_early(vreg)
    }

    pub fn copy(&mut self, to: impl Source, from: impl Source) {
        let from = self.use_any(from);
        self.copy_from(to, from);
    }

    /// Closes a copy whose source is the only pending operand.
    pub fn copy_from(&mut self, to: impl Source, from: Arg) {
        self.def_as(to, Constraint::Near(from));
        self.push(Action::Copy, RegSet::EMPTY);
    }

    pub fn emit(&mut self, inst: I::Inst) {
        self.push(Action::Machine(inst), RegSet::EMPTY);
    }

    pub fn emit_clobbering(&mut self, inst: I::Inst, clobbers: RegSet) {
        self.push(Action::Machine(inst), clobbers);
    }

    pub(super) fn push(&mut self, action: Action<I>, clobbers: RegSet) {
        let start = self.body.operands.len() as u32;
        for &operand in &self.pending {
            self.body.operands.push(operand);
        }
        self.pending.clear();
        self.body.insts.push(InstData {
            operands: start..self.body.operands.len() as u32,
            clobbers,
            presets: std::mem::take(&mut self.pending_presets),
            il: self.il,
        });
        self.actions.push(action);
    }
}
