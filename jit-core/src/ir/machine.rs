//! Single instructions of the target, which the importer chooses for vector and hardware
//! intrinsics.
//!
//! The optimiser sees only that they are pure functions of their operands. A vector of 8 bytes is
//! an `F64` on arm64.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    /// arm64: the word, with its register fields 0. x64: the opcode byte, then a byte each for the
    /// map and the mandatory prefix, then the flags below.
    pub code: u32,
    pub form: Form,
    /// x64 only.
    pub imm: Option<u8>,
}

impl Machine {
    pub const WIDE: u32 = 1 << 24;
    /// On 256 bits.
    pub const LONG: u32 = 1 << 25;
    /// Without a VEX prefix.
    pub const LEGACY: u32 = 1 << 26;
    /// The last operand cannot be in memory, or would mean something else there.
    pub const REGISTERS_ONLY: u32 = 1 << 27;
    /// From memory it reads no more than one lane, so the operand may be a scalar.
    pub const READS_LANE: u32 = 1 << 28;

    /// With an EVEX prefix, no mask, and registers only.
    pub const EVEX: u32 = 1 << 29;

    /// Its two operands may change places.
    pub const COMMUTES: u32 = 1 << 30;

    /// The same low bits as another type of the vector registers. Any further bits are undefined.
    pub const REINTERPRET: Machine = Machine {
        code: 0,
        form: Form::Reinterpret,
        imm: None,
    };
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
}
