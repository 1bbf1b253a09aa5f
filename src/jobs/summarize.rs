//! Joining the results of shards into the report that one run would have made.

use anyhow::{Context, Result};
use spmi_diffs::Report;
use spmi_diffs::render::json;
use std::path::{Path, PathBuf};

pub fn summarize(results: &[PathBuf]) -> Result<Report> {
    let mut parts = Vec::new();
    for path in results {
        let report = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        parts.push((path.display().to_string(), report));
    }
    Report::join(parts)
}

fn read(path: &Path) -> Result<Report> {
    json::read(&String::from_utf8_lossy(&std::fs::read(path)?))
}
