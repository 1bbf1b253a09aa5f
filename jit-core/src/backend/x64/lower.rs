//! Instruction selection for integers, with the operands and the dispatch that the other kinds
//! share.

use super::encode::{self as op, Alu, Field, Imm, Opcode};
use super::inst::{Base, Cc, Inst, Mem, Rm};
use super::registers::{RAX, RCX, RDX, X64};
use crate::backend::lir::{Arg, Constraint, RegSet, StackArea, VReg};
use crate::backend::lower::Lowerer;
use crate::backend::lower::patterns::{Address, Index, Pointer, Widening};
use crate::ir::{self, Barrier, Binary, Cond, Fence, Op, Place, Throw, Unary, Value};
use crate::types::{MemTy, Ty};

pub(super) fn alu(op: Binary) -> Option<Alu> {
    match op {
        Binary::Add | Binary::CheckedAdd | Binary::CheckedUAdd => Some(Alu::Add),
        Binary::Sub | Binary::CheckedSub | Binary::CheckedUSub => Some(Alu::Sub),
        Binary::And => Some(Alu::And),
        Binary::Or => Some(Alu::Or),
        Binary::Xor => Some(Alu::Xor),
        _ => None,
    }
}

fn integer_cc(cond: Cond, force_unsigned: bool) -> Cc {
    match (cond, force_unsigned) {
        (Cond::Eq, _) => Cc::E,
        (Cond::Ne, _) => Cc::NE,
        (Cond::ULt, _) | (Cond::Lt, true) => Cc::B,
        (Cond::ULe, _) | (Cond::Le, true) => Cc::BE,
        (Cond::UGt, _) | (Cond::Gt, true) => Cc::A,
        (Cond::UGe, _) | (Cond::Ge, true) => Cc::AE,
        (Cond::Lt, false) => Cc::L,
        (Cond::Le, false) => Cc::LE,
        (Cond::Gt, false) => Cc::G,
        (Cond::Ge, false) => Cc::GE,
    }
}

