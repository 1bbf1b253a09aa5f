//! The end of every comparison: printing it, writing its files, and its exit status.

use super::flags;
use super::output::{self, JsonArg, Status};
use crate::jobs::files::make_folder;
use anyhow::Result;
use spmi_diffs::gates::Gates;
use spmi_diffs::render::json::Json;
use spmi_diffs::render::{terminal, write_folder};
use spmi_diffs::verdict::Verdict;
use spmi_diffs::{Report, Summary};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Reporting")]
pub struct OutputArgs {
    /// Write summary.md, report.html, details.csv, base/*.dasm and diff/*.dasm here
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    pub json: JsonArg,
    /// How many unified diffs to print [default: 1, or all if there are at most 5]
    #[arg(long, value_name = "N")]
    pub examples: Option<usize>,
}

#[derive(clap::Args, Clone, Debug)]
pub struct ReportArgs {
    #[command(flatten)]
    pub output: OutputArgs,
    /// Exit 1 if more than this share of the contexts misses
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = flags::percent)]
    pub max_missed: f64,
    /// Exit 0 when there are differences, as a shard in CI should
    #[arg(long)]
    pub exit_zero_on_diff: bool,
}

impl ReportArgs {
    pub fn emit(&self, report: &Report) -> Result<Status> {
        let summary = Summary::new(
            report,
            &Gates {
                missed_percent: Some(self.max_missed),
                ..Gates::default()
            },
        );
        self.output.emit(&summary)?;
        let differs = summary.totals.different > 0
            || report.unmatched.iter().any(|methods| !methods.is_empty());
        let is_found = differs || summary.verdict == Verdict::Inconclusive;
        Ok(status(&summary).max(Status::Found.when(is_found && !self.exit_zero_on_diff)))
    }
}

impl OutputArgs {
    /// Finds a folder that cannot be written before the work is done, rather than after.
    pub fn prepare(&self) -> Result<()> {
        self.folder.as_deref().map_or(Ok(()), make_folder)
    }

    pub fn emit(&self, summary: &Summary) -> Result<()> {
        let different = summary.totals.different;
        let examples = self
            .examples
            .unwrap_or(if different <= 5 { different } else { 1 });
        let example_lines = if different == 1 { usize::MAX } else { 30 };
        if !self.json.is_stdout() {
            output::print(&terminal::render(
                summary,
                terminal::Style {
                    examples,
                    example_lines,
                    ..output::style()
                },
            ))?;
        }
        let json = || {
            if self.json.json.is_some() {
                self.json.write(&Json::new(summary)?)
            } else {
                Ok(())
            }
        };
        let (json, files) = rayon::join(json, || {
            self.folder
                .as_deref()
                .map_or(Ok(()), |folder| write_folder(summary, folder))
        });
        json.and(files)?;
        if let Some(folder) = &self.folder {
            output::note(
                "spmi",
                format!(
                    "wrote {}, with summary.md, details.csv and the listings",
                    folder.join("report.html").display()
                ),
            );
        }
        Ok(())
    }
}

/// What a comparison comes to, differences aside.
pub fn status(summary: &Summary) -> Status {
    if summary.is_void() {
        output::note(
            "error",
            "nothing was compared: no context was compiled by both sides",
        );
    }
    // A shard's gaps are judged with the differences of all shards.
    let is_open = summary.verdict == Verdict::Inconclusive && summary.report.run.shard.is_none();
    let found = Status::Found
        .when(!summary.gates.tripped.is_empty() || is_open || summary.report.damaged > 0);
    found
        .max(Status::Trouble.when(summary.is_void()))
        .max(Status::JitFailed.when(summary.has_failures()))
}
