//! The first walk: where each value waits for its uses, and what the frame needs.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::abi::{ArgPlace, Placement, place_arguments};
use crate::backend::layout::has_cycle;
use crate::backend::lir::Demands;
use crate::backend::x64::registers::{RDI, RSI};
use crate::ir::{Barrier, Block, Call, Exit, Function, Inst, Op, Place, Slot, Value};
use crate::target::{Arch, Reg};

/// The search for a free spill word is linear, so a block that needs more is left to the general path.
const MAX_SHARED_WORDS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// It is a constant or an address, and each use makes it afresh.
    Floating,
    /// It is a load with one use, before which its slot does not change. That use reads the slot.
    Slot,
    Register,
    /// It outlives a call or its block.
    Spill,
}

#[derive(Clone, Copy)]
pub struct ValuePlan {
    pub home: Home,
    /// Before it is made, the register that a call wants it in. Then the one that it is in.
    pub reg: Option<Reg>,
    /// The second walk counts them off.
    pub uses: u32,
    /// Its place in the spill area.
    pub word: u32,
    /// Positions in the first walk, which count from 1.
    defined_at: u32,
    last_use: u32,
}

const UNSEEN: ValuePlan = ValuePlan {
    home: Home::Floating,
    reg: None,
    uses: 0,
    word: 0,
    defined_at: 0,
    last_use: 0,
};

/// The last use of a value that other blocks need. Its spill word is its own.
const NEVER_ENDS: u32 = u32::MAX;

pub struct Plan<'a> {
    function: &'a Function,
    pub values: Vec<ValuePlan>,
    /// One for each call, in the order of the code.
    pub placements: Vec<Placement>,
    pub demands: Demands,
    pub spill_words: u32,
    /// By block, its position in the layout, from 1. The second walk puts those in the code here.
    pub positions: Vec<u32>,
    goes_back: bool,
    spilled: Vec<Value>,
    now: u32,
    block_start: u32,
    /// When the registers last lost what they held, and when a slot may last have changed.
    clobbered_at: u32,
    written_at: u32,
}

