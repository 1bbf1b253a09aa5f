//! Folding a null check into the access that follows it, which faults just the same.

use smallvec::SmallVec;

use super::context::Context;
use crate::ir::{Access, Base, Binary, Function, NULL_PAGE, Op, Value};

pub fn run(function: &mut Function, _: &mut Context) {
    let mut folded = Vec::new();
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let handler_may_look = function.has_exception_edges(block);
        // The checks with nothing observable after them yet. They are folded in their order.
        let mut pending: SmallVec<[Value; 4]> = SmallVec::new();
        for position in 0..function.blocks[block].insts.len() {
            let value = function.blocks[block].insts[position];
            match function.op(value) {
                Op::NullCheck => pending.push(value),
                _ if pending.is_empty() => {}
                // Only a handler could see the store.
                Op::Store(access, _) if access.place.slot().is_some() && !handler_may_look => {}
                Op::Load(access) | Op::Store(access, _) if access.place.base == Base::Operand => {
                    let is_load = matches!(function.op(value), Op::Load(_));
                    // A store must not get ahead of any check, nor a load of one that it may rely on.
                    let check = if is_load {
                        pending[0]
                    } else {
                        pending[pending.len() - 1]
                    };
                    let stands_in = faults_like(function, value, access, check);
                    if stands_in {
                        take_over(function, value, check);
                        folded.push(check);
                    }
                    if stands_in && is_load && !access.volatile {
                        pending.remove(0);
                    } else {
                        pending.clear();
                    }
                }
                _ if function.behaviour(value).has_effect() => pending.clear(),
                _ => {}
            }
        }
        if !folded.is_empty() {
            folded.sort_unstable();
            function.blocks[block]
                .insts
                .retain(|value| folded.binary_search(value).is_err());
            folded.clear();
        }
    }
}

/// Whether the access is through the pointer that is checked.
fn faults_like(function: &Function, value: Value, access: Access, check: Value) -> bool {
    let address = *function.insts[value]
        .args
        .last()
        .expect("an address operand");
    let pointer = function.arg(check, 0);
    let is_same_sum = function.op(pointer) == Op::Binary(Binary::Add)
        && function.arg(pointer, 0) == address
        && function.as_const(function.arg(pointer, 1)) == Some(access.place.offset.into());
    (address == pointer || is_same_sum) && (0..NULL_PAGE).contains(&access.place.offset)
}

fn take_over(function: &mut Function, value: Value, check: Value) {
    let il = function.insts[check].il;
    let inst = &mut function.insts[value];
    inst.il = il;
    if let Op::Load(access) | Op::Store(access, _) = &mut inst.op {
        access.faults = true;
    }
}
