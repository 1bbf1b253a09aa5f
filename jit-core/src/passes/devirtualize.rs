//! Making virtual, interface and delegate calls direct, where optimising has shown their targets.
//!
//! The importer does this for what it can see. Here the receiver may also have passed through a
//! field, a struct or a loop. The front end imports the call again and may inline it, and the
//! pipeline then repeats its early passes, which can show further targets.

use super::context::Context;

use crate::analysis::{Classes, is_class_load};
use crate::ir::{
    Block, Builder, Call, Effects, Function, Inst, InstBuilder, KnownTarget, Op, Value,
};
use crate::transform::{Replacements, prune, simplify_cfg};
use crate::types::Ty;

pub fn run(function: &mut Function, context: &mut Context) {
    if !may_find_targets(function) {
        return;
    }
    prune(function);
    fold_class_loads(function, context);
    let cfg = context.cfg(function);
    let classes = context.classes(function);
    let mut replacements = Replacements::default();
    let builder = &mut Builder::new(function);
    for &block in cfg.order() {
        let insts = &builder.function.blocks[block].insts;
        if insts
            .iter()
            .any(|&value| known_target(builder.function, &classes, value).is_some())
        {
            rewrite_block(builder, context, &classes, block, &mut replacements);
        }
    }
    context.complete_imports(function, &mut replacements);
}

/// A guard for the class of an object that is one of several new ones always holds or always fails.
fn fold_class_loads(function: &mut Function, context: &mut Context) {
    let classes = context.classes(function);
    let with_class = |load: Value| {
        let object = *function.insts[load].args.first()?;
        let is_merged = is_class_load(function.op(load)) && function.op(object) == Op::Param;
        Some((load, is_merged.then(|| classes.exact(function, object))??))
    };
    let loads: Vec<(Value, u64)> = function.all_insts().filter_map(with_class).collect();
    if loads.is_empty() {
        return;
    }
    let mut replacements = Replacements::default();
    for (load, class) in loads {
        let class = function.floating(Op::Address(class), Ty::I64);
        // The load stays for its null check, if it is one.
        replacements.insert(load, class);
    }
    replacements.apply(function);
    simplify_cfg(function);
}

/// Whether there is both an indirect call, and an object that could turn out to be its receiver.
pub fn may_find_targets(function: &Function) -> bool {
    let calls = || function.calls.values();
    let allocates =
        |call: &Call| matches!(call.effects, Effects::Allocates | Effects::AllocatesArray);
    let is_frozen = |inst: &Inst| inst.ty == Ty::Ref && matches!(inst.op, Op::Address(_));
    calls().any(|call| call.site.is_some())
        && (calls().any(allocates) || function.insts.values().any(is_frozen))
}

fn known_target(function: &Function, classes: &Classes, value: Value) -> Option<KnownTarget> {
    let call = function.as_call(value).filter(|call| call.site.is_some())?;
    let args = &function.insts[value].args;
    let receiver = args[0];
    let code = args
        .get(call.operand_count())
        .map(|&code| function.op(code));
    let target = match (code, function.op(receiver)) {
        (Some(Op::Address(code)), _) => KnownTarget::Code(code),
        (_, Op::Address(object)) => KnownTarget::Object(object),
        _ => KnownTarget::Class(classes.exact(function, receiver)?),
    };
    Some(target)
}

/// An inlinee may branch, so the rest of the block goes wherever the builder has got to.
fn rewrite_block(
    builder: &mut Builder,
    context: &mut Context,
    classes: &Classes,
    block: Block,
    replacements: &mut Replacements,
) {
    let end = builder.function.take_terminator(block);
    let mut insts = builder.reopen(block).into_iter().peekable();
    while let Some(value) = insts.next() {
        let target = builder
            .block()
            .and_then(|_| known_target(builder.function, classes, value));
        let Some(results) = target.and_then(|target| context.call_directly(builder, value, target))
        else {
            builder.keep(value);
            continue;
        };
        while let Some(old) = insts.next_if(|&next| builder.function.is_result(next)) {
            if let Op::Result(index) = builder.function.op(old)
                && let Some(&new) = results.get(usize::from(index))
            {
                replacements.insert(old, new);
            }
        }
    }
    builder.set_il(end.il);
    builder.terminate(end);
}
