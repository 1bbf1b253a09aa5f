//! Compiling recorded contexts on one JIT.

use super::contexts::{il_counts, subject};
use super::jits;
use super::progress::Progress;
use super::selection::Selection;
use anyhow::Result;
use jit_ee::Target;
use jit_ee::output::{Outcome, OutputKind};
use jit_host::JitSpec;
use spmi_diffs::report::{Ending, Metrics, add_metrics};
use spmi_diffs::totals::SideTotals;
use spmi_diffs::{Side, Subject, compare};
use spmi_replayer::{Item, Replayed, Settings, Stress};
use spmi_store::Damage;
use std::sync::Mutex;

pub struct Request {
    pub jit: JitSpec,
    pub stress: Stress,
    pub selection: Selection,
    pub settings: Settings,
}

pub struct Replay {
    pub rows: Vec<Row>,
    pub totals: SideTotals,
    pub damage: Vec<Damage>,
}

pub struct Row {
    pub subject: Subject,
    pub ending: Ending,
    /// The question that missed, if one did.
    pub question: String,
    /// What the JIT printed.
    pub printed: String,
    /// `None` if the result is what happened live; empty if there is no code to differ.
    pub unlike_live: Option<Vec<OutputKind>>,
    pub inherited_marks: bool,
}

pub fn replay(request: &Request, progress: &dyn Progress) -> Result<Replay> {
    let sides = [jits::side(&request.jit)?.under(request.stress)];
    let selected = request.selection.select(progress)?;
    let settings = &request.settings;
    let metrics = Mutex::new(Metrics::default());
    let pass = progress.begin(selected.count() * settings.target_count());
    let each = |item: &Item, target, mut replayed: Vec<Replayed>| {
        pass.advance();
        let replayed = replayed.remove(0);
        if let Some(compiled) = replayed.outcome.compiled() {
            let reported = compare::metrics(compiled);
            add_metrics(
                &mut metrics.lock().expect("no panic while locked"),
                reported,
            );
        }
        row(item, target, replayed)
    };
    let results = spmi_replayer::replay(&selected, &sides, settings, each)?;

    let mut totals = SideTotals {
        metrics: metrics.into_inner()?,
        ..SideTotals::default()
    };
    for row in &results.rows {
        totals.add(&row.subject, &row.ending, true);
    }
    Ok(Replay {
        rows: results.rows,
        totals,
        damage: results.damage,
    })
}

fn row(item: &Item, target: Target, replayed: Replayed) -> Row {
    let outcome = replayed.outcome;
    let unlike_live = match &outcome {
        // A method that the live JIT passed on has another JIT's code.
        Outcome::Declined { .. } if item.context.live_jit != 0 => None,
        Outcome::Ok(compiled) => {
            let kinds = compiled.outputs.differences(&item.context.live.outputs());
            (!kinds.is_empty()).then_some(kinds)
        }
        _ => Some(Vec::new()),
    };
    let ending = compare::ending(Side {
        counts: il_counts(item).as_ref(),
        same_as_live: unlike_live.is_none(),
        ..Side::new(&outcome, item.process.version)
    });
    let inherited_marks = outcome.compiled().is_some_and(|code| code.inherited_marks);
    let question = match outcome {
        Outcome::Missed { question, .. } => question,
        _ => String::new(),
    };
    Row {
        subject: subject(item, target),
        ending,
        question,
        printed: replayed.printed,
        unlike_live,
        inherited_marks,
    }
}
