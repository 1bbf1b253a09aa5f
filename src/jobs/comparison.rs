//! Replaying contexts on two JITs, for their code or for their cost.

use super::contexts::{il_counts, subject};
use super::evidence::Evidence;
use super::explain::Analyser;
use super::progress::Progress;
use super::stability::{Digest, Digests, Recheck};
use anyhow::Result;
use jit_ee::Target;
use jit_ee::output::{Compiled, Outcome};
use spmi_diffs::cost::{CostReport, CostRow};
use spmi_diffs::report::Sampled;
use spmi_diffs::time;
use spmi_diffs::{Compared, Origin, Report, Row, Run, Which, compare};
use spmi_replayer::{Counter, Item, Replayed, Selected, Settings, Side, Stress, replay};
use spmi_store::Damage;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Mutex;

/// How many contexts valgrind measures unless the user says: a few seconds' worth.
const VALGRIND_SAMPLE: usize = 500;

/// A finished report, with the contexts that could not be read for it.
pub struct Comparison {
    pub report: Report,
    pub damage: Vec<Damage>,
}

impl Comparison {
    pub fn new(mut report: Report, damage: Vec<Damage>) -> Self {
        report.damaged = damage.len();
        report.finish();
        Comparison { report, damage }
    }
}

fn origin(side: &Side, selected: &Selected) -> Origin {
    let contents: BTreeSet<[u8; 16]> = match &side.library {
        Some(library) => [library.content].into(),
        None => (selected.collections.iter())
            .filter_map(|collection| Some(collection.page(1).ok()?.process.jits[0].content))
            .collect(),
    };
    let identity = spmi_store::encoding::encode(&(contents, &side.spec.options, side.stress));
    Origin {
        name: side.spec.to_string(),
        fingerprint: blake3::hash(&identity).to_hex()[..16].to_owned(),
        is_jit: true,
    }
}

fn empty_report(command: &str, selected: &Selected, sides: &[Side; 2]) -> Report {
    let mut notes = BTreeSet::new();
    if !sides[1].stress.is_off() {
        let Stress { noise, stale, seed } = sides[1].stress;
        notes.insert(format!(
            "The diff side's profiles were disturbed: --profile-noise {noise} \
             --profile-stale {stale} --profile-seed {seed}"
        ));
    }
    Report::new(Run {
        command: command.to_owned(),
        sides: sides.each_ref().map(|side| origin(side, selected)),
        notes,
        sampled: None,
        shard: selected.shard.map(|shard| (shard.index, shard.count)),
    })
}

fn pair(replayed: Vec<Replayed>) -> [Replayed; 2] {
    replayed.try_into().ok().expect("a result for each side")
}

fn compare_outcomes(
    item: &Item,
    target: Target,
    outcomes: &mut [Outcome; 2],
    evidence: &Evidence,
) -> Compared {
    let live = item.context.live.outputs();
    let mut insights = None;
    if let [Outcome::Ok(base), Outcome::Ok(diff)] = outcomes
        && base.outputs != diff.outputs
    {
        item.add_symbols(base);
        diff.symbols.clone_from(&base.symbols);
        let analyser = Analyser::new(item, evidence, base);
        let insight = |side: &Compiled| {
            analyser.analyse(side, side.outputs.code == live.code, |it| it.insight())
        };
        insights = Some([insight(base), insight(diff)]);
    }
    let counts = il_counts(item);
    let sides = Which::BOTH.map(|which| spmi_diffs::Side {
        counts: counts.as_ref(),
        same_as_live: outcomes[which]
            .compiled()
            .is_some_and(|it| it.outputs == live),
        insight: insights.as_ref().map(|insights| &insights[which]),
        ..spmi_diffs::Side::new(&outcomes[which], item.process.version)
    });
    let mut compared = compare(subject(item, target), sides);

    // The samples were taken on this machine, and say nothing of another.
    if let Some(samples) = evidence.samples_of(item.collection, &item.context.header)
        && let (Some(difference), Some(insights)) = (&mut compared.row.difference, &insights)
        && let [Outcome::Ok(base), Outcome::Ok(diff)] = outcomes
        && target == live.target
    {
        let findings = insights.each_ref().map(|insight| &insight.findings[..]);
        let outputs = [&base.outputs, &diff.outputs];
        difference.millis = time::change(&live, samples, outputs, findings);
    }
    compared
}

