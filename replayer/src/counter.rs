//! Counting the instructions that a JIT executes for each compile: by the CPU's counter, or under
//! callgrind.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Counter {
    /// All user-mode instructions of a compile, the replayer's answers included.
    Hardware,
    /// Those in the JIT's own library.
    Valgrind,
}

impl Counter {
    pub fn name(self) -> &'static str {
        match self {
            Counter::Hardware => "hardware",
            Counter::Valgrind => "valgrind",
        }
    }

    /// Itself, if it works on this machine.
    pub fn available(self) -> Result<Counter> {
        if self == Counter::Hardware {
            Hardware::instructions()
                .context("this machine has no instruction counter that may be read")?;
        } else {
            let starts = Command::new("valgrind")
                .arg("--version")
                .output()
                .is_ok_and(|output| output.status.success());
            ensure!(
                starts,
                "counting instructions without a hardware counter needs valgrind, which is not on PATH"
            );
        }
        Ok(self)
    }

    /// How many times as long a compile may take.
    pub(crate) fn slowdown(self) -> u32 {
        if self == Counter::Valgrind { 50 } else { 1 }
    }
}

/// The worker's end of a counter.
pub(crate) struct Meter {
    hardware: Option<Hardware>,
    measured: u64,
}

impl Meter {
    pub(crate) fn new(counter: Counter) -> Result<Meter> {
        Ok(Meter {
            hardware: (counter == Counter::Hardware)
                .then(Hardware::instructions)
                .transpose()?,
            measured: 0,
        })
    }

    /// Runs a compile. The reading is its instructions or, under callgrind, the number to give
    /// [`Dumps::take`].
    pub(crate) fn measure<T>(&mut self, mut compile: impl FnMut() -> T) -> Result<(T, u64)> {
        if self.measured == 0 {
            // What a JIT sets up on first use is not this method's cost.
            compile();
            Callgrind::Start.request();
        }
        self.measured += 1;
        if let Some(hardware) = &self.hardware {
            let (before, result) = (hardware.read()?, compile());
            return Ok((result, hardware.read()? - before));
        }
        Callgrind::Zero.request();
        let result = compile();
        Callgrind::Dump.request();
        Ok((result, self.measured))
    }
}

/// The replayer's end of callgrind: the folder in which one worker leaves a file for each compile.
pub(crate) struct Dumps {
    folder: TempDir,
    library: PathBuf,
}

impl Dumps {
    pub(crate) fn new(library: &Path) -> Result<Dumps> {
        Ok(Dumps {
            folder: tempfile::tempdir()?,
            library: library.canonicalize()?,
        })
    }

    /// This program under callgrind, ready for its arguments.
    pub(crate) fn command(&self) -> Result<Command> {
        let mut output = OsString::from("--callgrind-out-file=");
        output.push(self.folder.path().join("dump"));
        let mut command = Command::new("valgrind");
        command.args([
            "--command-line-only=yes",
            "--tool=callgrind",
            "--quiet",
            "--vgdb=no",
            "--instr-atstart=no",
            "--demangle=no",
        ]);
        command.args([
            "--compress-strings=no",
            "--compress-pos=no",
            "--dump-line=no",
            "--separate-recs=1",
        ]);
        command.arg(output).arg(std::env::current_exe()?);
        Ok(command)
    }

    pub(crate) fn take(&self, number: u64) -> Result<u64> {
        let path = self.folder.path().join(format!("dump.{number}"));
        let dump = std::fs::read(&path).context("callgrind wrote no counts")?;
        std::fs::remove_file(path)?;
        let count = instructions_in(&String::from_utf8_lossy(&dump), &self.library);
        ensure!(
            count > 0,
            "callgrind counted nothing in {}",
            self.library.display()
        );
        Ok(count)
    }
}

/// The kernel's count of an event in this thread, in user mode.
struct Hardware(File);

/// The first version of `perf_event_attr` (perf_event_open(2)).
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sampling: [u64; 3],
    flags: u64,
    rest: [u64; 2],
}

