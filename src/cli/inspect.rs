use super::shared::console::Console;
use super::shared::flags::{self, SelectArgs, Switch};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::inspect::{Request, inspect};
use crate::jobs::{collect, files};
use anyhow::Result;
use spmi_collector::Existing;
use spmi_diffs::render::inspection::{self as render, Extent, Json};
use spmi_diffs::render::page;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

const METHODS: usize = 10;
const METHODS_ON_THE_PAGE: usize = 200;
/// Of each method, unless methods were chosen.
const FINDINGS: usize = 4;
/// What a command is recorded into.
const RECORDING: &str = "inspected.spmi";

/// Show where a program's time goes, and what the JIT left in that code
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi inspect -- dotnet app.dll
  spmi inspect -o out --duration 30 -- ./server
  spmi inspect -c app.spmi --method Cart:Total")]
pub struct Args {
    /// Write report.html here, with the source beside the code
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    json: JsonArg,
    /// How many methods to show [default: 10, and 200 on the page]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Where the source files are, if they have moved since the build
    #[arg(long = "source", value_name = "DIR")]
    source_roots: Vec<PathBuf>,
    /// `on` runs the command as in production; `off` optimises every method at once
    #[arg(
        long,
        value_enum,
        default_value = "on",
        requires = "command",
        help_heading = "Recording"
    )]
    tiering: Switch,
    /// Ignore precompiled code, so that the framework is compiled too
    #[arg(long, requires = "command", help_heading = "Recording")]
    no_r2r: bool,
    /// Stop the command after this long
    #[arg(long, value_name = "SECONDS", value_parser = flags::seconds, requires = "command", help_heading = "Recording")]
    duration: Option<Duration>,
    /// A command to sample first, after `--`. It is recorded into inspected.spmi, in the -o folder
    /// or here
    #[arg(last = true, conflicts_with = "collections")]
    command: Vec<OsString>,
    #[command(flatten)]
    select: SelectArgs,
}

impl Args {
    fn recording(&self) -> Result<collect::Request> {
        Ok(collect::Request {
            output: self.folder.clone().unwrap_or_default().join(RECORDING),
            existing: Existing::Replace,
            source: collect::Source::Command(self.command.clone()),
            jit: "live".parse()?,
            also: Vec::new(),
            only_live: true,
            sample: true,
            processes: Vec::new(),
            tiering: self.tiering.into(),
            no_r2r: self.no_r2r,
            duration: self.duration,
            stdout_to_stderr: true,
        })
    }
}

pub fn run(args: Args) -> Result<Status> {
    args.folder.as_deref().map_or(Ok(()), files::make_folder)?;
    let selection = args.select.selection();
    let is_chosen = !selection.filter.methods.is_empty() || !selection.filter.ids.is_empty();
    let extent = Extent {
        methods: args.top.unwrap_or(METHODS),
        has_unsampled: is_chosen || args.top.is_some(),
        findings: if is_chosen { usize::MAX } else { FINDINGS },
    };
    let request = Request {
        selection,
        record: (!args.command.is_empty())
            .then(|| args.recording())
            .transpose()?,
        shown: match args.folder {
            Some(_) => args.top.unwrap_or(METHODS_ON_THE_PAGE),
            None => extent.methods,
        },
        finds_all: args.json.json.is_some(),
        lists: args.folder.is_some(),
        source_roots: args.source_roots.clone(),
    };
    let inspected = inspect(request, &Console)?;
    let inspection = &inspected.inspection;
    let text = || render::terminal(inspection, extent, output::style());
    args.json.emit(&Json::new(inspection), text)?;
    if let Some(folder) = &args.folder {
        let path = folder.join("report.html");
        files::write(&path, &page::inspection::render(inspection)?)?;
        output::note("spmi", format!("wrote {}", path.display()));
    }
    Ok(output::report_damage(&inspected.damage).max(Status::of_workload(inspected.status)))
}
