//! From the counters of a profile to a count for every block and edge.
//!
//! A block with only one uncounted edge gives that edge's count, since what flows in flows out.
//! Repeating this peels the spanning tree from its leaves. One more node stands for the world
//! outside: it feeds the method's entry and its catch handlers, and takes what returns or is
//! thrown.

use std::fmt;

use jit_ee::PgoKind;
use jit_ee::profile::ProfileItem;
use smallvec::SmallVec;

use super::place_probes;
use super::probes::closing_target;
use crate::{BlockEnd, ClauseKind, FlowGraph};

/// The share of its block's count that an edge gets when the counters leave it none, or less.
const SMALL_SHARE: f64 = 0.001;

/// Counters race, so an edge's count can come out below zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NegativeCounts {
    /// It becomes small but positive, because zero means "never ran". So does the zero that is left
    /// when counters cancel, or one lost update would decide between the two.
    Repair,
    Zero,
}

/// Why a profile gives no counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// It holds only histograms.
    NoCounters,
    AllZero,
    /// A counter names an IL offset at which no block starts.
    NoSuchBlock(i32),
    /// A counter names two blocks with no edge between them.
    NoSuchEdge(i32, i32),
}

impl Rejection {
    /// Whether the profile was taken on another graph.
    pub fn is_mismatch(self) -> bool {
        matches!(self, Rejection::NoSuchBlock(_) | Rejection::NoSuchEdge(..))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Rejection::NoCounters => "it has no counters",
            Rejection::AllZero => "its counters are all zero",
            Rejection::NoSuchBlock(_) => "a probe names an IL offset where no block starts",
            Rejection::NoSuchEdge(..) => "a probe names an edge that does not exist",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    pub blocks: Vec<f64>,
    /// Parallel to each block's successors. Edges with one target share their count equally.
    pub edges: Vec<SmallVec<[f64; 2]>>,
    /// How many came out negative.
    pub negative: u32,
}

struct Flow {
    source: usize,
    target: usize,
    count: Option<f64>,
    /// The sum of the counters that `count` was derived from, whatever their signs.
    terms: f64,
}

impl Flow {
    fn new(source: usize, target: usize) -> Flow {
        Flow {
            source,
            target,
            count: None,
            terms: 0.0,
        }
    }

    fn needs_repair(&self) -> bool {
        self.terms > 0.0 && self.count <= Some(0.0)
    }
}

pub fn reconstruct(
    graph: &FlowGraph,
    records: &[ProfileItem],
    negatives: NegativeCounts,
) -> Result<Counts, Rejection> {
    let of_kind = |kinds: [PgoKind; 2]| {
        records
            .iter()
            .filter(move |record| kinds.contains(&record.kind))
    };
    let mut edge_counters = of_kind([PgoKind::EDGE_INT_COUNT, PgoKind::EDGE_LONG_COUNT]).peekable();
    let counts = match edge_counters.peek() {
        Some(_) => from_edges(graph, edge_counters, negatives)?,
        None => from_blocks(
            graph,
            of_kind([PgoKind::BLOCK_INT_COUNT, PgoKind::BLOCK_LONG_COUNT]),
        )?,
    };
    if counts.blocks.iter().all(|&count| count == 0.0) {
        Err(Rejection::AllZero)
    } else {
        Ok(counts)
    }
}

fn count_of(counter: &ProfileItem) -> f64 {
    counter.values.first().map_or(0.0, |&count| count as f64)
}

fn block_of(graph: &FlowGraph, key: i32) -> Result<usize, Rejection> {
    graph
        .block_at(key as u32)
        .ok_or(Rejection::NoSuchBlock(key))
}

/// With a counter in each block, an edge's share is guessed from its target's count.
fn from_blocks<'a>(
    graph: &FlowGraph,
    counters: impl Iterator<Item = &'a ProfileItem>,
) -> Result<Counts, Rejection> {
    let mut blocks = vec![0.0; graph.blocks.len()];
    let mut any = Err(Rejection::NoCounters);
    for counter in counters {
        blocks[block_of(graph, counter.il_offset)?] = count_of(counter);
        any = Ok(());
    }
    any?;
    let edges = graph.blocks.iter().zip(&blocks).map(|(block, &count)| {
        let total: f64 = block
            .successors
            .iter()
            .map(|&target| blocks[target].min(count))
            .sum();
        block
            .successors
            .iter()
            .map(|&target| count * blocks[target].min(count) / total.max(1.0))
            .collect()
    });
    Ok(Counts {
        edges: edges.collect(),
        blocks,
        negative: 0,
    })
}

