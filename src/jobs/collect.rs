//! Recording the compiles of a command, or of libraries that are not run.

use super::progress::{Recorded, RecordedFile};
use super::{jits, libraries, runtimes};
use anyhow::Result;
use jit_ee::Target;
use jit_host::{JitName, JitSpec};
use spmi_collector::{Collected, Existing, Launch, Tiering, assemblies};
use spmi_store::Collection;
use spmi_store::plan::{Job, Plan, PlannedJit, Recording};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct Request {
    pub output: PathBuf,
    pub existing: Existing,
    pub source: Source,
    /// The JIT whose code runs.
    pub jit: JitSpec,
    /// Further JITs whose questions are recorded.
    pub also: Vec<JitSpec>,
    /// Whether to leave out the default shadows.
    pub only_live: bool,
    /// Whether to sample where the time goes.
    pub sample: bool,
    /// Patterns over command lines.
    pub processes: Vec<String>,
    pub tiering: Tiering,
    pub no_r2r: bool,
    pub duration: Option<Duration>,
    /// For a caller that has a result of its own to print.
    pub stdout_to_stderr: bool,
}

pub enum Source {
    Command(Vec<OsString>),
    /// Libraries, or folders of them.
    Assemblies(Vec<PathBuf>),
}

pub fn collect(request: Request) -> Result<Recorded> {
    let mut plan = plan(&request.jit, &request.also, request.only_live)?;
    plan.processes = request.processes;
    if let Job::Collect(recording) = &mut plan.job {
        recording.sample = request.sample;
    }
    let is_of_assemblies = matches!(request.source, Source::Assemblies(_));
    // Holds the driver of `Source::Assemblies` until the recording ends.
    let scratch;
    let command = match request.source {
        Source::Command(command) => command,
        Source::Assemblies(paths) => {
            scratch = tempfile::tempdir()?;
            let driver = assemblies::driver(&paths, scratch.path())?;
            if let Job::Collect(recording) = &mut plan.job {
                recording.skip_assemblies = driver.own_assemblies;
            }
            driver.command
        }
    };
    let launch = Launch {
        tiering: Some(request.tiering),
        no_r2r: request.no_r2r || is_of_assemblies,
        duration: request.duration,
        stdout_to_stderr: request.stdout_to_stderr,
        ..runtimes::launch(command)?
    };
    record(&request.output, request.existing, plan, &launch)
}

/// Saves a recording that was cut short. Its spools lie beside the output, unless they are named.
pub fn recover(output: &Path, existing: Existing, spools: Option<PathBuf>) -> Result<Recorded> {
    let spools = spools.unwrap_or_else(|| spmi_collector::spool_folder(output));
    with_files(spmi_collector::recover(output, existing, &spools)?)
}

pub fn record(output: &Path, existing: Existing, plan: Plan, launch: &Launch) -> Result<Recorded> {
    with_files(spmi_collector::collect(output, existing, plan, launch)?)
}

fn with_files(collected: Collected) -> Result<Recorded> {
    let mut files = Vec::new();
    for saved in &collected.saved {
        let collection = Collection::open(&saved.path)?;
        files.push(RecordedFile {
            path: saved.path.clone(),
            version: collection.version,
            bytes: collection.file_bytes,
            contexts: collection.context_count(),
            processes: collection.process_count(),
            added: saved.added,
            duplicates: saved.duplicates,
        });
    }
    Ok(Recorded { collected, files })
}

/// What to record: `live` runs the program, and each of `also` shadows it. On x64, a build of
/// jit-core shadows for both targets.
pub fn plan(live: &JitSpec, also: &[JitSpec], only_live: bool) -> Result<Plan> {
    let live = jits::planned(live, Target::HOST)?;
    let default_shadow = (!only_live && libraries::has_core()).then(|| JitSpec {
        name: JitName::Core,
        options: Default::default(),
    });
    let mut shadows: Vec<PlannedJit> = Vec::new();
    for (index, spec) in also.iter().chain(&default_shadow).enumerate() {
        let jit = jits::planned(spec, Target::HOST)?;
        let is_core = jit.library.as_ref().is_some_and(|library| library.is_core);
        let targets: &[Target] = if is_core && Target::HOST == Target::X64 {
            &Target::ALL
        } else {
            &[Target::HOST]
        };
        for &target in targets {
            let mut shadow = jit.clone();
            shadow.target = target;
            if shadow != live && !shadows.contains(&shadow) {
                shadow.optional = index == also.len();
                shadows.push(shadow);
            }
        }
    }
    // What a given JIT asks beyond the default shadows then stands apart in each record.
    shadows.sort_by_key(|shadow| !shadow.optional);
    let recording = Recording {
        shadows,
        survey: !only_live,
        ..Recording::default()
    };
    Ok(Plan {
        live,
        processes: Vec::new(),
        job: Job::Collect(recording),
    })
}
