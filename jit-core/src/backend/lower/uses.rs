//! Where each value is defined and used, and what happens in between.

use cranelift_entity::EntityRef;

use crate::ir::{Barrier, Base, Block, Function, Op, Unary, Value};

/// How many instructions of a kind lie before some point, in layout order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Epoch {
    pub(super) effects: u32,
    pub(super) writes: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ValueFacts {
    /// The position in the layout of the block that defines it.
    pub(super) home: u32,
    pub(super) uses: u32,
    pub(super) address_uses: u32,
    pub(super) before: Epoch,
    /// It has a use that the backward walk reaches only after the definition.
    pub(super) forced: bool,
    /// A load that has become part of its user.
    pub(super) absorbed: bool,
    /// An `I32` whose register is known to have a zero upper half.
    pub(super) clean: bool,
}

pub(super) struct Facts {
    pub(super) values: Vec<ValueFacts>,
    /// By block: its predecessors' number, and the epoch at its exit.
    pub(super) blocks: Vec<(u32, Epoch)>,
    pub(super) position: u32,
    pub(super) now: Epoch,
}

impl Facts {
    pub fn new(function: &Function, optimize: bool) -> Facts {
        let mut values = vec![ValueFacts::default(); function.insts.len()];
        let mut blocks = vec![(0, Epoch::default()); function.blocks.len()];
        let mut epoch = Epoch::default();
        let note_use = |facts: &mut ValueFacts| facts.uses += 1;
        for (position, &block) in function.layout.iter().enumerate() {
            let data = &function.blocks[block];
            for &param in &data.params {
                let facts = &mut values[param.index()];
                facts.home = position as u32;
                facts.forced = facts.uses > 0;
                facts.clean = optimize;
            }
            for &value in &data.insts {
                let inst = &function.insts[value];
                for arg in inst.args.iter() {
                    note_use(&mut values[arg.index()]);
                }
                if let Op::Load(access) | Op::Store(access, Barrier::None) = inst.op
                    && access.place.base == Base::Operand
                {
                    values[inst.args[inst.args.len() - 1].index()].address_uses += 1;
                }
                let facts = &mut values[value.index()];
                facts.home = position as u32;
                facts.before = epoch;
                facts.forced = facts.uses > 0;
                facts.clean = !matches!(
                    inst.op,
                    Op::Incoming(_)
                        | Op::Result(_)
                        | Op::Atomic(..)
                        | Op::Unary(Unary::Truncate | Unary::Retype)
                );
                let behaviour = function.behaviour(value);
                epoch.effects += u32::from(behaviour.has_effect());
                epoch.writes += u32::from(behaviour.disturbs_reads());
            }
            for arg in data.end.operands() {
                note_use(&mut values[arg.index()]);
            }
            for edge in data.end.edges.iter() {
                blocks[edge.target.index()].0 += 1;
            }
            blocks[block.index()].1 = epoch;
        }
        let mut facts = Facts {
            values,
            blocks,
            position: 0,
            now: epoch,
        };
        if optimize {
            facts.find_clean_parameters(function);
        }
        facts
    }

    /// A parameter is clean unless something that is not can reach it.
    pub(super) fn find_clean_parameters(&mut self, function: &Function) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for edge in function
                .layout
                .iter()
                .flat_map(|&block| &function.blocks[block].end.edges)
            {
                for (&arg, param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                    if !self.values[arg.index()].clean && !function.op(arg).is_floating() {
                        changed |= std::mem::take(&mut self.values[param.index()].clean);
                    }
                }
            }
        }
    }

    pub fn enter(&mut self, position: usize) {
        self.position = position as u32;
    }

    pub fn reach_exit(&mut self, block: Block) {
        self.now = self.blocks[block.index()].1;
    }

    /// Moves to an instruction, and tells whether it is still to be lowered.
    pub fn reach(&mut self, value: Value) -> bool {
        self.now = self.values[value.index()].before;
        !self.values[value.index()].absorbed
    }

    /// The IR's blocks keep their layout positions as their numbers.
    pub fn home(&self, value: Value) -> usize {
        self.values[value.index()].home as usize
    }

    pub fn is_forced(&self, value: Value) -> bool {
        self.values[value.index()].forced
    }

    pub fn is_join(&self, block: Block) -> bool {
        self.blocks[block.index()].0 > 1
    }
}