impl<'a> Plan<'a> {
    pub fn new(function: &'a Function) -> Plan<'a> {
        Plan {
            function,
            values: vec![UNSEEN; function.insts.len()],
            placements: Vec::with_capacity(function.calls.len()),
            demands: Demands {
                slot_mentions: vec![0; function.slots.len()],
                ..Demands::default()
            },
            spill_words: 0,
            positions: vec![0; function.blocks.len()],
            goes_back: false,
            spilled: Vec::new(),
            now: 0,
            block_start: 0,
            clobbered_at: 0,
            written_at: 0,
        }
    }

    /// Gives nothing if the function is one for the general path.
    pub fn make(&mut self) -> Option<()> {
        let function = self.function;
        for (&block, position) in function.layout.iter().zip(1..) {
            self.positions[block.index()] = position;
            let data = &function.blocks[block];
            self.start_block();
            for &param in &data.params {
                if function.ty(param).is_vector() {
                    return None;
                }
                self.spill(param, NEVER_ENDS);
            }
            for &value in &data.insts {
                self.instruction(value, &function.insts[value])?;
            }
            self.now += 1;
            for &arg in &data.end.args {
                self.note_use(arg);
            }
            match data.end.exit {
                Exit::Jump => {}
                Exit::CallFinally { .. } => self.demands.calls = true,
                // The arguments of a branch's edge are passed in a block of their own.
                _ => self.start_block(),
            }
            for edge in &data.end.edges {
                self.goes_back |= self.positions[edge.target.index()] != 0;
                for &arg in &edge.args {
                    self.note_use(arg);
                }
            }
        }
        self.assign_spill_words()
    }

    fn start_block(&mut self) {
        self.now += 1;
        self.block_start = self.now;
        self.clobber();
    }

    fn clobber(&mut self) {
        self.clobbered_at = self.now;
        self.written_at = self.now;
    }

    #[inline]
    fn instruction(&mut self, value: Value, inst: &Inst) -> Option<()> {
        if inst.ty.is_vector() {
            return None;
        }
        self.now += 1;
        if !matches!(inst.op, Op::Result(_)) {
            for &arg in &inst.args {
                self.note_use(arg);
            }
        }
        let mut home = Home::Register;
        match &inst.op {
            Op::Load(access) => {
                let is_in_slot = self.mention(access.place);
                if is_in_slot && !access.volatile {
                    home = Home::Slot;
                }
            }
            Op::Store(access, Barrier::None) => self.note_write(access.place),
            Op::Store(access, _) => {
                self.mention(access.place);
                for (&arg, reg) in inst.args.iter().zip([RSI, RDI]) {
                    self.values[arg.index()].reg = Some(reg);
                }
                self.clobber();
            }
            Op::Zero { to, .. } => self.note_write(*to),
            Op::Copy { to, from, .. } => {
                self.mention(*from);
                self.note_write(*to);
            }
            Op::Call(call) => self.call(&self.function.calls[*call], &inst.args),
            Op::ThrowIf(..) => self.demands.calls = true,
            _ => {}
        }
        let plan = &mut self.values[value.index()];
        plan.defined_at = self.now;
        // An earlier block of the layout may have used it.
        if plan.home != Home::Spill {
            plan.home = home;
        }
        Some(())
    }

    fn call(&mut self, call: &Call, args: &[Value]) {
        let placement = place_arguments(Arch::X64, self.function, call, args);
        for (place, arg) in placement.places.iter().zip(args) {
            if let ArgPlace::Reg(reg) = *place {
                self.values[arg.index()].reg = Some(reg);
            }
        }
        for copied in &placement.copies {
            self.mention_slot(copied.slot);
        }
        self.demands.calls = true;
        self.demands.outgoing_bytes = self.demands.outgoing_bytes.max(placement.stack_bytes);
        self.placements.push(placement);
        self.clobber();
    }

    #[inline(always)]
    fn note_use(&mut self, value: Value) {
        let plan = &mut self.values[value.index()];
        plan.uses += 1;
        let is_near = plan.defined_at > self.written_at && plan.home != Home::Spill;
        if is_near && (plan.home == Home::Register || plan.uses == 1) {
            return;
        }
        self.change_home(value);
    }

    fn change_home(&mut self, value: Value) {
        let plan = &mut self.values[value.index()];
        if plan.home == Home::Floating {
            match self.function.op(value) {
                Op::SlotAddress(slot, _) => return self.mention_slot(slot),
                op if op.is_floating() => return,
                _ => {}
            }
        }
        if plan.defined_at < self.block_start {
            self.spill(value, NEVER_ENDS);
        } else if plan.defined_at < self.clobbered_at || plan.home == Home::Spill {
            self.spill(value, self.now);
        } else {
            plan.home = Home::Register;
        }
    }

    fn spill(&mut self, value: Value, last_use: u32) {
        let plan = &mut self.values[value.index()];
        plan.last_use = plan.last_use.max(last_use);
        if plan.home != Home::Spill {
            plan.home = Home::Spill;
            self.spilled.push(value);
        }
    }

    fn note_write(&mut self, place: Place) {
        self.mention(place);
        self.written_at = self.now;
    }

    /// Says whether the place is in a slot.
    fn mention(&mut self, place: Place) -> bool {
        let slot = place.slot();
        slot.inspect(|&slot| self.mention_slot(slot)).is_some()
    }

    fn mention_slot(&mut self, slot: Slot) {
        self.demands.slot_mentions[slot.index()] += 1;
    }

    /// Values that stay in their blocks share words.
    fn assign_spill_words(&mut self) -> Option<()> {
        let values = &mut self.values;
        self.spilled
            .sort_unstable_by_key(|value| values[value.index()].defined_at);
        // Each with the last use of what it holds.
        let mut shared: SmallVec<[(u32, u32); 8]> = SmallVec::new();
        for value in &self.spilled {
            let plan = &mut values[value.index()];
            let is_local = plan.last_use != NEVER_ENDS;
            let is_free = |(_, last_use): &&mut (u32, u32)| is_local && *last_use < plan.defined_at;
            if let Some((word, last_use)) = shared.iter_mut().find(is_free) {
                plan.word = *word;
                *last_use = plan.last_use;
                continue;
            }
            plan.word = self.spill_words;
            self.spill_words += 1;
            if is_local {
                shared.push((plan.word, plan.last_use));
            }
            if shared.len() > MAX_SHARED_WORDS {
                return None;
            }
        }
        Some(())
    }

    /// Whether some loop can go round without a call at which the runtime could stop the thread.
    pub fn has_loop_without_poll(&self) -> bool {
        let function = self.function;
        if !self.goes_back {
            return false;
        }
        let edges = |block: Block| {
            let data = &function.blocks[block];
            let polls = |&value: &Value| function.as_call(value).is_some_and(|call| call.polls);
            let is_cut = data.insts.iter().any(polls);
            let edges = if is_cut { &[] } else { &data.end.edges[..] };
            edges.iter().map(|edge| edge.target)
        };
        has_cycle(function.blocks.len(), &function.layout, edges)
    }
}
