//! Single instructions of the target, which the importer chooses for vector and hardware
//! intrinsics.
//!
//! The optimiser sees only that they are pure functions of their operands, and for the commonest
//! their [`Meaning`]. A vector of 8 bytes is an `F64` on arm64. x64's mask registers hold no values:
//! an instruction that needs one comes with a second, which moves the mask in or out.

use super::operators::Binary;
use crate::types::MemTy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    /// arm64: the word, with its register fields 0. x64: the opcode byte, two bits for the map,
    /// the mandatory prefix in the third byte, and the flags below.
    pub code: u32,
    pub form: Form,
    /// x64 only.
    pub imm: Option<u8>,
    pub meaning: Meaning,
}

impl Machine {
    /// On 512 bits.
    pub const LONGEST: u32 = 1 << 10;
    /// The immediate is no part of the instruction, but its rounding mode.
    pub const ROUNDS: u32 = 1 << 11;
    pub const WIDE: u32 = 1 << 24;
    /// On 256 bits.
    pub const LONG: u32 = 1 << 25;
    /// Without a VEX prefix.
    pub const LEGACY: u32 = 1 << 26;
    /// The last operand cannot be in memory, or would mean something else there.
    pub const REGISTERS_ONLY: u32 = 1 << 27;
    /// From memory it reads no more than one lane, so the operand may be a scalar.
    pub const READS_LANE: u32 = 1 << 28;
    pub const EVEX: u32 = 1 << 29;
    /// Its two operands may change places.
    pub const COMMUTES: u32 = 1 << 30;

    /// The same low bits as another type of the vector registers. Any further bits are undefined.
    pub const REINTERPRET: Machine = Machine::new(0, Form::Reinterpret);

    pub const fn new(code: u32, form: Form) -> Machine {
        Machine {
            code,
            form,
            imm: None,
            meaning: Meaning::Unknown,
        }
    }

    pub fn has(self, flag: u32) -> bool {
        self.code & flag != 0
    }

    /// x64: the mandatory prefix, the map and the opcode.
    pub fn opcode(self) -> [u8; 3] {
        let [byte, map, prefix, _] = self.code.to_le_bytes();
        [prefix, map & 3, byte]
    }
}

/// How the operands and the result map to the instruction's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// The result has a register of its own, and the operands follow in the assembler's order.
    Plain,
    /// The same, but the result overwrites the first operand.
    Accumulate,
    Reinterpret,
    /// x64: the result is the r/m operand.
    Outward,
    /// x64: the register field extends the opcode.
    Extended(u8),
    /// x64: gives 1 if this condition code holds afterwards, else 0.
    Test(u8),
    /// x64, `[low, high, divisor]`: the quotient of a double-width division, which may fault.
    Divide {
        signed: bool,
    },
    /// x64: it sets a mask register, whose bits fill the result's lanes of this many bytes.
    MaskToLanes(u8),
    /// x64: it sets a mask register, which is the result.
    MaskToBits,
    /// x64: it works on the lanes, of this many bytes, whose top bit is set in the mask operand.
    Masked(Masking, u8),
    /// x64, `[others, base, indices, mask]`: loads lanes from `base + (index << shift)`.
    Gather {
        shift: u8,
    },
}

impl Form {
    pub fn uses_memory(self) -> bool {
        matches!(
            self,
            Form::Gather { .. } | Form::Masked(Masking::Load | Masking::Store, _)
        )
    }
}

/// The operands of a [`Form::Masked`] instruction. `others` supplies the lanes that it leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Masking {
    /// `[others, x, mask]`
    Blend,
    /// `[others, mask, x]`
    Inward,
    /// The same, with the result as the r/m operand.
    Outward,
    /// `[address, mask, others]`. Without EVEX there are no others, and those lanes are 0.
    Load,
    /// `[address, mask, x]`
    Store,
}

/// What an instruction does, in terms that the fold rules know. Offsets and sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    Unknown,
    /// `[vector, part]`: the vector, with the low bytes of the part in this place.
    Insert {
        offset: u8,
        size: u8,
    },
    /// `[vector]`: these bytes are the result's lowest. An integer has zeros above them.
    Extract {
        offset: u8,
        size: u8,
    },
    /// `[x]`: this many of its low bytes, over and over.
    Splat(u8),
    /// `[x, y]`
    Lanewise(Binary, MemTy),
    /// `[x, y]`: all ones in the lanes that are equal.
    Equal(MemTy),
    /// `[x]`: the top bit of each lane of this size.
    TopBits(u8),
    /// `[x, y]`: 1 if no bit is set in both.
    Disjoint,
}