/// Compares the code. `command` is the name that the report gives as its source.
pub fn code(
    command: &str,
    selected: &Selected,
    sides: &[Side; 2],
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Comparison> {
    let evidence = Evidence::read(&selected.collections);
    let mut report = empty_report(command, selected, sides);
    let is_as_recorded = |it: &spmi_store::Collection| {
        settings
            .targets_for(it.architecture)
            .contains(&it.architecture)
    };
    let millis = evidence
        .program_millis()
        .filter(|_| selected.collections.iter().any(is_as_recorded));
    report.run.sampled = millis.map(|millis| Sampled {
        millis,
        diff_millis: None,
    });
    report.run.notes.extend(evidence.damage.iter().cloned());
    let report = Mutex::new(report);
    let digests = Mutex::new(Digests::new());
    let pass = progress.begin(selected.count() * settings.target_count());
    let results = replay(selected, sides, settings, |item, target, replayed| {
        let mut outcomes = pair(replayed).map(|replayed| replayed.outcome);
        let compared = compare_outcomes(item, target, &mut outcomes, &evidence);
        if compared.row.difference.is_some() {
            let subject = compared.row.subject.clone();
            let both = outcomes.each_ref().map(Digest::of);
            digests
                .lock()
                .expect("no panic while locked")
                .insert(subject, both);
        }
        report.lock().expect("no panic while locked").add(compared);
        pass.advance();
    })?;

    let mut report = report.into_inner()?;
    let recheck = Recheck {
        selected,
        sides,
        settings,
        first_run: digests.into_inner()?,
    };
    recheck.set_unstable_apart(&mut report)?;
    Ok(Comparison::new(report, results.damage))
}

/// How compile cost is counted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counting {
    /// `None` is the best that this machine has.
    pub counter: Option<Counter>,
    /// About how many contexts to measure. `None` is as many as the counter does quickly.
    pub sample: Option<NonZeroUsize>,
}

impl Counting {
    pub fn available_counter(&self) -> Result<Counter> {
        match self.counter {
            Some(counter) => counter.available(),
            None => Counter::Hardware
                .available()
                .or_else(|_| Counter::Valgrind.available()),
        }
    }
}

/// A context's cost on both sides, or else the row that says why there is none.
fn cost_row(item: &Item, target: Target, replayed: [Replayed; 2]) -> Result<CostRow, Box<Row>> {
    let subject = subject(item, target);
    let is_compiled = |side: &Replayed| side.outcome.compiled().is_some();
    if replayed.iter().all(is_compiled) {
        return Ok(CostRow {
            subject,
            instructions: replayed.map(|side| side.instructions),
        });
    }
    let version = item.process.version;
    let ending = |side: &Replayed| compare::ending(spmi_diffs::Side::new(&side.outcome, version));
    Err(Box::new(Row::plain(
        subject,
        replayed.each_ref().map(ending),
    )))
}

/// Compares the compile cost, on a sample of `selected`. The report's rows are the contexts left
/// out of it.
pub fn cost(
    mut selected: Selected,
    sides: &[Side; 2],
    settings: &Settings,
    counting: Counting,
    progress: &dyn Progress,
) -> Result<Comparison> {
    let counter = counting.available_counter()?;
    let usual_sample = match counter {
        Counter::Valgrind => VALGRIND_SAMPLE,
        Counter::Hardware => usize::MAX,
    };
    let one_in = selected.sample(counting.sample.map_or(usual_sample, NonZeroUsize::get));
    let settings = Settings {
        counter: Some(counter),
        ..settings.clone()
    };
    let pass = progress.begin(selected.count() * settings.target_count());
    let results = replay(&selected, sides, &settings, |item, target, replayed| {
        pass.advance();
        cost_row(item, target, pair(replayed))
    })?;

    let mut report = empty_report("tpdiff", &selected, sides);
    let mut rows = Vec::new();
    for row in results.rows {
        match row {
            Ok(measured) => rows.push(measured),
            Err(left_out) => report.rows.push(*left_out),
        }
    }
    rows.sort_unstable();
    report.cost = Some(CostReport {
        counter: counter.name().to_owned(),
        one_in,
        rows,
        left_out: report.rows.len(),
    });
    Ok(Comparison::new(report, results.damage))
}
