//! The scheduled report: two JITs compared as `spmi.toml` says, its gates, and the history.

mod config;
mod remembering;

use super::comparison::{self, Comparison, Counting};
use super::files::{self, make_folder};
use super::jits::{self, Workers};
use super::progress::{Event, Progress};
use super::summarize::summarize;
use super::{collect, runtimes, selection};
use anyhow::{Context, Result, ensure};
use config::{Config, Switch, Workload};

use spmi_collector::{Existing, Launch, Tiering};
use spmi_diffs::gates::Gates;
use spmi_diffs::history::History;
use spmi_diffs::render::json::Json;
use spmi_diffs::{Report, Summary};
use spmi_replayer::{Filter, Selected, Side};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf, absolute};

pub struct Request {
    pub config: PathBuf,
    pub step: Step,
    /// What to call this run in the history.
    pub label: String,
    pub filter: Filter,
    pub workers: Workers,
    pub counting: Counting,
    /// In place of the file's `output`.
    pub folder: Option<PathBuf>,
}

pub enum Step {
    /// Record the workloads, and stop.
    Record,
    /// Replay, after recording or on the last recording.
    Compare { record: bool },
    /// Join the shards whose output folders these are.
    Join(Vec<PathBuf>),
}

pub struct Night {
    pub comparison: Comparison,
    /// None of them apply to a shard.
    pub gates: Gates,
    /// Where the report's pages go. A shard has none.
    pub folder: Option<PathBuf>,
}

/// `None` if it was only to record. It leaves this process in the folder of the settings.
pub fn nightly(request: &Request, progress: &dyn Progress) -> Result<Option<Night>> {
    let config = Config::read(&request.config)?;
    let joined = match &request.step {
        Step::Join(folders) => Some(summarize(&shard_files(folders)?)?),
        _ => None,
    };
    // From here on, paths are as the file spells them. So reports do not depend on where it lies.
    let file = absolute(&request.config)?;
    std::env::set_current_dir(file.parent().context("the settings are a file")?)?;
    let folder = request.folder.as_ref().unwrap_or(&config.output).clone();
    make_folder(&folder)?;

    if let Step::Record = request.step {
        record(&config, &sides(&config)?, progress)?;
        return Ok(None);
    }
    if let Some(shard) = request.filter.shard {
        let comparison = replay(request, &config, progress)?;
        let gates = Gates::default();
        let name = format!("shard-{}-of-{}.json", shard.index, shard.count);
        write_json(
            &Summary::new(&comparison.report, &gates),
            &folder.join(name),
        )?;
        return Ok(Some(Night {
            comparison,
            gates,
            folder: None,
        }));
    }
    let history = History::open(&config.history)?;
    let mut comparison = match joined {
        Some(report) => Comparison {
            report,
            damage: Vec::new(),
        },
        None => replay(request, &config, progress)?,
    };
    conclude(
        &mut comparison.report,
        &config,
        &history,
        &request.label,
        &folder,
    )?;
    Ok(Some(Night {
        comparison,
        gates: config.gates,
        folder: Some(folder),
    }))
}

/// Adds the run to the history, and writes `result.json` and `trend.html`.
fn conclude(
    report: &mut Report,
    config: &Config,
    history: &History,
    label: &str,
    folder: &Path,
) -> Result<()> {
    ensure!(
        config.gates.compile_cost_percent.is_none() || report.cost.is_some(),
        "the shards did not measure compile cost, which the gate compile_cost_percent needs"
    );
    remembering::remember(report, config, history, label, folder)?;
    let summary = Summary::new(report, &config.gates);
    write_json(&summary, &folder.join("result.json"))
}

fn write_json(summary: &Summary, path: &Path) -> Result<()> {
    files::write(path, &files::json_text(&Json::new(summary)?)?)
}

