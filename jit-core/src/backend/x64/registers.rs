//! The registers, and the types that stand for this target.

use jit_codeinfo::unwind::x64::Unwind;

use super::inst::{Cc, Inst, Jump};
use crate::backend::alloc::Registers;
use crate::backend::isa::Isa;
use crate::backend::lir::RegSet;
use crate::target::Reg;

pub const RAX: Reg = Reg::int(0);
pub const RCX: Reg = Reg::int(1);
pub const RDX: Reg = Reg::int(2);
pub const RBX: Reg = Reg::int(3);
pub const RSP: Reg = Reg::int(4);
pub const RBP: Reg = Reg::int(5);
pub const RSI: Reg = Reg::int(6);
pub const RDI: Reg = Reg::int(7);
pub const R10: Reg = Reg::int(10);
pub const R11: Reg = Reg::int(11);

pub const VOLATILE_INTEGERS: RegSet =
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
}
