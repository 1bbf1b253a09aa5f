//! Switches that are better as branches: those with few runs of cases, and a dominant case ahead of
//! the table.

use crate::compilation::Compilation;
use crate::ir::{Binary, Cond, Edge, Exit, Terminator};

const MAX_RUNS: usize = 3;
const DOMINANT_LIKELIHOOD: f32 = 0.6;

pub fn run(c: &mut Compilation) {
    for index in 0..c.function.layout.len() {
        let block = c.function.layout[index];
        if c.function.blocks[block].end.exit != Exit::Switch {
            continue;
        }
        let mut end = c.function.blocks[block].end.clone();
        (c.block, c.il) = (Some(block), end.il);
        let (value, cases) = (end.args[0], end.edges.len() - 1);
        let same = |a: &Edge, b: &Edge| a.target == b.target && a.args == b.args;
        let mut first = 0;
        let mut runs = Vec::new();
        for run in end.edges[..cases].chunk_by(same) {
            if !same(&run[0], &end.edges[cases]) {
                runs.push((
                    first..first + run.len(),
                    run.iter().map(|edge| edge.likelihood).sum::<f32>(),
                ));
            }
            first += run.len();
        }
        runs.sort_by(|a, b| b.1.total_cmp(&a.1));
        let replaces_table = runs.len() <= MAX_RUNS;
        let mut remaining = 1.0f32;
        for (run, likelihood) in runs
            .into_iter()
            .filter(|run| replaces_table || run.1 >= DOMINANT_LIKELIHOOD)
        {
            let (edge, share) = (
                end.edges[run.start].clone(),
                (likelihood / remaining.max(1e-6)).clamp(0.0, 1.0),
            );
            let (cond, operands) = match run.len() {
                1 => (Cond::Eq, [value, c.int(run.start as i32)]),
                count => (
                    Cond::ULt,
                    [
                        c.binary_with(Binary::Sub, value, run.start as i64),
                        c.int(count as i32),
                    ],
                ),
            };
            c.branch_away(cond, operands, edge.target, &edge.args, share);
            end.edges[run]
                .iter_mut()
                .for_each(|edge| edge.likelihood = 0.0);
            remaining -= likelihood;
        }
        c.terminate(if replaces_table {
            Terminator::jump(end.edges[cases].target, &end.edges[cases].args)
        } else {
            end
        });
    }
}