fn from_edges<'a>(
    graph: &FlowGraph,
    counters: impl Iterator<Item = &'a ProfileItem>,
    negatives: NegativeCounts,
) -> Result<Counts, Rejection> {
    let outside = graph.blocks.len();
    let (mut flows, first) = all_flows(graph);
    let find = |flows: &[Flow], source: usize, target: usize| {
        let closes = closing_target(graph, source) == Some(target);
        let target = if closes {
            graph.blocks[source]
                .successors
                .first()
                .map_or(outside, |&real| real)
        } else {
            target
        };
        let range = first[source]..first[source + 1];
        flows[range.clone()]
            .binary_search_by_key(&target, |flow| flow.target)
            .ok()
            .map(|index| range.start + index)
    };
    for counter in counters {
        // RyuJIT puts an empty block between regions that start together, and names it by a
        // negative number. What leaves one is never counted; what arrives at one goes to
        // the start of a region.
        if counter.il_offset < 0 {
            continue;
        }
        let source = block_of(graph, counter.il_offset)?;
        let target = if counter.other < 0 {
            region_entered_from(graph, source)
        } else {
            Some(block_of(graph, counter.other)?)
        };
        let flow = target.and_then(|target| find(&flows, source, target));
        let flow =
            &mut flows[flow.ok_or(Rejection::NoSuchEdge(counter.il_offset, counter.other))?];
        flow.count = Some(flow.count.unwrap_or(0.0) + count_of(counter));
    }
    let mut expected = vec![false; flows.len()];
    for probe in place_probes(graph) {
        expected[find(&flows, probe.source, probe.target).expect("probes are placed on edges")] =
            true;
    }
    presume_missing_probes_zero(&mut flows, &expected, outside + 1);
    peel(&mut flows, outside);

    let count = |flow: &Flow| flow.count.unwrap_or(0.0);
    let mut counts = Counts {
        blocks: Vec::new(),
        edges: Vec::new(),
        negative: 0,
    };
    let mut repeats = vec![0.0; outside];
    for (source, block) in graph.blocks.iter().enumerate() {
        let leaving = &flows[first[source]..first[source + 1]];
        let total: f64 = leaving.iter().map(count).sum();
        let small = match negatives {
            NegativeCounts::Repair => SMALL_SHARE * total.max(1.0),
            NegativeCounts::Zero => 0.0,
        };
        counts.negative += leaving.iter().filter(|flow| count(flow) < 0.0).count() as u32;
        counts.blocks.push(if total < 0.0 { small } else { total });
        for &target in block.successors.iter() {
            repeats[target] += 1.0;
        }
        let edges = block.successors.iter().map(|&target| {
            let flow = find(&flows, source, target).map(|index| &flows[index]);
            flow.map_or(0.0, |flow| {
                if flow.needs_repair() {
                    small
                } else {
                    count(flow)
                }
            }) / repeats[target]
        });
        counts.edges.push(edges.collect());
        for &target in block.successors.iter() {
            repeats[target] = 0.0;
        }
    }
    Ok(counts)
}

/// Every edge once, sorted by source and target, and the index of each node's first one.
fn all_flows(graph: &FlowGraph) -> (Vec<Flow>, Vec<usize>) {
    let outside = graph.blocks.len();
    let mut flows = Vec::new();
    let mut first = Vec::with_capacity(outside + 1);
    for (source, block) in graph.blocks.iter().enumerate() {
        first.push(flows.len());
        let mut targets = block.successors.clone();
        targets.sort_unstable();
        targets.dedup();
        if targets.is_empty() {
            targets.push(outside);
        }
        flows.extend(targets.iter().map(|&target| Flow::new(source, target)));
    }
    first.push(flows.len());
    let entries = [0]
        .into_iter()
        .chain(graph.handler_entries().map(|(block, _)| block));
    flows.extend(entries.map(|target| Flow::new(outside, target)));
    (flows, first)
}

fn region_entered_from(graph: &FlowGraph, source: usize) -> Option<usize> {
    let starts_region = |&&target: &&usize| {
        let offset = graph.blocks[target].offsets.start;
        graph.clauses.iter().any(|clause| {
            clause.protected.start == offset || clause.kind == ClauseKind::Filter(offset)
        })
    };
    match graph.blocks[source].end {
        BlockEnd::Jump => graph.blocks[source].successors.first().copied(),
        _ => closing_target(graph, source).or(graph.blocks[source]
            .successors
            .iter()
            .find(starts_region)
            .copied()),
    }
}

/// A JIT leaves out the probes in code that it has proved dead, and RyuJIT those after a `throw`.
/// What is uncounted then has cycles, which are cut where a probe was to be expected.
fn presume_missing_probes_zero(flows: &mut [Flow], expected: &[bool], nodes: usize) {
    let mut leaders: Vec<usize> = (0..nodes).collect();
    let mut order: Vec<usize> = (0..flows.len())
        .filter(|&index| flows[index].count.is_none())
        .collect();
    order.sort_by_key(|&index| expected[index]);
    for index in order {
        let [a, b] = [flows[index].source, flows[index].target].map(|mut node| {
            while leaders[node] != node {
                leaders[node] = leaders[leaders[node]];
                node = leaders[node];
            }
            node
        });
        leaders[a] = b;
        if a == b {
            flows[index].count = Some(0.0);
        }
    }
}

/// Solves the uncounted flows, which form a forest.
fn peel(flows: &mut [Flow], outside: usize) {
    #[derive(Clone, Default)]
    struct Node {
        /// What is known to arrive, less what is known to leave.
        balance: f64,
        terms: f64,
        unknown: u32,
        /// The indices of the unknown flows, combined by exclusive or: with one left, its index.
        last: usize,
    }
    let mut nodes = vec![Node::default(); outside + 1];
    for (index, flow) in flows.iter().enumerate() {
        for (end, sign) in [(flow.source, -1.0), (flow.target, 1.0)] {
            match flow.count {
                Some(count) => {
                    nodes[end].balance += sign * count;
                    nodes[end].terms += count;
                }
                None => {
                    nodes[end].unknown += 1;
                    nodes[end].last ^= index;
                }
            }
        }
    }
    let mut leaves: Vec<usize> = (0..outside).collect();
    while let Some(leaf) = leaves.pop() {
        if leaf == outside || nodes[leaf].unknown != 1 {
            continue;
        }
        let Node {
            balance,
            terms,
            last,
            ..
        } = std::mem::take(&mut nodes[leaf]);
        let flow = &mut flows[last];
        let (count, other) = if flow.source == leaf {
            (balance, flow.target)
        } else {
            (0.0 - balance, flow.source)
        };
        flow.count = Some(count);
        flow.terms = terms;
        nodes[other].balance += balance;
        nodes[other].terms += terms;
        nodes[other].unknown -= 1;
        nodes[other].last ^= last;
        leaves.push(other);
    }
}
