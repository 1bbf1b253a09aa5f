//! Starting the JITs that the plan asks for.

use crate::origin;
use crate::record::{Recorder, Shadow};
use crate::run::Runner;
use anyhow::{Result, bail};
use jit_ee::{JitHost, Version};
use jit_host::{Host, Jit, JitIdentity, Options, OptionsRead, Pattern, supported_versions};
use jit_platform::process as platform;
use spmi_store::plan::{Job, PLAN_FILE, Plan, PlannedJit, SPOOL_VARIABLE};
use spmi_store::spool::{Event, SpoolWriter};
use spmi_store::{Process, RecordedJit, encoding};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

/// The verbs with which the SDK only builds and launches a program.
const LAUNCHING_VERBS: [&str; 3] = ["run", "test", "watch"];
/// The SDK's own tools, which those verbs start on the way.
const SDK_TOOLS: [&str; 9] = [
    "MSBuild",
    "csc",
    "vbc",
    "fsc",
    "VBCSCompiler",
    "vstest.console",
    "datacollector",
    "dotnet-watch",
    "rzc",
];

pub(crate) struct Shim {
    /// The JIT that the runtime meant to load.
    pub original: Jit,
    pub work: Option<(Version, Work)>,
}

pub(crate) enum Work {
    Record(Box<Recorder>),
    Run(Box<Runner>),
}

impl Work {
    pub(crate) fn spool(&self) -> &SpoolWriter {
        match self {
            Work::Record(recorder) => &recorder.spool,
            Work::Run(runner) => &runner.spool,
        }
    }
}

struct CommandLine(Vec<String>);

impl CommandLine {
    fn of(process: platform::Process) -> CommandLine {
        CommandLine(process.command_line())
    }

    /// `csc.dll` for `dotnet exec /sdk/csc.dll a.cs`, `dotnet build` for that, and otherwise the
    /// executable.
    fn name(&self) -> String {
        let file_name = |path: &String| path.rsplit('/').next().unwrap_or_default().to_owned();
        let program = self.0.first().map(file_name).unwrap_or_default();
        match self.0.get(1).filter(|_| program == "dotnet") {
            Some(first) if first == "exec" || first.starts_with('-') || first.contains('.') => self
                .0
                .iter()
                .find(|argument| argument.ends_with(".dll"))
                .map_or(program, file_name),
            Some(verb) => format!("dotnet {verb}"),
            None => program,
        }
    }

    fn is_launcher(&self) -> bool {
        self.name()
            .strip_prefix("dotnet ")
            .is_some_and(|verb| LAUNCHING_VERBS.contains(&verb))
    }
}

/// Whether this is a launcher, or one of the SDK's tools working for one.
fn merely_launches(command: &CommandLine) -> bool {
    let mut ancestors = std::iter::successors(Some(platform::Process::current()), |process| {
        process.parent()
    });
    command.is_launcher()
        || SDK_TOOLS.contains(&command.name().trim_end_matches(".dll"))
            && ancestors.any(|process| CommandLine::of(process).is_launcher())
}

/// The plan and the spool folder, if there is a plan and it includes this process.
fn plan_for(command: &CommandLine) -> Option<(Plan, PathBuf)> {
    let folder = PathBuf::from(std::env::var_os(SPOOL_VARIABLE)?);
    let plan: Plan = encoding::decode(&std::fs::read(folder.join(PLAN_FILE)).ok()?).ok()?;
    let matches = |pattern: &String| {
        let pattern = Pattern(pattern.clone());
        pattern.matches(&command.name()) || pattern.matches(&command.0.join(" "))
    };
    let is_included = if plan.processes.is_empty() {
        !merely_launches(command)
    } else {
        plan.processes.iter().any(matches)
    };
    is_included.then_some((plan, folder))
}

/// Whether the JIT to run on is not the runtime's own instance. Options that are meant for some
/// methods only need a copy of it.
fn needs_second_jit(plan: &Plan) -> bool {
    let is_for_some = matches!(&plan.job, Job::Run(choice) if choice.leaves_some_out());
    plan.live.library.is_some() || is_for_some && !plan.live.options.is_empty()
}

