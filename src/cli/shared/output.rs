//! What every command prints the same way: results, warnings and the exit status.

use crate::jobs::files;
use anyhow::{Context, Result};
use serde::Serialize;
use spmi_diffs::render::tables::Table;
use spmi_diffs::render::terminal::{Style, render_tables};
use spmi_diffs::text::{counted, printable};
use spmi_store::Damage;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Of two statuses, the greater wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Clean,
    /// Differences, damage, or a tripped gate.
    Found,
    /// The job could not be done.
    Trouble,
    JitFailed,
    /// The status of the user's command, which was not 0.
    Workload(i32),
}

impl Status {
    /// This status if `condition` holds, and otherwise a clean one.
    pub fn when(self, condition: bool) -> Status {
        if condition { self } else { Status::Clean }
    }

    pub fn of_workload(status: i32) -> Status {
        Status::Workload(status).when(status != 0)
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> ExitCode {
        ExitCode::from(match status {
            Status::Clean => 0,
            Status::Found => 1,
            Status::Trouble => 2,
            Status::JitFailed => 3,
            // Windows has 32 bits of status, and `ExitCode` only eight.
            Status::Workload(status) => std::process::exit(status),
        })
    }
}

/// Writes to the standard output. A reader that has left, as `head` does, is not an error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout()
        .lock()
        .write_all(text.as_bytes())
        .and_then(|()| io::stdout().flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}

/// One line on the standard error.
pub fn note(label: &str, message: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{label}: {}", printable(message.as_ref()));
}

pub fn warn(message: impl AsRef<str>) {
    note("warning", message);
}

pub fn style() -> Style {
    let is_terminal = io::stdout().is_terminal();
    let columns = jit_platform::terminal::columns();
    let is_wanted = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let colour = is_terminal && is_wanted && jit_platform::terminal::enable_colour();
    Style {
        colour,
        width: if columns == 0 { 160 } else { columns },
        examples: 3,
        example_lines: 40,
    }
}

pub fn tables(tables: &[Table]) -> String {
    render_tables(tables, style())
}

/// Warns of contexts that could not be read, naming the first few.
pub fn report_damage(damage: &[Damage]) -> Status {
    for lost in damage.iter().filter(|lost| !lost.id.is_empty()).take(3) {
        warn(format!("{} {}: {}", lost.id, lost.method, lost.detail));
    }
    if !damage.is_empty() {
        warn(format!(
            "skipped {}; `spmi check` lists them",
            counted(damage.len(), "damaged context")
        ));
    }
    Status::Found.when(!damage.is_empty())
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct JsonArg {
    /// Write the result as JSON; `-` is the standard output, in place of the tables
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

impl JsonArg {
    pub fn is_stdout(&self) -> bool {
        self.json.as_deref() == Some(Path::new("-"))
    }

    /// Writes the JSON, if it was asked for.
    pub fn write(&self, value: &impl Serialize) -> Result<()> {
        let Some(path) = &self.json else {
            return Ok(());
        };
        let text = files::json_text(value)?;
        if self.is_stdout() {
            return print(&text);
        }
        files::write(path, &text)
    }

    /// Prints the text unless the JSON takes its place, and writes the JSON.
    pub fn emit(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if !self.is_stdout() {
            print(&text())?;
        }
        self.write(value)
    }
}
