//! Copies a collection as if it had been recorded without `--also`: `without_shadows FROM TO`.
//!
//! Tiered recordings do not repeat, so this is how one run gives both a collection that knew nothing
//! of a JIT, and the truth about that JIT. It then holds each answer that the runtime gave to those
//! shadows against what the copy would lend, and prints for each call in how many contexts that is
//! nothing, or something else. That ranking says what the survey should learn to ask next.

use anyhow::{Result, bail};
use jit_ee::record::sharing::{self, Lifetime};
use jit_ee::record::{Entry, Note, Reader, Record, Shown};
use jit_ee::{Call, init_class};
use spmi_replayer::{Facts, Filter, Item, Selected};
use spmi_store::{Collection, Process, Writer};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// The live JIT, and jit-core for two targets.
const DEFAULT_JITS: u64 = 3;
const EXAMPLES: usize = 4;

/// The record without what the given shadows asked, and those entries.
fn split(record: &Record) -> (Record, Record) {
    let mut kept = Record::default();
    let mut dropped = Record::default();
    let mut is_given = false;
    for entry in record.entries() {
        let note = Note::from_tag(entry.tag());
        is_given |= note == Some(Note::Shadow) && entry.arguments().word() >= DEFAULT_JITS;
        let is_name = matches!(
            note,
            Some(Note::ClassName | Note::MemberName | Note::Literal)
        );
        let part = if is_given && !is_name {
            &mut dropped
        } else {
            &mut kept
        };
        part.push(entry.key, entry.answer);
    }
    (kept, dropped)
}

#[derive(Default)]
struct Tally {
    contexts: BTreeSet<String>,
    examples: Vec<String>,
}

/// `initClass` has two ways to say that.
fn both_need_no_check(truth: Entry, lent: &[u8]) -> bool {
    let needs_none = |answer: &[u8]| Reader::new(answer).word() <= init_class::INITIALIZED.into();
    truth.call() == Some(Call::initClass) && needs_none(truth.answer) && needs_none(lent)
}

/// What is wrong with what `item` would be lent in place of a true entry, if anything.
fn fault(facts: &Facts, item: &Item, truth: Entry) -> Result<Option<(&'static str, Vec<u8>)>> {
    // Each asking gives another handle for a movable object, and another dispatch cell.
    let values = || truth.arguments().chain(Reader::new(truth.answer));
    let may_differ = values().any(sharing::is_movable_object)
        || sharing::lifetime(truth) == Some(Lifetime::Interchangeable);
    Ok(match facts.lend(item, truth.key)? {
        None if truth.arguments().any(sharing::is_movable_object) => None,
        None => Some(("missed", Vec::new())),
        Some(lent) if lent != truth.answer && !may_differ && !both_need_no_check(truth, &lent) => {
            Some(("wrong", lent))
        }
        Some(_) => None,
    })
}

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [from, to] = arguments.as_slice() else {
        bail!("usage: without_shadows FROM TO")
    };
    let collection = Collection::open(from)?;
    let mut writer = Writer::create(&to.with_extension("spmi-partial"), collection.version)?;
    let mut truths: HashMap<String, Record> = HashMap::new();
    for number in collection.pages() {
        let page = collection.page(number)?;
        let mut process = Process::clone(&page.process);
        process.jits.truncate(DEFAULT_JITS as usize);
        let process = Arc::new(process);
        for slot in 0..page.headers.len() {
            let mut context = page.context(slot);
            let (kept, dropped) = split(&context.record);
            context.record = kept;
            truths.insert(context.header.id.clone(), dropped);
            writer.add(&process, context)?;
        }
    }
    for process in collection.processes_with_attachments() {
        for attachment in collection.attachments(process, |_| true) {
            writer.attach(process, attachment)?;
        }
    }
    writer.finish(to)?;

    let facts = Facts::default();
    let mut tallies: BTreeMap<(&str, &str), Tally> = BTreeMap::new();
    let mut answers = 0;
    Selected::new(vec![Collection::open(to)?], &Filter::default())?.for_each(|item| {
        let header = &item.context.header;
        let truth = &truths[&header.id];
        for entry in truth.entries() {
            let Some(call) = entry.call() else { continue };
            answers += 1;
            let Some((fault, lent)) = fault(&facts, &item, entry)? else {
                continue;
            };
            let tally = tallies.entry((fault, call.name())).or_default();
            if tally.contexts.insert(header.id.clone()) && tally.contexts.len().is_power_of_two() {
                let symbols = Record([item.context.record.0.as_slice(), &truth.0].concat())
                    .symbols(collection.version);
                let name = |address| {
                    Some(
                        symbols
                            .iter()
                            .find(|symbol| symbol.address == address)?
                            .name
                            .clone(),
                    )
                };
                let [truth, lent] =
                    [entry.answer, &lent].map(|answer| Shown::answer(answer, &name));
                tally.examples.push(format!(
                    "{} {} = {truth}; lent: {lent}",
                    header.id,
                    Shown::key(entry.key, &name)
                ));
            }
        }
        Ok(())
    })?;
    let mut ranking: Vec<_> = tallies.into_iter().collect();
    ranking.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.contexts.len()));
    println!("{answers} answers");
    for ((fault, call), tally) in ranking {
        println!("{fault} {} {call}", tally.contexts.len());
        for example in tally.examples.iter().rev().take(EXAMPLES) {
            println!("    {example}");
        }
    }
    Ok(())
}
