//! Replaying contexts on two JITs, for their code or for their cost.

use crate::args::{self, JitOption};
use crate::commands::replay::{il_counts, subject};
use crate::output;
use anyhow::Result;
use jit_ee::output::Outcome;
use jit_host::JitSpec;
use spmi_diffs::cost::{CostReport, CostRow};
use spmi_diffs::report::Ending;
use spmi_diffs::text::shell_word;
use spmi_diffs::{Origin, Report, Row, Run, compare};
use spmi_replayer::{Counter, Replayed, Selected, Settings, Side, Stress, replay};
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// How many contexts valgrind measures unless the user says: a few seconds' worth.
const VALGRIND_SAMPLE: usize = 500;

#[derive(clap::Args, Clone, Debug)]
pub struct PairArgs {
    /// The JIT to compare against: a library, `core` or `live`, with any options after commas
    pub base: JitSpec,
    /// The JIT with the change
    pub diff: JitSpec,
    /// An option for both JITs
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = args::option)]
    options: Vec<JitOption>,
    /// An option for the base JIT
    #[arg(long = "base-option", value_name = "NAME=VALUE", value_parser = args::option)]
    base_options: Vec<JitOption>,
    /// An option for the diff JIT
    #[arg(long = "diff-option", value_name = "NAME=VALUE", value_parser = args::option)]
    diff_options: Vec<JitOption>,
}

impl PairArgs {
    /// The stress is for the diff side.
    pub fn sides(&self, stress: Stress) -> Result<[Side; 2]> {
        let base = args::side(&self.base, self.options.iter().chain(&self.base_options))?;
        let diff = args::side(&self.diff, self.options.iter().chain(&self.diff_options))?;
        Ok([base, diff.under(stress)])
    }
}

fn origin(side: &Side, selected: &Selected) -> Origin {
    let live = || {
        selected
            .collections
            .iter()
            .filter_map(|collection| Some(collection.page(1).ok()?.process.jits[0].content))
    };
    let contents: BTreeSet<[u8; 16]> = side
        .library
        .as_ref()
        .map_or_else(|| live().collect(), |library| [library.content].into());
    let identity = spmi_store::encoding::encode(&(contents, &side.spec.options, side.stress));
    Origin {
        name: side.spec.to_string(),
        fingerprint: blake3::hash(&identity).to_hex()[..16].to_owned(),
        is_jit: true,
    }
}

fn empty_report(command: &str, selected: &Selected, sides: &[Side; 2]) -> Report {
    let Stress { noise, stale, seed } = sides[1].stress;
    let stress = format!(
        "The diff side's profiles were disturbed: --profile-noise {noise} --profile-stale {stale} --profile-seed {seed}"
    );
    Report::new(Run {
        command: command.to_owned(),
        sides: sides.each_ref().map(|side| origin(side, selected)),
        notes: (!sides[1].stress.is_off())
            .then_some(stress)
            .into_iter()
            .collect(),
        shard: selected.shard.map(|shard| (shard.index, shard.count)),
    })
}

fn pair(replayed: Vec<Replayed>) -> [Replayed; 2] {
    replayed.try_into().ok().expect("a result for each side")
}

