//! What every allocator is given, and gives.

use crate::backend::lir::RegSet;
use crate::target::Reg;
use crate::types::Ty;

/// The registers that may be allocated.
pub struct Registers {
    /// Those that a call destroys. Lower numbers are preferred.
    pub volatile: RegSet,
    /// Those that a method must save before it uses them. Of a vector register, only the low 8
    /// bytes are kept.
    pub preserved: RegSet,
    /// Volatile ones that hold nothing between blocks: two for integers and one for vectors.
    pub spare: RegSet,
    /// Preserved ones that make addresses longer, and so are chosen last.
    pub awkward: RegSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Loc {
    Reg(Reg),
    /// The index of the first word in the spill area.
    Spill(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Loc,
    pub from: Loc,
    pub ty: Ty,
}

#[derive(Debug, Default)]
pub struct Allocation {
    /// One for each of the body's operands.
    pub locations: Vec<Loc>,
    /// Each with the instruction that it precedes, in order. None is from memory to memory.
    pub moves: Vec<(u32, Move)>,
    /// A filter shares no spill slot with other code, because it runs while the frame that threw
    /// is still reported.
    pub spill_words: u32,
}

impl Allocation {
    pub fn used_registers(&self) -> RegSet {
        let mut used = RegSet::EMPTY;
        for location in self
            .locations
            .iter()
            .chain(self.moves.iter().map(|(_, step)| &step.to))
        {
            if let Loc::Reg(reg) = *location {
                used.insert(reg);
            }
        }
        used
    }
}
