//! The callees that two compiles of a method inline differently.

use std::collections::BTreeMap;

use jit_ee::InlineResult;
use jit_ee::output::Compiled;
use serde::{Deserialize, Serialize};

use crate::portable::unnumbered;

/// A callee that the two sides inline a different number of times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlineChange {
    pub callee: String,
    pub base: u32,
    pub diff: u32,
    /// Why the side with fewer refused, in its own words. It has none if it only came to fewer
    /// calls: because it left their caller out, or because the source has changed.
    pub reason: Option<String>,
}

impl InlineChange {
    pub fn describe(&self) -> String {
        let what = match (self.base, self.diff) {
            (0, 1) => "now inlined".to_owned(),
            (1, 0) => "no longer inlined".to_owned(),
            (base, diff) => format!("inlined {diff} times, was {base}"),
        };
        let side = if self.base < self.diff {
            "base"
        } else {
            "diff"
        };
        match &self.reason {
            Some(reason) => format!("{what}: {} ({side}: {reason})", self.callee),
            None => format!("{what}: {}", self.callee),
        }
    }
}

#[derive(Default)]
struct Callee<'a> {
    name: String,
    inlined: [u32; 2],
    /// On each side, the reason for each refusal.
    refusals: [Vec<&'a str>; 2],
    /// On each side, how many decisions came before the first about it.
    order: [Option<usize>; 2],
}

impl Callee<'_> {
    /// The side that inlines it less often.
    fn fewer(&self) -> usize {
        usize::from(self.inlined[1] < self.inlined[0])
    }

    /// A reason that this side gave more often than the other. One that both gave as often is for
    /// other calls than those that changed.
    fn new_refusal(&self) -> Option<&str> {
        let own = &self.refusals[self.fewer()];
        let other = &self.refusals[1 - self.fewer()];
        let count =
            |reasons: &[&str], reason: &str| reasons.iter().filter(|it| **it == reason).count();
        let is_new = |reason: &&str| count(own, reason) > count(other, reason);
        own.iter()
            .copied()
            .find(is_new)
            .filter(|_| own.len() > other.len())
    }
}

/// The changed callees. Those whose decision changed come first, in the order in which the JIT came
/// to them: the others mostly follow from those.
pub fn inline_changes(sides: [&Compiled; 2]) -> Vec<InlineChange> {
    let mut callees: BTreeMap<String, Callee> = BTreeMap::new();
    for (side, compiled) in sides.into_iter().enumerate() {
        let decisions = compiled.inlining.iter().filter(|it| !it.inlinee.is_null());
        for (number, decision) in decisions.enumerate() {
            let handle = decision.inlinee.0;
            let name = compiled
                .symbol(handle)
                .map_or_else(|| format!("{handle:#x}"), str::to_owned);
            let callee = callees.entry(unnumbered(&name)).or_default();
            callee.name = name;
            callee.order[side].get_or_insert(number);
            match decision.result {
                InlineResult::PASS => callee.inlined[side] += 1,
                _ => callee.refusals[side].push(&decision.reason),
            }
        }
    }
    let mut changed: Vec<Callee> = callees.into_values().collect();
    changed.retain(|callee| callee.inlined[0] != callee.inlined[1]);
    changed.sort_by_key(|callee| {
        (
            callee.new_refusal().is_none(),
            callee.order[1 - callee.fewer()],
        )
    });
    let change = |callee: &Callee| InlineChange {
        callee: callee.name.clone(),
        base: callee.inlined[0],
        diff: callee.inlined[1],
        reason: callee.new_refusal().map(str::to_owned),
    };
    changed.iter().map(change).collect()
}
