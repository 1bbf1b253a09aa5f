//! One JIT with its options, and what that comes to for the contexts of a given process.

use crate::Stress;
use crate::protocol::Setup;
use anyhow::{Context, Result, ensure};
use jit_ee::Target;
use jit_host::{JitIdentity, JitName, JitSpec, OptionsRead};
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
        let (live, mut checked) = (
            &process.jits[0],
            self.checked.lock().expect("no panic while locked"),
        );
        if let Some(library) = checked
            .iter()
            .find(|library| library.content == live.content)
        {
            return Ok(library.clone());
        }
        let advice = "name a JIT by its path instead of `live`";
        let library = JitIdentity::of(Path::new(&live.path))
            .with_context(|| format!("the live JIT is gone; {advice}"))?;
        ensure!(
            library.content == live.content,
            "{} has changed since it was recorded; {advice}",
            live.path
        );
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
