//! The front end of one compile. It outlives the import, since a pass may ask for more.

use std::rc::Rc;

use jit_ee::ContextHandle;
use rustc_hash::FxHashSet;

use super::emitter::{Emitter, Frame};
use super::importer::{Importer, Shared, import_again};
use super::root::Root;
use super::scope::Scope;
use super::tiering::Tier0Variables;
use crate::compilation::Compilation;
use crate::ir::{
    Builder, DirectCall, Function, InsertionPoint, InstBuilder, KnownTarget, SiteId, Value,
};
use crate::metrics::{Metric, Metrics};
use crate::stop::{Result, Stop};
use crate::transform::carry_past_handlers;

pub struct Frontend<'a> {
    compilation: &'a Compilation<'a>,
    root: Root,
    frame: Frame,
    shared: Shared,
}

pub struct Imported {
    pub function: Function,
    pub metrics: Metrics,
    /// For a method with patchpoints, the slots that its OSR methods will need to know.
    pub tier0_variables: Option<Tier0Variables>,
}

impl<'a> Frontend<'a> {
    pub fn new(compilation: &'a Compilation<'a>, root: Root) -> Frontend<'a> {
        Frontend {
            compilation,
            root,
            frame: Frame::default(),
            shared: Shared::default(),
        }
    }

    pub fn import(&mut self) -> Result<Imported> {
        loop {
            match self.attempt() {
                Err(Stop::Restart) => {}
                outcome => return outcome,
            }
        }
    }

    fn attempt(&mut self) -> Result<Imported> {
        let mut function = Function::default();
        let mut metrics = Metrics::default();
        self.frame = Frame::default();
        self.shared.restart(self.compilation.method().ftn);
        let mut code = Emitter::new(
            self.compilation,
            &mut function,
            InsertionPoint::NOWHERE,
            &mut self.frame,
            &mut metrics,
        );
        let scope = Scope::new(self.compilation, &self.root.body, ContextHandle::ROOT, None);
        let tier0_variables =
            Importer::new(&mut code, &mut self.shared, scope).import_root(&self.root)?;
        code.finish();
        if self.shared.has_inlined_clauses() {
            carry_past_handlers(&mut function);
        }
        Ok(Imported {
            function,
            metrics,
            tier0_variables,
        })
    }

    /// Imports the call of this site again at the builder's point, now that its target is known.
    pub fn import_again(
        &mut self,
        builder: &mut Builder,
        metrics: &mut Metrics,
        site: SiteId,
        target: KnownTarget,
        args: &[Value],
    ) -> Option<DirectCall> {
        let start = builder.point();
        let mut code = Emitter::new(
            self.compilation,
            builder.function,
            start,
            &mut self.frame,
            metrics,
        );
        let call = import_again(&mut code, &mut self.shared, site, target, args);
        let end = code.finish();
        *builder.point_mut() = end;
        call
    }

    /// Counts the inlinees that are in the code, and the profile of each distinct body once.
    pub fn finish(self, metrics: &mut Metrics) {
        let inlined = self.shared.inlined();
        if !inlined.is_empty() {
            metrics.add(Metric::InlineCount, inlined.len() as i64);
        }
        let mut counted = FxHashSet::default();
        for body in [&self.root.body].into_iter().chain(inlined) {
            if let Some(estimate) = body.estimate()
                && counted.insert(Rc::as_ptr(body))
            {
                metrics.merge(&estimate.metrics);
            }
        }
    }
}
