//! Sums over rows.

use jit_ee::output::FailureCause;
use serde::{Serialize, Serializer};

use crate::report::{Ending, Metrics, Row};
use crate::score::Score;
use crate::subject::Subject;
use crate::text::percent;

/// The sums over some rows, of which only those that both sides compiled count towards sizes and
/// scores.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub contexts: usize,
    pub compared: usize,
    pub different: usize,
    pub missed: [usize; 2],
    pub bytes: [u64; 2],
    /// Differences that are smaller, and their bytes; then those that are larger.
    pub smaller: (usize, i64),
    pub larger: (usize, i64),
    /// Differences with a lower score, and with a higher one.
    pub faster: usize,
    pub slower: usize,
    log_ratios: f64,
}

impl Totals {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut totals = Self::default();
        rows.into_iter().for_each(|row| totals.add(row));
        totals
    }

    pub fn add(&mut self, row: &Row) {
        self.contexts += 1;
        for (missed, side) in self.missed.iter_mut().zip(&row.sides) {
            *missed += usize::from(matches!(side, Ending::Missed { .. }));
        }
        let Some([base, diff]) = row.compared() else {
            return;
        };
        self.compared += 1;
        self.bytes = [
            self.bytes[0] + u64::from(base.bytes),
            self.bytes[1] + u64::from(diff.bytes),
        ];
        let Some(changed) = row.changed() else { return };
        self.different += 1;
        match changed.byte_change() {
            change @ ..0 => self.smaller = (self.smaller.0 + 1, self.smaller.1 + change),
            change @ 1.. => self.larger = (self.larger.0 + 1, self.larger.1 + change),
            0 => {}
        }
        self.faster += usize::from(diff.score < base.score);
        self.slower += usize::from(diff.score > base.score);
        self.log_ratios += diff.score.log_ratio(base.score);
    }

    pub fn byte_change(&self) -> i64 {
        self.bytes[1] as i64 - self.bytes[0] as i64
    }

    pub fn byte_percent(&self) -> f64 {
        percent(self.byte_change() as f64, self.bytes[0] as f64)
    }

    /// The change in the geometric mean of the scores. A plain sum would be that of the few methods
    /// with deep loops.
    pub fn score_percent(&self) -> f64 {
        self.mean_over(self.compared)
    }

    pub fn score_percent_in_diffs(&self) -> f64 {
        self.mean_over(self.different)
    }

    /// As [`Totals::score_percent`], if this many more scores grew by a factor.
    pub fn score_percent_with(&self, more: usize, factor: f64) -> f64 {
        let log_ratios = self.log_ratios + more as f64 * factor.ln();
        (log_ratios / self.contexts.max(1) as f64).exp_m1() * 100.0
    }

    fn mean_over(&self, count: usize) -> f64 {
        (self.log_ratios / count.max(1) as f64).exp_m1() * 100.0
    }
}

/// One side's sums, under the names that `--json` gives them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SideTotals {
    pub contexts: usize,
    pub ok: usize,
    pub missed: usize,
    pub declined: usize,
    pub failed: usize,
    pub borrowed: usize,
    pub same_as_live: usize,
    pub code_bytes: u64,
    #[serde(serialize_with = "as_cycles")]
    pub perf_score: Score,
    #[serde(rename = "jit_seconds", serialize_with = "as_seconds")]
    pub jit_nanos: u64,
    pub pgo: PgoTotals,
    pub metrics: Metrics,
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PgoTotals {
    pub offered: u64,
    pub mismatched: u64,
    /// The JIT tells nothing of its inlinees' profiles, so they are not counted.
    pub roots_only: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub id: String,
    pub method: String,
    pub cause: FailureCause,
    pub detail: String,
}

fn as_cycles<S: Serializer>(score: &Score, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(score.cycles())
}

fn as_seconds<S: Serializer>(nanos: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(*nanos as f64 / 1e9)
}

impl SideTotals {
    /// Counts one context. Its size, score and time count only if it is `compared`, which for a
    /// lone side it always is.
    pub fn add(&mut self, subject: &Subject, ending: &Ending, compared: bool) {
        self.contexts += 1;
        match ending {
            Ending::Ok(measures) => {
                self.ok += 1;
                self.borrowed += usize::from(measures.borrowed);
                self.same_as_live += usize::from(measures.same_as_live);
                self.pgo.offered += u64::from(measures.pgo.offered);
                self.pgo.mismatched += u64::from(measures.pgo.mismatched);
                self.pgo.roots_only |= measures.pgo.roots_only;
                if compared {
                    self.code_bytes += u64::from(measures.bytes);
                    self.perf_score += measures.score;
                    self.jit_nanos += measures.jit_nanos;
                }
            }
            Ending::Missed { .. } => self.missed += 1,
            Ending::Declined { .. } => self.declined += 1,
            Ending::Failed { cause, detail } => {
                self.failed += 1;
                let id = subject.id.clone();
                let method = subject.method.clone();
                self.failures.push(Failure {
                    id,
                    method,
                    cause: *cause,
                    detail: detail.clone(),
                });
            }
        }
    }
}
