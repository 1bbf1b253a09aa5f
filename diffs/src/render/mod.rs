//! A summary in each of its forms.

pub mod cost;
pub mod csv;
pub mod dasm;
pub mod html;
pub mod json;
pub mod markdown;
mod plot;
pub mod tables;
pub mod terminal;
pub mod trend;

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};

use crate::report::Changed;
use crate::summary::Summary;
use crate::text::{signed, signed_percent};

/// Writes `summary.md`, `report.html`, `details.csv`, `base/` and `diff/`, in place of those of an
/// earlier run.
pub fn write_folder(summary: &Summary, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot make the folder {}", dir.display()))?;
    let names = dasm::file_names(summary.report);
    let file = |name: &str, write: &dyn Fn(&Path) -> Result<()>| {
        let path = dir.join(name);
        write(&path).with_context(|| format!("cannot write {}", path.display()))
    };
    let pages = || {
        file("summary.md", &|path| {
            Ok(fs::write(path, markdown::render(summary))?)
        })?;
        file("report.html", &|path| {
            Ok(fs::write(path, html::render(summary)?)?)
        })?;
        file("details.csv", &|path| {
            Ok(csv::write(
                summary.report,
                &names,
                BufWriter::new(File::create(path)?),
            )?)
        })
    };
    let (listings, pages) = rayon::join(|| dasm::write(summary.report, &names, dir), pages);
    listings.and(pages)
}

/// `+12 (+4.17%) : 3f09c1 - Shop.Cart:Total():int:this (Tier1)`
fn example_heading(changed: Changed) -> String {
    let subject = changed.subject;
    let target = if subject.target == Default::default() {
        String::new()
    } else {
        format!(", {}", subject.target)
    };
    let (bytes, percent) = (
        signed(changed.byte_change()),
        signed_percent(changed.byte_percent()),
    );
    format!(
        "{bytes} ({percent}) : {} - {} ({}{target})",
        subject.id, subject.method, subject.tier
    )
}
