//! The instructions that the importer has chosen from its table.

use super::encode::{self as op, Field, Imm, Opcode};
use super::inst::{Base, Cc, Inst, MASK, Mem, Rm};
use super::registers::{RAX, RDX, X64};
use crate::backend::lir::{Arg, RegSet};
use crate::backend::lower::Lowerer;
use crate::ir::{Form, Machine, Masking, Meaning, Op, Value, origin};
use crate::types::{MemTy, Ty};

/// The packed fused multiplications, in the form that overwrites a factor.
const FUSED_213: [u8; 6] = [0xA6, 0xA7, 0xA8, 0xAA, 0xAC, 0xAE];
/// What turns that into the form that overwrites the addend.
const TO_231: u32 = 0x10;

fn opcode(machine: Machine) -> Opcode {
    let [prefix, map, byte] = machine.opcode();
    let code = Opcode::new(prefix, map, byte).wide(machine.has(Machine::WIDE));
    match machine.imm {
        // The one legacy instruction with a byte operand is crc32.
        _ if machine.has(Machine::LEGACY) => code.byte_rm(byte == 0xF0),
        Some(mode) if machine.has(Machine::ROUNDS) => code.rounding(mode),
        _ => code
            .vex(true)
            .evex(machine.has(Machine::EVEX))
            .on_bytes(length(machine)),
    }
}

fn length(machine: Machine) -> u32 {
    match (machine.has(Machine::LONGEST), machine.has(Machine::LONG)) {
        (true, _) => 64,
        (_, true) => 32,
        _ => 16,
    }
}

fn immediate(machine: Machine) -> Imm {
    let imm = machine.imm.filter(|_| !machine.has(Machine::ROUNDS));
    imm.map_or(Imm::NONE, |imm| Imm::byte(imm.into()))
}

