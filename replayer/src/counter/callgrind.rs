//! Counting instructions under valgrind's callgrind.

use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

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

/// Requests to callgrind. They do nothing in a program that does not run under it.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(super) enum Callgrind {
    /// Writes the counts to the next numbered file, and zeroes them.
    Dump = 0x4354_0000,
    Zero = 0x4354_0001,
    /// Until this, a program started with `--instr-atstart=no` runs several times faster.
    Start = 0x4354_0004,
}

impl Callgrind {
    pub(super) fn request(self) {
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
}
