//! Starting the JITs that the plan asks for.

use crate::inclusion::{CommandLine, plan_for};
use crate::loader::Loader;
use crate::original::Original;
use crate::record::{Recorder, Shadow};
use crate::run::Runner;
use crate::{origin, survey};
use anyhow::Result;
use jit_ee::{JitHost, Target, Version};
use jit_host::{Host, Jit, Options, OptionsRead, supported_versions};
use spmi_store::interfaces::Interfaces;
use spmi_store::plan::{Job, Plan, PlannedJit};
use spmi_store::spool::{Event, SpoolWriter};
use spmi_store::{Process, RecordedJit};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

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

/// Whether the JIT to run on is not the runtime's own instance. Options that are meant for some
/// methods only need a copy of it.
fn needs_second_jit(plan: &Plan, source: &Original) -> bool {
    let is_for_some = matches!(&plan.job, Job::Run(choice) if choice.leaves_some_out());
    let needs_copy = is_for_some || !source.takes_options();
    plan.live.library.is_some() || needs_copy && !plan.live.options.is_empty()
}

/// Tells spmi of a single-file app whose JIT was not found.
pub(crate) fn leave_single_file_alone(version: &str) {
    let command = CommandLine::current();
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
    let command = CommandLine::current();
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
        target: Target::HOST,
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
