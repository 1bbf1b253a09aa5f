//! What a function owes its callers, the runtime and a debugger.

use smallvec::SmallVec;

use super::entities::Value;
use super::slot::Slot;
use crate::types::{MemTy, Piece};

pub type Pieces = SmallVec<[Piece; 4]>;

/// The front end writes this, and the `structs` pass completes it. All other passes only read it,
/// which the pipeline checks.
#[derive(Clone, Debug, Default)]
pub struct Contract {
    /// In order: `this`, the generic context, then the signature's parameters.
    pub parameters: Vec<Parameter>,
    pub has_this: bool,
    /// The runtime's handle of the result's class, if that is a struct.
    pub struct_result: Option<u64>,
    /// The address of the method's return buffer, as it arrived.
    pub return_buffer: Option<Value>,
    /// Holds that address. An OSR method finds it there.
    pub return_buffer_slot: Option<Slot>,
    /// The size of the method's own stack arguments.
    pub incoming_stack_bytes: u32,
    /// Something must happen after the last call returns, or the frame must outlive it.
    pub forbids_tail_calls: bool,
    /// The generic context to report in the GC info. The prolog stores what arrives into the slot;
    /// if nothing does (in an OSR method), the slot holds it already.
    pub generic_context: Option<(Slot, ContextKind, Option<Arrival>)>,
    /// The `ReversePInvokeFrame` to report in the GC info.
    pub reverse_pinvoke_frame: Option<Slot>,
    /// The method has patchpoints: its frame must be one that an OSR method, RyuJIT's too, can
    /// take over.
    pub has_patchpoints: bool,
    /// This is an OSR method, entered on a Tier-0 frame with this `totalFrameSize`.
    pub tier0_frame_size: Option<u32>,
    /// A debugger must be able to stop it anywhere, and to tell every statement apart.
    pub debuggable: bool,
    /// If it calls, it joins the chain of frame pointers.
    pub links_frame: bool,
    /// The IL offsets at which the stack is empty, in rising order.
    pub statement_starts: Vec<u32>,
    /// For a debugger: the IL's number of a variable, and the slot that it is always in. In optimised code that
    /// holds only if the slot is still exposed at the end.
    pub variables: Vec<(u32, Slot)>,
    /// The word that guards the frame, if that turns out to have a buffer or a `localloc`.
    pub stack_cookie: Option<u64>,
    /// In an OSR method, where the Tier-0 frame has its cookie.
    pub tier0_cookie: Option<i32>,
    /// A profiler wants to hear when the method is entered and left.
    pub profiler: Option<ProfilerHandle>,
}

impl Contract {
    /// An OSR method goes on with a call that the profiler has already heard of.
    pub fn entry_hook(&self) -> Option<ProfilerHandle> {
        self.profiler.filter(|_| self.tier0_frame_size.is_none())
    }
}

/// What a profiler's hooks take to name the method.
#[derive(Clone, Copy, Debug)]
pub struct ProfilerHandle {
    pub address: u64,
    /// The handle is at that address.
    pub is_indirect: bool,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub ty: ParameterType,
    /// The slot that is to hold the argument when the method starts. A struct always has one.
    /// Without it, the argument is an [`Op::Incoming`](super::Op::Incoming).
    pub slot: Option<Slot>,
}

#[derive(Clone, Debug)]
pub enum ParameterType {
    Scalar(MemTy),
    /// The `structs` pass finds the pieces, of which a struct that is passed in memory has none.
    Struct {
        size: u32,
        pieces: Pieces,
    },
}

/// Something that is there when control arrives at an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arrival {
    /// The parameter of this index, or that piece of it.
    Argument {
        index: u16,
        piece: u8,
    },
    ReturnBuffer,
    /// An IL stub's hidden argument.
    StubSecret,
    /// What a catch or a filter is entered for.
    Exception,
}

impl Arrival {
    /// A whole argument.
    pub fn argument(index: usize) -> Arrival {
        Arrival::Argument {
            index: index as u16,
            piece: 0,
        }
    }
}

/// What the generic context of shared code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextKind {
    This,
    MethodDesc,
    MethodTable,
}
