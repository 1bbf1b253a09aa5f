//! Starting the command, and seeing it to its end.

use anyhow::{Context, Result, anyhow};
use jit_platform::injection::{Injection, inject};
use jit_platform::process::{Family, shell_command, shell_status};
use jit_platform::signals::{self, Signal};
use spmi_store::plan::SPOOL_VARIABLE;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{io, thread};

/// A command that sits out Ctrl-C is killed at this one.
const LAST_INTERRUPT: u32 = 3;
const POLL: Duration = Duration::from_millis(10);
/// How long a command that was told to stop has before it is killed.
const GRACE: Duration = Duration::from_secs(10);

/// A server that outlived the command would do its later work unrecorded, and one that is there
/// already would do this command's.
const NO_BUILD_SERVERS: [(&str, &str); 4] = [
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
    ("UseSharedCompilation", "false"),
    ("UseRazorBuildServer", "false"),
];

/// What `--tiering on` sets, unless the user's environment does.
const FULL_TIERING: [(&str, &str); 4] = [
    ("DOTNET_TieredPGO", "1"),
    ("DOTNET_TC_QuickJit", "1"),
    ("DOTNET_TC_QuickJitForLoops", "1"),
    ("DOTNET_TC_CallCountingDelayMs", "0"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tiering {
    Off,
    On,
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub command: Vec<OsString>,
    /// The command's working folder, if it is not this one.
    pub folder: Option<PathBuf>,
    pub shim: PathBuf,
    /// Variables to set beside spmi's own.
    pub environment: Vec<(&'static str, OsString)>,
    /// `None` leaves it to the program.
    pub tiering: Option<Tiering>,
    pub no_r2r: bool,
    pub duration: Option<Duration>,
    /// For a command of spmi's that has a result of its own to print.
    pub stdout_to_stderr: bool,
}

/// A command that is running. The fields are in the order in which they must be dropped.
pub(crate) struct Started {
    pub family: Family,
    _injection: Injection,
}

impl Launch {
    /// Starts the command, after `adjust` has seen it.
    pub(crate) fn start(
        &self,
        spools: &Path,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<(Child, Started)> {
        let program = self.command.first().context("there is no command to run")?;
        let mut command = shell_command(program, self.folder.as_deref());
        let injection = inject(&mut command, &self.shim)?;
        command
            .args(&self.command[1..])
            .env(SPOOL_VARIABLE, spools)
            .envs(NO_BUILD_SERVERS)
            .envs(self.environment.iter().cloned());
        if let Some(tiering) = self.tiering {
            command.env(
                "DOTNET_TieredCompilation",
                if tiering == Tiering::On { "1" } else { "0" },
            );
        }
        if self.tiering == Some(Tiering::On) {
            command.envs(
                FULL_TIERING
                    .into_iter()
                    .filter(|(name, _)| std::env::var_os(name).is_none()),
            );
        }
        if self.stdout_to_stderr {
            command.stdout(io::stderr());
        }
        if self.no_r2r {
            command.env("DOTNET_ReadyToRun", "0");
        }
        adjust(&mut command);
        let started = Family::start(&mut command, self.duration.is_some());
        let (child, family) = started.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!("the command {} does not exist", program.display()),
            _ => anyhow!("cannot start {}: {error}", program.display()),
        })?;
        Ok((
            child,
            Started {
                family,
                _injection: injection,
            },
        ))
    }

    /// Runs the command, calling `poll` now and then. Returns its exit status as a shell would give
    /// it, or 0 if it was stopped at the end of `duration`.
    pub(crate) fn run(&self, spools: &Path, mut poll: impl FnMut()) -> Result<i32> {
        let (child, started) = self.start(spools, |_| ())?;
        thread::scope(|scope| {
            let supervisor = scope.spawn(|| self.supervise(child, &started.family));
            while !supervisor.is_finished() {
                poll();
                thread::sleep(POLL);
            }
            supervisor.join().expect("the supervisor does not panic")
        })
    }

    fn supervise(&self, mut child: Child, family: &Family) -> Result<i32> {
        let start = Instant::now();
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(shell_status(status));
            }

            if let Some(signal) = signals::take_unshared_interrupt() {
                family.send(signal);
            }
            if signals::interrupt_count() >= LAST_INTERRUPT {
                family.send(Signal::KILL);
            }
            if self
                .duration
                .is_some_and(|duration| start.elapsed() >= duration)
            {
                family.stop(GRACE);
                child.wait()?;
                return Ok(0);
            }
            thread::sleep(POLL);
        }
    }
}
