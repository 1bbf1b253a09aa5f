//! Starting the command, and seeing it to its end.

use anyhow::{Context, Result, anyhow};
use spmi_store::plan::SPOOL_VARIABLE;
use std::ffi::{OsString, c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};
use tempfile::TempDir;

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
    /// `None` leaves it to the program.
    pub tiering: Option<Tiering>,
    pub no_r2r: bool,
    pub duration: Option<Duration>,
    /// For a command of spmi's that has a result of its own to print.
    pub stdout_to_stderr: bool,
}

/// The signal that was sent to this process alone and is yet to be passed on.
static TO_FORWARD: AtomicI32 = AtomicI32::new(0);
static INTERRUPTS: AtomicU32 = AtomicU32::new(0);

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // Past a limit on the size of files, the write fails as on a full disk.
    if signal == libc::SIGXFSZ {
        return;
    }
    INTERRUPTS.fetch_add(1, Ordering::Relaxed);
    // SAFETY: the kernel passes valid information. What comes from the terminal has reached the
    // command too.
    if unsafe { (*info).si_code } != libc::SI_KERNEL {
        TO_FORWARD.store(signal, Ordering::Relaxed);
    }
}

/// Keeps this process alive through Ctrl-C, so that it can save. Dropping it restores the old
/// handlers.
pub(crate) struct Interrupts(Vec<(c_int, libc::sigaction)>);

impl Interrupts {
    pub(crate) fn has_arrived(&self) -> bool {
        INTERRUPTS.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn catch() -> Interrupts {
        INTERRUPTS.store(0, Ordering::Relaxed);
        // SAFETY: the handler only touches atomics. A signal that was ignored, as under `nohup`,
        // stays so.
        let install = |signal| unsafe {
            let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            (new.sa_sigaction, new.sa_flags) = (
                on_signal as *const () as usize,
                libc::SA_SIGINFO | libc::SA_RESTART,
            );
            libc::sigaction(signal, std::ptr::null(), &mut old);
            if old.sa_sigaction != libc::SIG_IGN {
                libc::sigaction(signal, &new, std::ptr::null_mut());
            }
            (signal, old)
        };
        Interrupts(
            [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ]
                .map(install)
                .to_vec(),
        )
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        for (signal, old) in &self.0 {
            // SAFETY: this is the action that was there before.
            unsafe { libc::sigaction(*signal, old, std::ptr::null_mut()) };
        }
    }
}

/// A process and all that descend from it.
fn family(root: u32) -> Vec<u32> {
    let parent_of = |entry: io::Result<fs::DirEntry>| {
        let process: u32 = entry.ok()?.file_name().to_str()?.parse().ok()?;
        Some((process, stat_field(process, 1)?.parse::<u32>().ok()?))
    };
    let all: Vec<(u32, u32)> = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(parent_of)
        .collect();
    let (mut found, mut next) = (vec![root], 0);
    while let Some(&parent) = found.get(next) {
        found.extend(
            all.iter()
                .filter(|pair| pair.1 == parent)
                .map(|pair| pair.0),
        );
        next += 1;
    }
    found
}

/// A field of `/proc/PID/stat`, counting from the state, which follows the name.
fn stat_field(process: u32, index: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    Some(
        String::from_utf8_lossy(&stat)
            .rsplit_once(") ")?
            .1
            .split(' ')
            .nth(index)?
            .to_owned(),
    )
}

fn signal_all(processes: &[u32], signal: c_int) {
    processes
        .iter()
        // SAFETY: sending a signal touches no memory.
        .for_each(|&process| _ = unsafe { libc::kill(process as i32, signal) });
}

pub(crate) fn kill_family(root: u32) {
    signal_all(&family(root), libc::SIGKILL);
}

pub(crate) fn shell_status(status: ExitStatus) -> i32 {
    let of_signal = status.signal().map(|signal| 128 + signal);
    status.code().or(of_signal).unwrap_or(1)
}

impl Launch {
    /// Starts the command, after `adjust` has seen it. The folder must last until it has ended.
    pub(crate) fn start(
        &self,
        spools: &Path,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<(Child, Option<TempDir>)> {
        // `LD_PRELOAD` has no way to quote a space or a colon, so such a path is reached through a
        // link.
        let needs_link = self
            .shim
            .as_os_str()
            .as_encoded_bytes()
            .iter()
            .any(|byte| b" :".contains(byte));
        let links = needs_link
            .then(|| tempfile::Builder::new().prefix("spmi-").tempdir_in("/tmp"))
            .transpose()?;
        let mut preload = OsString::from(&self.shim);
        if let Some(links) = &links {
            preload = links.path().join("libspmi_shim.so").into();
            std::os::unix::fs::symlink(&self.shim, &preload)?;
        }
        if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
            // After the others: a sanitizer must be first.
            preload = [others, preload].join(":".as_ref());
        }

        let program = self.command.first().context("there is no command to run")?;
        let mut command = Command::new(program);
        command
            .args(&self.command[1..])
            .env("LD_PRELOAD", preload)
            .env(SPOOL_VARIABLE, spools)
            .envs(NO_BUILD_SERVERS);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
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
        let child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!("the command {} does not exist", program.display()),
            _ => anyhow!("cannot start {}: {error}", program.display()),
        })?;
        Ok((child, links))
    }

    /// Runs the command, calling `poll` now and then. Returns its exit status as a shell would give
    /// it, or 0 if it was stopped at the end of `duration`.
    pub(crate) fn run(&self, spools: &Path, mut poll: impl FnMut()) -> Result<i32> {
        let (child, _links) = self.start(spools, |_| ())?;
        thread::scope(|scope| {
            let supervisor = scope.spawn(|| self.supervise(child));
            while !supervisor.is_finished() {
                poll();
                thread::sleep(POLL);
            }
            supervisor.join().expect("the supervisor does not panic")
        })
    }

    fn supervise(&self, mut child: Child) -> Result<i32> {
        let start = Instant::now();
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(shell_status(status));
            }
            if let signal @ 1.. = TO_FORWARD.swap(0, Ordering::Relaxed) {
                signal_all(&family(child.id()), signal);
            }
            // A command that sits out Ctrl-C is given up on at the third.
            if INTERRUPTS.load(Ordering::Relaxed) >= 3 {
                kill_family(child.id());
            }
            if self
                .duration
                .is_some_and(|duration| start.elapsed() >= duration)
            {
                let (mut left, deadline) = (family(child.id()), Instant::now() + GRACE);
                signal_all(&left, libc::SIGTERM);
                while !left.is_empty() && Instant::now() < deadline {
                    thread::sleep(POLL);
                    left.retain(|&process| {
                        stat_field(process, 0).is_some_and(|state| state != "Z")
                    });
                }
                signal_all(&left, libc::SIGKILL);
                child.wait()?;
                return Ok(0);
            }
            thread::sleep(POLL);
        }
    }
}
