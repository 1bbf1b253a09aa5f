use super::info::{find_damage, summary};
use crate::args::SelectArgs;
use crate::output::{JsonArg, Status};
use anyhow::Result;
use serde_json::json;
use spmi_diffs::text::{counted, printable, thousands};
use spmi_store::Collection;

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

/// Damage that costs no context.
fn structural_damage(collection: &Collection) -> impl Iterator<Item = String> {
    let catalogue = collection
        .pages()
        .filter(|&page| !collection.listing(page).is_intact)
        .count();
    let found = [
        collection
            .totals_damaged
            .then(|| "its totals are damaged".to_owned()),
        (catalogue > 0)
            .then(|| format!("the catalogue of {} is damaged", counted(catalogue, "page"))),
        collection
            .structural_damage()
            .map(|verdict| format!("SQLite says: {verdict}")),
    ];
    found
        .into_iter()
        .flatten()
        .map(|finding| format!("{}: {finding}", collection.path.display()))
}

pub fn run(args: Args) -> Result<Status> {
    let selected = args.select.select()?;
    let damage = find_damage(&selected)?;
    let structure: Vec<String> = selected
        .collections
        .iter()
        .flat_map(structural_damage)
        .collect();
    let is_damaged = !damage.is_empty() || !structure.is_empty();
    let mut json = summary(&selected, &damage);
    (json["damage"], json["structure"]) = (json!(damage), json!(structure));
    args.json.emit(&json, || {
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
        lines.extend(structure.iter().cloned());
        let contexts = counted(selected.count() + selected.lost_count(), "context");
        lines.push(format!(
            "{contexts}, {} damaged",
            thousands(damage.len() as u64)
        ));
        lines.extend(
            is_damaged.then(|| {
                "`spmi merge -o NEW FILE` copies what is whole into a sound file".to_owned()
            }),
        );
        lines
            .iter()
            .map(|line| format!("{}\n", printable(line)))
            .collect()
    })?;
    Ok(Status::Found.when(is_damaged))
}
