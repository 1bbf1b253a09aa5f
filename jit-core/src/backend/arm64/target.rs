//! Where the shared parts of the back end find those of this target.

use std::ops::Range;

use jit_codeinfo::unwind::arm64::Unwind;

use super::inst::{Inst, Jump, Target, Test};
use super::registers::Arm64;
use super::{bases, encode, frame};
use crate::abi::Placement;
use crate::backend::alloc::Loc;
use crate::backend::buffer::Label;
use crate::backend::emit::{Emitter, Encode};
use crate::backend::frame::{AddressBase, BaseRequest, Frame, FrameRequest};
use crate::backend::isa::Isa;
use crate::backend::lir::{StackArea, VReg};
use crate::backend::lower::{Lowerer, Select};
use crate::ir::{Call, Callee, Cond, StackStruct, Value};
use crate::target::Reg;
use crate::types::Ty;

impl Select for Arm64 {
    fn lower(lowerer: &mut Lowerer<Self>, value: Value) {
        lowerer.lower(value);
    }

    fn materialise(lowerer: &mut Lowerer<Self>, value: Value, vreg: VReg) {
        lowerer.materialise(value, vreg);
    }

    fn lower_test(lowerer: &mut Lowerer<Self>, cond: Cond, x: Value, y: Value) -> Test {
        lowerer.branch_test(cond, x, y)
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
        _: &Placement,
        target: Option<Value>,
        tail: bool,
    ) -> Inst {
        lowerer.call(call, target, tail)
    }

    fn lower_helper_call(_: &mut Lowerer<Self>, callee: Callee) -> Inst {
        Inst::Call(Target::Known(callee))
    }
}

impl Encode for Arm64 {
    fn address_bases(request: &BaseRequest<Self>) -> Vec<AddressBase> {
        bases::choose(request)
    }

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

    fn unwind_info(unwind: &Unwind, range: Range<u32>, place: &dyn Fn(u32) -> u32) -> Vec<u8> {
        let mut unwind = unwind.clone();
        let start = place(range.start);
        unwind.length = place(range.end) - start;
        for epilog in unwind.epilogs.iter_mut() {
            epilog.offset = epilog.offset.map(|raw| place(raw) - start);
        }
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

    fn negate(test: Test) -> Test {
        test.negate()
    }

    fn branch(emitter: &mut Emitter<Self>, test: Test, target: Label) {
        emitter.branch(test, target);
    }

    fn jump(emitter: &mut Emitter<Self>, target: Label) {
        emitter.buffer.refer(Jump::Far(encode::B), target);
    }

    fn switch(emitter: &mut Emitter<Self>, table: u32, count: u32, default: Label) {
        emitter.switch(table, count, default);
    }

    fn call_funclet(emitter: &mut Emitter<Self>, target: Label) {
        emitter.buffer.refer(Jump::Far(encode::BL), target);
    }

    fn return_label(emitter: &mut Emitter<Self>, label: Label) {
        emitter.buffer.refer(Jump::Address(Reg::int(0)), label);
    }

    fn nops(emitter: &mut Emitter<Self>, size: u32) {
        for _ in 0..size / Self::CODE_UNIT {
            emitter.word(encode::NOP);
        }
    }

    fn trap(emitter: &mut Emitter<Self>) {
        emitter.word(encode::BRK);
    }
}
