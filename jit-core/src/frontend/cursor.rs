//! The importer's place in a method's IL.

use jit_il::{FlowGraph, Il, Instruction};

/// The prefixes of the current instruction.
#[derive(Clone, Copy, Default)]
pub struct Prefixes {
    pub volatile: bool,
    pub tail: bool,
    pub read_only: bool,
    pub constrained: Option<u32>,
}

pub struct Cursor<'b> {
    graph: &'b FlowGraph,
    block: usize,
    /// The indices of the next instruction, and of the first of the next block.
    next: usize,
    end: usize,
    prefixes: Prefixes,
}

impl<'b> Cursor<'b> {
    pub fn new(graph: &'b FlowGraph) -> Cursor<'b> {
        Cursor {
            graph,
            block: 0,
            next: 0,
            end: 0,
            prefixes: Prefixes::default(),
        }
    }

    /// Goes to the start of an IL block.
    pub fn enter(&mut self, block: usize) {
        self.block = block;
        self.next = self.graph.blocks[block].instructions.start;
        self.end = self.graph.blocks[block].instructions.end;
    }

    pub fn block(&self) -> usize {
        self.block
    }

    pub fn prefixes(&self) -> Prefixes {
        self.prefixes
    }

    /// The IL offset of the current instruction.
    pub fn offset(&self) -> u32 {
        self.graph.instructions[self.next - 1].offset
    }

    /// The rest of the current block.
    pub fn upcoming(&self) -> &'b [Instruction] {
        &self.graph.instructions[self.next..self.end]
    }

    pub fn is_at_end(&self) -> bool {
        self.next == self.end
    }

    /// The next instruction, in this block or not.
    pub fn peek(&self) -> Option<Il> {
        Some(self.graph.instructions.get(self.next)?.il)
    }

    /// Passes over instructions that have been imported along with the current one.
    pub fn skip(&mut self, count: usize) {
        self.next += count;
    }

    /// Takes the next instruction, with its prefixes.
    pub fn advance(&mut self) -> Il {
        self.prefixes = Prefixes::default();
        loop {
            self.next += 1;
            let il = self.graph.instructions[self.next - 1].il;
            if !il.is_prefix() {
                return il;
            }
            match il {
                Il::Volatile => self.prefixes.volatile = true,
                Il::Tail => self.prefixes.tail = true,
                Il::ReadOnly => self.prefixes.read_only = true,
                Il::Constrained(token) => self.prefixes.constrained = Some(token),
                _ => {}
            }
        }
    }
}