/// # Safety
/// `runtime_host` is the runtime's, and `path` is the JIT that it asked for.
pub(crate) unsafe fn start(path: &Path, runtime_host: *const JitHost) -> Result<Shim> {
    let command = CommandLine::of(platform::Process::current());
    let uid = RandomState::new().hash_one(std::process::id());
    let planned = plan_for(&command)
        .and_then(|(plan, folder)| Some((plan, SpoolWriter::create(&folder, uid).ok()?)));
    let live = planned
        .as_ref()
        .filter(|(plan, _)| !needs_second_jit(plan))
        .map(|(plan, _)| &plan.live);
    // SAFETY: the runtime's host lasts as long as the process.
    let host = unsafe {
        Host::within(
            runtime_host,
            live.map(|live| live.options.clone()).unwrap_or_default(),
            true,
        )
    };
    // SAFETY: the runtime was about to do the same.
    let original = unsafe { Jit::load(path, host) }?;
    let Some((plan, spool)) = planned else {
        return Ok(Shim {
            original,
            work: None,
        });
    };

    let name = command.name();
    let warn = |message: String| spool.append(&Event::Warning(message));
    let complain = |message: String| spool.append(&Event::Mistake(message));
    let Some(version) = Version::from_guid(original.guid) else {
        let guid = original.guid;
        let supported = supported_versions();
        warn(format!(
            "{name} was left alone: its runtime has interface {guid}, and spmi supports {supported}"
        ));
        return Ok(Shim {
            original,
            work: None,
        });
    };
    let mut loader = Loader {
        original_path: path,
        runtime_host,
        version,
        hosts: vec![host],
        loaded: Vec::new(),
    };
    let replacement = match needs_second_jit(&plan)
        .then(|| loader.load(&plan.live, true))
        .transpose()
    {
        Ok(replacement) => replacement,
        Err(error) => {
            warn(format!("{name} was left alone: {error:#}"));
            return Ok(Shim {
                original,
                work: None,
            });
        }
    };
    let own_options = if replacement.is_none() {
        plan.live.options.clone()
    } else {
        Options::new()
    };
    let own = PlannedJit {
        options: own_options,
        ..PlannedJit::default()
    };

    let work = match plan.job {
        Job::Run(choice) => {
            loader.check_options(&complain);
            Work::Run(Box::new(Runner::new(replacement, original, choice, spool)))
        }
        Job::Collect(recording) => {
            let identity = JitIdentity::of(path)?;
            let describe = |planned: &PlannedJit| {
                let (path, content, is_core) = match &planned.library {
                    Some(library) => (library.path.clone(), library.content, library.is_core),
                    None => (
                        identity.path.to_string_lossy().into_owned(),
                        identity.content,
                        identity.is_core,
                    ),
                };
                RecordedJit {
                    path,
                    content,
                    is_core,
                    options: OptionsRead::that_shape_code(&planned.options),
                    target: planned.target,
                }
            };
            let mut jits: Vec<_> = replacement
                .map(|jit| (jit, &plan.live))
                .into_iter()
                .chain([(original, &own)])
                .collect();
            let live_count = jits.len();
            for planned in &recording.shadows {
                match loader.load(&as_shadow(planned), false) {
                    Ok(jit) => jits.push((jit, planned)),
                    Err(_) if planned.optional => {}
                    Err(error) => complain(format!("{name} has one shadow less: {error:#}")),
                }
            }
            loader.check_options(&complain);
            let inherited = loader
                .hosts
                .iter()
                .flat_map(|host| host.read().inherited.clone())
                .collect();
            let options = OptionsRead::that_shape_code(&inherited);
            let described = jits.iter().map(|jit| describe(jit.1));
            spool.append(&Event::Process(Process {
                uid,
                name,
                version,
                options,
                jits: described.collect(),
                origin: origin::of_this_process(path),
            }));
            let jits = jits
                .into_iter()
                .map(|(jit, planned)| Shadow::new(jit, planned))
                .collect();
            Work::Record(Box::new(Recorder::new(jits, live_count, recording, spool)))
        }
    };
    Ok(Shim {
        original,
        work: Some((version, work)),
    })
}

/// A default shadow is a jit-core of this very build, which can stop once it has asked its questions.
fn as_shadow(planned: &PlannedJit) -> PlannedJit {
    let mut shadow = planned.clone();
    if planned.optional {
        shadow.options.insert("JitQuestionsOnly".into(), "1".into());
    }
    shadow
}

struct Loader<'a> {
    original_path: &'a Path,
    runtime_host: *const JitHost,
    version: Version,
    hosts: Vec<&'static Host>,
    loaded: Vec<(PlannedJit, Jit)>,
}

impl Loader<'_> {
    fn load(&mut self, planned: &PlannedJit, is_live: bool) -> Result<Jit> {
        // One instance serves every target.
        let same_library = |loaded: &&(PlannedJit, Jit)| loaded.0.library == planned.library;
        if let Some((_, jit)) = self
            .loaded
            .iter()
            .filter(same_library)
            .find(|loaded| loaded.0.options == planned.options)
        {
            return Ok(*jit);
        }
        let path = planned
            .library
            .as_ref()
            .map_or(self.original_path, |library| Path::new(&library.path));
        let is_core = planned
            .library
            .as_ref()
            .is_some_and(|library| library.is_core);
        if is_core && self.version != Version::Net10 {
            bail!("jit-core needs .NET 10, and this is {}", self.version);
        }
        // A library is loaded by its own path where possible, so that debuggers and backtraces find
        // its symbols.
        let is_loaded = !is_core || self.loaded.iter().any(|loaded| same_library(&loaded));
        // SAFETY: the host is the runtime's, and the user named this library as a JIT.
        let (host, jit) = unsafe {
            let host = Host::within(self.runtime_host, planned.options.clone(), is_live);
            (
                host,
                if is_loaded {
                    Jit::load_copy(path, host)
                } else {
                    Jit::load(path, host)
                }?,
            )
        };
        if jit.guid != self.version.guid() {
            let theirs = jit.guid;
            let ours = self.version.guid();
            let path = path.display();
            let version = self.version;
            let supported = supported_versions();
            bail!(
                "{path} has interface {theirs}, and this process runs on {version} ({ours}); spmi supports {supported}"
            );
        }
        self.hosts.push(host);
        self.loaded.push((planned.clone(), jit));
        Ok(jit)
    }

    /// `spmi` cannot try out the options of `live` in advance, since only the process knows which
    /// library that is.
    fn check_options(&self, complain: &dyn Fn(String)) {
        self.hosts
            .iter()
            .filter_map(|host| host.check_given().err())
            .for_each(|error| complain(format!("{error:#}")));
    }
}
