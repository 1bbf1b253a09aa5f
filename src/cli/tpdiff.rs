use super::shared::console::Console;
use super::shared::flags::{self, CostArgs, PairArgs, ReplayArgs, SelectArgs};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::tpdiff::{Request, tpdiff};
use anyhow::{Context, Result};
use spmi_diffs::Summary;
use spmi_diffs::gates::Gates;
use spmi_diffs::render::json::Cost;
use spmi_diffs::render::tables;
use spmi_diffs::report::Ending;
use spmi_diffs::text::percent;

const ROWS: usize = 10;

/// Compare what two JITs spend on compiling, in instructions executed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi tpdiff base/libclrjit.so diff/libclrjit.so -c app.spmi
  spmi tpdiff live live,JitEnablePhysicalPromotion=0 --sample 2000 --json cost.json")]
pub struct Args {
    #[command(flatten)]
    jits: PairArgs,
    /// Exit 1 if more than this share of the contexts misses
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = flags::percent)]
    max_missed: f64,
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    replay: ReplayArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let request = Request {
        jits: args.jits.pair(args.replay.stress()),
        selection: args.select.selection(),
        settings: args.replay.settings(),
        counting: args.cost.counting(),
    };
    let comparison = tpdiff(&request, &Console)?;
    output::report_damage(&comparison.damage);
    let report = comparison.report;
    let cost = report.cost.as_ref().context("the cost was measured")?;
    let left_out = Summary::new(&report, &Gates::default());
    args.json.emit(&Cost::new(cost), || {
        let mut misses = tables::left_out(&left_out, ROWS);
        // Sizes are known for these rows alone, so a share of them would mislead.
        misses.remove_column("Base bytes");
        let [totals, methods] = tables::cost(cost, ROWS);
        output::tables(&[totals, methods, misses, tables::failures(&left_out, ROWS)])
    })?;

    let missed = report
        .rows
        .iter()
        .filter(|row| {
            row.sides
                .iter()
                .any(|side| matches!(side, Ending::Missed { .. }))
        })
        .count();
    let missed = percent(missed as f64, (cost.rows.len() + cost.left_out) as f64);
    if missed > args.max_missed {
        output::warn(format!(
            "{missed:.1}% of the contexts missed, over --max-missed {}",
            args.max_missed
        ));
    }
    let is_empty = cost.rows.is_empty() && report.run.shard.is_none();
    if is_empty {
        output::note(
            "error",
            "nothing was measured: no context of the sample was compiled by both sides",
        );
    }
    let found = Status::Found.when(missed > args.max_missed || report.damaged > 0);
    Ok(found
        .max(Status::Trouble.when(is_empty))
        .max(Status::JitFailed.when(left_out.sides.iter().any(|side| side.failed > 0))))
}
