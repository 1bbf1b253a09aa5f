//! A compile's code as instructions, with its jump tables found. Listings and the perf score both
//! start here.

use std::collections::BTreeMap;

use jit_ee::output::{Outputs, RelocTarget, Section};

use crate::isa::{self, Flow, Instruction, Isa, Place, Reference};

/// How far before an indirect jump its table may be loaded.
const SWITCH_WINDOW: usize = 8;

pub struct Machine<'a> {
    pub outputs: &'a Outputs,
    pub isa: &'static dyn Isa,
    pub instructions: Vec<Instruction>,
    /// In the order of their jumps.
    pub tables: Vec<JumpTable>,
}

/// A switch's table: 32-bit distances from a place in the code.
pub struct JumpTable {
    /// The index of the instruction that jumps through it.
    pub jump: usize,
    pub data_offset: u32,
    pub base: u32,
    pub targets: Vec<u32>,
}

pub fn place_of(target: RelocTarget) -> Place {
    match target {
        RelocTarget::Code(offset) => Place::Code(offset),
        RelocTarget::Data(offset) => Place::Data(offset),
        RelocTarget::External(address) => Place::External(address),
    }
}

impl<'a> Machine<'a> {
    pub fn decode(outputs: &'a Outputs) -> Self {
        let references: Vec<Reference> = outputs
            .relocations_in(Section::Code)
            .map(|relocation| Reference {
                offset: relocation.offset,
                place: place_of(relocation.target),
            })
            .collect();
        let isa = isa::for_target(outputs.target);
        let mut machine = Self {
            outputs,
            isa,
            instructions: isa.decode(&outputs.code, &references),
            tables: Vec::new(),
        };
        let jumps = (0..machine.instructions.len())
            .filter(|&i| machine.instructions[i].flow == Flow::JumpIndirect);
        machine.tables = jumps.filter_map(|jump| machine.table_of(jump)).collect();
        machine
    }

    /// The index of the instruction that starts at this offset.
    pub fn index_at(&self, offset: u32) -> Option<usize> {
        self.instructions
            .binary_search_by_key(&offset, |instruction| instruction.offset)
            .ok()
    }

    /// Amounts by code offset, summed for each instruction.
    pub fn by_instruction(&self, amounts: &BTreeMap<u32, u64>) -> Vec<u64> {
        let mut sums = vec![0; self.instructions.len()];
        for (&offset, amount) in amounts {
            let next = self.instructions.partition_point(|it| it.offset <= offset);
            if let Some(index) = next.checked_sub(1) {
                sums[index] += amount;
            }
        }
        sums
    }

    /// The offsets at which the code refers to its data. Each starts an item, which ends where the
    /// next one starts.
    pub fn data_items(&self) -> impl Iterator<Item = u32> {
        self.instructions
            .iter()
            .filter_map(|instruction| match instruction.place {
                Some(Place::Data(offset)) => Some(offset),
                _ => None,
            })
    }

    /// JITs do not report their tables, so this looks for the pattern: load an entry, add a code
    /// address, jump.
    fn table_of(&self, jump: usize) -> Option<JumpTable> {
        let before = self.instructions[..jump]
            .iter()
            .rev()
            .take(SWITCH_WINDOW)
            .take_while(|i| i.flow == Flow::Next);
        let mut table = None;
        let mut base = None;
        for instruction in before {
            match instruction.place {
                Some(Place::Data(offset)) => table = table.or(Some(offset)),
                Some(Place::Code(offset)) => base = base.or(Some(offset)),
                _ => {}
            }
        }
        let data_offset = table?;
        let base = base?;
        let end = self
            .data_items()
            .filter(|&offset| offset > data_offset)
            .min();
        let bytes = self
            .outputs
            .data
            .get(data_offset as usize..end.map_or(self.outputs.data.len(), |end| end as usize))?;
        let targets = bytes
            .as_chunks()
            .0
            .iter()
            .map(|entry| base.wrapping_add(u32::from_le_bytes(*entry)));
        // Padding after a table is zeros, which would lead back to the start of the method.
        let mut targets: Vec<u32> = targets
            .take_while(|&target| self.index_at(target).is_some())
            .collect();
        while targets.last() == Some(&base) {
            targets.pop();
        }
        (!targets.is_empty()).then_some(JumpTable {
            jump,
            data_offset,
            base,
            targets,
        })
    }
}
