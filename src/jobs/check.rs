//! Reading collections whole, to name what is damaged.

use super::info::Inventory;
use super::progress::Progress;
use super::selection::Selection;
use anyhow::Result;
use spmi_diffs::text::counted;
use spmi_store::Collection;

pub struct Checked {
    pub inventory: Inventory,
    /// Damage that costs no context, each with the name of its file.
    pub structure: Vec<String>,
}

impl Checked {
    pub fn is_damaged(&self) -> bool {
        !self.inventory.damage.is_empty() || !self.structure.is_empty()
    }
}

pub fn check(selection: &Selection, progress: &dyn Progress) -> Result<Checked> {
    let inventory = Inventory::take(selection.select(progress)?)?;
    let collections = inventory.collections.iter();
    let structure = collections.flat_map(structural_damage).collect();
    Ok(Checked {
        inventory,
        structure,
    })
}

fn structural_damage(collection: &Collection) -> impl Iterator<Item = String> {
    let catalogue = collection
        .pages()
        .filter(|&page| !collection.listing(page).is_intact)
        .count();
    let attachments = collection.damaged_attachments();
    let found = [
        (attachments > 0).then(|| {
            format!(
                "{} of its surveys or samples cannot be read",
                counted(attachments, "part")
            )
        }),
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
