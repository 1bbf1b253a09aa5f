//! The natural loops, as a forest.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, SecondaryMap};
use jit_il::profile::Shape;
use smallvec::SmallVec;

use crate::ir::{Block, Cfg, Function};

pub struct Loop {
    blocks: Vec<Block>,
}

impl Loop {
    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    /// In reverse postorder, so the header is first. Those of inner loops are included.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }
}

/// A loop that passes through a funclet, by a catch or a finally, is left out: no value can be kept
/// around it.
#[derive(Default)]
pub struct LoopForest {
    shape: OnceCell<Shape>,
    loops: Vec<Loop>,
    /// The header of the innermost loop around each block.
    innermost: SecondaryMap<Block, Option<Block>>,
}

impl LoopForest {
    pub(super) fn new(function: &Function, cfg: &Cfg) -> LoopForest {
        if !cfg.has_cycles() {
            return LoopForest::default();
        }
        let shape = shape_of(function);
        let leaves_funclet =
            |&block: &Block| function.blocks[block].end.exit.resumes_at().is_some();
        let mut loops = Vec::new();
        let mut innermost: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for found in &shape.loops {
            let blocks: Vec<Block> = found.nodes.iter().copied().map(Block::new).collect();
            if blocks.iter().any(leaves_funclet) {
                continue;
            }
            for &block in &blocks {
                innermost[block] = innermost[block].or(Some(blocks[0]));
            }
            loops.push(Loop { blocks });
        }
        LoopForest {
            shape: shape.into(),
            loops,
            innermost,
        }
    }

    /// Each loop comes before those around it.
    pub fn inner_first(&self) -> &[Loop] {
        &self.loops
    }

    /// The header of the innermost loop around the block.
    pub fn innermost(&self, block: Block) -> Option<Block> {
        self.innermost[block]
    }

    /// The graph as the solver of block weights sees it.
    pub fn shape(&self, function: &Function) -> &Shape {
        self.shape.get_or_init(|| shape_of(function))
    }
}

fn shape_of(function: &Function) -> Shape {
    let entries = function.entries().into_iter().map(Block::index);
    Shape::new(&weighted_successors(function), entries.rev())
}

/// By block index: where control goes on, directly or through a funclet, and how likely that is.
pub fn weighted_successors(function: &Function) -> Vec<SmallVec<[(usize, f64); 2]>> {
    let mut successors = Vec::new();
    successors.resize_with(function.blocks.len(), SmallVec::new);
    for &block in &function.layout {
        let end = &function.blocks[block].end;
        let own = &mut successors[block.index()];
        for edge in end.edges.iter() {
            own.push((edge.target.index(), edge.likelihood.into()));
        }
        if let Some(next) = end.exit.resumes_at() {
            own.push((next.index(), 1.0));
        }
    }
    successors
}
