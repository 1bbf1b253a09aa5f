//! x64 instructions, before their operands have locations.

use super::encode::{Alu, Field, Imm, Opcode};
use crate::backend::buffer::Fixup;
use crate::backend::lir::{Arg, StackArea};
use crate::ir::{Slot, Transition};
use crate::target::Reg;
use crate::types::Ty;

#[derive(Clone, Copy, Debug)]
pub enum Base {
    Reg(Arg),
    None,
    Slot(Slot),
    Arguments(StackArea),
    /// An address within reach of the code. It takes no index.
    Near(u64),
    /// The read-only data. It takes no index.
    Data,
}

#[derive(Clone, Copy, Debug)]
pub struct Mem {
    pub base: Base,
    /// With its shift.
    pub index: Option<(Arg, u8)>,
    pub offset: i32,
}

impl Mem {
    pub fn new(base: Base, offset: i32) -> Mem {
        Mem {
            base,
            index: None,
            offset,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Rm {
    /// A register, or a spill slot if the operand allows one.
    Arg(Arg),
    Mem(Mem),
    /// The mask register.
    Mask,
}

/// `k1`, the one mask register that is used. It holds nothing beyond the next instruction.
pub const MASK: Field<Arg> = Field::Extension(1);

/// A condition code, or one of the two conditions on floats that need the parity flag too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(pub u8);

impl Cc {
    pub const O: Cc = Cc(0);
    pub const NO: Cc = Cc(1);
    pub const B: Cc = Cc(2);
    pub const AE: Cc = Cc(3);
    pub const E: Cc = Cc(4);
    pub const NE: Cc = Cc(5);
    pub const BE: Cc = Cc(6);
    pub const A: Cc = Cc(7);
    pub const NS: Cc = Cc(9);
    pub const P: Cc = Cc(10);
    pub const NP: Cc = Cc(11);
    pub const L: Cc = Cc(12);
    pub const GE: Cc = Cc(13);
    pub const LE: Cc = Cc(14);
    pub const G: Cc = Cc(15);
    pub const E_AND_NP: Cc = Cc(16);
    pub const NE_OR_P: Cc = Cc(17);

    pub fn negate(self) -> Cc {
        Cc(self.0 ^ 1)
    }

    pub fn is_compound(self) -> bool {
        self.0 >= 16
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Target {
    Direct(u64),
    Indirect(Rm),
    /// The code whose address is where this argument register points.
    Cell(Reg),
}

#[derive(Clone, Debug)]
pub enum Inst {
    /// One instruction with a ModRM byte.
    Op {
        code: Opcode,
        field: Field<Arg>,
        extra: Option<Arg>,
        rm: Rm,
        imm: Imm,
    },
    /// `result` is in the register of one of the inputs. `exchanged` is the opcode if that is the
    /// second.
    Either {
        code: Opcode,
        exchanged: Opcode,
        result: Arg,
        inputs: [Arg; 2],
    },
    /// An instruction that names a fourth register in its immediate.
    Blend {
        code: Opcode,
        result: Arg,
        extra: Arg,
        rm: Rm,
        mask: Arg,
    },
    /// The copies are of the other lanes to the result, and of the mask to a scratch register.
    Gather {
        code: Opcode,
        ty: Ty,
        at: Mem,
        copies: [(Arg, Arg); 2],
    },
    /// An `add` or a `lea`, whichever suits the registers. The flags are undefined.
    Add {
        wide: bool,
        result: Arg,
        inputs: [Arg; 2],
    },
    AddImm {
        wide: bool,
        result: Arg,
        input: Arg,
        imm: i32,
    },
    AluImm {
        op: Alu,
        size: u32,
        rm: Rm,
        imm: i32,
    },
    /// Compares with 0, for any condition.
    TestSelf {
        size: u32,
        input: Arg,
    },
    /// 0 destroys the flags.
    Constant {
        result: Arg,
        value: i64,
    },
    /// An instruction whose result does not depend on its inputs if they are the same.
    Idiom {
        code: Opcode,
        result: Arg,
        imm: Imm,
    },
    /// Gives 0 or 1. A compound condition needs the scratch register.
    Set {
        cc: Cc,
        result: Arg,
        scratch: Option<Arg>,
    },
    ByteSwap {
        wide: bool,
        reg: Arg,
    },
    /// Of `rax`, extended into `rdx`.
    Divide {
        wide: bool,
        signed: bool,
        divisor: Arg,
    },
    /// With the scratch register, a 64-bit input is unsigned.
    IntToFloat {
        double: bool,
        wide: bool,
        result: Arg,
        input: Arg,
        scratch: Option<Arg>,
    },
    FloatToInt {
        double: bool,
        wide: bool,
        signed: bool,
        result: Arg,
        input: Arg,
        scratch: Arg,
    },
    /// The scratch registers are for pieces below 16 bytes, and for the others.
    Copy {
        to: Mem,
        from: Mem,
        size: u32,
        gc: bool,
        scratch: [Option<Arg>; 2],
    },
    Zero {
        to: Mem,
        size: u32,
        scratch: Option<Arg>,
    },
    Fence,
    /// The register has the size, and gets the address.
    StackAlloc {
        reg: Arg,
        zero: bool,
    },
    StackAllocFixed {
        result: Arg,
        size: u32,
    },
    NextReturnAddress(Arg),
    Call(Target),
    WriteBarrier(Target),
    NativeCall {
        target: Target,
        vector_arguments: u8,
        transition: Option<Box<Transition>>,
    },
    TailJump(Target),
}

/// An instruction that refers to a label.
#[derive(Clone, Copy, Debug)]
pub enum Jump {
    Always,
    If(Cc),
    Call,
    /// `lea`
    Address(Reg),
}

impl Fixup for Jump {
    fn size(self, long: bool) -> u32 {
        match self {
            Jump::Always | Jump::If(_) if !long => 2,
            Jump::Always | Jump::Call => 5,
            Jump::If(_) => 6,
            Jump::Address(_) => 7,
        }
    }

    fn short_form_reaches(self, distance: i64) -> bool {
        self.size(false) > 2 || i8::try_from(distance - 2).is_ok()
    }

    fn write(self, out: &mut Vec<u8>, distance: i64, long: bool) {
        let displacement = (distance - i64::from(self.size(long))) as i32;
        match self {
            Jump::Always if !long => return out.extend([0xEB, displacement as u8]),
            Jump::If(cc) if !long => return out.extend([0x70 | cc.0, displacement as u8]),
            Jump::Always => out.push(0xE9),
            Jump::If(cc) => out.extend([0x0F, 0x80 | cc.0]),
            Jump::Call => out.push(0xE8),
            Jump::Address(reg) => out.extend([
                0x48 | (reg.number() >> 3) << 2,
                0x8D,
                (reg.number() & 7) << 3 | 5,
            ]),
        }
        out.extend(displacement.to_le_bytes());
    }
}
