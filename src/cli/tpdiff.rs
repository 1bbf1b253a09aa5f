use super::shared::console::Console;
use super::shared::flags::{self, CostArgs, PairArgs, ReplayArgs, SelectArgs};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::files;
use crate::jobs::tpdiff::{Request, tpdiff};
use anyhow::{Context, Result};
use spmi_diffs::Summary;
use spmi_diffs::coverage::Coverage;
use spmi_diffs::coverage::Gap;
use spmi_diffs::gates::Gates;
use spmi_diffs::render::cost as render;
use spmi_diffs::render::json::Cost;
use spmi_diffs::text::{beyond, percent};
use std::path::PathBuf;

/// Compare what two JITs spend on compiling, in instructions executed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi tpdiff base/libclrjit.so diff/libclrjit.so -c app.spmi -o out
  spmi tpdiff live live,JitEnablePhysicalPromotion=0 --sample 2000 --json cost.json")]
pub struct Args {
    #[command(flatten)]
    jits: PairArgs,
    /// Exit 1 if more than this share of the contexts misses
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = flags::percent)]
    max_missed: f64,
    /// Write summary.md here
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    folder: Option<PathBuf>,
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
    args.folder.as_deref().map_or(Ok(()), files::make_folder)?;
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
    let mut left_out = Summary::new(&report, &Gates::default());
    left_out.coverage = Coverage::of_cost(&report);
    let coverage = &left_out.coverage;
    let text = || render::terminal(cost, &left_out, output::style());
    args.json.emit(&Cost::new(cost, coverage), text)?;
    if let Some(folder) = &args.folder {
        let path = folder.join("summary.md");
        files::write(&path, &render::markdown(cost, &left_out))?;
        output::note("spmi", format!("wrote {}", path.display()));
    }

    let missed = coverage.part(Gap::Missed).contexts;
    let missed = percent(missed as f64, coverage.all.contexts as f64);
    if missed > args.max_missed {
        output::warn(format!(
            "{}% of the contexts missed, over --max-missed {}",
            beyond(missed, args.max_missed),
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
        .max(Status::JitFailed.when(left_out.has_failures())))
}
