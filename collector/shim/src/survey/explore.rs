//! Choosing which callees to look into, and following the classes of objects through them.
//!
//! An inliner takes small callees to any depth, and larger ones only near the root. So each compile
//! has a budget, which a callee uses up by its size. A callee within the budget is treated as
//! inlined: its own callees are read, since an inliner reads a candidate before it refuses it.
//!
//! Inlining also tells a callee the classes of its arguments, and its caller the class of its
//! result. A JIT then asks about pairs: this class and that cast, this class and that virtual
//! method. The survey finds those pairs by passing each class along the uses that [`super::walk`]
//! noted.

use super::body::{Body, Callee, Known, Place, Site, Use};
use super::surveyor::Surveyor;
use jit_ee::*;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// What a root and each callee that the live JIT inlined may spend.
pub(super) const BUDGET: u8 = 4;
/// Callees past this size are not read, unless they ask to be inlined or have a profile.
const MAX_IL_BYTES: u32 = 512;
/// RyuJIT's own limit for a callee with a profile.
const MAX_PROFILED_IL_BYTES: u32 = 1024;
/// Up to this size, inlining makes the code no larger than the call.
const TRIVIAL_IL_BYTES: u32 = 16;
/// Up to this size, RyuJIT's default policy considers a callee.
const SMALL_IL_BYTES: u32 = 128;
/// No inliner goes deeper. This also bounds the survey's stack, and generic recursion.
const MAX_DEPTH: u32 = 20;
/// A body that returns more classes than this tells an inliner nothing.
const MAX_RESULTS: usize = 4;

/// One class on its way through one body.
struct Passage<'b> {
    body: &'b Body,
    known: Known,
    budget: u8,
    visited: Vec<Place>,
    is_returned: bool,
}

