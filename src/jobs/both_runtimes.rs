//! Comparing two JITs on a command, with no collection to start from.
//!
//! JITs of one interface replay one recording. Otherwise no recording serves both, so each runs the
//! command on its own runtime, and the code that ran is compared by method.

use super::comparison::{self, Comparison};
use super::jits::{self, Pair};
use super::progress::{Event, Progress};
use super::runtimes::{self, Runtime};
use super::{collect, compare, files};
use anyhow::{Context, Result, ensure};
use jit_ee::Version;
use jit_host::{JitIdentity, JitName, JitSpec};
use spmi_collector::{Existing, Launch, Tiering};
use spmi_replayer::{Filter, Selected, Settings, Side};
use spmi_store::Collection;
use spmi_store::plan::Plan;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub struct Request {
    pub jits: Pair,
    pub command: Vec<OsString>,
    pub filter: Filter,
    pub settings: Settings,
    /// Where the folder `recorded` goes. With `None`, the recordings are not kept.
    pub parent: Option<PathBuf>,
}

/// `None` for `live`, which is whatever the command runs on.
fn version(side: &Side) -> Result<Option<Version>> {
    let of = |library: &JitIdentity| Ok(jits::try_out(&library.path, Default::default())?.0);
    side.library.as_ref().map(of).transpose()
}

/// Whether no one recording can serve both sides.
pub fn have_different_interfaces([base, diff]: &[Side; 2]) -> Result<bool> {
    let versions = version(base)?.zip(version(diff)?);
    Ok(versions.is_some_and(|(base, diff)| base.guid() != diff.guid()))
}

pub fn asmdiffs(request: &Request, progress: &dyn Progress) -> Result<Comparison> {
    let scratch = tempfile::tempdir()?;
    let folder = (request.parent.as_deref().unwrap_or(scratch.path())).join("recorded");
    files::make_folder(&folder)?;
    let sides = request.jits.sides()?;
    if have_different_interfaces(&sides)? {
        return by_method(request, &sides, &folder, progress);
    }
    let live = JitSpec {
        name: JitName::Live,
        options: Default::default(),
    };
    let plan = collect::plan(&live, &sides.each_ref().map(|it| it.spec.clone()), true)?;
    let wanted = version(&sides[0])?.or(version(&sides[1])?);
    let mut libraries = sides.iter().filter_map(|side| side.library.as_ref());
    let launch = match libraries.find_map(|library| Runtime::of(&library.path).ok()) {
        Some(runtime) if sides.iter().all(|side| side.library.is_some()) => {
            runtime.launch(&request.command)?
        }
        _ => runtimes::launch(request.command.clone())?,
    };
    let path = record(&folder.join("both.spmi"), plan, launch, wanted, progress)?;
    let selected = Selected::new(vec![Collection::open(&path)?], &request.filter)?;
    comparison::code("asmdiffs", &selected, &sides, &request.settings, progress)
}

fn by_method(
    request: &Request,
    sides: &[Side; 2],
    folder: &Path,
    progress: &dyn Progress,
) -> Result<Comparison> {
    ensure!(
        request.jits.stress == Default::default(),
        "profiles can be disturbed only for JITs of one interface"
    );
    let runtime_of =
        |side: &Side| Runtime::of(&side.library.as_ref().expect("it has a version").path);
    let runtimes = [runtime_of(&sides[0])?, runtime_of(&sides[1])?];
    let record_side = |index: usize, name: &str| {
        let mut live = sides[index].spec.clone();
        let own = JitIdentity::of(&runtimes[index].jit()).ok();
        if own.map(|it| it.content) == sides[index].library.as_ref().map(|it| it.content) {
            live.name = JitName::Live;
        }
        let plan = collect::plan(&live, &[], true)?;
        let launch = runtimes[index].launch(&request.command)?;
        record(
            &folder.join(name),
            plan,
            launch,
            version(&sides[index])?,
            progress,
        )
    };
    let compared = compare::Request {
        old: record_side(0, "base.spmi")?,
        new: record_side(1, "diff.spmi")?,
        filter: request.filter.clone(),
        watch: Vec::new(),
        fail_on: Vec::new(),
    };
    let mut comparison = compare::compare(&compared, progress)?.comparison;
    let run = &mut comparison.report.run;
    for (origin, side) in run.sides.iter_mut().zip(sides) {
        origin.name = side.spec.to_string();
    }
    run.notes.insert(
        "the JITs have different interfaces, so each ran the command on its own runtime: a \
         difference may also come from the runtime or its libraries"
            .into(),
    );
    Ok(comparison)
}

/// Records untiered, so that the code repeats, and without precompiled code, so that all of it is
/// the JIT's. Returns the collection of the wanted interface.
fn record(
    path: &Path,
    plan: Plan,
    launch: Launch,
    wanted: Option<Version>,
    progress: &dyn Progress,
) -> Result<PathBuf> {
    let launch = Launch {
        tiering: Some(Tiering::Off),
        no_r2r: true,
        stdout_to_stderr: true,
        ..launch
    };
    let recorded = collect::record(path, Existing::Replace, plan, &launch)?;
    progress.tell(Event::Recorded(&recorded));
    let status = recorded.collected.status;
    ensure!(status == 0, "the command failed with status {status}");
    let mut files = recorded.files.iter();
    let file = files.find(|file| wanted.is_none_or(|it| it.guid() == file.version.guid()));
    let wanted = wanted.map_or(".NET".to_owned(), |version| version.to_string());
    let file = file.with_context(|| {
        format!("the command ran no code of {wanted}; start it with `corerun` or `dotnet` and an assembly")
    })?;
    Ok(file.path.clone())
}
