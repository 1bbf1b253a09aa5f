//! Removing what nothing depends on: unused values and parameters, stores to private slots that
//! nothing reads, and objects that are only ever stored into.
//!
//! Everything is presumed dead until something with an effect needs it, so dead cycles go too.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::edit::retain_params;
use super::prune::prune;
use super::slots::{Mention, exposed_slots, mentions, overlap};
use crate::build::NULL_PAGE;
use crate::compilation::Compilation;
use crate::ir::{Base, Block, Function, Op, Slot, Ty, Value};

pub fn run(c: &mut Compilation) {
    prune(&mut c.function);
    let live = find_live(c);
    let function = &mut c.function;
    retain_params(function, |param| live[param.index()] == Need::Value);
    for &block in &function.layout {
        function.blocks[block]
            .insts
            .retain(|&value| live[value.index()] != Need::Nothing);
        for &value in &function.blocks[block].insts {
            // Before the byte that a raw pointer is used to reach, there may be no memory.
            let is_managed = function.insts[value]
                .args
                .first()
                .is_some_and(|&it| function.ty(it).is_gc());
            let inst = &mut function.insts[value];
            if let Op::Load(access) = inst.op
                && (access.place.offset == 0 || is_managed)
                && live[value.index()] == Need::Effect
                && !access.volatile
                && (0..NULL_PAGE).contains(&access.place.offset)
            {
                (inst.op, inst.ty) = (Op::NullCheck, Ty::Void);
            }
        }
    }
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

fn find_live(c: &Compilation) -> Vec<Need> {
    let function = &c.function;
    let exposed = exposed_slots(function);
    let mut pending: Vec<(Value, Need)> = Vec::new();
    // What becomes needed with a slot's bytes, with an object, and with a parameter.
    let mut slot_writes: SecondaryMap<Slot, Vec<(Value, Mention)>> = SecondaryMap::new();
    let mut object_writes: rustc_hash::FxHashMap<Value, Vec<Value>> = Default::default();
    let mut param_homes: SecondaryMap<Value, Option<(Block, u32)>> = SecondaryMap::new();
    let mut arrivals: SecondaryMap<Block, smallvec::SmallVec<[&[Value]; 2]>> = SecondaryMap::new();
    for &block in &function.layout {
        let data = &function.blocks[block];
        for (index, &param) in (0..).zip(&data.params) {
            param_homes[param] = Some((block, index));
        }
        for &value in data
            .insts
            .iter()
            .filter(|&&value| function.behaviour(value).must_run())
        {
            let op = function.op(value);
            if let Op::Call(_) = op {
                pending.push((value, Need::Effect));
            } else if let Some(write) = mentions(function, op)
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
                let (block, index) = param_homes[value].expect("a parameter in use has a block");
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
                for read in mentions(function, op).into_iter().filter(|it| !it.writes) {
                    let needed = slot_writes[read.slot]
                        .extract_if(.., |(_, write)| overlap(&write.bytes, &read.bytes));
                    pending.extend(needed.map(|(write, _)| (write, Need::Effect)));
                }
            }
        }
    }
    live
}
