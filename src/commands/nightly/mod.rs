mod config;

use crate::args::{self, FilterArgs, WorkerArgs};
use crate::commands::{collect, summarize};
use crate::comparison::{self, CostArgs};
use crate::libraries;
use crate::output::{self, JsonArg, Status};
use crate::reporting::{self, OutputArgs, make_folder};
use anyhow::{Context, Result, ensure};
use config::{Config, Switch, Workload};
use jit_ee::Target;
use spmi_collector::{Existing, Launch, Tiering};
use spmi_diffs::gates::Gates;
use spmi_diffs::history::{Entry, History};
use spmi_diffs::render::json::Json;
use spmi_diffs::render::trend;
use spmi_diffs::{Report, Summary};
use spmi_replayer::{Selected, Side};
use spmi_store::plan::Plan;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf, absolute};

/// The scheduled report: compare two JITs as spmi.toml says, check its gates, and add to the
/// history
#[derive(clap::Args)]
#[command(
    after_help = "It exits 0 unless a gate trips or a JIT fails. The output folder is the file's `output`.

Examples:
  spmi nightly --label \"$(git rev-parse --short HEAD)\"
  spmi nightly --config ci/spmi.toml --shard 1/4
  spmi nightly --config ci/spmi.toml --from shard1 shard2 shard3 shard4"
)]
pub struct Args {
    /// The settings; paths in it are relative to it
    #[arg(long, value_name = "FILE", default_value = "spmi.toml")]
    config: PathBuf,
    /// Join the shards whose output folders these are, instead of replaying
    #[arg(long, value_name = "DIR", num_args = 1.., conflicts_with_all = ["shard", "record_only", "no_record"])]
    from: Vec<PathBuf>,
    /// Record the workloads and stop
    #[arg(long, conflicts_with_all = ["shard", "no_record"])]
    record_only: bool,
    /// Use the workloads as they were last recorded
    #[arg(long)]
    no_record: bool,
    /// What to call this run in the history, such as a commit
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    label: String,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    workers: WorkerArgs,
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(mut args: Args) -> Result<Status> {
    let config = Config::read(&args.config)?;
    let joined = (!args.from.is_empty())
        .then(|| summarize::join(&shard_files(&args.from)?))
        .transpose()?;
    // From here on, paths are as the file spells them. So reports do not depend on where it lies.
    let json_file = args
        .output
        .json
        .json
        .iter_mut()
        .filter(|path| *path != Path::new("-"));
    for path in json_file.chain(&mut args.output.folder) {
        *path = absolute(&path)?;
    }
    std::env::set_current_dir(
        absolute(&args.config)?
            .parent()
            .context("the settings are a file")?,
    )?;
    let folder = args
        .output
        .folder
        .get_or_insert_with(|| config.output.clone())
        .clone();
    make_folder(&folder)?;

    if args.record_only {
        record(&config, &sides(&config)?)?;
        return Ok(Status::Clean);
    }
    if let Some(shard) = args.filter.shard {
        let report = replay(&args, &config)?;
        let summary = Summary::new(&report, &Gates::default());
        write_json(
            &summary,
            folder.join(format!("shard-{}-of-{}.json", shard.index, shard.count)),
        )?;
        OutputArgs {
            folder: None,
            ..args.output
        }
        .emit(&summary)?;
        return Ok(reporting::status(&summary));
    }
    let history = History::open(&config.history)?;
    let mut report = joined.map_or_else(|| replay(&args, &config), Ok)?;
    let is_measured = config.gates.compile_cost_percent.is_none() || report.cost.is_some();
    ensure!(
        is_measured,
        "the shards did not measure compile cost, which the gate compile_cost_percent needs"
    );

    let entry = Entry::new(&Summary::new(&report, &config.gates), &args.label);
    let rerecording = history
        .entries()?
        .last()
        .and_then(|last| entry.rerecording(last));
    report
        .run
        .notes
        .extend(rerecording.and_then(|moved| moved.describe()));
    let summary = Summary::new(&report, &config.gates);
    args.output.emit(&summary)?;
    write_json(&summary, folder.join("result.json"))?;
    let status = reporting::status(&summary);
    if status != Status::Trouble {
        history
            .append(&entry)
            .with_context(|| format!("cannot add to {}", config.history.display()))?;
        let page = folder.join("trend.html");
        fs::write(&page, trend::render(&history.entries()?)?)
            .with_context(|| format!("cannot write {}", page.display()))?;
    }
    Ok(status)
}

fn write_json(summary: &Summary, path: PathBuf) -> Result<()> {
    JsonArg { json: Some(path) }.write(&Json::new(summary)?)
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
        .map(|jit| args::side(&jit.get_ref().0, []).with_context(|| config.place(jit)));
    Ok([base?, diff?])
}

fn collection_of(config: &Config, workload: &Workload) -> PathBuf {
    config
        .output
        .join("collections")
        .join(format!("{}.spmi", workload.name.get_ref()))
}

fn record(config: &Config, sides: &[Side; 2]) -> Result<()> {
    for workload in &config.workloads {
        let name = workload.name.get_ref();
        output::note("spmi", format!("recording {name}"));
        make_folder(&config.output.join("collections"))?;
        let shadows = sides.each_ref().map(|side| side.spec.clone());
        let plan = Plan {
            processes: workload.process.iter().cloned().collect(),
            ..collect::plan(&"live".parse()?, &shadows, true)?
        };
        let launch = Launch {
            command: workload.command.get_ref().iter().map(Into::into).collect(),
            shim: libraries::shim()?,
            tiering: Some(if workload.tiering == Switch::On {
                Tiering::On
            } else {
                Tiering::Off
            }),
            no_r2r: workload.no_r2r,
            duration: workload.duration,
            stdout_to_stderr: true,
            ..Launch::default()
        };
        let place = || config.place(&workload.command);
        let collected = spmi_collector::collect(
            &collection_of(config, workload),
            Existing::Replace,
            plan,
            &launch,
        )
        .with_context(place)?;
        collect::report(&collected, &JsonArg::default())?;
        ensure!(
            collected.status == 0,
            "{}: the workload {name} failed with status {}",
            place(),
            collected.status
        );
        ensure!(
            !collected.saved.is_empty(),
            "{}: the workload {name} ran no .NET code",
            place()
        );
    }
    Ok(())
}

fn replay(args: &Args, config: &Config) -> Result<Report> {
    let sides = sides(config)?;
    let mut paths = Vec::new();
    for path in &config.collections {
        args::open_collections(std::slice::from_ref(path.get_ref()))
            .with_context(|| config.place(path))?;
        paths.push(path.get_ref().clone());
    }
    let wants_cost = config.gates.compile_cost_percent.is_some();
    if wants_cost {
        args.cost
            .counter()
            .context("the gate compile_cost_percent cannot be checked")?;
    }
    if !args.no_record {
        record(config, &sides)?;
    }
    paths.extend(
        config
            .workloads
            .iter()
            .map(|workload| collection_of(config, workload)),
    );

    let selected = Selected::new(args::open_collections(&paths)?, &args.filter.filter())?;
    let settings = args.workers.settings(
        config
            .targets
            .as_ref()
            .map_or(&[Target::HOST], |targets| targets.get_ref()),
    );
    let mut report = comparison::code("nightly", &selected, &sides, &settings)?;
    if wants_cost {
        report.cost = args.cost.measure(selected, &sides, &settings)?.cost;
    }
    Ok(report)
}
