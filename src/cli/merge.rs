use super::shared::console::Console;
use super::shared::copying::Destination;
use super::shared::flags::FilterArgs;
use super::shared::output::Status;
use crate::jobs::copy::merge;
use crate::jobs::selection::Selection;
use anyhow::Result;
use std::path::PathBuf;

/// Join collections into one, dropping duplicates and damage
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi merge -o all.spmi a.spmi b.spmi
  spmi merge -o hot.spmi collections/ --tier Tier1")]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    /// Collections, or folders of them
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let request = args.destination.request(Selection {
        collections: args.inputs,
        filter: args.filter.filter(),
    });
    args.destination.emit(&merge(&request, &Console)?)
}
