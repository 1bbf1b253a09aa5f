//! From the outcomes of one context to a row of the report. This is the costly part, and is meant
//! to run in parallel.

use jit_codeinfo::unwind;
use jit_ee::output::{Compiled, Metadata, Outcome, OutputKind, Outputs, pgo_key};
use jit_ee::{Target, Version};

use crate::cause;
use crate::findings::{FindingChanges, Insight, Note};
use crate::inlining::inline_changes;
use crate::listing::{self, Contents};
use crate::machine::Machine;
use crate::patch::{self, Patch};
use crate::report::{Compared, Difference, Doubt, Ending, Measures, Pgo, Row};
use crate::score::{IlCounts, score};
use crate::subject::Subject;

/// One side of one context.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub outcome: &'a Outcome,
    pub version: Version,
    /// The root's recorded profile, if it has one that fits.
    pub counts: Option<&'a IlCounts>,
    pub same_as_live: bool,
    /// What explains its code, if that differs from the other side's.
    pub insight: Option<&'a Insight>,
}

impl<'a> Side<'a> {
    /// A side of which only the outcome is known.
    pub fn new(outcome: &'a Outcome, version: Version) -> Self {
        Side {
            outcome,
            version,
            counts: None,
            same_as_live: false,
            insight: None,
        }
    }
}

/// Compares two compiles of one context.
pub fn compare(subject: Subject, sides: [Side; 2]) -> Compared {
    compare_by(subject, sides, |base, diff| {
        base.outputs.differences(&diff.outputs)
    })
}

/// [`compare`], for sides with another notion of equality, such as code from two processes.
pub fn compare_by(
    subject: Subject,
    sides: [Side; 2],
    differences: impl FnOnce(&Compiled, &Compiled) -> Vec<OutputKind>,
) -> Compared {
    let [Some(base), Some(diff)] = sides.map(|side| side.outcome.compiled()) else {
        return Compared {
            row: Row::plain(subject, sides.map(ending)),
            metrics: Default::default(),
        };
    };
    let outputs = differences(base, diff);
    let base_machine = Machine::decode(&base.outputs);
    let base_measures = measure(base, &base_machine, sides[0]);
    let (diff_measures, difference) = if outputs.is_empty() {
        (
            Measures {
                bytes: base_measures.bytes,
                instructions: base_measures.instructions,
                score: base_measures.score,
                ..facts(diff, sides[1])
            },
            None,
        )
    } else {
        let diff_machine = Machine::decode(&diff.outputs);
        let difference = explain([base, diff], [&base_machine, &diff_machine], sides, outputs);
        (
            measure(diff, &diff_machine, sides[1]),
            Some(Box::new(difference)),
        )
    };
    let has_inherited = base.inherited_marks || diff.inherited_marks;
    let row = Row {
        subject,
        doubt: (has_inherited && difference.is_none()).then_some(Doubt::InheritedMarks),
        sides: [base_measures, diff_measures].map(Ending::Ok),
        difference,
    };
    Compared {
        row,
        metrics: [base, diff].map(metrics),
    }
}

/// How one side ended, measured on its own.
pub fn ending(side: Side) -> Ending {
    match side.outcome {
        Outcome::Ok(compiled) => {
            Ending::Ok(measure(compiled, &Machine::decode(&compiled.outputs), side))
        }
        Outcome::Missed { call, .. } => Ending::Missed { call: call.clone() },
        Outcome::Declined { reason } => Ending::Declined {
            reason: reason.clone(),
        },
        Outcome::Failed { cause, detail } => Ending::Failed {
            cause: *cause,
            detail: detail.clone(),
        },
    }
}

/// The numbers that the JIT reported, other than those about profiles.
pub fn metrics(compiled: &Compiled) -> Vec<(String, i64)> {
    let numbers = compiled
        .metadata
        .iter()
        .filter_map(|(key, value)| match (key.as_str(), value) {
            (pgo_key::OFFERED | pgo_key::MISMATCHED | pgo_key::ROOTS_ONLY, _)
            | (_, Metadata::Text(_)) => None,
            (_, Metadata::Number(number)) => Some((key.clone(), *number)),
        });
    numbers.collect()
}

