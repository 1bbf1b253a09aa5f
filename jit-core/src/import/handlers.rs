//! Exception clauses: their regions, the entries of their handlers, and `leave`.

use std::cmp::Reverse;
use std::ops::Range;

use jit_ee::Helper;
use jit_il::ClauseKind;
use rustc_hash::FxHashMap;

use super::join::Arrival;
use super::operand::Operand;
use super::variables::Known;
use super::{Importer, Result};
use crate::abi::Convention;
use crate::compilation::Stop;
use crate::ir::{
    Block, Clause, Effects, Exit, HandlerKind, MemTy, Op, Region, RegionData, RegionKind,
    Terminator, Ty,
};

/// Empty for an inlinee, which has no clauses.
#[derive(Default)]
pub struct Regions {
    /// The region around the whole body.
    pub outermost: Option<Region>,
    /// For each IL block.
    innermost: Vec<Option<Region>>,
    /// By region: the IL clauses that it belongs to. Only a `try` has several.
    clauses: FxHashMap<Region, Vec<usize>>,
    /// By IL clause.
    handlers: Vec<Handler>,
    /// The code that calls a finally and goes on, by clause and final target: leaves to one place
    /// share it.
    finally_calls: FxHashMap<(usize, usize), Block>,
}

struct Handler {
    protected: Region,
    region: Region,
    filter: Option<Region>,
    entry: Option<Block>,
    filter_entry: Option<Block>,
}

