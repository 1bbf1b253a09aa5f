//! Inlining: importing a callee's body in place of a call.
//!
//! Anything can go wrong halfway, down to the runtime failing to load a type that only the callee
//! names. The attempt is then undone by dropping the blocks and instructions that it added, and the
//! call is made after all.

use std::ffi::CStr;
use std::rc::Rc;

use jit_ee::{ContextHandle, FieldHandle, InlineResult, init_class, jit_flag, method_flag};
use jit_il::BlockEnd;

use super::state::Importer;
use crate::frontend::body::Body;
use crate::frontend::inline_policy::{InlinePolicy, MAX_IL_BYTES};
use crate::frontend::operand::Operand;
use crate::frontend::regions::Regions;
use crate::frontend::scope::{InlineeContext, Scope};
use crate::frontend::site::Site;
use crate::frontend::struct_value::Time;
use crate::ir::{InstBuilder, Location, RegionKind};
use crate::stop::{Result, Stop};
use crate::types::MemTy;
use crate::vm::Type;

const MAX_DEPTH: usize = 20;
/// A root with no more IL than this may be inlined into itself, once for each of its calls.
const MAX_RECURSIVE_IL_BYTES: u32 = 64;

fn refuse<T>(reason: &'static CStr) -> Result<T> {
    Err(Stop::NotInlinable(reason))
}

impl Importer<'_, '_> {
    /// Gives the call's result if the callee was inlined.
    pub fn inline(&mut self, site: &mut Site) -> Result<Option<Option<Operand>>> {
        let allowed = self.code.optimize()
            && self.code.options().inline
            && !self.code.flags().has(jit_flag::NO_INLINING)
            && !self.code.frame.needs_real_calls;
        let callable = site.flags & (method_flag::DONT_INLINE | method_flag::SYNCH) == 0
            && site.this.is_some() == site.sig.has_implicit_this();
        if !allowed || !callable || self.cursor.prefixes().tail || self.code.block().is_none() {
            return Ok(None);
        }
        let runtime = self.code.runtime();
        let checkpoint = self.code.checkpoint();
        let depth = self.shared.chain.len();
        let inlined = self.shared.inlined.len();
        runtime.begin_inlining(self.scope.method(), site.method);
        let reason = match runtime.trapping(|| self.attempt(site)) {
            Some(Ok((result, reason))) => {
                runtime.report_inlining(
                    self.scope.method(),
                    site.method,
                    InlineResult::PASS,
                    reason,
                );

                return Ok(Some(result));
            }
            Some(Err(Stop::Restart)) => return Err(Stop::Restart),
            Some(Err(Stop::NotInlinable(reason))) => reason,
            Some(Err(Stop::Invalid(_))) => c"invalid IL",
            Some(Err(Stop::Declined(_))) => c"cannot be compiled",
            None => c"the runtime threw",
        };
        runtime.report_inlining(self.scope.method(), site.method, InlineResult::FAIL, reason);
        self.code.roll_back(checkpoint);
        self.shared.chain.truncate(depth);
        self.shared.inlined.truncate(inlined);
        Ok(None)
    }

    fn body_of(&mut self, site: &Site, context: ContextHandle) -> Result<Rc<Body>> {
        let key = (site.method, context);
        if !self.shared.bodies.contains_key(&key) {
            let info = self.code.runtime().method_info(site.method, context);
            let forced = site.flags & method_flag::FORCEINLINE != 0;
            let info = info.filter(|info| {
                (info.eh_count == 0 || self.code.options().inline_handlers)
                    && info.il_code_size > 0
                    && (forced || info.il_code_size <= MAX_IL_BYTES)
            });
            let body = info
                .map(|info| Body::read(self.code.compilation(), info, false))
                .transpose()?;
            self.shared.bodies.insert(key, body.map(Rc::new));
        }
        self.shared.bodies[&key]
            .clone()
            .map_or(refuse(c"has no IL, or too much"), Ok)
    }

    /// A filter can have no `try` inside it. After the import, clauses would be out of their order, and a
    /// finally would no longer be copied in line.
    fn can_add_clauses(&self) -> bool {
        let function = &*self.code.function;
        let mut around = function.enclosing(self.code.region());
        !self.shared.is_late
            && around.all(|region| function.regions[region].kind != RegionKind::Filter)
    }

