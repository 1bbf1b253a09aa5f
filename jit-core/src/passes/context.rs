//! What a pass may use besides its function.

use std::ops::{Deref, DerefMut};

use crate::abi::{deliver_result, rejoin, split_calls};
use crate::analysis::Analyses;
use crate::compilation::Compilation;
use crate::ir::{Args, Builder, DirectCall, Function, InstBuilder, KnownTarget, SiteId, Value};
use crate::metrics::{Metric, Metrics};
use crate::target::Target;
use crate::transform::{Replacements, prune};
use crate::vm::Runtime;

/// The front end's help with a call whose target has become known.
pub trait Inliner {
    /// Imports the call of this site again at the builder's point, as a direct call or inlined.
    /// `args` are its `this` and its explicit arguments, each struct as the address of a slot of its
    /// own. If that cannot be done, it emits nothing.
    fn call_directly(
        &mut self,
        builder: &mut Builder,
        metrics: &mut Metrics,
        site: SiteId,
        target: KnownTarget,
        args: &[Value],
    ) -> Option<DirectCall>;
}

/// It is also the function's [`Analyses`]: `context.cfg(function)`.
pub struct Context<'a> {
    compilation: &'a Compilation<'a>,
    inliner: &'a mut dyn Inliner,
    metrics: Metrics,
    analyses: Analyses,
    has_new_code: bool,
}

impl Deref for Context<'_> {
    type Target = Analyses;

    fn deref(&self) -> &Analyses {
        &self.analyses
    }
}

impl DerefMut for Context<'_> {
    fn deref_mut(&mut self) -> &mut Analyses {
        &mut self.analyses
    }
}

impl<'a> Context<'a> {
    pub fn new(
        compilation: &'a Compilation<'a>,
        inliner: &'a mut dyn Inliner,
        metrics: Metrics,
    ) -> Context<'a> {
        Context {
            compilation,
            inliner,
            metrics,
            analyses: Analyses::default(),
            has_new_code: false,
        }
    }

    pub fn compilation(&self) -> &'a Compilation<'a> {
        self.compilation
    }

    pub fn runtime(&self) -> &'a Runtime {
        self.compilation.runtime()
    }

    pub fn target(&self) -> Target {
        self.compilation.target()
    }

    pub fn count(&mut self, metric: Metric, amount: usize) {
        self.metrics.add(metric, amount as i64);
    }

    /// Imports an indirect call again at the builder's point, as a direct call or inlined, and gives what
    /// stands for its results. [`Context::complete_imports`] must follow.
    pub fn call_directly(
        &mut self,
        builder: &mut Builder,
        call: Value,
        target: KnownTarget,
    ) -> Option<Args> {
        let site = builder.function.as_call(call)?.site?;
        let runtime = self.runtime();
        builder.take_il_of(call);
        let args = rejoin(builder, runtime, call);
        let direct = self
            .inliner
            .call_directly(builder, &mut self.metrics, site, target, &args)?;
        self.has_new_code = true;
        Some(match direct {
            DirectCall::Void => Args::new(),
            DirectCall::Scalar(result) => Args::from_slice(&[result]),
            DirectCall::Struct(class, address) => {
                deliver_result(builder, runtime, call, class, address)
            }
        })
    }

    /// Makes the function valid again, with the results of the old calls replaced.
    pub fn complete_imports(&self, function: &mut Function, replacements: &mut Replacements) {
        // An inlinee may never return.
        prune(function);
        split_calls(function, self.compilation);
        replacements.apply(function);
    }

    /// For a pass that has made code which the early passes can improve, or left it in slots.
    pub fn repeat_early_passes(&mut self) {
        self.has_new_code = true;
    }

    /// Whether there has been such code, or any was imported, since this was last asked.
    pub fn take_has_new_code(&mut self) -> bool {
        std::mem::take(&mut self.has_new_code)
    }

    pub fn into_metrics(self) -> Metrics {
        self.metrics
    }
}
