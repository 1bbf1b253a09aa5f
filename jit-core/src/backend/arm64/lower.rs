//! Instruction selection: constants, calls, and the dispatch that all kinds of instruction share.

use super::encode::{self as op, Alu, ftype};
use super::inst::{Base, Inst, Mem, Target};
use super::registers::{Arm64, FP, ZR};
use crate::abi::result_registers;
use crate::backend::lir::{Arg, Constraint, RegSet, Role, StackArea, VReg};
use crate::backend::lower::{Lowerer, Source};
use crate::ir::{Binary, Call, Fence, Form, Op, Value};
use crate::target::{Arch, Reg};
use crate::types::{MemTy, Ty};

impl Lowerer<'_, Arm64> {
    pub(super) fn op1(&mut self, word: u32, result: impl Source, n: impl Source) {
        let n = self.use_reg(n);
        let d = self.def(result);
        self.emit(Inst::Op(word, [Some(d), Some(n), None, None]));
    }

    pub(super) fn op2(&mut self, word: u32, result: impl Source, n: impl Source, m: impl Source) {
        let n = self.use_reg(n);
        let m = self.use_reg(m);
        let d = self.def(result);
        self.emit(Inst::Op(word, [Some(d), Some(n), Some(m), None]));
    }

    pub(super) fn op3(
        &mut self,
        word: u32,
        result: impl Source,
        n: impl Source,
        m: impl Source,
        a: impl Source,
    ) {
        let n = self.use_reg(n);
        let m = self.use_reg(m);
        let a = self.use_reg(a);
        let d = self.def(result);
        self.emit(Inst::Op(word, [d, n, m, a].map(Some)));
    }

    pub(super) fn bare(&mut self, word: u32) {
        self.emit(Inst::Op(word, [None; 4]));
    }

    /// A register operand, or none for 0.
    pub(super) fn use_or_zero(&mut self, value: Value) -> Option<Arg> {
        (self.constant(value) != Some(0)).then(|| self.use_reg(value))
    }

    pub(super) fn integer(&mut self, value: i64) -> VReg {
        self.compute(Ty::I64, |lowerer, vreg| {
            let result = lowerer.def(vreg);
            lowerer.emit(Inst::Constant { result, value });
        })
    }

    pub(super) fn materialise(&mut self, value: Value, vreg: VReg) {
        let ty = self.ty(value);
        let result = self.def(vreg);
        let inst = match self.function.op(value) {
            Op::Const(bits) if !ty.is_int() => Inst::FloatConstant {
                result,
                bits,
                ty: MemTy::of(ty),
            },
            Op::Const(bits) => Inst::Constant {
                result,
                value: if ty == Ty::I32 {
                    i64::from(bits as u32)
                } else {
                    bits
                },
            },
            Op::Address(at) => Inst::Constant {
                result,
                value: at as i64,
            },
            Op::SlotAddress(slot, offset) => Inst::Address {
                result,
                of: Mem(Base::Slot(self.mention(slot)), offset),
            },
            op => panic!("{op:?} is not floating"),
        };
        self.emit(inst);
    }

    pub(super) fn lower(&mut self, value: Value) {
        let function = self.function;
        let inst = &function.insts[value];
        let args = &function.insts[value].args[..];
        match inst.op {
            Op::Binary(op) if inst.ty.is_int() => self.binary(value, op, args[0], args[1]),
            Op::Binary(op) => {
                let word = match op {
                    Binary::Add => op::FADD,
                    Binary::Sub => op::FSUB,
                    Binary::Mul => op::FMUL,
                    Binary::FloatDiv => op::FDIV,
                    _ => panic!("{op:?} of floats"),
                };
                self.op2(word | ftype(inst.ty == Ty::F64), value, args[0], args[1]);
            }
            Op::MulAdd => self.op3(
                op::FMADD | ftype(inst.ty == Ty::F64),
                value,
                args[0],
                args[1],
                args[2],
            ),
            Op::Unary(op) => self.unary(value, op, args[0]),
            Op::Compare(cond) => {
                let cc = self.compare(cond, args[0], args[1]);
                let result = self.def(value);
                self.emit(Inst::Op(
                    op::csel(false, cc.negate(), true) | op::rn(ZR) | op::rm(ZR),
                    [Some(result), None, None, None],
                ));
            }
            Op::Machine(machine) => {
                let accumulates = machine.form == Form::Accumulate;
                let tied = accumulates.then(|| self.modify(value, args[0]));
                let [n, m] = [0, 1].map(|index| {
                    args.get(index + usize::from(accumulates))
                        .map(|&arg| self.use_reg(arg))
                });
                let d = tied.unwrap_or_else(|| self.def(value));
                self.emit(Inst::Op(machine.code, [Some(d), n, m, None]));
            }
            Op::VectorConstant(_) => {
                let bytes = &function.constant_bytes(value).expect("it is a constant")[..16];
                let result = self.def(value);
                let inst = match bytes.as_chunks::<8>().0 {
                    [low, high] if low == high => Inst::FloatConstant {
                        result,
                        bits: i64::from_le_bytes(*low),
                        ty: MemTy::V128,
                    },
                    _ => Inst::LoadData {
                        result,
                        offset: self.data.constant(bytes),
                    },
                };
                self.emit(inst);
            }
            Op::Select(cond) => self.select(value, cond, args),
            Op::Fence(fence) => self.bare(if fence == Fence::Load {
                op::DMB_ISHLD
            } else {
                op::DMB_ISH
            }),
            Op::StackAlloc { zero } => {
                self.demands.stack_alloc = true;
                let reg = self.modify(value, args[0]);
                self.emit(Inst::StackAlloc { reg, zero });
            }
            Op::ReturnAddressSlot => {
                let result = self.def(value);
                self.emit(Inst::Op(
                    Alu::Add.immediate(true, 8).expect("8") | op::rn(FP),
                    [Some(result), None, None, None],
                ));
            }
            Op::NextCallReturnAddress => {
                let result = self.def(value);
                self.emit(Inst::NextReturnAddress(result));
            }
            _ => self.lower_memory(value),
        }
    }

    pub(super) fn store_argument(&mut self, value: Value, area: StackArea, offset: u32) {
        let (transfer, reg) = self.stored(value, MemTy::of(self.ty(value)));
        self.emit(Inst::Access {
            transfer,
            reg,
            at: Mem(Base::Arguments(area), offset as i32),
            alone: false,
        });
    }

    pub(super) fn call(&mut self, call: &Call, target: Option<Value>, tail: bool) -> Inst {
        // An epilog restores the preserved registers, and a transition uses them. x9 holds no
        // argument.
        let constraint = if tail || call.transition.is_some() {
            Constraint::Fixed(Reg::int(9))
        } else {
            Constraint::Reg
        };
        let target = target.map_or(Target::Known(call.callee), |it| {
            Target::Reg(self.operand(it, Role::Use, constraint))
        });
        match call.transition {
            _ if tail => Inst::TailJump(target),
            Some(transition) => Inst::NativeCall {
                target,
                transition: Box::new(transition),
                results: result_registers(Arch::Arm64, call.results.iter().copied())
                    .fold(RegSet::EMPTY, |set, reg| set | RegSet::of(&[reg])),
            },
            None => Inst::Call(target),
        }
    }
}
