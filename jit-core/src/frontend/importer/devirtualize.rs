//! Virtual, interface and delegate calls: made direct when the target is certain, and guarded when
//! it is likely.

use jit_ee::{
    CallInfo, CallKind, ClassHandle, ContextHandle, CorInfoType, MethodHandle, ObjectHandle,
    PgoKind, class_flag, method_flag,
};
use jit_il::profile::{Likely, likely_handles};

use super::state::{Importer, KeptSite};
use crate::frontend::invoke::Dispatch;
use crate::frontend::offsets::payload;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::probes::Sampled;
use crate::frontend::site::Site;
use crate::ir::{Cond, InstBuilder, KnownTarget, Location, MemoryKind, Op, Value};
use crate::metrics::Metric;
use crate::stop::Result;
use crate::types::{MemTy, Ty};

/// The share of a site's calls that its first target needs to be worth a guard, and that any other does.
const MIN_FIRST_SHARE: f64 = 0.25;
const MIN_FURTHER_SHARE: f64 = 0.15;
/// The guards must catch this share between them, or their tests cost more than they save.
const MIN_GUARDED_SHARE: f64 = 0.35;
/// No profile shows that a guard will never fail.
const MIN_MISS_LIKELIHOOD: f32 = 0.01;

type Outcome = Result<Option<Operand>>;

/// A call that is right if a class or a code pointer is as expected.
struct Guess {
    expected: Value,
    /// Of all calls at the site.
    share: f64,
    direct: Site,
}

