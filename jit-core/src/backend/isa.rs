//! A target's types and registers. `Select` adds its choice of instructions, and `Encode` their bytes.

use super::alloc::Registers;
use super::buffer::Fixup;
use super::lir::RegSet;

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
}
