use crate::args::SelectArgs;
use crate::output::{self, JsonArg, Status};
use anyhow::Result;
use serde_json::{Value, json};
use spmi_diffs::render::tables::{Cell, Table, amount, count};
use spmi_replayer::Selected;
use spmi_store::{Collection, Damage, FORMAT_VERSION, Header};
use std::collections::BTreeMap;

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

/// Contexts, IL bytes and code bytes, by name.
#[derive(Default)]
struct Tally(BTreeMap<String, [u64; 3]>);

impl Tally {
    fn add(&mut self, name: &str, header: &Header) {
        let sums = self.0.entry(name.to_owned()).or_default();
        *sums = [
            sums[0] + 1,
            sums[1] + u64::from(header.il_bytes),
            sums[2] + u64::from(header.live_bytes),
        ];
    }

    fn json(&self) -> Value {
        self.0
            .iter()
            .map(|(name, sums)| (name.clone(), json!(sums[0])))
            .collect()
    }

    fn table(&self, title: &str, column: &'static str) -> Table {
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.1[0]));
        let cells = |(name, sums): (&String, &[u64; 3])| {
            [Cell::Code(name.clone())]
                .into_iter()
                .chain(sums.map(amount))
                .collect()
        };
        Table::new(
            title,
            &[column, "Contexts", "IL bytes", "Code bytes"],
            rows.into_iter().map(cells),
            12,
        )
    }
}

/// Decodes every selected page, in parallel, to see what cannot be.
pub fn find_damage(selected: &Selected) -> Result<Vec<Damage>> {
    Ok(selected
        .map_batches(crate::args::cores(), |(): &mut (), _| Ok(Vec::<()>::new()))?
        .damage)
}

/// The fields that `info` and `check` share. `interface` is empty if the collections differ in it.
pub fn summary(selected: &Selected, damage: &[Damage]) -> Value {
    let collections = &selected.collections;
    let shared = collections
        .iter()
        .all(|collection| collection.version == collections[0].version);
    let file = |collection: &Collection| {
        json!({
            "path": collection.path.to_string_lossy(), "bytes": collection.file_bytes, "format": FORMAT_VERSION,
            "interface": collection.version.guid().to_string(), "contexts": collection.context_count(),
            "processes": collection.processes(),
        })
    };
    json!({
        "contexts": selected.count() + selected.lost_count(),
        "damaged": damage.len(),
        "processes": collections.iter().map(Collection::process_count).sum::<usize>(),
        "interface": if shared { collections[0].version.guid().to_string() } else { String::new() },
        "files": collections.iter().map(file).collect::<Vec<_>>(),
    })
}

pub fn run(args: Args) -> Result<Status> {
    let selected = args.select.select()?;
    let (damage, mut tiers, mut assemblies) =
        (find_damage(&selected)?, Tally::default(), Tally::default());
    for (_, header) in selected.headers() {
        tiers.add(&header.tier, &header);
        assemblies.add(&header.assembly, &header);
    }
    let mut json = summary(&selected, &damage);
    (json["tiers"], json["assemblies"]) = (tiers.json(), assemblies.json());
    args.json.emit(&json, || {
        let (collections, tiers) = (&selected.collections, tiers.table("Tiers", "Tier"));
        output::tables(&[
            files(collections),
            processes(collections),
            tiers,
            assemblies.table("Assemblies", "Assembly"),
        ])
    })?;
    Ok(output::report_damage(&damage))
}

fn files(collections: &[Collection]) -> Table {
    let cells = |collection: &Collection| {
        let (path, version) = (
            Cell::Code(collection.path.display().to_string()),
            collection.version,
        );
        let sizes = [
            count(collection.context_count()),
            count(collection.process_count()),
            amount(collection.file_bytes),
        ];
        [path, Cell::Text(format!("{version} ({})", version.guid()))]
            .into_iter()
            .chain(sizes)
            .collect()
    };
    Table::new(
        "Collections",
        &["File", "Interface", "Contexts", "Processes", "Bytes"],
        collections.iter().map(cells),
        usize::MAX,
    )
}

/// Processes that are alike are one row.
fn processes(collections: &[Collection]) -> Table {
    let (mut alike, mut jits) = (BTreeMap::<_, usize>::new(), Vec::new());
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
        12,
    );
    table.notes.extend(
        jits.iter()
            .zip(1..)
            .map(|(jit, number)| Cell::Code(format!("[{number}] {jit}"))),
    );
    table
}
