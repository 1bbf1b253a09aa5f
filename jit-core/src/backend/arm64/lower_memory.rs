//! Instruction selection for memory. An address is a base with either an offset or an index, so one
//! with both needs a further register, which must not hold a pointer that has strayed from its
//! object.

use super::encode::{self as op, Alu, Extend, Shift, Transfer};
use super::inst::{Base, Inst, Mem, Target};
use super::registers::{Arm64, ZR};
use crate::backend::linker::BackendHelper;
use crate::backend::lir::{Arg, RegSet, StackArea, VReg};
use crate::backend::lower::Lowerer;
use crate::backend::lower::patterns::{Address, Index, Pointer, Widening};
use crate::ir::{Access, Atomic, Barrier, Op, Place, StackStruct, Value};
use crate::target::Reg;
use crate::types::{MemTy, Ty};

/// The first element of an array or a string is at most this far into the object.
const HEADER: i32 = 16;

impl Lowerer<'_, Arm64> {
    fn base_type(&self, base: Pointer) -> Ty {
        match base {
            Pointer::Value(value) => self.ty(value),
            Pointer::Slot(_) => Ty::I64,
        }
    }

    fn base_register(&mut self, base: Pointer) -> VReg {
        match base {
            Pointer::Value(value) => self.vreg(value),
            Pointer::Slot(slot) => self.compute(Ty::I64, |lowerer, vreg| {
                let result = lowerer.def(vreg);
                lowerer.emit(Inst::Address {
                    result,
                    of: Mem(Base::Slot(slot), 0),
                });
            }),
        }
    }

    fn index_register(&mut self, index: Index) -> (VReg, Extend) {
        match self.widened(index.value) {
            (narrow, _) if narrow == index.value || self.ty(narrow).is_gc() => {
                (self.vreg(index.value), Extend::Uxtx)
            }
            (narrow, Widening::Sign) => (self.vreg(narrow), Extend::Sxtw),
            (narrow, _) => (self.vreg(narrow), Extend::Uxtw),
        }
    }

    /// `base + index` in a register, and the offset that is left.
    fn add_index(&mut self, address: Address, index: Index) -> (VReg, i32) {
        let base_type = self.base_type(address.base);
        let base = self.base_register(address.base);
        let (mut term, extend) = self.index_register(index);
        let mut add = Alu::Add.extended(true, extend, index.shift.into());
        let mut offset = address.offset;
        let stays_inside = address.regrouped == 0
            || (base_type == Ty::Ref && (0..=HEADER).contains(&address.regrouped));
        if base_type.is_gc() && !stays_inside {
            let constant = self.integer(address.regrouped.into());
            term = self.compute(Ty::I64, |lowerer, sum| {
                lowerer.op2(add, sum, constant, term)
            });
            add = Alu::Add.shifted(true, Shift::Lsl, 0);
            offset -= address.regrouped;
        }
        (
            self.compute(
                if base_type.is_gc() {
                    Ty::Byref
                } else {
                    Ty::I64
                },
                |lowerer, sum| lowerer.op2(add, sum, base, term),
            ),
            offset,
        )
    }

    /// The address without an index.
    fn mem(&mut self, address: Address) -> Mem {
        match (address.base, address.index) {
            (Pointer::Slot(slot), None) => Mem(Base::Slot(slot), address.offset),
            (Pointer::Value(base), None) => Mem(Base::Reg(self.use_reg(base)), address.offset),
            (_, Some(index)) => {
                let (sum, offset) = self.add_index(address, index);
                Mem(Base::Reg(self.use_reg(sum)), offset)
            }
        }
    }

    fn place(&mut self, place: Place, operand: Option<&Value>) -> Mem {
        let address = self.address(place, operand.copied());
        self.mem(address)
    }

    /// The whole address in one register.
    fn pointer(&mut self, address: Address) -> VReg {
        match address {
            Address {
                base,
                index: None,
                offset: 0,
                ..
            } => self.base_register(base),
            _ => self.compute(
                if self.base_type(address.base).is_gc() {
                    Ty::Byref
                } else {
                    Ty::I64
                },
                |lowerer, vreg| {
                    let of = lowerer.mem(address);
                    let result = lowerer.def(vreg);
                    lowerer.emit(Inst::Address { result, of });
                },
            ),
        }
    }

    /// For an address that is a constant.
    fn absolute(&self, address: Address) -> Option<Mem> {
        let (Pointer::Value(base), None) = (address.base, address.index) else {
            return None;
        };
        let Op::Address(start) = self.function.op(base) else {
            return None;
        };
        let whole = start.wrapping_add_signed(address.offset.into());
        Some(Mem(Base::Absolute(whole), 0))
    }

    /// `reg` adds the operand that is loaded or stored.
    fn access(
        &mut self,
        transfer: Transfer,
        address: Address,
        reg: impl FnOnce(&mut Self) -> Option<Arg>,
    ) {
        match address
            .index
            .filter(|it| address.offset == 0 && [0, transfer.scale()].contains(&it.shift.into()))
        {
            Some(index) => {
                let base = self.base_register(address.base);
                let (term, extend) = self.index_register(index);
                let n = self.use_reg(base);
                let m = self.use_reg(term);
                let d = reg(self);
                let word = transfer.indexed(extend, index.shift != 0) | d.map_or(op::rd(ZR), |_| 0);
                self.emit(Inst::Op(word, [d, Some(n), Some(m), None]));
            }
            None => {
                let at = self.absolute(address).unwrap_or_else(|| self.mem(address));
                let reg = reg(self);
                self.emit(Inst::Access {
                    transfer,
                    reg,
                    at,
                    alone: false,
                });
            }
        }
    }

    pub(super) fn load(&mut self, value: Value, transfer: Transfer, address: Address) {
        self.access(transfer, address, |lowerer| Some(lowerer.def(value)));
    }

    /// How to store a value: a zero of any scalar type comes from the zero register.
    fn store_transfer(&self, value: Value, ty: MemTy) -> (Transfer, bool) {
        let is_zero = self.constant(value) == Some(0) && ty.size() <= 8;
        (
            Transfer::store(if is_zero { MemTy::int(ty.size()) } else { ty }),
            is_zero,
        )
    }

    pub(super) fn stored(&mut self, value: Value, ty: MemTy) -> (Transfer, Option<Arg>) {
        let (transfer, is_zero) = self.store_transfer(value, ty);
        (
            transfer,
            (!is_zero).then(|| self.use_reg(self.without_conversions(value, ty.size()))),
        )
    }

    pub(super) fn lower_memory(&mut self, value: Value) {
        let function = self.function;
        let args = &function.insts[value].args[..];
        match function.op(value) {
            Op::Load(access) => {
                let address = self.address(access.place, args.first().copied());
                if access.volatile {
                    self.acquire(value, access.ty, address)
                } else {
                    self.load(value, Transfer::load(access.ty), address)
                }
            }
            Op::Store(access, barrier) => self.store(access, barrier, args),
            Op::Copy { to, from, size, gc } => {
                let to = self.place(to, args.first());
                let from = self.place(from, args.last());
                self.copy_block(to, from, size, gc);
            }
            Op::Zero { to, size } => {
                let to = self.place(to, args.first());
                let scratch = (size > 32).then(|| self.scratch(Ty::V128));
                self.emit(Inst::Zero { to, size, scratch });
            }
            Op::Atomic(atomic, ty) => self.atomic(value, atomic, ty, args),
            Op::NullCheck => {
                let at = Mem(Base::Reg(self.use_reg(args[0])), 0);
                self.emit(Inst::Access {
                    transfer: Transfer::load(MemTy::U8),
                    reg: None,
                    at,
                    alone: true,
                });
            }
            op => panic!("{op:?} has no arm64 lowering"),
        }
    }

    /// Defines `value` as a load of `ty` would, from a zero-extended one that `define` makes.
    fn sign_extended(&mut self, value: Value, ty: MemTy, define: impl FnOnce(&mut Self, VReg)) {
        if matches!(ty, MemTy::I8 | MemTy::I16) {
            let unsigned = self.compute(Ty::I32, define);
            self.op1(
                op::bitfield(false, true, 0, 8 * ty.size(), 0),
                value,
                unsigned,
            );
        } else {
            let vreg = self.vreg(value);
            define(self, vreg);
        }
    }

    fn acquire(&mut self, value: Value, ty: MemTy, address: Address) {
        if ty.ty().is_int() {
            let pointer = self.pointer(address);
            self.sign_extended(value, ty, |lowerer, result| {
                lowerer.op1(op::sized(op::LDAR, ty), result, pointer)
            });
        } else {
            let at = self.mem(address);
            let reg = Some(self.def(value));
            self.emit(Inst::Access {
                transfer: Transfer::load(ty),
                reg,
                at,
                alone: true,
            });
            self.bare(op::DMB_ISHLD);
        }
    }

    fn store(&mut self, access: Access, barrier: Barrier, args: &[Value]) {
        let value = args[0];
        let address = self.address(access.place, args.get(1).copied());
        if barrier != Barrier::None {
            // The helper's store releases.
            let to = self.pointer(address);
            let registers = [14, 15, 12].map(Reg::int);
            self.use_fixed(to, registers[0]);
            self.use_fixed(value, registers[1]);
            let helper = Target::Known(self.linker.helper(BackendHelper::WriteBarrier(barrier)));
            self.emit_clobbering(Inst::WriteBarrier(helper), RegSet::of(&registers));
        } else if access.volatile && access.ty.ty().is_int() {
            let pointer = self.pointer(address);
            let n = self.use_reg(pointer);
            let d = self.use_reg(value);
            self.emit(Inst::Op(
                op::sized(op::STLR, access.ty),
                [Some(d), Some(n), None, None],
            ));
        } else {
            if access.volatile {
                self.bare(op::DMB_ISH);
            }
            self.access(
                self.store_transfer(value, access.ty).0,
                address,
                |lowerer| lowerer.stored(value, access.ty).1,
            );
        }
    }

    fn copy_block(&mut self, to: Mem, from: Mem, size: u32, gc: bool) {
        let scratch = [16, 32].map(|least| (size >= least).then(|| self.scratch(Ty::V128)));
        self.emit(Inst::Copy {
            to,
            from,
            size,
            gc,
            scratch,
        });
    }

    pub(super) fn copy_argument(&mut self, copied: StackStruct, area: StackArea) {
        let from = Mem(
            Base::Slot(self.mention(copied.slot)),
            copied.slot_offset as i32,
        );
        self.copy_block(
            Mem(Base::Arguments(area), copied.offset as i32),
            from,
            copied.size,
            false,
        );
    }

    fn atomic(&mut self, value: Value, atomic: Atomic, ty: MemTy, args: &[Value]) {
        self.sign_extended(value, ty, |lowerer, old| match atomic {
            _ if !lowerer.target.atomics => {
                let inputs = [0, 1, args.len() - 1].map(|index| lowerer.use_reg(args[index]));
                let result = lowerer.def_early(old);
                lowerer.emit(Inst::Exclusive {
                    atomic,
                    ty,
                    result,
                    inputs,
                });
            }
            Atomic::Add => lowerer.op2(op::sized(op::LDADDAL, ty), old, args[0], args[1]),
            Atomic::Exchange => lowerer.op2(op::sized(op::SWPAL, ty), old, args[0], args[1]),
            Atomic::CompareExchange => {
                let m = lowerer.modify(old, args[2]);
                let n = lowerer.use_reg(args[0]);
                let d = lowerer.use_reg(args[1]);
                lowerer.emit(Inst::Op(
                    op::sized(op::CASAL, ty),
                    [Some(d), Some(n), Some(m), None],
                ));
            }
        });
    }
}
