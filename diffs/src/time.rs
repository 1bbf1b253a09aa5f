//! How much a change to one method's code changes the program's run time: an estimate from the
//! time sampled in the code that ran.
//!
//! The samples give the time of each *region*: a loop without its inner loops, or the code outside
//! all loops. The same region is found on both sides by its IL, one pass through it is costed as for
//! the perf score, and its time is scaled by the change. So no trip count is ever guessed. A loop that
//! a side lacks has only moved to a callee, and counts as unchanged.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jit_ee::output::Outputs;

use crate::findings::{Finding, Kind};
use crate::isa::Flow;
use crate::machine::Machine;
use crate::score::{self, CALLEE_COST, Graph};

/// The helper, clearing the memory, and a share of the collections.
const ALLOCATION_CYCLES: f64 = 30.0;
/// A statement with no sample is cold if it should have had this much time: about five samples.
const TELLING_MILLIS: f64 = 20.0;
/// What is left of the guessed weight of a cold statement, or of a helper's slow path.
const COLD_WEIGHT: f64 = 0.05;
/// Two loops are the same if they share this much of their IL.
const LEAST_OVERLAP: f64 = 0.3;
/// A side inlines less if one pass makes at least this many more calls.
const MORE_CALLS: f64 = 0.2;

/// Its costs are those of one pass.
#[derive(Clone, Default)]
struct Region {
    /// From its first statement to its last, with those of inner loops.
    il: Option<RangeInclusive<u32>>,
    depth: usize,
    /// How many earlier regions have the same IL and depth, as loops of one inlinee do.
    ordinal: usize,
    cycles: f64,
    calls: f64,
    allocations: f64,
    millis: f64,
}

/// One compile's blocks, each with its guessed weight in one pass through its region.
struct Code<'a> {
    machine: Machine<'a>,
    graph: Graph,
    weights: Vec<f64>,
}

impl<'a> Code<'a> {
    fn new(outputs: &'a Outputs) -> Option<Self> {
        let machine = Machine::decode(outputs);
        machine.instructions.first()?;
        let graph = Graph::build(&machine);
        let per_call = score::block_weights(&graph, None);
        let per_pass = |block: usize| match graph.loops_of(block).next() {
            Some(header) => per_call[block] / per_call[header].max(f64::MIN_POSITIVE),
            None => per_call[block],
        };
        let weights = (0..graph.blocks.len()).map(per_pass).collect();
        Some(Code {
            machine,
            graph,
            weights,
        })
    }

    fn cycles_of(&self, block: usize) -> f64 {
        let instructions =
            &self.machine.instructions[self.graph.blocks[block].instructions.clone()];
        instructions.iter().map(|it| f64::from(it.cost)).sum()
    }

    fn millis_by_block(&self, samples: &BTreeMap<u32, u64>) -> Vec<f64> {
        let millis = self.machine.by_instruction(samples);
        let blocks = self.graph.blocks.iter();
        let sums = blocks.map(|it| millis[it.instructions.clone()].iter().sum::<u64>() as f64);
        sums.collect()
    }

    /// The statements that the guess has running, and the samples do not.
    fn cold_statements(&self, millis: &[f64]) -> BTreeSet<u32> {
        let regions = self.regions(&[], &BTreeSet::new(), millis);
        let mut statements: BTreeMap<u32, [f64; 2]> = BTreeMap::new();
        for (number, block) in self.graph.blocks.iter().enumerate() {
            let region = regions.get(&self.graph.loops_of(number).next());
            if let (Some(statement), Some(region)) = (block.statement, region) {
                let share = self.weights[number] * self.cycles_of(number) / region.cycles;
                let [sampled, expected] = statements.entry(statement).or_default();
                *sampled += millis[number];
                *expected += region.millis * share;
            }
        }
        statements.retain(|_, [sampled, expected]| *sampled == 0.0 && *expected >= TELLING_MILLIS);
        statements.into_keys().collect()
    }

