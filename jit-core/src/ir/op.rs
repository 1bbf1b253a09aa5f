//! Operations. Each variant lists its operands in brackets.

use super::contract::Arrival;
use super::entities::CallId;
use super::machine::Machine;
use super::operators::{Binary, Cond, Unary};
use super::slot::Slot;

use crate::types::MemTy;

/// Null, and addresses up to here, fault. The runtime turns only such faults into
/// `NullReferenceException`.
pub const NULL_PAGE: i32 = 2048;

/// Where an array or a string keeps its length.
pub const LENGTH_OFFSET: u32 = 8;

/// What an instruction does. The result type is the instruction's `ty`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Floating. An integer (an `I32` is sign-extended), the bits of a float, a null pointer, or
    /// for a vector type the value of every 64-bit lane.
    Const(i64),
    /// Floating. An address or handle from the runtime; as a `Ref`, an object that never moves. Ask
    /// [`crate::backend::Linker::is_near`] before reaching it relative to the code.
    Address(u64),
    /// Floating, `I64`. The address of a byte in a slot.
    SlotAddress(Slot, i32),

    /// A block parameter: in `params`, not in `insts`.
    Param,
    /// An argument, or a handler's exception. These come first in an entry block.
    Incoming(Arrival),
    /// `[call]`. The call's result of this index. These follow their call directly; unused ones may
    /// be missing.
    Result(u8),

    /// `[x]`
    Unary(Unary),
    /// `[x, y]`, of one size, except for shift counts. A pointer plus or minus an `I64` is a
    /// `Byref`.
    Binary(Binary),
    /// `[x, y, z]`: `x * y + z` with one rounding. On x64 only with `avx2`.
    MulAdd,
    /// `[x, y]`: an `I32` that is 1 if the condition holds, else 0.
    Compare(Cond),
    /// `[x, y, then, else]`, with `then` and `else` in integer registers.
    Select(Cond),

    /// Its operands and result are as its [`Form`] says.
    Machine(Machine),
    /// The vector at this index of the function's `vector_constants`.
    VectorConstant(u32),

    /// `[address?]`
    Load(Access),
    /// `[value, address?]`
    Store(Access, Barrier),
    /// `[to address?, from address?]`. Never faults, and needs no barrier. The ranges are the same
    /// or apart. With `gc` they hold references, so the collector must not run while they are
    /// in flight, and aligned words must not tear. The back end gets sizes up to
    /// [`Op::MAX_BLOCK`].
    Copy {
        to: Place,
        from: Place,
        size: u32,
        gc: bool,
    },
    /// `[address?]`. Never faults; aligned words must not tear. The back end gets sizes up to
    /// [`Op::MAX_BLOCK`].
    Zero {
        to: Place,
        size: u32,
    },
    /// `[address, value]`, or `[address, value, expected]`. A full fence that gives the old value
    /// and faults on null. The access is an integer of any size, or a reference if null is stored.
    Atomic(Atomic, MemTy),
    Fence(Fence),

    /// `[pointer]`. Faults if the pointer is null, by reading a byte through it.
    NullCheck,
    /// `[x, y]`. Throws if the condition holds.
    ThrowIf(Cond, Throw),
    /// The operands of the call's `args`, then its target if that is
    /// [`super::Callee::Operand`]. Defines nothing.
    Call(CallId),
    /// `[size: I64]`. `localloc`: 16-byte aligned memory below the frame, probed page by page; null
    /// for size 0.
    StackAlloc {
        zero: bool,
    },
    /// `[x]`. A use that emits no code.
    KeepAlive,
    /// In debuggable code, the start of a statement: an instruction for a debugger to stop at.
    SequencePoint,
    /// `I64`. Where the method's return address is stored.
    ReturnAddressSlot,
    /// `I64`. The return address of the next call in this block.
    NextCallReturnAddress,
}

impl Op {
    /// The largest `Copy` or `Zero` that the back end expands; larger ones become helper calls
    /// before it runs.
    pub const MAX_BLOCK: u32 = 256;

    pub fn is_floating(self) -> bool {
        matches!(self, Op::Const(_) | Op::Address(_) | Op::SlotAddress(..))
    }
}

/// Where a memory operand's address starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Slot(Slot),
    /// The instruction's next address operand.
    Operand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub base: Base,
    pub offset: i32,
}

impl Place {
    pub fn in_slot(slot: Slot, offset: i32) -> Place {
        Place {
            base: Base::Slot(slot),
            offset,
        }
    }

    pub fn slot(self) -> Option<Slot> {
        match self.base {
            Base::Slot(slot) => Some(slot),
            Base::Operand => None,
        }
    }
}

/// One load or store. It need not be aligned unless it is volatile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub place: Place,
    pub ty: MemTy,
    /// The address may be null, and the hardware fault is the null check.
    pub faults: bool,
    /// A load acquires and a store releases; neither is merged or removed.
    pub volatile: bool,
    /// The location never changes once its address is known.
    pub invariant: bool,
    pub memory: MemoryKind,
}

impl Access {
    /// A plain access to a slot.
    pub fn of_slot(slot: Slot, offset: u32, ty: MemTy) -> Access {
        Access {
            place: Place::in_slot(slot, offset as i32),
            ty,
            faults: false,
            volatile: false,
            invariant: false,
            memory: MemoryKind::Any,
        }
    }
}

/// What kind of memory an address operand points to. Fields, elements and statics never
/// overlap each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    #[default]
    Any,
    /// The address operand is an object, so the offset names the field.
    Field,
    /// In an array or a string.
    Element,
    /// An element of an array whose elements have the access's type, but for their signedness.
    WholeElement,
    Static,
}

/// How a store of a reference informs the collector. The helper does the store; a fault inside it
/// is a null check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    None,
    /// The destination is in the GC heap: `CORINFO_HELP_ASSIGN_REF`.
    Heap,
    /// The destination may be anywhere: `CORINFO_HELP_CHECKED_ASSIGN_REF`.
    Checked,
}

/// An exception that a helper without arguments raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Throw {
    IndexOutOfRange,
    Overflow,
    DivideByZero,
    NullReference,
    ArgumentOutOfRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Exchange,
    Add,
    CompareExchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    Full,
    /// Earlier loads stay before all later accesses. No instruction on x64.
    Load,
    /// Earlier accesses stay before later stores. No instruction on x64.
    Store,
}
