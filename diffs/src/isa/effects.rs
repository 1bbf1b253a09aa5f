//! What an instruction does to the integer registers, as far as it takes to tell where a call goes
//! and which handles it is given.

/// An integer register, by its number in the encoding.
pub type Register = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Constant(u64),
    Register(Register),
    /// A register plus a constant.
    Sum {
        base: Register,
        offset: i32,
    },
    /// The word at a fixed address.
    Cell(u64),
    Memory {
        base: Register,
        offset: i32,
    },
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    Set(Register, Operand),
    /// A call, or a jump that may be a tail call.
    Call(Operand),
}

/// Memory at a constant distance from a register that is not the stack's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldAccess {
    pub offset: u32,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub effect: Effect,
    pub access: Option<FieldAccess>,
}

/// The registers with a role at a call (`clr-abi.md`).
pub struct Convention {
    pub arguments: [Register; 2],
    /// Holds the cell of an interface call.
    pub dispatch_cell: Register,
    /// A bit for each register that a call leaves as it was.
    pub preserved: u32,
}
