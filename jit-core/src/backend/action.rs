//! What each instruction of the low-level IR does, in the terms of one target.

use super::isa::Isa;
use super::lir::{BlockId, Body, Data, Demands};

/// What an instruction does.
pub enum Action<I: Isa> {
    Machine(I::Inst),
    /// `[source, destination]`: a move of the destination's type, or nothing if they share a
    /// register.
    Copy,
    /// Only its operands matter: incoming registers, or a value that is kept alive.
    Nothing,
    /// An instruction that does nothing.
    Nop,
    /// The collector must not run from here until the next call has been made.
    HoldCollector,
    /// Leaves for a block that throws, if the test holds.
    Guard(I::Test, BlockId),

    Jump,
    /// To the first successor if the test holds, else to the second.
    Branch(I::Test),
    /// `[index]`. The last target is the default.
    Switch(Vec<BlockId>),
    Return,
    /// The epilog, and then this jump.
    TailCall(I::Inst),
    Unreachable,
    LeaveCatch(BlockId),
    CallFinally {
        handler: BlockId,
        next: BlockId,
    },
    /// Returns from a finally, a fault or a filter.
    EndFunclet,
}

/// The result of lowering.
pub struct Lowered<I: Isa> {
    pub body: Body,
    /// One for each instruction of the body.
    pub actions: Vec<Action<I>>,
    pub data: Data,
    pub demands: Demands,
}
