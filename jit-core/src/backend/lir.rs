//! The low-level IR: machine instructions over virtual registers, still in SSA form.
//!
//! A [`Body`] holds what the register allocator needs and is the same for every target. What each
//! instruction does is kept beside it as an `Action`, which names its operands by their position
//! in the instruction's operand list.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub};

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::ir::{Region, Value};
use crate::target::Reg;
use crate::types::Ty;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(u32);
entity_impl!(VReg, "r");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "m");

/// A set of machine registers, by [`Reg::index`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    pub const INTEGERS: RegSet = RegSet(u32::MAX as u64);
    pub const VECTORS: RegSet = RegSet(!(u32::MAX as u64));

    pub const fn of(registers: &[Reg]) -> RegSet {
        match registers {
            [] => RegSet::EMPTY,
            [first, rest @ ..] => RegSet(1 << first.index() | RegSet::of(rest).0),
        }
    }

    /// The register file that holds values of `ty`.
    pub fn file(ty: Ty) -> RegSet {
        if ty.is_int() {
            RegSet::INTEGERS
        } else {
            RegSet::VECTORS
        }
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.index();
    }

    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.index());
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg::from_index(self.0.trailing_zeros() as usize))
    }

    /// In ascending order.
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|&reg| self.remove(reg)))
    }
}

impl BitOr for RegSet {
    type Output = RegSet;
    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;
    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

/// A position in an instruction's operand list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arg(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before anything is written.
    Use,
    /// Still needed after the results and the clobbered registers have been written.
    LateUse,
    Def,
    /// Written while the inputs are still needed. Temporaries are of this kind.
    EarlyDef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    Reg,
    /// For a use: a register or a spill slot.
    Any,
    Fixed(Reg),
    /// For a definition: the register of that use, which it overwrites.
    Reuse(Arg),
    /// As `Reuse`, but the instruction can exchange that use with the next one.
    ReuseEither(Arg),
    /// For a definition: any register, but that of this use gives shorter code.
    Near(Arg),
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: VReg,
    pub role: Role,
    pub constraint: Constraint,
}

impl Operand {
    pub fn is_use(self) -> bool {
        matches!(self.role, Role::Use | Role::LateUse)
    }
}

#[derive(Clone, Debug)]
pub struct InstData {
    pub operands: Range<u32>,
    pub clobbers: RegSet,
    /// Its part of [`Body::presets`].
    pub presets: Range<u32>,
    pub il: u32,
}

impl InstData {
    /// Calls do, among others.
    pub fn clobbers_any(&self) -> bool {
        !self.clobbers.is_empty()
    }

    pub fn operand_range(&self) -> Range<usize> {
        self.operands.start as usize..self.operands.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Control arrives from outside, so the block stays even if it is empty.
    Entry,
    InOrder,
    /// Passes the arguments of one edge of a branch.
    Edge,
    /// Rarely run: it goes wherever its region has a gap.
    Aside,
}

/// The last instruction of a block is its exit, and defines nothing.
#[derive(Clone, Debug)]
pub struct BlockData {
    pub insts: Range<u32>,
    pub params: SmallVec<[VReg; 2]>,
    pub successors: SmallVec<[BlockId; 2]>,
    /// For the parameters of the only successor.
    pub args: SmallVec<[VReg; 2]>,
    pub weight: f32,
    pub region: Option<Region>,
    pub funclet: Option<Region>,
    pub placement: Placement,
    /// It calls managed code, which gives the runtime a chance to stop the thread.
    pub polls: bool,
}

impl BlockData {
    pub fn inst_range(&self) -> Range<usize> {
        self.insts.start as usize..self.insts.end as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    pub ty: Ty,
    /// It is a block parameter, or is used outside the block that defines it.
    pub global: bool,
}

#[derive(Debug, Default)]
pub struct Body {
    pub vregs: PrimaryMap<VReg, VRegData>,
    pub blocks: PrimaryMap<BlockId, BlockData>,
    /// Every block, in the order of their instructions.
    pub order: Vec<BlockId>,
    pub insts: Vec<InstData>,
    pub operands: Vec<Operand>,
    /// The arguments of calls that are constants. Each is made in its register once the other
    /// operands are in theirs, so it needs no allocation and is in nobody's way.
    pub presets: Vec<(Reg, Value)>,
    /// Those of one call are adjacent.
    pub watches: Vec<Watch>,
}

/// A value that a debugger knows as a variable.
#[derive(Clone, Copy, Debug)]
pub struct Watch {
    /// The IL's.
    pub number: u32,
    pub vreg: VReg,
    /// The instruction at which it is that variable, with its block. Without one, it is everywhere.
    pub call: Option<(BlockId, u32)>,
}

impl Body {
    pub fn operands_of(&self, inst: usize) -> &[Operand] {
        &self.operands[self.insts[inst].operand_range()]
    }

    pub fn presets_of(&self, inst: usize) -> &[(Reg, Value)] {
        let presets = &self.insts[inst].presets;
        &self.presets[presets.start as usize..presets.end as usize]
    }
}

/// Read-only data.
#[derive(Clone, Debug, Default)]
pub struct Data {
    pub bytes: Vec<u8>,
    pub alignment: u32,
    constants: rustc_hash::FxHashMap<SmallVec<[u8; 16]>, u32>,
}

impl Data {
    /// The offset of new, zeroed bytes.
    pub fn reserve(&mut self, size: usize, alignment: usize) -> u32 {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset + size, 0);
        self.alignment = self.alignment.max(alignment as u32);
        offset as u32
    }

    /// The offset of a constant, which is aligned to its size.
    pub fn constant(&mut self, bytes: &[u8]) -> u32 {
        if let Some(&offset) = self.constants.get(bytes) {
            return offset;
        }
        let offset = self.reserve(bytes.len(), bytes.len());
        self.bytes[offset as usize..].copy_from_slice(bytes);
        self.constants.insert(bytes.into(), offset);
        offset
    }
}

/// What the instructions ask of the frame.
#[derive(Debug, Default)]
pub struct Demands {
    /// How many instructions mention each slot.
    pub slot_mentions: Vec<u32>,
    pub outgoing_bytes: u32,
    /// There is a call that needs an aligned stack.
    pub calls: bool,
    /// There is one that is expected to return, other than of a helper that allocates, casts or looks up.
    pub returning_calls: bool,
    pub tail_calls: bool,
    pub stack_alloc: bool,
    /// There is a P/Invoke that switches the thread's mode.
    pub transitions: bool,
    /// The size of the widest value in a vector register.
    pub widest_vector: u32,
}

/// Where the stack arguments of a call go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackArea {
    Outgoing,
    /// Over the method's own, for a tail call.
    Incoming,
}
