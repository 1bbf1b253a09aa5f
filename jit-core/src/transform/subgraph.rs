//! Copying a set of blocks together with the exception clauses whose handlers are among them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::clone_block;
use crate::ir::{Block, Clause, Exit, Function, HandlerKind, Region, RegionData, Value};

/// Blocks that can be copied as one.
pub struct Subgraph {
    /// Each after its dominators.
    pub blocks: Vec<Block>,
    /// Those that are copied whole. A block in any other region is copied within that one.
    regions: FxHashSet<Region>,
}

/// Nothing enters it yet, and it leaves to where the original does.
pub struct SubgraphCopy {
    pub blocks: FxHashMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

impl Subgraph {
    /// The `members`, and for each handler among them the whole of its `try`, with all its handlers.
    /// `order` has the function's blocks in reverse postorder.
    pub fn around(function: &Function, order: &[Block], members: &FxHashSet<Block>) -> Subgraph {
        let mut regions = FxHashSet::default();
        for clause in function.clauses() {
            if clause.entries().any(|entry| members.contains(&entry)) {
                regions.insert(clause.protected);
            }
        }
        for clause in function.clauses() {
            if regions.contains(&clause.protected) {
                regions.extend(clause.entries().filter_map(|it| function.funclet_of(it)));
            }
        }
        let is_inside = |region: &Region| {
            function
                .enclosing(Some(*region))
                .any(|outer| regions.contains(&outer))
        };
        let regions: FxHashSet<Region> = function.regions.keys().filter(is_inside).collect();
        let belongs = |block: &Block| {
            let region = function.blocks[*block].region;
            members.contains(block) || region.is_some_and(|it| regions.contains(&it))
        };
        Subgraph {
            blocks: order.iter().copied().filter(belongs).collect(),
            regions,
        }
    }

    /// A value of the subgraph that is used outside it must get there through a slot.
    pub fn copy(&self, function: &mut Function) -> SubgraphCopy {
        let regions = self.copy_regions(function);
        let mut values = FxHashMap::default();
        let copy_of = |&block: &Block| (block, clone_block(function, block, &mut values));
        let blocks: FxHashMap<Block, Block> = self.blocks.iter().map(copy_of).collect();
        let redirect = |target: &mut Block| *target = *blocks.get(target).unwrap_or(target);
        for block in &self.blocks {
            let copy = &mut function.blocks[blocks[block]];
            copy.region = copy.region.map(|it| *regions.get(&it).unwrap_or(&it));
            for edge in &mut copy.end.edges {
                redirect(&mut edge.target);
            }
            match &mut copy.end.exit {
                Exit::LeaveCatch(next) => redirect(next),
                Exit::CallFinally { handler, next } => {
                    redirect(handler);
                    redirect(next);
                }
                _ => {}
            }
        }
        let copy_clause = |clause: &Clause| {
            Some(Clause {
                protected: *regions.get(&clause.protected)?,
                handler: blocks[&clause.handler],
                kind: match clause.kind {
                    HandlerKind::Filter(filter) => HandlerKind::Filter(blocks[&filter]),
                    other => other,
                },
            })
        };
        let clauses = function.clauses().iter().filter_map(copy_clause).collect();
        function.add_inner_clauses(clauses);
        SubgraphCopy { blocks, values }
    }

    fn copy_regions(&self, function: &mut Function) -> FxHashMap<Region, Region> {
        let mut originals: Vec<Region> = self.regions.iter().copied().collect();
        originals.sort_unstable();
        let copy_of = |&region: &Region| {
            let data: RegionData = function.regions[region];
            (region, function.regions.push(data))
        };
        let copies: FxHashMap<Region, Region> = originals.iter().map(copy_of).collect();
        for region in &originals {
            let parent = &mut function.regions[copies[region]].parent;
            *parent = parent.map(|it| *copies.get(&it).unwrap_or(&it));
        }
        copies
    }
}
