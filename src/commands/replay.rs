use crate::args::{self, JitOption, ReplayArgs, SelectArgs};
use crate::output::{self, JsonArg, Status};
use anyhow::Result;
use jit_ee::Target;
use jit_ee::output::{Outcome, OutputKind};
use jit_host::JitSpec;
use serde::Serialize;
use spmi_diffs::render::tables::{Cell, Table, amount, count, reproduction};
use spmi_diffs::report::{Ending, add_metrics};
use spmi_diffs::score::IlCounts;
use spmi_diffs::text::{counted, percent};
use spmi_diffs::totals::SideTotals;
use spmi_diffs::{Side, Subject, compare};
use spmi_replayer::{Item, Replayed};
use std::collections::BTreeMap;

const ROWS: usize = 10;

/// Compile recorded contexts on one JIT
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi replay live -c app.spmi --verify
  spmi replay core --target x64,arm64 --json result.json
  spmi replay new/libclrjit.so --method Cart:Total --option 'JitDisasm=*'")]
pub struct Args {
    /// A library, `core` or `live`, with any options after commas
    jit: JitSpec,
    /// An option for the JIT
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = args::option)]
    options: Vec<JitOption>,
    /// Exit 1 unless every result equals the live output
    #[arg(long)]
    verify: bool,
    /// Exit 1 if more than this share of the contexts misses
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = args::percent)]
    max_missed: f64,
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    replay: ReplayArgs,
}

pub fn subject(item: &Item, target: Target) -> Subject {
    let header = &item.context.header;
    Subject {
        collection: item.collection.path.to_string_lossy().into_owned(),
        method: header.method.clone(),
        tier: header.tier.clone(),
        id: header.id.clone(),
        target,
        il_bytes: header.il_bytes,
    }
}

/// The root's recorded profile, as the perf score wants it.
pub fn il_counts(item: &Item) -> Option<IlCounts> {
    item.context.record.profiles().next()?;
    let root = item.context.record.root();
    IlCounts::from_profile(&root.il, &root.eh, root.profile.as_ref()?)
}

struct Row {
    subject: Subject,
    ending: Ending,
    /// The question that missed, and what the JIT printed.
    question: String,
    printed: String,
    /// `None` if the result is what happened live.
    unlike_live: Option<Vec<OutputKind>>,
    inherited_marks: bool,
}

#[derive(Serialize)]
struct Named<'a> {
    id: &'a str,
    method: &'a str,
    tier: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<&'a [OutputKind]>,
    #[serde(skip_serializing_if = "str::is_empty")]
    question: &'a str,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    totals: &'a SideTotals,
    damaged: usize,
    misses: Vec<Named<'a>>,
    declined_by_reason: BTreeMap<&'a str, usize>,
    /// With `--verify`.
    unlike_live: Vec<Named<'a>>,
}

impl Row {
    fn new(
        item: &Item,
        target: Target,
        Replayed {
            outcome, printed, ..
        }: Replayed,
    ) -> Row {
        let unlike_live = match &outcome {
            // A method that the live JIT passed on has another JIT's code.
            Outcome::Declined { .. } if item.context.live_jit != 0 => None,
            Outcome::Ok(compiled) => {
                Some(compiled.outputs.differences(&item.context.live.outputs()))
                    .filter(|kinds| !kinds.is_empty())
            }
            _ => Some(Vec::new()),
        };
        let (counts, version) = (il_counts(item), item.process.version);
        let ending = compare::ending(Side {
            outcome: &outcome,
            version,
            counts: counts.as_ref(),
            same_as_live: unlike_live.is_none(),
        });
        let inherited_marks = outcome
            .compiled()
            .is_some_and(|compiled| compiled.inherited_marks);
        let question = if let Outcome::Missed { question, .. } = outcome {
            question
        } else {
            String::new()
        };
        Row {
            subject: subject(item, target),
            ending,
            question,
            printed,
            unlike_live,
            inherited_marks,
        }
    }

    fn named(&self) -> Named<'_> {
        let Subject {
            id, method, tier, ..
        } = &self.subject;
        let outputs = self
            .unlike_live
            .as_deref()
            .filter(|kinds| !kinds.is_empty());
        Named {
            id,
            method,
            tier,
            outputs,
            question: &self.question,
        }
    }

    fn cells(&self) -> [Cell; 2] {
        [
            Cell::Method(self.subject.method.clone()),
            Cell::Code(self.subject.id.clone()),
        ]
    }
}

