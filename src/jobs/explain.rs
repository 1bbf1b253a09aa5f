//! The code that ran, with what only its JIT can tell: its inlining decisions and its inline tree.
//!
//! Neither is recorded, which would make every recording slower and larger. A replay on the live
//! JIT gives the very same code, and both with it. Where that JIT is not to be had, the recorded
//! code is used alone.

use super::contexts::{il_counts, is_optimised};
use super::evidence::Evidence;
use super::jits::{self, Workers};
use super::progress::Progress;
use super::selection::cores;
use anyhow::Result;

use jit_ee::output::{Compiled, Outcome};
use spmi_diffs::findings::{Analysis, Facts, Setting};
use spmi_replayer::{Item, Replayed, Results, Selected, Side, check_sides, replay};

/// RyuJIT reports its inline tree with this option, and makes the same code.
const LIVE_WITH_INLINE_TREE: &str = "live,RichDebugInfo=1";

pub struct Explained<R> {
    /// Those of optimised contexts come first.
    pub results: Results<R>,
    /// Why the live JIT could not be asked, if it could not.
    pub note: Option<String>,
}

/// Calls `each` for every selected context, on several threads, with its live code.
pub fn explain<R: Send>(
    selected: &Selected,
    progress: &dyn Progress,
    each: impl Fn(&Item, Compiled) -> R + Sync,
) -> Result<Explained<R>> {
    let pass = progress.begin(selected.count());
    let each = |item: &Item, compiled| {
        pass.advance();
        each(item, compiled)
    };
    let as_recorded = |selected: &Selected| {
        selected.map_batches(cores(), |(): &mut (), items| {
            Ok(items.iter().map(|item| each(item, item.live())).collect())
        })
    };
    let optimised = selected.narrowed(is_optimised)?;
    let side = match live_side(&optimised) {
        Ok(side) => side,
        Err(error) => {
            let note = format!(
                "The JIT that made this code is not at hand, so there are no reasons for calls \
                 that were not inlined, and inlined code is on the line of its call: {error:#}"
            );
            return Ok(Explained {
                results: as_recorded(selected)?,
                note: Some(note),
            });
        }
    };
    let settings = Workers::default().settings(&[]);
    let mut results = replay(&optimised, &[side], &settings, |item, _, replayed| {
        each(
            item,
            same_as_live(item, replayed).unwrap_or_else(|| item.live()),
        )
    })?;
    let rest = as_recorded(&selected.narrowed(|header| !is_optimised(header))?)?;
    results.rows.extend(rest.rows);
    results.damage.extend(rest.damage);
    Ok(Explained {
        results,
        note: None,
    })
}

/// jit-core does not know the option.
fn live_side(selected: &Selected) -> Result<Side> {
    let try_out = |spec: &str| {
        let side = jits::side(&spec.parse()?)?;
        check_sides(selected, std::slice::from_ref(&side))?;
        Ok(side)
    };
    try_out(LIVE_WITH_INLINE_TREE).or_else(|_: anyhow::Error| try_out("live"))
}

fn same_as_live(item: &Item, mut replayed: Vec<Replayed>) -> Option<Compiled> {
    let Outcome::Ok(mut compiled) = replayed.pop()?.outcome else {
        return None;
    };
    if compiled.outputs.code != item.context.live.outputs().code {
        return None;
    }
    item.add_symbols(&mut compiled);
    Some(*compiled)
}

/// Analyses compiles of one context.
pub struct Analyser<'a> {
    item: &'a Item<'a>,
    evidence: &'a Evidence,
    facts: Facts,
    counts: Option<spmi_diffs::score::IlCounts>,
}

impl<'a> Analyser<'a> {
    /// `named` is any compile of the context that has its symbols.
    pub fn new(item: &'a Item<'a>, evidence: &'a Evidence, named: &Compiled) -> Self {
        Analyser {
            item,
            evidence,
            facts: Facts::of(&item.context.record, named.symbols.clone()),
            counts: il_counts(item),
        }
    }

    /// `is_live` says that this is the code that ran, which the samples are of.
    pub fn analyse<R: Default>(
        &self,
        compiled: &Compiled,
        is_live: bool,
        read: impl FnOnce(&Analysis) -> R,
    ) -> R {
        let item = self.item;
        let samples = self
            .evidence
            .samples_of(item.collection, &item.context.header);
        let setting = Setting {
            facts: &self.facts,
            sources: self.evidence.sources_of(item),
            version: item.process.version,
            is_optimised: is_optimised(&item.context.header),
            counts: self.counts.as_ref(),
            samples: samples.filter(|_| is_live),
        };
        Analysis::new(compiled, setting)
            .as_ref()
            .map(read)
            .unwrap_or_default()
    }
}
