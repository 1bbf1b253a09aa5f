//! One JIT with its options, and what that comes to for the contexts of a given process.

use crate::Stress;
use crate::protocol::Setup;
use anyhow::{Result, bail, ensure};
use jit_ee::{Os, Target};
use jit_host::{
    JitIdentity, JitName, JitSpec, OptionsRead, jit_of_runtime, known_jits, runtime_version,
};
use spmi_store::{Process, RecordedJit};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// jit-core's option for a collection from another kind of machine than this one.
const RECORDED_ON_OPTION: &str = "JitRuntimeMachine";

pub struct Side {
    /// As the user gave it, with every option that applies to this side.
    pub spec: JitSpec,
    /// `None` for `live`, which may be another library for each process.
    pub library: Option<JitIdentity>,
    pub stress: Stress,
    /// What makes a worker of the library, if that is a single-file app.
    hosted: Option<PathBuf>,
    /// The live libraries that have been found.
    checked: Mutex<Vec<JitIdentity>>,
}

/// A side, for one process and target.
pub(crate) struct Resolved {
    pub setup: Setup,
    pub content: [u8; 16],
    pub is_core: bool,
    /// The recorded JIT whose no-inline marks apply, and whether it was this very JIT.
    pub marks_of: Option<u8>,
    pub was_recorded: bool,
}

impl Resolved {
    /// The recorded JIT whose marks apply, if it is not this one.
    pub(crate) fn foreign_marks(&self) -> Option<u8> {
        self.marks_of.filter(|_| !self.was_recorded)
    }
}

