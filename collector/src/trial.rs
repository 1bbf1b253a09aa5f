//! One of many runs of a command, which is to be compared with the others: what it did, and how
//! long it took.

use crate::folder::Folder;
use crate::launch::Launch;
use crate::run::{RunCounts, count};
use anyhow::{Result, ensure};
use jit_platform::files::repeatable_input;
use jit_platform::process::{Family, shell_status};
use jit_platform::signals::{Interrupts, Signal};
use spmi_store::plan::Plan;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::Child;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// How often the limits are checked. The time of a run does not depend on it.
const POLL: Duration = Duration::from_millis(50);
/// Of each output stream. Wrong code can print for ever.
const MOST_OUTPUT_BYTES: u64 = 256 << 20;

/// All that a command shows of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behaviour {
    /// As a shell would give it. `None` if the command was killed, for taking too long or for
    /// printing too much.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub struct Trial {
    pub behaviour: Behaviour,
    pub elapsed: Duration,
    /// Of the command, and of the processes that it waited for.
    pub cpu_time: Duration,
    pub counts: RunCounts,
}

/// Ctrl-C kills the command, and is an error.
pub fn trial(plan: &Plan, launch: &Launch, limit: Option<Duration>) -> Result<Trial> {
    let spools = tempfile::Builder::new().prefix("spmi-run-").tempdir()?;
    let folder = Folder::open(spools.path())?;
    folder.write_plan(plan)?;
    let outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
    let stdout = outputs[0].try_clone()?;
    let stderr = outputs[1].try_clone()?;
    let input = repeatable_input()?;

    let interrupts = Interrupts::catch();

    let start = Instant::now();
    let (child, started) = launch.start(&folder.path, |command| {
        command.stdin(input).stdout(stdout).stderr(stderr);
    })?;
    let is_too_long = |file: &File| file.metadata().is_ok_and(|it| it.len() > MOST_OUTPUT_BYTES);
    let (status, end) = wait(child, &started.family, || {
        interrupts.has_arrived()
            || limit.is_some_and(|limit| start.elapsed() > limit)
            || outputs.iter().any(is_too_long)
    })?;
    let cpu_time = started.family.cpu_time();
    drop(started);
    ensure!(!interrupts.has_arrived(), "interrupted");

    let [stdout, stderr] = outputs.map(read_from_start);
    Ok(Trial {
        behaviour: Behaviour {
            status,
            stdout: stdout?,
            stderr: stderr?,
        },
        elapsed: end - start,
        cpu_time,
        counts: count(folder, status.unwrap_or_default())?,
    })
}

/// The status, unless the command had to be killed, and the moment when it ended.
fn wait(
    mut child: Child,
    family: &Family,
    must_stop: impl Fn() -> bool,
) -> io::Result<(Option<i32>, Instant)> {
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send((child.wait(), Instant::now())));
    let mut is_killed = false;
    loop {
        if let Ok((status, end)) = ended.recv_timeout(POLL) {
            let status = shell_status(status?);
            return Ok(((!is_killed).then_some(status), end));
        }
        if must_stop() {
            family.send(Signal::KILL);
            is_killed = true;
        }
    }
}

fn read_from_start(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
