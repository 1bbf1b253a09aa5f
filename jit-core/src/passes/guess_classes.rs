//! Guarding a call for the class of a new object that may be its receiver, without any profile.
//!
//! That pays where nothing but such calls keeps the object in the heap, as with the enumerator of a
//! `foreach` through an interface. Once they are inlined behind their guards, it can stay in the frame.

use rustc_hash::FxHashMap;

use super::context::Context;
use crate::analysis::Escapes;
use crate::ir::{Args, Block, Builder, Cond, Function, InstBuilder, KnownTarget, Op, Value};
use crate::metrics::Metric;
use crate::transform::{Replacements, prune};

const MAX_CALLS: usize = 12;
/// How often the receiver is another object.
const MISS_LIKELIHOOD: f32 = 0.02;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.calls.values().all(|call| call.site.is_none()) {
        return;
    }
    prune(function);
    let guesses = guesses(function, context);
    if guesses.is_empty() {
        return;
    }
    let mut replacements = Replacements::default();
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        if builder.function.blocks[block]
            .insts
            .iter()
            .any(|value| guesses.contains_key(value))
        {
            guard_calls(builder, context, block, &guesses, &mut replacements);
        }
    }
    context.complete_imports(function, &mut replacements);
}

/// The class to guess for each call.
fn guesses(function: &Function, context: &mut Context) -> FxHashMap<Value, u64> {
    let mut guesses = FxHashMap::default();
    let objects = context.discardable_objects(function);
    if objects.is_empty() {
        return guesses;
    }
    let cfg = context.cfg(function);
    let uses = context.uses(function);
    let escapes = Escapes::new(function, &cfg, &uses, &context.exposed_slots(function));
    for &object in objects.iter() {
        if let Op::Address(class) = function.op(function.arg(function.arg(object, 0), 0))
            && uses
                .block_of(object)
                .is_some_and(|block| function.blocks[block].weight > 0.0)
            && let Some(trail) = escapes.trail(object)
            && trail.receiving_calls.len() <= MAX_CALLS
        {
            for call in trail.receiving_calls {
                guesses.entry(call).or_insert(class);
            }
        }
    }
    guesses
}

fn guard_calls(
    builder: &mut Builder,
    context: &mut Context,
    block: Block,
    guesses: &FxHashMap<Value, u64>,
    replacements: &mut Replacements,
) {
    let end = builder.function.take_terminator(block);
    let mut insts = builder.reopen(block).into_iter().peekable();
    while let Some(value) = insts.next() {
        let Some(&class) = guesses.get(&value) else {
            builder.keep(value);
            continue;
        };
        let results: Args =
            std::iter::from_fn(|| insts.next_if(|&next| builder.function.is_result(next)))
                .collect();
        let merged = guard_call(builder, context, value, &results, class);
        for (old, new) in results.into_iter().zip(merged) {
            replacements.insert(old, new);
        }
    }
    builder.set_il(end.il);
    builder.terminate(end);
}

/// Gives what stands for each of the results.
fn guard_call(
    builder: &mut Builder,
    context: &mut Context,
    call: Value,
    results: &[Value],
    class: u64,
) -> Args {
    builder.take_il_of(call);
    let missed = builder.add_block(MISS_LIKELIHOOD);
    let joined = builder.add_block(1.0);
    let merged = results
        .iter()
        .map(|&it| builder.function.add_param(joined, builder.function.ty(it)))
        .collect();
    let index_of = |builder: &Builder, result: Value| match builder.function.op(result) {
        Op::Result(index) => usize::from(index),
        _ => unreachable!("it is a result"),
    };

    let actual = builder.method_table(builder.function.arg(call, 0));
    let expected = builder.address(class);
    builder.branch_away(Cond::Ne, [actual, expected], missed, &[], MISS_LIKELIHOOD);
    match context.call_directly(builder, call, KnownTarget::Class(class)) {
        Some(direct) if builder.block().is_some() => {
            context.count(Metric::GuardedCall, 1);
            let args: Args = results
                .iter()
                .map(|&it| builder.retyped(direct[index_of(builder, it)], builder.ty(it)))
                .collect();
            builder.jump(joined, &args);
        }
        _ => builder.jump(missed, &[]),
    }

    builder.switch_to(missed);
    builder.keep(call);
    if let Op::Call(id) = builder.function.op(call) {
        builder.function.calls[id].site = None;
    }
    let args: Args = results
        .iter()
        .map(|&it| builder.emit(builder.function.op(it), builder.ty(it), &[call]))
        .collect();
    builder.jump(joined, &args);
    builder.switch_to(joined);
    merged
}
