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

/// The instructions executed in one library, from a dump made with `--compress-strings=no`.
fn instructions_in(dump: &str, library: &Path) -> u64 {
    let mut total = 0;
    let mut is_inside = false;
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
