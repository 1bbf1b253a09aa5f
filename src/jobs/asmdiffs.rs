//! Comparing the code of two JITs, after recording the workload again if that is asked for.

use super::comparison::{self, Comparison};
use super::jits::Pair;
use super::progress::{Event, Progress};
use super::selection::Selection;
use super::{both_runtimes, collect, files, runtimes};
use anyhow::{Context, Result, bail, ensure};
use jit_host::{JitName, JitSpec};
use spmi_collector::{Existing, Launch, Tiering};
use spmi_replayer::{Selected, Settings, Side};
use spmi_store::Collection;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub struct Request {
    pub jits: Pair,
    pub selection: Selection,
    pub settings: Settings,
    pub workload: Option<Workload>,
}

/// A command to record first.
pub struct Workload {
    pub command: Vec<OsString>,
    /// Whether to record it as the selected collection was, with both JITs as shadows.
    pub fills: bool,
    /// Where the new recording's folder goes. `None` is beside the collection that is filled.
    pub parent: Option<PathBuf>,
}

pub fn asmdiffs(request: Request, progress: &dyn Progress) -> Result<Comparison> {
    let sides = request.jits.sides()?;
    let fill = match request.workload {
        Some(workload) if !workload.fills || both_runtimes::have_different_interfaces(&sides)? => {
            ensure!(
                workload.fills || request.selection.collections.is_empty(),
                "give a collection or a command; or both with --fill, to record the command as the collection was"
            );
            let request = both_runtimes::Request {
                jits: request.jits,
                command: workload.command,
                filter: request.selection.filter,
                settings: request.settings,
                parent: workload.parent,
            };
            return both_runtimes::asmdiffs(&request, progress);
        }
        fill => fill,
    };
    let mut selected = request.selection.select(progress)?;
    if let Some(fill) = fill {
        spmi_replayer::check_sides(&selected, &sides)?;
        let [old] = selected.collections.as_slice() else {
            bail!("--fill records one workload again: name its collection with -c")
        };
        let filled = record_again(old, &sides, fill, progress)?;
        selected = Selected::new(vec![filled], &request.selection.filter)?;
    }
    comparison::code("asmdiffs", &selected, &sides, &request.settings, progress)
}

/// Whether a collection was recorded with tiering, and without precompiled code.
fn launch_settings(collection: &Collection) -> (Tiering, bool) {
    let mut tiering = Tiering::Off;
    let mut no_r2r = false;
    let pages = collection.pages();
    for header in pages.flat_map(|page| collection.listing(page).headers) {
        if header.tier.contains("Tier") {
            tiering = Tiering::On;
        }
        // Every process starts with this method, and it is compiled only if precompiled code is
        // ignored.
        no_r2r |= header.method.starts_with("System.AppContext:Setup(");
    }
    (tiering, no_r2r)
}

fn live_jit(collection: &Collection) -> Result<JitSpec> {
    let recorded = collection.page(1)?.process.jits[0].clone();
    let name = if recorded.is_core {
        JitName::Path(recorded.path.into())
    } else {
        JitName::Live
    };
    Ok(JitSpec {
        name,
        options: recorded.options,
    })
}

/// Records a new collection like the old one, which stays as it is.
fn record_again(
    old: &Collection,
    sides: &[Side; 2],
    fill: Workload,
    progress: &dyn Progress,
) -> Result<Collection> {
    let (tiering, no_r2r) = launch_settings(old);
    let shadows = sides.each_ref().map(|side| side.spec.clone());
    let plan = collect::plan(&live_jit(old)?, &shadows, false)?;

    let parent = fill.parent.as_deref().or(old.path.parent());
    let folder = parent.unwrap_or(Path::new("")).join("filled");
    files::make_folder(&folder)?;
    let path = folder.join(old.path.file_name().unwrap_or_default());
    progress.tell(Event::Filling {
        path: &path,
        tiering,
        no_r2r,
    });
    let launch = Launch {
        tiering: Some(tiering),
        no_r2r,
        stdout_to_stderr: true,
        ..runtimes::launch(fill.command)?
    };
    let recorded = collect::record(&path, Existing::Replace, plan, &launch)?;
    progress.tell(Event::Recorded(&recorded));

    let status = recorded.collected.status;
    ensure!(status == 0, "the command failed with status {status}");
    let filled = recorded
        .files
        .iter()
        .find(|file| file.version == old.version)
        .with_context(|| format!("the command ran no code of {}", old.version))?;
    Collection::open(&filled.path)
}
