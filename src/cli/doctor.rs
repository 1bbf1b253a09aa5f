use super::shared::output::{self, JsonArg, Status};
use crate::jobs::doctor::{Finding, doctor};
use anyhow::Result;
use serde_json::json;
use spmi_diffs::render::tables::{Cell, Table};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Show the runtimes and JITs found, and what is missing
#[derive(clap::Args)]
#[command(
    after_help = "It exits 1 if a part of spmi itself does not work. A missing .NET or counter only limits what it can do.

Examples:
  spmi doctor
  DOTNET_ROOT=/opt/dotnet-9 spmi doctor --json -"
)]
pub struct Args {
    #[command(flatten)]
    json: JsonArg,
}

pub fn run(args: Args) -> Result<Status> {
    let diagnosis = doctor();
    let json = json!({ "version": VERSION, "findings": diagnosis.findings });
    args.json
        .emit(&json, || output::tables(&[table(&diagnosis.findings)]))?;
    Ok(Status::Found.when(diagnosis.is_broken))
}

fn table(findings: &[Finding]) -> Table {
    let row = |finding: &Finding| {
        let state = if finding.ok { "ok" } else { "missing" };
        let texts = [finding.part.as_str(), state, &finding.detail];
        texts.map(|text| Cell::Text(text.to_owned())).into()
    };
    let columns = ["Part", "State", "Detail"];
    Table::new(
        format!("spmi {VERSION}"),
        &columns,
        findings.iter().map(row),
        usize::MAX,
    )
}
