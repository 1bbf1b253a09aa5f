//! Which method of one recording is which of the other.

use jit_ee::output::Outcome;
use spmi_diffs::portable::unnumbered;
use spmi_diffs::report::Ending;
use spmi_diffs::{Side, Subject, compare};
use spmi_replayer::Item;
use spmi_store::{MethodKey, encoding};
use std::collections::{BTreeMap, HashMap, HashSet};

use super::code::comparable;
use crate::jobs::contexts::{il_counts, subject};

/// From the first code that a method runs to the last. Any other tier is final.
const TIERS: [&str; 4] = [
    "Instrumented Tier0",
    "Tier0",
    "Instrumented Tier1",
    "Tier1-OSR",
];

/// What is kept of every context. Only those that differ are read again.
pub struct Method {
    pub subject: Subject,
    pub assembly: String,
    pub ending: Ending,
    /// Hashes of the method key: as it is, without generated numbers, and without the signature.
    pub key: u64,
    pub loose_key: u64,
    name_key: u64,
    /// A hash of the portable outputs.
    pub outputs: u64,
}

/// The same in every build of spmi, so that shards made by two builds fit together.
pub fn hash(value: impl serde::Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&encoding::encode(&value))
}

impl Method {
    pub fn of(item: &Item, across_versions: bool) -> Method {
        let compiled = comparable(item.live(), across_versions);
        let outputs = hash(&compiled.outputs);
        let ending = compare::ending(Side {
            counts: il_counts(item).as_ref(),
            same_as_live: true,
            ..Side::new(&Outcome::Ok(Box::new(compiled)), item.process.version)
        });
        let MethodKey {
            assembly,
            name,
            signature,
        } = item.context.method_key();
        Method {
            subject: subject(item, item.collection.architecture),
            ending,
            key: hash((&assembly, &name, &signature)),
            loose_key: hash((&assembly, unnumbered(&name), unnumbered(&signature))),
            name_key: hash((&assembly, &name)),
            outputs,
            assembly,
        }
    }

    fn rank(&self) -> usize {
        let early = TIERS.iter().position(|tier| *tier == self.subject.tier);
        early.unwrap_or(TIERS.len())
    }
}

pub struct Pairing<'a> {
    pub pairs: Vec<[&'a Method; 2]>,
    /// The methods that only the old side has, and only the new.
    pub unpaired: [Vec<&'a Method>; 2],
}

/// Whether one has code that the runtime meant to replace, and the other its replacement.
pub fn is_unlike([old, new]: [&Method; 2]) -> bool {
    let is_alike = |one: &Subject, other: &Subject| {
        one.runs_briefly() == other.runs_briefly()
            && one.tier.contains("OSR") == other.tier.contains("OSR")
    };
    let is_optimised = old.subject.is_optimised() || new.subject.is_optimised();
    is_optimised && !is_alike(&old.subject, &new.subject)
}

/// Of each method's tiers, the last: the code that it ends up running.
fn last_tiers(methods: &[Method]) -> Vec<&Method> {
    let mut last = HashMap::new();
    for method in methods {
        let rank = last.entry(method.key).or_default();
        *rank = method.rank().max(*rank);
    }
    methods
        .iter()
        .filter(|method| method.rank() == last[&method.key])
        .collect()
}

/// Pairs methods that share a key once generated numbers are dropped: first those with the same
/// code, then those with the same numbers, then the rest in order.
///
/// With `follows_signatures`, a method whose signature changed is still the same method.
pub fn pair_up<'a>(sides: [&'a [Method]; 2], follows_signatures: bool) -> Pairing<'a> {
    type Key = fn(&Method) -> (u64, u64);
    let passes: [Key; 4] = [
        |method| (method.key, method.outputs),
        |method| (method.loose_key, method.outputs),
        |method| (method.key, 0),
        |method| (method.loose_key, 0),
    ];
    let mut pairing = Pairing {
        pairs: Vec::new(),
        unpaired: sides.map(last_tiers),
    };
    for key in passes {
        pairing.pair_by(key);
    }
    // A method that was compiled twice on one side is not one that the other side lacks.
    for (side, unpaired) in pairing.unpaired.iter_mut().enumerate() {
        let mut known: HashSet<u64> = pairing.pairs.iter().map(|pair| pair[side].key).collect();
        unpaired.retain(|method| known.insert(method.key));
    }
    if follows_signatures {
        pairing.pair_by(|method| (method.name_key, 0));
    }
    pairing
}

impl<'a> Pairing<'a> {
    fn pair_by(&mut self, key: fn(&Method) -> (u64, u64)) {
        let [old, new] = &mut self.unpaired;
        // In reverse, so that `pop` takes them in order.
        let mut waiting: BTreeMap<_, Vec<&'a Method>> = BTreeMap::new();
        for method in old.drain(..).rev() {
            waiting.entry(key(method)).or_default().push(method);
        }
        new.retain(|&new| {
            let partner = waiting.get_mut(&key(new)).and_then(Vec::pop);
            self.pairs.extend(partner.map(|old| [old, new]));
            partner.is_none()
        });
        old.extend(
            waiting
                .into_values()
                .flat_map(|group| group.into_iter().rev()),
        );
    }
}
