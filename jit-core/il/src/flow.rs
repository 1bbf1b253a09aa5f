//! The flow graph of one method's IL.

use std::ops::Range;

use jit_ee::{EhClause, eh_flag};
use smallvec::SmallVec;

use crate::decode::switch_targets;
use crate::{Il, Instruction, InvalidIl, decode};

/// An exception clause, in IL offsets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub protected: Range<u32>,
    pub handler: Range<u32>,
    pub kind: ClauseKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClauseKind {
    /// With the token of the class.
    Catch(u32),
    /// With the start of the filter, which ends where the handler starts.
    Filter(u32),
    Finally,
    Fault,
}

impl From<EhClause> for Clause {
    fn from(clause: EhClause) -> Clause {
        let kind = match clause.flags & (eh_flag::FILTER | eh_flag::FINALLY | eh_flag::FAULT) {
            eh_flag::NONE => ClauseKind::Catch(clause.class_token_or_filter_offset),
            eh_flag::FILTER => ClauseKind::Filter(clause.class_token_or_filter_offset),
            eh_flag::FINALLY => ClauseKind::Finally,
            _ => ClauseKind::Fault,
        };
        let range = |start: u32, length: u32| start..start.saturating_add(length);
        let protected = range(clause.try_offset, clause.try_length);
        Clause {
            protected,
            handler: range(clause.handler_offset, clause.handler_length),
            kind,
        }
    }
}

impl Clause {
    pub fn filter(&self) -> Option<Range<u32>> {
        match self.kind {
            ClauseKind::Filter(start) => Some(start..self.handler.start),
            _ => None,
        }
    }

    fn ranges(&self) -> impl Iterator<Item = Range<u32>> {
        [self.protected.clone(), self.handler.clone()]
            .into_iter()
            .chain(self.filter())
    }
}

/// What an unconditional branch to the very next instruction does to the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextBranch {
    /// Nothing. Profiles are keyed on this graph.
    Folded,
    /// It ends its block, as debuggable code needs.
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockEnd {
    /// One successor: a `br`, a `leave`, or running into the next block.
    Jump,
    /// The target, then the next block.
    Branch,
    /// The cases, then the next block.
    Switch,
    /// `ret`, `jmp`, or a call with the `tail.` prefix.
    Return,
    Throw,
    /// `endfinally` or `endfilter`.
    EndHandler,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IlBlock {
    pub offsets: Range<u32>,
    /// Indices in [`FlowGraph::instructions`].
    pub instructions: Range<usize>,
    pub end: BlockEnd,
    /// Block indices, which may repeat.
    pub successors: SmallVec<[usize; 2]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowGraph {
    pub instructions: Vec<Instruction>,
    /// In the order of the IL.
    pub blocks: Vec<IlBlock>,
    pub clauses: Vec<Clause>,
}

impl FlowGraph {
    /// By block, each successor with a likelihood of 0.
    pub fn unweighted_successors(&self) -> Vec<SmallVec<[(usize, f64); 2]>> {
        let blocks = self.blocks.iter();
        blocks
            .map(|block| block.successors.iter().map(|&it| (it, 0.0)).collect())
            .collect()
    }

    pub fn build(
        code: &[u8],
        clauses: Vec<Clause>,
        next_branch: NextBranch,
    ) -> Result<FlowGraph, InvalidIl> {
        let instructions = decode(code)?;
        let size = code.len() as u32;
        let after = |index: usize| instructions.get(index + 1).map_or(size, |next| next.offset);
        let mut starts = Vec::with_capacity(2 + instructions.len() / 2);
        starts.push(0);
        let mut has_tail_prefix = false;
        for (index, &Instruction { offset, il }) in instructions.iter().enumerate() {
            let is_folded = || {
                next_branch == NextBranch::Folded
                    && matches!(il, Il::Br(to) | Il::Leave(to) if to == after(index))
            };
            let may_end = may_end_block(il) || has_tail_prefix;
            has_tail_prefix |= matches!(il, Il::Tail);
            if may_end && end_of(&instructions, index).is_some() && !is_folded() {
                starts.push(after(index));
                if let Some(target) = il.target() {
                    starts.push(target);
                }
                if let Il::Switch(cases) = il {
                    starts.extend(switch_targets(code, offset, cases));
                }
            }
        }
        starts.push(size);
        if !clauses.is_empty() {
            check_nesting(&clauses)?;
            let ranges = clauses.iter().flat_map(Clause::ranges);
            starts.extend(ranges.flat_map(|range| [range.start, range.end]));
        }
        starts.sort_unstable();
        starts.dedup();
        if size == 0 || starts.last() != Some(&size) {
            return Err(InvalidIl("control goes outside the method"));
        }

        let block_at = |offset: u32| match starts.binary_search(&offset) {
            Ok(index) if offset < size => Ok(index),
            _ => Err(InvalidIl("control runs off the end of the method")),
        };
        let mut blocks = Vec::with_capacity(starts.len() - 1);
        let mut first = 0;
        for bounds in starts.windows(2) {
            let count = instructions[first..]
                .iter()
                .take_while(|it| it.offset < bounds[1])
                .count();
            if count == 0 || instructions[first].offset != bounds[0] {
                return Err(InvalidIl("a block starts inside an instruction"));
            }
            let last = first + count - 1;
            let Instruction { offset, il } = instructions[last];
            if il.is_prefix() || after(last) != bounds[1] {
                return Err(InvalidIl("a block starts inside an instruction"));
            }
            let end = end_of(&instructions, last).unwrap_or(BlockEnd::Jump);
            let mut successors = SmallVec::new();
            if let Il::Switch(cases) = il {
                successors = switch_targets(code, offset, cases)
                    .map(block_at)
                    .collect::<Result<_, _>>()?;
            }
            if let Some(target) = il.target() {
                successors.push(block_at(target)?);
            }
            if matches!(end, BlockEnd::Branch | BlockEnd::Switch)
                || end == BlockEnd::Jump && successors.is_empty()
            {
                successors.push(block_at(bounds[1])?);
            }
            blocks.push(IlBlock {
                offsets: bounds[0]..bounds[1],
                instructions: first..last + 1,
                end,
                successors,
            });
            first = last + 1;
        }
        Ok(FlowGraph {
            instructions,
            blocks,
            clauses,
        })
    }

    /// The block that starts at `offset`.
    pub fn block_at(&self, offset: u32) -> Option<usize> {
        self.blocks
            .binary_search_by_key(&offset, |block| block.offsets.start)
            .ok()
    }

    pub fn instructions_of(&self, block: usize) -> &[Instruction] {
        &self.instructions[self.blocks[block].instructions.clone()]
    }

    /// The first blocks of handlers and filters, each with the kind of its clause.
    pub fn handler_entries(&self) -> impl Iterator<Item = (usize, &Clause)> {
        self.clauses.iter().flat_map(move |clause| {
            let starts = [
                Some(clause.handler.start),
                clause.filter().map(|filter| filter.start),
            ];
            starts
                .into_iter()
                .flatten()
                .filter_map(move |start| Some((self.block_at(start)?, clause)))
        })
    }

    /// For each block, the number of different blocks that lead to it. The method's entry counts as
    /// one.
    pub fn predecessor_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.blocks.len()];
        let mut last_source = vec![usize::MAX; self.blocks.len()];
        counts[0] = 1;
        for (source, block) in self.blocks.iter().enumerate() {
            for &target in &block.successors {
                counts[target] +=
                    u32::from(std::mem::replace(&mut last_source[target], source) != source);
            }
        }
        counts
    }

    /// The blocks that a branch goes back to, in order.
    pub fn backward_targets(&self) -> Vec<usize> {
        let mut targets = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            for &target in block.successors.iter().filter(|&&target| target <= index) {
                targets.push(target);
            }
        }
        targets.sort_unstable();
        targets.dedup();
        targets
    }
}

