//! arm64 instructions, before their operands have locations.

use super::encode::{self as op, Cc, Transfer};
use crate::backend::buffer::Fixup;
use crate::backend::lir::{Arg, RegSet, StackArea};
use crate::ir::{Atomic, Callee, Slot, Transition};
use crate::target::Reg;
use crate::types::MemTy;

#[derive(Clone, Copy, Debug)]
pub enum Base {
    Reg(Arg),
    Slot(Slot),
    Arguments(StackArea),
    /// Only for [`Inst::Access`], and with an offset of 0.
    Absolute(u64),
}

/// A base with any offset.
#[derive(Clone, Copy, Debug)]
pub struct Mem(pub Base, pub i32);

#[derive(Clone, Copy, Debug)]
pub enum Target {
    Known(Callee),
    Reg(Arg),
}

#[derive(Clone, Debug)]
pub enum Inst {
    /// One word, and the operands for its `Rd`, `Rn`, `Rm` and `Ra`.
    Op(u32, [Option<Arg>; 4]),
    Constant {
        result: Arg,
        value: i64,
    },
    /// The bits of a float, or of each half of a vector.
    FloatConstant {
        result: Arg,
        bits: i64,
        ty: MemTy,
    },
    /// Sixteen bytes of the read-only data.
    LoadData {
        result: Arg,
        offset: u32,
    },
    Address {
        result: Arg,
        of: Mem,
    },
    /// Without a register it stores 0. Unless it is `alone`, it may be paired with its neighbour.
    Access {
        transfer: Transfer,
        reg: Option<Arg>,
        at: Mem,
        alone: bool,
    },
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
    /// A loop of exclusive accesses. The inputs are the address, the value and the expected one.
    Exclusive {
        atomic: Atomic,
        ty: MemTy,
        result: Arg,
        inputs: [Arg; 3],
    },
    /// The register has the size, and gets the address.
    StackAlloc {
        reg: Arg,
        zero: bool,
    },
    NextReturnAddress(Arg),
    Call(Target),
    WriteBarrier(Target),
    NativeCall {
        target: Target,
        transition: Box<Transition>,
        results: RegSet,
    },
    TailJump(Target),
}

#[derive(Clone, Copy, Debug)]
pub enum Test {
    Flags(Cc),
    /// A `cbz`, `cbnz`, `tbz` or `tbnz`, with its register.
    Register(u32, Arg),
}

impl Test {
    pub fn negate(self) -> Test {
        match self {
            Test::Flags(cc) => Test::Flags(cc.negate()),
            Test::Register(word, arg) => Test::Register(word ^ op::NONZERO, arg),
        }
    }
}

/// An instruction that refers to a label.
#[derive(Clone, Copy, Debug)]
pub enum Jump {
    /// `b` or `bl`.
    Far(u32),
    /// A conditional branch without its distance. The long form is its opposite, around a `b`.
    If(u32),
    /// `adr`
    Address(Reg),
}

/// The distance's field, if it fits in that many bits.
fn words(distance: i64, bits: u32) -> Option<u32> {
    matches!(distance >> (bits + 1), 0 | -1).then_some((distance >> 2) as u32 & ((1 << bits) - 1))
}

fn distance_bits(branch: u32) -> u32 {
    if branch & 0x7E00_0000 == op::TBZ {
        14
    } else {
        19
    }
}

impl Fixup for Jump {
    fn size(self, long: bool) -> u32 {
        if long { 8 } else { 4 }
    }

    fn short_form_reaches(self, distance: i64) -> bool {
        !matches!(self, Jump::If(word) if words(distance, distance_bits(word)).is_none())
    }

    fn write(self, out: &mut Vec<u8>, distance: i64, long: bool) {
        let field = |distance, bits| words(distance, bits).expect("a label within reach");
        let word = match self {
            Jump::Far(word) => word | field(distance, 26),
            Jump::If(word) if long => {
                let opposite = word
                    ^ if word & 0xFF00_0000 == op::B_COND {
                        1
                    } else {
                        op::NONZERO
                    };
                out.extend((opposite | 2 << 5).to_le_bytes());
                op::B | field(distance - 4, 26)
            }
            Jump::If(word) => word | field(distance, distance_bits(word)) << 5,
            Jump::Address(reg) => op::ADR | field(distance, 19) << 5 | op::rd(reg),
        };
        out.extend(word.to_le_bytes());
    }
}