impl Importer<'_, '_> {
    pub fn build_regions(&mut self) {
        let graph = &self.body.graph;
        if graph.clauses.is_empty() {
            return;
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
        let regions = &mut self.regions;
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
                let region = self.c.function.regions.push(RegionData { parent, kind });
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
    }

    /// The clauses of the handlers that were reached, in the IL's order.
    pub fn publish_clauses(&mut self) {
        for (handler, clause) in self.regions.handlers.iter().zip(&self.body.graph.clauses) {
            let Some(entry) = handler.entry else { continue };
            let kind = match (clause.kind, handler.filter_entry) {
                (_, Some(filter)) => HandlerKind::Filter(filter),
                (ClauseKind::Catch(token), _) => HandlerKind::Catch(token),
                (ClauseKind::Finally, _) => HandlerKind::Finally,
                _ => HandlerKind::Fault,
            };
            self.c.function.clauses.push(Clause {
                protected: handler.protected,
                handler: entry,
                kind,
            });
        }
    }

    pub fn region_of(&self, block: usize) -> Option<Region> {
        self.regions
            .innermost
            .get(block)
            .copied()
            .unwrap_or(self.regions.outermost)
    }

    /// A branch stays in its funclet.
    pub fn check_entry(&self, from: Block, target: usize) -> Result<()> {
        let function = &self.c.function;
        let is_funclet = |region: &Region| function.regions[*region].kind != RegionKind::Try;
        if self.regions.handlers.is_empty()
            || function.funclet_of(from)
                == function.enclosing(self.region_of(target)).find(is_funclet)
        {
            Ok(())
        } else {
            Err(Stop::Invalid("a branch crosses the edge of a handler"))
        }
    }

    /// A `try` is entered at its start, or from one of its own handlers (ECMA-335 I.12.4.2.8.2.7).
    pub fn check_try_entries(&self) -> Result<()> {
        let (graph, function) = (&self.body.graph, &self.c.function);
        for (source, block) in graph
            .blocks
            .iter()
            .enumerate()
            .filter(|_| !self.regions.handlers.is_empty())
        {
            for &target in block
                .successors
                .iter()
                .filter(|&&target| self.region_of(target) != self.region_of(source))
            {
                let tries = function
                    .enclosing(self.region_of(target))
                    .filter(|&it| function.regions[it].kind == RegionKind::Try);
                for clauses in tries.filter_map(|region| self.regions.clauses.get(&region)) {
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

    /// Makes the handlers of the current block reachable.
    pub fn reach_handlers(&mut self) -> Result<()> {
        if self.regions.handlers.is_empty() {
            return Ok(());
        }
        let (current, weight) = (self.c.block, self.c.weight());
        let around: Vec<Region> = self
            .c
            .function
            .enclosing(self.region_of(self.block))
            .collect();
        for index in around
            .iter()
            .filter_map(|region| self.regions.clauses.get(region))
            .flatten()
            .copied()
            .collect::<Vec<_>>()
        {
            let Handler {
                region,
                filter,
                entry: None,
                ..
            } = self.regions.handlers[index]
            else {
                continue;
            };
            let clause = &self.body.graph.clauses[index];
            if !self.stack.is_empty() {
                return Err(Stop::Invalid(
                    "the stack is not empty at the start of a try",
                ));
            }
            if let ClauseKind::Catch(token) = clause.kind {
                self.regions.handlers[index].filter_entry = self.generic_filter(region, token)?;
            }
            let catches = matches!(clause.kind, ClauseKind::Catch(_) | ClauseKind::Filter(_));
            let weight = if clause.kind == ClauseKind::Finally {
                weight
            } else {
                0.0
            };
            self.regions.handlers[index].entry =
                Some(self.enter_funclet(region, clause.handler.start, catches, weight)?);
            if let Some((region, range)) = filter.zip(clause.filter()) {
                self.regions.handlers[index].filter_entry =
                    Some(self.enter_funclet(region, range.start, true, 0.0)?);
            }
        }
        self.c.block = current;
        Ok(())
    }

    /// The runtime cannot match a class that depends on a shared instantiation, so such a catch
    /// gets a filter that does.
    fn generic_filter(&mut self, handler: Region, token: u32) -> Result<Option<Block>> {
        let class = self.resolve(token, jit_ee::TokenKind::CASTING);
        if self.context_kind().is_none() {
            return Ok(None);
        }
        let lookup = self
            .c
            .runtime
            .generic_handle(&class, false, self.method())
            .lookup;
        if !lookup.kind.needs_runtime_lookup {
            return Ok(None);
        }
        let parent = self.c.function.regions[handler].parent;
        let region = self.c.function.regions.push(RegionData {
            parent,
            kind: RegionKind::Filter,
        });
        let entry = self.c.function.add_block(Some(region), 0.0);
        self.c.block = Some(entry);
        let exception = self.c.emit(
            Op::Incoming(Convention::of(self.c.target.arch).exception),
            Ty::Ref,
            &[],
        );
        let args = [self.look_up(&lookup)?, exception];
        let matches =
            self.c
                .call_helper(Helper::ISINSTANCEOF_EXCEPTION, &args, Ty::I32, Effects::Any);
        let verdict = self.c.normalize(matches, MemTy::U8);
        self.c
            .terminate(Terminator::new(Exit::EndFilter, &[verdict]));
        Ok(Some(entry))
    }

    fn enter_funclet(
        &mut self,
        region: Region,
        offset: u32,
        catches: bool,
        weight: f32,
    ) -> Result<Block> {
        let entry = self.c.function.add_block(Some(region), weight);
        self.c.block = Some(entry);
        let register = Convention::of(self.c.target.arch).exception;
        let stack: Vec<Operand> = catches
            .then(|| self.c.emit(Op::Incoming(register), Ty::Ref, &[]).into())
            .into_iter()
            .collect();
        let target = self
            .body
            .graph
            .block_at(offset)
            .expect("a handler starts a block");
        let arrival = self.depart(stack).expect("the entry is the current block");
        self.arrive(
            Arrival {
                known: Known::default(),
                ..arrival
            },
            target,
        )?;
        Ok(entry)
    }

    /// Steps out of each region that the target is not in, ending catch funclets and calling
    /// finally funclets.
    pub fn leave(&mut self) -> Result<()> {
        self.stack.clear();
        let graph = &self.body.graph;
        if !self.upcoming().is_empty() {
            return Ok(());
        }
        let target = graph.blocks[self.block].successors[0];
        self.count_edge(target);
        let staying: Vec<Region> = self.c.function.enclosing(self.region_of(target)).collect();
        let left: Vec<Region> = self
            .c
            .function
            .enclosing(self.region_of(self.block))
            .take_while(|it| !staying.contains(it))
            .collect();
        for region in left {
            let (RegionData { parent, kind }, weight) =
                (self.c.function.regions[region], self.c.weight());
            for index in self.regions.clauses[&region].clone() {
                let exit = match (
                    kind,
                    graph.clauses[index].kind,
                    self.regions.handlers[index].entry,
                ) {
                    (RegionKind::Try, ClauseKind::Finally, Some(handler)) => {
                        if let Some(&shared) = self.regions.finally_calls.get(&(index, target)) {
                            self.c.jump(shared, &[]);
                            return Ok(());
                        }
                        // The call must return to outside the `try`, or the finally would protect
                        // itself.
                        let [call, next] =
                            [(); 2].map(|()| self.c.function.add_block(parent, weight));
                        self.regions.finally_calls.insert((index, target), call);
                        self.c.jump(call, &[]);
                        self.c.block = Some(call);
                        Exit::CallFinally { handler, next }
                    }
                    (RegionKind::Try, ..) => continue,
                    (RegionKind::Handler, ClauseKind::Catch(_) | ClauseKind::Filter(_), _) => {
                        Exit::LeaveCatch(self.c.function.add_block(parent, weight))
                    }
                    _ => return Err(Stop::Invalid("leave out of a finally, a fault or a filter")),
                };
                self.c.terminate(Terminator::new(exit, &[]));
                (self.c.block, self.known) = (exit.resumes_at(), Known::default());
            }
        }
        self.jump_to(target)
    }

    /// The kind of the innermost funclet, with its clause's.
    fn funclet(&self) -> Option<(RegionKind, ClauseKind)> {
        let region = self.c.function.funclet_of(self.c.block?)?;
        Some((
            self.c.function.regions[region].kind,
            self.body.graph.clauses[self.regions.clauses.get(&region)?[0]].kind,
        ))
    }

    pub fn end_finally(&mut self) -> Result<()> {
        let Some((_, ClauseKind::Finally | ClauseKind::Fault)) = self.funclet() else {
            return Err(Stop::Invalid("endfinally outside a finally"));
        };
        self.c.terminate(Terminator::new(Exit::EndFinally, &[]));
        Ok(())
    }

    pub fn end_filter(&mut self) -> Result<()> {
        let Some((RegionKind::Filter, _)) = self.funclet() else {
            return Err(Stop::Invalid("endfilter outside a filter"));
        };
        let verdict = self.pop_as(Ty::I32)?;
        self.c
            .terminate(Terminator::new(Exit::EndFilter, &[verdict]));
        Ok(())
    }

    pub fn rethrow(&mut self) -> Result<()> {
        if self.funclet().is_none() {
            return Err(Stop::Invalid("rethrow outside a handler"));
        }
        self.raise(Helper::RETHROW, &[]);
        Ok(())
    }

    /// Calls a helper that never returns.
    pub fn raise(&mut self, helper: Helper, args: &[crate::ir::Value]) {
        self.c.call_helper(helper, args, Ty::Void, Effects::Any);
        self.c.terminate(Terminator::new(Exit::Unreachable, &[]));
    }
}
