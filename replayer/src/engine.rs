//! Running the selected contexts on each side.

use crate::batch::{Batch, Run, Settings, Workers, check_version};
use crate::cache::Cache;
use crate::client::Worker;
use crate::outcome::Replayed;
use crate::selection::{Item, Results, Selected};
use crate::side::Side;
use anyhow::{Context, Result};
use jit_ee::Target;
use jit_host::OptionsRead;
use spmi_store::Damage;
use std::sync::Mutex;

/// Starts each side once per collection, to find a wrong library or option before any work is done.
pub fn check_sides(selected: &Selected, sides: &[Side]) -> Result<()> {
    let mut read = OptionsRead::default();
    let mut started = Vec::<Worker>::new();
    for item in selected.samples() {
        for side in sides {
            let resolved = side
                .resolve(&item.process, item.process.origin.architecture)
                .with_context(|| format!("cannot replay {}", item.collection.path.display()))?;
            let worker = match started
                .iter()
                .position(|worker| worker.setup == resolved.setup)
            {
                Some(index) => started.swap_remove(index),
                None => Worker::start(resolved.setup.clone())?,
            };
            check_version(worker.guid, &resolved, &item)?;
            read.names.extend(worker.read.names.iter().cloned());
            read.not_hexadecimal
                .extend(worker.read.not_hexadecimal.clone());
            started.push(worker);
        }
    }
    if started.is_empty() {
        return Ok(());
    }
    read.check(sides.iter().flat_map(|side| side.spec.options.keys()))
}

/// Replays every selected context, for each target, on every side. `each` gets one [`Replayed`] per
/// side, and runs on several threads at once; its results come back in the order of the
/// collections.
pub fn replay<R: Send>(
    selected: &Selected,
    sides: &[Side],
    settings: &Settings,
    each: impl Fn(&Item, Target, Vec<Replayed>) -> R + Sync,
) -> Result<Results<R>> {
    check_sides(selected, sides)?;
    let run = Run::new(selected, settings);
    let cache = settings
        .cache
        .as_deref()
        .filter(|_| settings.counter.is_none())
        .and_then(Cache::open);
    let found_damaged = Mutex::new(Vec::new());
    let mut results =
        selected.map_batches(settings.jobs, |workers: &mut Vec<Workers>, items| {
            workers.resize_with(sides.len(), Workers::default);
            let mut per_target = Vec::new();
            let targets = settings.targets_for(items[0].process.origin.architecture);
            for &target in &targets {
                let mut per_side = Vec::new();
                for (index, (workers, side)) in workers.iter_mut().zip(sides).enumerate() {
                    let resolved = side.resolve(&items[0].process, target)?;
                    let cache = cache.as_ref().filter(|_| !side.prints());
                    let shelf = cache
                        .and_then(|cache| cache.shelf(&items[0], (index, side), &resolved, target));
                    let batch = Batch {
                        run: &run,
                        side,
                        side_index: index,
                        resolved,
                        target,
                    };
                    per_side.push(batch.replay(workers, &items, shelf.as_deref())?.into_iter());
                }
                per_target.push(per_side);
            }
            let mut rows = Vec::with_capacity(items.len() * per_target.len());
            for item in &items {
                let take = |per_side: &mut Vec<std::vec::IntoIter<Replayed>>| {
                    per_side.iter_mut().filter_map(Iterator::next).collect()
                };
                let replayed: Vec<Vec<Replayed>> = per_target.iter_mut().map(take).collect();
                if let Some(detail) = replayed
                    .iter()
                    .flatten()
                    .find_map(|side| side.damage.clone())
                {
                    let header = &item.context.header;
                    let damage = Damage {
                        id: header.id.clone(),
                        method: header.method.clone(),
                        detail,
                    };
                    found_damaged
                        .lock()
                        .expect("no panic while locked")
                        .push(damage);
                    continue;
                }
                rows.extend(
                    targets
                        .iter()
                        .zip(replayed)
                        .map(|(&target, sides)| each(item, target, sides)),
                );
            }
            Ok(rows)
        })?;
    let mut found_damaged = found_damaged.into_inner().expect("no panic while locked");
    found_damaged.sort_by(|first, second| first.id.cmp(&second.id));
    results.damage.extend(found_damaged);
    Ok(results)
}
