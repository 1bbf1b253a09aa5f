//! The end of a night: its place in the history, and the files that show the history.

use super::config::Config;
use crate::jobs::files::{self, make_folder};
use anyhow::{Context, Result};
use spmi_diffs::Report;
use spmi_diffs::history::{History, Policy};
use spmi_diffs::render::page;
use spmi_diffs::render::trend::{NIGHTS_FOLDER, Trend};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Adds the run to the history, and writes `trend.html` with the pages that it leads to.
pub fn remember(
    report: &mut Report,
    config: &Config,
    history: &History,
    label: &str,
    folder: &Path,
) -> Result<()> {
    let policy = Policy {
        gates: &config.gates,
        accepted: &config.accepted,
        retention: config.retention,
    };
    history
        .add_night(report, label, policy, page::comparison::render)
        .with_context(|| format!("cannot add to {}", config.history.display()))?;
    let entries = history.entries()?;
    if entries.is_empty() {
        return Ok(());
    }
    let nights = folder.join(NIGHTS_FOLDER);
    let pages = write_nights(history, &nights);
    let trend = Trend {
        entries: &entries,
        open: report.open_regressions.as_deref().unwrap_or_default(),
        accepted: &config.accepted,
        pages: pages.with_context(|| format!("cannot write into {}", nights.display()))?,
    };
    files::write(&folder.join("trend.html"), &trend.render()?)
}

/// Makes the folder hold the pages that the history does, and returns their runs. So the history is
/// all that must be carried from night to night.
fn write_nights(history: &History, folder: &Path) -> Result<BTreeSet<i64>> {
    make_folder(folder)?;
    let mut runs = BTreeSet::new();
    for page in history.kept_pages()? {
        let path = folder.join(format!("{}.html", page.run));
        let html = history.page(page.run)?;
        if !fs::read(&path).is_ok_and(|there| there == html) {
            fs::write(&path, html)?;
        }
        runs.insert(page.run);
    }
    for file in fs::read_dir(folder)? {
        let file = file?;
        let name = file.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(".html"));
        let run = stem.and_then(|stem| stem.parse().ok());
        if run.is_some_and(|run| !runs.contains(&run)) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(runs)
}