/// Where several folders have a file of one name, as when shards took turns in one folder, the
/// newest counts.
fn shard_files(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut newest = BTreeMap::new();
    for folder in folders {
        let entries = fs::read_dir(folder)
            .with_context(|| format!("cannot read the folder {}", folder.display()))?;
        let is_shard = |entry: &fs::DirEntry| {
            entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with("shard-") && name.ends_with(".json"))
        };
        let shards: Vec<fs::DirEntry> = entries.flatten().filter(is_shard).collect();
        ensure!(
            !shards.is_empty(),
            "{} has no shard-I-of-N.json, which `spmi nightly --shard I/N` writes",
            folder.display()
        );
        for shard in shards {
            let file = (shard.metadata()?.modified()?, shard.path());
            let known = newest.entry(shard.file_name()).or_insert(file.clone());
            *known = file.max(known.clone());
        }
    }
    Ok(newest.into_values().map(|(_, path)| path).collect())
}

fn sides(config: &Config) -> Result<[Side; 2]> {
    let [base, diff] = [&config.base, &config.diff]
        .map(|jit| jits::side(&jit.get_ref().0).with_context(|| config.place(jit)));
    Ok([base?, diff?])
}

fn collection_of(config: &Config, workload: &Workload) -> PathBuf {
    config
        .output
        .join("collections")
        .join(format!("{}.spmi", workload.name.get_ref()))
}

fn record(config: &Config, sides: &[Side; 2], progress: &dyn Progress) -> Result<()> {
    let shadows = sides.each_ref().map(|side| side.spec.clone());
    for workload in &config.workloads {
        let name = workload.name.get_ref();
        progress.tell(Event::RecordingWorkload(name));
        make_folder(&config.output.join("collections"))?;
        let mut plan = collect::plan(&"live".parse()?, &shadows, true)?;
        plan.processes.extend(workload.process.clone());
        let command = workload.command.get_ref().iter().map(Into::into).collect();
        let launch = Launch {
            tiering: Some(match workload.tiering {
                Switch::On => Tiering::On,
                Switch::Off => Tiering::Off,
            }),
            no_r2r: workload.no_r2r,
            duration: workload.duration,
            stdout_to_stderr: true,
            ..runtimes::launch(command)?
        };
        let place = config.place(&workload.command);
        let path = collection_of(config, workload);
        let recorded =
            collect::record(&path, Existing::Replace, plan, &launch).context(place.clone())?;
        progress.tell(Event::Recorded(&recorded));

        let status = recorded.collected.status;
        ensure!(
            status == 0,
            "{place}: the workload {name} failed with status {status}"
        );
        ensure!(
            !recorded.files.is_empty(),
            "{place}: the workload {name} ran no .NET code"
        );
    }
    Ok(())
}

fn replay(request: &Request, config: &Config, progress: &dyn Progress) -> Result<Comparison> {
    let sides = sides(config)?;
    let mut paths = Vec::new();
    for path in &config.collections {
        selection::open(std::slice::from_ref(path.get_ref()))
            .with_context(|| config.place(path))?;
        paths.push(path.get_ref().clone());
    }
    let wants_cost = config.gates.compile_cost_percent.is_some();
    if wants_cost {
        let counter = request.counting.available_counter();
        counter.context("the gate compile_cost_percent cannot be checked")?;
    }
    if let Step::Compare { record: true } = request.step {
        record(config, &sides, progress)?;
    }
    for workload in &config.workloads {
        paths.push(collection_of(config, workload));
    }

    let selected = Selected::new(selection::open(&paths)?, &request.filter)?;
    let settings = match &config.targets {
        Some(targets) => request.workers.settings(targets.get_ref()),
        None => request.workers.settings(&[]),
    };
    let mut code = comparison::code("nightly", &selected, &sides, &settings, progress)?;
    if wants_cost {
        let cost = comparison::cost(selected, &sides, &settings, request.counting, progress)?;
        code.report.cost = cost.report.cost;
    }
    Ok(code)
}
