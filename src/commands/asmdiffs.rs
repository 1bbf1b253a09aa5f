use crate::args::{ReplayArgs, SelectArgs};
use crate::commands::collect;
use crate::comparison::{self, PairArgs};
use crate::libraries;
use crate::output::{self, Status};
use crate::reporting::{ReportArgs, make_folder};
use anyhow::{Result, bail, ensure};
use jit_host::{JitName, JitSpec};
use spmi_collector::{Existing, Launch, Tiering};
use spmi_replayer::{Selected, Side};
use spmi_store::Collection;
use std::ffi::OsString;
use std::path::Path;

/// Compare the code of two JITs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi asmdiffs base/libclrjit.so diff/libclrjit.so -c app.spmi -o out
  spmi asmdiffs live live --diff-option JitEnablePhysicalPromotion=0 --method Cart:Total
  spmi asmdiffs live new/libclrjit.so -c app.spmi --fill -- dotnet app.dll
  spmi asmdiffs core,JitInlineResolveTokens=0 core --target x64,arm64")]
pub struct Args {
    #[command(flatten)]
    jits: PairArgs,
    /// First record COMMAND again, as the collection was but with both JITs as shadows, into a
    /// folder `filled`
    #[arg(long, requires = "command")]
    fill: bool,
    /// The workload for --fill, after `--`
    #[arg(last = true, requires = "fill")]
    command: Vec<OsString>,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let sides = args.jits.sides(args.replay.stress())?;
    let mut selected = args.select.select()?;
    args.report.output.prepare()?;
    if args.fill {
        spmi_replayer::check_sides(&selected, &sides)?;
        let filled = fill(
            &selected.collections,
            &sides,
            args.command,
            args.report.output.folder.as_deref(),
        )?;
        selected = Selected::new(vec![filled], &args.select.filter.filter())?;
    }
    args.report.emit(&comparison::code(
        "asmdiffs",
        &selected,
        &sides,
        &args.replay.settings(),
    )?)
}

/// Records a new collection like the old one, which stays as it is.
fn fill(
    collections: &[Collection],
    sides: &[Side],
    command: Vec<OsString>,
    output: Option<&Path>,
) -> Result<Collection> {
    let [old] = collections else {
        bail!("--fill records one workload again: name its collection with -c")
    };
    let (mut tiering, mut no_r2r) = (Tiering::Off, false);
    for header in old.pages().flat_map(|page| old.listing(page).headers) {
        if header.tier.contains("Tier") {
            tiering = Tiering::On;
        }
        // Every process starts with this method, and it is compiled only if precompiled code is
        // ignored.
        no_r2r |= header.method.starts_with("System.AppContext:Setup(");
    }
    let recorded = old.page(1)?.process.jits[0].clone();
    let name = if recorded.is_core {
        JitName::Path(recorded.path.into())
    } else {
        JitName::Live
    };
    let shadows: Vec<JitSpec> = sides.iter().map(|side| side.spec.clone()).collect();
    let plan = collect::plan(
        &JitSpec {
            name,
            options: recorded.options,
        },
        &shadows,
        false,
    )?;

    let folder = output
        .or(old.path.parent())
        .unwrap_or(Path::new(""))
        .join("filled");
    make_folder(&folder)?;
    let path = folder.join(old.path.file_name().unwrap_or_default());
    let flags = [
        (tiering == Tiering::On, " --tiering on"),
        (no_r2r, " --no-r2r"),
    ]
    .map(|(given, flag)| if given { flag } else { "" });
    output::note(
        "spmi",
        format!("recording{} into {}", flags.concat(), path.display()),
    );
    let launch = Launch {
        command,
        shim: libraries::shim()?,
        tiering: Some(tiering),
        no_r2r,
        stdout_to_stderr: true,
        ..Launch::default()
    };
    let collected = spmi_collector::collect(&path, Existing::Replace, plan, &launch)?;
    collect::report(&collected, &Default::default())?;
    ensure!(
        collected.status == 0,
        "the command failed with status {}",
        collected.status
    );
    let mut filled = collected
        .saved
        .iter()
        .filter_map(|saved| Collection::open(&saved.path).ok());
    filled
        .find(|new| new.version == old.version)
        .ok_or_else(|| anyhow::anyhow!("the command ran no code of {}", old.version))
}
