//! The one intermediate representation, shared by both tiers and both targets.
//!
//! A [`Function`] is a graph of blocks in SSA form, with block parameters in place of phis. Each
//! instruction defines at most one [`Value`], which is also the instruction's name. Values are
//! scalars or vectors. Structs, and in unoptimised code all IL locals, live in frame [`Slot`]s;
//! promotion turns the parts of slots into values.
//!
//! The rules, which [`verify`] checks:
//!
//! 1. **Floating values** ([`Op::is_floating`]: constants and slot addresses) are in no block and
//!    may be used anywhere. The back end makes them where they are used. Every other value
//!    dominates its uses.
//! 2. **Entries.** Control arrives from outside at the entry block, at each handler and filter, and
//!    at the blocks that [`Exit::LeaveCatch`] and [`Exit::CallFinally`] name. Entries have no
//!    predecessors and no parameters, and dominance is taken from a root above all of them. So no
//!    value lives across an exception or into another funclet: such data is in slots. Edges never
//!    cross from one funclet to another.
//! 3. **Types say how the collector treats a value**, and `I64`, `Ref` and `Byref` mix freely as
//!    operands. An `I64` or `Ref` may be passed to a `Byref` block parameter; only [`Unary::Retype`]
//!    hides a pointer from the collector. The upper half of a register that holds an `I32` is
//!    undefined.
//! 4. **Slots are untracked roots.** The back end reports every reference in every slot that the
//!    function mentions for the whole method, and zeroes those references in the prolog unless the
//!    caller supplied them.
//! 5. **There are no registers.** Calls, parameters and returns say what is passed, and `abi` where.
//! 6. Instructions with effects run in order. A fault or a failed check must see all earlier
//!    stores, those to slots included, and no later one.
//!    [`Function::behaviour`] says which those are.
//! 7. **Guards.** An instruction that is valid only after a check names it in its [`Guard`], and
//!    the check dominates it like any operand. Without a name, it relies on all that precedes it.
//! 8. **A slot's size is exact.** An access may reach past it into [`SlotData::room`], but what is
//!    there belongs to no value.

mod builder;
mod call;
mod cfg;
mod contract;
mod entities;
mod fold;
mod function;
mod graph;
mod legality;
mod location;
mod machine;
mod op;
mod operators;
mod region;
mod slot;
mod text;
mod tracked;
mod variable;
mod verify;

pub use self::builder::{Builder, InsertionPoint, InstBuilder, RARELY};
pub use self::call::{
    Argument, ByteRoutine, Call, Callee, Carrier, CastPath, DictionaryPath, DirectCall, Effects,
    FastPath, Guess, Guesses, KnownTarget, OtherClasses, SiteId, StackStruct, StructArgument,
    TailCandidate, Transition,
};
pub use self::cfg::Cfg;
pub use self::contract::{
    Arrival, ContextKind, Contract, Parameter, ParameterType, Pieces, ProfilerHandle,
};
pub use self::entities::{Block, CallId, Value, full_map};
pub use self::fold::{
    Bounds, Decision, Folded, bounds_of, decide, fold, is_length, is_non_null, origin,
};
pub use self::function::{
    Args, BlockData, Edge, Exit, Function, Guard, Inst, NO_IL, Revision, Terminator, VectorBytes,
    args_of,
};
pub use self::graph::EdgeKind;
pub use self::legality::Behaviour;
pub use self::location::Location;
pub use self::machine::{Form, Machine, Masking, Meaning};
pub use self::op::{
    Access, Atomic, Barrier, Base, Fence, LENGTH_OFFSET, MemoryKind, NULL_PAGE, Op, Place, Throw,
};
pub use self::operators::{Binary, Cond, Unary};
pub use self::region::{Clause, HandlerKind, Region, RegionData, RegionKind};
pub use self::slot::{Home, Slot, SlotData};
pub use self::text::{ParseError, parse};
pub use self::tracked::Tracked;
pub use self::variable::{Holder, Variable};
pub use self::verify::verify;
