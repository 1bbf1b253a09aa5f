//! Comparing the code that ran in two recordings.

use super::comparison::Comparison;
use super::contexts::{il_counts, subject};
use super::progress::Progress;
use super::selection::{self, cores};
use anyhow::{Result, ensure};
use jit_ee::output::{Compiled, Outcome};
use jit_ee::{Target, Version};
use rayon::prelude::*;
use spmi_diffs::portable::{portable, same_but_for_constants, unnumbered};
use spmi_diffs::report::Ending;
use spmi_diffs::score::IlCounts;
use spmi_diffs::text::counted;
use spmi_diffs::{Compared, Origin, Report, Row, Run, Side, Subject, compare_by};
use spmi_replayer::{Filter, Item, Results, Selected};
use spmi_store::{MethodKey, encoding};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

pub struct Request {
    /// Each is a collection, or a folder of them.
    pub old: PathBuf,
    pub new: PathBuf,
    pub filter: Filter,
}

/// What is kept of every context. Only those that differ are read again.
struct Method {
    subject: Subject,
    ending: Ending,
    /// Hashes of the method key, as it is and without generated numbers, and of the portable
    /// outputs.
    key: u64,
    loose_key: u64,
    outputs: u64,
}

/// One side of a pair that differs.
struct Code {
    outcome: Outcome,
    version: Version,
    counts: Option<IlCounts>,
    /// The framework's read-only statics, by name.
    statics: BTreeMap<String, Vec<u8>>,
}

/// The same in every build of spmi, so that shards made by two builds fit together.
fn hash(value: impl serde::Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&encoding::encode(&value))
}

impl Code {
    fn of(item: &Item, across_versions: bool) -> Code {
        let live = item.live();
        let named = item
            .context
            .record
            .static_values()
            .filter_map(|(field, value)| Some((live.symbol(field.0)?, value)));
        let statics = named
            .filter(|(name, _)| name.starts_with("System."))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let mut compiled = portable(&live);
        if across_versions {
            // These have another format in each version, so they would differ in every method.
            let outputs = &mut compiled.outputs;
            (
                outputs.gc,
                outputs.patchpoints,
                outputs.boundaries,
                outputs.variables,
                outputs.alignment,
            ) = Default::default();
        }
        Code {
            outcome: Outcome::Ok(Box::new(compiled)),
            version: item.process.version,
            counts: il_counts(item),
            statics,
        }
    }

    fn side(&self) -> Side<'_> {
        Side {
            outcome: &self.outcome,
            version: self.version,
            counts: self.counts.as_ref(),
            same_as_live: true,
        }
    }
}

impl Method {
    fn of(item: &Item, across_versions: bool) -> Method {
        let (code, key) = (Code::of(item, across_versions), item.context.method_key());
        let MethodKey {
            assembly,
            name,
            signature,
        } = &key;
        Method {
            subject: subject(item, Target::HOST),
            ending: spmi_diffs::compare::ending(code.side()),
            loose_key: hash((assembly, unnumbered(name), unnumbered(signature))),
            key: hash((assembly, name, signature)),
            outputs: hash(encoding::encode(
                &code.outcome.compiled().map(|compiled| &compiled.outputs),
            )),
        }
    }

    /// Of a method's tiers, the one that ranks highest is the code that it ends up running.
    fn rank(&self) -> usize {
        let tier = self.subject.tier.as_str();
        [
            "Instrumented Tier0",
            "Tier0",
            "Tier1-OSR",
            "Instrumented Tier1",
        ]
        .iter()
        .position(|low| *low == tier)
        .unwrap_or(4)
    }
}

fn best_tiers(methods: &[Method]) -> impl Iterator<Item = &Method> {
    let mut best = HashMap::new();
    for method in methods {
        let rank = best.entry(method.key).or_default();
        *rank = method.rank().max(*rank);
    }
    methods
        .iter()
        .filter(move |method| method.rank() == best[&method.key])
}

/// Pairs methods that share a key once generated numbers are dropped: first those with the same
/// code, then those with the same numbers, then the rest in order. Also gives the names that only
/// one side has.
fn pair_up(sides: [&[Method]; 2]) -> (Vec<[&Method; 2]>, [Vec<String>; 2]) {
    let mut left = sides.map(|side| best_tiers(side).collect::<Vec<_>>());
    type Key = fn(&Method) -> (u64, u64);
    let passes: [Key; 4] = [
        |m| (m.key, m.outputs),
        |m| (m.loose_key, m.outputs),
        |m| (m.key, 0),
        |m| (m.loose_key, 0),
    ];
    let mut pairs = Vec::new();
    for key in passes {
        let mut old: BTreeMap<_, Vec<&Method>> = BTreeMap::new();
        left[0]
            .drain(..)
            .rev()
            .for_each(|method| old.entry(key(method)).or_default().push(method));
        left[1].retain(|&new| {
            old.get_mut(&key(new))
                .and_then(Vec::pop)
                .map(|old| pairs.push([old, new]))
                .is_none()
        });
        left[0] = old
            .into_values()
            .flat_map(|group| group.into_iter().rev())
            .collect();
    }
    // A method that was compiled twice on one side is not one that the other side lacks.
    let unmatched = [0, 1].map(|side| {
        let mut known: HashSet<u64> = pairs.iter().map(|pair| pair[side].key).collect();
        left[side]
            .iter()
            .filter(|method| known.insert(method.key))
            .map(|method| method.subject.method.clone())
            .collect()
    });
    (pairs, unmatched)
}

