//! Listing contexts, from the catalogue alone.

use super::progress::Progress;
use super::selection::Selection;
use anyhow::Result;
use serde::Serialize;

pub struct Listed {
    pub contexts: Vec<Line>,
    /// How many more there should have been, of which not even a name is left.
    pub lost: usize,
}

#[derive(Serialize)]
pub struct Line {
    pub id: String,
    pub method: String,
    pub tier: String,
    pub il_bytes: u32,
    pub live_bytes: u32,
    pub assembly: String,
}

pub fn list(selection: &Selection, progress: &dyn Progress) -> Result<Listed> {
    let selected = selection.select(progress)?;
    let lines = selected.headers().map(|(_, header)| Line {
        id: header.id,
        method: header.method,
        tier: header.tier,
        il_bytes: header.il_bytes,
        live_bytes: header.live_bytes,
        assembly: header.assembly,
    });
    Ok(Listed {
        contexts: lines.collect(),
        lost: selected.lost_count(),
    })
}
