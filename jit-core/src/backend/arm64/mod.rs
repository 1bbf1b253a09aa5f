//! linux-arm64. `x16` and `x17` are the emitter's own, for targets and for offsets that no
//! instruction can hold.

mod emit;
mod encode;
mod frame;
mod inst;
mod lower;
mod lower_memory;
mod sequences;

use std::ops::Range;

use jit_codeinfo::unwind::arm64::Unwind;

use self::inst::{Inst, Jump, Target, Test};
use super::alloc::{Loc, Registers};
use super::buffer::Label;
use super::emit::Emitter;
use super::frame::{Frame, FrameRequest};
use super::isa::Isa;
use super::lir::{RegSet, VReg};
use super::lower::{Lowerer, StackArea};
use crate::ir::{Call, Callee, Cond, StackStruct, Ty, Value};
use crate::target::Reg;

const X16: Reg = Reg::int(16);
const X17: Reg = Reg::int(17);
const FP: Reg = Reg::int(29);
const LR: Reg = Reg::int(30);
/// The instruction decides which of the two this number means.
const SP: Reg = Reg::int(31);
const ZR: Reg = Reg::int(31);

pub struct Arm64;

impl Isa for Arm64 {
    type Inst = Inst;
    type Test = Test;
    type Fixup = Jump;
    type Unwind = Unwind;

    const ARCH: jit_codeinfo::Arch = jit_codeinfo::Arch::Arm64;
    const CODE_UNIT: u32 = 4;
    const REGISTERS: Registers = Registers {
        // x0 to x15; v0 to v7 and v16 to v31.
        volatile: RegSet(0xFFFF | 0xFFFF_00FF << 32),
        // x19 to x28; v8 to v15.
        preserved: RegSet(0x3FF << 19 | 0xFF00 << 32),
        spare: RegSet::of(&[Reg::int(14), Reg::int(15), Reg::vector(31)]),
        awkward: RegSet::EMPTY,
    };
    const SWITCH_CLOBBERS: RegSet = RegSet::EMPTY;

    fn lower(l: &mut Lowerer<Self>, value: Value) {
        l.lower(value);
    }

    fn materialise(l: &mut Lowerer<Self>, value: Value, vreg: VReg) {
        l.materialise(value, vreg);
    }

    fn lower_test(l: &mut Lowerer<Self>, cond: Cond, x: Value, y: Value) -> Test {
        l.branch_test(cond, x, y)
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

    fn lower_helper_call(_: &mut Lowerer<Self>, callee: Callee) -> Inst {
        Inst::Call(Target::Known(callee))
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

    fn unwind_info(unwind: &Unwind, range: Range<u32>, place: &dyn Fn(u32) -> u32) -> Vec<u8> {
        let (mut unwind, start) = (unwind.clone(), place(range.start));
        unwind.length = place(range.end) - start;
        unwind
            .epilogs
            .iter_mut()
            .for_each(|epilog| epilog.offset = epilog.offset.map(|raw| place(raw) - start));
        unwind.encode()
    }

    fn emit(e: &mut Emitter<Self>, inst: &Inst) {
        e.inst(inst);
    }

    fn emit_move(e: &mut Emitter<Self>, to: Loc, from: Loc, ty: Ty) {
        e.transfer(to, from, ty);
    }

    fn negate(test: Test) -> Test {
        test.negate()
    }

    fn branch(e: &mut Emitter<Self>, test: Test, target: Label) {
        e.branch(test, target);
    }

    fn jump(e: &mut Emitter<Self>, target: Label) {
        e.buffer.refer(Jump::Far(encode::B), target);
    }

    fn switch(e: &mut Emitter<Self>, table: u32, count: u32, default: Label) {
        e.switch(table, count, default);
    }

    fn call_funclet(e: &mut Emitter<Self>, target: Label) {
        e.buffer.refer(Jump::Far(encode::BL), target);
    }

    fn return_label(e: &mut Emitter<Self>, label: Label) {
        e.buffer.refer(Jump::Address(Reg::int(0)), label);
    }

    fn nops(e: &mut Emitter<Self>, size: u32) {
        (0..size / Self::CODE_UNIT).for_each(|_| e.word(encode::NOP));
    }

    fn trap(e: &mut Emitter<Self>) {
        e.word(encode::BRK);
    }
}
