use crate::output::{self, JsonArg, Status};
use crate::{args, libraries};
use anyhow::Result;
use clap::ValueEnum;
use jit_ee::Target;
use jit_host::{JitName, JitSpec};
use serde_json::json;
use spmi_collector::{Collected, Existing, Launch, Tiering, assemblies};
use spmi_diffs::text::{counted, thousands};
use spmi_store::Collection;
use spmi_store::plan::{Job, Plan, PlannedJit, Recording};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Record the compiles of the .NET processes that a command starts
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), after_help = "Examples:
  spmi collect -o app.spmi -- dotnet app.dll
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
    /// Run the program on this JIT
    #[arg(long, value_name = "JIT", default_value = "live")]
    jit: JitSpec,
    /// Only processes whose command line has this substring or matches this glob
    #[arg(long = "process", value_name = "PATTERN")]
    processes: Vec<String>,
    /// Stop the command after this long, save, and exit 0
    #[arg(long, value_name = "SECONDS", value_parser = args::seconds)]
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Switch {
    Off,
    On,
}

/// What to record: `live` runs the program, and each of `also` shadows it. A build of jit-core
/// shadows for both targets.
pub fn plan(live: &JitSpec, also: &[JitSpec], only_live: bool) -> Result<Plan> {
    let core = (!only_live).then(|| JitSpec {
        name: JitName::Core,
        options: Default::default(),
    });
    let (live, mut shadows) = (args::planned(live, Target::HOST)?, Vec::<PlannedJit>::new());
    for (index, spec) in also.iter().chain(&core).enumerate() {
        let jit = args::planned(spec, Target::HOST)?;
        let is_core = jit.library.as_ref().is_some_and(|library| library.is_core);
        for target in Target::ALL
            .into_iter()
            .filter(|&target| is_core || target == Target::HOST)
        {
            let shadow = PlannedJit {
                target,
                ..jit.clone()
            };
            if shadow != live && !shadows.contains(&shadow) {
                shadows.push(PlannedJit {
                    optional: index == also.len(),
                    ..shadow
                });
            }
        }
    }
    let recording = Recording {
        shadows,
        spare_questions: !only_live,
        ..Recording::default()
    };
    Ok(Plan {
        live,
        processes: Vec::new(),
        job: Job::Collect(recording),
    })
}

pub fn run(args: Args) -> Result<Status> {
    let existing = match (args.append, args.force) {
        (true, _) => Existing::Append,
        (_, true) => Existing::Replace,
        _ => Existing::Refuse,
    };
    if let Some(spools) = args.recover {
        let spools = spools.unwrap_or_else(|| spmi_collector::spool_folder(&args.output));
        return report(
            &spmi_collector::recover(&args.output, existing, &spools)?,
            &args.json,
        );
    }
    let mut plan = Plan {
        processes: args.processes,
        ..plan(&args.jit, &args.also, args.only_live)?
    };
    let scratch = (!args.assemblies.is_empty())
        .then(tempfile::tempdir)
        .transpose()?;
    let mut command = args.command;
    if let (Some(scratch), Job::Collect(recording)) = (&scratch, &mut plan.job) {
        let driver = assemblies::driver(&args.assemblies, scratch.path())?;
        (command, recording.skip_assemblies) = (driver.command, driver.own_assemblies);
    }
    let launch = Launch {
        command,
        folder: None,
        shim: libraries::shim()?,
        tiering: Some(if args.tiering == Switch::On {
            Tiering::On
        } else {
            Tiering::Off
        }),
        no_r2r: args.no_r2r || scratch.is_some(),
        duration: args.duration,
        stdout_to_stderr: false,
    };
    report(
        &spmi_collector::collect(&args.output, existing, plan, &launch)?,
        &args.json,
    )
}

/// Says what was recorded, on the standard error.
pub fn report(collected: &Collected, json: &JsonArg) -> Result<Status> {
    let (status, is_empty) = (
        Status::of_workload(collected.status),
        collected.saved.is_empty(),
    );
    for (index, warning) in collected.warnings.iter().enumerate() {
        output::note(
            if is_empty && index + 1 == collected.warnings.len() {
                "error"
            } else {
                "warning"
            },
            warning,
        );
    }
    collected
        .mistakes
        .iter()
        .for_each(|mistake| output::note("error", mistake));
    if collected.damaged > 0 {
        output::warn(format!(
            "lost {} that a process was writing when it stopped",
            counted(collected.damaged as usize, "context")
        ));
    }
    let mut files = Vec::new();
    for saved in &collected.saved {
        let collection = Collection::open(&saved.path)?;
        let (contexts, processes) = (collection.context_count(), collection.process_count());
        let mut line = format!(
            "recorded {} of {}",
            counted(saved.added, "context"),
            collection.version
        );
        line += &format!(
            " in {} ({} KB",
            saved.path.display(),
            thousands(collection.file_bytes.div_ceil(1000))
        );
        if contexts != saved.added {
            line += &format!(", {} in all", counted(contexts, "context"));
        }
        if saved.duplicates > 0 {
            line += &format!("; dropped {}", counted(saved.duplicates, "duplicate"));
        }
        output::note("spmi", line + ")");
        let (path, interface) = (
            saved.path.to_string_lossy(),
            collection.version.guid().to_string(),
        );
        files.push(json!({
            "path": path, "interface": interface, "contexts": contexts, "processes": processes, "added": saved.added,
            "duplicates": saved.duplicates,
        }));
    }
    let sum = |field: &str| {
        files
            .iter()
            .filter_map(|file| file[field].as_u64())
            .sum::<u64>()
    };
    json.write(&json!({
        "contexts": sum("contexts"), "damaged": collected.damaged, "processes": sum("processes"),
        "interface": files.first().map_or(json!(""), |file| file["interface"].clone()), "files": files,
    }))?;
    Ok(status
        .max(Status::Trouble.when(is_empty || !collected.mistakes.is_empty()))
        .max(Status::Found.when(collected.is_cut_short)))
}
