//! The entries of handlers, and the ways out of clauses.

use jit_ee::Helper;
use jit_il::ClauseKind;

use super::paths::Arrival;
use super::state::Importer;

use crate::frontend::operand::Operand;
use crate::frontend::regions::Handler;
use crate::frontend::variables::Known;
use crate::ir::{
    self, Block, Effects, Exit, InstBuilder, Op, Region, RegionData, RegionKind, Terminator,
};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};

impl Importer<'_, '_> {
    /// Makes the handlers of the current block reachable.
    pub fn reach_handlers(&mut self) -> Result<()> {
        if !self.regions.has_clauses() {
            return Ok(());
        }
        let current = self.code.block();
        let weight = self.code.weight();
        let around = self
            .code
            .function
            .enclosing(self.regions.of_block(self.cursor.block()));
        let clauses: Vec<usize> = around
            .flat_map(|region| self.regions.clauses_of(region))
            .copied()
            .collect();
        for index in clauses {
            let Handler {
                region,
                filter,
                entry: None,
                ..
            } = *self.regions.handler(index)
            else {
                continue;
            };
            let clause = &self.scope.body().graph.clauses[index];
            if !self.stack.is_empty() {
                return Err(Stop::Invalid(
                    "the stack is not empty at the start of a try",
                ));
            }
            if let ClauseKind::Catch(token) = clause.kind {
                self.regions.handler(index).filter_entry = self.generic_filter(region, token)?;
            }
            let catches = matches!(clause.kind, ClauseKind::Catch(_) | ClauseKind::Filter(_));
            let weight = if clause.kind == ClauseKind::Finally {
                weight
            } else {
                0.0
            };
            self.regions.handler(index).entry =
                Some(self.enter_funclet(region, clause.handler.start, catches, weight)?);
            if let Some((region, range)) = filter.zip(clause.filter()) {
                self.regions.handler(index).filter_entry =
                    Some(self.enter_funclet(region, range.start, true, 0.0)?);
            }
        }
        self.code.switch_to(current);
        Ok(())
    }

    /// The runtime cannot match a class that depends on a shared instantiation, or whose token is an
    /// inlinee's. Such a catch gets a filter that does.
    fn generic_filter(&mut self, handler: Region, token: u32) -> Result<Option<Block>> {
        let class = self.scope.resolve(token, jit_ee::TokenKind::CASTING);
        if self.scope.context_kind().is_none() && !self.scope.is_inlinee() {
            return Ok(None);
        }
        let lookup = self
            .code
            .runtime()
            .generic_handle(&class, false, self.scope.method())
            .lookup;
        if !lookup.kind.needs_runtime_lookup {
            if !self.scope.is_inlinee() {
                return Ok(None);
            }
            self.code
                .runtime()
                .class_must_be_loaded_before_code_is_run(class.class);
        }
        let parent = self.code.function.regions[handler].parent;
        let region = self.code.function.regions.push(RegionData {
            parent,
            kind: RegionKind::Filter,
        });
        let entry = self.code.function.add_block(Some(region), 0.0);
        self.code.switch_to(entry);
        let exception = self
            .code
            .emit(Op::Incoming(ir::Arrival::Exception), Ty::Ref, &[]);
        let args = [self.scope.look_up(self.code, &lookup)?, exception];
        let matches =
            self.code
                .call_helper(Helper::ISINSTANCEOF_EXCEPTION, &args, Ty::I32, Effects::Any);
        let verdict = self.code.normalize(matches, MemTy::U8);
        self.code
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
        let entry = self.code.function.add_block(Some(region), weight);
        self.code.switch_to(entry);

        let stack: Vec<Operand> = catches
            .then(|| {
                self.code
                    .emit(Op::Incoming(ir::Arrival::Exception), Ty::Ref, &[])
                    .into()
            })
            .into_iter()
            .collect();
        let target = self
            .scope
            .body()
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
        self.stack.take();
        let graph = &self.scope.body().graph;
        if !self.cursor.upcoming().is_empty() {
            return Ok(());
        }
        let target = graph.blocks[self.cursor.block()].successors[0];
        self.probes
            .count_edge(self.code, self.cursor.block(), target);
        let staying: Vec<Region> = self
            .code
            .function
            .enclosing(self.regions.of_block(target))
            .collect();
        let left: Vec<Region> = self
            .code
            .function
            .enclosing(self.regions.of_block(self.cursor.block()))
            .take_while(|it| !staying.contains(it))
            .collect();
        for region in left {
            let RegionData { parent, kind } = self.code.function.regions[region];
            let weight = self.code.weight();
            for index in self.regions.clauses_of(region).to_vec() {
                let exit = match (
                    kind,
                    graph.clauses[index].kind,
                    self.regions.handler(index).entry,
                ) {
                    (RegionKind::Try, ClauseKind::Finally, Some(handler)) => {
                        if let Some(shared) = *self.regions.finally_call(index, target) {
                            self.code.jump(shared, &[]);
                            return Ok(());
                        }
                        // The call must return to outside the `try`, or the finally would protect
                        // itself.
                        let [call, next] =
                            [(); 2].map(|()| self.code.function.add_block(parent, weight));
                        *self.regions.finally_call(index, target) = Some(call);
                        self.code.jump(call, &[]);
                        self.code.switch_to(call);
                        Exit::CallFinally { handler, next }
                    }
                    (RegionKind::Try, ..) => continue,
                    (RegionKind::Handler, ClauseKind::Catch(_) | ClauseKind::Filter(_), _) => {
                        Exit::LeaveCatch(self.code.function.add_block(parent, weight))
                    }
                    _ => return Err(Stop::Invalid("leave out of a finally, a fault or a filter")),
                };
                self.code.terminate(Terminator::new(exit, &[]));
                self.code.switch_to(exit.resumes_at());
                self.variables.set_known(Known::default());
            }
        }
        self.jump_to(target)
    }

    fn funclet(&self) -> Option<(RegionKind, ClauseKind)> {
        self.regions.funclet(
            self.code.function,
            &self.scope.body().graph,
            self.code.block()?,
        )
    }

    pub fn end_finally(&mut self) -> Result<()> {
        let Some((_, ClauseKind::Finally | ClauseKind::Fault)) = self.funclet() else {
            return Err(Stop::Invalid("endfinally outside a finally"));
        };
        self.code.terminate(Terminator::new(Exit::EndFinally, &[]));
        Ok(())
    }

    pub fn end_filter(&mut self) -> Result<()> {
        let Some((RegionKind::Filter, _)) = self.funclet() else {
            return Err(Stop::Invalid("endfilter outside a filter"));
        };
        let verdict = self.stack.pop_as(self.code, Ty::I32)?;
        self.code
            .terminate(Terminator::new(Exit::EndFilter, &[verdict]));
        Ok(())
    }

    pub fn rethrow(&mut self) -> Result<()> {
        if self.funclet().is_none() {
            return Err(Stop::Invalid("rethrow outside a handler"));
        }
        self.code.raise(Helper::RETHROW, &[]);
        Ok(())
    }
}
