//! Calls, with their arguments and results assigned to the ABI.

use cranelift_entity::entity_impl;
use smallvec::SmallVec;

use super::Slot;
use crate::target::Reg;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(u32);
entity_impl!(CallId, "call");

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// Where each of the instruction's operands goes.
    pub args: SmallVec<[ArgPlace; 6]>,
    /// Structs that are copied from slots into the stack arguments. The copy holds references that
    /// nobody reports until the call is made, so the collector must not run between the first
    /// stack argument and the call.
    pub stack_structs: Vec<StackStruct>,
    /// The size of the stack arguments.
    pub stack_bytes: u32,
    /// The registers that [`super::Op::Result`] indexes.
    pub results: SmallVec<[Reg; 4]>,
    pub effects: Effects,
    /// The slot that the callee fills through its return buffer argument, and does not keep the
    /// address of.
    pub return_slot: Option<Slot>,
    /// The callee is native code: the upper halves of the vector registers should be clean, and on
    /// x64 `al` holds the number of vector arguments.
    pub unmanaged: bool,
    /// The runtime can stop the thread for the collector during the call, as it can in managed code
    /// and in preemptive mode. It cannot in its own native routines.
    pub polls: bool,
    pub transition: Option<Transition>,
    /// The runtime's handle of the method, or else a helper number, for listings. 0 if there is
    /// neither.
    pub symbol: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// Code at this address. The runtime adds a jump stub if it is out of reach.
    Direct(u64),
    /// Code whose address is in the cell at this address.
    Cell(u64),
    /// Code whose address is the instruction's last operand.
    Operand,
    /// Code whose address is in the cell that this argument register points to: virtual stub
    /// dispatch.
    CellInRegister(Reg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgPlace {
    Reg(Reg),
    /// An offset in the stack arguments. For a tail call these are the method's own incoming ones,
    /// which are large enough.
    Stack(u32),
}

/// `size` is rounded up to whole words, which the slot has room for.
#[derive(Clone, Copy, Debug)]
pub struct StackStruct {
    pub slot: Slot,
    pub slot_offset: u32,
    pub size: u32,
    pub stack_offset: u32,
}

/// What the optimiser may assume about a call. All of them may throw and may run the collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effects {
    /// Reads and writes any memory but unexposed slots.
    Any,
    /// Gives a new object, and may be removed if that is unused.
    Allocates,
    /// `(class, length)`: the same for an array, but a wrong length throws.
    AllocatesArray,
    /// The same arguments give the same result, and it may be removed if that is unused.
    Pure,
    /// The same arguments give the same result, or the same exception.
    Checks,
    /// The same arguments give the same result, but the first call may run a class constructor.
    Initializes,
}

/// The switch to preemptive mode around a P/Invoke (clr-abi.md, "Per-call-site PInvoke work").
///
/// The frame is already initialised and linked. As one unit, the back end stores the stack pointer,
/// the frame pointer and the return address into it, clears the thread's GC state byte, calls, sets
/// that byte to 1, calls `CORINFO_HELP_STOP_FOR_GC` (keeping the results) if the 32-bit word at
/// `trap` is not 0, and clears the stored return address. No reference may be in a register
/// meanwhile, and the method saves all callee-saved integer registers.
#[derive(Clone, Copy, Debug)]
pub struct Transition {
    /// The `InlinedCallFrame`.
    pub frame: Slot,
    /// Holds the runtime's `Thread` pointer.
    pub thread: Slot,
    pub call_site_sp_offset: u32,
    pub saved_fp_offset: u32,
    pub return_address_offset: u32,
    pub gc_state_offset: u32,
    pub trap: u64,
}