/// Compares the code.
pub fn code(
    command: &str,
    selected: &Selected,
    sides: &[Side; 2],
    settings: &Settings,
) -> Result<Report> {
    let report = Mutex::new(empty_report(command, selected, sides));
    let inherited_marks = [AtomicBool::new(false), AtomicBool::new(false)];
    let bar = output::progress(selected.count() * settings.targets.len());
    let results = replay(selected, sides, settings, |item, target, replayed| {
        let mut outcomes = pair(replayed).map(|replayed| replayed.outcome);
        if let [Outcome::Ok(base), Outcome::Ok(diff)] = &mut outcomes
            && base.outputs != diff.outputs
        {
            item.add_symbols(base);
            diff.symbols.clone_from(&base.symbols);
        }
        let (counts, live) = (il_counts(item), item.context.live.outputs());
        let sides = [0, 1].map(|side| {
            let compiled = outcomes[side].compiled();
            inherited_marks[side].fetch_or(
                compiled.is_some_and(|compiled| compiled.inherited_marks),
                Ordering::Relaxed,
            );
            let same_as_live = compiled.is_some_and(|compiled| compiled.outputs == live);
            spmi_diffs::Side {
                outcome: &outcomes[side],
                version: item.process.version,
                counts: counts.as_ref(),
                same_as_live,
            }
        });
        let compared = compare(subject(item, target), sides);
        report.lock().expect("no panic while locked").add(compared);
        bar.inc(1);
    })?;
    drop(bar);

    let mut report = report.into_inner()?;
    report.finish();
    output::report_damage(&results.damage);
    report.damaged = results.damage.len();
    let fill = fill_command(sides);
    for ((side, name), inherited) in sides.iter().zip(["base", "diff"]).zip(inherited_marks) {
        if inherited.into_inner() && side.stress.is_off() {
            report.run.notes.insert(format!(
                "The {name} JIT was not recorded, so it inherits another's decisions never to inline a callee. That can hide \
                 a change to the inliner. To record with both JITs: {fill}"
            ));
        }
    }
    Ok(report)
}

fn fill_command(sides: &[Side; 2]) -> String {
    let [base, diff] = sides.each_ref().map(|side| side.spec.to_string());
    format!(
        "spmi asmdiffs {} {} -c COLLECTION --fill -- COMMAND",
        shell_word(&base),
        shell_word(&diff)
    )
}

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Counting compile cost")]
pub struct CostArgs {
    /// What counts the instructions [default: hardware if this machine has a counter]
    #[arg(long, value_parser = ["hardware", "valgrind"])]
    counter: Option<String>,
    /// Measure about this many contexts, chosen by id [default: all; with valgrind, 500]
    #[arg(long, value_name = "CONTEXTS")]
    sample: Option<std::num::NonZeroUsize>,
}

impl CostArgs {
    pub fn counter(&self) -> Result<Counter> {
        match self.counter.as_deref() {
            Some("hardware") => Counter::Hardware.available(),
            Some(_) => Counter::Valgrind.available(),
            None => Counter::Hardware
                .available()
                .or_else(|_| Counter::Valgrind.available()),
        }
    }

    /// Compares the compile cost, on a sample of `selected`. The report's rows are the contexts
    /// left out of it.
    pub fn measure(
        &self,
        mut selected: Selected,
        sides: &[Side; 2],
        settings: &Settings,
    ) -> Result<Report> {
        let counter = self.counter()?;
        let usual = if counter == Counter::Valgrind {
            VALGRIND_SAMPLE
        } else {
            usize::MAX
        };
        let one_in = selected.sample(self.sample.map_or(usual, Into::into));
        let bar = output::progress(selected.count() * settings.targets.len());
        let results = replay(
            &selected,
            sides,
            &Settings {
                counter: Some(counter),
                ..settings.clone()
            },
            |item, target, replayed| {
                bar.inc(1);
                let (subject, replayed) = (subject(item, target), pair(replayed));
                if replayed
                    .iter()
                    .all(|side| side.outcome.compiled().is_some())
                {
                    return Ok(CostRow {
                        subject,
                        instructions: replayed.map(|side| side.instructions),
                    });
                }
                let ending = |side: &Replayed| -> Ending {
                    compare::ending(spmi_diffs::Side {
                        outcome: &side.outcome,
                        version: item.process.version,
                        counts: None,
                        same_as_live: false,
                    })
                };
                Err(Box::new(Row {
                    subject,
                    sides: replayed.each_ref().map(ending),
                    difference: None,
                }))
            },
        )?;
        drop(bar);

        let mut report = empty_report("tpdiff", &selected, sides);
        let mut cost = CostReport {
            counter: counter.name().to_owned(),
            one_in,
            ..CostReport::default()
        };
        for row in results.rows {
            match row {
                Ok(measured) => cost.rows.push(measured),
                Err(left_out) => report.rows.push(*left_out),
            }
        }
        cost.rows.sort_unstable();
        cost.left_out = report.rows.len();
        report.cost = Some(cost);
        report.finish();
        output::report_damage(&results.damage);
        report.damaged = results.damage.len();
        Ok(report)
    }
}
