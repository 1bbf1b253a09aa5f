//! Dropping the exception clauses that nothing can trigger.

use cranelift_entity::SecondaryMap;

use super::prune::prune;
use crate::ir::{Block, Exit, Function, Region, RegionKind};

/// A `try` needs no handler if nothing in it can throw, or if the handler is an empty finally;
/// unless that is called.
pub fn drop_idle_clauses(function: &mut Function) {
    if function.clauses().is_empty() {
        return;
    }
    let mut busy: SecondaryMap<Region, bool> = SecondaryMap::new();
    let mut called: SecondaryMap<Block, bool> = SecondaryMap::new();
    for &block in &function.layout {
        let data = &function.blocks[block];
        let mut throws = data
            .insts
            .iter()
            .any(|&it| function.behaviour(it).can_throw());
        if let Exit::CallFinally { handler, .. } = data.end.exit {
            called[handler] = true;
            throws = true;
        }
        if throws {
            for region in function.enclosing(data.region) {
                busy[region] = true;
            }
        }
    }
    let mut protected: SecondaryMap<Region, bool> = SecondaryMap::new();
    function.retain_clauses(|function, clause| {
        let handler = &function.blocks[clause.handler];
        let is_empty = handler.insts.is_empty() && handler.end.exit == Exit::EndFinally;
        let stays = busy[clause.protected] && !is_empty || called[clause.handler];
        protected[clause.protected] |= stays;
        stays
    });
    let regions = function.regions.clone();
    let real = |region: Option<Region>| {
        std::iter::successors(region, |&it| regions[it].parent)
            .find(|&it| protected[it] || regions[it].kind != RegionKind::Try)
    };
    for block in function.blocks.values_mut() {
        block.region = real(block.region);
    }
    for region in function.regions.values_mut() {
        region.parent = real(region.parent);
    }
    prune(function);
}
