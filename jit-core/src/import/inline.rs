//! Inlining: importing a callee's body in place of a call.
//!
//! Anything can go wrong halfway, down to the runtime failing to load a type that only the callee
//! names. The attempt is then undone by dropping the blocks and instructions that it added, and the
//! call is made after all.

use std::ffi::CStr;
use std::rc::Rc;

use jit_ee::{ContextHandle, FieldHandle, InlineResult, init_class, jit_flag, method_flag};
use jit_il::{BlockEnd, Il};

use super::body::Body;
use super::calls::Site;
use super::inline_policy::MAX_IL_BYTES;
use super::operand::Operand;
use super::{Importer, Result};
use crate::compilation::Stop;
use crate::ir::MemTy;

const MAX_DEPTH: usize = 20;

fn refuse<T>(reason: &'static CStr) -> Result<T> {
    Err(Stop::NotInlinable(reason))
}

impl Importer<'_, '_> {
    /// Gives the call's result if the callee was inlined.
    pub fn inline(&mut self, site: &mut Site) -> Result<Option<Option<Operand>>> {
        let allowed = self.c.optimize
            && self.c.options.inline
            && !self.c.flags.has(jit_flag::NO_INLINING)
            && !self.shared.frame.needs_real_calls;
        let callable = site.flags & (method_flag::DONT_INLINE | method_flag::SYNCH) == 0
            && site.this.is_some() == site.sig.has_implicit_this();
        let Some(block) = self
            .c
            .block
            .filter(|_| allowed && callable && !self.prefixes.tail)
        else {
            return Ok(None);
        };
        let runtime = self.c.runtime;
        let marks = (
            self.c.function.blocks[block].insts.len(),
            self.c.function.layout.len(),
            self.shared.chain.len(),
        );
        let read_count = self.shared.reads.count();
        let last_change = self.shared.reads.last_change(&self.c.function);
        runtime.begin_inlining(self.method(), site.method);
        let reason = match runtime.trapping(|| self.attempt(site)) {
            Some(Ok((result, reason))) => {
                runtime.report_inlining(self.method(), site.method, InlineResult::PASS, reason);
                self.c.metrics.add(c"InlineCount", 1);
                return Ok(Some(result));
            }
            Some(Err(Stop::Restart)) => return Err(Stop::Restart),
            Some(Err(Stop::NotInlinable(reason))) => reason,
            Some(Err(Stop::Invalid(_))) => c"invalid IL",
            Some(Err(Stop::Declined(_))) => c"cannot be compiled",
            None => c"the runtime threw",
        };
        runtime.report_inlining(self.method(), site.method, InlineResult::FAIL, reason);
        self.c.function.blocks[block].insts.truncate(marks.0);
        self.c.function.layout.truncate(marks.1);
        self.shared.chain.truncate(marks.2);
        self.shared.reads.truncate(read_count);
        self.shared.reads.resume(&self.c.function, last_change);
        self.c.block = Some(block);
        Ok(None)
    }

    fn body_of(&mut self, site: &Site, context: ContextHandle) -> Result<Rc<Body>> {
        let key = (site.method, context);
        if !self.shared.bodies.contains_key(&key) {
            let info = self.c.runtime.method_info(site.method, context);
            let forced = site.flags & method_flag::FORCEINLINE != 0;
            let info = info.filter(|info| {
                info.eh_count == 0
                    && info.il_code_size > 0
                    && (forced || info.il_code_size <= MAX_IL_BYTES)
            });
            let body = info
                .map(|info| Body::read(self.c, info, false))
                .transpose()?;
            self.shared.bodies.insert(key, body.map(Rc::new));
        }
        self.shared.bodies[&key]
            .clone()
            .map_or(refuse(c"has no IL, too much, or exception clauses"), Ok)
    }

    /// Gives the result, and the reason for inlining.
    fn attempt(&mut self, site: &mut Site) -> Result<(Option<Operand>, &'static CStr)> {
        let runtime = self.c.runtime;
        if self.shared.chain.len() > MAX_DEPTH || self.shared.chain.contains(&site.method) {
            return refuse(c"recursive, or too deep");
        }
        let context = if site.context.is_null() {
            ContextHandle::of_method(site.method)
        } else {
            site.context
        };
        let body = self.body_of(site, context)?;
        if body.contains(|il| matches!(il, Il::LocAlloc | Il::Tail | Il::Jmp(_))) {
            return refuse(c"needs a frame of its own");
        }
        // A profiler that may replace the callee's IL forbids relying on it in any way.
        let permitted = || runtime.can_inline(self.method(), site.method) >= InlineResult::PASS;
        if body
            .graph
            .blocks
            .iter()
            .all(|block| block.end != BlockEnd::Return)
        {
            site.never_returns = permitted();
            return refuse(c"does not return");
        }
        let reason = self.judge(site, &body, context)?;
        let initialization = runtime.init_class(FieldHandle::NULL, site.method, context);
        if !permitted() || initialization & init_class::DONT_INLINE != 0 {
            return refuse(c"the runtime refuses");
        }
        if initialization & init_class::USE_HELPER != 0 {
            let class = context.as_class().unwrap_or_else(|| {
                runtime.get_method_class(context.as_method().unwrap_or(site.method))
            });
            self.initialize_class(class);
        }

        self.shared.chain.push(site.method);
        body.make_estimate(self.c, 0);
        let called_in_loop = self.is_in_loop();
        let result = Importer {
            called_in_loop,
            ..Importer::new(self.c, self.shared, &body, context)
        }
        .import_inlinee(site)?;
        self.shared.chain.pop();
        Ok((result, reason))
    }

    fn import_inlinee(mut self, site: &Site) -> Result<Option<Operand>> {
        let body = self.body;
        self.regions.outermost = self.c.region();
        self.inlinee_context = [
            site.this.as_ref().map(Operand::value).transpose()?,
            site.generic,
        ];
        // If the attempt is undone, the call still needs its arguments, but nothing that was stored
        // to them remains.
        if let Some(this) = &site.this {
            let (ty, class) = self.this_type();
            self.bind_argument(ty, class, this.clone(), true)?;
        }
        for (param, operand) in body.signature.params.iter().zip(&site.args) {
            let class = self.declared_class(&body.info.args, param);
            self.bind_argument(param.ty.clone(), class, operand.clone(), true)?;
        }
        if self.variables.len() != body.argument_count {
            return refuse(c"the arguments do not fit");
        }
        self.declare_locals()?;
        self.import_blocks(0)?;
        let returns = std::mem::take(&mut self.returns);
        (self.stack, _) = self.meet(returns, self.regions.outermost, None)?;
        if body.locals(self.c).params.iter().any(|local| local.pinned) {
            self.unpin_locals();
        }
        Ok(match self.stack.pop() {
            Some(Operand::Scalar(value, fact)) if body.signature.result.is(MemTy::Ref) => Some(
                Operand::Scalar(value, self.refined(fact, site.sig.ret_type_class)),
            ),
            // After a callee that turned out never to return, the caller still pushes something.
            None if self.c.block.is_none() => self.placeholder(&body.signature.result),
            result => result,
        })
    }

    fn placeholder(&mut self, ty: &crate::runtime::Type) -> Option<Operand> {
        let nowhere = crate::build::Location::known(self.c.long(0));
        self.load(nowhere, ty).ok()
    }
}
