//! From the name of a JIT to one that can be replayed on, or loaded into a program.

use super::{learn, libraries, selection};
use anyhow::{Context, Result, ensure};
use jit_ee::{Target, Version};
use jit_host::{JitIdentity, JitName, JitSpec, Options, OptionsRead};
use spmi_replayer::{Settings, Side, Stress};
use spmi_store::plan::{PlannedJit, PlannedLibrary};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

/// The two JITs of a comparison.
pub struct Pair {
    pub base: JitSpec,
    pub diff: JitSpec,
    /// For the diff side.
    pub stress: Stress,
}

impl Pair {
    pub fn sides(&self) -> Result<[Side; 2]> {
        Ok([side(&self.base)?, side(&self.diff)?.under(self.stress)])
    }
}

/// How the worker processes of a replay are run.
#[derive(Clone, Copy, Debug)]
pub struct Workers {
    /// `None` is one for each core.
    pub count: Option<NonZeroUsize>,
    /// For one context.
    pub timeout: Duration,
    pub use_cache: bool,
}

impl Default for Workers {
    fn default() -> Self {
        Workers {
            count: None,
            timeout: Duration::from_secs(60),
            use_cache: true,
        }
    }
}

impl Workers {
    pub fn settings(&self, targets: &[Target]) -> Settings {
        Settings {
            jobs: self.count.map_or_else(selection::cores, NonZeroUsize::get),
            timeout: self.timeout,
            targets: Target::ALL
                .into_iter()
                .filter(|target| targets.contains(target))
                .collect(),
            cache: libraries::result_cache().ok().filter(|_| self.use_cache),
            counter: None,
        }
    }
}

/// A JIT to replay on.
pub fn side(spec: &JitSpec) -> Result<Side> {
    Side::new(spec.clone(), libraries::core, libraries::hosted)
}

/// Loads a JIT in a worker, to see that it starts and that its interface is known.
pub fn try_out(path: &Path, options: Options) -> Result<(Version, OptionsRead)> {
    let (guid, read) = spmi_replayer::probe(path, options)?;
    Ok((learn::version_of(path, guid)?, read))
}

/// A JIT to load into a program. A library is tried out first, so that a mistake costs no run of
/// the program.
pub fn planned(spec: &JitSpec, target: Target) -> Result<PlannedJit> {
    let library = match &spec.name {
        JitName::Live => None,
        JitName::Core => Some(planned_library(&libraries::core()?, &spec.options)?),
        JitName::Path(path) => Some(planned_library(path, &spec.options)?),
    };
    Ok(PlannedJit {
        library,
        options: spec.options.clone(),
        target,
        optional: false,
    })
}

fn planned_library(path: &Path, options: &Options) -> Result<PlannedLibrary> {
    let identity = JitIdentity::of(path)?;
    ensure!(
        identity.app_runtime.is_none(),
        "{} is a single-file app, whose JIT can replay but cannot be loaded into another program; use `live`",
        path.display()
    );
    let (_, read) = try_out(&identity.path, options.clone())?;
    read.check(options.keys())?;
    let path = identity
        .path
        .to_str()
        .with_context(|| format!("the path {} is not UTF-8", identity.path.display()))?;
    Ok(PlannedLibrary {
        path: path.to_owned(),
        content: identity.content,
        is_core: identity.is_core,
    })
}
