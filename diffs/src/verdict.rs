//! The one word that a report comes to.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::Serialize;

use crate::coverage::Coverage;
use crate::gates::{self, Checked};
use crate::report::{Ending, Report, Row};
use crate::subject::Which;
use crate::totals::Totals;

/// A change in compile cost of less than this, in percent, does not sway the verdict.
const NOTABLE_COST: f64 = 0.5;

/// The same for an estimated change of run time, and for one between two sampled runs, which has
/// their noise in it.
const NOTABLE_ESTIMATE: f64 = 1.0;
const NOTABLE_MEASUREMENT: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Improved,
    Regressed,
    Mixed,
    Unchanged,
    /// What was not compared could change the answer.
    Inconclusive,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Improved => "improved",
            Verdict::Regressed => "regressed",
            Verdict::Mixed => "mixed",
            Verdict::Unchanged => "unchanged",
            Verdict::Inconclusive => "inconclusive",
        }
    }
}

pub fn judge(report: &Report, totals: &Totals, coverage: &Coverage, gates: &Checked) -> Verdict {
    let is_tripped = gates.tripped.iter().any(|gate| gate.name != gates::MISSES);
    // Nothing that is hidden can take these back.
    let has_lost_a_context = is_only_compiled_by(report, Which::Base)
        || report.rows.iter().any(|row| row.new_mismatches() > 0);
    let directions = directions(report, totals);
    let worse = directions.contains(&Ordering::Greater) || has_lost_a_context || is_tripped;
    let better = directions.contains(&Ordering::Less) || is_only_compiled_by(report, Which::Diff);
    let seen = match (better, worse) {
        (true, false) => Verdict::Improved,
        (false, true) => Verdict::Regressed,
        (false, false) if totals.different == 0 => Verdict::Unchanged,
        _ => Verdict::Mixed,
    };

    let outgrows_the_hidden = totals.byte_change() > coverage.hidden_bytes() as i64;
    let is_proven = has_lost_a_context || outgrows_the_hidden && coverage.lost == 0;
    let is_blind = totals.compared == 0 && !report.rows.is_empty() && seen == Verdict::Unchanged;
    let is_open = !gates.undecided.is_empty() && !is_tripped;
    if seen == Verdict::Regressed && is_proven {
        seen
    } else if is_blind || is_open || could_be_overturned(seen, report, totals, coverage) {
        Verdict::Inconclusive
    } else {
        seen
    }
}

/// Which way each measure moved. Greater is worse.
fn directions(report: &Report, totals: &Totals) -> BTreeSet<Ordering> {
    let mut changes = Vec::new();
    // Apart, so that code which runs only briefly cannot outvote the final code.
    for is_brief in [false, true] {
        let rows = report.rows.iter();
        let totals = Totals::of(rows.filter(|row| row.subject.runs_briefly() == is_brief));
        changes.extend([totals.byte_percent(), totals.score_percent()]);
    }
    let is_measured = report
        .run
        .sampled
        .is_some_and(|it| it.diff_millis.is_some());
    let notable = if is_measured {
        NOTABLE_MEASUREMENT
    } else {
        NOTABLE_ESTIMATE
    };
    changes.extend(report.time_percent().filter(|time| time.abs() >= notable));
    // Smaller and faster code is the aim, and the cost of making it counts only when nothing else
    // moved.
    let cost = report.cost.as_ref().map(|cost| cost.percent());
    changes.extend(cost.filter(|cost| cost.abs() >= NOTABLE_COST && totals.different == 0));

    let compared = report.rows.iter().filter_map(Row::compared);
    let mismatches = compared.map(|[base, diff]| diff.pgo.mismatched.cmp(&base.pgo.mismatched));
    let signs = changes.iter().filter_map(|change| change.partial_cmp(&0.0));
    signs.chain(mismatches).collect()
}

/// Whether this side compiled a context that the other declined or failed on.
fn is_only_compiled_by(report: &Report, side: Which) -> bool {
    report.rows.iter().any(|row| {
        let other = &row.sides[side.other()];
        row.sides[side].measures().is_some()
            && matches!(other, Ending::Declined { .. } | Ending::Failed { .. })
    })
}

/// A handful of hidden contexts are taken to be differences like those that were found, but all in
/// the other direction. Of more than a handful, nothing can be assumed.
fn could_be_overturned(
    seen: Verdict,
    report: &Report,
    totals: &Totals,
    coverage: &Coverage,
) -> bool {
    if !coverage.hides_a_handful() {
        return true;
    }
    if !matches!(seen, Verdict::Improved | Verdict::Regressed) {
        return false;
    }
    let changed_code: u64 = report.changed().map(|row| u64::from(row.base.bytes)).sum();
    let moved = totals.larger.1 - totals.smaller.1;
    let usual_share = moved as f64 / changed_code.max(1) as f64;
    let swing = coverage.hidden_bytes() as f64 * usual_share;
    swing > totals.byte_change().abs() as f64
}
