//! Instruction selection for stores, blocks, atomics and calls.

use super::encode::{self as op, Alu, Imm, Opcode};
use super::inst::{Base, Inst, Mem, Rm, Target};
use super::opcodes::{alu, stored_immediate};
use super::registers::{R11, RAX, RDI, RSI, VOLATILE_INTEGERS, X64};
use crate::abi::{ArgPlace, DISPATCH_CELL, Placement};
use crate::backend::linker::BackendHelper;
use crate::backend::lir::StackArea;
use crate::backend::lower::Lowerer;
use crate::backend::lower::patterns::{Address, Pointer};
use crate::ir::{Access, Atomic, Barrier, Call, Callee, Op, StackStruct, Value};
use crate::target::Reg;
use crate::types::{MemTy, Ty};

/// A `localloc` of a constant up to this size is less than a page, and is cleared without a loop.
const FIXED_STACK_ALLOC: i64 = 256;

impl Lowerer<'_, X64> {
    pub(super) fn store(&mut self, value: Value, ty: MemTy, to: Mem) {
        let size = ty.size();
        let value = if size <= 4 {
            self.without_conversions(value, size)
        } else {
            value
        };
        match self
            .constant(value)
            .and_then(|bits| stored_immediate(bits, size))
        {
            Some(imm) => self.group(op::MOV_IMM.sized(size), 0, Rm::Mem(to), imm),
            None => {
                let value = self.use_reg(value);
                self.op(Opcode::store(ty, self.target.avx), value, Rm::Mem(to));
            }
        }
    }

    /// Lowers `[place] = [place] op y` as one instruction, if that is what the store is.
    pub(super) fn read_modify_write(&mut self, access: Access, args: &[Value]) -> bool {
        let size = access.ty.size();
        let stored = if size < 4 {
            self.without_conversions(args[0], size)
        } else {
            args[0]
        };
        let Some((Op::Binary(op), &[x, y])) = self.sole(stored) else {
            return false;
        };
        let Some(alu) = alu(op).filter(|_| !op.can_throw() && self.ty(stored).is_int()) else {
            return false;
        };
        let reads_place = |load: Value| {
            self.movable_load(load)
                .is_some_and(|read| read.place == access.place && read.ty.size() == size)
                && self.function.insts[load].args.first() == args.get(1)
        };
        let (load, other) = match reads_place(x) {
            true => (x, y),
            false if op.is_commutative() && reads_place(y) => (y, x),
            false => return false,
        };
        let rm = self.absorbed(load);
        match (alu, self.imm(other)) {
            (Alu::Add, Some(1)) | (Alu::Sub, Some(-1)) => {
                self.group(op::GROUP_5.sized(size), 0, rm, Imm::NONE)
            }
            (Alu::Add, Some(-1)) | (Alu::Sub, Some(1)) => {
                self.group(op::GROUP_5.sized(size), 1, rm, Imm::NONE)
            }
            (_, Some(imm)) => self.emit(Inst::AluImm {
                op: alu,
                size,
                rm,
                imm,
            }),
            (_, None) => {
                let other = self.use_reg(other);
                self.op(alu.to_rm().sized(size), other, rm);
            }
        }
        true
    }

    pub(super) fn store_with_barrier(&mut self, access: Access, barrier: Barrier, args: &[Value]) {
        let destination = match self.address(access.place, args.get(1).copied()) {
            Address {
                base: Pointer::Value(pointer),
                index: None,
                offset: 0,
                ..
            } => self.vreg(pointer),
            address => self.compute(Ty::Byref, |lowerer, sum| {
                let at = lowerer.mem(address);
                let result = lowerer.def(sum);
                lowerer.op(op::LEA.wide(true), result, Rm::Mem(at));
            }),
        };
        self.use_fixed(destination, RDI);
        self.use_fixed(args[0], RSI);
        let target = self.callee(
            self.linker.helper(BackendHelper::WriteBarrier(barrier)),
            None,
        );
        self.emit_clobbering(Inst::WriteBarrier(target), VOLATILE_INTEGERS);
    }

    pub(super) fn copy_block(&mut self, to: Mem, from: Mem, size: u32, gc: bool) {
        let needs_word = size < 16 || matches!(size % 16, 1 | 2 | 4 | 8);
        let scratch = [
            needs_word.then(|| self.scratch(Ty::I64)),
            (size >= 16).then(|| self.scratch(Ty::F64)),
        ];
        self.emit(Inst::Copy {
            to,
            from,
            size,
            gc,
            scratch,
        });
    }

    pub(super) fn zero_block(&mut self, to: Mem, size: u32) {
        let scratch = (size >= 16).then(|| self.scratch(Ty::F64));
        self.emit(Inst::Zero { to, size, scratch });
    }

    pub(super) fn atomic(&mut self, value: Value, atomic: Atomic, access: MemTy, args: &[Value]) {
        let old = if access.is_small() {
            self.temporary(Ty::I32)
        } else {
            self.vreg(value)
        };
        let address = self.sum(args[0], 0, self.has_one_use(args[0]));
        let at = Rm::Mem(self.mem(address));
        let (code, reg) = match atomic {
            Atomic::Exchange => (op::XCHG, self.modify(old, args[1])),
            Atomic::Add => (op::XADD, self.modify(old, args[1])),
            Atomic::CompareExchange => {
                self.use_fixed(args[2], RAX);
                self.def_fixed(old, RAX);
                (op::CMPXCHG, self.use_reg(args[1]))
            }
        };
        self.op(code.sized(access.size()), reg, at);
        if access.is_small() {
            let input = self.use_reg(old);
            let result = self.def(value);
            self.op(Opcode::load(access, false), result, Rm::Arg(input));
        }
    }

    pub(super) fn stack_alloc(&mut self, value: Value, size: Value, zero: bool) {
        self.demands.stack_alloc = true;
        if let Some(size @ 1..=FIXED_STACK_ALLOC) = self.constant(size) {
            let result = self.def(value);
            let size = (size as u32).next_multiple_of(16);
            self.emit(Inst::StackAllocFixed { result, size });
            if zero {
                let base = Base::Reg(self.use_reg(value));
                self.zero_block(Mem::new(base, 0), size);
            }
        } else {
            let reg = self.modify(value, size);
            self.emit(Inst::StackAlloc { reg, zero });
        }
    }

    pub(super) fn store_argument(&mut self, value: Value, area: StackArea, offset: u32) {
        self.store(
            value,
            MemTy::of(self.ty(value)),
            Mem::new(Base::Arguments(area), offset as i32),
        );
    }

    pub(super) fn copy_argument(&mut self, copied: StackStruct, area: StackArea) {
        let from = Mem::new(
            Base::Slot(self.mention(copied.slot)),
            copied.slot_offset as i32,
        );
        self.copy_block(
            Mem::new(Base::Arguments(area), copied.offset as i32),
            from,
            copied.size,
            false,
        );
    }

    /// Any callee but an operand. With `fixed`, the call may use no other register for its target.
    pub(super) fn callee(&mut self, callee: Callee, fixed: Option<Reg>) -> Target {
        match callee {
            Callee::Direct(code) => Target::Direct(code),
            Callee::Cell(cell) if self.linker.is_near(cell) => {
                Target::Indirect(Rm::Mem(Mem::new(Base::Near(cell), 0)))
            }
            Callee::Cell(cell) => {
                let cell = self.compute(Ty::I64, |lowerer, vreg| {
                    lowerer.load_constant(vreg, cell as i64)
                });
                let cell = if let Some(reg) = fixed {
                    self.use_fixed(cell, reg)
                } else {
                    self.use_reg(cell)
                };
                Target::Indirect(Rm::Mem(Mem::new(Base::Reg(cell), 0)))
            }
            Callee::Stub => Target::Cell(DISPATCH_CELL),
            Callee::Operand => panic!("a call without its target"),
        }
    }

    /// The jump itself can read a slot of a method table, which is not in the frame and cannot fault.
    fn tail_target(&mut self, target: Value, reg: Reg) -> Rm {
        let load = self
            .movable_load(target)
            .filter(|access| access.invariant && !access.faults);
        match (load, &self.function.insts[target].args[..]) {
            (Some(access), &[table]) if !self.function.op(table).is_floating() => {
                let base = Base::Reg(self.use_fixed(table, reg));
                Rm::Mem(Mem::new(base, access.place.offset))
            }
            _ => Rm::Arg(self.use_fixed(target, reg)),
        }
    }

    pub(super) fn call(
        &mut self,
        call: &Call,
        placement: &Placement,
        target: Option<Value>,
        tail: bool,
    ) -> Inst {
        // The epilog restores the preserved registers, and a native call needs rax.
        let fixed = if tail {
            Some(RAX)
        } else {
            call.unmanaged.then_some(R11)
        };
        let target = match (target, fixed) {
            (None, _) => self.callee(call.callee, fixed),
            (Some(target), Some(reg)) if tail => Target::Indirect(self.tail_target(target, reg)),
            (Some(target), Some(reg)) => Target::Indirect(Rm::Arg(self.use_fixed(target, reg))),
            // A fault must not happen while the collector is held for the stack arguments.
            (Some(target), None) if placement.stack_bytes > 0 => {
                Target::Indirect(Rm::Arg(self.use_any(target)))
            }
            (Some(target), None) => Target::Indirect(self.rm(target)),
        };
        if tail {
            Inst::TailJump(target)
        } else if call.unmanaged {
            let vectors = placement
                .places
                .iter()
                .filter(|place| matches!(place, ArgPlace::Reg(reg) if reg.is_vector()));
            Inst::NativeCall {
                target,
                vector_arguments: vectors.count() as u8,
                transition: call.transition.map(Box::new),
            }
        } else {
            Inst::Call(target)
        }
    }
}
