//! Switches that are better as branches: those with few runs of cases, and a dominant case ahead of
//! the table.

use std::ops::Range;

use super::context::Context;
use crate::ir::{Binary, Block, Builder, Cond, Edge, Exit, Function, InstBuilder, Value};

const MAX_RUNS: usize = 3;
const DOMINANT_LIKELIHOOD: f32 = 0.6;

/// What is left of a switch's likelihood is taken to be at least this, to divide by.
const MIN_REMAINING: f32 = 1e-6;

/// Adjacent cases that go the same way, and not the default's.
struct Run {
    cases: Range<usize>,
    likelihood: f32,
}

pub fn run(function: &mut Function, _: &mut Context) {
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        if builder.function.blocks[block].end.exit == Exit::Switch {
            rewrite(builder, block);
        }
    }
}

/// The likeliest first.
fn runs(cases: &[Edge], default: &Edge) -> Vec<Run> {
    let goes_same_way = |a: &Edge, b: &Edge| a.target == b.target && a.args == b.args;
    let mut runs = Vec::new();
    let mut first = 0;
    for edges in cases.chunk_by(goes_same_way) {
        if !goes_same_way(&edges[0], default) {
            runs.push(Run {
                cases: first..first + edges.len(),
                likelihood: edges.iter().map(|edge| edge.likelihood).sum(),
            });
        }
        first += edges.len();
    }
    runs.sort_by(|a, b| b.likelihood.total_cmp(&a.likelihood));
    runs
}

fn rewrite(builder: &mut Builder, block: Block) {
    let mut switch = builder.function.take_terminator(block);
    builder.switch_to(block);
    builder.set_il(switch.il);
    let (default, cases) = switch
        .edges
        .split_last_mut()
        .expect("a switch has a default");
    let mut runs = runs(cases, default);
    let keeps_table = runs.len() > MAX_RUNS;
    if keeps_table {
        runs.retain(|run| run.likelihood >= DOMINANT_LIKELIHOOD);
    }
    let mut remaining = 1.0f32;
    for run in runs {
        let (cond, operands) = test_for(builder, switch.args[0], &run.cases);
        let edge = &cases[run.cases.start];
        let share = (run.likelihood / remaining.max(MIN_REMAINING)).clamp(0.0, 1.0);
        builder.branch_away(cond, operands, edge.target, &edge.args, share);
        for edge in &mut cases[run.cases] {
            edge.likelihood = 0.0;
        }
        remaining -= run.likelihood;
    }
    if keeps_table {
        builder.terminate(switch);
    } else {
        builder.jump(default.target, &default.args);
    }
}

/// The comparison that holds if the index is one of the cases.
fn test_for(builder: &mut Builder, index: Value, cases: &Range<usize>) -> (Cond, [Value; 2]) {
    if cases.len() == 1 {
        return (Cond::Eq, [index, builder.int(cases.start as i32)]);
    }
    let relative = builder.binary_with(Binary::Sub, index, cases.start as i64);
    (Cond::ULt, [relative, builder.int(cases.len() as i32)])
}
