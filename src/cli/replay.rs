use super::shared::console::Console;
use super::shared::flags::{self, JitOption, ReplayArgs, SelectArgs};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::replay::{Request, Row, replay};
use anyhow::Result;
use jit_ee::output::OutputKind;
use jit_host::JitSpec;
use serde::Serialize;
use spmi_diffs::render::tables::{Cell, Table, amount, count, reproduction};
use spmi_diffs::report::Ending;
use spmi_diffs::text::{beyond, counted, percent};
use spmi_diffs::totals::SideTotals;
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
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = flags::option)]
    options: Vec<JitOption>,
    /// Exit 1 unless every result equals the live output
    #[arg(long)]
    verify: bool,
    /// Exit 1 if more than this share of the contexts misses
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = flags::percent)]
    max_missed: f64,
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    replay: ReplayArgs,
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

fn named(row: &Row) -> Named<'_> {
    Named {
        id: &row.subject.id,
        method: &row.subject.method,
        tier: &row.subject.tier,
        outputs: row.unlike_live.as_deref().filter(|kinds| !kinds.is_empty()),
        question: &row.question,
    }
}

fn name_cells(row: &Row) -> [Cell; 2] {
    [
        Cell::Method(row.subject.method.clone()),
        Cell::Code(row.subject.id.clone()),
    ]
}

pub fn run(args: Args) -> Result<Status> {
    let request = Request {
        jit: flags::with_options(&args.jit, &args.options),
        stress: args.replay.stress(),
        selection: args.select.selection(),
        settings: args.replay.settings(),
    };
    let results = replay(&request, &Console)?;
    let rows = &results.rows;
    let totals = &results.totals;
    let jit = request.jit.to_string();
    let unlike: Vec<&Row> = rows
        .iter()
        .filter(|row| args.verify && row.unlike_live.is_some())
        .collect();
    let mut json = Json {
        totals,
        damaged: results.damage.len(),
        misses: rows
            .iter()
            .filter(|row| !row.question.is_empty())
            .map(named)
            .collect(),
        declined_by_reason: BTreeMap::new(),
        unlike_live: unlike.iter().map(|row| named(row)).collect(),
    };
    for row in rows {
        if let Ending::Declined { reason } = &row.ending {
            *json.declined_by_reason.entry(reason).or_default() += 1;
        }
    }
    args.json.emit(&json, || {
        let tables = [
            outcomes(&jit, totals),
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
            "{}% of the contexts missed, over --max-missed {}; record again with `--also {}`",
            beyond(missed, args.max_missed),
            args.max_missed,
            jit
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
            .chain(name_cells(row))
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
        name_cells(row)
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
