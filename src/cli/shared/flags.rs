//! Flags that several commands share.

use crate::jobs::comparison::Counting;
use crate::jobs::jits::{Pair, Workers};
use crate::jobs::program::Program;
use crate::jobs::selection::Selection;
use anyhow::{Context, Result, ensure};
use jit_ee::Target;
use jit_host::{JitSpec, Pattern, parse_option};
use spmi_collector::Tiering;
use spmi_replayer::{Counter, Filter, Settings, Shard, Stress};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Switch {
    Off,
    On,
}

impl From<Switch> for Tiering {
    fn from(switch: Switch) -> Tiering {
        match switch {
            Switch::On => Tiering::On,
            Switch::Off => Tiering::Off,
        }
    }
}

/// A JIT with more options. Its own, after the commas, beat those of `more`; in `more`, later ones
/// win.
pub fn with_options<'a>(jit: &JitSpec, more: impl IntoIterator<Item = &'a JitOption>) -> JitSpec {
    let options = more.into_iter().cloned().chain(jit.options.clone());
    JitSpec {
        name: jit.name.clone(),
        options: options.collect(),
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct PairArgs {
    /// The JIT to compare against: a library, `core` or `live`, with any options after commas
    pub base: JitSpec,
    /// The JIT with the change
    pub diff: JitSpec,
    /// An option for both JITs
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = option)]
    options: Vec<JitOption>,
    /// An option for the base JIT
    #[arg(long = "base-option", value_name = "NAME=VALUE", value_parser = option)]
    base_options: Vec<JitOption>,
    /// An option for the diff JIT
    #[arg(long = "diff-option", value_name = "NAME=VALUE", value_parser = option)]
    diff_options: Vec<JitOption>,
}

impl PairArgs {
    pub fn pair(&self, stress: Stress) -> Pair {
        Pair {
            base: with_options(&self.base, self.options.iter().chain(&self.base_options)),
            diff: with_options(&self.diff, self.options.iter().chain(&self.diff_options)),
            stress,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Running the command")]
pub struct ProgramArgs {
    /// Off optimises each method once; on is tiers, OSR and dynamic PGO, without delay [default: as
    /// the program has it]
    #[arg(long, value_enum)]
    tiering: Option<Switch>,
    /// Ignore precompiled code, so that the framework is compiled too
    #[arg(long)]
    no_r2r: bool,
    /// Only processes whose command line has this substring or matches this glob
    #[arg(long = "process", value_name = "PATTERN")]
    processes: Vec<String>,
    /// The command, after `--`
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl ProgramArgs {
    pub fn program(self) -> Program {
        Program {
            command: self.command,
            processes: self.processes,
            tiering: self.tiering.map(Into::into),
            no_r2r: self.no_r2r,
        }
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Counting compile cost")]
pub struct CostArgs {
    /// What counts the instructions [default: hardware if this machine has a counter]
    #[arg(long, value_parser = ["hardware", "valgrind"])]
    counter: Option<String>,
    /// Measure about this many contexts, chosen by id [default: all; with valgrind, 500]
    #[arg(long, value_name = "CONTEXTS")]
    sample: Option<NonZeroUsize>,
}

impl CostArgs {
    pub fn counting(&self) -> Counting {
        let counter = self.counter.as_deref().map(|name| match name {
            "hardware" => Counter::Hardware,
            _ => Counter::Valgrind,
        });
        Counting {
            counter,
            sample: self.sample,
        }
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct CollectionArgs {
    /// A collection, or a folder of them [default: the *.spmi files here, else the bundled one]
    #[arg(short = 'c', long = "collection", value_name = "PATH")]
    pub collections: Vec<PathBuf>,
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
    pub fn selection(&self) -> Selection {
        Selection {
            collections: self.collections.collections.clone(),
            filter: self.filter.filter(),
        }
    }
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
    pub fn workers(&self) -> Workers {
        Workers {
            count: self.jobs,
            timeout: self.timeout,
            use_cache: !self.no_cache,
        }
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct ReplayArgs {
    #[command(flatten)]
    pub workers: WorkerArgs,
    /// The machines to make code for: x64, arm64, or both with a comma [default: as recorded]
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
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
        self.workers.workers().settings(&self.targets)
    }

    pub fn stress(&self) -> Stress {
        Stress {
            noise: self.profile_noise.unwrap_or(0.0),
            stale: self.profile_stale.unwrap_or(0.0),
            seed: self.profile_seed,
        }
    }
}
