//! Processes: their kin, their ends and their time.

use super::signals::Signal;
use std::ffi::{CStr, OsStr};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io, thread};

/// This name still works if the executable is replaced during the run.
const OWN_PROGRAM: &str = "/proc/self/exe";
/// The fields of `/proc/PID/stat` that follow the name.
const STATE_FIELD: usize = 0;
const PARENT_FIELD: usize = 1;
const ZOMBIE: &str = "Z";
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(pub u32);

impl Process {
    pub fn current() -> Process {
        Process(std::process::id())
    }

    fn stat_field(self, index: usize) -> Option<String> {
        let stat = fs::read(format!("/proc/{}/stat", self.0)).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (_name, fields) = stat.rsplit_once(") ")?;
        fields.split(' ').nth(index).map(str::to_owned)
    }

    pub fn parent(self) -> Option<Process> {
        self.stat_field(PARENT_FIELD)?.parse().ok().map(Process)
    }

    fn is_running(self) -> bool {
        self.stat_field(STATE_FIELD)
            .is_some_and(|state| state != ZOMBIE)
    }

    /// Empty if it cannot be read.
    pub fn command_line(self) -> Vec<String> {
        let bytes = fs::read(format!("/proc/{}/cmdline", self.0)).unwrap_or_default();
        String::from_utf8_lossy(&bytes)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }

    /// This process and all that descend from it.
    fn family(self) -> Vec<Process> {
        let with_parent = |entry: fs::DirEntry| {
            let process = Process(entry.file_name().to_str()?.parse().ok()?);
            Some((process, process.parent()?))
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all: Vec<(Process, Process)> = entries.filter_map(with_parent).collect();
        let mut family = vec![self];
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            let children = all.iter().filter(|&&(_, parent)| parent == member);
            family.extend(children.map(|&(child, _)| child));
            next += 1;
        }
        family
    }

    fn send(self, signal: Signal) {
        // SAFETY: sending a signal touches no memory.
        unsafe { libc::kill(self.0 as libc::pid_t, signal.0) };
    }
}

/// A command's process, and all that descend from it.
pub struct Family {
    leader: Process,
    cpu_before: Duration,
}

impl Family {
    /// The flag says whether [`Family::stop`] may follow.
    pub fn start(command: &mut Command, _will_be_stopped: bool) -> io::Result<(Child, Family)> {
        let cpu_before = children_cpu_time();
        let child = command.spawn()?;
        let leader = Process(child.id());
        Ok((child, Family { leader, cpu_before }))
    }

    pub fn send(&self, signal: Signal) {
        for member in self.leader.family() {
            member.send(signal);
        }
    }

    /// Asks all to end, and kills those that have not after a while.
    pub fn stop(&self, grace: Duration) {
        let mut left = self.leader.family();
        left.iter().for_each(|it| it.send(Signal::TERMINATE));
        let deadline = Instant::now() + grace;
        while !left.is_empty() && Instant::now() < deadline {
            thread::sleep(POLL);
            left.retain(|process| process.is_running());
        }
        left.iter().for_each(|it| it.send(Signal::KILL));
    }

    /// Once the command has ended, and if no other child of ours ended meanwhile.
    pub fn cpu_time(&self) -> Duration {
        children_cpu_time() - self.cpu_before
    }
}

/// Starts a program as the user's shell would find it in a folder, or in the current one.
pub fn shell_command(program: &OsStr, folder: Option<&Path>) -> Command {
    let mut command = Command::new(program);
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    command
}

/// A command that starts this very program again, under a name.
pub fn own_program(name: &str) -> Command {
    let mut command = Command::new(OWN_PROGRAM);
    command.arg0(name);
    command
}

/// The size and time of this program's file, which tell one build from another.
pub fn own_build() -> Option<(u64, SystemTime)> {
    let program = fs::metadata(OWN_PROGRAM).ok()?;
    Some((program.len(), program.modified().ok()?))
}

/// An exit status as a shell gives it.
pub fn shell_status(status: ExitStatus) -> i32 {
    const SIGNAL_BASE: i32 = 128;
    let of_signal = status.signal().map(|signal| SIGNAL_BASE + signal);
    status.code().or(of_signal).unwrap_or(1)
}

/// What ended a process that did not exit by itself, as in `signal 11 (Segmentation fault)`.
pub fn fatal_event(status: ExitStatus) -> Option<String> {
    let signal = status.signal()?;
    // SAFETY: the result is a C string that lasts until the next call on this thread.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    Some(format!("signal {signal} ({})", name.to_string_lossy()))
}

/// Ends this process without running anybody's clean-up.
pub fn exit_at_once() -> ! {
    // SAFETY: `_exit` takes any status.
    unsafe { libc::_exit(0) }
}

pub fn thread_cpu_nanos() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as u64
}

/// Of the children that have ended, and of those that they waited for.
fn children_cpu_time() -> Duration {
    // SAFETY: all zeroes is a `rusage`, and the call writes one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    duration(usage.ru_utime) + duration(usage.ru_stime)
}
