//! Starting the JITs that the plan asks for.

use crate::original::Original;
use crate::record::{Recorder, Shadow};
use crate::run::Runner;
use crate::{origin, survey};
use anyhow::{Result, bail};
use jit_ee::{JitHost, Version};
use jit_host::{Host, Jit, Options, OptionsRead, Pattern, supported_versions};
use jit_platform::process as platform;
use spmi_store::interfaces::Interfaces;
use spmi_store::plan::{Job, PLAN_FILE, Plan, PlannedJit, SPOOL_VARIABLE};
use spmi_store::spool::{Event, SpoolWriter};
use spmi_store::{Process, RecordedJit, encoding};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

/// The programs that run an assembly which their command line names.
const HOSTS: [&str; 2] = ["dotnet", "corerun"];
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
        let file_name = |path: &String| {
            let name = Path::new(path).file_name().unwrap_or_default();
            name.to_string_lossy().into_owned()
        };
        let program = self.0.first().map(file_name).unwrap_or_default();
        let is_host = HOSTS.contains(&program.to_ascii_lowercase().trim_end_matches(".exe"));
        match self.0.get(1).filter(|_| is_host) {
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
        || SDK_TOOLS.contains(
            &command
                .name()
                .trim_end_matches(".dll")
                .trim_end_matches(".exe"),
        ) && ancestors.any(|process| CommandLine::of(process).is_launcher())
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
fn needs_second_jit(plan: &Plan, source: &Original) -> bool {
    let is_for_some = matches!(&plan.job, Job::Run(choice) if choice.leaves_some_out());
    let needs_copy = is_for_some || !source.takes_options();
    plan.live.library.is_some() || needs_copy && !plan.live.options.is_empty()
}

/// Tells spmi of a single-file app whose JIT was not found.
pub(crate) fn leave_single_file_alone(version: &str) {
    let command = CommandLine::of(platform::Process::current());
    let spool = plan_for(&command).and_then(|(_, folder)| SpoolWriter::create(&folder, 0).ok());
    if let Some(spool) = spool {
        spool.append(&Event::Warning(format!(
            "{} was left alone: it is a single-file app of .NET {version}, and spmi found no JIT of {} in it",
            command.name(),
            supported_versions()
        )));
    }
}

/// # Safety
/// `runtime_host` is the runtime's, and `source` is the JIT that it wants.
pub(crate) unsafe fn start(source: Original, runtime_host: *const JitHost) -> Result<Shim> {
    let command = CommandLine::of(platform::Process::current());
    let uid = RandomState::new().hash_one(std::process::id());
    let planned = plan_for(&command)
        .and_then(|(plan, folder)| Some((plan, SpoolWriter::create(&folder, uid).ok()?)));
    let live = planned
        .as_ref()
        .filter(|(plan, _)| !needs_second_jit(plan, &source))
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
    let original = unsafe { source.start(host) }?;
    let Some((plan, spool)) = planned else {
        return Ok(Shim {
            original,
            work: None,
        });
    };

    let name = command.name();
    let warn = |message: String| spool.append(&Event::Warning(message));
    let complain = |message: String| spool.append(&Event::Mistake(message));
    let interfaces = Interfaces::named_by_environment();
    let Some(version) = interfaces.and_then(|it| it.find(original.guid)) else {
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
    // SAFETY: its interface has just been found.
    unsafe { original.set_target_os() };
    let mut loader = Loader {
        source: &source,
        runtime_host,
        version,
        hosts: vec![host],
        loaded: Vec::new(),
    };
    let replacement = match needs_second_jit(&plan, &source)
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
            let identity = source.identity()?;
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
                .chain(source.unseen_options())
                .collect();
            let options = OptionsRead::that_shape_code(&inherited);
            let described = jits.iter().map(|jit| describe(jit.1));
            spool.append(&Event::Process(Process {
                uid,
                name,
                version,
                options,
                jits: described.collect(),
                origin: origin::of_this_process(source.runtime_version()),
            }));
            let jits = jits
                .into_iter()
                .map(|(jit, planned)| Shadow::new(jit, planned))
                .collect();
            let obstacle = survey_obstacle(version, &identity.path);
            if let Some(obstacle) = obstacle.filter(|_| recording.survey) {
                warn(format!(
                    "{obstacle}, so only the questions of the JITs at hand are recorded; `asmdiffs --fill` adds a later JIT's"
                ));
            }
            let recorder = Recorder::new(jits, live_count, recording, obstacle.is_none(), spool);
            Work::Record(Box::new(recorder))
        }
    };
    Ok(Shim {
        original,
        work: Some((version, work)),
    })
}

/// Why spmi must not put questions of its own to this runtime. `jit` lies beside it.
fn survey_obstacle(version: Version, jit: &Path) -> Option<&'static str> {
    // As in `artifacts/tests/coreclr/linux.x64.Checked/Tests/Core_Root`.
    let is_checked = |folder: &Path| {
        let flavour = folder.extension().unwrap_or_default();
        let is_of_coreclr = folder.parent().is_some_and(|it| it.ends_with("coreclr"));
        is_of_coreclr && (flavour == "Checked" || flavour == "Debug")
    };
    if jit.ancestors().any(is_checked) {
        return Some("a Checked runtime may assert on a question that no JIT has asked");
    }
    (!survey::is_possible(version))
        .then_some("this interface lacks questions that the survey needs")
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
    source: &'a Original<'a>,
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
        let path = &match &planned.library {
            Some(library) => PathBuf::from(&library.path),
            None => self.source.library()?,
        };
        let is_core = planned
            .library
            .as_ref()
            .is_some_and(|library| library.is_core);
        if is_core && self.version.guid() != Version::Net10.guid() {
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
        // SAFETY: its interface is the one that was found for the process.
        unsafe { jit.set_target_os() };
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
