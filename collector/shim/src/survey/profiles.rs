//! The profiles of callees, and the targets that they make likely.
//!
//! A profile changes for as long as instrumented code runs. So each optimised compile asks again for
//! the profile of every callee that it might inline, and the survey keeps those that have changed.

use super::asker::Validity;
use super::body::{Body, Callee, Known};
use super::surveyor::Surveyor;
use jit_ee::profile::ProfileItem;
use jit_ee::*;
use jit_il::profile::likely_handles;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// No JIT guards a call for a class that was seen less often.
const MIN_LIKELY_SHARE: f64 = 0.1;
/// How many calls away from the root, or from a callee that the live JIT inlined, profiles are kept
/// up to date.
const PROFILE_DEPTH: u32 = 3;

fn likely(
    profile: &[ProfileItem],
    histogram: PgoKind,
    il_offset: u32,
) -> impl Iterator<Item = u64> {
    let seen = likely_handles(profile, histogram, il_offset).into_iter();
    seen.filter(|seen| seen.share >= MIN_LIKELY_SHARE)
        .map(|seen| seen.handle)
}

impl Surveyor<'_> {
    fn is_instrumented(&self, method: MethodHandle) -> bool {
        self.memory.lock().instrumented.contains(&method)
    }

    /// Asks for the profile that a method came with, if it has no counters yet. True if it has some
    /// profile, or is likely to.
    pub(super) fn first_profile(&mut self, method: MethodHandle) -> bool {
        if self.is_instrumented(method) {
            return true;
        }
        self.asker.validity = Validity::SinceStart;
        !self.asker.profile(method).is_empty()
    }

    /// Brings the profiles of these bodies and of their callees up to date.
    pub(super) fn review_profiles(&mut self, mut level: Vec<Arc<Body>>, budget: u8) {
        if self.memory.lock().instrumented.is_empty() {
            return;
        }
        let mut seen: FxHashSet<Callee> = level.iter().map(|body| body.callee).collect();
        for depth in 0..=PROFILE_DEPTH {
            let mut callees = Vec::new();
            for body in std::mem::take(&mut level) {
                if self.is_instrumented(body.callee.method) {
                    self.asker.attempt()(&mut || self.follow_profile(&body, budget, &mut callees));
                }
                let direct = body.sites.iter().filter(|site| !site.is_virtual);
                callees.extend(direct.map(|site| site.callee));
            }
            if depth < PROFILE_DEPTH {
                callees.retain(|&callee| seen.insert(callee));
                level.extend(callees.into_iter().filter_map(|callee| self.body(callee)));
            }
        }
    }

    /// Covers the guesses that a body's profile leads to, and adds their targets to `callees`.
    fn follow_profile(&mut self, body: &Body, budget: u8, callees: &mut Vec<Callee>) {
        self.asker.validity = Validity::FromNow;
        let profile = self.asker.profile(body.callee.method);
        let classes = |il_offset| {
            likely(&profile, PgoKind::HANDLE_HISTOGRAM_TYPES, il_offset).map(ClassHandle)
        };
        for &(il_offset, target) in &body.casts {
            for class in classes(il_offset) {
                self.class(class);
                self.cast(class, target);
            }
        }
        for site in &body.sites {
            for class in classes(site.il_offset).filter(|_| site.is_virtual) {
                self.class(class);
                let known = Known {
                    class,
                    is_exact: true,
                };
                if let Some(target) = self.devirtualize(site.callee, known) {
                    self.arrive(target, 0, known, budget);
                    callees.push(target);
                }
            }
            for method in likely(&profile, PgoKind::HANDLE_HISTOGRAM_METHODS, site.il_offset) {
                callees.push(self.guessed_method(MethodHandle(method), budget));
            }
        }
    }

    fn guessed_method(&mut self, method: MethodHandle, budget: u8) -> Callee {
        self.method(method);
        self.entry_point(method);
        self.asker
            .fixed_entry_point(method, false, &mut ConstLookup::default());
        let callee = Callee {
            method,
            context: ContextHandle::of_method(method),
        };
        if let Some(body) = self.body(callee) {
            self.explore(&body, budget.saturating_sub(1));
        }
        callee
    }
}