fn explain(subject: Subject, [old, new]: [&Code; 2]) -> Compared {
    // The framework draws its hash seeds at random, and the JIT folds them into code.
    let seeds_differ = old
        .statics
        .iter()
        .any(|(name, value)| new.statics.get(name).is_some_and(|other| other != value));
    compare_by(
        subject,
        [old.side(), new.side()],
        |a: &Compiled, b: &Compiled| {
            if seeds_differ && same_but_for_constants(&a.outputs, &b.outputs) {
                Vec::new()
            } else {
                a.outputs.differences(&b.outputs)
            }
        },
    )
}

fn notes(name: &str, methods: &[Method]) -> impl Iterator<Item = String> {
    let count = |tier: &str| {
        methods
            .iter()
            .filter(|method| method.subject.tier.contains(tier))
            .count()
    };
    let tiered = format!(
        "{name} is from a tiered run, whose code changes from run to run; record with --tiering off"
    );
    let unoptimised = count("MinOpts");
    let debug = format!(
        "{name} has {} of unoptimised code; is it a Debug build?",
        counted(unoptimised, "context")
    );
    // A few methods are never optimised in any build.
    [
        (count("Tier") > 0, tiered),
        (unoptimised * 50 > methods.len() || unoptimised > 20, debug),
    ]
    .into_iter()
    .filter_map(|(applies, note)| applies.then_some(note))
}

fn each<R: Send>(
    selected: &Selected,
    progress: &dyn Progress,
    map: impl Fn(&Item) -> Option<R> + Sync,
) -> Result<Results<R>> {
    let pass = progress.begin(selected.count());
    selected.map_batches(cores(), |(): &mut (), items| {
        Ok(items
            .iter()
            .inspect(|_| pass.advance())
            .filter_map(&map)
            .collect())
    })
}

pub fn compare(request: &Request, progress: &dyn Progress) -> Result<Comparison> {
    // Ids differ between the sides, so a shard is taken by method key, after matching.
    let (filter, shard) = (
        Filter {
            shard: None,
            ..request.filter.clone()
        },
        request.filter.shard,
    );
    let select =
        |path: &PathBuf| Selected::new(selection::open(std::slice::from_ref(path))?, &filter);
    let selected = [select(&request.old)?, select(&request.new)?];
    let versions: HashSet<Version> = selected
        .iter()
        .flat_map(|side| &side.collections)
        .map(|c| c.version)
        .collect();
    let summarise = |side| {
        each(side, progress, |item| {
            Some(Method::of(item, versions.len() > 1))
        })
    };
    let sides = [summarise(&selected[0])?, summarise(&selected[1])?];

    let names = [&request.old, &request.new].map(|path| path.display().to_string());
    let origin = |side: usize| {
        let fingerprint = format!(
            "{:016x}",
            hash(
                sides[side]
                    .rows
                    .iter()
                    .map(|m| (m.key, m.outputs))
                    .collect::<Vec<_>>()
            )
        );
        Origin {
            name: names[side].clone(),
            fingerprint,
            is_jit: false,
        }
    };
    let mut report = Report::new(Run {
        command: "compare".into(),
        sides: [origin(0), origin(1)],
        notes: [0, 1]
            .into_iter()
            .flat_map(|side| notes(&names[side], &sides[side].rows))
            .collect(),
        shard: shard.map(|shard| (shard.index, shard.count)),
    });
    let (mut pairs, unmatched) = pair_up([&sides[0].rows, &sides[1].rows]);
    ensure!(
        !pairs.is_empty(),
        "{} and {} have no method in common",
        names[0],
        names[1]
    );
    pairs.retain(|pair| {
        shard.is_none_or(|shard| {
            pair[0].loose_key % u64::from(shard.count) + 1 == u64::from(shard.index)
        })
    });
    if shard.is_none_or(|shard| shard.index == 1) {
        report.unmatched = unmatched;
    }

    let (same, different): (Vec<[&Method; 2]>, Vec<_>) = pairs
        .into_iter()
        .partition(|[old, new]| old.outputs == new.outputs);
    for [old, new] in same {
        let row = Row::plain(
            new.subject.clone(),
            [old.ending.clone(), new.ending.clone()],
        );
        report.add(Compared {
            row,
            metrics: Default::default(),
        });
    }
    let reread = |side: usize| -> Result<HashMap<Subject, Code>> {
        let wanted: HashSet<&Subject> = different.iter().map(|pair| &pair[side].subject).collect();
        let keep = |item: &Item| {
            Some(subject(item, Target::HOST)).filter(|subject| wanted.contains(subject))
        };
        let read = |item: &Item| Some((keep(item)?, Code::of(item, versions.len() > 1)));
        Ok(if wanted.is_empty() {
            HashMap::new()
        } else {
            each(&selected[side], progress, read)?
                .rows
                .into_iter()
                .collect()
        })
    };
    let codes = [reread(0)?, reread(1)?];
    let explained = |[old, new]: &[&Method; 2]| {
        Some(explain(
            new.subject.clone(),
            [codes[0].get(&old.subject)?, codes[1].get(&new.subject)?],
        ))
    };
    different
        .par_iter()
        .filter_map(explained)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|compared| report.add(compared));
    let damage = [sides[0].damage.as_slice(), &sides[1].damage].concat();
    Ok(Comparison::new(report, damage))
}
