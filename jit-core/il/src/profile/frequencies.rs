//! Block frequencies from branch likelihoods, for any graph.
//!
//! Each natural loop is summarised, inner ones first, by how often its header runs for one entry:
//! its cyclic probability (Wu and Larus, "Static Branch Frequency and Program Profile Analysis").
//! One pass in reverse postorder then solves a reducible graph. For an irreducible one, that pass
//! is repeated until it settles.

use smallvec::SmallVec;

/// For each node, its successors with their likelihoods.
pub type Successors = [SmallVec<[(usize, f64); 2]>];

/// A loop that seems never to end is taken to run this often.
const MAX_CYCLIC_PROBABILITY: f64 = 1e7;
/// The passes over an irreducible graph stop after this many visits to nodes, but not before
/// `MIN_ROUNDS`.
const MAX_VISITS: usize = 100_000;
const MIN_ROUNDS: usize = 20;
const TOLERANCE: f64 = 1e-5;

pub struct Loop {
    /// In reverse postorder, so the header is first.
    pub nodes: Vec<usize>,
}

/// The part of a graph's structure that does not depend on likelihoods.
pub struct Shape {
    /// The reachable nodes in reverse postorder.
    pub order: Vec<usize>,
    /// The natural loops, inner ones first.
    pub loops: Vec<Loop>,
    /// Some cycle can be entered at two nodes.
    pub irreducible: bool,
    position: Vec<usize>,
    /// For each node, whether it heads a natural loop with nothing irreducible inside.
    summarised: Vec<bool>,
}

impl Shape {
    pub fn new(successors: &Successors, entries: impl DoubleEndedIterator<Item = usize>) -> Shape {
        let count = successors.len();
        // When a depth-first search entered and left each node.
        let mut visits: Vec<Option<(usize, usize)>> = vec![None; count];
        let mut order = Vec::with_capacity(count);
        let mut clock = 0;
        let mut stack = Vec::with_capacity(count);
        for entry in entries.rev() {
            if visits[entry].is_none() {
                stack.push((entry, successors[entry].iter()));
                visits[entry] = Some((clock, clock));
            }
            while let Some((node, remaining)) = stack.last_mut() {
                clock += 1;
                let node = *node;
                // The first successor, in IL the target of a branch, ends up last.
                if let Some(&(target, _)) = remaining.next() {
                    if visits[target].is_none() {
                        visits[target] = Some((clock, clock));
                        stack.push((target, successors[target].iter()));
                    }
                } else {
                    visits[node] = visits[node].map(|(entered, _)| (entered, clock));
                    order.push(node);
                    stack.pop();
                }
            }
            clock += 1;
        }
        order.reverse();
        let mut position = vec![usize::MAX; count];
        for (index, &node) in order.iter().enumerate() {
            position[node] = index;
        }

        let mut shape = Shape {
            order,
            loops: Vec::new(),
            irreducible: false,
            position,
            summarised: vec![false; count],
        };
        let goes_back = |&node: &usize| {
            let mut targets = successors[node].iter();
            targets.any(|&(target, _)| shape.retreats(node, target))
        };
        if shape.order.iter().any(goes_back) {
            shape.find_loops(successors, &visits);
        }
        shape
    }

    fn find_loops(&mut self, successors: &Successors, visits: &[Option<(usize, usize)>]) {
        let count = successors.len();
        let mut predecessors = Vec::new();
        predecessors.resize_with(count, SmallVec::<[usize; 4]>::new);
        for &node in &self.order {
            for &(target, _) in &successors[node] {
                predecessors[target].push(node);
            }
        }
        let mut iterated = vec![false; count];
        let mut member_of = vec![usize::MAX; count];
        for &header in self.order.iter().rev() {
            let mut pending: Vec<usize> = predecessors[header]
                .iter()
                .copied()
                .filter(|&it| self.retreats(it, header))
                .collect();
            if pending.is_empty() {
                continue;
            }
            let below = |node: usize| {
                visits[header]
                    .zip(visits[node])
                    .is_some_and(|(it, node)| (it.0..=it.1).contains(&node.0))
            };
            let mut nodes = vec![header];
            member_of[header] = header;
            while let Some(node) = pending.pop_if(|node| below(*node)) {
                if std::mem::replace(&mut member_of[node], header) != header {
                    nodes.push(node);
                    pending.extend(&predecessors[node]);
                }
            }
            iterated[header] = !pending.is_empty() || nodes.iter().any(|&node| iterated[node]);
            self.irreducible |= iterated[header];
            if pending.is_empty() {
                nodes.sort_unstable_by_key(|&node| self.position[node]);
                self.summarised[header] = !iterated[header];
                self.loops.push(Loop { nodes });
            }
        }
    }

    /// Whether the edge goes against the order, and so closes a cycle.
    pub fn retreats(&self, source: usize, target: usize) -> bool {
        self.position[target] <= self.position[source]
    }

    /// For each node, how often it runs each time it is entered from outside its loop: 1 unless it
    /// is a header.
    pub fn cyclic_probabilities(&self, successors: &Successors) -> Vec<f64> {
        let mut cyclic = vec![1.0; successors.len()];
        let mut arriving = vec![0.0; successors.len()];
        for Loop { nodes } in self.loops.iter().filter(|it| self.summarised[it.nodes[0]]) {
            for &node in nodes.iter() {
                arriving[node] = 0.0;
            }
            let header = nodes[0];
            let mut returning = 0.0;
            arriving[header] = 1.0;
            for &node in nodes {
                let frequency = arriving[node] * cyclic[node];
                for &(target, likelihood) in &successors[node] {
                    if target == header {
                        returning += frequency * likelihood;
                    } else if !self.retreats(node, target) {
                        arriving[target] += frequency * likelihood;
                    }
                }
            }
            cyclic[header] = 1.0 / (1.0 - returning).max(1.0 / MAX_CYCLIC_PROBABILITY);
        }
        cyclic
    }

    /// How often each node runs, given how often each is entered from outside the graph.
    pub fn frequencies(&self, successors: &Successors, entered: &[f64]) -> Vec<f64> {
        let cyclic = self.cyclic_probabilities(successors);
        let mut frequencies = vec![0.0; successors.len()];
        let mut arriving = entered.to_vec();
        for _ in 0..MIN_ROUNDS.max(MAX_VISITS / successors.len()) {
            let mut settled = true;
            for &node in &self.order {
                let frequency =
                    std::mem::replace(&mut arriving[node], entered[node]) * cyclic[node];
                settled &= (frequency - frequencies[node]).abs() <= TOLERANCE * frequency;
                frequencies[node] = frequency;
                for &(target, likelihood) in &successors[node] {
                    if !self.retreats(node, target) || !self.summarised[target] {
                        arriving[target] += frequency * likelihood;
                    }
                }
            }
            if settled || !self.irreducible {
                break;
            }
        }
        frequencies
    }
}
