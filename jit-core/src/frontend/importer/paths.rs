//! The edges that are waiting for their targets, and the state of the walk over a body.

use std::rc::Rc;

use crate::frontend::operand::Operand;
use crate::frontend::struct_value::Time;
use crate::frontend::variables::Known;
use crate::ir::{Block, Location};
use crate::types::Ty;
use crate::vm::Layout;

pub struct Arrival {
    pub from: Block,
    /// The index of the edge that is waiting for its target; none if the block has not been ended
    /// yet.
    pub edge: Option<usize>,
    pub weight: f32,
    pub stack: Vec<Operand>,
    pub known: Known,
    /// When memory last changed on this path.
    pub last_change: Time,
    pub il: u32,
}

/// A block, and how each stack entry gets to it.
#[derive(Clone)]
pub struct Meeting {
    pub block: Block,
    pub carriers: Vec<Carrier>,
}

#[derive(Clone)]
pub enum Carrier {
    Same,
    Param(Ty),
    Slot(Location, Rc<Layout>),
}

#[derive(Default)]
pub struct Walk {
    pub states: Vec<State>,
    pub irreducible: bool,
    /// Some block got its first arrival after its turn, as happens in an irreducible loop with a
    /// folded branch.
    pub missed: bool,
}

#[derive(Default)]
pub struct State {
    pub arrivals: Vec<Arrival>,
    /// An edge may arrive after it has been imported.
    pub open: bool,
    pub passed: bool,
    pub meeting: Option<Meeting>,
}
