use crate::output::Status;
use crate::reporting::ReportArgs;
use anyhow::{Context, Result};
use spmi_diffs::Report;
use spmi_diffs::render::json;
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

pub fn join(results: &[PathBuf]) -> Result<Report> {
    let read = |path: &PathBuf| {
        let report = std::fs::read(path)
            .map_err(Into::into)
            .and_then(|bytes| json::read(&String::from_utf8_lossy(&bytes)));
        Ok((
            path.display().to_string(),
            report.with_context(|| format!("cannot read {}", path.display()))?,
        ))
    };
    Report::join(results.iter().map(read).collect::<Result<_>>()?)
}

pub fn run(args: Args) -> Result<Status> {
    args.report.emit(&join(&args.results)?)
}
