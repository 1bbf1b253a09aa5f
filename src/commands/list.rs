use crate::args::SelectArgs;
use crate::output::{self, JsonArg, Status};
use anyhow::Result;
use serde::Serialize;
use spmi_diffs::text::{counted, printable};

/// List contexts, one on each line
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi list -c app.spmi --method Cart:Total
  spmi list --tier Tier1 --json -")]
pub struct Args {
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    select: SelectArgs,
}

#[derive(Serialize)]
struct Line {
    id: String,
    method: String,
    tier: String,
    il_bytes: u32,
    live_bytes: u32,
    assembly: String,
}

pub fn run(args: Args) -> Result<Status> {
    let selected = args.select.select()?;
    let line = |h: spmi_store::Header| Line {
        id: h.id,
        method: h.method,
        tier: h.tier,
        il_bytes: h.il_bytes,
        live_bytes: h.live_bytes,
        assembly: h.assembly,
    };
    let lines: Vec<Line> = selected.headers().map(|(_, header)| line(header)).collect();
    args.json.emit(&lines, || {
        let width = |column: fn(&Line) -> &str| {
            lines
                .iter()
                .map(|line| column(line).len())
                .fold(4, usize::max)
                .min(40)
        };
        let (id, tier) = (width(|line| &line.id), width(|line| &line.tier));
        let mut text = format!(
            "{:id$}  {:tier$}  {:>6}  {:>6}  Method\n",
            "Id", "Tier", "IL", "Code"
        );
        for line in &lines {
            text += &printable(&format!(
                "{:id$}  {:tier$}  {:>6}  {:>6}  {}",
                line.id, line.tier, line.il_bytes, line.live_bytes, line.method
            ));
            text.push('\n');
        }
        text
    })?;
    if selected.lost_count() > 0 {
        output::warn(format!(
            "{} missing from the file",
            counted(selected.lost_count(), "more context")
        ));
    }
    Ok(Status::Found.when(selected.lost_count() > 0))
}
