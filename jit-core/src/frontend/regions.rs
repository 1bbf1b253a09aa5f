//! A body's exception clauses as regions of the IR, and the rules for entering them.

use std::cmp::Reverse;
use std::ops::Range;

use jit_il::{ClauseKind, FlowGraph};
use rustc_hash::FxHashMap;

use crate::ir::{Block, Clause, Function, HandlerKind, Region, RegionData, RegionKind};
use crate::stop::{Result, Stop};

/// Empty for a body without clauses.
#[derive(Default)]
pub struct Regions {
    /// The region around the whole body.
    outermost: Option<Region>,
    /// For each IL block.
    innermost: Vec<Option<Region>>,
    /// By region: the IL clauses that it belongs to. Only a `try` has several.
    clauses: FxHashMap<Region, Vec<usize>>,
    /// By IL clause.
    handlers: Vec<Handler>,
    /// The code that calls a finally and goes on, by clause and final target: leaves to one place
    /// share it.
    finally_calls: FxHashMap<(usize, usize), Option<Block>>,
}

pub struct Handler {
    protected: Region,
    pub region: Region,
    pub filter: Option<Region>,
    /// These two are set when the `try` is first reached.
    pub entry: Option<Block>,
    pub filter_entry: Option<Block>,
}

impl Regions {
    /// For a body without clauses, inside this region.
    pub fn within(outermost: Option<Region>) -> Regions {
        Regions {
            outermost,
            ..Regions::default()
        }
    }

    pub fn outermost(&self) -> Option<Region> {
        self.outermost
    }

    pub fn has_clauses(&self) -> bool {
        !self.handlers.is_empty()
    }

    pub fn of_block(&self, block: usize) -> Option<Region> {
        self.innermost.get(block).copied().unwrap_or(self.outermost)
    }

    /// The indices of the IL clauses that the region belongs to.
    pub fn clauses_of(&self, region: Region) -> &[usize] {
        self.clauses.get(&region).map_or(&[], Vec::as_slice)
    }

    pub fn handler(&mut self, clause: usize) -> &mut Handler {
        &mut self.handlers[clause]
    }

    /// The block that calls the clause's finally on the way to this IL block, once there is one.
    pub fn finally_call(&mut self, clause: usize, target: usize) -> &mut Option<Block> {
        self.finally_calls.entry((clause, target)).or_default()
    }

    pub fn new(function: &mut Function, graph: &FlowGraph, outermost: Option<Region>) -> Regions {
        let mut regions = Regions::within(outermost);
        if graph.clauses.is_empty() {
            return regions;
        }
        let mut parts: Vec<(Range<u32>, RegionKind, usize)> = Vec::new();
        for (index, clause) in graph.clauses.iter().enumerate() {
            parts.extend([
                (clause.protected.clone(), RegionKind::Try, index),
                (clause.handler.clone(), RegionKind::Handler, index),
            ]);
            parts.extend(
                clause
                    .filter()
                    .map(|filter| (filter, RegionKind::Filter, index)),
            );
        }
        parts.sort_by_key(|(range, kind, _)| {
            (range.start, Reverse(range.end), *kind == RegionKind::Try)
        });

        regions.innermost = vec![regions.outermost; graph.blocks.len()];
        let mut of_clause = vec![[None; 3]; graph.clauses.len()];
        let mut open: Vec<(Range<u32>, RegionKind, Region)> = Vec::new();
        for (range, kind, clause) in parts {
            while open.pop_if(|outer| outer.0.end <= range.start).is_some() {}
            if !open
                .last()
                .is_some_and(|outer| outer.0 == range && outer.1 == RegionKind::Try)
            {
                let parent = open.last().map(|outer| outer.2).or(regions.outermost);
                let region = function.regions.push(RegionData { parent, kind });
                let first = graph.block_at(range.start).unwrap_or(0);
                regions.innermost[first..graph.block_at(range.end).unwrap_or(graph.blocks.len())]
                    .fill(Some(region));
                open.push((range, kind, region));
            }
            let region = open[open.len() - 1].2;
            regions.clauses.entry(region).or_default().push(clause);
            of_clause[clause][kind as usize] = Some(region);
        }
        let handler = |[protected, region, filter]: [Option<Region>; 3]| {
            Some(Handler {
                protected: protected?,
                region: region?,
                filter,
                entry: None,
                filter_entry: None,
            })
        };
        regions.handlers = of_clause.into_iter().filter_map(handler).collect();
        regions
    }

    /// The clauses of the handlers that were reached, in the IL's order.
    pub fn publish_clauses(&self, function: &mut Function, graph: &FlowGraph) {
        for (handler, clause) in self.handlers.iter().zip(&graph.clauses) {
            let Some(entry) = handler.entry else { continue };
            let kind = match (clause.kind, handler.filter_entry) {
                (_, Some(filter)) => HandlerKind::Filter(filter),
                (ClauseKind::Catch(token), _) => HandlerKind::Catch(token),
                (ClauseKind::Finally, _) => HandlerKind::Finally,
                _ => HandlerKind::Fault,
            };
            function.add_clause(Clause {
                protected: handler.protected,
                handler: entry,
                kind,
            });
        }
    }

    /// A branch stays in its funclet.
    pub fn check_entry(&self, function: &Function, from: Block, target: usize) -> Result<()> {
        let is_funclet = |region: &Region| function.regions[*region].kind != RegionKind::Try;
        if self.handlers.is_empty()
            || function.funclet_of(from)
                == function.enclosing(self.of_block(target)).find(is_funclet)
        {
            Ok(())
        } else {
            Err(Stop::Invalid("a branch crosses the edge of a handler"))
        }
    }

    /// A `try` is entered at its start, or from one of its own handlers (ECMA-335 I.12.4.2.8.2.7).
    pub fn check_try_entries(&self, function: &Function, graph: &FlowGraph) -> Result<()> {
        if !self.has_clauses() {
            return Ok(());
        }
        for (source, block) in graph.blocks.iter().enumerate() {
            for &target in block
                .successors
                .iter()
                .filter(|&&target| self.of_block(target) != self.of_block(source))
            {
                let tries = function
                    .enclosing(self.of_block(target))
                    .filter(|&it| function.regions[it].kind == RegionKind::Try);
                for clauses in tries.filter_map(|region| self.clauses.get(&region)) {
                    let allows = |&index: &usize| {
                        let clause = &graph.clauses[index];
                        clause.protected.start == graph.blocks[target].offsets.start
                            || [&clause.protected, &clause.handler]
                                .iter()
                                .any(|range| range.contains(&block.offsets.start))
                    };
                    if !clauses.iter().any(allows) {
                        return Err(Stop::Invalid("a branch enters the middle of a try"));
                    }
                }
            }
        }
        Ok(())
    }

    /// The kind of the innermost funclet, with its clause's.
    pub fn funclet(
        &self,
        function: &Function,
        graph: &FlowGraph,
        block: Block,
    ) -> Option<(RegionKind, ClauseKind)> {
        let region = function.funclet_of(block)?;
        Some((
            function.regions[region].kind,
            graph.clauses[self.clauses.get(&region)?[0]].kind,
        ))
    }
}
