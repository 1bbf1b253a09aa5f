//! How often each block of machine code runs in one call.
//!
//! The guess is made so that it moves little when a JIT only rearranges code. It ignores which way
//! a branch falls. A loop's body runs [`TRIPS`] times however many exits it has, and what enters a
//! loop leaves it.

use smallvec::SmallVec;

use super::counts::IlCounts;
use super::graph::Graph;

/// Runs of a loop for each entry, as RyuJIT guesses too.
const TRIPS: f64 = 8.0;
/// The odds of an edge, against 1 for an ordinary one. It leaves a loop:
const EXIT_ODDS: f64 = 1.0 / 64.0;
/// It goes straight to a loop. This makes a guarded bottom-tested loop weigh about as much as a
/// top-tested one:
const ENTRY_ODDS: f64 = 15.0;
/// It leads only to throws or to the fallback of a cloned loop. Handlers also start with this
/// weight:
const COLD_ODDS: f64 = 1e-6;
/// Code of one IL block that weighs this much less than the rest is in a cold copy. Inlined loops
/// make smaller gaps.
const COLD_COPY: f64 = 1e-4;

pub struct Weights {
    pub blocks: Vec<f64>,
    /// For each block, the likelihood of each successor.
    edges: Vec<SmallVec<[f64; 2]>>,
}

pub fn guess(graph: &Graph) -> Weights {
    let cold = cold_blocks(graph);
    let edges = (0..graph.blocks.len())
        .map(|block| likelihoods(graph, &cold, block))
        .collect();
    let mut blocks: Vec<f64> = graph
        .blocks
        .iter()
        .map(|b| {
            if b.predecessors.is_empty() {
                COLD_ODDS
            } else {
                0.0
            }
        })
        .collect();
    blocks[0] = 1.0;

    // The blocks of each loop, in order, with each inner loop's header standing for it. The last
    // list is the method's.
    let mut members = vec![Vec::new(); graph.blocks.len() + 1];
    for &block in &graph.order {
        members[graph.blocks[block].enclosing.unwrap_or(graph.blocks.len())].push(block);
    }
    let mut solver = Solver {
        graph,
        cold: &cold,
        members: &members,
        weights: Weights { blocks, edges },
    };
    solver.run(None);
    solver.weights
}

struct Solver<'a> {
    graph: &'a Graph,
    cold: &'a [bool],
    members: &'a [Vec<usize>],
    weights: Weights,
}

impl Solver<'_> {
    /// Spreads weight through one loop, or through the method, and returns what leaves it and where
    /// to.
    fn run(&mut self, header: Option<usize>) -> Vec<(usize, f64)> {
        let mut exits = Vec::new();
        if let Some(header) = header {
            self.leave_block(header, Some(header), &mut exits);
        }
        for &member in &self.members[header.unwrap_or(self.graph.blocks.len())] {
            if !self.graph.blocks[member].is_header {
                self.leave_block(member, header, &mut exits);
                continue;
            }
            let entered = self.weights.blocks[member];
            self.weights.blocks[member] *= TRIPS;
            let inner = self.run(Some(member));
            let is_usual = |to: usize| !self.cold[to] || self.cold[member];
            let left: f64 = inner
                .iter()
                .filter(|(to, _)| is_usual(*to))
                .map(|(_, weight)| weight)
                .sum();
            let scale = if left > 0.0 { entered / left } else { 0.0 };
            let scaled: Vec<_> = inner
                .iter()
                .map(|&(to, w)| (to, if is_usual(to) { w * scale } else { w }))
                .collect();
            scaled
                .into_iter()
                .for_each(|(to, weight)| self.arrive(to, weight, header, &mut exits));
        }
        exits
    }

    fn leave_block(&mut self, block: usize, header: Option<usize>, exits: &mut Vec<(usize, f64)>) {
        for (edge, &to) in self.graph.blocks[block].successors.iter().enumerate() {
            self.arrive(
                to,
                self.weights.blocks[block] * self.weights.edges[block][edge],
                header,
                exits,
            );
        }
    }

    fn arrive(
        &mut self,
        to: usize,
        weight: f64,
        header: Option<usize>,
        exits: &mut Vec<(usize, f64)>,
    ) {
        if Some(to) == header {
            return;
        }
        // A jump into the middle of an inner loop counts as an entry at its header.
        let mut outwards = std::iter::once(to).chain(self.graph.loops_of(to));
        match outwards.find(|&block| self.graph.blocks[block].enclosing == header) {
            Some(member) => self.weights.blocks[member] += weight,
            None => exits.push((to, weight)),
        }
    }
}

