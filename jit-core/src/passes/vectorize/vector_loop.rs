//! Putting the vector loop together.
//!
//! ```text
//! tests ─► round ⇄ round ─► done ─► the loop as it was
//!   └──────────────────────────────────┘
//! ```

use super::lanes::Lanes;
use super::memory::require_streams;
use super::plan::{Plan, Step};
use super::reductions::Reduction;
use crate::ir::{Args, Binary, Block, Cond, Function, InstBuilder, Value};
use crate::target::Target;
use crate::transform::Prechecks;
use crate::types::Ty;

/// How often there is not even one round to do, how likely another is, and how often one has an exit.
const TOO_SHORT: f32 = 0.1;
const ANOTHER_ROUND: f32 = 0.9;
const EXITS_EARLY: f32 = 0.02;
/// A round may have this share of the instructions that its iterations had.
const MAX_COST: f32 = 0.7;

/// What becomes of a parameter of the loop's header.
enum Carried {
    /// It has this step, and this parameter in the vector loop.
    Stepped(i64, Value),
    Reduced(Reduction),
    Unused,
}

/// Gives nothing, and leaves only blocks that cannot be reached, if the loop does not suit after all.
pub fn build(function: &mut Function, target: Target, plan: &Plan) -> Option<()> {
    let width = i64::from(plan.width());
    let mut prechecks = Prechecks::new(function, plan.cfg, plan.the_loop, plan.predictable);
    prechecks.require_predictions(width - 1, TOO_SHORT);
    require_streams(&mut prechecks, plan)?;
    let test = plan.the_loop.test;
    let (last_start, round, done) = prechecks.before_loop(|prechecks| {
        let distance = prechecks.distance();
        let builder = &mut prechecks.builder;
        let first = builder.binary_with(Binary::Add, prechecks.firsts[test.counter], test.bias);
        let last = builder.binary(Binary::Add, distance, first);
        let last_start = builder.binary_with(Binary::Sub, last, width - 1);
        (
            last_start,
            builder.add_block(1.0 / (1.0 - ANOTHER_ROUND)),
            builder.add_block(1.0),
        )
    });
    let lanes = &mut Lanes::new(prechecks, plan, target);
    let mut carried = carry(lanes, round)?;
    let at_start: Args = lanes.prechecks.builder.function.blocks[round].params[..].into();

    lanes.prechecks.builder.switch_to(round);
    let first_new = lanes.prechecks.builder.function.layout.len();
    take_steps(lanes, done, &at_start)?;
    let at_end = advance(lanes, &mut carried)?;
    let builder = &mut lanes.prechecks.builder;
    let next = builder.binary_with(
        Binary::Add,
        lanes.iteration[&header_param(builder.function, plan, test.counter)],
        width + test.bias,
    );
    builder.branch_away(Cond::Le, [next, last_start], round, &at_end, ANOTHER_ROUND);
    builder.jump(done, &at_end);

    let function = &*builder.function;
    let blocks = function.layout[first_new..].iter().chain([&round]);
    let cost: usize = blocks
        .map(|&block| function.blocks[block].insts.len())
        .sum();
    if cost as f32 > MAX_COST * (width as usize * plan.the_loop.size(function)) as f32 {
        return None;
    }
    resume_scalar_loop(lanes, &carried, done, &at_start)?;
    let initial = initial_values(lanes, &carried)?;
    let tests_passed = lanes.prechecks.commit()?;
    lanes.prechecks.builder.switch_to(tests_passed);
    lanes.prechecks.builder.jump(round, &initial);
    Some(())
}

fn header_param(function: &Function, plan: &Plan, index: usize) -> Value {
    function.blocks[plan.the_loop.header()].params[index]
}

/// Gives the vector loop its parameters.
fn carry(lanes: &mut Lanes, round: Block) -> Option<Vec<Carried>> {
    let plan = lanes.plan;
    let mut carried = Vec::new();
    for (index, &step) in plan.the_loop.steps.iter().enumerate() {
        let function = &mut *lanes.prechecks.builder.function;
        let param = header_param(function, plan, index);
        carried.push(match step {
            Some(step) => {
                let own = function.add_param(round, function.ty(param));
                lanes.iteration.insert(param, own);
                Carried::Stepped(step, own)
            }
            None if plan.unused.contains(&param) => Carried::Unused,
            None => Carried::Reduced(Reduction::new(lanes, param, round)?),
        });
    }
    Some(carried)
}

fn take_steps(lanes: &mut Lanes, done: Block, at_start: &[Value]) -> Option<()> {
    let plan = lanes.plan;
    for &step in &plan.steps {
        match step {
            Step::Stream(index) if plan.streams[index].is_store => {
                lanes.store(&plan.streams[index])?
            }
            Step::Stream(index) => lanes.load(&plan.streams[index])?,
            Step::Exit(edge) => {
                let any = lanes.any_takes(edge)?;
                let builder = &mut lanes.prechecks.builder;
                let none = builder.int(0);
                builder.branch_away(Cond::Ne, [any, none], done, at_start, EXITS_EARLY);
                builder.block()?;
            }
        }
    }
    Some(())
}

/// Gives what the vector loop's parameters are for the next round.
fn advance(lanes: &mut Lanes, carried: &mut [Carried]) -> Option<Args> {
    let edge = lanes.plan.back_edge;
    let passed = lanes.prechecks.builder.function.blocks[edge.source]
        .end
        .edges[edge.index]
        .args
        .clone();
    let mut at_end = Args::new();
    for (carried, next) in carried.iter_mut().zip(passed) {
        match carried {
            &mut Carried::Stepped(0, own) => at_end.push(own),
            &mut Carried::Stepped(step, own) => {
                let builder = &mut lanes.prechecks.builder;
                let stride = step * i64::from(lanes.plan.width());
                at_end.push(if builder.ty(own) == Ty::I32 {
                    builder.binary_with(Binary::Add, own, stride)
                } else {
                    let stride = builder.long(stride);
                    builder.offset_by(own, stride)
                });
            }
            Carried::Reduced(reduction) => at_end.extend(reduction.after_round(lanes, next)?),
            Carried::Unused => {}
        }
    }
    Some(at_end)
}

fn initial_values(lanes: &mut Lanes, carried: &[Carried]) -> Option<Args> {
    let mut initial = Args::new();
    for (carried, first) in carried.iter().zip(lanes.prechecks.firsts.clone()) {
        match carried {
            Carried::Stepped(..) => initial.push(first),
            Carried::Reduced(reduction) => initial.extend(reduction.initial(lanes, first)?),
            Carried::Unused => {}
        }
    }
    Some(initial)
}

/// Fills the block that hands over to the loop as it was. It has parameters like `like`.
fn resume_scalar_loop(
    lanes: &mut Lanes,
    carried: &[Carried],
    done: Block,
    like: &[Value],
) -> Option<()> {
    let builder = &mut lanes.prechecks.builder;
    builder.switch_to(done);
    let params: Args = like
        .iter()
        .map(|&it| builder.function.add_param(done, builder.function.ty(it)))
        .collect();
    let mut remaining = &params[..];
    let mut args = Args::new();
    for (carried, first) in carried.iter().zip(lanes.prechecks.firsts.clone()) {
        args.push(match carried {
            Carried::Stepped(..) => *remaining.split_off_first()?,
            Carried::Reduced(reduction) => reduction.total(
                lanes,
                remaining.split_off(..reduction.running.len())?,
                first,
            )?,
            Carried::Unused => first,
        });
    }
    lanes
        .prechecks
        .builder
        .jump(lanes.plan.the_loop.header(), &args);
    Some(())
}
