//! Folding a null check into the access that follows it, which faults just the same.

use super::context::Context;
use crate::ir::{Base, Function, NULL_PAGE, Op, Value};

pub fn run(function: &mut Function, _: &mut Context) {
    for &block in &function.layout {
        let insts = &function.blocks[block].insts;
        if !insts
            .iter()
            .any(|&value| matches!(function.op(value), Op::NullCheck))
        {
            continue;
        }
        let handler_may_look = function.has_exception_edges(block);
        let mut kept: Vec<Value> = Vec::with_capacity(insts.len());
        // The position of a check with nothing observable after it yet, and its pointer.
        let mut pending: Option<(usize, Value)> = None;
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let behaviour = function.behaviour(value);
            let check_il = pending.map(|(position, _)| function.insts[kept[position]].il);
            let inst = &mut function.insts[value];
            match (&mut inst.op, pending) {
                (Op::Load(access) | Op::Store(access, _), Some((position, pointer)))
                    if access.place.base == Base::Operand
                        && inst.args.last() == Some(&pointer)
                        && (0..NULL_PAGE).contains(&access.place.offset) =>
                {
                    access.faults = true;
                    inst.il = check_il.unwrap_or(inst.il);
                    kept.remove(position);
                    pending = None;
                }
                (Op::NullCheck, _) => pending = Some((kept.len(), inst.args[0])),
                // Only a handler could see the store.
                (Op::Store(access, _), _) if access.place.slot().is_some() && !handler_may_look => {
                }
                // A load that relies on the check, or a pointer made from null, must not get ahead
                // of it.
                (Op::Load(access), _) if access.place.slot().is_none() => pending = None,
                _ if behaviour.has_effect() => pending = None,
                _ => {}
            }
            kept.push(value);
        }
        function.blocks[block].insts = kept;
    }
}
