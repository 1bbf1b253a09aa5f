//! One JIT with its options, and what that comes to for the contexts of a given process.

use crate::Stress;
use crate::protocol::Setup;
use anyhow::{Result, bail};
use jit_ee::Target;
use jit_host::{JitIdentity, JitName, JitSpec, OptionsRead, installed_jits, runtime_version};
use spmi_store::{Process, RecordedJit};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub struct Side {
    /// As the user gave it, with every option that applies to this side.
    pub spec: JitSpec,
    /// `None` for `live`, which may be another library for each process.
    pub library: Option<JitIdentity>,
    pub stress: Stress,
    /// The live libraries that have been read.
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
    /// `core` finds jit-core, and is called only if that is what `spec` names.
    pub fn new(spec: JitSpec, core: impl FnOnce() -> Result<PathBuf>) -> Result<Side> {
        let library = match &spec.name {
            JitName::Core => Some(JitIdentity::of(&core()?)?),
            JitName::Path(path) => Some(JitIdentity::of(path)?),
            JitName::Live => None,
        };
        Ok(Side {
            spec,
            library,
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
        if let Some(library) = &self.library {
            return Ok(library.clone());
        }
        let live = &process.jits[0];
        let mut checked = self.checked.lock().expect("no panic while locked");
        if let Some(library) = checked
            .iter()
            .find(|library| library.content == live.content)
        {
            return Ok(library.clone());
        }
        let library = find_live(process)?;
        checked.push(library.clone());
        Ok(library)
    }

    pub(crate) fn resolve(&self, process: &Process, target: Target) -> Result<Resolved> {
        let library = self.library_for(process)?;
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
                jit.content == library.content,
                jit.target == target,
            )
        };
        // RyuJIT's marks mean nothing to jit-core. Of equally similar JITs the first, the live one,
        // wins.
        let family = (0..=u8::MAX)
            .zip(&process.jits)
            .filter(|(_, jit)| jit.is_core == library.is_core);
        let nearest = family.min_by_key(|(_, jit)| std::cmp::Reverse(likeness(jit)));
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
            },
        })
    }
}

/// The library that a process ran on: where it was then, or in any .NET installation here.
fn find_live(process: &Process) -> Result<JitIdentity> {
    let live = &process.jits[0];
    let recorded = Path::new(&live.path);
    let candidates = std::iter::once(recorded.to_owned()).chain(installed_jits());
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
