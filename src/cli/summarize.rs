use super::shared::output::Status;
use super::shared::reporting::ReportArgs;
use crate::jobs::summarize::summarize;
use anyhow::Result;
use std::path::PathBuf;

/// Make one report from the results of shards
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi asmdiffs base.so diff.so --shard 1/2 --json 1.json --exit-zero-on-diff
  spmi asmdiffs base.so diff.so --shard 2/2 --json 2.json --exit-zero-on-diff
  spmi summarize 1.json 2.json -o out")]
pub struct Args {
    /// What `asmdiffs --json` wrote, for the same two JITs
    #[arg(required = true, value_name = "JSON")]
    results: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: Args) -> Result<Status> {
    args.report.emit(&summarize(&args.results)?)
}
