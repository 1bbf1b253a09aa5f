//! What a pass may use besides its function.

use std::ops::{Deref, DerefMut};

use crate::analysis::Analyses;
use crate::compilation::Compilation;
use crate::ir::{Builder, DirectCall, KnownTarget, SiteId, Value};
use crate::metrics::{Metric, Metrics};
use crate::target::Target;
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

    /// See [`Inliner::call_directly`].
    pub fn call_directly(
        &mut self,
        builder: &mut Builder,
        site: SiteId,
        target: KnownTarget,
        args: &[Value],
    ) -> Option<DirectCall> {
        let call = self
            .inliner
            .call_directly(builder, &mut self.metrics, site, target, args);
        self.has_new_code |= call.is_some();
        call
    }

    /// Whether code has been imported since this was last asked.
    pub fn take_has_new_code(&mut self) -> bool {
        std::mem::take(&mut self.has_new_code)
    }

    pub fn into_metrics(self) -> Metrics {
        self.metrics
    }
}
