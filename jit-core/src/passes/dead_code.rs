//! Removing what nothing depends on: unused values and parameters, stores to private slots that
//! nothing reads, and objects that are only ever stored into.
//!
//! Everything is presumed dead until something with an effect needs it, so dead cycles go too.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::context::Context;
use crate::analysis::{ExposedSlots, SlotAccess, overlap, slot_accesses};
use crate::ir::{Base, Block, Function, NULL_PAGE, Op, Slot, Value};
use crate::transform::{prune, retain_params};
use crate::types::Ty;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let live = find_live(function, &context.exposed_slots(function));
    retain_params(function, |param| live[param.index()] == Need::Value);
    for &block in &function.layout {
        function.blocks[block]
            .insts
            .retain(|&value| live[value.index()] != Need::Nothing);
        for &value in &function.blocks[block].insts {
            if live[value.index()] == Need::Effect && is_only_a_null_check(function, value) {
                function.insts[value].op = Op::NullCheck;
                function.insts[value].ty = Ty::Void;
            }
        }
    }
}

/// Whether it is a load that a null check can stand for, if its value is unused.
fn is_only_a_null_check(function: &Function, value: Value) -> bool {
    let inst = &function.insts[value];
    let Op::Load(access) = inst.op else {
        return false;
    };
    // Before the byte that a raw pointer is used to reach, there may be no memory.
    let is_managed = inst
        .args
        .first()
        .is_some_and(|&address| function.ty(address).is_gc());
    let offset = access.place.offset;
    !access.volatile && (offset == 0 || is_managed) && (0..NULL_PAGE).contains(&offset)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nothing,
    Effect,
    Value,
}

/// The address operand of a write that cannot fault.
fn written_object(function: &Function, value: Value) -> Option<Value> {
    match function.op(value) {
        Op::Store(access, _)
            if access.place.base == Base::Operand && !access.faults && !access.volatile =>
        {
            Some(function.arg(value, 1))
        }
        Op::Copy { to, .. } | Op::Zero { to, .. } if to.base == Base::Operand => {
            Some(function.arg(value, 0))
        }
        _ => None,
    }
}

fn find_live(function: &Function, exposed: &ExposedSlots) -> Vec<Need> {
    let mut pending: Vec<(Value, Need)> = Vec::new();
    // What becomes needed with a slot's bytes, with an object, and with a parameter.
    let mut slot_writes: SecondaryMap<Slot, Vec<(Value, SlotAccess)>> = SecondaryMap::new();
    let mut object_writes: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut param_places: SecondaryMap<Value, Option<(Block, u32)>> = SecondaryMap::new();
    let mut arrivals: SecondaryMap<Block, SmallVec<[&[Value]; 2]>> = SecondaryMap::new();
    for &block in &function.layout {
        let data = &function.blocks[block];
        for (index, &param) in (0..).zip(&data.params) {
            param_places[param] = Some((block, index));
        }
        for &value in data
            .insts
            .iter()
            .filter(|&&value| function.behaviour(value).must_run())
        {
            let op = function.op(value);
            if let Op::Call(_) = op {
                pending.push((value, Need::Effect));
            } else if let Some(write) = slot_accesses(function, op)
                .pop()
                .filter(|it| it.writes && !exposed[it.slot])
            {
                slot_writes[write.slot].push((value, write));
            } else if let Some(object) =
                written_object(function, value).filter(|&it| function.is_discardable_object(it))
            {
                object_writes.entry(object).or_default().push(value);
            } else {
                pending.push((value, Need::Effect));
            }
        }
        pending.extend(data.end.args.iter().map(|&arg| (arg, Need::Value)));
        for edge in data.end.edges.iter().filter(|edge| !edge.args.is_empty()) {
            arrivals[edge.target].push(&edge.args);
        }
    }

    let mut live = vec![Need::Nothing; function.insts.len()];
    while let Some((value, need)) = pending.pop() {
        let before = live[value.index()];
        live[value.index()] = before.max(need);
        if before != Need::Nothing {
            continue;
        }
        let inst = &function.insts[value];
        pending.extend(inst.args.iter().map(|&arg| (arg, Need::Value)));
        match inst.op {
            Op::Param => {
                let (block, index) = param_places[value].expect("a parameter in use has a block");
                pending.extend(
                    arrivals[block]
                        .iter()
                        .map(|args| (args[index as usize], Need::Value)),
                );
            }
            Op::Result(_) => pending.extend(
                object_writes
                    .remove(&value)
                    .into_iter()
                    .flatten()
                    .map(|write| (write, Need::Effect)),
            ),
            op => {
                for read in slot_accesses(function, op)
                    .into_iter()
                    .filter(|it| !it.writes)
                {
                    let needed = slot_writes[read.slot]
                        .extract_if(.., |(_, write)| overlap(&write.bytes, &read.bytes));
                    pending.extend(needed.map(|(write, _)| (write, Need::Effect)));
                }
            }
        }
    }
    live
}
