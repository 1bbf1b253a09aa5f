//! What a target supplies. Everything else in the back end is shared.

use std::ops::Range;

use super::alloc::{Loc, Registers};
use super::buffer::{Fixup, Label};
use super::emit::Emitter;
use super::frame::{Frame, FrameRequest};
use super::lir::{RegSet, VReg};
use super::lower::{Lowerer, StackArea};
use crate::ir::{Call, Callee, Cond, StackStruct, Ty, Value};

pub trait Isa: Sized {
    type Inst;
    /// A condition that a branch can act on.
    type Test: Copy;
    type Fixup: Fixup;
    /// What the prolog and the epilogs of one fragment did.
    type Unwind: Default;

    const ARCH: jit_codeinfo::Arch;
    /// The size of the shortest instruction.
    const CODE_UNIT: u32;
    const REGISTERS: Registers;
    /// The registers that a jump through a table uses. They are among [`Registers::spare`], or not
    /// allocated.
    const SWITCH_CLOBBERS: RegSet;

    /// Lowers an instruction that is not a call, a check or an operation without code.
    fn lower(l: &mut Lowerer<Self>, value: Value);
    /// Defines `vreg` as a floating value.
    fn materialise(l: &mut Lowerer<Self>, value: Value, vreg: VReg);
    /// Emits a comparison for a branch. The test may have an operand, which is left pending.
    fn lower_test(l: &mut Lowerer<Self>, cond: Cond, x: Value, y: Value) -> Self::Test;
    fn store_argument(l: &mut Lowerer<Self>, value: Value, area: StackArea, offset: u32);
    fn copy_argument(l: &mut Lowerer<Self>, copied: StackStruct, area: StackArea);
    /// The call or tail jump, with the operands for its target left pending. `target` is for
    /// [`Callee::Operand`].
    fn lower_call(
        l: &mut Lowerer<Self>,
        call: &Call,
        target: Option<Value>,
        tail: bool,
    ) -> Self::Inst;
    /// A call of a helper without arguments.
    fn lower_helper_call(l: &mut Lowerer<Self>, callee: Callee) -> Self::Inst;

    fn frame(request: &FrameRequest) -> Frame;

    fn prolog(e: &mut Emitter<Self>);
    /// Undoes the prolog, and returns unless a tail call follows.
    fn epilog(e: &mut Emitter<Self>, returns: bool);
    /// `range` is the fragment's code before relaxation, and `place` maps such offsets to final
    /// ones.
    fn unwind_info(unwind: &Self::Unwind, range: Range<u32>, place: &dyn Fn(u32) -> u32)
    -> Vec<u8>;
    fn emit(e: &mut Emitter<Self>, inst: &Self::Inst);
    /// Never from memory to memory. Leaves the flags alone.
    fn emit_move(e: &mut Emitter<Self>, to: Loc, from: Loc, ty: Ty);
    fn negate(test: Self::Test) -> Self::Test;
    fn branch(e: &mut Emitter<Self>, test: Self::Test, target: Label);
    fn jump(e: &mut Emitter<Self>, target: Label);
    /// Jumps by the first operand, through the `count` code offsets at `table` in the data.
    fn switch(e: &mut Emitter<Self>, table: u32, count: u32, default: Label);
    fn call_funclet(e: &mut Emitter<Self>, target: Label);
    /// Puts the label's address into the return register.
    fn return_label(e: &mut Emitter<Self>, label: Label);
    /// Fills `size` bytes with the fewest instructions that do nothing.
    fn nops(e: &mut Emitter<Self>, size: u32);
    fn trap(e: &mut Emitter<Self>);
}