    /// By the header of the loop. `millis` is by block, and may be empty.
    fn regions(
        &self,
        findings: &[Finding],
        cold: &BTreeSet<u32>,
        millis: &[f64],
    ) -> BTreeMap<Option<usize>, Region> {
        let mut kinds = vec![Vec::new(); self.graph.blocks.len()];
        for finding in findings {
            if let Some(index) = self.machine.index_at(finding.code_offset) {
                kinds[self.graph.block_of(index)].push(finding.kind);
            }
        }
        let mut regions: BTreeMap<Option<usize>, Region> = BTreeMap::new();
        for (number, block) in self.graph.blocks.iter().enumerate() {
            let count = |of: &[Kind]| kinds[number].iter().filter(|it| of.contains(it)).count();
            let mut weight = self.weights[number];
            let has_slow_helper = count(&[Kind::Cast, Kind::GenericLookup, Kind::ClassInit]) > 0;
            if has_slow_helper && weight < 1.0
                || block.statement.is_some_and(|it| cold.contains(&it))
            {
                weight *= COLD_WEIGHT;
            }
            let instructions = &self.machine.instructions[block.instructions.clone()];
            let calls = instructions
                .iter()
                .filter(|it| it.flow == Flow::Call)
                .count();

            let region = regions
                .entry(self.graph.loops_of(number).next())
                .or_default();
            region.depth = self.graph.loops_of(number).count();
            region.cycles += weight * self.cycles_of(number);
            region.calls += weight * calls as f64;
            region.allocations += weight * count(&[Kind::Box, Kind::Allocation]) as f64;
            region.millis += millis.get(number).unwrap_or(&0.0);
            let Some(statement) = block.statement else {
                continue;
            };
            for header in self.graph.loops_of(number) {
                let il = &mut regions.entry(Some(header)).or_default().il;
                let known = il.take().unwrap_or(statement..=statement);
                *il = Some(statement.min(*known.start())..=statement.max(*known.end()));
            }
        }
        let mut earlier: Vec<(Option<RangeInclusive<u32>>, usize)> = Vec::new();
        for region in regions.values_mut() {
            let place = (region.il.clone(), region.depth);
            region.ordinal = earlier.iter().filter(|it| **it == place).count();
            earlier.push(place);
        }
        regions
    }
}

impl Region {
    /// From 0 for no IL in common to 1 for the same.
    fn overlap(&self, other: &Region) -> f64 {
        match (&self.il, &other.il) {
            (Some(one), Some(other)) => {
                let length = |start: &u32, end: &u32| f64::from(*end) - f64::from(*start) + 1.0;
                let shared = length(one.start().max(other.start()), one.end().min(other.end()));
                shared.max(0.0) / length(one.start().min(other.start()), one.end().max(other.end()))
            }
            (None, None) if self.depth == other.depth => 1.0,
            _ => 0.0,
        }
    }

    fn counterpart<'r>(&self, regions: &'r BTreeMap<Option<usize>, Region>) -> Option<&'r Region> {
        let alike = regions
            .values()
            .filter(|it| self.overlap(it) >= LEAST_OVERLAP);
        alike.min_by(|one, other| {
            let distance = |it: &Region| it.depth.abs_diff(self.depth);
            let by_depth = distance(one).cmp(&distance(other));
            let by_overlap = self.overlap(other).total_cmp(&self.overlap(one));
            let is_other_copy = |it: &Region| it.ordinal != self.ordinal;
            let by_ordinal = is_other_copy(one).cmp(&is_other_copy(other));
            by_depth.then(by_overlap).then(by_ordinal)
        })
    }

    /// The cycles that one pass takes more than one of `base`, with those of what it calls.
    fn cycles_over(&self, base: &Region) -> f64 {
        let calls = self.calls - base.calls;
        let own = self.cycles - base.cycles;
        // A body that moves into a callee, or out of one, still runs.
        let own = match calls {
            MORE_CALLS.. => own.max(0.0),
            _ if calls <= -MORE_CALLS => own.min(0.0),
            _ => own,
        };
        own + calls * CALLEE_COST + (self.allocations - base.allocations) * ALLOCATION_CYCLES
    }
}

/// The milliseconds that the program takes longer on the diff side. `samples` are milliseconds by
/// offset in `live`.
pub fn change(
    live: &Outputs,
    samples: &BTreeMap<u32, u64>,
    sides: [&Outputs; 2],
    findings: [&[Finding]; 2],
) -> f64 {
    let (Some(live), [Some(base), Some(diff)]) = (Code::new(live), sides.map(Code::new)) else {
        return 0.0;
    };
    let millis = live.millis_by_block(samples);
    let cold = live.cold_statements(&millis);
    let base = base.regions(findings[0], &cold, &[]);
    let diff = diff.regions(findings[1], &cold, &[]);
    let change_in = |region: &Region| {
        let cycles = region
            .counterpart(&diff)?
            .cycles_over(region.counterpart(&base)?);
        // The samples in a region are of its own instructions, and not of what it calls.
        Some(region.millis * cycles / region.cycles.max(1.0))
    };
    let regions = live.regions(&[], &cold, &millis);
    regions
        .values()
        .filter_map(change_in)
        .fold(0.0, |sum, it| sum + it)
}
