use super::merge::Destination;
use crate::args::{self, ReplayArgs, SelectArgs};
use crate::output::Status;
use anyhow::Result;
use jit_ee::record::Record;
use jit_host::JitSpec;
use spmi_replayer::{Facts, Item};
use std::collections::HashMap;

/// Copy the selected contexts into a collection of their own
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi extract -c app.spmi --id 3fa94c07d1be --jit new/libclrjit.so -o repro.spmi
  spmi extract -c app.spmi --assembly Shop -o shop.spmi")]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    /// Take along exactly the facts that this JIT borrows from other contexts
    #[arg(long = "jit", value_name = "JIT")]
    jits: Vec<JitSpec>,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    replay: ReplayArgs,
}

/// Without `--jit`, a selection up to this size takes along every fact about the things that it
/// mentions.
const SMALL_SELECTION: usize = 16;

pub fn run(args: Args) -> Result<Status> {
    args.destination.check_free()?;
    let selected = args.select.select()?;
    let sides = args
        .jits
        .iter()
        .map(|jit| args::side(jit, []))
        .collect::<Result<Vec<_>>>()?;
    let key = |item: &Item| (item.process.uid, item.context.header.id.clone());
    let mut borrowed: HashMap<_, Vec<Record>> = HashMap::new();
    if !sides.is_empty() {
        let results = spmi_replayer::replay(
            &selected,
            &sides,
            &args.replay.settings(),
            |item, _, replayed| {
                (
                    key(item),
                    replayed
                        .into_iter()
                        .map(|side| side.borrowed)
                        .collect::<Vec<_>>(),
                )
            },
        )?;
        results
            .rows
            .into_iter()
            .for_each(|(key, facts)| borrowed.entry(key).or_default().extend(facts));
    }
    args.destination.copy(&selected, |item| {
        let related = (sides.is_empty() && selected.count() <= SMALL_SELECTION)
            .then(|| Facts::related_to(item));
        for facts in borrowed
            .remove(&key(item))
            .into_iter()
            .flatten()
            .chain(related)
        {
            item.context.record.0.extend(facts.0);
        }
    })
}
