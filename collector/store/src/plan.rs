//! What `spmi` tells the shim to do. It lies in the spool folder, which an environment variable
//! names.

use jit_ee::Target;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

pub const SPOOL_VARIABLE: &str = "SPMI_SPOOL";
pub const PLAN_FILE: &str = "plan";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The JIT whose code runs.
    pub live: PlannedJit,
    /// Patterns over command lines. With none, every process takes part but the SDK's launchers.
    pub processes: Vec<String>,
    pub job: Job,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Collect(Recording),
    Run(Choice),
}

impl Default for Job {
    fn default() -> Self {
        Job::Collect(Recording::default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedJit {
    /// `None` is the process's own RyuJIT.
    pub library: Option<PlannedLibrary>,
    pub options: BTreeMap<String, String>,
    pub target: Target,
    /// Whether to leave it out without a word in a process of another .NET version.
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedLibrary {
    pub path: String,
    pub content: [u8; 16],
    pub is_core: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    pub shadows: Vec<PlannedJit>,
    /// Whether to ask what a JIT that is built later may ask about the methods.
    pub survey: bool,
    /// Assemblies whose methods are left out: those that only spmi's own driver runs.
    pub skip_assemblies: Vec<String>,
    /// Whether the collection is to be added to. `collect --recover` needs to know.
    pub append: bool,
    /// Whether to sample where the time goes.
    pub sample: bool,
}

/// Which methods `spmi run` gives to its JIT. A method must pass every test that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub only: Vec<String>,
    pub except: Vec<String>,
    /// Whole names.
    pub exactly: Option<BTreeSet<String>>,
    pub hashes: Option<RangeInclusive<u32>>,
    /// Counted from 1, in each process, among the methods that pass the other tests.
    pub ordinals: Option<RangeInclusive<u32>>,
    /// Whether to name the methods that compile, as well as those that do not.
    pub name_all: bool,
    /// Whether to name each method before the JIT gets it, since the JIT may never return.
    pub announce: bool,
}

impl Choice {
    pub fn leaves_some_out(&self) -> bool {
        !self.only.is_empty()
            || !self.except.is_empty()
            || self.exactly.is_some()
            || self.hashes.is_some()
            || self.ordinals.is_some()
    }
}