fn likelihoods(graph: &Graph, cold: &[bool], from: usize) -> SmallVec<[f64; 2]> {
    let block = &graph.blocks[from];
    if block.successors.len() < 2 || block.calls.is_some() {
        return block.successors.iter().map(|_| 1.0).collect();
    }
    let odds = |&to: &usize| {
        let loops_left = graph
            .loops_of(from)
            .take_while(|&header| !graph.is_in_loop(to, header))
            .count();
        if cold[to] && !cold[from] {
            COLD_ODDS
        } else if loops_left > 0 {
            EXIT_ODDS.powi(loops_left.min(2) as i32)
        } else if enters_loop(graph, from, to) {
            ENTRY_ODDS
        } else {
            1.0
        }
    };
    let odds: SmallVec<[f64; 2]> = block.successors.iter().map(odds).collect();
    let total: f64 = odds.iter().sum();
    odds.iter().map(|odds| odds / total).collect()
}

/// Whether an edge leads, with no further decision or join, into a loop that `from` is not in.
fn enters_loop(graph: &Graph, from: usize, mut to: usize) -> bool {
    loop {
        let block = &graph.blocks[to];
        match block.successors[..] {
            _ if block.is_header => return !graph.is_in_loop(from, to),
            [next] if block.predecessors.len() == 1 => to = next,
            _ => return false,
        }
    }
}

fn cold_blocks(graph: &Graph) -> Vec<bool> {
    let mut cold = fallback_blocks(graph);
    for (is_cold, block) in cold.iter_mut().zip(&graph.blocks) {
        *is_cold |= block.traps;
    }
    for &index in graph.order.iter().rev() {
        let block = &graph.blocks[index];
        cold[index] |= !block.successors.is_empty() && block.successors.iter().all(|&to| cold[to]);
    }
    cold
}

/// For each block, whether it is in the fallback copy of a cloned loop.
pub fn fallback_blocks(graph: &Graph) -> Vec<bool> {
    let fallbacks = fallback_loops(graph);
    let is_in_one = |block| {
        graph
            .loops_of(block)
            .any(|header| fallbacks.contains(&header))
    };
    (0..graph.blocks.len()).map(is_in_one).collect()
}

/// Loop cloning keeps the original loop for when its checks fail. Of two loops over the same IL,
/// neither of which leads to the other, that is the one placed later.
fn fallback_loops(graph: &Graph) -> Vec<usize> {
    let mut spans: Vec<Option<(u32, u32)>> = vec![None; graph.blocks.len()];
    for (index, statement) in graph
        .blocks
        .iter()
        .enumerate()
        .filter_map(|(index, block)| Some((index, block.statement?)))
    {
        for header in graph.loops_of(index) {
            let (first, last) = spans[header].unwrap_or((statement, statement));
            spans[header] = Some((first.min(statement), last.max(statement)));
        }
    }
    let loops: Vec<(usize, (u32, u32))> = spans
        .iter()
        .enumerate()
        .filter_map(|(h, span)| Some((h, (*span)?)))
        .collect();
    let is_fallback = |&&(header, span): &&(usize, (u32, u32))| {
        let mut earlier = loops.iter().take_while(|(other, _)| *other < header);
        let overlaps = |(first, last)| first <= span.1 && span.0 <= last;
        earlier.any(|&(other, its)| {
            overlaps(its) && !leads_to(graph, other, header) && !leads_to(graph, header, other)
        })
    };
    loops
        .iter()
        .filter(is_fallback)
        .map(|&(header, _)| header)
        .collect()
}

