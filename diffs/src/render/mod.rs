//! A summary in each of its forms.

pub mod annotations;
pub mod cost;
pub mod csv;
pub mod dasm;
pub mod inspection;
pub mod json;
pub mod markdown;
pub mod page;
pub mod tables;
pub mod terminal;
pub mod trend;
pub mod view;

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};

use crate::summary::Summary;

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
            Ok(fs::write(path, page::comparison::render(summary)?)?)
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
