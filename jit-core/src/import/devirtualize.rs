//! Virtual, interface and delegate calls: made direct when the target is certain, and guarded when
//! it is likely.

use jit_ee::{
    CallInfo, CallKind, ClassHandle, ContextHandle, MethodHandle, PgoKind, class_flag, method_flag,
};
use jit_il::profile::{Likely, likely_handles};

use super::boxes::payload;
use super::calls::Site;
use super::instrument::Sampled;
use super::invoke::Dispatch;
use super::operand::{Fact, Operand};
use super::{Importer, Result};
use crate::build::Location;
use crate::ir::{Area, Cond, MemTy, Op, Ty, Value};

/// The share of a site's calls that one target needs to be worth a guard.
const MIN_GUARDED_SHARE: f64 = 0.35;

type Outcome = Result<Option<Operand>>;

impl Importer<'_, '_> {
    pub fn call_virtually(&mut self, site: Site, info: &CallInfo) -> Outcome {
        let runtime = self.c.runtime;
        let object = self.coerce(site.this_value()?, Ty::Ref)?;
        let known = site
            .this
            .as_ref()
            .filter(|_| self.c.optimize)
            .and_then(|this| self.class_of(this.fact()));
        if let Some(direct) =
            known.and_then(|(class, exact)| self.implementation(&site, class, exact))
        {
            self.c.metrics.add(c"DevirtualizedCall", 1);
            self.c.effect(Op::NullCheck, &[object]);
            return self.call_implementation(direct);
        }
        let through_stub = info.kind == CallKind::VIRTUAL_STUB;
        self.sample(
            object,
            if through_stub {
                Sampled::ClassAtInterfaceCall
            } else {
                Sampled::Class
            },
        );
        let general = |this: &mut Self, site: Site| {
            let dispatch = match info.lookup.constant() {
                _ if !through_stub => Dispatch::Vtable,
                Some(cell) => Dispatch::Stub(this.c.address(cell.address.0)),
                None => Dispatch::Stub(this.look_up(&info.lookup)?),
            };
            this.invoke(site, dispatch)
        };
        let guess = self
            .likely(PgoKind::HANDLE_HISTOGRAM_TYPES)
            .and_then(|likely| {
                let class = ClassHandle(likely.handle);
                let concrete = runtime.get_class_attribs(class)
                    & (class_flag::ABSTRACT | class_flag::SHAREDINST)
                    == 0;
                Some((
                    likely,
                    self.implementation(&site, class, true)
                        .filter(|_| concrete)?,
                ))
            });
        let Some((likely, mut direct)) = guess else {
            return general(self, site);
        };
        let class = ClassHandle(likely.handle);
        direct.this = Some(Operand::Scalar(object, Fact::Object { class, exact: true }));
        let guard = [self.c.method_table(object), self.class_handle(class)];
        self.guarded(
            guard,
            likely.share,
            |this| this.call_implementation(direct),
            |this| general(this, site),
        )
    }

    pub fn call_delegate(&mut self, mut site: Site) -> Outcome {
        let (runtime, info) = (self.c.runtime, self.c.runtime.ee_info());
        let delegate = Location::at(self.coerce(site.this_value()?, Ty::Ref)?).within(Area::Field);
        site.this = Some(
            self.c
                .load(delegate.plus(info.offset_of_delegate_instance), MemTy::Ref)
                .into(),
        );
        let target = self.c.load(
            Location {
                may_be_null: false,
                ..delegate.plus(info.offset_of_delegate_first_target)
            },
            MemTy::I64,
        );
        let guess = self
            .likely(PgoKind::HANDLE_HISTOGRAM_METHODS)
            .and_then(|likely| {
                let (method, mut direct) = (MethodHandle(likely.handle), site.clone());
                direct.retarget(runtime, method, ContextHandle::of_method(method));
                let closed = direct.sig.has_implicit_this()
                    && !direct.sig.has_type_arg()
                    && direct.sig.num_args == site.sig.num_args;
                (closed && !runtime.is_value_class(runtime.get_method_class(method)))
                    .then_some((likely, direct))
            });
        let Some((likely, direct)) = guess else {
            return self.invoke(site, Dispatch::Pointer(target));
        };
        let guard = [
            target,
            self.c
                .reach(runtime.fixed_entry_point(direct.method), Ty::I64),
        ];
        self.guarded(
            guard,
            likely.share,
            |this| this.call_directly(direct),
            |this| this.invoke(site, Dispatch::Pointer(target)),
        )
    }