    /// Gives the result, and the reason for inlining.
    fn attempt(&mut self, site: &mut Site) -> Result<(Option<Operand>, &'static CStr)> {
        let runtime = self.code.runtime();
        let recursions = self
            .shared
            .chain
            .iter()
            .filter(|&&method| method == site.method)
            .count();
        if self.shared.chain.len() > MAX_DEPTH || recursions > 1 {
            return refuse(c"recursive, or too deep");
        }
        let context = if site.context.is_null() {
            ContextHandle::of_method(site.method)
        } else {
            site.context
        };
        let body = self.body_of(site, context)?;
        if body.needs_own_frame {
            return refuse(c"needs a frame of its own");
        }
        if recursions > 0
            && (body.info.il_code_size > MAX_RECURSIVE_IL_BYTES || self.shared.chain.len() > 1)
        {
            return refuse(c"recursive, or too deep");
        }
        if !body.graph.clauses.is_empty() && !self.can_add_clauses() {
            return refuse(c"has exception clauses");
        }
        // A profiler that may replace the callee's IL forbids relying on it in any way.
        let permitted =
            || runtime.can_inline(self.scope.method(), site.method) >= InlineResult::PASS;
        if body
            .graph
            .blocks
            .iter()
            .all(|block| block.end != BlockEnd::Return)
        {
            site.never_returns = permitted();
            return refuse(c"does not return");
        }
        let policy = InlinePolicy {
            compilation: self.code.compilation(),
            function: self.code.function,
            weight: self.code.weight().into(),
            // Recursion repeats a call as a loop does.
            is_in_loop: self.is_in_loop() || recursions > 0,
            is_late: self.shared.is_late,
            root_calls: self.shared.root_calls,
            root_runs_once: self.shared.root_runs_once,
        };
        let reason = policy.judge(site, &body, context)?;
        let initialization = runtime.init_class(FieldHandle::NULL, site.method, context);
        if !permitted() || initialization & init_class::DONT_INLINE != 0 {
            return refuse(c"the runtime refuses");
        }
        if initialization & init_class::USE_HELPER != 0 {
            let class = context.as_class().unwrap_or_else(|| {
                runtime.get_method_class(context.as_method().unwrap_or(site.method))
            });
            self.code.initialize_class(class);
        }

        self.shared.chain.push(site.method);
        body.make_estimate(self.code.compilation(), 0);
        let called_in_loop = self.is_in_loop();
        let this = site.this.as_ref().map(Operand::value).transpose()?;
        let inlinee = InlineeContext {
            this,
            generic: site.generic,
        };
        let scope = Scope::new(self.code.compilation(), &body, context, Some(inlinee));
        let mut importer = Importer::new(self.code, self.shared, scope);
        importer.called_in_loop = called_in_loop;
        let result = importer.import_inlinee(site)?;
        self.shared.chain.pop();
        self.shared.inlined.push(body);
        Ok((result, reason))
    }

    fn import_inlinee(mut self, site: &Site) -> Result<Option<Operand>> {
        let body = self.scope.body();

        let may_alias = body.graph.clauses.is_empty();
        // If the attempt is undone, the call still needs its arguments, but nothing that was stored
        // to them remains.
        if let Some(this) = &site.this {
            let (ty, class) = self.scope.this_type();
            self.variables
                .bind_argument(self.code, ty, class, this.clone(), may_alias)?;
        }
        for (param, operand) in body.signature.params.iter().zip(&site.args) {
            let class = self.scope.declared_class(&body.info.args, param);
            self.variables.bind_argument(
                self.code,
                param.ty.clone(),
                class,
                operand.clone(),
                may_alias,
            )?;
        }
        if self.variables.count() != body.argument_count {
            return refuse(c"the arguments do not fit");
        }
        self.variables.declare_locals(self.code)?;
        self.regions = Regions::new(self.code.function, &body.graph, self.regions.outermost());
        self.import_blocks(0)?;
        self.regions
            .publish_clauses(self.code.function, &body.graph);
        let result = self.join_returns()?;
        if self.regions.has_clauses() {
            self.shared.has_inlined_clauses = true;
            // A handler is reached after any of the changes that its `try` makes.
            let now = Time::tick(self.code.function);
            self.code.resume_path(now);
        }
        if body
            .locals(self.code.runtime())
            .params
            .iter()
            .any(|local| local.pinned)
        {
            self.variables.unpin_locals(self.code);
        }
        Ok(match result {
            Some(Operand::Scalar(value, fact)) if body.signature.result.is(MemTy::Ref) => {
                Some(Operand::Scalar(
                    value,
                    fact.refined(self.code.runtime(), site.sig.ret_type_class),
                ))
            }
            // After a callee that turned out never to return, the caller still pushes something.
            None if self.code.block().is_none() => self.placeholder(&body.signature.result),
            result => result,
        })
    }

    /// Goes on after the inlinee, and gives its result. One that is a single line has left that on the stack.
    fn join_returns(&mut self) -> Result<Option<Operand>> {
        if self.scope.body().is_one_line() {
            return Ok(self.code.block().and_then(|_| self.stack.pop().ok()));
        }
        let returns = std::mem::take(&mut self.returns);
        let (mut results, _) = self.meet(returns, self.regions.outermost(), None)?;
        Ok(results.pop())
    }

    fn placeholder(&mut self, ty: &Type) -> Option<Operand> {
        let nowhere = Location::known(self.code.long(0));
        self.code.load_typed(nowhere, ty).ok()
    }
}
