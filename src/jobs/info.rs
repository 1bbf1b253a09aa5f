//! Summarising collections: their processes, tiers and assemblies.

use super::progress::Progress;
use super::selection::{self, Selection};
use anyhow::Result;
use serde_json::{Value, json};
use spmi_replayer::Selected;
use spmi_store::{Collection, Damage, FORMAT_VERSION, Header};
use std::collections::BTreeMap;

pub struct Info {
    pub inventory: Inventory,
    pub tiers: BTreeMap<String, Sums>,
    pub assemblies: BTreeMap<String, Sums>,
}

#[derive(Default)]
pub struct Sums {
    pub contexts: u64,
    pub il_bytes: u64,
    pub code_bytes: u64,
}

impl Sums {
    fn add(&mut self, header: &Header) {
        self.contexts += 1;
        self.il_bytes += u64::from(header.il_bytes);
        self.code_bytes += u64::from(header.live_bytes);
    }
}

/// What some collections hold, and what of it cannot be read.
pub struct Inventory {
    pub collections: Vec<Collection>,
    /// Those that are selected, damaged or not.
    pub contexts: usize,
    pub damage: Vec<Damage>,
}

impl Inventory {
    /// Decodes every selected page, in parallel, to see what cannot be.
    pub fn take(selected: Selected) -> Result<Inventory> {
        let keep_nothing = |(): &mut (), _: Vec<spmi_replayer::Item>| Ok(Vec::<()>::new());
        let results = selected.map_batches(selection::cores(), keep_nothing)?;
        Ok(Inventory {
            contexts: selected.count() + selected.lost_count(),
            damage: results.damage,
            collections: selected.collections,
        })
    }

    /// The fields that `info` and `check` share. `interface` is empty if the collections differ in
    /// it.
    pub fn json(&self) -> Value {
        let version = self.collections[0].version;
        let is_shared = self
            .collections
            .iter()
            .all(|other| other.version == version);
        let file = |collection: &Collection| {
            json!({
                "path": collection.path.to_string_lossy(),
                "bytes": collection.file_bytes,
                "format": FORMAT_VERSION,
                "interface": collection.version.guid().to_string(),
                "platform": collection.platform(),
                "contexts": collection.context_count(),
                "processes": collection.processes(),
            })
        };
        json!({
            "contexts": self.contexts,
            "damaged": self.damage.len(),
            "processes": self.collections.iter().map(Collection::process_count).sum::<usize>(),
            "interface": if is_shared { version.guid().to_string() } else { String::new() },
            "files": self.collections.iter().map(file).collect::<Vec<_>>(),
        })
    }
}

pub fn info(selection: &Selection, progress: &dyn Progress) -> Result<Info> {
    let selected = selection.select(progress)?;
    let mut tiers: BTreeMap<String, Sums> = BTreeMap::new();
    let mut assemblies: BTreeMap<String, Sums> = BTreeMap::new();
    for (_, header) in selected.headers() {
        tiers.entry(header.tier.clone()).or_default().add(&header);
        let assembly = header.assembly.clone();
        assemblies.entry(assembly).or_default().add(&header);
    }
    Ok(Info {
        inventory: Inventory::take(selected)?,
        tiers,
        assemblies,
    })
}
