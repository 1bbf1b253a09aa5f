//! Comparing what two JITs spend on compiling.

use super::comparison::{self, Comparison, Counting};
use super::jits::Pair;
use super::progress::Progress;
use super::selection::Selection;
use anyhow::Result;
use spmi_replayer::Settings;

pub struct Request {
    pub jits: Pair,
    pub selection: Selection,
    pub settings: Settings,
    pub counting: Counting,
}

pub fn tpdiff(request: &Request, progress: &dyn Progress) -> Result<Comparison> {
    let selected = request.selection.select(progress)?;
    let sides = request.jits.sides()?;
    comparison::cost(
        selected,
        &sides,
        &request.settings,
        request.counting,
        progress,
    )
}
