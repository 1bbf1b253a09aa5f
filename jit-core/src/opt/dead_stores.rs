//! Removing stores to slots that are overwritten before anything can read them, or that repeat the prolog's zeroing.

use cranelift_entity::SecondaryMap;

use super::slots::{Mention, exposed_slots, mentions, overlap};
use crate::compilation::Compilation;
use crate::ir::{Block, Exit, Function, Home, Op, Slot};

/// How many upcoming writes are kept in mind.
const WINDOW: usize = 16;

pub fn run(c: &mut Compilation) {
    let function = &mut c.function;
    let exposed = exposed_slots(function);
    for index in 0..function.layout.len() {
        remove_overwritten(function, function.layout[index], &exposed);
    }
    trim_zeroing(function);
}

/// Whether the written bytes are all in the ranges.
fn is_covered(write: &Mention, ranges: &[Mention]) -> bool {
    let mut reached = write.bytes.start;
    while let Some(next) = ranges.iter().find(|it| it.slot == write.slot && it.bytes.contains(&reached)) {
        reached = next.bytes.end;
    }
    reached >= write.bytes.end
}

fn remove_overwritten(function: &mut Function, block: Block, exposed: &SecondaryMap<Slot, bool>) {
    let mut insts = std::mem::take(&mut function.blocks[block].insts);
    let guarded = function.blocks[block].region.is_some();
    let returns = function.blocks[block].end.exit == Exit::Return;
    let mut overwritten: Vec<Mention> = Vec::new();
    let mut read_later: Vec<Slot> = Vec::new();
    insts.reverse();
    insts.retain(|&value| {
        let op = function.op(value);
        let is_call = matches!(op, Op::Call(_));
        let uses = mentions(function, op);
        if let Some(write) = uses.last().filter(|it| it.writes && !is_call) {
            let data = &function.slots[write.slot];
            let is_last = returns
                && !guarded
                && !exposed[write.slot]
                && read_later.len() < WINDOW
                && !read_later.contains(&write.slot);
            if !data.observed && !data.pinned && (is_last || is_covered(write, &overwritten)) {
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
        let reads_through_pointer = matches!(op, Op::Load(_) | Op::Copy { .. }) && uses.iter().all(|it| it.writes);
        if guarded && (is_call || op.can_throw()) {
            overwritten.clear();
        } else if is_call || reads_through_pointer || matches!(op, Op::Atomic(..)) {
            overwritten.retain(|it| !exposed[it.slot]);
        }
        true
    });
    insts.reverse();
    function.blocks[block].insts = insts;
}

/// In the entry block, a slot's first mention may make the prolog's zeroing of it needless, or be needless itself.
fn trim_zeroing(function: &mut Function) {
    let entry = function.entry();
    let mut touched: SecondaryMap<Slot, bool> = SecondaryMap::new();
    let mut insts = std::mem::take(&mut function.blocks[entry].insts);
    insts.retain(|&value| {
        let op = function.op(value);
        for &arg in &function.insts[value].args {
            if let Op::SlotAddress(slot, _) = function.op(arg) {
                touched[slot] = true;
            }
        }
        let mut needed = true;
        for Mention { slot, bytes, writes } in mentions(function, op) {
            let data = &mut function.slots[slot];
            if std::mem::replace(&mut touched[slot], true)
                || !writes
                || data.home != Home::Frame
                || bytes.len() as u32 + 8 <= data.size
                || bytes.start != 0
            {
                continue;
            }
            match op {
                Op::Zero { .. } if data.roots.is_some() || data.zeroed => (data.zeroed, needed) = (true, false),
                _ if bytes.end as u32 == data.size && function.clauses.is_empty() => data.zeroed = false,
                _ => {}
            }
        }
        needed
    });
    function.blocks[entry].insts = insts;
}
