//! Instruction selection: the operands and the dispatch that all kinds of instruction share.

use super::encode::{self as op, Alu, Field, Imm, Opcode};
use super::inst::{Base, Inst, Mem, Rm};
use super::registers::X64;
use crate::backend::lir::{Arg, StackArea, VReg};
use crate::backend::lower::Lowerer;
use crate::backend::lower::patterns::{Address, Index, Pointer, Widening};
use crate::ir::{self, Barrier, Fence, Op, Place, Value};
use crate::types::Ty;

impl Lowerer<'_, X64> {
    pub(super) fn op(&mut self, code: Opcode, reg: Arg, rm: Rm) {
        self.emit(Inst::Op {
            code,
            field: Field::Reg(reg),
            extra: None,
            rm,
            imm: Imm::NONE,
        });
    }

    pub(super) fn group(&mut self, code: Opcode, extension: u8, rm: Rm, imm: Imm) {
        self.emit(Inst::Op {
            code,
            field: Field::Extension(extension),
            extra: None,
            rm,
            imm,
        });
    }

    pub(super) fn imm(&self, value: Value) -> Option<i32> {
        self.constant(value)
            .and_then(|constant| i32::try_from(constant).ok())
    }

    pub(super) fn index(&mut self, index: Index) -> (Arg, u8) {
        let value = match self.widened(index.value) {
            (narrow, Widening::None) => narrow,
            _ => index.value,
        };
        (self.use_reg(value), index.shift)
    }

    pub(super) fn mem(&mut self, address: Address) -> Mem {
        let base = match address.base {
            Pointer::Slot(slot) => Base::Slot(slot),
            Pointer::Value(value) => match self.function.op(value) {
                Op::Address(at) if address.index.is_none() && self.linker.is_near(at) => {
                    Base::Near(at)
                }
                _ => Base::Reg(self.use_reg(value)),
            },
        };
        Mem {
            base,
            index: address.index.map(|index| self.index(index)),
            offset: address.offset,
        }
    }

    fn place(&mut self, place: Place, operand: Option<&Value>) -> Mem {
        let address = self.address(place, operand.copied());
        self.mem(address)
    }

    pub(super) fn absorbed(&mut self, load: Value) -> Rm {
        let address = self.absorb_load(load);
        Rm::Mem(self.mem(address))
    }

    pub(super) fn is_in_memory(&self, value: Value) -> bool {
        self.movable_load(value)
            .is_some_and(|access| !access.ty.is_small())
    }

    /// A value as a register or memory operand of its own size.
    pub(super) fn rm(&mut self, value: Value) -> Rm {
        if self.is_in_memory(value) {
            self.absorbed(value)
        } else {
            Rm::Arg(self.use_any(value))
        }
    }

    /// An operand of which only the low `size` bytes will be read.
    pub(super) fn low_part(&mut self, value: Value, size: u32) -> Rm {
        match self.movable_load(value) {
            Some(access)
                if access.ty.size() == size || access.ty.size() > size && !access.volatile =>
            {
                self.absorbed(value)
            }
            _ => Rm::Arg(self.use_any(value)),
        }
    }

    pub(super) fn materialise(&mut self, value: Value, vreg: VReg) {
        let ty = self.ty(value);
        let at = match self.function.op(value) {
            Op::Const(bits) if !ty.is_int() => return self.materialise_float(bits, ty, vreg),
            Op::Const(bits) => {
                return self.load_constant(
                    vreg,
                    if ty == Ty::I32 {
                        i64::from(bits as u32)
                    } else {
                        bits
                    },
                );
            }
            Op::Address(at) if at > u64::from(u32::MAX) && self.linker.is_near(at) => {
                Mem::new(Base::Near(at), 0)
            }
            Op::Address(at) => return self.load_constant(vreg, at as i64),
            Op::SlotAddress(slot, offset) => Mem::new(Base::Slot(self.mention(slot)), offset),
            op => panic!("{op:?} is not floating"),
        };
        let result = self.def(vreg);
        self.op(op::LEA.wide(true), result, Rm::Mem(at));
    }

    pub(super) fn load_constant(&mut self, vreg: VReg, value: i64) {
        let result = self.def(vreg);
        self.emit(Inst::Constant { result, value });
    }

    pub(super) fn lower(&mut self, value: Value) {
        let function = self.function;
        let ir::Inst { op, ty, .. } = &function.insts[value];
        let args = &function.insts[value].args[..];
        match *op {
            Op::Load(access) => {
                let from = self.place(access.place, args.first());
                let result = self.def(value);
                self.op(
                    Opcode::load(access.ty, self.target.avx),
                    result,
                    Rm::Mem(from),
                );
            }
            Op::Store(access, Barrier::None) => {
                if !self.read_modify_write(access, args) {
                    let to = self.place(access.place, args.get(1));
                    self.store(args[0], access.ty, to);
                }
            }
            Op::Store(access, barrier) => self.store_with_barrier(access, barrier, args),
            Op::Binary(op) if ty.is_int() => self.binary(value, op, args[0], args[1]),
            Op::Unary(op) if ty.is_int() && self.ty(args[0]).is_int() => {
                self.unary(value, op, args[0])
            }
            Op::Binary(_) | Op::Unary(_) | Op::MulAdd => self.lower_float(value),
            Op::Compare(cond) => {
                let (cond, x, y) = self.comparison(cond, args[0], args[1]);
                let cc = self.compare(cond, x, y);
                let result = self.vreg(value);
                self.set(cc, result);
            }
            Op::Machine(machine) => self.lower_machine(value, machine, args),
            Op::VectorConstant(_) => self.vector_constant(value),
            Op::Select(cond) => self.select(value, cond, args),
            Op::Copy { to, from, size, gc } => {
                let to_mem = self.place(to, args.first());
                let from = self.place(from, args.last());
                self.copy_block(to_mem, from, size, gc);
            }
            Op::Zero { to, size } => {
                let to = self.place(to, args.first());
                self.zero_block(to, size);
            }
            Op::Atomic(atomic, access) => self.atomic(value, atomic, access, args),
            Op::Fence(Fence::Full) => self.emit(Inst::Fence),
            Op::Fence(_) => {}
            Op::NullCheck => {
                let pointer = self.use_reg(args[0]);
                // Extension 0 is `al`, which needs no prefix. Only the access matters.
                self.group(
                    Alu::Cmp.to_rm().sized(1),
                    0,
                    Rm::Mem(Mem::new(Base::Reg(pointer), 0)),
                    Imm::NONE,
                );
            }
            Op::StackAlloc { zero } => self.stack_alloc(value, args[0], zero),
            Op::ReturnAddressSlot => {
                let result = self.def(value);
                self.op(
                    op::LEA.wide(true),
                    result,
                    Rm::Mem(Mem::new(Base::Arguments(StackArea::Incoming), -8)),
                );
            }
            Op::NextCallReturnAddress => {
                let result = self.def(value);
                self.emit(Inst::NextReturnAddress(result));
            }
            op => panic!("{op:?} has no x64 lowering"),
        }
    }
}
