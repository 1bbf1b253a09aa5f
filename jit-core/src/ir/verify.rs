//! Checks the rules that [`super`] lists. Builds with assertions run it after every pass.

use cranelift_entity::SecondaryMap;

use super::call::Callee;
use super::cfg::Cfg;
use super::entities::{Block, CallId, Value};
use super::function::{Exit, Function};
use super::op::{Base, Op, Place};
use super::operators::{Binary, Unary};
use crate::types::Ty;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// Describes the first broken rule. Blocks that cannot be reached are not looked at.
pub fn verify(function: &Function) -> Result<(), String> {
    let cfg = Cfg::new(function);
    let mut listed = SecondaryMap::new();
    for &block in &function.layout {
        require!(
            !std::mem::replace(&mut listed[block], true),
            "{block} is in the layout twice"
        );
    }
    let mut definitions: SecondaryMap<Value, Option<(Block, usize)>> = SecondaryMap::new();
    for &block in cfg.order() {
        require!(listed[block], "{block} is reachable but not in the layout");
        let data = &function.blocks[block];
        for (index, &value) in data.params.iter().chain(&data.insts).enumerate() {
            require!(
                definitions[value].replace((block, index)).is_none(),
                "{value} is defined twice"
            );
        }
    }
    let entries = function.entries();
    for &entry in &entries {
        let bare = cfg.preds(entry).is_empty() && function.blocks[entry].params.is_empty();
        require!(bare, "the entry {entry} has predecessors or parameters");
    }
    for &block in cfg.order() {
        let data = &function.blocks[block];
        let available = |operand: Value, before: usize| {
            function.op(operand).is_floating()
                || definitions[operand].is_some_and(|(home, index)| {
                    if home == block {
                        index < data.params.len() + before
                    } else {
                        cfg.dominates(home, block)
                    }
                })
        };
        for (index, &value) in data.insts.iter().enumerate() {
            for &operand in &function.insts[value].args {
                require!(
                    available(operand, index),
                    "{operand} does not dominate its use by {value}"
                );
            }
            if let Some(check) = function.insts[value].guard.check() {
                require!(
                    available(check, index),
                    "{check} does not dominate {value}, which it guards"
                );
                require!(
                    function.behaviour(check).can_throw(),
                    "{check} guards {value}, but checks nothing"
                );
            }
            require!(
                is_well_typed(function, value),
                "{value} in {block} has wrong operands or a wrong type"
            );
            let previous = index.checked_sub(1).map(|index| data.insts[index]);
            let placed = match function.op(value) {
                Op::Incoming(_) => {
                    entries.contains(&block)
                        && previous.is_none_or(|it| matches!(function.op(it), Op::Incoming(_)))
                }
                Op::Result(_) => previous.is_some_and(|it| {
                    let call = if matches!(function.op(it), Op::Result(_)) {
                        function.arg(it, 0)
                    } else {
                        it
                    };
                    call == function.arg(value, 0)
                }),
                op => op != Op::Param && !op.is_floating(),
            };
            require!(placed, "{value} is out of place in {block}");
        }
        for operand in data.end.operands() {
            require!(
                available(operand, data.insts.len()),
                "{operand} does not dominate the end of {block}"
            );
        }
        verify_exit(function, block)?;
        for (target, kind) in function.successors(block) {
            require!(
                listed[target],
                "{block} has a {kind:?} edge to {target}, which is not in the layout"
            );
        }
    }
    Ok(())
}

fn verify_exit(function: &Function, block: Block) -> Result<(), String> {
    let end = &function.blocks[block].end;
    let types: Vec<Ty> = end.args.iter().map(|&arg| function.ty(arg)).collect();
    let fits = match end.exit {
        Exit::Jump => end.edges.len() == 1,
        Exit::Branch(_) => end.edges.len() == 2 && matches!(types[..], [x, y] if alike(x, y)),
        Exit::Switch => !end.edges.is_empty() && types == [Ty::I32],
        Exit::Return => function.funclet_of(block).is_none(),
        Exit::TailCall(call) => call_fits(function, call, &types),
        Exit::EndFilter => types == [Ty::I32],
        _ => end.edges.is_empty(),
    };
    require!(fits, "{block} has a malformed exit");
    for edge in &end.edges {
        let target = edge.target;
        require!(
            function.funclet_of(target) == function.funclet_of(block),
            "{block} jumps to another funclet"
        );
        let params = &function.blocks[target].params;
        let passes = |(&arg, &param): (&Value, &Value)| match (function.ty(arg), function.ty(param))
        {
            (Ty::I64 | Ty::Ref, Ty::Byref) => true,
            (from, to) => from == to,
        };
        let matches = params.len() == edge.args.len() && edge.args.iter().zip(params).all(passes);
        require!(matches, "{block} passes wrong arguments to {target}");
        require!(
            (0.0..=1.001).contains(&edge.likelihood),
            "an edge of {block} has likelihood {}",
            edge.likelihood
        );
    }
    let weight = function.blocks[block].weight;
    require!((0.0..).contains(&weight), "{block} has weight {weight}");
    Ok(())
}