impl Side {
    /// `core` finds jit-core, and `hosted` the library that makes a worker of a single-file app. Each
    /// is called only if that is what `spec` names.
    pub fn new(
        spec: JitSpec,
        core: impl FnOnce() -> Result<PathBuf>,
        hosted: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Side> {
        let library = match &spec.name {
            JitName::Core => Some(JitIdentity::of(&core()?)?),
            JitName::Path(path) => Some(JitIdentity::of(path)?),
            JitName::Live => None,
        };
        let is_app = library.as_ref().is_some_and(|it| it.app_runtime.is_some());
        Ok(Side {
            spec,
            library,
            hosted: is_app.then(hosted).transpose()?,
            stress: Stress::default(),
            checked: Mutex::default(),
        })
    }

    /// The same JIT, given disturbed profiles.
    pub fn under(self, stress: Stress) -> Side {
        Side { stress, ..self }
    }

    /// Whether an option makes the JIT print or log something, for which it has to be run.
    pub(crate) fn prints(&self) -> bool {
        OptionsRead::that_shape_code(&self.spec.options).len() < self.spec.options.len()
    }

    /// The library that replays a process's contexts.
    pub fn library_for(&self, process: &Process) -> Result<JitIdentity> {
        let is_core = self
            .library
            .as_ref()
            .map_or(process.jits[0].is_core, |it| it.is_core);
        check_platform(process, is_core)?;
        if let Some(library) = &self.library {
            return Ok(library.clone());
        }
        let mut checked = self.checked.lock().expect("no panic while locked");
        if let Some(library) = checked
            .iter()
            .find(|library| is_same(&process.jits[0], library, process))
        {
            return Ok(library.clone());
        }
        let library = find_live(process)?;
        checked.push(library.clone());
        Ok(library)
    }

    pub(crate) fn resolve(&self, process: &Process, target: Target) -> Result<Resolved> {
        let library = self.library_for(process)?;
        let recorded_on = process.origin.architecture;
        ensure!(
            target == recorded_on || recorded_on == Target::X64,
            "an {recorded_on} runtime does not say how {target} passes structs, so its collections give only {recorded_on} code"
        );
        let mut own = if self.library.is_none() {
            process.jits[0].options.clone()
        } else {
            Default::default()
        };
        own.extend(self.spec.options.clone());
        let shaping = OptionsRead::that_shape_code(&own);
        let likeness = |jit: &RecordedJit| {
            (
                jit.options == shaping,
                is_same(jit, &library, process),
                jit.target == target,
            )
        };
        // RyuJIT's marks mean nothing to jit-core. Of equally similar JITs the first, the live one,
        // wins.
        let family = (0..=u8::MAX)
            .zip(&process.jits)
            .filter(|(_, jit)| jit.is_core == library.is_core);
        let nearest = family.min_by_key(|(_, jit)| std::cmp::Reverse(likeness(jit)));
        if library.is_core && recorded_on != Target::HOST {
            own.insert(
                RECORDED_ON_OPTION.into(),
                format!("{:x}", recorded_on.machine()),
            );
        }
        Ok(Resolved {
            content: library.content,
            is_core: library.is_core,
            marks_of: nearest.map(|(index, _)| index),
            was_recorded: nearest.is_some_and(|(_, jit)| likeness(jit) == (true, true, true)),
            setup: Setup {
                header_only: false,
                library: library.path,
                options: process.options.clone().into_iter().chain(own).collect(),
                counter: None,
                hosted: self.hosted.clone(),
            },
        })
    }
}

/// A JIT follows the conventions of the system that it was built for, and RyuJIT makes code for one
/// kind of machine.
fn check_platform(process: &Process, is_core: bool) -> Result<()> {
    let origin = &process.origin;
    let is_same_os = origin.system() == Os::host();
    if is_same_os && (is_core || origin.architecture == Target::HOST) {
        return Ok(());
    }
    let there = origin.platform();
    let here = Os::host().runtime_identifier(Target::HOST);
    let on_core = if is_same_os {
        " Of JITs, only `core` can replay it here."
    } else {
        ""
    };
    bail!(
        "it was recorded on {there}, and this is {here}; replay it with spmi on {there}.{on_core} \
         `list`, `show`, `inspect` and `compare` work anywhere"
    )
}

/// The RyuJIT in a single-file app is built from the same source as the library of its version.
fn is_same(jit: &RecordedJit, library: &JitIdentity, process: &Process) -> bool {
    if !jit.is_linked_in() {
        return jit.content == library.content;
    }
    let version = library
        .app_runtime
        .clone()
        .or_else(|| runtime_version(&library.path));
    version.is_some_and(|version| version == process.origin.runtime)
}

/// `live` for a single-file app. The app itself is never run unless the user names it.
fn find_twin(process: &Process) -> Result<JitIdentity> {
    let version = &process.origin.runtime;
    let app = &process.jits[0].path;
    match jit_of_runtime(version) {
        Some(path) => JitIdentity::of(&path),
        None => bail!(
            "{} is a single-file app, for which `live` is the RyuJIT of .NET {version}; install that runtime \
             and put its `dotnet` on PATH or in DOTNET_ROOT, or name the app itself, {app}, instead of `live`",
            process.name
        ),
    }
}

/// The library that a process ran on: where it was then, or in any .NET installation here.
fn find_live(process: &Process) -> Result<JitIdentity> {
    let live = &process.jits[0];
    if live.is_linked_in() {
        return find_twin(process);
    }
    let recorded = Path::new(&live.path);
    let candidates = std::iter::once(recorded.to_owned()).chain(known_jits());
    let mut libraries = candidates.filter_map(|path| JitIdentity::of(&path).ok());
    if let Some(library) = libraries.find(|library| library.content == live.content) {
        return Ok(library);
    }
    let fate = if recorded.exists() {
        "has changed since it was recorded"
    } else {
        "is gone"
    };
    // Format 1 has the version only in the path. A JIT that was given to `collect` has none.
    let version = runtime_version(recorded).or_else(|| {
        Some(process.origin.runtime.clone())
            .filter(|version| !version.is_empty() && recorded.parent() == Some("".as_ref()))
    });
    let cure = match version.filter(|_| !live.is_core) {
        Some(version) => format!(
            "install the .NET runtime {version} and put its `dotnet` on PATH or in DOTNET_ROOT, or name"
        ),
        None => "name".to_owned(),
    };
    bail!(
        "the live JIT {} {fate}, and no .NET installation here has the same one; {cure} a JIT by its path instead of `live`",
        live.path
    )
}
