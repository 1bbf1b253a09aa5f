//! The flow graph and loops of machine code.
//!
//! Blocks also end where the IL map starts a statement, so each belongs to one statement. A loop is
//! the target of a retreating edge, with those of its depth-first descendants that lead to that
//! edge; that covers irreducible loops too.

use std::ops::Range;

use jit_ee::il_offset;
use smallvec::SmallVec;

use crate::isa::Flow;
use crate::machine::Machine;

#[derive(Default)]
pub struct Block {
    pub instructions: Range<usize>,
    pub successors: SmallVec<[usize; 2]>,
    pub predecessors: SmallVec<[usize; 2]>,
    /// The `finally` funclet that its last instruction calls. That is among the successors too.
    pub calls: Option<usize>,
    pub traps: bool,
    /// The IL offset of its statement.
    pub statement: Option<u32>,
    /// Its place in [`Graph::order`].
    pub rank: usize,
    pub is_header: bool,
    /// The header of the innermost loop around it. For a header, that is the next loop out.
    pub enclosing: Option<usize>,
}

pub struct Graph {
    /// In the order of the code. The first is the entry.
    pub blocks: Vec<Block>,
    /// Reverse postorder. It includes handlers and other blocks that the entry does not lead to.
    pub order: Vec<usize>,
}

impl Graph {
    pub fn build(machine: &Machine) -> Self {
        let mut graph = Self {
            blocks: blocks(machine),
            order: Vec::new(),
        };
        for from in 0..graph.blocks.len() {
            for to in graph.blocks[from].successors.clone() {
                graph.blocks[to].predecessors.push(from);
            }
        }
        let descendants = graph.walk();
        graph.find_loops(&descendants);
        graph
    }

    /// The block that holds the instruction with this index.
    pub fn block_of(&self, instruction: usize) -> usize {
        self.blocks
            .partition_point(|block| block.instructions.end <= instruction)
    }

    /// The headers of the loops that hold a block, innermost first.
    pub fn loops_of(&self, block: usize) -> impl Iterator<Item = usize> {
        let innermost = if self.blocks[block].is_header {
            Some(block)
        } else {
            self.blocks[block].enclosing
        };
        std::iter::successors(innermost, |&header| self.blocks[header].enclosing)
    }

    pub fn is_in_loop(&self, block: usize, header: usize) -> bool {
        self.loops_of(block).any(|around| around == header)
    }

    /// Sets the order, and returns for each block the preorder numbers of itself and its
    /// descendants.
    fn walk(&mut self) -> Vec<Range<usize>> {
        let mut descendants = vec![0..0; self.blocks.len()];
        let mut seen = vec![false; self.blocks.len()];
        let mut visited = 0;
        let mut path: Vec<(usize, usize)> = Vec::new();
        for root in 0..self.blocks.len() {
            let mut entering = Some(root);
            loop {
                if let Some(block) = entering.filter(|&block| !seen[block]) {
                    seen[block] = true;
                    descendants[block].start = visited;
                    visited += 1;
                    path.push((block, 0));
                }
                let Some((block, next)) = path.last_mut() else {
                    break;
                };
                entering = self.blocks[*block].successors.get(*next).copied();
                *next += 1;
                if entering.is_none() {
                    descendants[*block].end = visited;
                    self.order.push(*block);
                    path.pop();
                }
            }
        }
        self.order.reverse();
        for (rank, &block) in self.order.iter().enumerate() {
            self.blocks[block].rank = rank;
        }
        descendants
    }

    fn find_loops(&mut self, descendants: &[Range<usize>]) {
        let mut work: Vec<usize> = Vec::new();
        // Inner loops come later in the order, and are found first.
        for &header in self.order.iter().rev() {
            let is_inside =
                |block: &usize| descendants[header].contains(&descendants[*block].start);
            work.extend(
                self.blocks[header]
                    .predecessors
                    .iter()
                    .copied()
                    .filter(is_inside),
            );
            self.blocks[header].is_header = !work.is_empty();
            while let Some(block) = work.pop() {
                let outermost = self.loops_of(block).last().unwrap_or(block);
                if outermost != header {
                    self.blocks[outermost].enclosing = Some(header);
                    work.extend(
                        self.blocks[outermost]
                            .predecessors
                            .iter()
                            .copied()
                            .filter(is_inside),
                    );
                }
            }
        }
    }
}

fn blocks(machine: &Machine) -> Vec<Block> {
    let instructions = &machine.instructions;
    let mut statements: Vec<(usize, u32)> = machine
        .outputs
        .boundaries
        .iter()
        .filter_map(|m| Some((machine.index_at(m.native_offset)?, m.il_offset)))
        .collect();
    // Of the statements that start at one instruction, all but the last are empty.
    statements.sort_by_key(|&(index, _)| index);
    let funclets: Vec<usize> = machine
        .outputs
        .unwind
        .iter()
        .filter_map(|unwind| machine.index_at(unwind.start))
        .collect();

    let mut starts = vec![false; instructions.len() + 1];
    starts[0] = true;
    for (index, instruction) in instructions.iter().enumerate() {
        if let Flow::Branch(to) | Flow::Jump(to) | Flow::CallLocal(to) = instruction.flow
            && let Some(target) = machine.index_at(to)
        {
            starts[target] = true;
        }
        starts[index + 1] |= !matches!(instruction.flow, Flow::Next | Flow::Padding | Flow::Call);
    }
    let cases = machine
        .tables
        .iter()
        .flat_map(|table| &table.targets)
        .filter_map(|&to| machine.index_at(to));
    for index in cases
        .chain(statements.iter().map(|&(index, _)| index))
        .chain(funclets.iter().copied())
    {
        starts[index] = true;
    }
    let starts: Vec<usize> = (0..instructions.len())
        .filter(|&index| starts[index])
        .collect();
    let block_at = |offset: u32| {
        starts
            .binary_search_by_key(&offset, |&index| instructions[index].offset)
            .ok()
    };

    let mut statements = statements.into_iter().peekable();
    let mut statement = None;
    let block = |(number, &start): (usize, &usize)| {
        while let Some((_, il)) = statements.next_if(|&(index, _)| index <= start) {
            statement = (il < il_offset::EPILOG).then_some(il);
        }
        let end = starts
            .get(number + 1)
            .copied()
            .unwrap_or(instructions.len());
        let next = (end < instructions.len() && !funclets.contains(&end)).then_some(number + 1);
        let mut block = Block {
            instructions: start..end,
            statement,
            ..Block::default()
        };
        match instructions[end - 1].flow {
            Flow::Next | Flow::Padding | Flow::Call => block.successors.extend(next),
            Flow::CallLocal(to) => {
                block.calls = block_at(to);
                block.successors.extend(next.into_iter().chain(block.calls));
            }
            Flow::Branch(to) => block
                .successors
                .extend(next.into_iter().chain(block_at(to))),
            Flow::Jump(to) => block.successors.extend(block_at(to)),
            Flow::JumpIndirect => {
                let table = machine.tables.iter().find(|table| table.jump == end - 1);
                block.successors.extend(
                    table
                        .iter()
                        .flat_map(|table| &table.targets)
                        .filter_map(|&to| block_at(to)),
                );
            }
            Flow::Leave => {}
            Flow::Trap => block.traps = true,
        }
        block.successors.sort_unstable();
        block.successors.dedup();
        block
    };
    starts.iter().enumerate().map(block).collect()
}
