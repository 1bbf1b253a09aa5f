//! The user's command, for the jobs that run it on a JIT of their choice.

use super::runtimes;
use anyhow::Result;
use spmi_collector::{Launch, Tiering};
use spmi_store::plan::{Choice, Job, Plan, PlannedJit};
use std::ffi::OsString;

pub struct Program {
    pub command: Vec<OsString>,
    /// Patterns over the command lines of the processes that get the JIT.
    pub processes: Vec<String>,
    /// `None` leaves it to the program.
    pub tiering: Option<Tiering>,
    pub no_r2r: bool,
}

impl Program {
    pub fn launch(&self) -> Result<Launch> {
        Ok(Launch {
            tiering: self.tiering,
            no_r2r: self.no_r2r,
            ..runtimes::launch(self.command.clone())?
        })
    }

    /// The runtime's own JIT takes the methods that are not chosen.
    pub fn plan(&self, jit: PlannedJit, choice: Choice) -> Plan {
        Plan {
            live: jit,
            processes: self.processes.clone(),
            job: Job::Run(choice),
        }
    }
}
