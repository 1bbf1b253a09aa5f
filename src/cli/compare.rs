use super::shared::console::Console;
use super::shared::flags::FilterArgs;
use super::shared::output::Status;
use super::shared::reporting::ReportArgs;
use crate::jobs::compare::{Request, compare};
use anyhow::Result;
use std::path::PathBuf;

/// Compare the code that ran in two recordings: two commits of a program, or two versions of .NET
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi compare before.spmi after.spmi -o out
  spmi compare net9.spmi net10.spmi --assembly Shop")]
pub struct Args {
    /// A collection, or a folder of them
    old: PathBuf,
    /// The same program, recorded after the change
    new: PathBuf,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args) -> Result<Status> {
    args.report.output.prepare()?;
    let request = Request {
        old: args.old,
        new: args.new,
        filter: args.filter.filter(),
    };
    args.report.emit_comparison(&compare(&request, &Console)?)
}
