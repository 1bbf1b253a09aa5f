//! The code of a method that differs between two recordings, and its row of the report.

use jit_ee::Version;
use jit_ee::output::{Compiled, Outcome};
use spmi_diffs::findings::Insight;
use spmi_diffs::portable::{portable, same_but_for_constants};
use spmi_diffs::score::IlCounts;
use spmi_diffs::{Compared, Side, Subject, compare_by};
use spmi_replayer::Item;
use std::collections::BTreeMap;

use crate::jobs::contexts::il_counts;
use crate::jobs::evidence::Evidence;
use crate::jobs::explain::Analyser;

/// One side of a pair that differs.
pub struct Code {
    outcome: Outcome,
    version: Version,
    il: Vec<u8>,
    counts: Option<IlCounts>,
    /// The framework's read-only statics, by name.
    statics: BTreeMap<String, Vec<u8>>,
    pub insight: Insight,
    /// `None` if the recording was not sampled.
    millis: Option<u64>,
}

/// The compile with nothing left that belongs to one run, one build or, if asked, one version.
pub fn comparable(live: Compiled, across_versions: bool) -> Compiled {
    let mut compiled = portable(&live);
    if across_versions {
        // These have another format in each version, so they would differ in every method.
        let outputs = &mut compiled.outputs;
        outputs.gc.clear();
        outputs.patchpoints.clear();
        outputs.variables.clear();
        outputs.alignment = 0;
    }
    compiled
}

impl Code {
    /// `explained` is the live code, perhaps with its inlining decisions and inline tree.
    pub fn of(
        item: &Item,
        mut explained: Compiled,
        evidence: &Evidence,
        across_versions: bool,
    ) -> Code {
        let analyser = Analyser::new(item, evidence, &explained);
        let insight = analyser.analyse(&explained, true, |it| it.insight());
        let sources = evidence.sources_of(item);
        for decision in &mut explained.inlining {
            decision.reason = spmi_diffs::findings::reason(decision, sources).to_owned();
        }
        explained.outputs = item.context.live.outputs();

        let values = item.context.record.static_values();
        let named = values.filter_map(|(field, value)| Some((explained.symbol(field.0)?, value)));
        let statics = named
            .filter(|(name, _)| name.starts_with("System."))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let millis = evidence.millis_of(item.collection, &item.context.header);
        Code {
            outcome: Outcome::Ok(Box::new(comparable(explained, across_versions))),
            version: item.process.version,
            il: item.context.record.root().il,
            counts: il_counts(item),
            statics,
            insight,
            millis: evidence.samples.as_ref().map(|_| millis),
        }
    }

    fn side<'a>(&'a self, counts: Option<&'a IlCounts>) -> Side<'a> {
        Side {
            counts,
            same_as_live: true,
            insight: Some(&self.insight),
            ..Side::new(&self.outcome, self.version)
        }
    }
}

/// The profiles to score the two sides by. A score with a profile and one without are not alike,
/// and two profiles of the same IL differ by chance.
fn like_counts<'a>(old: &'a Code, new: &'a Code) -> [Option<&'a IlCounts>; 2] {
    match (&old.counts, &new.counts) {
        (old_counts, new_counts) if old.il == new.il => {
            [new_counts.as_ref().or(old_counts.as_ref()); 2]
        }
        (Some(old), Some(new)) => [Some(old), Some(new)],
        _ => [None, None],
    }
}

pub fn compare_pair(subject: Subject, old: &Code, new: &Code) -> Compared {
    // The framework draws its hash seeds at random, and the JIT folds them into code.
    let is_other = |(name, value)| new.statics.get(name).is_some_and(|other| other != value);
    let seeds_differ = old.statics.iter().any(is_other);
    let [old_counts, new_counts] = like_counts(old, new);
    let sides = [old.side(old_counts), new.side(new_counts)];
    let mut compared = compare_by(subject, sides, |old_code, new_code| {
        if seeds_differ && same_but_for_constants(&old_code.outputs, &new_code.outputs) {
            return Vec::new();
        }
        let mut kinds = old_code.outputs.differences(&new_code.outputs);
        // The IL map is kept for the perf score, though each version maps in its own way.
        kinds.retain(|&kind| {
            old.version == new.version || kind != jit_ee::output::OutputKind::Debug
        });
        kinds
    });
    let growth = compared
        .row
        .changed()
        .map_or(0.0, |changed| changed.score_percent() / 100.0);
    if let Some(difference) = &mut compared.row.difference {
        difference.millis = match (old.millis, new.millis) {
            (Some(old), Some(new)) => new as f64 - old as f64,
            (Some(old), None) => old as f64 * growth,
            (None, Some(new)) => new as f64 * growth / (1.0 + growth),
            (None, None) => 0.0,
        };
    }
    compared
}
