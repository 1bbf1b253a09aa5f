use super::shared::console::Console;
use super::shared::flags::{CostArgs, FilterArgs, WorkerArgs};
use super::shared::output::{self, Status};
use super::shared::reporting::{self, OutputArgs};
use crate::jobs::nightly::{Request, Step, nightly};
use anyhow::Result;
use spmi_diffs::Summary;
use std::path::{PathBuf, absolute};

/// The scheduled report: compare two JITs as spmi.toml says, check its gates, and add to the
/// history
#[derive(clap::Args)]
#[command(
    after_help = "It exits 0 unless a gate trips or a JIT fails. The output folder is the file's `output`.

Examples:
  spmi nightly --label \"$(git rev-parse --short HEAD)\"
  spmi nightly --config ci/spmi.toml --shard 1/4
  spmi nightly --config ci/spmi.toml --from shard1 shard2 shard3 shard4"
)]
pub struct Args {
    /// The settings; paths in it are relative to it
    #[arg(long, value_name = "FILE", default_value = "spmi.toml")]
    config: PathBuf,
    /// Join the shards whose output folders these are, instead of replaying
    #[arg(long, value_name = "DIR", num_args = 1.., conflicts_with_all = ["shard", "record_only", "no_record"])]
    from: Vec<PathBuf>,
    /// Record the workloads and stop
    #[arg(long, conflicts_with_all = ["shard", "no_record"])]
    record_only: bool,
    /// Use the workloads as they were last recorded
    #[arg(long)]
    no_record: bool,
    /// What to call this run in the history, such as a commit
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    label: String,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    workers: WorkerArgs,
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(mut args: Args) -> Result<Status> {
    // The job moves to the folder of the settings.
    if !args.output.json.is_stdout() {
        args.output.json.json = args.output.json.json.map(absolute).transpose()?;
    }
    let step = if args.record_only {
        Step::Record
    } else if !args.from.is_empty() {
        Step::Join(args.from)
    } else {
        Step::Compare {
            record: !args.no_record,
        }
    };
    let request = Request {
        config: args.config,
        step,
        label: args.label,
        filter: args.filter.filter(),
        workers: args.workers.workers(),
        counting: args.cost.counting(),
        folder: args.output.folder.take().map(absolute).transpose()?,
    };
    let Some(night) = nightly(&request, &Console)? else {
        return Ok(Status::Clean);
    };
    output::report_damage(&night.comparison.damage);
    let summary = Summary::new(&night.comparison.report, &night.gates);
    args.output.folder = night.folder;
    args.output.emit(&summary)?;
    Ok(reporting::status(&summary))
}
