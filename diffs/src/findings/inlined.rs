//! A method's IL with that of its inlinees spliced in, and where the machine code points into it.
//!
//! The instructions of an inlinee follow the call that they replace, so the whole is roughly in the
//! order in which it runs. An index into that list is a [`Position`].
//!
//! The inline tree comes from the JIT's rich debug info. Without it there is only the root.

use std::ops::Range;

use jit_ee::{MethodHandle, ModuleHandle, Version, il_offset};
use jit_il::Il;

use super::facts::{Facts, Resolved};
use super::tree::Tree;
use crate::machine::Machine;
use crate::score::Graph;

pub type Position = usize;

pub struct Frame {
    pub method: MethodHandle,
    module: ModuleHandle,
    /// The call that it replaces. The root has none.
    pub call: Option<Position>,
    /// Its own instructions, in order.
    own: Vec<Position>,
}

pub struct Operation {
    pub frame: usize,
    pub il_offset: u32,
    pub il: Il,
    pub is_inlined_call: bool,
}

pub struct Inlined<'a> {
    facts: &'a Facts,
    /// In the order of the inline tree; the first is the root.
    pub frames: Vec<Option<Frame>>,
    pub operations: Vec<Operation>,
    /// Whether it holds the IL of all the code.
    pub is_whole: bool,
    /// The positions at which the JIT says that a statement starts, sorted.
    statements: Vec<Position>,
    /// For each machine instruction, the start of its statement.
    pub statement_of: Vec<Option<Position>>,
}

impl<'a> Inlined<'a> {
    pub fn new(
        facts: &'a Facts,
        machine: &Machine,
        graph: &Graph,
        version: Version,
        is_optimised: bool,
    ) -> Self {
        let outputs = machine.outputs;
        let mut inlined = Inlined {
            facts,
            frames: Vec::new(),
            operations: Vec::new(),
            is_whole: !outputs.inline_tree.is_empty() || !is_optimised,
            statements: Vec::new(),
            statement_of: Vec::new(),
        };
        inlined
            .frames
            .resize_with(outputs.inline_tree.len().max(1), || None);
        inlined.splice(&Tree::new(facts, outputs, version), 0, facts.root, None);
        inlined.place_instructions(machine, graph);
        inlined
    }

    fn splice(&mut self, tree: &Tree, node: usize, method: MethodHandle, call: Option<Position>) {
        let Some(body) = self.facts.bodies.get(&method) else {
            return;
        };
        let instructions = jit_il::decode(&body.il).unwrap_or_default();
        let mut children = tree.inlined_into(node, body.module, &instructions);
        let mut own = Vec::new();
        for (index, instruction) in instructions.iter().enumerate() {
            let position = self.operations.len();
            own.push(position);
            let here: Vec<_> = children.extract_if(.., |it| it.0 == index).collect();
            self.operations.push(Operation {
                frame: node,
                il_offset: instruction.offset,
                il: instruction.il,
                is_inlined_call: !here.is_empty(),
            });
            for (_, child) in here {
                self.splice(tree, child, tree.method(child), Some(position));
            }
        }
        self.frames[node] = Some(Frame {
            method,
            module: body.module,
            call,
            own,
        });
    }

    fn position(&self, node: u32, il_offset: u32) -> Option<Position> {
        let own = &self.frames.get(node as usize)?.as_ref()?.own;
        let index = own.partition_point(|&it| self.operations[it].il_offset < il_offset);
        own.get(index).copied()
    }

    /// A block that starts no statement continues the one that leads to it. That need not be the
    /// one before it in the code, because slow paths are moved out of line.
    fn place_instructions(&mut self, machine: &Machine, graph: &Graph) {
        let outputs = machine.outputs;
        let mappings: Vec<(u32, u32, u32)> = if outputs.rich_mappings.is_empty() {
            let plain = outputs.boundaries.iter();
            plain
                .map(|it| (it.native_offset, 0, it.il_offset))
                .collect()
        } else {
            let rich = outputs.rich_mappings.iter();
            rich.map(|it| (it.native_offset, it.inlinee, it.il_offset))
                .collect()
        };
        let mut starts = vec![None; machine.instructions.len()];
        for (code_offset, node, offset) in mappings {
            let position = self
                .position(node, offset)
                .filter(|_| offset < il_offset::EPILOG);
            self.statements.extend(position);
            // Of the statements that start at one instruction, all but the last are empty.
            if let Some(index) = machine.index_at(code_offset) {
                starts[index] = position.or(starts[index]);
            }
        }
        self.statements.sort_unstable();
        self.statements.dedup();

        for &number in &graph.order {
            let block = &graph.blocks[number];
            let earlier = block.predecessors.iter().map(|&from| &graph.blocks[from]);
            let earlier = earlier.filter(|from| from.rank < block.rank);
            let mut statement = earlier
                .filter_map(|from| starts[from.instructions.end - 1])
                .max();
            for index in block.instructions.clone() {
                statement = starts[index].or(statement);
                starts[index] = statement;
            }
        }
        self.statement_of = starts;
    }

    pub fn frame_of(&self, position: Position) -> &Frame {
        let frame = self.frames[self.operations[position].frame].as_ref();
        frame.expect("an operation is made with its frame")
    }

    /// A position, then the calls that lead to it from the root, innermost first.
    pub fn call_stack(&self, position: Position) -> impl Iterator<Item = Position> {
        std::iter::successors(Some(position), |&inner| self.frame_of(inner).call)
    }

    /// From the start of a statement to the next that the JIT knows of, in any frame.
    pub fn stretch(&self, start: Position) -> Range<Position> {
        let next = self.statements.partition_point(|&it| it <= start);
        start
            ..self
                .statements
                .get(next)
                .copied()
                .unwrap_or(self.operations.len())
    }

    /// The whole of a statement, with all that is inlined into it. The last statement of an
    /// inlinee runs on into its caller's.
    pub fn whole_statement(&self, start: Position) -> Range<Position> {
        let frames: Vec<usize> = (self.call_stack(start))
            .map(|position| self.operations[position].frame)
            .collect();
        let later = &self.statements[self.statements.partition_point(|&it| it <= start)..];
        let next = later
            .iter()
            .find(|&&it| frames.contains(&self.operations[it].frame));
        start..next.copied().unwrap_or(self.operations.len())
    }

    /// Whether this reads `a[i]` in a method with a loop that runs while `i < a.Length`, as every
    /// `foreach` over an array, a string or a span does. JITs remove those bounds checks.
    pub fn is_indexed_by_its_loop(&self, position: Position) -> bool {
        let own = &self.frame_of(position).own;
        let il = |position: &Position| self.operations[*position].il;
        let index = own.partition_point(|&it| it < position);
        let Some([array, counter]) = own[..index].last_chunk() else {
            return false;
        };
        own[index..]
            .array_windows()
            .any(|[first, second, rest @ ..]: &[Position; 5]| {
                let takes_length = matches!(
                    rest.each_ref().map(il),
                    [Il::LdLen, Il::Conv(_), Il::BrCompare(..)]
                        | [Il::Call(_) | Il::CallVirt(_), Il::BrCompare(..), _]
                );
                takes_length && il(first) == il(counter) && il(second) == il(array)
            })
    }

    /// What a token of the instruction at a position stood for.
    pub fn resolve(&self, position: Position, token: u32) -> &'a [Resolved] {
        let key = (self.frame_of(position).module, token);
        self.facts.tokens.get(&key).map_or(&[], |found| found)
    }
}
