//! Running a program on another JIT, without recording.

use super::{jits, libraries};
use anyhow::Result;
use jit_ee::Target;
use jit_host::JitSpec;
use spmi_collector::{Launch, RunCounts};
use spmi_store::plan::{Choice, Job, Plan};
use std::ffi::OsString;

pub struct Request {
    pub jit: JitSpec,
    /// The methods that it is given. The runtime's own JIT takes the rest.
    pub choice: Choice,
    /// Patterns over command lines.
    pub processes: Vec<String>,
    pub no_r2r: bool,
    pub command: Vec<OsString>,
}

pub fn run(request: Request) -> Result<RunCounts> {
    let plan = Plan {
        live: jits::planned(&request.jit, Target::HOST)?,
        processes: request.processes,
        job: Job::Run(request.choice),
    };
    let launch = Launch {
        command: request.command,
        shim: libraries::shim()?,
        no_r2r: request.no_r2r,
        ..Launch::default()
    };
    spmi_collector::run(&plan, &launch)
}
