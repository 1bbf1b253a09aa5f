use super::shared::console::Console;
use super::shared::copying::Destination;
use super::shared::flags::{ReplayArgs, SelectArgs};
use super::shared::output::Status;
use crate::jobs::copy::extract;
use anyhow::Result;
use jit_host::JitSpec;

/// Copy the selected contexts into a collection of their own
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi extract -c app.spmi --id 3fa94c07d1be --jit new/libclrjit.so -o repro.spmi
  spmi extract -c app.spmi --assembly Shop -o shop.spmi")]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    /// Take along exactly the facts that this JIT borrows from other contexts
    #[arg(long = "jit", value_name = "JIT")]
    jits: Vec<JitSpec>,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    replay: ReplayArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let request = args.destination.request(args.select.selection());
    let copied = extract(&request, &args.jits, &args.replay.settings(), &Console)?;
    args.destination.emit(&copied)
}
