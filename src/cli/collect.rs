use super::shared::flags::Switch;
use super::shared::output::{JsonArg, Status};
use super::shared::{flags, recording};
use crate::jobs::collect::{Request, Source, collect, recover};
use crate::jobs::progress::{Recorded, RecordedFile};
use anyhow::Result;
use jit_host::JitSpec;
use serde_json::{Value, json};
use spmi_collector::Existing;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Record the compiles of the .NET processes that a command starts
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), after_help = "Examples:
  spmi collect -o app.spmi -- dotnet app.dll
  spmi collect -o app.spmi --sample --tiering on -- dotnet app.dll
  spmi collect -o server.spmi --tiering on --no-r2r --duration 60 -- ./server
  spmi collect -o app.spmi --also new/libclrjit.so --also live,JitNoInline=1 -- dotnet run
  spmi collect -o lib.spmi --assemblies bin/Lib.dll")]
pub struct Args {
    /// The collection to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// `off` optimises every method once, so that runs repeat; `on` gives tiers, OSR and dynamic
    /// PGO
    #[arg(long, value_enum, default_value = "off")]
    tiering: Switch,
    /// Ignore precompiled code, so that the framework is compiled too
    #[arg(long)]
    no_r2r: bool,
    /// A further JIT that compiles each method too, so that its questions are recorded
    #[arg(long, value_name = "JIT")]
    also: Vec<JitSpec>,
    /// Drop the default shadows: jit-core and the spare questions
    #[arg(long)]
    only_live: bool,
    /// Also sample where the time goes, for `spmi inspect`. Without --also, there are no shadows
    #[arg(long, conflicts_with_all = ["assemblies", "recover"])]
    sample: bool,
    /// Run the program on this JIT
    #[arg(long, value_name = "JIT", default_value = "live")]
    jit: JitSpec,
    /// Only processes whose command line has this substring or matches this glob
    #[arg(long = "process", value_name = "PATTERN")]
    processes: Vec<String>,
    /// Stop the command after this long, save, and exit 0
    #[arg(long, value_name = "SECONDS", value_parser = flags::seconds)]
    duration: Option<Duration>,
    /// Add to an existing collection, dropping duplicates
    #[arg(long, conflicts_with = "force")]
    append: bool,
    /// Replace an existing collection
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    json: JsonArg,
    /// Compile every method of these libraries, or of all in a folder, without running them
    #[arg(long, value_name = "DLL", num_args = 1.., group = "source")]
    assemblies: Vec<PathBuf>,
    /// Save a recording that was cut short [default: FILE-spool]
    #[arg(long, value_name = "SPOOL", group = "source")]
    recover: Option<Option<PathBuf>>,
    /// The command, after `--`
    #[arg(last = true, group = "source")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<Status> {
    let existing = match (args.append, args.force) {
        (true, _) => Existing::Append,
        (_, true) => Existing::Replace,
        _ => Existing::Refuse,
    };
    let source = if args.assemblies.is_empty() {
        Source::Command(args.command)
    } else {
        Source::Assemblies(args.assemblies)
    };
    let only_live = args.only_live || args.sample && args.also.is_empty();
    let recorded = match args.recover {
        Some(spools) => recover(&args.output, existing, spools)?,
        None => collect(Request {
            output: args.output,
            existing,
            source,
            jit: args.jit,
            also: args.also,
            only_live,
            processes: args.processes,
            tiering: args.tiering.into(),
            sample: args.sample,
            stdout_to_stderr: false,
            no_r2r: args.no_r2r,
            duration: args.duration,
        })?,
    };
    recording::describe(&recorded);
    args.json.write(&json(&recorded))?;

    let collected = &recorded.collected;
    let is_trouble = recorded.files.is_empty() || !collected.mistakes.is_empty();
    Ok(Status::of_workload(collected.status)
        .max(Status::Trouble.when(is_trouble))
        .max(Status::Found.when(collected.is_cut_short)))
}

fn json(recorded: &Recorded) -> Value {
    let files = &recorded.files;
    let interface = |file: &RecordedFile| file.version.guid().to_string();
    let describe = |file: &RecordedFile| {
        json!({
            "path": file.path.to_string_lossy(),
            "interface": interface(file),
            "contexts": file.contexts,
            "processes": file.processes,
            "added": file.added,
            "duplicates": file.duplicates,
        })
    };
    json!({
        "contexts": files.iter().map(|file| file.contexts).sum::<usize>(),
        "damaged": recorded.collected.damaged,
        "processes": files.iter().map(|file| file.processes).sum::<usize>(),
        "interface": files.first().map(interface).unwrap_or_default(),
        "files": files.iter().map(describe).collect::<Vec<_>>(),
    })
}
