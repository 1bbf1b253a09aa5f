//! Register allocation: a location for every operand, and the moves between instructions that make
//! it so.

mod allocation;
mod homes;
mod ion;
mod lifetimes;
mod local;
mod moves;

use super::lir::Body;
use crate::ir::Function;

pub use self::allocation::{Allocation, Loc, Move, Registers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    /// One pass, with values in memory between blocks.
    Local,
    /// The same pass, after homes have been chosen for the whole method.
    Global,
    /// regalloc2's backtracking allocator.
    Ion,
}

pub fn allocate(
    allocator: Allocator,
    function: &Function,
    body: &Body,
    registers: &Registers,
) -> Allocation {
    match allocator {
        Allocator::Local => local::allocate(body, registers, &homes::Homes::default()),
        Allocator::Global => local::allocate(body, registers, &homes::choose(body, registers)),
        Allocator::Ion => ion::allocate(function, body, registers),
    }
}