    /// The most frequent entry in this site's histogram, if it is worth a guard.
    fn likely(&self, histogram: PgoKind) -> Option<Likely> {
        let wanted = self.c.options.guarded_devirtualization
            && self.probes.is_none()
            && !self.prefixes.tail
            && self.c.weight() > 0.0;
        let items = &self.body.estimate().filter(|_| wanted)?.items;
        likely_handles(items, histogram, self.offset())
            .first()
            .copied()
            .filter(|likely| likely.share >= MIN_GUARDED_SHARE)
    }

    /// The site with the method that an object of the class runs, if no subclass can have another.
    fn implementation(&mut self, site: &Site, class: ClassHandle, exact: bool) -> Option<Site> {
        let runtime = self.c.runtime;
        let attributes = runtime.get_class_attribs(class);
        let settled =
            exact || attributes & (class_flag::FINAL | class_flag::ARRAY) == class_flag::FINAL;
        let is_interface_call = || {
            runtime.get_class_attribs(runtime.get_method_class(site.method)) & class_flag::INTERFACE
                != 0
        };
        if attributes & class_flag::INTERFACE != 0 || !settled && is_interface_call() {
            return None;
        }
        let found = runtime.devirtualize(site.method, class, site.context)?;
        let method = found.devirtualized_method;
        if !settled && runtime.get_method_attribs(method) & method_flag::FINAL == 0 {
            return None;
        }
        let mut direct = site.clone();
        // An array implements its generic interfaces with generic methods, which are shared for
        // references.
        if found.is_instantiating_stub {
            let (shared, exact) = runtime.instantiated_entry(method);
            let owner = site
                .context
                .as_class()
                .map(|interface| runtime.get_class_attribs(interface));
            if !found.was_array_interface_devirt
                || exact.is_null()
                || owner? & class_flag::SHAREDINST != 0
            {
                return None;
            }
            runtime.method_must_be_loaded_before_code_is_run(exact);
            direct.retarget(runtime, shared, ContextHandle::of_method(exact));
            return Some(Site {
                generic: Some(self.c.address(exact.0)),
                ..direct
            });
        }
        direct.retarget(runtime, method, found.exact_context);
        (!direct.sig.has_type_arg() && direct.flags & method_flag::ABSTRACT == 0).then_some(direct)
    }

    /// A struct's method is called past its unboxing stub.
    fn call_implementation(&mut self, mut site: Site) -> Outcome {
        let runtime = self.c.runtime;
        let on_struct = runtime.is_value_class(runtime.get_method_class(site.method));
        if let Some(unboxed) = on_struct
            .then(|| runtime.unboxed_entry(site.method))
            .filter(|it| !it.is_null() && !self.prefixes.tail)
        {
            let object = site.this_value()?;
            site.retarget(runtime, unboxed, site.context);
            site.generic = site.sig.has_type_arg().then(|| self.c.method_table(object));
            site.this = Some(self.c.address_of(payload(object)).into());
        } else if on_struct {
            return self.invoke(site, Dispatch::Direct);
        } else if site.flags & method_flag::INTRINSIC != 0
            && let Some(result) = self.expand_intrinsic(&site, false)?
        {
            return Ok(result);
        }
        self.call_directly(site)
    }

    /// Runs `expected` if the two values are equal and `general` if not, and merges their results.
    fn guarded(
        &mut self,
        guard: [Value; 2],
        share: f64,
        expected: impl FnOnce(&mut Self) -> Outcome,
        general: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        self.c.metrics.add(c"GDV", 1);
        let (miss, region) = ((1.0 - share as f32).max(0.01), self.c.region());
        let otherwise = self.c.add_block(miss);
        self.c.branch_away(Cond::Ne, guard, otherwise, &[], miss);
        let last_change = self.shared.reads.last_change(&self.c.function);
        let result = expected(self)?;
        let mut arrivals: Vec<_> = self
            .depart(result.into_iter().collect())
            .into_iter()
            .collect();
        self.c.block = Some(otherwise);
        self.shared.reads.resume(&self.c.function, last_change);
        let result = general(self)?;
        arrivals.extend(self.depart(result.into_iter().collect()));
        Ok(self.meet(arrivals, region, None)?.0.pop())
    }
}
