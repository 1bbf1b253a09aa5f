//! Removing stores to slots that are overwritten before anything can read them, or that repeat the
//! prolog's zeroing.

use cranelift_entity::SecondaryMap;

use super::context::Context;
use crate::analysis::{SlotAccess, may_name_slots, overlap, slot_accesses};
use crate::ir::{Block, Cfg, Exit, Function, Home, Op, Slot};

/// How many upcoming writes are kept in mind.
const WINDOW: usize = 16;

pub fn run(function: &mut Function, context: &mut Context) {
    let exposed = context.exposed_slots(function);
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let mut insts = function.blocks[block].insts.iter();
        if insts.any(|&value| may_name_slots(function, function.op(value))) {
            remove_overwritten(function, block, &exposed);
        }
    }
    if function
        .slots
        .values()
        .any(|slot| slot.zeroed || slot.size > 8)
    {
        let cfg = context.cfg(function);
        trim_zeroing(function, &cfg);
    }
}

/// Whether the written bytes are all in the ranges.
fn is_covered(write: &SlotAccess, ranges: &[SlotAccess]) -> bool {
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
    let mut insts = function.blocks[block].insts.clone();
    let handler_may_look = function.has_exception_edges(block);
    let returns = function.blocks[block].end.exit == Exit::Return;
    let mut overwritten: Vec<SlotAccess> = Vec::new();
    let mut read_later: Vec<Slot> = Vec::new();
    insts.reverse();
    insts.retain(|&value| {
        let op = function.op(value);
        let behaviour = function.behaviour(value);
        let uses = slot_accesses(function, op);
        if let Some(write) = uses.last().filter(|it| it.writes) {
            let data = &function.slots[write.slot];
            let is_last = returns
                && !handler_may_look
                && !exposed[write.slot]
                && read_later.len() < WINDOW
                && !read_later.contains(&write.slot);
            let is_seen =
                data.observed || data.pinned || behaviour.is_ordered() || behaviour.is_call();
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
    if insts.len() < function.blocks[block].insts.len() {
        insts.reverse();
        function.blocks[block].insts = insts;
    }
}

/// How a slot is first used.
#[derive(Clone, Copy, Default, PartialEq)]
enum FirstUse {
    #[default]
    Unseen,
    /// It is filled in this block, which dominates all its uses so far.
    Fills(Block),
    MayRead,
}

impl FirstUse {
    /// Accounts for a use in `block`. Blocks come in reverse postorder.
    fn then(self, cfg: &Cfg, block: Block, fills: bool) -> FirstUse {
        match self {
            FirstUse::Unseen if fills => FirstUse::Fills(block),
            FirstUse::Fills(first) if cfg.dominates(first, block) => self,
            _ => FirstUse::MayRead,
        }
    }
}

/// A slot whose first use fills it, on every path, needs no zeroing in the prolog. And if that use
/// zeroes it in the entry block, the prolog may as well do it all, since it has to zero the
/// references anyway.
fn trim_zeroing(function: &mut Function, cfg: &Cfg) {
    let entry = function.entry();
    let mut first_uses: SecondaryMap<Slot, FirstUse> = SecondaryMap::new();
    let mut left_to_prolog = Vec::new();
    for &block in cfg.order() {
        for &value in &function.blocks[block].insts {
            let inst = &function.insts[value];
            let buffer = function.as_call(value).and_then(|call| call.return_slot);
            let addressed = inst
                .args
                .iter()
                .filter_map(|&arg| function.addressed_slot(arg));
            for slot in addressed.filter(|&slot| Some(slot) != buffer) {
                first_uses[slot] = first_uses[slot].then(cfg, block, false);
            }
            for SlotAccess {
                slot,
                bytes,
                writes,
            } in slot_accesses(function, inst.op)
            {
                let data = &function.slots[slot];
                let covers = bytes.start == 0 && bytes.end as u32 >= data.size;
                let fills = writes && covers && data.home == Home::Frame;
                let zeroes_on_entry = fills && block == entry && matches!(inst.op, Op::Zero { .. });
                if zeroes_on_entry && first_uses[slot] == FirstUse::Unseen && data.roots.is_some() {
                    left_to_prolog.push((slot, value));
                }
                first_uses[slot] = first_uses[slot].then(cfg, block, fills);
            }
        }
        function.blocks[block].end.for_each_operand(|operand| {
            if let Some(slot) = function.addressed_slot(operand) {
                first_uses[slot] = first_uses[slot].then(cfg, block, false);
            }
        });
    }
    for (slot, first_use) in first_uses.iter() {
        if matches!(first_use, FirstUse::Fills(_)) && function.slots[slot].zeroed {
            function.slots[slot].zeroed = false;
        }
    }
    for (slot, zero) in left_to_prolog {
        function.slots[slot].zeroed = true;
        function.blocks[entry].insts.retain(|&value| value != zero);
    }
}
