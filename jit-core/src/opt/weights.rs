//! Block weights and loops, from the edges' likelihoods and the solver that profiles use.

use cranelift_entity::EntityRef;
use jit_il::profile::Shape;
use smallvec::SmallVec;

use super::prune::prune;
use crate::compilation::Compilation;
use crate::ir::{Block, Exit, Function};

type Successors = Vec<SmallVec<[(usize, f64); 2]>>;

/// No block is taken to run more often than this, so that sums of weights stay finite.
const MAX_WEIGHT: f64 = 1e12;

fn shape(function: &Function) -> (Successors, Shape) {
    let mut successors: Successors = vec![SmallVec::new(); function.blocks.len()];
    for &block in &function.layout {
        let end = &function.blocks[block].end;
        let edges = end
            .edges
            .iter()
            .map(|edge| (edge.target.index(), edge.likelihood.into()));
        successors[block.index()] = edges
            .chain(end.exit.resumes_at().map(|next| (next.index(), 1.0)))
            .collect();
    }
    let shape = Shape::new(
        &successors,
        function.entries().into_iter().map(Block::index).rev(),
    );
    (successors, shape)
}

/// The natural loops that no handler leads into, inner ones first, each in reverse postorder. None
/// if there is none.
pub fn loops(function: &mut Function) -> Option<Vec<Vec<Block>>> {
    prune(function);
    let loops = shape(function)
        .1
        .loops
        .into_iter()
        .map(|it| it.nodes.into_iter().map(Block::new).collect::<Vec<_>>());
    let plain = loops.filter(|blocks| {
        blocks
            .iter()
            .all(|&block| function.blocks[block].end.exit.resumes_at().is_none())
    });
    Some(plain.collect::<Vec<_>>()).filter(|loops| !loops.is_empty())
}

pub fn run(c: &mut Compilation) {
    let function = &mut c.function;
    if function.layout.len() == 1 {
        return;
    }
    prune(function);
    let (mut successors, shape) = shape(function);
    // Inlining and folding can show that a block only ever throws.
    let mut doomed = vec![false; successors.len()];
    for &node in shape.order.iter().rev() {
        let (end, edges) = (
            &mut function.blocks[Block::new(node)].end,
            &mut successors[node],
        );
        doomed[node] = end.exit == Exit::Unreachable
            || !edges.is_empty() && edges.iter().all(|edge| doomed[edge.0]);
        let viable = edges.iter().filter(|edge| !doomed[edge.0]);
        let (total, count) = viable.fold((0.0, 0.0), |sum, edge| (sum.0 + edge.1, sum.1 + 1.0));
        for (edge, own) in edges
            .iter_mut()
            .zip(&mut end.edges)
            .filter(|_| !doomed[node])
        {
            edge.1 = if doomed[edge.0] {
                0.0
            } else if total > 0.0 {
                edge.1 / total
            } else {
                1.0 / count
            };
            own.likelihood = edge.1 as f32;
        }
    }
    let mut entered = vec![0.0; successors.len()];
    entered[function.entry().index()] = 1.0;
    for (node, frequency) in shape
        .frequencies(&successors, &entered)
        .into_iter()
        .enumerate()
    {
        function.blocks[Block::new(node)].weight = frequency.min(MAX_WEIGHT) as f32;
    }
}