fn measure(compiled: &Compiled, machine: &Machine, side: Side) -> Measures {
    Measures {
        bytes: compiled.outputs.code.len() as u32,
        instructions: machine.instructions.len() as u32,
        score: score(machine, side.counts),
        ..facts(compiled, side)
    }
}

/// The measures that do not come from the code.
fn facts(compiled: &Compiled, side: Side) -> Measures {
    let mut pgo = Pgo::default();
    for (key, value) in &compiled.metadata {
        match (key.as_str(), value) {
            (pgo_key::OFFERED, Metadata::Number(count)) => pgo.offered = *count as u32,
            (pgo_key::MISMATCHED, Metadata::Number(count)) => pgo.mismatched = *count as u32,
            (pgo_key::REASON, Metadata::Text(reason)) => pgo.reasons.push(reason.clone()),
            (pgo_key::ROOTS_ONLY, _) => pgo.roots_only = true,
            _ => {}
        }
    }
    Measures {
        jit_nanos: compiled.jit_nanos,
        borrowed: compiled.borrowed,
        same_as_live: side.same_as_live,
        pgo,
        ..Measures::default()
    }
}

fn explain(
    compiled: [&Compiled; 2],
    machines: [&Machine; 2],
    sides: [Side; 2],
    outputs: Vec<OutputKind>,
) -> Difference {
    // When code moves, every offset in the tables moves with it, and they would bury the change.
    let in_place = machines[0]
        .instructions
        .iter()
        .map(|i| i.offset)
        .eq(machines[1].instructions.iter().map(|i| i.offset));
    let code_differs = outputs.contains(&OutputKind::Code);
    let is_shown = |&kind: &OutputKind| !code_differs || in_place && kind != OutputKind::Debug;
    let tables: Vec<OutputKind> = outputs.iter().copied().filter(is_shown).collect();
    let list = |contents| {
        [0, 1].map(|side| {
            let mut lines = listing::list(
                machines[side],
                compiled[side],
                sides[side].version,
                contents,
            );
            if let Some(insight) = sides[side].insight {
                listing::comment(&mut lines, &insight.notes, comment);
            }
            lines
        })
    };

    let [base, diff] = list(Contents {
        tables: &tables,
        raw: false,
    });
    let pairs = patch::align(&base, &diff);
    let inlining = inline_changes(compiled);
    let findings = match sides.map(|side| side.insight) {
        [Some(base), Some(diff)] => FindingChanges::between(&base.findings, &diff.findings),
        _ => FindingChanges::default(),
    };
    let cause = cause::classify(machines[0].isa, &outputs, &pairs, &findings, &inlining);
    let text = patch::text(&pairs).or_else(|| {
        let [base, diff] = list(Contents {
            tables: &outputs,
            raw: true,
        });
        patch::text(&patch::align(&base, &diff))
    });
    let patch = Patch::new(&text.unwrap_or_default());
    Difference {
        outputs,
        cause,
        inlining,
        prolog_bytes: compiled.map(|side| prolog_bytes(&side.outputs)),
        patch,
        findings,
        millis: 0.0,
    }
}

/// In a diff, all that is known of an instruction stands on its line.
fn comment(note: &Note) -> Option<String> {
    let statement = note
        .statement
        .as_ref()
        .map(|statement| statement.describe());
    let time = (note.millis > 0).then(|| format!("{} ms", note.millis));
    let parts = [statement, note.remark.clone(), time].into_iter().flatten();
    parts.reduce(|all, part| format!("{all}; {part}"))
}

fn prolog_bytes(outputs: &Outputs) -> u32 {
    let Some(body) = outputs.unwind.first() else {
        return 0;
    };
    match outputs.target {
        Target::X64 => {
            unwind::x64::Unwind::decode(&body.bytes).map_or(0, |info| info.prolog_size.into())
        }
        Target::Arm64 => unwind::arm64::Unwind::decode(&body.bytes)
            .map_or(0, |info| info.prolog.len() as u32 * 4),
    }
}