fn is_word(ty: Ty) -> bool {
    ty.is_int() && ty != Ty::I32
}

fn alike(x: Ty, y: Ty) -> bool {
    x != Ty::Void && (x == y || is_word(x) && is_word(y))
}

fn call_fits(function: &Function, call: CallId, types: &[Ty]) -> bool {
    let call = &function.calls[call];
    let has_room = call
        .parts()
        .all(|passed| passed.slot_offset + passed.size <= function.slots[passed.slot].room());
    has_room && types.len() == call.operand_count() + usize::from(call.callee == Callee::Operand)
}

fn is_well_typed(function: &Function, value: Value) -> bool {
    let inst = &function.insts[value];
    let ty = inst.ty;
    let types: Vec<Ty> = inst.args.iter().map(|&arg| function.ty(arg)).collect();
    let addresses = |places: &[Place], operands: &[Ty]| {
        places
            .iter()
            .filter(|place| place.base == Base::Operand)
            .count()
            == operands.len()
            && operands.iter().all(|&ty| is_word(ty))
    };
    match (inst.op, &types[..]) {
        (Op::Unary(op), &[x]) => match op {
            Unary::Extend { bits, .. } => {
                x.is_int() && ty.is_int() && u32::from(bits) < ty.size() * 8
            }
            Unary::Truncate => is_word(x) && ty == Ty::I32,
            Unary::Bitcast => x.size() == ty.size() && x.is_int() != ty.is_int(),
            Unary::IntToFloat { .. } => x.is_int() && ty.is_float(),
            Unary::FloatToInt { .. } => x.is_float() && ty.is_int(),
            Unary::FloatResize => x.is_float() && ty.is_float() && x != ty,
            _ => alike(x, ty),
        },
        (Op::Binary(op), &[x, y]) if op.is_shift() => alike(x, ty) && y == Ty::I32,
        (Op::Binary(op), &[x, y]) => {
            alike(x, ty) && alike(y, ty) && (op != Binary::FloatDiv || ty.is_float())
        }
        (Op::MulAdd, &[x, y, z]) => ty.is_float() && [x, y, z] == [ty; 3],
        (Op::Machine(machine), _) => ty != Ty::Void || machine.form.uses_memory(),
        (Op::VectorConstant(_), []) => ty.is_vector(),
        (Op::Compare(_), &[x, y]) => alike(x, y) && ty == Ty::I32,
        (Op::ThrowIf(..), &[x, y]) => alike(x, y),
        (Op::Select(_), &[x, y, a, b]) => alike(x, y) && alike(a, ty) && alike(b, ty),
        (Op::Load(access), rest) => ty == access.ty.ty() && addresses(&[access.place], rest),
        (Op::Store(access, _), [stored, rest @ ..]) => {
            alike(*stored, access.ty.ty()) && addresses(&[access.place], rest)
        }
        (Op::Copy { to, from, .. }, rest) => addresses(&[to, from], rest),
        (Op::Zero { to, .. }, rest) => addresses(&[to], rest),
        (Op::Atomic(_, access), [address, rest @ ..]) => {
            is_word(*address) && rest.iter().all(|&x| alike(x, access.ty()))
        }
        (Op::NullCheck | Op::StackAlloc { .. }, &[x]) => is_word(x),
        (Op::Call(call), types) => call_fits(function, call, types),
        (Op::Result(index), [_]) => function
            .as_call(inst.args[0])
            .and_then(|call| call.results.get(usize::from(index)))
            .is_some_and(|&declared| alike(declared, ty)),
        (Op::KeepAlive, [_]) => true,
        (Op::Incoming(_), []) => ty != Ty::Void,
        (
            Op::Fence(_) | Op::SequencePoint | Op::ReturnAddressSlot | Op::NextCallReturnAddress,
            [],
        ) => true,
        _ => false,
    }
}
