//! Calls, with their arguments and results as IL has them. `abi` decides where those go.

use cranelift_entity::entity_impl;
use smallvec::SmallVec;

use super::contract::Pieces;
use super::entities::Value;
use super::op::MemoryKind;
use super::slot::Slot;
use super::variable::Variable;
use crate::types::{MemTy, Ty};

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// What the instruction's operands are. Each argument has one, but for a struct.
    pub args: SmallVec<[Argument; 16]>,
    /// One for each [`Argument::Struct`].
    pub structs: Vec<StructArgument>,
    /// The types of what [`super::Op::Result`] indexes.
    pub results: SmallVec<[Ty; 4]>,
    /// The class of a struct result that the `structs` pass has yet to see.
    pub whole_result: Option<u64>,
    pub effects: Effects,
    /// The slot that the callee fills with its result, and does not keep the address of.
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
    /// For a debugger of optimised code: what the variables that change hold when it is made.
    pub variables: Vec<Variable>,
}

impl Call {
    /// A call with no arguments and no result.
    pub fn new(callee: Callee, effects: Effects) -> Call {
        Call {
            callee,
            args: SmallVec::new(),
            structs: Vec::new(),
            results: SmallVec::new(),
            whole_result: None,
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
            variables: Vec::new(),
        }
    }

    /// Whether it is still as the front end made it, with a struct that may have to be split.
    pub fn has_whole_structs(&self) -> bool {
        let is_whole = |passed: &StructArgument| matches!(passed.carrier, Carrier::Whole { .. });
        self.whole_result.is_some() || self.structs.first().is_some_and(is_whole)
    }

    /// The number of its operands, without the callee's address.
    pub fn operand_count(&self) -> usize {
        let of_structs: usize = self.structs.iter().map(StructArgument::operand_count).sum();
        self.args.len() - self.structs.len() + of_structs
    }

    /// What it passes straight from slots.
    pub fn parts(&self) -> impl Iterator<Item = &StackStruct> {
        self.structs
            .iter()
            .flat_map(|passed| match &passed.carrier {
                Carrier::Memory { parts, .. } => &parts[..],
                _ => &[],
            })
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut StackStruct> {
        self.structs
            .iter_mut()
            .flat_map(|passed| match &mut passed.carrier {
                Carrier::Memory { parts, .. } => &mut parts[..],
                _ => &mut [],
            })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    This,
    /// An explicit argument, or the generic context.
    Scalar,
    Struct,
    /// The address at which the callee stores its result. The `structs` pass adds it.
    ReturnBuffer,
    /// For [`Callee::Stub`].
    DispatchCell,
    /// The two that `CORINFO_HELP_PINVOKE_CALLI` takes besides the callee's.
    NativeTarget,
    NativeCookie,
}

#[derive(Clone, Debug)]
pub struct StructArgument {
    /// The runtime's handle.
    pub class: u64,
    pub size: u32,
    /// How it splits over registers, if enough are left. The `structs` pass finds them.
    pub pieces: Pieces,
    pub carrier: Carrier,
}

/// What the operands of a struct argument are.
#[derive(Clone, Debug)]
pub enum Carrier {
    /// As the front end gives it: an address, with the struct at this offset. If it `is_spare`, it
    /// fills a slot that the callee may have.
    Whole {
        offset: i32,
        memory: MemoryKind,
        is_spare: bool,
    },
    /// One for each piece.
    Pieces,
    /// One for the word, or the vector, at each of these offsets. The rest comes from slots.
    Memory {
        words: Vec<u32>,
        parts: Vec<StackStruct>,
    },
    /// The address of a copy, which the callee may change.
    Copy,
}

impl StructArgument {
    pub fn operand_count(&self) -> usize {
        match &self.carrier {
            Carrier::Whole { .. } | Carrier::Copy => 1,
            Carrier::Pieces => self.pieces.len(),
            Carrier::Memory { words, .. } => words.len(),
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

/// What stands for the result of an indirect call that has been made direct.
pub enum DirectCall {
    Void,
    Scalar(Value),
    /// Its class, and the address of a slot that holds it.
    Struct(u64, Value),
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
    /// `(class, object)`: null needs no call, nor does an object of one particular class.
    Cast(CastPath),
    /// `(class, object)`: nothing needs doing if the object is of exactly that class.
    Unbox,
    /// `(index, thread data)`: the base is in a table, if that has so many entries and this one is
    /// not null. The helper ignores its second argument, in which these are the offsets.
    ThreadStatic {
        count_offset: u32,
        table_offset: u32,
    },
}

/// What is known before a cast's helper is called.
#[derive(Clone, Copy, Debug)]
pub struct CastPath {
    /// It is an `isinst`.
    pub is_test: bool,
    pub may_be_null: bool,
    pub guesses: Guesses,
    pub others: OtherClasses,
}

/// The classes that the object is compared with in turn, if that is not just the one that the cast names.
pub type Guesses = [Option<Guess>; 3];

#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub class: u64,
    pub passes: bool,
    /// Of the objects that a profile has seen here.
    pub share: f32,
}

/// What becomes of an object that is not of the class that it is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherClasses {
    MayPass,
    GiveNull,
    /// The helper does that.
    Throw,
}

/// A routine of the framework's on a run of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteRoutine {
    /// `(to, from, size)`
    Move,
    /// `(to, size)`
    Clear,
    /// `(x, y, size)`
    Equal,
    /// `(to, count, value)`, for integers of this many bytes.
    Fill { element: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// Code at this address. The runtime adds a jump stub if it is out of reach.
    Direct(u64),
    /// Code whose address is in the cell at this address.
    Cell(u64),
    /// Code whose address is the instruction's last operand.
    Operand,
    /// Code whose address is in the [`Argument::DispatchCell`]: virtual stub dispatch.
    Stub,
}

/// Bytes of a slot that are passed in memory. `size` is rounded up to whole words, which the slot has
/// room for.
#[derive(Clone, Copy, Debug)]
pub struct StackStruct {
    pub slot: Slot,
    pub slot_offset: u32,
    pub size: u32,
    /// Where they are in the argument.
    pub offset: u32,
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