pub fn run(args: Args) -> Result<Status> {
    let (sides, selected, settings) = (
        [args::side(&args.jit, &args.options)?.under(args.replay.stress())],
        args.select.select()?,
        args.replay.settings(),
    );
    let (bar, metrics) = (
        output::progress(selected.count() * settings.targets.len()),
        std::sync::Mutex::default(),
    );
    let results = spmi_replayer::replay(
        &selected,
        &sides,
        &settings,
        |item, target, mut replayed| {
            bar.inc(1);
            let replayed = replayed.remove(0);
            if let Some(reported) = replayed
                .outcome
                .compiled()
                .map(compare::metrics)
                .filter(|reported| !reported.is_empty())
            {
                add_metrics(
                    &mut metrics.lock().expect("no panic while locked"),
                    reported,
                );
            }
            Row::new(item, target, replayed)
        },
    )?;
    drop(bar);
    let (rows, mut totals) = (
        &results.rows,
        SideTotals {
            metrics: metrics.into_inner()?,
            ..SideTotals::default()
        },
    );
    rows.iter()
        .for_each(|row| totals.add(&row.subject, &row.ending, true));
    let unlike: Vec<&Row> = rows
        .iter()
        .filter(|row| args.verify && row.unlike_live.is_some())
        .collect();
    let mut json = Json {
        totals: &totals,
        damaged: results.damage.len(),
        misses: rows
            .iter()
            .filter(|row| !row.question.is_empty())
            .map(Row::named)
            .collect(),
        declined_by_reason: BTreeMap::new(),
        unlike_live: unlike.iter().map(|row| row.named()).collect(),
    };
    for row in rows {
        if let Ending::Declined { reason } = &row.ending {
            *json.declined_by_reason.entry(reason).or_default() += 1;
        }
    }
    args.json.emit(&json, || {
        let jit = sides[0].spec.to_string();
        let tables = [
            outcomes(&jit, &totals),
            left_out(rows),
            failures(&jit, rows),
            unlike_live(&unlike),
        ];
        rows.iter()
            .map(|row| row.printed.as_str())
            .collect::<String>()
            + &output::tables(&tables)
    })?;

    let inherited = rows.iter().filter(|row| row.inherited_marks).count();
    if inherited > 0 {
        let contexts = counted(inherited, "context");
        output::note(
            "note",
            format!(
                "this JIT was not recorded, so in {contexts} it took over another's decisions never to inline a callee; `collect --also` gives it its own"
            ),
        );
    }
    let missed = percent(totals.missed as f64, totals.contexts as f64);
    if missed > args.max_missed {
        output::warn(format!(
            "{missed:.1}% of the contexts missed, over --max-missed {}; record again with `--also {}`",
            args.max_missed, sides[0].spec
        ));
    }
    let found = Status::Found.when(!unlike.is_empty() || missed > args.max_missed);
    Ok(output::report_damage(&results.damage)
        .max(found)
        .max(Status::JitFailed.when(totals.failed > 0)))
}

fn outcomes(jit: &str, totals: &SideTotals) -> Table {
    let counts = [
        totals.contexts,
        totals.ok,
        totals.same_as_live,
        totals.borrowed,
        totals.missed,
        totals.declined,
        totals.failed,
    ];
    let seconds = Cell::Number(format!("{:.2}", totals.jit_nanos as f64 / 1e9));
    let row = counts
        .map(count)
        .into_iter()
        .chain([amount(totals.code_bytes), seconds])
        .collect();
    let columns = [
        "Contexts",
        "Ok",
        "Same as live",
        "Borrowed",
        "Missed",
        "Declined",
        "Failed",
        "Code bytes",
        "JIT seconds",
    ];
    Table::new(format!("Replay on {jit}"), &columns, [row], 1)
}

/// Rows by a label, the most frequent first, each group with its smallest method.
fn groups(rows: &[Row], label: impl Fn(&Ending) -> Option<String>) -> Vec<(String, usize, &Row)> {
    let mut groups = BTreeMap::new();
    for (label, row) in rows
        .iter()
        .filter_map(|row| Some((label(&row.ending)?, row)))
    {
        let (count, smallest): &mut (usize, &Row) = groups.entry(label).or_insert((0, row));
        *count += 1;
        if row.subject.il_bytes < smallest.subject.il_bytes {
            *smallest = row;
        }
    }
    let mut groups: Vec<_> = groups
        .into_iter()
        .map(|(label, (count, row))| (label, count, row))
        .collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.1));
    groups
}

fn group_table(title: &str, groups: &[(String, usize, &Row)]) -> Table {
    let cells = |(label, size, row): &(String, usize, &Row)| {
        let label = spmi_diffs::text::shortened(label, 60).into_owned();
        [Cell::Text(label), count(*size)]
            .into_iter()
            .chain(row.cells())
            .collect()
    };
    Table::new(
        title,
        &["Cause", "Contexts", "Smallest example", "Id"],
        groups.iter().map(cells),
        ROWS,
    )
}

fn left_out(rows: &[Row]) -> Table {
    let label = |ending: &Ending| match ending {
        Ending::Missed { call } => Some(format!("missed {call}")),
        Ending::Declined { reason } => Some(format!("declined: {reason}")),
        _ => None,
    };
    group_table("Missed and declined", &groups(rows, label))
}

fn failures(jit: &str, rows: &[Row]) -> Table {
    // jit-core's details start with the method, which would make every failure a group of its own.
    let label = |ending: &Ending| match ending {
        Ending::Failed { cause, detail } => Some(format!(
            "{}: {}",
            cause.name(),
            detail
                .rsplit_once(", pass ")
                .map_or(detail.as_str(), |parts| parts.1)
        )),
        _ => None,
    };
    let groups = groups(rows, label);
    let mut table = group_table("Failures", &groups);
    for (label, _, row) in groups.iter().take(ROWS) {
        table
            .notes
            .push(Cell::Code(format!("{}: {label}", row.subject.id)));
        table
            .notes
            .extend(reproduction(&row.subject, jit).map(Cell::Code));
    }
    table
}

fn unlike_live(rows: &[&Row]) -> Table {
    let cells = |row: &&Row| {
        let kinds: Vec<_> = row
            .unlike_live
            .iter()
            .flatten()
            .map(|kind| kind.name())
            .collect();
        let how = if kinds.is_empty() {
            "not compiled".to_owned()
        } else {
            kinds.join(", ")
        };
        row.cells()
            .into_iter()
            .chain([Cell::Text(row.subject.tier.clone()), Cell::Text(how)])
            .collect()
    };
    Table::new(
        "Unlike the live output",
        &["Method", "Id", "Tier", "Differs in"],
        rows.iter().map(cells),
        ROWS,
    )
}
