//! Which call each node of an inline tree replaces.
//!
//! A node has the IL offset of its call, but .NET 10's shipping RyuJIT leaves that field
//! uninitialised. What remains is each node's method, the order of the nodes, which is that of their
//! calls, and the statements that its code lies between. So the nodes under a method are aligned with
//! its calls, as two sequences, for the best total score.

use jit_ee::output::Outputs;
use jit_ee::{MethodHandle, ModuleHandle, Version, method_flag};
use jit_il::{Il, Instruction};

use super::facts::Facts;

/// What speaks for a call being the one that a node replaces. Each outweighs all below it.
const AT_ITS_OFFSET: u32 = 16;
const SAME_METHOD: u32 = 8;
/// An override or another instantiation of the method that the call names.
const SAME_NAME: u32 = 4;
const THROUGH_A_DELEGATE: u32 = 2;
const BESIDE_ITS_CODE: u32 = 1;

pub struct Tree<'a> {
    facts: &'a Facts,
    outputs: &'a Outputs,
    has_offsets: bool,
    /// For each node, its children in order.
    children: Vec<Vec<usize>>,
    /// For each node, the index of the first mapping of its code or its inlinees'.
    first_mapping: Vec<Option<usize>>,
}

impl<'a> Tree<'a> {
    pub fn new(facts: &'a Facts, outputs: &'a Outputs, version: Version) -> Self {
        let nodes = &outputs.inline_tree;
        let mut children = vec![Vec::new(); nodes.len().max(1)];
        let mut parents = vec![None; nodes.len()];
        for (parent, node) in nodes.iter().enumerate() {
            // A node is made after its parent. A tree from a faulty JIT may reach one twice.
            let mut child = node.child as usize;
            while child > parent && parents.get(child) == Some(&None) {
                parents[child] = Some(parent);
                children[parent].push(child);
                child = nodes[child].sibling as usize;
            }
            children[parent].sort_unstable();
        }
        let mut first_mapping = vec![None; nodes.len()];
        for (index, mapping) in outputs.rich_mappings.iter().enumerate() {
            let mut next = Some(mapping.inlinee as usize);
            while let Some(node) = next.filter(|&it| first_mapping.get(it) == Some(&None)) {
                first_mapping[node] = Some(index);
                next = parents[node];
            }
        }
        Tree {
            facts,
            outputs,
            has_offsets: version.is_before(10),
            children,
            first_mapping,
        }
    }

    pub fn method(&self, node: usize) -> MethodHandle {
        self.outputs.inline_tree[node].method
    }

    /// The children of a node whose IL this is, each after the index of the instruction that it
    /// replaces.
    pub fn inlined_into(
        &self,
        node: usize,
        module: ModuleHandle,
        il: &[Instruction],
    ) -> Vec<(usize, usize)> {
        let children = &self.children[node];
        let calls: Vec<usize> = (0..il.len())
            .filter(|&index| called_token(il[index].il).is_some())
            .collect();
        let scores: Vec<Vec<u32>> = children
            .iter()
            .map(|&child| {
                let beside = self.statements_beside(node, child);
                let score = |&call: &usize| self.score(child, module, il, call, &beside);
                calls.iter().map(score).collect()
            })
            .collect();
        let placed = align(&scores, calls.len()).into_iter().zip(children);
        let placed = placed.filter_map(|(call, &child)| Some((calls[call?], child)));
        placed.collect()
    }

    fn score(
        &self,
        child: usize,
        module: ModuleHandle,
        il: &[Instruction],
        call: usize,
        beside: &[std::ops::Range<u32>],
    ) -> u32 {
        let facts = self.facts;
        let node = &self.outputs.inline_tree[child];
        let likeness = |named: MethodHandle| {
            if named == node.method {
                SAME_METHOD
            } else if facts.are_namesakes(named, node.method) {
                SAME_NAME
            } else if facts.has_flag(named, method_flag::DELEGATE_INVOKE) {
                THROUGH_A_DELEGATE
            } else {
                0
            }
        };
        let token = called_token(il[call].il).unwrap_or_default();
        let meanings = facts.tokens.get(&(module, token)).into_iter().flatten();
        let mut score = meanings.map(|it| likeness(it.method)).max().unwrap_or(0);

        let prefixes = il[..call].iter().rev().take_while(|it| it.il.is_prefix());
        let mut with_prefixes = prefixes.chain([&il[call]]);
        if self.has_offsets && with_prefixes.any(|it| it.offset == node.il_offset) {
            score += AT_ITS_OFFSET;
        }
        if score > 0 && beside.iter().any(|it| it.contains(&il[call].offset)) {
            score += BESIDE_ITS_CODE;
        }
        score
    }

    /// The IL of the parent's statements whose code comes just before the child's, and just after.
    fn statements_beside(&self, parent: usize, child: usize) -> Vec<std::ops::Range<u32>> {
        let Some(first) = self.first_mapping[child] else {
            return Vec::new();
        };
        let mappings = &self.outputs.rich_mappings;
        let start_of = |index: usize| {
            let mapping = &mappings[index];
            (mapping.inlinee as usize == parent).then_some(mapping.il_offset)
        };
        let before = (0..first).rev().find_map(start_of);
        let after = (first..mappings.len()).find_map(start_of);
        let extent = |start: u32| {
            let starts = (0..mappings.len()).filter_map(start_of);
            start..starts.filter(|&it| it > start).min().unwrap_or(u32::MAX)
        };
        before.into_iter().chain(after).map(extent).collect()
    }
}

fn called_token(il: Il) -> Option<u32> {
    match il {
        Il::Call(token) | Il::CallVirt(token) | Il::NewObj(token) => Some(token),
        _ => None,
    }
}

/// For each child, its call: in order, one each, with the greatest sum of `scores[child][call]`, and
/// as early as that allows. A child that is out of order takes its own best call.
fn align(scores: &[Vec<u32>], calls: usize) -> Vec<Option<usize>> {
    // The best sum for the children and the calls from each index on.
    let mut best = vec![vec![0; calls + 1]; scores.len() + 1];
    for child in (0..scores.len()).rev() {
        for call in (0..calls).rev() {
            let paired = scores[child][call] + best[child + 1][call + 1];
            best[child][call] = paired.max(best[child][call + 1]).max(best[child + 1][call]);
        }
    }
    let mut next_call = 0;
    let place = |(child, own): (usize, &Vec<u32>)| {
        let keeps_the_best = |&call: &usize| {
            own[call] > 0 && own[call] + best[child + 1][call + 1] == best[child][next_call]
        };
        if let Some(call) = (next_call..calls).find(keeps_the_best) {
            next_call = call + 1;
            return Some(call);
        }
        let possible = (0..calls).rev().filter(|&call| own[call] > 0);
        possible.max_by_key(|&call| own[call])
    };
    scores.iter().enumerate().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::align;

    #[test]
    fn children_keep_their_order_and_one_out_of_order_is_still_placed() {
        let twice_the_same = [vec![8, 0, 8], vec![8, 0, 8]];
        assert_eq!(align(&twice_the_same, 3), [Some(0), Some(2)]);
        let first_call_is_dead = [vec![8, 9]];
        assert_eq!(align(&first_call_is_dead, 2), [Some(1)]);
        let crossed = [vec![0, 8], vec![4, 0], vec![0, 0]];
        assert_eq!(align(&crossed, 2), [Some(1), Some(0), None]);
    }
}
