//! Choosing contexts, and visiting them in parallel.

use crate::nearest::{nearest_names, short_method_name};
use crate::parallel::map_in_parallel;
use anyhow::{Context as _, Result, bail, ensure};
use jit_ee::output::Compiled;
use jit_ee::record::Record;
use jit_host::Pattern;
use spmi_store::{Collection, Context, Damage, Header, Page, Position, Process};
use std::str::FromStr;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

/// Part `index` of `count`, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl FromStr for Shard {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Shard> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let (index, count) = numbers.context("write I/N, as in 2/4")?;
        ensure!((1..=count).contains(&index), "I counts from 1 to N");
        Ok(Shard { index, count })
    }
}

/// A context passes if it matches one of each list that is not empty.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub methods: Vec<Pattern>,
    pub assemblies: Vec<String>,
    pub ids: Vec<String>,
    pub tiers: Vec<String>,
    pub shard: Option<Shard>,
}

fn any_or_empty<T>(wanted: &[T], matches: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}

impl Filter {
    fn matches(&self, header: &Header) -> bool {
        let same_assembly = |name: &String| {
            name.trim_end_matches(".dll")
                .eq_ignore_ascii_case(&header.assembly)
        };
        any_or_empty(&self.ids, |id| *id == header.id)
            && any_or_empty(&self.tiers, |tier| tier.eq_ignore_ascii_case(&header.tier))
            && any_or_empty(&self.assemblies, same_assembly)
            && any_or_empty(&self.methods, |pattern| pattern.matches(&header.method))
    }

    /// By id, so that a context stays in its shard whatever else the collections hold.
    fn is_in_shard(&self, header: &Header) -> bool {
        self.shard.is_none_or(|shard| {
            xxh3_64(header.id.as_bytes()) % u64::from(shard.count) + 1 == u64::from(shard.index)
        })
    }

    fn is_narrow(&self) -> bool {
        !(self.methods.is_empty()
            && self.assemblies.is_empty()
            && self.ids.is_empty()
            && self.tiers.is_empty())
    }

    /// Says which flag matched nothing, and what comes nearest to it.
    fn explain_no_match(&self, collections: &[Collection]) -> anyhow::Error {
        let headers = || {
            collections
                .iter()
                .flat_map(|c| c.pages().flat_map(|page| c.listing(page).headers))
        };
        let short_name = |header: Header| short_method_name(&header.method);
        let none = Filter::default;
        let patterns: Vec<String> = self
            .methods
            .iter()
            .map(|pattern| pattern.0.clone())
            .collect();
        type Name = fn(Header) -> String;
        let flags: [(&str, &[String], Filter, Name); 4] = [
            (
                "--id",
                &self.ids,
                Filter {
                    ids: self.ids.clone(),
                    ..none()
                },
                |header| header.id,
            ),
            (
                "--tier",
                &self.tiers,
                Filter {
                    tiers: self.tiers.clone(),
                    ..none()
                },
                |header| header.tier,
            ),
            (
                "--assembly",
                &self.assemblies,
                Filter {
                    assemblies: self.assemblies.clone(),
                    ..none()
                },
                |h| h.assembly,
            ),
            (
                "--method",
                &patterns,
                Filter {
                    methods: self.methods.clone(),
                    ..none()
                },
                short_name,
            ),
        ];
        for (flag, given, alone, name) in flags {
            if let Some(wanted) = given
                .first()
                .filter(|_| !headers().any(|header| alone.matches(&header)))
            {
                return anyhow::anyhow!(
                    "no context matches {flag} {wanted}; the nearest are: {}",
                    nearest_names(wanted, headers().map(name))
                );
            }
        }
        anyhow::anyhow!("no context matches all of the selection flags at once")
    }
}

/// Some contexts of one page.
struct Unit {
    collection: usize,
    page: u32,
    slots: Vec<u32>,
}

/// The contexts that a command works on.
pub struct Selected {
    pub collections: Vec<Collection>,
    units: Vec<Unit>,
    /// Contexts of which not even a name is left.
    lost: Vec<Damage>,
    pub shard: Option<Shard>,
    /// How many contexts match, in all shards together.
    matched: usize,
}

/// One context, with where it came from.
pub struct Item<'a> {
    pub collection: &'a Collection,
    pub process: Arc<Process>,
    pub position: Position,
    pub context: Context,
}

