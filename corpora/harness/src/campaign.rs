//! A long run over many seeds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;

use crate::compare::{Comparison, Difference, compare};
use crate::mode::{Mode, Variant};
use crate::platform::Platform;
use crate::unit::{FAMILY, Unit};

/// Programs share their assemblies and their processes, this many at a time.
const BATCH: u64 = 10 * FAMILY;

/// The variants that each batch runs in.
pub enum Plan {
    Every(Vec<Variant>),
    /// Optimised code, and other variants in turn. These are the optional passes.
    Rotation(Vec<String>),
}

impl Plan {
    /// Of 20 batches, 2 run under GC stress, 2 tiered, 2 in Tier 0, 1 as a Debug build, and 3
    /// without one pass.
    fn variants(&self, batch: u64) -> Vec<Variant> {
        let passes = match self {
            Plan::Every(variants) => return variants.clone(),
            Plan::Rotation(passes) => passes,
        };
        let cycle = batch as usize / 20;
        let turn = batch as usize % 20;
        let other: Variant = match turn {
            1 if cycle % 2 == 1 => Mode::Tier0Collecting.into(),
            1 | 11 => Mode::OptimisedCollecting.into(),
            3 | 13 => Mode::Tiered.into(),
            5 | 15 => Mode::Tier0.into(),
            7 => Mode::Debuggable.into(),
            17..=19 if !passes.is_empty() => {
                Variant::without_pass(&passes[(3 * cycle + turn - 17) % passes.len()])
            }
            _ => return vec![Mode::Optimised.into()],
        };
        vec![Mode::Optimised.into(), other]
    }
}

pub struct Campaign<'a> {
    pub platform: &'a Platform,
    pub plan: Plan,
    /// Options that every variant gets.
    pub options: Vec<(String, String)>,
    /// How many differences are reduced. The others are only named.
    pub reductions: usize,
    /// Where differing programs are saved.
    pub folder: PathBuf,
    /// No batch starts after this time.
    pub time_limit: Option<Duration>,
    pub stops_at_difference: bool,
}

#[derive(Default)]
pub struct Totals {
    /// Programs that were compared, by variant.
    pub compared: BTreeMap<String, usize>,
    pub differences: usize,
    pub left_out: usize,
}

impl Campaign<'_> {
    pub fn run_seeds(&self, seeds: Range<u64>, totals: &Mutex<Totals>) -> Result<()> {
        let start = Instant::now();
        let goes_on = |_: &u64| {
            let has_found = totals.lock().expect("no holder panics").differences > 0;
            self.time_limit.is_none_or(|limit| start.elapsed() < limit)
                && !(self.stops_at_difference && has_found)
        };
        let batches = seeds.start / BATCH..seeds.end.div_ceil(BATCH);
        batches
            .take_while(goes_on)
            .par_bridge()
            .try_for_each(|batch| {
                let first = batch * BATCH;
                let own = seeds.start.max(first)..seeds.end.min(first.saturating_add(BATCH));
                self.run(
                    &format!("seeds {own:?}"),
                    &Unit::generated(own),
                    batch,
                    totals,
                )
            })
    }

    /// Prints what it finds as it goes.
    pub fn run(
        &self,
        name: &str,
        units: &[Unit],
        batch: u64,
        totals: &Mutex<Totals>,
    ) -> Result<()> {
        let mut variants = self.plan.variants(batch);
        for variant in &mut variants {
            variant.options.extend(self.options.iter().cloned());
        }
        let Comparison {
            compared,
            differences,
            left_out,
        } = compare(self.platform, units, &variants)?;
        for (seed, why) in &left_out {
            println!("seed {seed} is left out: {why}");
        }
        let found_before = {
            let mut totals = totals.lock().expect("no holder panics");
            for (variant, count) in variants.iter().zip(compared) {
                *totals.compared.entry(variant.to_string()).or_default() += count;
            }
            totals.left_out += left_out.len();
            totals.differences += differences.len();
            totals.differences - differences.len()
        };
        eprintln!("{name}: {} differences", differences.len());
        for (index, difference) in differences.into_iter().enumerate() {
            self.tell(difference, found_before + index < self.reductions)?;
        }
        Ok(())
    }

    fn tell(&self, mut difference: Difference, reduces: bool) -> Result<()> {
        let Difference {
            variant, outcome, ..
        } = &difference;
        let mut text = format!(
            "DIFFERENT: seed {} {outcome} ({variant})\n",
            difference.seed()
        );
        if reduces {
            if !difference.reduce(self.platform)? {
                text += "  It is not reduced: alone, it did not differ in that way.\n";
            }
            text += &crate::marked::plain(&difference.unit.text);
            text += &difference.save(self.platform, &self.folder)?;
        }
        print!("{text}");
        Ok(())
    }
}
