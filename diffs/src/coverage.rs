//! How much of a run was not compared, and whether that could change what the run says.
//!
//! Contexts are not missed at random. A JIT misses where it asks something new, which is where it
//! differs from the recorded one. So a small share of misses can hold every difference, and what
//! matters is their number beside the differences that were found.

use crate::report::{Doubt, Ending, Report, Row};
use crate::text::{counted, percent, share, shell_word, thousands};

/// Hidden contexts are a handful while this many differences were found for each of them.
const DIFFERENCES_PER_HIDDEN: usize = 5;

/// Some contexts, and the size of their code on the base side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Part {
    pub contexts: usize,
    pub base_bytes: u64,
}

impl Part {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Part {
        let mut part = Part::default();
        for row in rows {
            part.add(row.base_bytes());
        }
        part
    }

    fn add(&mut self, base_bytes: u32) {
        self.contexts += 1;
        self.base_bytes += u64::from(base_bytes);
    }
}

/// Why a context says nothing of how the two sides differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Missed,
    /// A side declined it, or failed on it. That is a result of its own, and hides nothing.
    Refused,
    Doubted(Doubt),
}

impl Gap {
    const ALL: [Gap; 5] = [
        Gap::Missed,
        Gap::Refused,
        Gap::Doubted(Doubt::InheritedMarks),
        Gap::Doubted(Doubt::Unstable),
        Gap::Doubted(Doubt::OtherTier),
    ];

    pub fn of(row: &Row) -> Option<Gap> {
        let is_missed = |side: &Ending| matches!(side, Ending::Missed { .. });
        if row.sides.iter().any(is_missed) {
            Some(Gap::Missed)
        } else if row.sides.iter().any(|side| side.measures().is_none()) {
            Some(Gap::Refused)
        } else {
            row.doubt.map(Gap::Doubted)
        }
    }

    /// Its key in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Gap::Missed => "missed",
            Gap::Refused => "declined_or_failed",
            Gap::Doubted(Doubt::InheritedMarks) => "inherited_marks",
            Gap::Doubted(Doubt::Unstable) => "unstable",
            Gap::Doubted(Doubt::OtherTier) => "other_tier",
        }
    }

    fn phrase(self) -> &'static str {
        match self {
            Gap::Missed => "missed",
            Gap::Refused => "declined or failed",
            Gap::Doubted(Doubt::InheritedMarks) => {
                "equal only as far as is known, since a JIT inherited another's no-inline marks"
            }
            Gap::Doubted(Doubt::Unstable) => "unstable, with other output each time one JIT runs",
            Gap::Doubted(Doubt::OtherTier) => "optimised in only one of the recordings",
        }
    }
}

pub struct Coverage<'a> {
    report: &'a Report,
    /// Every context that could be read.
    pub all: Part,
    /// The kinds of gap that there are, each with its contexts.
    pub gaps: Vec<(Gap, Part)>,
    /// The contexts in which a difference may hide.
    pub hidden: Vec<&'a Row>,
    /// Damaged contexts, which may hide one too. Not even their size is known.
    pub lost: usize,
}

impl<'a> Coverage<'a> {
    pub fn of(report: &'a Report) -> Self {
        let rows_with = |gap| {
            let rows = report.rows.iter();
            rows.filter(move |row| Gap::of(row) == Some(gap))
        };
        let mut gaps = Gap::ALL.map(|gap| (gap, Part::of(rows_with(gap)))).to_vec();
        gaps.retain(|(_, part)| part.contexts > 0);

        let mut hidden = Vec::new();
        let mut lost = 0;
        // One JIT has nothing to hide from itself.
        if !report.run.is_one_jit() {
            lost = report.damaged;
            hidden.extend(rows_with(Gap::Missed));
            hidden.extend(rows_with(Gap::Doubted(Doubt::Unstable)));
            hidden.extend(rows_with(Gap::Doubted(Doubt::OtherTier)));
            if inliners_may_differ(report, hidden.len()) {
                hidden.extend(rows_with(Gap::Doubted(Doubt::InheritedMarks)));
            }
        }
        Coverage {
            report,
            all: Part::of(&report.rows),
            gaps,
            hidden,
            lost,
        }
    }

    /// Of `tpdiff`'s report, whose rows are only the contexts that were left out.
    pub fn of_cost(report: &'a Report) -> Self {
        let mut coverage = Coverage::of(report);
        for row in report.cost.iter().flat_map(|cost| &cost.rows) {
            coverage.all.add(row.subject.live_bytes);
        }
        coverage
    }

