//! Flags that several commands share.

use crate::{libraries, output};
use anyhow::{Context, Result, ensure};
use jit_ee::{Target, Version};
use jit_host::{JitIdentity, JitName, JitSpec, Pattern, parse_option, supported_versions};
use spmi_replayer::{Filter, Selected, Settings, Shard, Side, Stress};
use spmi_store::Collection;
use spmi_store::plan::{PlannedJit, PlannedLibrary};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// `Name=value`
pub type JitOption = (String, String);

pub fn option(text: &str) -> Result<JitOption> {
    parse_option(text)
}

pub fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)
        .ok()
        .filter(|duration| !duration.is_zero());
    duration.context("give a positive number of seconds")
}

pub fn percent(text: &str) -> Result<f64> {
    let percent: f64 = text.trim_end_matches('%').parse()?;
    ensure!(
        (0.0..=100.0).contains(&percent),
        "give a percentage from 0 to 100"
    );
    Ok(percent)
}

/// A JIT to replay on. Its own options, after the commas, beat those of `more`; in `more`, later
/// ones win.
pub fn side<'a>(spec: &JitSpec, more: impl IntoIterator<Item = &'a JitOption>) -> Result<Side> {
    let options = more
        .into_iter()
        .cloned()
        .chain(spec.options.clone())
        .collect();
    Side::new(
        JitSpec {
            name: spec.name.clone(),
            options,
        },
        libraries::core,
    )
}

/// A JIT to load into a program. A library is tried out first, so that a mistake costs no run of
/// the program.
pub fn planned(spec: &JitSpec, target: Target) -> Result<PlannedJit> {
    let path = match &spec.name {
        JitName::Live => {
            return Ok(PlannedJit {
                options: spec.options.clone(),
                target,
                ..PlannedJit::default()
            });
        }
        JitName::Core => libraries::core()?,
        JitName::Path(path) => path.clone(),
    };
    let JitIdentity {
        path,
        content,
        is_core,
    } = JitIdentity::of(&path)?;
    let (guid, read) = spmi_replayer::probe(&path, spec.options.clone())?;
    let name = path.display();
    ensure!(
        Version::from_guid(guid).is_some(),
        "{name} has interface {guid}; spmi supports {}",
        supported_versions()
    );
    read.check(spec.options.keys())?;
    let path = path
        .to_str()
        .with_context(|| format!("the path {name} is not UTF-8"))?
        .to_owned();
    let library = Some(PlannedLibrary {
        path,
        content,
        is_core,
    });
    Ok(PlannedJit {
        library,
        options: spec.options.clone(),
        target,
        optional: false,
    })
}

/// The `*.spmi` files in a folder, in order.
fn collections_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension() == Some("spmi".as_ref()) && path.is_file());
    paths.sort();
    Ok(paths)
}

/// Opens collections and folders of them. A file that is named twice is opened once.
pub fn open_collections(paths: &[PathBuf]) -> Result<Vec<Collection>> {
    let (mut files, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for path in paths {
        let found = if path.is_dir() {
            collections_in(path)?
        } else {
            vec![path.clone()]
        };
        ensure!(
            !found.is_empty(),
            "there is no collection (*.spmi) in {}",
            path.display()
        );
        files.extend(
            found
                .into_iter()
                .filter(|file| seen.insert(file.canonicalize().unwrap_or(file.clone()))),
        );
    }
    files.iter().map(|file| Collection::open(file)).collect()
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct CollectionArgs {
    /// A collection, or a folder of them [default: the *.spmi files here, else the bundled one]
    #[arg(short = 'c', long = "collection", value_name = "PATH")]
    pub collections: Vec<PathBuf>,
}

impl CollectionArgs {
    pub fn open(&self) -> Result<Vec<Collection>> {
        if !self.collections.is_empty() {
            return open_collections(&self.collections);
        }
        let here = collections_in(Path::new("."))?;
        let here: Vec<PathBuf> = here
            .iter()
            .filter_map(|path| path.file_name())
            .map(PathBuf::from)
            .collect();
        if here.is_empty() {
            output::note(
                "spmi",
                "there is no collection (*.spmi) here, so using the bundled one",
            );
            return open_collections(&[libraries::bundled()?]);
        }
        let names: Vec<_> = here.iter().map(|path| path.display().to_string()).collect();
        output::note("spmi", format!("using {}", names.join(", ")));
        open_collections(&here)
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Selecting contexts")]
pub struct FilterArgs {
    /// Methods whose name has this substring or matches this glob; Foo:Frob finds every
    /// instantiation and tier
    #[arg(long = "method", value_name = "PATTERN")]
    pub methods: Vec<String>,
    /// Methods of this assembly
    #[arg(long = "assembly", value_name = "NAME")]
    pub assemblies: Vec<String>,
    /// The context with this id
    #[arg(long = "id", value_name = "ID")]
    pub ids: Vec<String>,
    /// Contexts of this tier, such as Tier1 or FullOpts
    #[arg(long = "tier", value_name = "TIER")]
    pub tiers: Vec<String>,
    /// Part I of N, counting from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

impl FilterArgs {
    pub fn filter(&self) -> Filter {
        let FilterArgs {
            methods,
            assemblies,
            ids,
            tiers,
            shard,
        } = self.clone();
        Filter {
            methods: methods.into_iter().map(Pattern).collect(),
            assemblies,
            ids,
            tiers,
            shard,
        }
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct SelectArgs {
    #[command(flatten)]
    pub collections: CollectionArgs,
    #[command(flatten)]
    pub filter: FilterArgs,
}

impl SelectArgs {
    pub fn select(&self) -> Result<Selected> {
        Selected::new(self.collections.open()?, &self.filter.filter())
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Replaying")]
pub struct WorkerArgs {
    /// How many contexts to compile at once [default: one per core]
    #[arg(short = 'j', long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// How long one context may take
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
    /// Compile everything afresh, and keep no results for later runs
    #[arg(long)]
    pub no_cache: bool,
}

impl WorkerArgs {
    pub fn settings(&self, targets: &[Target]) -> Settings {
        Settings {
            jobs: self.jobs.map_or_else(cores, NonZeroUsize::get),
            timeout: self.timeout,
            targets: Target::ALL
                .into_iter()
                .filter(|target| targets.contains(target))
                .collect(),
            cache: libraries::result_cache().ok().filter(|_| !self.no_cache),
            counter: None,
        }
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct ReplayArgs {
    #[command(flatten)]
    pub workers: WorkerArgs,
    /// The machines to make code for: x64, arm64, or both with a comma
    #[arg(
        long = "target",
        value_name = "TARGET",
        value_delimiter = ',',
        default_value = "x64"
    )]
    pub targets: Vec<Target>,
    /// Lower each profile counter by up to this much, as racing threads do (of two JITs, for the
    /// diff)
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub profile_noise: Option<f64>,
    /// Move the IL offsets of this share of the profiles (of two JITs, for the diff)
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub profile_stale: Option<f64>,
    /// Chooses the counters and profiles that those two disturb
    #[arg(long, value_name = "N", default_value = "0")]
    pub profile_seed: u64,
}

impl ReplayArgs {
    pub fn settings(&self) -> Settings {
        self.workers.settings(&self.targets)
    }

    pub fn stress(&self) -> Stress {
        Stress {
            noise: self.profile_noise.unwrap_or(0.0),
            stale: self.profile_stale.unwrap_or(0.0),
            seed: self.profile_seed,
        }
    }
}
