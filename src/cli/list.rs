use super::shared::console::Console;
use super::shared::flags::SelectArgs;
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::list::{Line, list};
use anyhow::Result;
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

pub fn run(args: Args) -> Result<Status> {
    let listed = list(&args.select.selection(), &Console)?;
    args.json
        .emit(&listed.contexts, || text(&listed.contexts))?;
    if listed.lost > 0 {
        let lost = counted(listed.lost, "more context");
        output::warn(format!("{lost} missing from the file"));
    }
    Ok(Status::Found.when(listed.lost > 0))
}

fn text(lines: &[Line]) -> String {
    let width = |column: fn(&Line) -> &str| {
        lines
            .iter()
            .map(|line| column(line).len())
            .fold(4, usize::max)
            .min(40)
    };
    let id = width(|line| &line.id);
    let tier = width(|line| &line.tier);
    let mut text = format!(
        "{:id$}  {:tier$}  {:>6}  {:>6}  Method\n",
        "Id", "Tier", "IL", "Code"
    );
    for line in lines {
        text += &printable(&format!(
            "{:id$}  {:tier$}  {:>6}  {:>6}  {}",
            line.id, line.tier, line.il_bytes, line.live_bytes, line.method
        ));
        text.push('\n');
    }
    text
}