/// Whether there is a path that takes no back edge.
fn leads_to(graph: &Graph, from: usize, to: usize) -> bool {
    let mut reached = vec![false; graph.blocks.len()];
    reached[from] = true;
    for &block in graph
        .order
        .get(graph.blocks[from].rank..graph.blocks[to].rank)
        .unwrap_or_default()
    {
        if reached[block] {
            graph.blocks[block]
                .successors
                .iter()
                .for_each(|&next| reached[next] = true);
        }
    }
    reached[to]
}

/// Scales the guess for the code of each IL block so that its first statement runs as often as the
/// profile says.
///
/// Copies of a statement (cloned, unrolled, peeled) therefore share its count, and the branches and
/// loops that it gained by inlining keep their guessed proportions.
pub fn correct(graph: &Graph, weights: &mut Weights, counts: &IlCounts) {
    let il_block = |block: usize| counts.block_at(graph.blocks[block].statement?);
    let mut first = vec![u32::MAX; counts.len()];
    for (index, block) in graph.blocks.iter().enumerate() {
        if let (Some(il), Some(statement)) = (il_block(index), block.statement) {
            first[il] = first[il].min(statement);
        }
    }

    // Code without a statement, such as a JIT adds on edges, continues the statement that leads to
    // it.
    let mut continues: Vec<Option<u32>> =
        graph.blocks.iter().map(|block| block.statement).collect();
    for &index in &graph.order {
        let inherited = graph.blocks[index]
            .predecessors
            .iter()
            .find_map(|&from| continues[from]);
        continues[index] = continues[index].or(inherited);
    }

    // A statement is entered by what reaches its blocks from other statements.
    let mut guessed = vec![0.0; counts.len()];
    for (index, block) in graph.blocks.iter().enumerate() {
        if let Some(il) = il_block(index).filter(|&il| block.statement == Some(first[il])) {
            let is_own = |from: &&usize| continues[**from] == block.statement;
            let own: f64 = block
                .predecessors
                .iter()
                .filter(is_own)
                .map(|&from| weights.flow(graph, from, index))
                .sum();
            let is_inner_loop =
                block.is_header && block.predecessors.iter().all(|from| is_own(&from));
            guessed[il] += if is_inner_loop {
                0.0
            } else {
                (weights.blocks[index] - own).max(0.0)
            };
        }
    }

    // Where the first statement is left only in a cold copy, the hot copy's code stands in for it.
    for (index, &weight) in weights.blocks.iter().enumerate() {
        if let Some(il) = il_block(index).filter(|&il| guessed[il] > 0.0) {
            guessed[il] = if guessed[il] < weight * COLD_COPY {
                weight
            } else {
                guessed[il]
            };
        }
    }

    let guess = weights.blocks.clone();
    for &index in &graph.order {
        let forward = graph.blocks[index]
            .predecessors
            .iter()
            .filter(|&&from| graph.blocks[from].rank < graph.blocks[index].rank);
        let scale = match il_block(index).filter(|&il| guessed[il] > 0.0) {
            Some(il) => counts.per_call(il) / guessed[il],
            None => {
                let (now, before) = forward.fold((0.0, 0.0), |(now, before), &from| {
                    (now + weights.blocks[from], before + guess[from])
                });
                if before > 0.0 { now / before } else { 1.0 }
            }
        };
        weights.blocks[index] *= scale;
    }
}

impl Weights {
    fn flow(&self, graph: &Graph, from: usize, to: usize) -> f64 {
        let edge = graph.blocks[from]
            .successors
            .binary_search(&to)
            .expect("an edge of the graph");
        self.blocks[from] * self.edges[from][edge]
    }
}
