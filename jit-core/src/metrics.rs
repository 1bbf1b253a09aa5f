//! What a compile counts, and reports through `reportMetadata`.

use std::ffi::CStr;

/// `docs/jit-core.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    PgoOffered,
    PgoMismatched,
    PgoNegativeCounts,
    PgoInconsistent,
    PgoCalledCount,
    PgoEntryCount,
    InlineCount,
    DevirtualizedCall,
    GuardedCall,
    PromotedPieces,
    HoistedExpressions,
    ObjectsInFrame,
    AllocationsSunk,
    PathsCloned,
    LoopsUnrolled,
    LoopsCloned,
    LoopsVectorized,
}

const NAMES: [(Metric, &CStr); 17] = [
    (Metric::PgoOffered, c"PgoOffered"),
    (Metric::PgoMismatched, c"PgoMismatched"),
    (Metric::PgoNegativeCounts, c"PgoNegativeCounts"),
    (Metric::PgoInconsistent, c"PgoInconsistent"),
    (Metric::PgoCalledCount, c"PgoCalledCount"),
    (Metric::PgoEntryCount, c"PgoEntryCount"),
    (Metric::InlineCount, c"InlineCount"),
    (Metric::DevirtualizedCall, c"DevirtualizedCall"),
    (Metric::GuardedCall, c"GDV"),
    (Metric::PromotedPieces, c"PromotedPieces"),
    (Metric::HoistedExpressions, c"HoistedExpressions"),
    (Metric::ObjectsInFrame, c"ObjectsInFrame"),
    (Metric::AllocationsSunk, c"AllocationsSunk"),
    (Metric::PathsCloned, c"PathsCloned"),
    (Metric::LoopsUnrolled, c"LoopsUnrolled"),
    (Metric::LoopsCloned, c"LoopsCloned"),
    (Metric::LoopsVectorized, c"LoopsVectorized"),
];

/// Work that is thrown away must not count, so whoever may undo some takes a clone first.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    counts: [i64; NAMES.len()],
    /// A bit for each that has been added to.
    counted: u32,
    mismatch_reasons: Vec<String>,
}

impl Metrics {
    pub fn add(&mut self, metric: Metric, amount: i64) {
        self.counts[metric as usize] += amount;
        self.counted |= 1 << metric as u32;
    }

    fn get(&self, metric: Metric) -> Option<i64> {
        (self.counted >> metric as u32 & 1 != 0).then(|| self.counts[metric as usize])
    }

    pub fn add_mismatch(&mut self, reason: String) {
        self.add(Metric::PgoMismatched, 1);
        self.mismatch_reasons.push(reason);
    }

    pub fn merge(&mut self, other: &Metrics) {
        if other.counted == 0 {
            return;
        }
        for (metric, _) in NAMES {
            if let Some(amount) = other.get(metric) {
                self.add(metric, amount);
            }
        }
        self.mismatch_reasons
            .extend_from_slice(&other.mismatch_reasons);
    }

    /// Those that have been added to, by the names that they are reported under.
    pub fn counts(&self) -> impl Iterator<Item = (&'static CStr, i64)> {
        let names = if self.counted == 0 { &[] } else { &NAMES[..] };
        names
            .iter()
            .filter_map(|&(metric, name)| Some((name, self.get(metric)?)))
    }

    /// Why each profile that was thrown away did not fit.
    pub fn mismatch_reasons(&self) -> &[String] {
        &self.mismatch_reasons
    }
}
