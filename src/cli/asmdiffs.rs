use super::shared::console::Console;
use super::shared::flags::{PairArgs, ReplayArgs, SelectArgs};
use super::shared::output::{self, Status};
use super::shared::reporting::ReportArgs;
use crate::jobs::asmdiffs::{Request, Workload, asmdiffs};
use anyhow::Result;
use std::ffi::OsString;

/// Compare the code of two JITs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi asmdiffs base/libclrjit.so diff/libclrjit.so -c app.spmi -o out
  spmi asmdiffs live live --diff-option JitEnablePhysicalPromotion=0 --method Cart:Total
  spmi asmdiffs live new/libclrjit.so -c app.spmi --fill -- dotnet app.dll
  spmi asmdiffs base/Core_Root/libclrjit.so diff/Core_Root/libclrjit.so -- corerun app.dll
  spmi asmdiffs core,JitInlineResolveTokens=0 core --target x64,arm64")]
pub struct Args {
    #[command(flatten)]
    jits: PairArgs,
    /// First record COMMAND again, as the collection was but with both JITs as shadows, into a
    /// folder `filled`
    #[arg(long, requires = "command")]
    fill: bool,
    /// A workload to record first, after `--`. JITs of different interfaces each run it on their own
    /// runtime, and are compared by method
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: Args) -> Result<Status> {
    args.report.output.prepare()?;
    let workload = Workload {
        command: args.command,
        fills: args.fill,
        parent: args.report.output.folder.clone(),
    };
    let request = Request {
        jits: args.jits.pair(args.replay.stress()),
        selection: args.select.selection(),
        settings: args.replay.settings(),
        workload: (!workload.command.is_empty()).then_some(workload),
    };
    let comparison = asmdiffs(request, &Console)?;
    output::report_damage(&comparison.damage);
    args.report.emit(&comparison.report)
}
