//! Loop cloning: a counted loop gets a copy without the checks that can be made once before it.
//!
//! Those are bounds checks, null checks, tests that lead only to a throw, and guesses about an object
//! that is the same in each iteration. If one of them may fail, the loop runs as it was.

use super::context::Context;
use crate::analysis::{CountedLoop, Predictable, Prediction};
use crate::ir::{Block, Cfg, Function, InstBuilder, Value};
use crate::metrics::Metric;
use crate::transform::{
    Prechecks, Replacements, build_ssa_since, copy_loop, isolate_loops, prune, set_persistence,
    simplify_cfg, take_edge,
};

/// In a longer loop, a few checks cost too little to be worth its size again.
const MAX_SIZE: usize = 120;
const MAX_SIZE_FOR_EACH_CHECK: f32 = 30.0;
/// A loop that ends sooner does not earn back the tests before it.
const MIN_PERSISTENCE: f32 = 0.8;
/// A call in a larger share of the iterations costs far more than the checks.
const MAX_SHARE_WITH_CALL: f32 = 0.3;

/// A loop whose tests are in place, and lead nowhere yet.
struct Plan<'p> {
    the_loop: &'p CountedLoop,
    predictable: Predictable,
    tests_passed: Block,
    hoisted_loads: Vec<(Value, Value)>,
}

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let loops = context.counted_loops(function);
    if loops.is_empty() {
        return;
    }
    let cfg = context.cfg(function);
    let aliasing = context.aliasing(function);
    let mut plans = Vec::new();
    for the_loop in loops.iter() {
        let is_worth_a_look = function.blocks[the_loop.header()].weight > 0.0
            && the_loop.persistence >= MIN_PERSISTENCE
            && the_loop.size(function) <= MAX_SIZE;
        if is_worth_a_look
            && let Some(predictable) = Predictable::new(function, &aliasing, the_loop)
            && pays(function, the_loop, &predictable)
        {
            plans.extend(add_tests(function, &cfg, the_loop, predictable));
        }
    }
    if plans.is_empty() {
        return prune(function);
    }
    context.count(Metric::LoopsCloned, plans.len());
    let earlier_slots = function.slots.len();
    isolate_loops(function, plans.iter().map(|plan| plan.the_loop));
    let mut replacements = Replacements::default();
    for plan in &plans {
        add_fast_loop(function, plan, &mut replacements);
    }
    prune(function);
    replacements.apply(function);
    build_ssa_since(function, context, earlier_slots);
    simplify_cfg(function);
}

fn pays(function: &Function, the_loop: &CountedLoop, predictable: &Predictable) -> bool {
    let iterations = function.blocks[the_loop.header()].weight;
    let mut checks = 0.0;
    for &block in &predictable.blocks {
        let data = &function.blocks[block];
        let share = (data.weight / iterations).min(1.0);
        let mut calls = data
            .insts
            .iter()
            .filter_map(|&value| function.as_call(value));
        if share > MAX_SHARE_WITH_CALL && calls.any(|call| call.fast_path.is_none()) {
            return false;
        }
        let is_saved = |prediction: &&Prediction| match **prediction {
            Prediction::Passes(check, _) => data.insts.contains(&check),
            Prediction::Takes(source, ..) => source == block,
            Prediction::Test | Prediction::NonNull(_) => false,
        };
        checks += share * predictable.predictions.iter().filter(is_saved).count() as f32;
    }
    checks * MAX_SIZE_FOR_EACH_CHECK >= the_loop.size(function) as f32
}

fn add_tests<'p>(
    function: &mut Function,
    cfg: &Cfg,
    the_loop: &'p CountedLoop,
    predictable: Predictable,
) -> Option<Plan<'p>> {
    let mut prechecks = Prechecks::new(function, cfg, the_loop, &predictable);
    prechecks.require_predictions(0, 0.0);
    let tests_passed = prechecks.commit()?;
    let hoisted_loads = prechecks.hoisted_loads();
    let firsts = prechecks.firsts.clone();
    // Until the fast loop is there, these values are kept in use like any others.
    prechecks.builder.switch_to(tests_passed);
    prechecks.builder.jump(the_loop.header(), &firsts);
    Some(Plan {
        the_loop,
        predictable,
        tests_passed,
        hoisted_loads,
    })
}

fn add_fast_loop(function: &mut Function, plan: &Plan, replacements: &mut Replacements) {
    set_persistence(function, plan.the_loop, plan.the_loop.persistence);
    let copy = copy_loop(function, plan.the_loop);
    function.blocks[plan.tests_passed].end.edges[0].target = copy.blocks[&plan.the_loop.header()];
    let mut gone = Vec::new();
    for &(load, hoisted) in &plan.hoisted_loads {
        replacements.insert(copy.values[&load], hoisted);
        gone.push(copy.values[&load]);
    }
    for &prediction in &plan.predictable.predictions {
        match prediction {
            Prediction::Test => {}
            Prediction::Passes(check, _) | Prediction::NonNull(check) => {
                replacements.drop_check(copy.values[&check]);
                gone.push(copy.values[&check]);
            }
            Prediction::Takes(block, index, _) => {
                take_edge(&mut function.blocks[copy.blocks[&block]].end, index)
            }
        }
    }
    for &block in &plan.the_loop.blocks {
        function.blocks[copy.blocks[&block]]
            .insts
            .retain(|value| !gone.contains(value));
        function.blocks[block].weight = 0.0;
    }
}
