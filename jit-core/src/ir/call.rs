//! Calls, with their arguments and results assigned to the ABI.

use cranelift_entity::entity_impl;
use smallvec::SmallVec;

use super::entities::Value;
use super::slot::Slot;
use crate::target::Reg;
use crate::types::MemTy;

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
    /// If the callee extends its result from a small integer, that type.
    pub small_result: Option<MemTy>,
    pub fast_path: Option<FastPath>,
    pub byte_routine: Option<ByteRoutine>,
    /// It may become a tail call if the runtime agrees.
    pub tail_candidate: Option<TailCandidate>,
    /// Its return buffer is the method's own.
    pub fills_return_buffer: bool,
    /// It is a virtual, interface or delegate call that can be imported again once its target is known.
    pub site: Option<SiteId>,
}

impl Call {
    /// A call with no arguments and no result.
    pub fn new(callee: Callee, effects: Effects) -> Call {
        Call {
            callee,
            args: SmallVec::new(),
            stack_structs: Vec::new(),
            stack_bytes: 0,
            results: SmallVec::new(),
            effects,
            return_slot: None,
            unmanaged: false,
            polls: false,
            transition: None,
            symbol: 0,
            small_result: None,
            fast_path: None,
            byte_routine: None,
            tail_candidate: None,
            fills_return_buffer: false,
            site: None,
        }
    }
}

/// The front end's name for a call site whose IL-level description it has kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SiteId(u32);
entity_impl!(SiteId, "site");

/// What has been found out about the target of an indirect call, by the runtime's handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownTarget {
    /// The receiver is null, or of exactly this class.
    Class(u64),
    /// The receiver is this object, which never moves.
    Object(u64),
    /// The call goes to the code at this address.
    Code(u64),
}

/// What stands for an indirect call that has been made direct.
pub struct DirectCall {
    pub result: Option<Value>,
}

/// The runtime's handles of the method that the IL names, and of the one known to run or else 0.
#[derive(Clone, Copy, Debug)]
pub struct TailCandidate {
    pub declared: u64,
    pub exact: u64,
}

/// The way from a generic context to an entry of its dictionary.
#[derive(Clone, Debug)]
pub struct DictionaryPath {
    /// Of each pointer that is followed, and last of the entry.
    pub offsets: SmallVec<[u32; 4]>,
    /// Where the dictionary says how large it is, if the entry may be past its end.
    pub size_offset: Option<u32>,
}

/// A test that makes a helper call unnecessary most of the time. Calls stay whole until late, so
/// that they can be merged and moved.
#[derive(Clone, Debug)]
pub enum FastPath {
    /// `(context, signature)`: the handle may be in the generic dictionary already.
    Dictionary(Box<DictionaryPath>),
    /// The class is initialised if the low bit of the word at this address is set.
    Initialized(u64),
    /// `(class, object)`: the object is the result if it is null or of exactly that class. With
    /// `decisive`, any other object gives null.
    Cast { decisive: bool },
    /// `(class, object)`: nothing needs doing if the object is of exactly that class.
    Unbox,
}

/// A routine of the framework's whose last argument is a number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteRoutine {
    /// `(to, from, size)`
    Move,
    /// `(to, size)`
    Clear,
    /// `(x, y, size)`
    Equal,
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