impl Item<'_> {
    /// Fills in the names for a listing. It is a separate step because most results are never
    /// listed.
    pub fn add_symbols(&self, compiled: &mut Compiled) {
        let whole = Record([self.context.record.0.as_slice(), &compiled.lent.0].concat());
        compiled.symbols = whole.symbols(self.process.version);
        compiled.os = self.process.origin.system();
    }

    /// The code that ran, with its names.
    pub fn live(&self) -> Compiled {
        let mut compiled = Compiled {
            outputs: self.context.live.outputs(),
            ..Compiled::default()
        };
        self.add_symbols(&mut compiled);
        compiled
    }
}

/// What a visit gave, in the order of the collections, and the contexts that could not be read.
pub struct Results<R> {
    pub rows: Vec<R>,
    pub damage: Vec<Damage>,
}

impl Selected {
    /// Fails if nothing matches. A shard may be empty.
    pub fn new(collections: Vec<Collection>, filter: &Filter) -> Result<Selected> {
        let mut units = Vec::new();
        let mut lost = Vec::new();
        let mut matched = 0;
        for (index, collection) in collections.iter().enumerate() {
            let mut listed = 0;
            let mut select = |page: u32| {
                let headers = collection.listing(page).headers;
                listed += headers.len();
                let matching = (0..)
                    .zip(&headers)
                    .filter(|(_, header)| filter.matches(header));
                let in_shard = matching
                    .inspect(|_| matched += 1)
                    .filter(|(_, header)| filter.is_in_shard(header));
                let slots: Vec<u32> = in_shard.map(|(slot, _)| slot).collect();
                (!slots.is_empty()).then_some(Unit {
                    collection: index,
                    page,
                    slots,
                })
            };
            // The index finds one id at once. If it is damaged, or the id is not there, every page
            // is looked at.
            if let [id] = filter.ids.as_slice()
                && let Some(unit) = collection
                    .position_of(id)
                    .and_then(|position| select(position.page))
            {
                units.push(unit);
                continue;
            }
            units.extend(collection.pages().filter_map(select));
            if !filter.is_narrow() && filter.shard.is_none_or(|shard| shard.index == 1) {
                let detail = format!("it is missing from {}", collection.path.display());
                let damage = Damage {
                    id: String::new(),
                    method: String::new(),
                    detail,
                };
                lost.extend(std::iter::repeat_n(
                    damage,
                    collection.context_count().saturating_sub(listed),
                ));
            }
        }
        match matched > 0 {
            false if filter.is_narrow() => Err(filter.explain_no_match(&collections)),
            false if lost.is_empty() => bail!("there are no contexts"),
            false => bail!("all {} contexts are damaged", lost.len()),
            true => Ok(Selected {
                collections,
                units,
                lost,
                shard: filter.shard,
                matched,
            }),
        }
    }

    pub fn count(&self) -> usize {
        self.units.iter().map(|unit| unit.slots.len()).sum()
    }

    /// How many more contexts there should have been, of which not even a name is left.
    pub fn lost_count(&self) -> usize {
        self.lost.len()
    }

    /// Keeps one context in N, so that about `size` are left in all shards together, and returns N.
    /// The choice goes by id, so it repeats.
    pub fn sample(&mut self, size: usize) -> u32 {
        let one_in = (self.matched / size).max(1) as u64;
        for unit in &mut self.units {
            let headers = self.collections[unit.collection].listing(unit.page).headers;
            // The hash's low bits choose the shard.
            let is_chosen =
                |header: &Header| (xxh3_64(header.id.as_bytes()) >> 32).is_multiple_of(one_in);
            unit.slots
                .retain(|&slot| headers.get(slot as usize).is_some_and(is_chosen));
        }
        self.units.retain(|unit| !unit.slots.is_empty());
        one_in as u32
    }

    /// Those of the contexts that pass a test, as a selection of their own.
    pub fn narrowed(&self, keep: impl Fn(&Header) -> bool) -> Result<Selected> {
        let narrow = |unit: &Unit| {
            let headers = self.collections[unit.collection].listing(unit.page).headers;
            let mut slots = unit.slots.clone();
            slots.retain(|&slot| headers.get(slot as usize).is_some_and(&keep));
            (!slots.is_empty()).then_some(Unit { slots, ..*unit })
        };
        let reopen = |collection: &Collection| Collection::open(&collection.path);
        Ok(Selected {
            collections: self.collections.iter().map(reopen).collect::<Result<_>>()?,
            units: self.units.iter().filter_map(narrow).collect(),
            lost: Vec::new(),
            ..*self
        })
    }

