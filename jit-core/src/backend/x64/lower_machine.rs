//! The instructions that the importer has chosen from its table.

use super::encode::{Field, Imm, Opcode};
use super::inst::{Base, Cc, Inst, Mem, Rm};
use super::registers::{RAX, RDX, X64};
use crate::backend::lir::RegSet;
use crate::backend::lower::Lowerer;
use crate::ir::{Form, Machine, Op, Value};
use crate::types::MemTy;

fn opcode(machine: Machine) -> Opcode {
    let [byte, map, prefix, _] = machine.code.to_le_bytes();
    let has = |flag: u32| machine.code & flag != 0;
    let code = Opcode::new(prefix, map, byte)
        .wide(has(Machine::WIDE))
        .long(has(Machine::LONG));
    // The one legacy instruction with a byte operand is crc32.
    if has(Machine::LEGACY) {
        code.byte_rm(byte == 0xF0)
    } else {
        code.vex(true).evex(has(Machine::EVEX))
    }
}

impl Lowerer<'_, X64> {
    fn vector_data(&mut self, value: Value) -> Option<Rm> {
        match self.function.op(value) {
            Op::Const(bits) if bits != 0 && bits != -1 => {
                Some(self.pattern(bits, self.ty(value).size()))
            }
            Op::VectorConstant(index) => {
                let offset = self.data.constant(
                    &self.function.vector_constants[index as usize]
                        [..self.ty(value).size() as usize],
                );
                Some(Rm::Mem(Mem::new(Base::Data, offset as i32)))
            }
            _ => None,
        }
    }

    pub(super) fn vector_constant(&mut self, value: Value) {
        let from = self.vector_data(value).expect("a constant");
        let result = self.def(value);
        self.op(
            Opcode::load(MemTy::of(self.ty(value)), self.target.avx),
            result,
            from,
        );
    }

    /// Whether using the value from memory saves an instruction.
    fn is_near_memory(&self, value: Value) -> bool {
        self.is_in_memory(value) || matches!(self.sole(value), Some((Op::VectorConstant(_), _)))
    }

    /// The operand that may be in memory. An instruction would read past the end of a scalar that
    /// stands for a vector.
    fn last_operand(&mut self, machine: Machine, value: Value) -> Rm {
        let has = |flag: u32| machine.code & flag != 0;
        if has(Machine::REGISTERS_ONLY) || !(self.ty(value).is_vector() || has(Machine::READS_LANE))
        {
            return Rm::Arg(self.use_reg(value));
        }
        // A constant that was moved out of a loop stays in its register.
        let is_here = self.function.op(value).is_floating() || self.sole(value).is_some();
        is_here
            .then(|| self.vector_data(value))
            .flatten()
            .unwrap_or_else(|| self.rm(value))
    }

    /// Sets the flags for a value that is a [`Form::Test`], and gives the condition under which
    /// that is 1.
    pub(super) fn machine_test(&mut self, value: Value) -> Option<Cc> {
        let inst = &self.function.insts[value];
        let Op::Machine(
            machine @ Machine {
                form: Form::Test(cc),
                ..
            },
        ) = inst.op
        else {
            return None;
        };
        let reg = self.use_reg(inst.args[0]);
        let rm = self.last_operand(machine, inst.args[1]);
        self.op(opcode(machine), reg, rm);
        Some(Cc(cc))
    }

    pub(super) fn lower_machine(&mut self, value: Value, machine: Machine, args: &[Value]) {
        let code = opcode(machine);
        let imm = machine.imm.map_or(Imm::NONE, |imm| Imm::byte(imm.into()));
        let (field, extra, rm) = match (machine.form, args) {
            (Form::Test(_), _) => {
                let cc = self.machine_test(value).expect("a test");
                let result = self.vreg(value);
                return self.set(cc, result);
            }
            (Form::Divide { signed }, &[low, high, divisor]) => {
                self.use_fixed(low, RAX);
                self.use_fixed(high, RDX);
                let rm = Rm::Arg(self.use_late(divisor));
                self.def_fixed(value, RAX);
                let code = super::encode::GROUP_3.wide(self.is_wide(value));
                let field = Field::Extension(6 + u8::from(signed));
                return self.emit_clobbering(
                    Inst::Op {
                        code,
                        field,
                        extra: None,
                        rm,
                        imm,
                    },
                    RegSet::of(&[RAX, RDX]),
                );
            }
            (Form::Plain, &[x, y, mask]) => {
                let extra = self.use_reg(x);
                let rm = self.last_operand(machine, y);
                let mask = self.use_reg(mask);
                let result = self.def(value);
                return self.emit(Inst::Blend {
                    code,
                    result,
                    extra,
                    rm,
                    mask,
                });
            }
            (Form::Plain, &[x, y])
                if machine.code & Machine::COMMUTES != 0 && self.is_near_memory(x) =>
            {
                let extra = Some(self.use_reg(y));
                let rm = self.last_operand(machine, x);
                (Field::Reg(self.def(value)), extra, rm)
            }
            (Form::Plain, [first @ .., last]) => {
                let extra = first.first().map(|&x| self.use_reg(x));
                let rm = self.last_operand(machine, *last);
                (Field::Reg(self.def(value)), extra, rm)
            }
            (Form::Accumulate, [sum, middle @ .., last]) => {
                let result = self.modify(value, *sum);
                let extra = middle.first().map(|&x| self.use_reg(x));
                (Field::Reg(result), extra, self.last_operand(machine, *last))
            }
            (Form::Outward, &[x]) => (Field::Reg(self.use_reg(x)), None, Rm::Arg(self.def(value))),
            (Form::Extended(extension), &[x]) => {
                let rm = Rm::Arg(self.use_reg(x));
                (Field::Extension(extension), Some(self.def(value)), rm)
            }
            _ => panic!("{machine:x?} with {} operands", args.len()),
        };
        self.emit(Inst::Op {
            code,
            field,
            extra,
            rm,
            imm,
        });
    }
}
