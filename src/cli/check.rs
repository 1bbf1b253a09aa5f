use super::shared::console::Console;
use super::shared::flags::SelectArgs;
use super::shared::output::{JsonArg, Status};
use crate::jobs::check::{Checked, check};
use anyhow::Result;
use serde_json::json;
use spmi_diffs::text::{counted, printable, thousands};

/// Read collections whole, and name what is damaged
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi check -c app.spmi
  spmi check -c collections/ --json report.json")]
pub struct Args {
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    select: SelectArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let checked = check(&args.select.selection(), &Console)?;
    let mut json = checked.inventory.json();
    json["damage"] = json!(checked.inventory.damage);
    json["structure"] = json!(checked.structure);
    args.json.emit(&json, || text(&checked))?;
    Ok(Status::Found.when(checked.is_damaged()))
}

fn text(checked: &Checked) -> String {
    let damage = &checked.inventory.damage;
    let named = damage.iter().filter(|lost| !lost.id.is_empty());
    let mut lines: Vec<String> = named
        .map(|lost| format!("{}  {}: {}", lost.id, lost.method, lost.detail))
        .collect();
    if let nameless @ 1.. = damage.len() - lines.len() {
        lines.push(format!(
            "{} lost, names and all",
            counted(nameless, "context")
        ));
    }
    lines.extend(checked.structure.iter().cloned());
    let contexts = counted(checked.inventory.contexts, "context");
    lines.push(format!(
        "{contexts}, {} damaged",
        thousands(damage.len() as u64)
    ));
    if checked.is_damaged() {
        lines.push("`spmi merge -o NEW FILE` copies what is whole into a sound file".to_owned());
    }
    let lines = lines.iter().map(|line| format!("{}\n", printable(line)));
    lines.collect()
}