impl Hardware {
    /// Fails on most virtual machines, and where `perf_event_paranoid` is above 2.
    fn instructions() -> io::Result<Self> {
        const TYPE_HARDWARE: u32 = 0;
        const INSTRUCTIONS: u64 = 1;
        Self::open(TYPE_HARDWARE, INSTRUCTIONS)
    }

    fn open(kind: u32, config: u64) -> io::Result<Self> {
        // A pinned counter is never shared out among others: it counts all the time, or reading it
        // fails.
        const PINNED: u64 = 1 << 2;
        const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 1 << 5 | 1 << 6;
        let flags = PINNED | EXCLUDE_KERNEL_AND_HYPERVISOR;
        let attributes = Attributes {
            kind,
            size: size_of::<Attributes>() as u32,
            config,
            flags,
            ..Attributes::default()
        };
        // SAFETY: the attributes have the size they claim. The other arguments mean this thread,
        // any CPU and no group.
        match unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &raw const attributes,
                0,
                -1,
                -1,
                0usize,
            )
        } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new.
            descriptor => Ok(Self(unsafe { File::from_raw_fd(descriptor as i32) })),
        }
    }

    fn read(&self) -> io::Result<u64> {
        let mut count = [0; 8];
        (&self.0).read_exact(&mut count)?;
        Ok(u64::from_ne_bytes(count))
    }
}

/// Requests to callgrind. They do nothing in a program that does not run under it.
#[derive(Clone, Copy)]
#[repr(u64)]
enum Callgrind {
    /// Writes the counts to the next numbered file, and zeroes them.
    Dump = 0x4354_0000,
    Zero = 0x4354_0001,
    /// Until this, a program started with `--instr-atstart=no` runs several times faster.
    Start = 0x4354_0004,
}

impl Callgrind {
    fn request(self) {
        let request = [self as u64, 0, 0, 0, 0, 0];
        // SAFETY: on a real CPU the rotations add up to nothing. Valgrind knows them, and reads the
        // request.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") request.as_ptr(), inout("rdx") 0usize => _, out("rdi") _,
            );
        }
    }
}

/// The instructions executed in one library, from a dump made with `--compress-strings=no`.
fn instructions_in(dump: &str, library: &Path) -> u64 {
    let (mut total, mut is_inside) = (0, false);
    let mut lines = dump.lines();
    while let Some(line) = lines.next() {
        if let Some(object) = line.strip_prefix("ob=") {
            is_inside = Path::new(object) == library;
        } else if line.starts_with("calls=") {
            // The next line is the cost of the callee.
            lines.next();
        } else if is_inside && line.starts_with(|c: char| c.is_ascii_digit()) {
            total += line
                .rsplit(' ')
                .next()
                .and_then(|count| count.parse().ok())
                .unwrap_or(0);
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_library_itself_counts() {
        let dump = "events: Ir\nob=/spmi\nfn=replay\n0 7\ncob=/jit.so\ncfn=compile\ncalls=1 0\n0 900\n\n\
                    ob=/jit.so\nfn=compile\n0 500\ncob=/spmi\ncfn=answer\ncalls=2 0\n0 380\n0 20\n\nob=/spmi\nfn=answer\n0 380\ntotals: 907\n";
        assert_eq!(instructions_in(dump, Path::new("/jit.so")), 520);
    }

    /// Few test machines count instructions, but the same call counts page faults.
    #[test]
    fn the_kernel_accepts_the_attributes() {
        const TYPE_SOFTWARE: u32 = 1;
        const PAGE_FAULTS: u64 = 2;
        match Hardware::open(TYPE_SOFTWARE, PAGE_FAULTS) {
            Ok(counter) => {
                let before = counter.read().unwrap();
                std::hint::black_box(vec![1u8; 64 << 20]);
                assert!(counter.read().unwrap() > before);
            }
            Err(error) => {
                assert!(
                    matches!(
                        error.raw_os_error(),
                        Some(libc::EACCES | libc::EPERM | libc::ENOSYS)
                    ),
                    "{error}"
                )
            }
        }
    }
}