impl Surveyor<'_> {
    /// A callee's body, which is read if this is the first time.
    pub(super) fn body(&mut self, callee: Callee) -> Option<Arc<Body>> {
        // The root's context means something else in each compile.
        let is_local = callee.context == ContextHandle::ROOT;
        let known = match is_local {
            true => self.local_bodies.get(&callee).cloned(),
            false => self.memory.lock().bodies.get(&callee).cloned(),
        };
        if let Some(body) = known {
            return body;
        }
        let body = self.asker.attempt()(&mut || self.read_callee(callee))
            .flatten()
            .map(Arc::new);
        match is_local {
            true => self.local_bodies.insert(callee, body.clone()),
            false => self.memory.lock().bodies.insert(callee, body.clone()),
        };
        body
    }

    fn read_callee(&mut self, callee: Callee) -> Option<Body> {
        const NEVER_INLINED: u32 =
            method_flag::DONT_INLINE | method_flag::ABSTRACT | method_flag::PINVOKE;
        self.method(callee.method);
        let flags = self.asker.method_flags(callee.method);
        let mut info = MethodInfo::default();
        if flags & NEVER_INLINED != 0
            || !self
                .asker
                .method_info(callee.method, &mut info, callee.context)
        {
            return None;
        }
        // The runtime throws if code that is not shared needs a generic lookup.
        let instantiation = self.asker.instantiation(&info.args);
        if flags & method_flag::SHAREDINST == 0
            && instantiation.into_iter().any(|class| self.is_shared(class))
        {
            return None;
        }
        self.asker.definition(&info);
        self.asker.notify_method_info_usage(callee.method);
        self.inlining_permission(&info);
        let has_profile = self.first_profile(callee.method);
        let is_forced = flags & method_flag::FORCEINLINE != 0;
        let limit = if has_profile {
            MAX_PROFILED_IL_BYTES
        } else {
            MAX_IL_BYTES
        };
        // Before .NET 10, the runtime knows the handlers of the root alone.
        let has_unknown_handlers = info.eh_count > 0 && self.asker.version().is_before(10);
        if has_unknown_handlers || info.il_code_size > limit && !is_forced {
            return None;
        }
        self.entry_check(callee);
        if info.options & method_option::GENERICS_CTXT_MASK != 0 {
            self.asker
                .this_type_location(callee.method, &mut LookupKind::default());
        }
        Some(Body {
            is_forced,
            ..self.walk(callee, &info)?
        })
    }

    /// Treats a body as inlined with `budget` left, unless it has been with as much before.
    pub(super) fn explore(&mut self, body: &Body, budget: u8) {
        if self.depth >= MAX_DEPTH
            || body.explored.fetch_max(budget + 1, Ordering::Relaxed) > budget
        {
            return;
        }
        self.depth += 1;
        let mut results = Vec::new();
        let mut start = |surveyor: &mut Self, place: Place, known: Known| {
            let is_returned = surveyor.pass_through(body, place, known, budget);
            if is_returned && known.class != body.returns && !results.contains(&known) {
                results.push(known);
            }
        };
        for site in &body.sites {
            let Some((inlinee, _)) = self.inlinee(site.callee, site.is_virtual, budget) else {
                continue;
            };
            if let (Some(place), Some(classes)) = (site.result, inlinee.results.get()) {
                classes.iter().for_each(|&known| start(self, place, known));
            }
        }
        for (place, info) in (0..).zip(&body.places) {
            if let Some(known) = info.origin {
                start(self, place, known);
            }
        }
        results.truncate(MAX_RESULTS);
        let _ = body.results.set(results);
        self.depth -= 1;
    }

    /// What it takes from the budget to treat a body as inlined.
    fn cost(&self, body: &Body) -> u8 {
        let is_favoured =
            body.is_forced || self.memory.lock().inlined.contains(&body.callee.method);
        if is_favoured || body.il_bytes <= TRIVIAL_IL_BYTES {
            0
        } else if body.il_bytes <= SMALL_IL_BYTES {
            1
        } else {
            2
        }
    }

    /// Reads a callee. If it is within the budget, explores it, and gives it with the budget left.
    fn inlinee(&mut self, callee: Callee, is_virtual: bool, budget: u8) -> Option<(Arc<Body>, u8)> {
        if is_virtual {
            return None;
        }
        let body = self.body(callee)?;
        let left = budget.checked_sub(self.cost(&body))?;
        self.explore(&body, left);
        Some((body, left))
    }

    /// Follows a class from a place to all its uses. True if the body returns it.
    fn pass_through(&mut self, body: &Body, place: Place, known: Known, budget: u8) -> bool {
        let mut passage = Passage {
            body,
            known,
            budget,
            visited: Vec::new(),
            is_returned: false,
        };
        self.reach(&mut passage, place);
        passage.is_returned
    }

    fn reach(&mut self, passage: &mut Passage, start: Place) {
        let Passage {
            body,
            known,
            budget,
            ..
        } = *passage;
        let mut waiting = vec![start];
        while let Some(place) = waiting.pop() {
            if passage.visited.contains(&place) {
                continue;
            }
            passage.visited.push(place);
            let info = &body.places[place as usize];
            self.pair(info.declared, known.class);
            for &used in &info.uses {
                match used {
                    Use::CopiedTo(next) => waiting.push(next),
                    Use::Cast { to, result } => {
                        if self.cast(known.class, to) {
                            waiting.extend(result);
                        }
                    }
                    Use::Returned => {
                        self.pair(body.returns, known.class);
                        passage.is_returned = true;
                    }
                    Use::Argument { site, index } => {
                        let site = &body.sites[site as usize];
                        if self.pass_argument(site, index, known, budget) {
                            waiting.extend(site.result);
                        }
                    }
                }
            }
        }
    }

    /// True if the callee may be inlined, and returns the argument.
    fn pass_argument(&mut self, site: &Site, index: u16, known: Known, budget: u8) -> bool {
        let callee = match site.is_virtual {
            false => Some(site.callee),
            true if index == 0 => self.devirtualize(site.callee, known),
            true => None,
        };
        callee.is_some_and(|callee| self.arrive(callee, index, known, budget))
    }

    /// An object of a known class is passed to a callee's parameter.
    pub(super) fn arrive(&mut self, callee: Callee, index: u16, known: Known, budget: u8) -> bool {
        let Some(body) = self.body(callee).filter(|body| index < body.parameters) else {
            return false;
        };
        self.pair(body.places[usize::from(index)].declared, known.class);
        let Some((_, left)) = self
            .inlinee(callee, false, budget)
            .filter(|_| self.depth < MAX_DEPTH)
        else {
            return false;
        };
        let arrival = (callee, index, known.class, known.is_exact);
        {
            let mut covered = self.memory.lock();
            match covered.arrivals.get(&arrival) {
                Some(&(earlier, is_returned)) if earlier >= left => return is_returned,
                _ => covered.arrivals.insert(arrival, (left, false)),
            };
        }
        self.depth += 1;
        let is_returned = self.pass_through(&body, index.into(), known, left);
        self.depth -= 1;
        if is_returned {
            self.memory.lock().arrivals.insert(arrival, (left, true));
        }
        is_returned
    }
}