/// Whether a load of `ty` can give `value`.
fn holds(ty: MemTy, value: i32) -> bool {
    match ty {
        MemTy::I8 => i8::try_from(value).is_ok(),
        MemTy::U8 => u8::try_from(value).is_ok(),
        MemTy::I16 => i16::try_from(value).is_ok(),
        MemTy::U16 => u16::try_from(value).is_ok(),
        _ => true,
    }
}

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

    fn index(&mut self, index: Index) -> (Arg, u8) {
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
    fn low_part(&mut self, value: Value, size: u32) -> Rm {
        match self.movable_load(value) {
            Some(access) if access.ty.size() >= size && !access.volatile => self.absorbed(value),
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

    fn unary(&mut self, value: Value, op: Unary, x: Value) {
        let wide = self.is_wide(value);
        let (code, input) = match op {
            Unary::Neg | Unary::Not => {
                let result = Rm::Arg(self.modify(value, x));
                return self.group(
                    op::GROUP_3.wide(wide),
                    if op == Unary::Neg { 3 } else { 2 },
                    result,
                    Imm::NONE,
                );
            }
            Unary::ByteSwap => {
                let reg = self.modify(value, x);
                return self.emit(Inst::ByteSwap { wide, reg });
            }
            Unary::Extend {
                bits: 32,
                signed: false,
            } if self.widened(value).1 == Widening::None && !self.is_in_memory(x) => {
                let input = self.use_reg(x);
                return self.copy_from(value, input);
            }
            Unary::Extend { bits, signed } => {
                let code = match (bits, signed) {
                    (8, true) => op::MOVSX_8.wide(wide),
                    (8, false) => op::MOVZX_8,
                    (16, true) => op::MOVSX_16.wide(wide),
                    (16, false) => op::MOVZX_16,
                    (_, true) => op::MOVSXD,
                    (_, false) => op::MOV,
                };
                let size = u32::from(bits) / 8;
                (code, self.low_part(self.without_conversions(x, size), size))
            }
            Unary::PopCount => (op::POPCNT.wide(wide), self.rm(x)),
            Unary::LeadingZeros => (op::LZCNT.wide(wide), self.rm(x)),
            Unary::TrailingZeros => (op::TZCNT.wide(wide), self.rm(x)),
            _ => panic!("{op:?} of an integer"),
        };
        let result = self.def(value);
        self.op(code, result, input);
    }

    fn binary(&mut self, value: Value, op: Binary, x: Value, y: Value) {
        let (x, y) = self.ordered(op, x, y);
        let wide = self.is_wide(value);
        match op {
            Binary::Add if !self.is_in_memory(x) && !self.is_in_memory(y) => self.add(value, x, y),
            Binary::Sub => match self.imm(y).and_then(i32::checked_neg) {
                Some(imm) => self.add_imm(value, x, imm),
                None => self.arithmetic(value, Alu::Sub, x, y),
            },
            Binary::And => self.and(value, x, y),
            Binary::Mul | Binary::CheckedMul => self.multiply(value, op, x, y),
            Binary::MulHigh | Binary::UMulHigh | Binary::CheckedUMul => {
                self.use_fixed(x, RAX);
                let rm = self.rm(y);
                self.def_fixed(value, if op == Binary::CheckedUMul { RAX } else { RDX });
                let field = Field::Extension(if op == Binary::MulHigh { 5 } else { 4 });
                let inst = Inst::Op {
                    code: op::GROUP_3.wide(wide),
                    field,
                    extra: None,
                    rm,
                    imm: Imm::NONE,
                };
                self.emit_clobbering(inst, RegSet::of(&[RAX, RDX]));
            }
            // The runtime turns the processor's fault into the right exception.
            Binary::Div | Binary::Rem | Binary::UDiv | Binary::URem => {
                self.use_fixed(x, RAX);
                let divisor = self.use_late(y);
                self.def_fixed(
                    value,
                    if matches!(op, Binary::Div | Binary::UDiv) {
                        RAX
                    } else {
                        RDX
                    },
                );
                let signed = matches!(op, Binary::Div | Binary::Rem);
                self.emit_clobbering(
                    Inst::Divide {
                        wide,
                        signed,
                        divisor,
                    },
                    RegSet::of(&[RAX, RDX]),
                );
            }
            _ if op.is_shift() => self.shift(value, op, x, y),
            _ => self.arithmetic(value, alu(op).expect("an integer operation"), x, y),
        }
        match op {
            Binary::CheckedUAdd | Binary::CheckedUSub => self.guard(Cc::B, Throw::Overflow),
            Binary::CheckedAdd | Binary::CheckedSub | Binary::CheckedMul | Binary::CheckedUMul => {
                self.guard(Cc::O, Throw::Overflow);
            }
            _ => {}
        }
    }

    fn arithmetic(&mut self, value: Value, op: Alu, x: Value, y: Value) {
        let size = self.ty(value).size();
        match self.imm(y) {
            Some(imm) => {
                let rm = Rm::Arg(self.modify(value, x));
                self.emit(Inst::AluImm { op, size, rm, imm });
            }
            None => self.two_address(value, op.to_reg().sized(size), op != Alu::Sub, x, y),
        }
    }

    pub(super) fn two_address(
        &mut self,
        value: Value,
        code: Opcode,
        commutes: bool,
        x: Value,
        y: Value,
    ) {
        let (x, y) = if commutes && self.is_in_memory(x) && !self.is_in_memory(y) {
            (y, x)
        } else {
            (x, y)
        };
        if commutes && !self.is_in_memory(y) {
            let inputs = [self.use_reg(x), self.use_any(y)];
            let result = self.def_as(value, Constraint::ReuseEither(inputs[0]));
            self.emit(Inst::Either {
                code,
                exchanged: code,
                result,
                inputs,
            });
        } else {
            let result = self.modify(value, x);
            let rm = self.rm(y);
            self.op(code, result, rm);
        }
    }

    fn add_imm(&mut self, value: Value, x: Value, imm: i32) {
        let input = self.use_reg(x);
        let result = self.def_as(value, Constraint::Near(input));
        self.emit(Inst::AddImm {
            wide: self.is_wide(value),
            result,
            input,
            imm,
        });
    }

    fn add(&mut self, value: Value, x: Value, y: Value) {
        let wide = self.is_wide(value);
        let is_compound = |it: Value| {
            self.sole_binary(it, Binary::Add)
                .is_some_and(|(a, b)| !self.is_in_memory(a) && !self.is_in_memory(b))
                || (self.has_one_use(it) && self.scaled(it, 3).is_some())
                || matches!(self.function.op(it), Op::SlotAddress(..))
        };
        if self.optimize && (is_compound(x) || is_compound(y)) {
            let address = self.sum(value, 0, true);
            if !matches!(address.base, Pointer::Value(base) if base == value) {
                let lone_index = match (address.base, address.index) {
                    (Pointer::Value(base), None) if self.has_one_use(base) => self.scaled(base, 3),
                    _ => None,
                };
                let at = match lone_index {
                    Some(index) => Mem {
                        base: Base::None,
                        index: Some(self.index(index)),
                        offset: address.offset,
                    },
                    None => self.mem(address),
                };
                let result = self.def(value);
                return self.op(op::LEA.wide(wide), result, Rm::Mem(at));
            }
        }
        if let Some(imm) = self.imm(y) {
            return self.add_imm(value, x, imm);
        }
        let inputs = [self.use_reg(x), self.use_reg(y)];
        let result = self.def_as(value, Constraint::Near(inputs[0]));
        self.emit(Inst::Add {
            wide,
            result,
            inputs,
        });
    }

    fn and(&mut self, value: Value, x: Value, y: Value) {
        let complement = |it: Value| {
            self.sole(it)
                .filter(|found| found.0 == Op::Unary(Unary::Not))
                .map(|found| found.1[0])
        };
        let and_not = complement(x)
            .map(|not| (not, y))
            .or(complement(y).map(|not| (not, x)));
        match (self.constant(y), and_not) {
            (Some(mask @ (0xFF | 0xFFFF | 0xFFFF_FFFF)), _) => {
                let size = mask.count_ones() / 8;
                let input = self.low_part(self.without_conversions(x, size), size);
                let result = self.def(value);
                self.op(Opcode::load(MemTy::int(size), false), result, input);
            }
            // A 32-bit operation clears the upper half.
            (Some(mask @ 0..=0xFFFF_FFFF), _) => {
                let rm = Rm::Arg(self.modify(value, x));
                self.emit(Inst::AluImm {
                    op: Alu::And,
                    size: 4,
                    rm,
                    imm: mask as i32,
                });
            }
            (None, Some((not, other))) if self.target.avx2 => {
                let extra = Some(self.use_reg(not));
                let rm = self.rm(other);
                let result = self.def(value);
                let code = op::ANDN.wide(self.is_wide(value));
                self.emit(Inst::Op {
                    code,
                    field: Field::Reg(result),
                    extra,
                    rm,
                    imm: Imm::NONE,
                });
            }
            _ => self.arithmetic(value, Alu::And, x, y),
        }
    }

    fn multiply(&mut self, value: Value, op: Binary, x: Value, y: Value) {
        let wide = self.is_wide(value);
        match self.imm(y) {
            Some(factor @ (2 | 3 | 5 | 9)) if op == Binary::Mul => {
                let input = self.use_reg(x);
                let result = self.def(value);
                let index = Some((input, (factor - 1).trailing_zeros() as u8));
                self.op(
                    op::LEA.wide(wide),
                    result,
                    Rm::Mem(Mem {
                        base: Base::Reg(input),
                        index,
                        offset: 0,
                    }),
                );
            }
            Some(factor @ 2..) if op == Binary::Mul && factor.count_ones() == 1 => {
                let result = Rm::Arg(self.modify(value, x));
                self.group(
                    op::SHIFT_IMM.wide(wide),
                    4,
                    result,
                    Imm::byte(factor.trailing_zeros() as i32),
                );
            }
            Some(factor) => {
                let (code, imm) = match i8::try_from(factor) {
                    Ok(_) => (op::IMUL_IMM8, Imm::byte(factor)),
                    Err(_) => (op::IMUL_IMM, Imm::sized(factor, 4)),
                };
                let rm = self.rm(x);
                let result = self.def(value);
                self.emit(Inst::Op {
                    code: code.wide(wide),
                    field: Field::Reg(result),
                    extra: None,
                    rm,
                    imm,
                });
            }
            None => self.two_address(value, op::IMUL.wide(wide), true, x, y),
        }
    }

    fn shift(&mut self, value: Value, op: Binary, x: Value, count: Value) {
        let wide = self.is_wide(value);
        let mask = self.ty(value).size() as i32 * 8 - 1;
        let (extension, three_address) = match op {
            Binary::RotateLeft => (0, None),
            Binary::RotateRight => (1, None),
            Binary::Shl => (4, Some(op::SHLX)),
            Binary::UShr => (5, Some(op::SHRX)),
            _ => (7, Some(op::SARX)),
        };
        let count = self.shift_count(count, mask);
        match (self.imm(count).map(|count| count & mask), three_address) {
            (Some(1), _) if op == Binary::Shl => {
                let input = self.use_reg(x);
                let result = self.def_as(value, Constraint::Near(input));
                self.emit(Inst::Add {
                    wide,
                    result,
                    inputs: [input; 2],
                });
            }
            (Some(count), _) => {
                let (code, imm) = if count == 1 {
                    (op::SHIFT_ONE, Imm::NONE)
                } else {
                    (op::SHIFT_IMM, Imm::byte(count))
                };
                let result = Rm::Arg(self.modify(value, x));
                self.group(code.wide(wide), extension, result, imm);
            }
            (None, Some(code)) if self.target.avx2 => {
                let rm = self.rm(x);
                let extra = Some(self.use_reg(count));
                let result = self.def(value);
                self.emit(Inst::Op {
                    code: code.wide(wide),
                    field: Field::Reg(result),
                    extra,
                    rm,
                    imm: Imm::NONE,
                });
            }
            (None, _) => {
                let result = Rm::Arg(self.modify(value, x));
                self.use_fixed(count, RCX);
                self.group(op::SHIFT_CL.wide(wide), extension, result, Imm::NONE);
            }
        }
    }

    /// Sets the flags. The operands are as [`Lowerer::comparison`] leaves them.
    pub(super) fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Cc {
        if self.ty(x).is_float() {
            return self.compare_floats(cond, x, y);
        }
        let size = self.ty(x).size();
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
        if is_equality
            && self.imm(y) == Some(0)
            && let Some((a, b)) = self.sole_binary(x, Binary::And)
        {
            let (a, b) = self.ordered(Binary::And, a, b);
            let any_set = self.test_bits(a, b);
            return if cond == Cond::Ne {
                any_set
            } else {
                any_set.negate()
            };
        }
        if is_equality
            && self.imm(y) == Some(0)
            && let Some(cc) = self.sole(x).and_then(|_| self.machine_test(x))
        {
            return if cond == Cond::Ne { cc } else { cc.negate() };
        }
        if let Some(imm) = self.imm(y)
            && let Some(access) = self.movable_load(x).filter(|access| holds(access.ty, imm))
        {
            let rm = self.absorbed(x);
            self.emit(Inst::AluImm {
                op: Alu::Cmp,
                size: access.ty.size(),
                rm,
                imm,
            });
            return integer_cc(cond, matches!(access.ty, MemTy::U8 | MemTy::U16));
        }
        match self.imm(y) {
            Some(0) => {
                let (size, x) = match self.sole(x) {
                    Some((Op::Unary(Unary::Extend { bits, .. }), &[narrow])) if is_equality => {
                        (u32::from(bits) / 8, narrow)
                    }
                    _ => (size, x),
                };
                let input = self.use_any(x);
                self.emit(Inst::TestSelf { size, input });
            }
            Some(imm) => {
                let rm = Rm::Arg(self.use_any(x));
                self.emit(Inst::AluImm {
                    op: Alu::Cmp,
                    size,
                    rm,
                    imm,
                });
            }
            None if self.is_in_memory(x) && !self.is_in_memory(y) => {
                let rm = self.absorbed(x);
                let reg = self.use_reg(y);
                self.op(Alu::Cmp.to_rm().sized(size), reg, rm);
            }
            None => {
                let reg = self.use_reg(x);
                let rm = self.rm(y);
                self.op(Alu::Cmp.to_reg().sized(size), reg, rm);
            }
        }
        integer_cc(cond, false)
    }

    /// The condition that holds if `x & mask` is not 0.
    fn test_bits(&mut self, x: Value, mask: Value) -> Cc {
        let size = self.ty(x).size();
        let bit_number = |it: Value| {
            self.sole_binary(it, Binary::Shl)
                .filter(|&(one, _)| self.constant(one) == Some(1))
        };
        if let Some((bits, (_, number))) = bit_number(mask)
            .map(|it| (x, it))
            .or(bit_number(x).map(|it| (mask, it)))
        {
            let number = self.shift_count(number, size as i32 * 8 - 1);
            let bits = Rm::Arg(self.use_reg(bits));
            let number = self.use_reg(number);
            self.op(op::BT.sized(size), number, bits);
            return Cc::B;
        }
        match self.constant(mask) {
            Some(mask) if (0..1 << 32).contains(&mask) || i32::try_from(mask).is_ok() => {
                let size = match mask {
                    0..=0xFF => 1,
                    0x100.. => 4,
                    _ => size,
                };
                let rm = self.low_part(x, size);
                self.group(
                    op::GROUP_3.sized(size),
                    0,
                    rm,
                    Imm::sized(mask as i32, size),
                );
            }
            _ => {
                let reg = self.use_reg(mask);
                let rm = self.rm(x);
                self.op(op::TEST.sized(size), reg, rm);
            }
        }
        Cc::NE
    }

    pub(super) fn set(&mut self, cc: Cc, vreg: VReg) {
        let result = self.def_early(vreg);
        let scratch = cc.is_compound().then(|| self.scratch(Ty::I32));
        self.emit(Inst::Set {
            cc,
            result,
            scratch,
        });
    }

    fn select(&mut self, value: Value, cond: Cond, args: &[Value]) {
        // Constants first, because making a 0 destroys the flags.
        let then = self.vreg(args[2]);
        let otherwise = self.vreg(args[3]);
        let (cond, x, y) = self.comparison(cond, args[0], args[1]);
        let mut cc = self.compare(cond, x, y);
        if cc.is_compound() {
            let truth = self.compute(Ty::I32, |lowerer, truth| lowerer.set(cc, truth));
            let input = self.use_reg(truth);
            self.emit(Inst::TestSelf { size: 4, input });
            cc = Cc::NE;
        }
        let inputs = [self.use_reg(otherwise), self.use_any(then)];
        let result = self.def_as(value, Constraint::ReuseEither(inputs[0]));
        let [code, exchanged] =
            [cc, cc.negate()].map(|cc| op::cmovcc(cc.0).wide(self.is_wide(value)));
        self.emit(Inst::Either {
            code,
            exchanged,
            result,
            inputs,
        });
    }
}
