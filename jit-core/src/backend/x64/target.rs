//! Where the shared parts of the back end find those of this target.

use std::ops::Range;

use jit_codeinfo::unwind::x64::Unwind;

use super::inst::{Cc, Inst, Jump};
use super::registers::{RAX, X64};
use super::{encode, frame};
use crate::abi::Placement;
use crate::backend::alloc::Loc;
use crate::backend::buffer::Label;
use crate::backend::emit::{Emitter, Encode};
use crate::backend::frame::{Frame, FrameRequest};
use crate::backend::lir::{Arg, StackArea, VReg};
use crate::backend::lower::{Lowerer, Select};
use crate::ir::{Call, Callee, Cond, StackStruct, Value};
use crate::target::Reg;
use crate::types::Ty;

impl Select for X64 {
    fn lower(lowerer: &mut Lowerer<Self>, value: Value) {
        lowerer.lower(value);
    }

    fn materialise(lowerer: &mut Lowerer<Self>, value: Value, vreg: VReg) {
        lowerer.materialise(value, vreg);
    }

    fn lower_test(lowerer: &mut Lowerer<Self>, cond: Cond, x: Value, y: Value) -> Cc {
        lowerer.compare(cond, x, y)
    }

    fn store_argument(lowerer: &mut Lowerer<Self>, value: Value, area: StackArea, offset: u32) {
        lowerer.store_argument(value, area, offset);
    }

    fn copy_argument(lowerer: &mut Lowerer<Self>, copied: StackStruct, area: StackArea) {
        lowerer.copy_argument(copied, area);
    }

    fn lower_call(
        lowerer: &mut Lowerer<Self>,
        call: &Call,
        placement: &Placement,
        target: Option<Value>,
        tail: bool,
    ) -> Inst {
        lowerer.call(call, placement, target, tail)
    }

    fn lower_helper_call(lowerer: &mut Lowerer<Self>, callee: Callee) -> Inst {
        Inst::Call(lowerer.callee(callee, None))
    }
}

impl Encode for X64 {
    fn frame(request: &FrameRequest) -> Frame {
        frame::outline(request)
    }

    fn prolog(emitter: &mut Emitter<Self>) {
        emitter.prolog();
    }

    fn after_prolog(emitter: &mut Emitter<Self>) {
        emitter.after_prolog();
    }

    fn before_epilog(emitter: &mut Emitter<Self>) {
        emitter.before_epilog();
    }

    fn epilog_size(frame: &Frame) -> u32 {
        frame::epilog_size(frame)
    }

    fn epilog(emitter: &mut Emitter<Self>, returns: bool) {
        emitter.epilog(returns);
    }

    fn unwind_info(unwind: &Unwind, _: Range<u32>, _: &dyn Fn(u32) -> u32) -> Vec<u8> {
        unwind.encode()
    }

    fn emit(emitter: &mut Emitter<Self>, inst: &Inst) {
        emitter.inst(inst);
    }

    fn emit_move(emitter: &mut Emitter<Self>, to: Loc, from: Loc, ty: Ty) {
        emitter.transfer(to, from, ty);
    }

    fn preset(emitter: &mut Emitter<Self>, reg: Reg, value: Value) {
        emitter.preset(reg, value);
    }

    fn negate(test: Cc) -> Cc {
        test.negate()
    }

    fn branch(emitter: &mut Emitter<Self>, test: Cc, target: Label) {
        emitter.branch(test, target);
    }

    fn jump(emitter: &mut Emitter<Self>, target: Label) {
        emitter.buffer.refer(Jump::Always, target);
    }

    fn switch(emitter: &mut Emitter<Self>, table: u32, count: u32, default: Label) {
        emitter.switch(emitter.reg(Arg(0)), table, count, default);
    }

    fn call_funclet(emitter: &mut Emitter<Self>, target: Label) {
        emitter.buffer.refer(Jump::Call, target);
    }

    fn return_label(emitter: &mut Emitter<Self>, label: Label) {
        emitter.buffer.refer(Jump::Address(RAX), label);
    }

    fn nops(emitter: &mut Emitter<Self>, size: u32) {
        for nop in encode::nops(size) {
            emitter.bytes(nop);
        }
    }

    fn trap(emitter: &mut Emitter<Self>) {
        emitter.bytes(&[0xCC]);
    }
}
