//! Removing what nothing depends on: unused values and parameters, stores to private slots that
//! nothing reads, and objects that are only ever stored into.
//!
//! Everything is presumed dead until something with an effect needs it, so dead cycles go too.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::context::Context;
use crate::analysis::{ExposedSlots, SlotAccess, may_name_slots, overlap, slot_accesses};
use crate::ir::{Base, Block, Function, NULL_PAGE, Op, Slot, Value};
use crate::transform::{prune, retain_params};
use crate::types::Ty;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let live = find_live(function, &context.exposed_slots(function));
    retain_params(function, |param| live[param.index()] == Need::Value);
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let mut has_dead = false;
        for position in 0..function.blocks[block].insts.len() {
            let value = function.blocks[block].insts[position];
            has_dead |= live[value.index()] == Need::Nothing;
            if live[value.index()] == Need::Effect && is_only_a_null_check(function, value) {
                function.insts[value].op = Op::NullCheck;
                function.insts[value].ty = Ty::Void;
            }
        }
        if has_dead {
            function.blocks[block]
                .insts
                .retain(|&value| live[value.index()] != Need::Nothing);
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
    let mut marker = Marker {
        function,
        live: vec![Need::Nothing; function.insts.len()],
        pending: Vec::with_capacity(function.insts.len() / 2),
        slot_writes: SecondaryMap::new(),
        object_writes: FxHashMap::default(),
        last_passed: vec![NO_ARGUMENT; function.insts.len()],
        passed: Vec::new(),
    };
    for &block in &function.layout {
        marker.survey(block, exposed);
    }
    while let Some(value) = marker.pending.pop() {
        marker.follow(value);
    }
    marker.live
}

const NO_ARGUMENT: u32 = u32::MAX;

struct Marker<'m> {
    function: &'m Function,
    live: Vec<Need>,
    /// What has been found to be needed, but not yet what it needs in turn.
    pending: Vec<Value>,
    /// What becomes needed with a slot's bytes, and with an object.
    slot_writes: SecondaryMap<Slot, Vec<(Value, SlotAccess)>>,
    object_writes: FxHashMap<Value, SmallVec<[Value; 4]>>,
    /// By parameter, a list through `passed`: each argument has the position of the one before.
    last_passed: Vec<u32>,
    passed: Vec<(Value, u32)>,
}

impl Marker<'_> {
    #[inline]
    fn need(&mut self, value: Value, need: Need) {
        let known = &mut self.live[value.index()];
        if *known == Need::Nothing {
            self.pending.push(value);
        }
        *known = need.max(*known);
    }

    fn survey(&mut self, block: Block, exposed: &ExposedSlots) {
        let function = self.function;
        let data = &function.blocks[block];
        for &value in &data.insts {
            if !function.behaviour(value).must_run() {
                continue;
            }
            let op = function.op(value);
            if !matches!(op, Op::Store(..) | Op::Copy { .. } | Op::Zero { .. }) {
                self.need(value, Need::Effect);
            } else if let Some(write) = slot_accesses(function, op)
                .pop()
                .filter(|it| it.writes && !exposed[it.slot])
            {
                self.slot_writes[write.slot].push((value, write));
            } else if let Some(object) =
                written_object(function, value).filter(|&it| function.is_discardable_object(it))
            {
                self.object_writes.entry(object).or_default().push(value);
            } else {
                self.need(value, Need::Effect);
            }
        }
        for &operand in data.end.args.iter() {
            self.need(operand, Need::Value);
        }
        for edge in data.end.edges.iter() {
            for (index, &arg) in edge.args.iter().enumerate() {
                let param = function.blocks[edge.target].params[index];
                let position = self.passed.len() as u32;
                let previous = std::mem::replace(&mut self.last_passed[param.index()], position);
                self.passed.push((arg, previous));
            }
        }
    }

    fn follow(&mut self, value: Value) {
        let inst = &self.function.insts[value];
        for &operand in inst.args.iter() {
            self.need(operand, Need::Value);
        }
        match inst.op {
            Op::Param => {
                let mut position = self.last_passed[value.index()];
                while let Some(&(arg, previous)) = self.passed.get(position as usize) {
                    self.need(arg, Need::Value);
                    position = previous;
                }
            }
            Op::Result(_) if !self.object_writes.is_empty() => {
                for write in self.object_writes.remove(&value).unwrap_or_default() {
                    self.need(write, Need::Effect);
                }
            }
            op if may_name_slots(self.function, op) => {
                let accesses = slot_accesses(self.function, op);
                for read in accesses.iter().filter(|it| !it.writes) {
                    self.need_writes_of(read);
                }
            }
            _ => {}
        }
    }

    fn need_writes_of(&mut self, read: &SlotAccess) {
        let mut writes = std::mem::take(&mut self.slot_writes[read.slot]);
        writes.retain(|(value, write)| {
            let is_read = overlap(&write.bytes, &read.bytes);
            if is_read {
                self.need(*value, Need::Effect);
            }
            !is_read
        });
        self.slot_writes[read.slot] = writes;
    }
}
