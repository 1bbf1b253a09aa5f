//! The registers, and the types that stand for this target.

use jit_codeinfo::unwind::arm64::Unwind;

use super::inst::{Inst, Jump, Test};
use crate::backend::alloc::Registers;
use crate::backend::isa::Isa;
use crate::backend::lir::RegSet;
use crate::target::Reg;

pub const X16: Reg = Reg::int(16);
pub const X17: Reg = Reg::int(17);
pub const FP: Reg = Reg::int(29);
pub const LR: Reg = Reg::int(30);
/// The instruction decides which of the two this number means.
pub const SP: Reg = Reg::int(31);
pub const ZR: Reg = Reg::int(31);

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
}
