//! Compile cost: the instructions that each JIT executed, context by context.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::subject::Subject;
use crate::text::{counted, percent, signed_percent};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CostReport {
    /// What counted the instructions. Counts from different counters cannot be compared.
    pub counter: String,
    /// One context in this many was measured, chosen by its id.
    pub one_in: u32,
    /// The contexts that both sides compiled, sorted.
    pub rows: Vec<CostRow>,
    /// Contexts of the sample that a side did not compile.
    pub left_out: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CostRow {
    pub subject: Subject,
    pub instructions: [u64; 2],
}

impl CostRow {
    pub fn change(&self) -> i64 {
        self.instructions[1] as i64 - self.instructions[0] as i64
    }

    pub fn percent(&self) -> f64 {
        percent(self.change() as f64, self.instructions[0] as f64)
    }
}

/// The instructions of each side.
pub fn total<'a>(rows: impl IntoIterator<Item = &'a CostRow>) -> [u64; 2] {
    rows.into_iter().fold([0, 0], |[base, diff], row| {
        [base + row.instructions[0], diff + row.instructions[1]]
    })
}

pub fn change_percent([base, diff]: [u64; 2]) -> f64 {
    percent(diff as f64 - base as f64, base as f64)
}

impl CostReport {
    pub fn percent(&self) -> f64 {
        change_percent(total(&self.rows))
    }

    /// The rows whose cost changed, by the size of the change.
    pub fn moved(&self) -> Vec<&CostRow> {
        let mut moved: Vec<_> = self.rows.iter().filter(|row| row.change() != 0).collect();
        moved.sort_by_key(|row| -row.change().abs());
        moved
    }

    pub fn headline(&self) -> String {
        let sample = if self.one_in > 1 {
            format!(" (1 in {}, by id)", self.one_in)
        } else {
            String::new()
        };
        let contexts = counted(self.rows.len(), "context");
        format!(
            "Compile cost {}, counted by {} on {contexts}{sample}",
            signed_percent(self.percent()),
            self.counter
        )
    }

    pub(crate) fn without_rows(&self) -> Self {
        Self {
            counter: self.counter.clone(),
            one_in: self.one_in,
            ..Self::default()
        }
    }

    pub(crate) fn join(&mut self, other: CostReport) -> Result<()> {
        ensure!(
            self.counter == other.counter,
            "compile cost was counted by {} in one result and by {} in another",
            self.counter,
            other.counter
        );
        self.one_in = self.one_in.max(other.one_in);
        self.left_out += other.left_out;
        self.rows.extend(other.rows);
        self.rows.sort_unstable();
        Ok(())
    }
}
