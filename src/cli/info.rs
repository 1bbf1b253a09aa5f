use super::shared::console::Console;
use super::shared::flags::SelectArgs;
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::info::{Sums, info};
use anyhow::Result;
use serde_json::{Value, json};
use spmi_diffs::render::tables::{Cell, Table, amount, count};
use spmi_store::Collection;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const ROWS: usize = 12;

/// Summarise collections: their processes, tiers and assemblies
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi info -c app.spmi
  spmi info -c collections/ --assembly System.Linq --json -")]
pub struct Args {
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    select: SelectArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let info = info(&args.select.selection(), &Console)?;
    let mut json = info.inventory.json();
    json["tiers"] = context_counts(&info.tiers);
    json["assemblies"] = context_counts(&info.assemblies);
    args.json.emit(&json, || {
        output::tables(&[
            files(&info.inventory.collections),
            processes(&info.inventory.collections),
            sums_table("Tiers", "Tier", &info.tiers),
            sums_table("Assemblies", "Assembly", &info.assemblies),
        ])
    })?;
    Ok(output::report_damage(&info.inventory.damage))
}

fn context_counts(groups: &BTreeMap<String, Sums>) -> Value {
    let counts = groups
        .iter()
        .map(|(name, sums)| (name, json!(sums.contexts)));
    counts.collect()
}

fn sums_table(title: &str, column: &'static str, groups: &BTreeMap<String, Sums>) -> Table {
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_key(|(_, sums)| Reverse(sums.contexts));
    let rows = groups.into_iter().map(|(name, sums)| {
        vec![
            Cell::Code(name.clone()),
            amount(sums.contexts),
            amount(sums.il_bytes),
            amount(sums.code_bytes),
        ]
    });
    Table::new(
        title,
        &[column, "Contexts", "IL bytes", "Code bytes"],
        rows,
        ROWS,
    )
}

fn files(collections: &[Collection]) -> Table {
    let cells = |collection: &Collection| {
        let version = collection.version;
        vec![
            Cell::Code(collection.path.display().to_string()),
            Cell::Text(format!("{version} ({})", version.guid())),
            Cell::Text(collection.platform()),
            count(collection.context_count()),
            count(collection.process_count()),
            amount(collection.file_bytes),
        ]
    };
    Table::new(
        "Collections",
        &[
            "File",
            "Interface",
            "Platform",
            "Contexts",
            "Processes",
            "Bytes",
        ],
        collections.iter().map(cells),
        usize::MAX,
    )
}

/// Processes that are alike are one row.
fn processes(collections: &[Collection]) -> Table {
    let mut alike: BTreeMap<_, usize> = BTreeMap::new();
    let mut jits = Vec::new();
    for process in collections.iter().flat_map(Collection::processes) {
        let mut numbers = Vec::new();
        for jit in process.jits.lines() {
            if !jits.iter().any(|known| known == jit) {
                jits.push(jit.to_owned());
            }
            numbers.extend(
                jits.iter()
                    .position(|known| known == jit)
                    .map(|index| format!("[{}]", index + 1)),
            );
        }
        *alike
            .entry((process.name, numbers, process.options))
            .or_default() += 1;
    }
    let rows = alike.into_iter().map(|((name, numbers, options), size)| {
        let (live, shadows) = numbers.split_at(numbers.len().min(1));
        vec![
            Cell::Code(name),
            count(size),
            Cell::Text(live.join("")),
            Cell::Text(shadows.join(" ")),
            Cell::Code(options),
        ]
    });
    let mut table = Table::new(
        "Processes",
        &["Program", "Count", "Live JIT", "Shadows", "Settings"],
        rows,
        ROWS,
    );
    table.notes.extend(
        jits.iter()
            .zip(1..)
            .map(|(jit, number)| Cell::Code(format!("[{number}] {jit}"))),
    );
    table
}