    pub fn part(&self, gap: Gap) -> Part {
        let found = self.gaps.iter().find(|(other, _)| *other == gap);
        found.map(|&(_, part)| part).unwrap_or_default()
    }

    /// All the gaps together, and the damaged contexts.
    pub fn not_compared(&self) -> Part {
        let parts = || self.gaps.iter().map(|(_, part)| part);
        Part {
            contexts: parts().map(|part| part.contexts).sum::<usize>() + self.report.damaged,
            base_bytes: parts().map(|part| part.base_bytes).sum(),
        }
    }

    pub fn hidden_count(&self) -> usize {
        self.hidden.len() + self.lost
    }

    pub fn hidden_bytes(&self) -> u64 {
        Part::of(self.hidden.iter().copied()).base_bytes
    }

    /// Whether so few contexts are hidden that the differences found still speak for the run.
    pub fn hides_a_handful(&self) -> bool {
        is_handful(self.hidden_count(), self.report)
    }

    pub fn context_percent(&self) -> f64 {
        let all = self.all.contexts + self.report.damaged;
        percent(self.not_compared().contexts as f64, all as f64)
    }

    pub fn byte_percent(&self, base_bytes: u64) -> f64 {
        percent(base_bytes as f64, self.all.base_bytes as f64)
    }

    /// The command that would close the gaps, if there is one.
    pub fn cure(&self) -> Option<String> {
        let has = |gap| self.part(gap).contexts > 0;
        if has(Gap::Missed) || has(Gap::Doubted(Doubt::InheritedMarks)) {
            Some(self.fill_command())
        } else if has(Gap::Doubted(Doubt::OtherTier)) {
            Some("spmi collect --tiering off -o FILE -- COMMAND".to_owned())
        } else {
            (self.report.damaged > 0).then(|| "spmi collect --force -o FILE -- COMMAND".to_owned())
        }
    }

    /// `--fill` takes one collection, so this names the one with the largest gap.
    fn fill_command(&self) -> String {
        let is_curable = |row: &&Row| {
            let gap = Gap::of(row);
            matches!(gap, Some(Gap::Missed | Gap::Doubted(Doubt::InheritedMarks)))
        };
        let curable: Vec<&Row> = self.report.rows.iter().filter(is_curable).collect();
        let worst = curable
            .chunk_by(|one, other| one.subject.collection == other.subject.collection)
            .max_by_key(|rows| rows.len())
            .map_or("COLLECTION", |rows| &rows[0].subject.collection);
        let [base, diff] = &self.report.run.sides;
        format!(
            "spmi asmdiffs {} {} -c {} --fill -- COMMAND",
            shell_word(&base.name),
            shell_word(&diff.name),
            shell_word(worst)
        )
    }

    /// The sentence that opens a report, unless everything was compared.
    pub fn describe(&self) -> Option<String> {
        let part = self.not_compared();
        if part.contexts == 0 {
            return None;
        }
        let number = |count: usize| thousands(count as u64);
        let reasons = self.gaps.iter();
        let mut reasons: Vec<String> = reasons
            .map(|(gap, part)| format!("{} {}", number(part.contexts), gap.phrase()))
            .collect();
        if self.report.damaged > 0 {
            reasons.push(format!("{} damaged", number(self.report.damaged)));
        }
        Some(format!(
            "Not compared: {} of {} ({}), with {} of {} base bytes ({}): {}.",
            number(part.contexts),
            counted(self.all.contexts + self.report.damaged, "context"),
            share(self.context_percent()),
            thousands(part.base_bytes),
            thousands(self.all.base_bytes),
            share(self.byte_percent(part.base_bytes)),
            reasons.join("; ")
        ))
    }

    /// [`Coverage::describe`], then the cure.
    pub fn lines(&self) -> Vec<String> {
        let cure = self.cure().map(|command| format!("{CURE} {command}"));
        self.describe().into_iter().chain(cure).collect()
    }
}

/// What stands in front of [`Coverage::cure`].
pub const CURE: &str = "To compare them, record the workload again:";

fn is_handful(hidden: usize, report: &Report) -> bool {
    hidden * DIFFERENCES_PER_HIDDEN <= report.changed().count()
}

/// Marks hide only a change to the inliner. They are cleared of that by differences which all have
/// another cause, with hardly a miss beside them.
fn inliners_may_differ(report: &Report, hidden: usize) -> bool {
    let mut changes = report.changed().peekable();
    changes.peek().is_none()
        || !is_handful(hidden, report)
        || changes.any(|changed| changed.difference.changes_a_decision())
}