    /// The chosen headers, from the catalogue alone.
    pub fn headers(&self) -> impl Iterator<Item = (&Collection, Header)> {
        self.units.iter().flat_map(|unit| {
            let collection = &self.collections[unit.collection];
            let headers = collection.listing(unit.page).headers;
            unit.slots
                .iter()
                .filter_map(move |&slot| Some((collection, headers.get(slot as usize)?.clone())))
        })
    }

    /// Where the chosen contexts of one of the collections lie.
    pub(crate) fn positions_in(&self, collection: &Collection) -> Vec<Position> {
        let units = self
            .units
            .iter()
            .filter(|unit| std::ptr::eq(&self.collections[unit.collection], collection));
        units
            .flat_map(|unit| {
                unit.slots.iter().map(|&slot| Position {
                    page: unit.page,
                    slot,
                })
            })
            .collect()
    }

    /// The first context of each collection that can be read.
    pub fn samples(&self) -> impl Iterator<Item = Item<'_>> {
        self.units
            .chunk_by(|a, b| a.collection == b.collection)
            .filter_map(|units| {
                units
                    .iter()
                    .find_map(|unit| self.read(unit, &unit.slots[..1]).ok()?.pop())
            })
    }

    fn read(&self, unit: &Unit, slots: &[u32]) -> Result<Vec<Item<'_>>, Vec<Damage>> {
        let collection = &self.collections[unit.collection];
        let has_slots = |page: Page| {
            ensure!(
                slots
                    .iter()
                    .all(|&slot| (slot as usize) < page.headers.len()),
                "page {} is not as listed",
                unit.page
            );
            Ok(page)
        };
        match collection.page(unit.page).and_then(has_slots) {
            Ok(page) => {
                let item = |&slot: &u32| Item {
                    collection,
                    process: page.process.clone(),
                    position: Position {
                        page: unit.page,
                        slot,
                    },
                    context: page.context(slot as usize),
                };
                Ok(slots.iter().map(item).collect())
            }
            Err(error) => {
                let headers = collection.listing(unit.page).headers;
                Err(slots
                    .iter()
                    .filter_map(|&slot| headers.get(slot as usize))
                    .map(|h| Damage::of(h, &error))
                    .collect())
            }
        }
    }

    /// Calls `each` for every context in order, on this thread. Returns the damage.
    pub fn for_each(&self, mut each: impl FnMut(Item) -> Result<()>) -> Result<Vec<Damage>> {
        let mut damage = Vec::new();
        for unit in &self.units {
            match self.read(unit, &unit.slots) {
                Ok(items) => items.into_iter().try_for_each(&mut each)?,
                Err(lost) => damage.extend(lost),
            }
        }
        Ok([damage, self.lost.clone()].concat())
    }

    /// Calls `batch` for contexts of one process at a time, on `jobs` threads, each with a state of
    /// its own.
    pub fn map_batches<S: Default, R: Send>(
        &self,
        jobs: usize,
        batch: impl Fn(&mut S, Vec<Item>) -> Result<Vec<R>> + Sync,
    ) -> Result<Results<R>> {
        // Whole pages cost least to decode, but every thread should have several batches to finish
        // together.
        let size = if jobs == 1 {
            usize::MAX
        } else {
            (self.count() / (8 * jobs)).max(16)
        };
        let batches: Vec<_> = self
            .units
            .iter()
            .flat_map(|unit| unit.slots.chunks(size).map(move |slots| (unit, slots)))
            .collect();
        let done = map_in_parallel(&batches, jobs, |state, (unit, slots)| {
            match self.read(unit, slots) {
                Ok(items) => Ok((batch(state, items)?, Vec::new())),
                Err(damage) => Ok((Vec::new(), damage)),
            }
        })?;
        let mut results = Results {
            rows: Vec::with_capacity(self.count()),
            damage: Vec::new(),
        };
        for (rows, damage) in done {
            results.rows.extend(rows);
            results.damage.extend(damage);
        }
        results.damage.extend(self.lost.iter().cloned());
        Ok(results)
    }
}