impl Importer<'_, '_> {
    pub fn call_virtually(&mut self, site: Site, info: &CallInfo) -> Outcome {
        let runtime = self.code.runtime();
        let object = self.code.coerce(site.this_value()?, Ty::Ref)?;
        let known = site
            .this
            .as_ref()
            .filter(|_| self.code.optimize())
            .and_then(|this| this.fact().class(self.code.runtime()));
        if let Some(direct) =
            known.and_then(|(class, exact)| self.implementation(&site, class, exact))
        {
            self.code.count(Metric::DevirtualizedCall, 1);
            if !matches!(site.this, Some(Operand::Scalar(_, Fact::Instance(_)))) {
                self.code.effect(Op::NullCheck, &[object]);
            }
            return self.call_implementation(direct);
        }
        let through_stub = info.kind == CallKind::VIRTUAL_STUB;
        self.probes.sample(
            self.code,
            self.cursor.offset(),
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
                Some(cell) => Dispatch::Stub(this.code.address(cell.address.0)),
                None => Dispatch::Stub(this.scope.look_up(this.code, &info.lookup)?),
            };
            this.call_indirectly(site, dispatch)
        };
        let mut guesses = Vec::new();
        for likely in self.likely(PgoKind::HANDLE_HISTOGRAM_TYPES) {
            let class = ClassHandle(likely.handle);
            let is_concrete = runtime.get_class_attribs(class)
                & (class_flag::ABSTRACT | class_flag::SHAREDINST)
                == 0;
            if let Some(mut direct) = self
                .implementation(&site, class, true)
                .filter(|_| is_concrete)
            {
                direct.this = Some(Operand::Scalar(object, Fact::Object { class, exact: true }));
                direct.receiver_may_be_new = self.code.frame.allocated_classes.contains(&class);
                let expected = self.code.class_handle(class);
                guesses.push(Guess {
                    expected,
                    share: likely.share,
                    direct,
                });
            }
        }
        if guesses.is_empty() {
            return general(self, site);
        }
        let actual = self.code.method_table(object);
        self.guarded(actual, guesses, Self::call_implementation, |this| {
            general(this, site)
        })
    }

    pub fn call_delegate(&mut self, mut site: Site) -> Outcome {
        let runtime = self.code.runtime();
        let info = self.code.runtime().ee_info();
        let delegate =
            Location::at(self.code.coerce(site.this_value()?, Ty::Ref)?).within(MemoryKind::Field);
        site.this = Some(
            self.code
                .load(delegate.plus(info.offset_of_delegate_instance), MemTy::Ref)
                .into(),
        );
        let target = self.code.load(
            Location {
                may_be_null: false,
                ..delegate.plus(info.offset_of_delegate_first_target)
            },
            MemTy::I64,
        );
        let mut guesses = Vec::new();
        for likely in self.likely(PgoKind::HANDLE_HISTOGRAM_METHODS) {
            if let Some(direct) = self.delegate_target(&site, MethodHandle(likely.handle)) {
                let expected = self
                    .code
                    .reach(runtime.fixed_entry_point(direct.method), Ty::I64);
                guesses.push(Guess {
                    expected,
                    share: likely.share,
                    direct,
                });
            }
        }
        let general = |this: &mut Self| this.call_indirectly(site, Dispatch::Pointer(target));
        if guesses.is_empty() {
            return general(self);
        }
        self.guarded(target, guesses, Self::call_directly, general)
    }

    /// The delegate's site as a call of this method, if the delegate passes it just its own object.
    fn delegate_target(&self, site: &Site, method: MethodHandle) -> Option<Site> {
        let runtime = self.code.runtime();
        let mut direct = site.clone();
        direct.retarget(runtime, method, ContextHandle::of_method(method));
        let is_closed = direct.sig.has_implicit_this()
            && !direct.sig.has_type_arg()
            && direct.sig.num_args == site.sig.num_args;
        (is_closed && !runtime.is_value_class(runtime.get_method_class(method))).then_some(direct)
    }

    /// Makes the call, and keeps its site in case a pass finds out the target.
    fn call_indirectly(&mut self, site: Site, dispatch: Dispatch) -> Outcome {
        let result = self.invoker().invoke(&site, dispatch)?;
        let is_worth_it =
            self.code.optimize() && self.code.weight() > 0.0 && !self.probes.is_active();
        // The slot of an IL stub's secret, which an inlinee could read, does not last through the passes.
        let is_possible = !self.cursor.prefixes().tail && self.code.frame.stub_secret.is_none();
        if is_worth_it && is_possible {
            let kept = KeptSite {
                site,
                caller: self.scope.body().clone(),
                caller_context: self.scope.context(),
                chain: self.shared.chain[..].into(),
                is_in_loop: self.is_in_loop(),
            };
            let call = self.code.last_call();
            self.code.function.calls[call].site = Some(self.shared.sites.push(kept));
        }
        Ok(result)
    }

    /// Makes a kept site's call directly, if the target allows that.
    pub fn call_known_target(
        &mut self,
        mut site: Site,
        target: KnownTarget,
    ) -> Result<Option<Option<Operand>>> {
        let is_delegate = site.flags & method_flag::DELEGATE_INVOKE != 0;
        let class = match target {
            KnownTarget::Code(address) if is_delegate => {
                let method = self.shared.delegate_targets.get(&address);
                let direct = method.and_then(|&method| self.delegate_target(&site, method));
                return direct.map(|direct| self.call_directly(direct)).transpose();
            }
            KnownTarget::Class(class) if !is_delegate => ClassHandle(class),
            KnownTarget::Object(object) if !is_delegate => {
                self.code.runtime().get_object_type(ObjectHandle(object))
            }
            _ => return Ok(None),
        };
        let object = site.this_value()?;
        site.this = Some(Operand::Scalar(object, Fact::Object { class, exact: true }));
        let Some(direct) = self.implementation(&site, class, true) else {
            return Ok(None);
        };
        self.code.effect(Op::NullCheck, &[object]);
        self.call_implementation(direct).map(Some)
    }

    /// The entries of this site's histogram that are worth a guard, the most frequent first.
    fn likely(&self, histogram: PgoKind) -> Vec<Likely> {
        let wanted = self.code.options().guarded_devirtualization
            && !self.probes.is_active()
            && !self.cursor.prefixes().tail
            && self.code.weight() > 0.0;
        let Some(estimate) = self.scope.body().estimate().filter(|_| wanted) else {
            return Vec::new();
        };
        let mut likely = likely_handles(&estimate.items, histogram, self.cursor.offset());
        likely.truncate(self.code.options().max_guesses);
        likely.retain(|it| it.share >= MIN_FURTHER_SHARE);
        let total: f64 = likely.iter().map(|it| it.share).sum();
        if total < MIN_GUARDED_SHARE || likely[0].share < MIN_FIRST_SHARE {
            likely.clear();
        }
        likely
    }

    /// The site with the method that an object of the class runs, if no subclass can have another.
    fn implementation(&mut self, site: &Site, class: ClassHandle, exact: bool) -> Option<Site> {
        let runtime = self.code.runtime();
        let attributes = runtime.get_class_attribs(class);
        // An `int[]` may be a `uint[]`, but the interface that is called says which method runs.
        let settled = match attributes & class_flag::ARRAY {
            _ if exact => true,
            0 => attributes & class_flag::FINAL != 0,
            _ => runtime.child_type(class).0 != CorInfoType::CLASS,
        };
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
                generic: Some(self.code.address(exact.0)),
                ..direct
            });
        }
        direct.retarget(runtime, method, found.exact_context);
        (!direct.sig.has_type_arg() && direct.flags & method_flag::ABSTRACT == 0).then_some(direct)
    }

    /// A struct's method is called past its unboxing stub.
    fn call_implementation(&mut self, mut site: Site) -> Outcome {
        let runtime = self.code.runtime();
        let on_struct = runtime.is_value_class(runtime.get_method_class(site.method));
        if let Some(unboxed) = on_struct
            .then(|| runtime.unboxed_entry(site.method))
            .filter(|it| !it.is_null() && !self.cursor.prefixes().tail)
        {
            let object = site.this_value()?;
            site.retarget(runtime, unboxed, site.context);
            site.generic = site
                .sig
                .has_type_arg()
                .then(|| self.code.method_table(object));
            site.this = Some(self.code.address_of(payload(object)).into());
        } else if on_struct {
            return self.invoker().invoke(&site, Dispatch::Direct);
        } else if let Some(result) = self.call_intrinsic(&site, false)? {
            return Ok(result);
        }
        self.call_directly(site)
    }

    /// Compares `actual` with each guess in turn, and makes the call of the one that is right, or else runs
    /// `general`. Merges their results.
    fn guarded(
        &mut self,
        actual: Value,
        guesses: Vec<Guess>,
        call: fn(&mut Self, Site) -> Outcome,
        general: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        self.code.count(Metric::GuardedCall, 1);
        let region = self.code.region();
        let last_change = self.code.last_change();
        let mut arrivals = Vec::new();
        let mut remaining = 1.0;
        for Guess {
            expected,
            share,
            direct,
        } in guesses
        {
            let miss = (1.0 - (share / remaining) as f32).max(MIN_MISS_LIKELIHOOD);
            remaining -= share;
            let otherwise = self.code.add_block(miss);
            self.code
                .branch_away(Cond::Ne, [actual, expected], otherwise, &[], miss);
            let result = call(self, direct)?;
            arrivals.extend(self.depart(result.into_iter().collect()));
            self.code.switch_to(otherwise);
            self.code.resume_path(last_change);
        }
        let result = general(self)?;
        arrivals.extend(self.depart(result.into_iter().collect()));
        Ok(self.meet(arrivals, region, None)?.0.pop())
    }
}
