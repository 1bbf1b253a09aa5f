//! The flags and the text that `merge` and `extract` share.

use super::output::{self, JsonArg, Status};
use crate::jobs::copy::{Copied, Request};
use crate::jobs::selection::Selection;
use anyhow::Result;
use serde_json::json;
use spmi_diffs::text::counted;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Destination {
    /// The collection to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    json: JsonArg,
}

impl Destination {
    pub fn request(&self, selection: Selection) -> Request {
        Request {
            selection,
            output: self.output.clone(),
            force: self.force,
        }
    }

    pub fn emit(&self, copied: &Copied) -> Result<Status> {
        let json = json!({
            "contexts": copied.contexts,
            "duplicates": copied.duplicates,
            "damaged": copied.damage.len(),
            "processes": copied.processes,
            "interface": copied.version.guid().to_string(),
        });
        self.json.emit(&json, || {
            let contexts = counted(copied.contexts, "context");
            let mut line = format!("Wrote {contexts} to {}", copied.path.display());
            if copied.duplicates > 0 {
                line += &format!(", and dropped {}", counted(copied.duplicates, "duplicate"));
            }
            line + "\n"
        })?;
        Ok(output::report_damage(&copied.damage))
    }
}