impl Lowerer<'_, X64> {
    fn vector_data(&mut self, value: Value) -> Option<Rm> {
        if let Some(0 | -1) = self.constant(value) {
            return None;
        }
        let bytes = self.function.constant_bytes(value)?;
        let offset = self.data.constant(&bytes[..self.ty(value).size() as usize]);
        Some(Rm::Mem(Mem::new(Base::Data, offset as i32)))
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
        let inserts_whole = matches!(machine.meaning, Meaning::Insert { size, .. } if self.ty(value).size() == size.into());
        if inserts_whole && machine.imm.is_some() && self.is_in_memory(value) {
            return self.absorbed(value);
        }
        let fills_operand = self.ty(value).is_vector() || machine.has(Machine::READS_LANE);
        if machine.has(Machine::REGISTERS_ONLY) || !fills_operand {
            return Rm::Arg(self.use_reg(value));
        }
        // A constant that was moved out of a loop stays in its register.
        let is_here = self.function.op(value).is_floating() || self.sole(value).is_some();
        is_here
            .then(|| self.vector_data(value))
            .flatten()
            .unwrap_or_else(|| self.rm(value))
    }

    /// The operands of an instruction that has one or two, in the assembler's order.
    fn inputs(&mut self, machine: Machine, args: &[Value]) -> (Option<Arg>, Rm) {
        let (first, last) = match *args {
            [x, y] if machine.has(Machine::COMMUTES) && self.is_near_memory(x) => (Some(y), x),
            [x, y] => (Some(x), y),
            _ => (None, args[0]),
        };
        (
            first.map(|first| self.use_reg(first)),
            self.last_operand(machine, last),
        )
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
        if machine.meaning == Meaning::Splat(4) && self.splat_from_lane(value, args[0]) {
            return;
        }
        let code = opcode(machine);
        let (field, extra, rm) = match (machine.form, args) {
            (Form::Test(_), _) => {
                let cc = self.machine_test(value).expect("a test");
                let result = self.vreg(value);
                return self.set(cc, result);
            }
            (Form::Divide { signed }, &[low, high, divisor]) => {
                return self.wide_division(value, signed, [low, high, divisor]);
            }
            (Form::MaskToLanes(_) | Form::MaskToBits, _) => {
                return self.through_mask(value, machine, args);
            }
            (Form::Masked(masking, lane), _) => {
                return self.masked(value, machine, masking, lane, args);
            }
            (Form::Gather { shift }, _) => return self.gather(value, code, shift, args),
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
            (Form::Plain, _) => {
                let (extra, rm) = self.inputs(machine, args);
                (Field::Reg(self.def(value)), extra, rm)
            }
            (Form::Accumulate, &[x, y, addend])
                if self.should_overwrite_addend(machine, x, addend) =>
            {
                let code = (machine.code + TO_231) | Machine::COMMUTES;
                return self.lower_machine(value, Machine { code, ..machine }, &[addend, x, y]);
            }
            (Form::Accumulate, [sum, rest @ ..]) => {
                let result = self.modify(value, *sum);
                let (extra, rm) = self.inputs(machine, rest);
                (Field::Reg(result), extra, rm)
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
            imm: immediate(machine),
        });
    }

    /// A running sum stays in its register, and a factor that is needed again is not copied.
    fn should_overwrite_addend(&self, machine: Machine, factor: Value, addend: Value) -> bool {
        let [_, map, byte] = machine.opcode();
        let is_spent = self.sole(addend).is_some() && !self.is_near_memory(addend);
        let is_carried = self.function.op(addend) == Op::Param;
        map == 2
            && FUSED_213.contains(&byte)
            && (is_spent || is_carried || self.sole(factor).is_none())
    }

    /// Repeats a lane of a vector without taking it out first. Says whether `x` is such a lane.
    fn splat_from_lane(&mut self, value: Value, x: Value) -> bool {
        let (vector, offset) = origin(self.function, x, 0, 4);
        let is_lane = self.ty(value) == Ty::V128 && offset % 4 == 0 && (4..16).contains(&offset);
        if !is_lane || self.ty(vector).is_int() || self.repeatable(vector).is_none() {
            return false;
        }
        let rm = Rm::Arg(self.use_reg(vector));
        let field = Field::Reg(self.def(value));
        let imm = Imm::byte(0b01_01_01_01 * offset as i32 / 4);
        self.emit(Inst::Op {
            code: op::PSHUFD,
            field,
            extra: None,
            rm,
            imm,
        });
        true
    }

    fn wide_division(&mut self, value: Value, signed: bool, [low, high, divisor]: [Value; 3]) {
        self.use_fixed(low, RAX);
        self.use_fixed(high, RDX);
        let rm = Rm::Arg(self.use_late(divisor));
        self.def_fixed(value, RAX);
        let inst = Inst::Op {
            code: op::GROUP_3.wide(self.is_wide(value)),
            field: Field::Extension(6 + u8::from(signed)),
            extra: None,
            rm,
            imm: Imm::NONE,
        };
        self.emit_clobbering(inst, RegSet::of(&[RAX, RDX]));
    }

    /// The comparison whose result is the vector, if its mask has the top bits of lanes of this size.
    fn mask_source(&self, vector: Value, lane: u8) -> Option<Machine> {
        match self.repeatable(vector)? {
            (Op::Machine(machine), _) if machine.form == Form::MaskToLanes(lane) => Some(machine),
            _ => None,
        }
    }

    /// Sets the mask register to the top bits of the vector's lanes.
    fn set_mask(&mut self, vector: Value, lane: u8) {
        let function = self.function;
        let (code, extra, rm, imm) = match self.mask_source(vector, lane) {
            Some(machine) => {
                // If the comparison is repeated, so would be a load that it had absorbed.
                let shared = if self.sole(vector).is_some() {
                    0
                } else {
                    Machine::REGISTERS_ONLY
                };
                let machine = Machine {
                    code: machine.code | shared,
                    ..machine
                };
                let (extra, rm) = self.inputs(machine, &function.insts[vector].args);
                (opcode(machine), extra, rm, immediate(machine))
            }
            None => {
                let code = op::lanes_to_mask(lane).on_bytes(self.ty(vector).size());
                (code, None, Rm::Arg(self.use_reg(vector)), Imm::NONE)
            }
        };
        self.emit(Inst::Op {
            code,
            field: MASK,
            extra,
            rm,
            imm,
        });
    }

    fn through_mask(&mut self, value: Value, machine: Machine, args: &[Value]) {
        if let Meaning::TopBits(lane) = machine.meaning {
            self.set_mask(args[0], lane);
        } else {
            let (extra, rm) = self.inputs(machine, args);
            self.emit(Inst::Op {
                code: opcode(machine),
                field: MASK,
                extra,
                rm,
                imm: immediate(machine),
            });
        }
        let code = match machine.form {
            Form::MaskToLanes(lane) => op::mask_to_lanes(lane).on_bytes(self.ty(value).size()),
            _ => op::KMOVQ,
        };
        let result = self.def(value);
        self.op(code, result, Rm::Mask);
    }

    fn masked(
        &mut self,
        value: Value,
        machine: Machine,
        masking: Masking,
        lane: u8,
        args: &[Value],
    ) {
        let mask = args[if masking == Masking::Blend { 2 } else { 1 }];
        let (code, mask) = if machine.has(Machine::EVEX) {
            self.set_mask(mask, lane);
            (opcode(machine).masked(), None)
        } else {
            (opcode(machine), Some(self.use_reg(mask)))
        };
        let (field, extra, rm) = match (masking, args) {
            (Masking::Blend, _) => {
                let (extra, rm) = self.inputs(machine, &args[..2]);
                (self.def(value), extra, rm)
            }
            (Masking::Inward, &[others, _, x]) => {
                (self.modify(value, others), None, Rm::Arg(self.use_reg(x)))
            }
            (Masking::Outward, &[others, _, x]) => {
                (self.use_reg(x), None, Rm::Arg(self.modify(value, others)))
            }
            (Masking::Load | Masking::Store, &[address, _, ref rest @ ..]) => {
                let at = Rm::Mem(Mem::new(Base::Reg(self.use_reg(address)), 0));
                let reg = match *rest {
                    [x] if masking == Masking::Store => self.use_reg(x),
                    [others] => self.modify(value, others),
                    _ => self.def(value),
                };
                (reg, mask, at)
            }
            _ => panic!("{machine:x?} with {} operands", args.len()),
        };
        self.emit(Inst::Op {
            code,
            field: Field::Reg(field),
            extra,
            rm,
            imm: Imm::NONE,
        });
    }

    /// The instruction destroys its mask, and its three vector registers must differ.
    fn gather(&mut self, value: Value, code: Opcode, shift: u8, args: &[Value]) {
        let [others, base, indices, mask] = std::array::from_fn(|index| self.use_reg(args[index]));
        let ty = self.ty(value);
        let at = Mem {
            base: Base::Reg(base),
            index: Some((indices, shift)),
            offset: 0,
        };
        let copies = [(self.def_early(value), others), (self.scratch(ty), mask)];
        self.emit(Inst::Gather {
            code,
            ty,
            at,
            copies,
        });
    }
}