/// A quick test that rules out most instructions, unless there are tail calls.
#[inline]
fn may_end_block(il: Il) -> bool {
    il.target().is_some()
        || matches!(
            il,
            Il::Switch(_)
                | Il::Ret
                | Il::Jmp(_)
                | Il::Throw
                | Il::Rethrow
                | Il::EndFinally
                | Il::EndFilter
        )
}

/// How the instruction ends its block, if it does.
#[inline]
fn end_of(instructions: &[Instruction], index: usize) -> Option<BlockEnd> {
    match instructions[index].il {
        Il::Br(_) | Il::Leave(_) => Some(BlockEnd::Jump),
        Il::BrFalse(_) | Il::BrTrue(_) | Il::BrCompare(..) => Some(BlockEnd::Branch),
        Il::Switch(_) => Some(BlockEnd::Switch),
        Il::Ret | Il::Jmp(_) => Some(BlockEnd::Return),
        Il::Throw | Il::Rethrow => Some(BlockEnd::Throw),
        Il::EndFinally | Il::EndFilter => Some(BlockEnd::EndHandler),
        Il::Call(_) | Il::CallI(_) | Il::CallVirt(_) => {
            let mut prefixes = instructions[..index]
                .iter()
                .rev()
                .take_while(|it| it.il.is_prefix());
            prefixes
                .any(|it| it.il == Il::Tail)
                .then_some(BlockEnd::Return)
        }
        _ => None,
    }
}

/// ECMA-335 I.12.4.2.7: ranges nest or are apart, and the parts of one clause are apart.
fn check_nesting(clauses: &[Clause]) -> Result<(), InvalidIl> {
    let mut ranges = Vec::new();
    for clause in clauses {
        let handling = clause
            .filter()
            .map_or(clause.handler.start, |filter| filter.start)
            ..clause.handler.end;
        let apart =
            clause.protected.end <= handling.start || handling.end <= clause.protected.start;
        if !apart || clause.ranges().any(|range| range.is_empty()) {
            return Err(InvalidIl("an exception clause is malformed"));
        }
        ranges.extend(clause.ranges());
    }
    ranges.sort_unstable_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
    let mut open: Vec<u32> = Vec::new();
    for range in ranges {
        while open.pop_if(|end| *end <= range.start).is_some() {}
        if open.last().is_some_and(|&end| end < range.end) {
            return Err(InvalidIl("exception regions overlap"));
        }
        open.push(range.end);
    }
    Ok(())
}
