//! Instruction selection for floating point. With AVX every instruction takes its VEX form, which
//! has a destination of its own; without, the first input is overwritten.

use super::encode::{self as op, Field, Imm, Opcode};
use super::inst::{Base, Cc, Inst, Mem, Rm};
use super::registers::X64;
use crate::backend::lir::{Constraint, VReg};
use crate::backend::lower::Lowerer;
use crate::ir::{Binary, Cond, Op, Unary, Value};
use crate::types::{MemTy, Ty};

impl Lowerer<'_, X64> {
    /// Memory that holds `size` bytes of a repeated 8-byte pattern.
    pub(super) fn pattern(&mut self, bits: i64, size: u32) -> Rm {
        let offset = self
            .data
            .constant(&bits.to_le_bytes().repeat(8)[..size as usize]);
        Rm::Mem(Mem::new(Base::Data, offset as i32))
    }

    fn float_rm(&mut self, value: Value) -> Rm {
        match self.constant(value) {
            Some(bits) if bits != 0 => self.pattern(bits, self.ty(value).size()),
            _ => self.rm(value),
        }
    }

    pub(super) fn materialise_float(&mut self, bits: i64, ty: Ty, vreg: VReg) {
        let result = self.def(vreg);
        let avx = self.target.avx;
        match bits {
            0 => self.emit(Inst::Idiom {
                code: op::XORPS.vex(avx),
                result,
                imm: Imm::NONE,
            }),
            -1 if ty == Ty::V512 => self.emit(Inst::Idiom {
                code: op::TERNLOG.on_bytes(64),
                result,
                imm: Imm::byte(-1),
            }),
            -1 if ty == Ty::V128 || self.target.avx2 => {
                self.emit(Inst::Idiom {
                    code: op::PCMPEQD.vex(avx).on_bytes(ty.size()),
                    result,
                    imm: Imm::NONE,
                });
            }
            _ => {
                let from = self.pattern(bits, ty.size());
                self.op(Opcode::load(MemTy::of(ty), avx), result, from);
            }
        }
    }

    /// `value = x op second`. Without `second`, `x` is both inputs.
    fn sse(&mut self, value: Value, code: Opcode, x: Value, second: Option<Rm>, imm: Imm) {
        let input = self.use_reg(x);
        let avx = self.target.avx;
        let result = self.def_as(
            value,
            if avx {
                Constraint::Near(input)
            } else {
                Constraint::Reuse(input)
            },
        );
        let rm = second.unwrap_or(Rm::Arg(input));
        self.emit(Inst::Op {
            code: code.vex(avx),
            field: Field::Reg(result),
            extra: avx.then_some(input),
            rm,
            imm,
        });
    }

    pub(super) fn lower_float(&mut self, value: Value) {
        let function = self.function;
        let inst = &function.insts[value];
        let double = self.ty(value) == Ty::F64;
        match (inst.op, &inst.args[..]) {
            (Op::Binary(op), &[x, y]) => {
                let byte = match op {
                    Binary::Add => 0x58,
                    Binary::Mul => 0x59,
                    Binary::Sub => 0x5C,
                    Binary::FloatDiv => 0x5E,
                    _ => panic!("{op:?} of floats"),
                };
                let (x, y) = self.ordered(op, x, y);
                let (x, y) =
                    if op.is_commutative() && self.is_in_memory(x) && self.constant(y).is_none() {
                        (y, x)
                    } else {
                        (x, y)
                    };
                let second = self.float_rm(y);
                self.sse(
                    value,
                    Opcode::scalar(byte, double),
                    x,
                    Some(second),
                    Imm::NONE,
                );
            }
            // vfmadd231
            (Op::MulAdd, &[x, y, z]) => {
                let result = self.modify(value, z);
                let extra = Some(self.use_reg(x));
                let rm = self.float_rm(y);
                let code = Opcode::new(0x66, 2, 0xB9).vex(true).wide(double);
                self.emit(Inst::Op {
                    code,
                    field: Field::Reg(result),
                    extra,
                    rm,
                    imm: Imm::NONE,
                });
            }
            (Op::Unary(op), &[x]) => self.float_unary(value, op, x),
            (op, _) => panic!("{op:?} of floats"),
        }
    }

    fn float_unary(&mut self, value: Value, op: Unary, x: Value) {
        let ty = self.ty(value);
        let from = self.ty(x);
        let avx = self.target.avx;
        let double = from == Ty::F64;
        let sign = if double { i64::MIN } else { i64::MIN | 1 << 31 };
        let round = |lowerer: &mut Self, mode: i32| {
            // Bit 3 suppresses the inexact exception.
            lowerer.sse(
                value,
                Opcode::new(0x66, 3, 0x0A | u8::from(double)),
                x,
                None,
                Imm::byte(8 | mode),
            );
        };
        match op {
            Unary::Neg | Unary::Abs => {
                let (code, mask) = if op == Unary::Neg {
                    (op::XORPS, sign)
                } else {
                    (op::ANDPS, !sign)
                };
                let mask = self.pattern(mask, 16);
                self.sse(value, code, x, Some(mask), Imm::NONE);
            }
            Unary::Sqrt => self.sse(value, Opcode::scalar(0x51, double), x, None, Imm::NONE),
            Unary::FloatResize => self.sse(value, Opcode::scalar(0x5A, double), x, None, Imm::NONE),
            Unary::RoundToEven => round(self, 0),
            Unary::Floor => round(self, 1),
            Unary::Ceiling => round(self, 2),
            Unary::RoundToZero => round(self, 3),
            Unary::Bitcast if ty.is_int() => {
                let input = self.use_reg(x);
                let result = self.def(value);
                self.op(
                    op::MOVD_FROM_VECTOR.vex(avx).wide(double),
                    input,
                    Rm::Arg(result),
                );
            }
            Unary::Bitcast => {
                let input = self.rm(x);
                let result = self.def(value);
                self.op(
                    op::MOVD_TO_VECTOR.vex(avx).wide(ty == Ty::F64),
                    result,
                    input,
                );
            }
            Unary::IntToFloat { signed } => {
                let input = if from == Ty::I32 && !signed {
                    let extended = self.compute(Ty::I64, |lowerer, extended| {
                        let input = lowerer.rm(x);
                        let result = lowerer.def(extended);
                        lowerer.op(op::MOV, result, input);
                    });
                    self.use_reg(extended)
                } else {
                    self.use_reg(x)
                };
                let result = self.def(value);
                let scratch = (from != Ty::I32 && !signed).then(|| self.scratch(Ty::I64));
                let wide = from != Ty::I32 || !signed;
                self.emit(Inst::IntToFloat {
                    double: ty == Ty::F64,
                    wide,
                    result,
                    input,
                    scratch,
                });
            }
            Unary::FloatToInt { signed } => {
                let input = self.use_reg(x);
                let result = self.def(value);
                let scratch = self.scratch(Ty::F64);
                self.emit(Inst::FloatToInt {
                    double,
                    wide: ty != Ty::I32,
                    signed,
                    result,
                    input,
                    scratch,
                });
            }
            _ => panic!("{op:?} of a float"),
        }
    }

    /// An unordered comparison sets the carry flag, so ordered conditions are tested as "above" and
    /// the others as "below".
    pub(super) fn compare_floats(&mut self, cond: Cond, x: Value, y: Value) -> Cc {
        let (cc, x, y) = match cond {
            Cond::Eq if x == y => (Cc::NP, x, y),
            Cond::Ne if x == y => (Cc::P, x, y),
            Cond::Eq => (Cc::E_AND_NP, x, y),
            Cond::Ne => (Cc::NE_OR_P, x, y),
            Cond::Gt => (Cc::A, x, y),
            Cond::Ge => (Cc::AE, x, y),
            Cond::Lt => (Cc::A, y, x),
            Cond::Le => (Cc::AE, y, x),
            Cond::ULt => (Cc::B, x, y),
            Cond::ULe => (Cc::BE, x, y),
            Cond::UGt => (Cc::B, y, x),
            Cond::UGe => (Cc::BE, y, x),
        };
        let reg = self.use_reg(x);
        let rm = self.float_rm(y);
        self.op(
            op::ucomis(self.ty(x) == Ty::F64).vex(self.target.avx),
            reg,
            rm,
        );
        cc
    }
}
