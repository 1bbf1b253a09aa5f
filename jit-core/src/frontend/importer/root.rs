//! Importing the root method, and the instructions that leave a body.

use jit_ee::{Helper, jit_flag};

use super::state::Importer;
use crate::frontend::body::Estimate;
use crate::frontend::probes::Probes;
use crate::frontend::regions::Regions;
use crate::frontend::root::Root;
use crate::frontend::tiering::Tier0Variables;
use crate::ir::{Binary, Cond, Effects, InstBuilder, ProfilerHandle, RegionData, RegionKind};
use crate::metrics::Metric;
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// How many times its IL an optimised method is expected to grow to, by inlining and passes.
const OPTIMIZED_GROWTH: usize = 4;
const INSTRUCTIONS_PER_CALL: usize = 6;
/// Room for what the frame needs.
const SPARE_INSTS: usize = 12;
const SPARE_SLOTS: usize = 4;

impl Importer<'_, '_> {
    /// For a method with patchpoints, gives the slots that its OSR methods will need to know.
    pub fn import_root(mut self, root: &Root) -> Result<Option<Tier0Variables>> {
        self.start_function(root);
        self.shared.root_runs_once = root.is_class_constructor;
        let flags = self.code.flags();
        let entry = if flags.has(jit_flag::OSR) {
            self.root_frame().adopt_tier0_frame(root.is_synchronized)?
        } else {
            self.root_frame().enter(root.is_synchronized)?;
            0
        };
        if self.code.optimize() {
            self.read_root_profile(entry);
        }
        let graph = &root.body.graph;
        let whole_body = RegionData {
            parent: None,
            kind: RegionKind::Try,
        };
        let locked = root
            .is_synchronized
            .then(|| self.code.function.regions.push(whole_body));
        self.regions = Regions::new(self.code.function, graph, locked);
        if flags.has(jit_flag::BBINSTR) && !self.shared.uninstrumented {
            self.probes = Probes::new(self.code, graph);
        }

        self.import_blocks(entry)?;

        self.regions.publish_clauses(self.code.function, graph);
        self.finish_returns()?;
        if let Some(locked) = locked {
            self.root_frame().unlock_on_exception(locked);
        }
        if !std::mem::take(&mut self.probes).allocate(self.code) {
            self.shared.uninstrumented = true;
            return Err(Stop::Restart);
        }
        self.code
            .function
            .contract_mut()
            .statement_starts
            .sort_unstable();
        self.root_frame().report_context();
        self.root_frame().report_variables();
        Ok(self.root_frame().tier0_variables())
    }

    fn start_function(&mut self, root: &Root) {
        let flags = self.code.flags();
        let wants_chain = self.code.options().frame_pointer_chain;

        let hooks = flags
            .has(jit_flag::PROF_ENTERLEAVE)
            .then(|| self.code.runtime().profiler_handle())
            .flatten();
        let growth = if self.code.optimize() {
            OPTIMIZED_GROWTH
        } else {
            1
        };
        let graph = &root.body.graph;
        let function = &mut *self.code.function;
        let contract = function.contract_mut();
        contract.has_patchpoints = root.has_patchpoints;
        contract.parameters = Vec::with_capacity(root.body.argument_count + 1);
        contract.statement_starts = Vec::with_capacity(graph.instructions.len() / 2 + 1);

        contract.profiler = hooks.map(|(address, is_indirect)| ProfilerHandle {
            address: address.0,
            is_indirect,
        });
        contract.forbids_tail_calls = hooks.is_some();
        contract.debuggable = flags.has(jit_flag::DEBUG_CODE);
        contract.links_frame = wants_chain || flags.has(jit_flag::FRAMED);
        if let Type::Struct(layout) = &root.body.signature.result {
            contract.struct_result = Some(layout.class.0);
        }
        function
            .insts
            .reserve(growth * (graph.instructions.len() + SPARE_INSTS));
        function
            .calls
            .reserve(growth * graph.instructions.len() / INSTRUCTIONS_PER_CALL);
        function.blocks.reserve(growth * (graph.blocks.len() + 1));
        function.layout.reserve(growth * (graph.blocks.len() + 1));
        function
            .slots
            .reserve(growth * (root.body.usage.len() + SPARE_SLOTS));
        let entry = function.add_block(None, 1.0);
        self.code.switch_to(entry);
    }

    fn read_root_profile(&mut self, entry: usize) {
        let estimate = self
            .scope
            .body()
            .make_estimate(self.code.compilation(), entry);
        let Some(Estimate { profile, .. }) = estimate else {
            return;
        };
        self.shared.root_calls = profile.measured.then_some(profile.calls);
        if profile.measured {
            self.code
                .count(Metric::PgoCalledCount, profile.calls.round() as i64);
            self.code
                .count(Metric::PgoEntryCount, profile.counts[entry].round() as i64);
        }
    }

    /// Emits the one return of a method that has something to do first.
    fn finish_returns(&mut self) -> Result<()> {
        let returns = std::mem::take(&mut self.returns);
        let (mut results, _) = self.meet(returns, None, None)?;
        self.root_frame().leave();
        if self.code.block().is_some() {
            self.invoker().return_with(results.pop());
        }
        Ok(())
    }

    /// `ret`.
    pub fn import_return(&mut self) -> Result<()> {
        let result = match &self.scope.body().signature.result {
            Type::Void => None,
            ty => Some(self.code.assignable(self.stack.pop()?, ty)?),
        };
        if !self.stack.is_empty() || self.code.region() != self.regions.outermost() {
            return Err(Stop::Invalid(
                "ret with values on the stack, or inside a clause",
            ));
        }
        if self.scope.is_inlinee() && self.scope.body().is_one_line() {
            self.stack.push_result(result);
        } else if self.scope.is_inlinee()
            || self.code.frame.monitor.is_some()
            || self
                .code
                .function
                .contract()
                .reverse_pinvoke_frame
                .is_some()
        {
            let arrival = self.depart(result.into_iter().collect());
            self.returns.extend(arrival);
        } else {
            self.invoker().return_with(result);
        }
        Ok(())
    }

    pub fn place_patchpoint(&mut self) {
        let Some(counter) = self.code.frame.patchpoint_counter else {
            return;
        };
        if !self.stack.is_empty()
            || self
                .scope
                .body()
                .loop_heads
                .binary_search(&self.cursor.block())
                .is_err()
        {
            return;
        }
        let offset = self.scope.body().graph.blocks[self.cursor.block()]
            .offsets
            .start;
        self.code.set_il(offset);
        let count = self.code.load_slot(counter, 0, MemTy::I32);
        let count = self.code.binary_with(Binary::Sub, count, 1);
        self.code.store_slot(counter, 0, MemTy::I32, count);
        let zero = self.code.int(0);
        self.code.unless(Cond::Gt, [count, zero], |code| {
            let args = [code.slot_location(counter).address, code.int(offset as i32)];
            code.call_helper(Helper::PATCHPOINT, &args, Ty::Void, Effects::Any);
        });
    }
}
