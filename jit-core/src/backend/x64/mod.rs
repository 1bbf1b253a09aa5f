//! linux-x64.

mod emit;
mod encode;
mod frame;
mod inst;
mod lower;
mod lower_float;
mod lower_machine;
mod lower_memory;
mod sequences;

use std::ops::Range;

use jit_codeinfo::unwind::x64::Unwind;

use self::inst::{Cc, Inst, Jump};
use super::alloc::{Loc, Registers};
use super::buffer::Label;
use super::emit::Emitter;
use super::frame::{Frame, FrameRequest};
use super::isa::Isa;
use super::lir::{RegSet, VReg};
use super::lower::{Lowerer, StackArea};
use crate::ir::{Call, Callee, Cond, StackStruct, Ty, Value};
use crate::target::Reg;

const RAX: Reg = Reg::int(0);
const RCX: Reg = Reg::int(1);
const RDX: Reg = Reg::int(2);
const RBX: Reg = Reg::int(3);
const RSP: Reg = Reg::int(4);
const RBP: Reg = Reg::int(5);
const RSI: Reg = Reg::int(6);
const RDI: Reg = Reg::int(7);
const R10: Reg = Reg::int(10);
const R11: Reg = Reg::int(11);

const VOLATILE_INTEGERS: RegSet =
    RegSet::of(&[RAX, RCX, RDX, RSI, RDI, Reg::int(8), Reg::int(9), R10, R11]);

pub struct X64;

impl Isa for X64 {
    type Inst = Inst;
    type Test = Cc;
    type Fixup = Jump;
    type Unwind = Unwind;

    const ARCH: jit_codeinfo::Arch = jit_codeinfo::Arch::X64;
    const CODE_UNIT: u32 = 1;
    const REGISTERS: Registers = Registers {
        volatile: RegSet(VOLATILE_INTEGERS.0 | 0xFFFF << 32),
        preserved: RegSet::of(&[RBX, Reg::int(12), Reg::int(13), Reg::int(14), Reg::int(15)]),
        spare: RegSet::of(&[R10, R11, Reg::vector(15)]),
        awkward: RegSet::of(&[Reg::int(12), Reg::int(13)]),
    };
    const SWITCH_CLOBBERS: RegSet = RegSet::of(&[R10, R11]);

    fn lower(l: &mut Lowerer<Self>, value: Value) {
        l.lower(value);
    }

    fn materialise(l: &mut Lowerer<Self>, value: Value, vreg: VReg) {
        l.materialise(value, vreg);
    }

    fn lower_test(l: &mut Lowerer<Self>, cond: Cond, x: Value, y: Value) -> Cc {
        l.compare(cond, x, y)
    }

    fn store_argument(l: &mut Lowerer<Self>, value: Value, area: StackArea, offset: u32) {
        l.store_argument(value, area, offset);
    }

    fn copy_argument(l: &mut Lowerer<Self>, copied: StackStruct, area: StackArea) {
        l.copy_argument(copied, area);
    }

    fn lower_call(l: &mut Lowerer<Self>, call: &Call, target: Option<Value>, tail: bool) -> Inst {
        l.call(call, target, tail)
    }

    fn lower_helper_call(l: &mut Lowerer<Self>, callee: Callee) -> Inst {
        Inst::Call(l.callee(callee, None))
    }

    fn frame(request: &FrameRequest) -> Frame {
        frame::outline(request)
    }

    fn prolog(e: &mut Emitter<Self>) {
        e.prolog();
    }

    fn epilog(e: &mut Emitter<Self>, returns: bool) {
        e.epilog(returns);
    }

    fn unwind_info(unwind: &Unwind, _: Range<u32>, _: &dyn Fn(u32) -> u32) -> Vec<u8> {
        unwind.encode()
    }

    fn emit(e: &mut Emitter<Self>, inst: &Inst) {
        e.inst(inst);
    }

    fn emit_move(e: &mut Emitter<Self>, to: Loc, from: Loc, ty: Ty) {
        e.transfer(to, from, ty);
    }

    fn negate(test: Cc) -> Cc {
        test.negate()
    }

    fn branch(e: &mut Emitter<Self>, test: Cc, target: Label) {
        e.branch(test, target);
    }

    fn jump(e: &mut Emitter<Self>, target: Label) {
        e.buffer.refer(Jump::Always, target);
    }

    fn switch(e: &mut Emitter<Self>, table: u32, count: u32, default: Label) {
        e.switch(table, count, default);
    }

    fn call_funclet(e: &mut Emitter<Self>, target: Label) {
        e.buffer.refer(Jump::Call, target);
    }

    fn return_label(e: &mut Emitter<Self>, label: Label) {
        e.buffer.refer(Jump::Address(RAX), label);
    }

    fn nops(e: &mut Emitter<Self>, size: u32) {
        encode::nops(size).for_each(|nop| e.bytes(nop));
    }

    fn trap(e: &mut Emitter<Self>) {
        e.bytes(&[0xCC]);
    }
}
