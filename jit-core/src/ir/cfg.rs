//! Facts about the shape of a function's graph: order, predecessors and dominators.
//!
//! Dominators come from the iterative algorithm of Cooper, Harvey and Kennedy, below a root that
//! precedes every entry.

use cranelift_entity::EntityRef;

use super::entities::Block;
use super::function::Function;

/// The position of the root, and of no block: block `order[i]` has position `i + 1`.
const ROOT: u32 = 0;
const UNREACHED: u32 = u32::MAX;

/// A snapshot, which any change to the edges outdates.
pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    order: Vec<Block>,
    /// Those of all blocks, and by block where its own start.
    preds: Vec<Block>,
    first_pred: Vec<u32>,
    has_cycles: bool,
    position: Vec<u32>,
    /// By position.
    idom: Vec<u32>,
    /// By position: the interval of a preorder walk of the dominator tree that the subtree covers.
    subtree: Vec<(u32, u32)>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let entries = function.entries();
        let order = reverse_postorder(function, &entries);
        let mut position = vec![UNREACHED; function.blocks.len()];
        let mut first_pred = vec![0; function.blocks.len() + 1];
        let mut has_cycles = false;
        for (index, &block) in order.iter().enumerate() {
            position[block.index()] = index as u32 + 1;
            for edge in function.blocks[block].end.edges.iter() {
                first_pred[edge.target.index()] += 1;
                has_cycles |= position[edge.target.index()] != UNREACHED;
            }
        }
        // Each entry becomes the end of its block's list, which is then filled backwards.
        let mut total = 0;
        for count in &mut first_pred {
            total += *count;
            *count = total;
        }
        let mut preds = vec![function.entry(); total as usize];
        for &block in order.iter().rev() {
            for edge in function.blocks[block].end.edges.iter() {
                first_pred[edge.target.index()] -= 1;
                preds[first_pred[edge.target.index()] as usize] = block;
            }
        }
        let mut cfg = Cfg {
            order,
            preds,
            first_pred,
            has_cycles,
            position,
            idom: Vec::new(),
            subtree: Vec::new(),
        };
        cfg.find_dominators();
        cfg.number_tree();
        cfg
    }

    fn find_dominators(&mut self) {
        let mut idom = vec![UNREACHED; self.order.len() + 1];
        idom[0] = ROOT;
        let mut changed = true;
        while changed {
            changed = false;
            for (index, &block) in self.order.iter().enumerate() {
                let preds = self
                    .preds(block)
                    .iter()
                    .map(|pred| self.position[pred.index()]);
                let common = preds
                    .filter(|&pred| idom[pred as usize] != UNREACHED)
                    .reduce(|mut a, mut b| {
                        while a != b {
                            if a > b {
                                a = idom[a as usize]
                            } else {
                                b = idom[b as usize]
                            }
                        }
                        a
                    });
                let common = common.unwrap_or(ROOT);
                changed |= self.has_cycles && idom[index + 1] != common;
                idom[index + 1] = common;
            }
        }
        self.idom = idom;
    }

    fn number_tree(&mut self) {
        let count = self.idom.len();
        let mut sizes = vec![1; count];
        for node in (1..count).rev() {
            sizes[self.idom[node] as usize] += sizes[node];
        }
        self.subtree = vec![(0, sizes[0]); count];
        let mut next = vec![1; count];
        for node in 1..count {
            let parent = self.idom[node] as usize;
            let start = next[parent];
            next[parent] += sizes[node];
            next[node] = start + 1;
            self.subtree[node] = (start, start + sizes[node]);
        }
    }

    /// The reachable blocks, each directly before those that it dominates, and otherwise in reverse
    /// postorder.
    pub fn preorder(&self) -> Vec<Block> {
        let mut blocks = self.order.clone();
        for (&block, &(start, _)) in self.order.iter().zip(&self.subtree[1..]) {
            blocks[start as usize - 1] = block;
        }
        blocks
    }

    /// The reachable blocks in reverse postorder.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Whether an edge from `source` to `target` closes a natural loop.
    pub fn is_back_edge(&self, source: Block, target: Block) -> bool {
        self.dominates(target, source)
    }

    /// Whether any edge goes back in the order.
    pub fn has_cycles(&self) -> bool {
        self.has_cycles
    }

    /// Whether some cycle can be entered at two blocks.
    pub fn is_irreducible(&self) -> bool {
        let is_entered_sideways = |&block: &Block| {
            self.preds(block).iter().any(|&pred| {
                self.position(pred) > self.position(block) && !self.is_back_edge(pred, block)
            })
        };
        self.has_cycles && self.order.iter().any(is_entered_sideways)
    }

    /// One entry for each edge that arrives.
    pub fn preds(&self, block: Block) -> &[Block] {
        let start = self.first_pred[block.index()];
        let end = self.first_pred[block.index() + 1];
        &self.preds[start as usize..end as usize]
    }

    /// The block's index in `order`.
    pub fn position(&self, block: Block) -> usize {
        self.position[block.index()] as usize - 1
    }

    /// The immediate dominator; none for an entry, or where paths from different entries meet.
    pub fn idom(&self, block: Block) -> Option<Block> {
        let parent = self.idom[self.position(block) + 1];
        (parent != ROOT).then(|| self.order[parent as usize - 1])
    }

    /// Whether every path to `inner` passes through `outer`. A block dominates itself.
    pub fn dominates(&self, outer: Block, inner: Block) -> bool {
        let (start, end) = self.subtree[self.position(outer) + 1];
        (start..end).contains(&self.subtree[self.position(inner) + 1].0)
    }
}

fn reverse_postorder(function: &Function, entries: &[Block]) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.layout.len());
    let mut seen = vec![false; function.blocks.len()];
    let mut stack = Vec::with_capacity(function.layout.len());
    for &entry in entries.iter().rev() {
        seen[entry.index()] = true;
        stack.push((entry, 0));
        while let Some((block, next)) = stack.last_mut() {
            let Some(edge) = function.blocks[*block].end.edges.get(*next) else {
                order.push(*block);
                stack.pop();
                continue;
            };
            *next += 1;
            if !std::mem::replace(&mut seen[edge.target.index()], true) {
                stack.push((edge.target, 0));
            }
        }
    }
    order.reverse();
    order
}
