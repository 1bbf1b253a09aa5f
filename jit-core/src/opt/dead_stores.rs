//! Removing stores to slots that are overwritten before anything can read them, or that repeat the
//! prolog's zeroing.

use cranelift_entity::SecondaryMap;

use super::slots::{Mention, exposed_slots, mentions, overlap};
use crate::compilation::Compilation;
use crate::ir::{Block, Exit, Function, Graph, Home, Op, Slot, Value};

/// How many upcoming writes are kept in mind.
const WINDOW: usize = 16;

pub fn run(c: &mut Compilation) {
    let function = &mut c.function;
    let exposed = exposed_slots(function);
    for index in 0..function.layout.len() {
        remove_overwritten(function, function.layout[index], &exposed);
    }
    if function
        .slots
        .values()
        .any(|slot| slot.zeroed || slot.size > 8)
    {
        trim_zeroing(function);
    }
}

/// Whether the written bytes are all in the ranges.
fn is_covered(write: &Mention, ranges: &[Mention]) -> bool {
    let mut reached = write.bytes.start;
    while let Some(next) = ranges
        .iter()
        .find(|it| it.slot == write.slot && it.bytes.contains(&reached))
    {
        reached = next.bytes.end;
    }
    reached >= write.bytes.end
}

fn remove_overwritten(function: &mut Function, block: Block, exposed: &SecondaryMap<Slot, bool>) {
    let mut insts = std::mem::take(&mut function.blocks[block].insts);
    let handler_may_look = function.has_exception_edges(block);
    let returns = function.blocks[block].end.exit == Exit::Return;
    let mut overwritten: Vec<Mention> = Vec::new();
    let mut read_later: Vec<Slot> = Vec::new();
    insts.reverse();
    insts.retain(|&value| {
        let op = function.op(value);
        let behaviour = function.behaviour(value);
        let uses = mentions(function, op);
        if let Some(write) = uses.last().filter(|it| it.writes && !behaviour.is_call()) {
            let data = &function.slots[write.slot];
            let is_last = returns
                && !handler_may_look
                && !exposed[write.slot]
                && read_later.len() < WINDOW
                && !read_later.contains(&write.slot);
            let is_seen = data.observed || data.pinned || behaviour.is_ordered();
            if !is_seen && (is_last || is_covered(write, &overwritten)) {
                return false;
            }
            if overwritten.len() < WINDOW {
                overwritten.push(write.clone());
            }
        }
        for read in uses.iter().filter(|it| !it.writes) {
            overwritten.retain(|it| it.slot != read.slot || !overlap(&it.bytes, &read.bytes));
            if read_later.len() < WINDOW {
                read_later.push(read.slot);
            }
        }
        if handler_may_look && behaviour.can_throw() {
            overwritten.clear();
        } else if behaviour.observes_memory() {
            overwritten.retain(|it| !exposed[it.slot]);
        }
        true
    });
    insts.reverse();
    function.blocks[block].insts = insts;
}

/// A slot whose first mention fills it, on every path, needs no zeroing in the prolog. And if that
/// mention zeroes it in the entry block, the prolog may as well do it all, since it has to zero the
/// references anyway.
fn trim_zeroing(function: &mut Function) {
    let graph = Graph::new(function);
    // The block that fills the slot first, if no mention has been seen that it does not dominate.
    let mut filled_in: SecondaryMap<Slot, Option<Option<Block>>> = SecondaryMap::new();
    let mut left_to_prolog = Vec::new();
    for &block in &graph.order {
        let mut meet = |slot: Slot, fills: bool| {
            let is_first = filled_in[slot].is_none();
            let state = filled_in[slot].get_or_insert(fills.then_some(block));
            *state = state.filter(|&first| graph.dominates(first, block));
            is_first && fills
        };
        let address_of = |value: Value| {
            if let Op::SlotAddress(slot, _) = function.op(value) {
                Some(slot)
            } else {
                None
            }
        };
        for &value in &function.blocks[block].insts {
            let op = function.op(value);
            let uses = mentions(function, op);
            let is_buffer = |slot: &Slot| matches!(op, Op::Call(call) if function.calls[call].return_slot == Some(*slot));
            for slot in function.insts[value]
                .args
                .iter()
                .filter_map(|&arg| address_of(arg))
                .filter(|it| !is_buffer(it))
            {
                meet(slot, false);
            }
            for Mention {
                slot,
                bytes,
                writes,
            } in uses
            {
                let data = &function.slots[slot];
                let fills = writes
                    && bytes.start == 0
                    && bytes.end as u32 >= data.size
                    && data.home == Home::Frame;
                if meet(slot, fills)
                    && block == function.entry()
                    && matches!(op, Op::Zero { .. })
                    && data.roots.is_some()
                {
                    left_to_prolog.push((slot, value));
                }
            }
        }
        function.blocks[block]
            .end
            .operands()
            .filter_map(address_of)
            .for_each(|slot| _ = meet(slot, false));
    }
    for (slot, data) in function.slots.iter_mut() {
        data.zeroed &= filled_in[slot].flatten().is_none();
    }
    for (slot, zero) in left_to_prolog {
        function.slots[slot].zeroed = true;
        let entry = function.entry();
        function.blocks[entry].insts.retain(|&value| value != zero);
    }
}
