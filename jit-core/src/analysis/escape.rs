//! Where the pointers to a new object go, if they never leave the method.
//!
//! They may pass through block parameters and private slots, and meet other objects there. Code that runs
//! only once such a pointer has failed a test for the object's class never sees the object, and may do
//! anything. So the virtual call behind a wrong guess lets nothing escape.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::footprint::{Footprint, reaches};
use super::slots::{ExposedSlots, slot_accesses};
use super::uses::{User, Uses};
use crate::ir::{Binary, Block, Cfg, Cond, EdgeKind, Exit, Function, Home, Op, Slot, Unary, Value};
use crate::types::{MemTy, Ty};

const MAX_POINTERS: usize = 64;
/// How many blocks are searched for a read of a slot.
const MAX_SEARCHED_BLOCKS: usize = 256;

pub struct Trail {
    /// What may point to the object, or into it, with the offset if that is known. The object is first.
    pub pointers: Vec<(Value, Option<i32>)>,
    /// The slots that may hold it.
    pub slots: Vec<Slot>,
    /// The instructions that may read or write it.
    pub accesses: Vec<Value>,
    /// Of those at known offsets.
    pub footprint: Footprint,
    /// Some are at other offsets.
    pub is_indexed: bool,
    /// The blocks whose edges pass on a pointer that is known there to be to another object.
    pub strays: Vec<(Block, Value)>,
    /// The indirect calls that it may be the receiver of. It escapes unless they are all inlined.
    pub receiving_calls: Vec<Value>,
}

pub struct Escapes<'e> {
    function: &'e Function,
    cfg: &'e Cfg,
    uses: &'e Uses,
    /// For each private slot that is only ever a whole reference: its loads.
    loads: SecondaryMap<Slot, Option<SmallVec<[Value; 2]>>>,
}

impl<'e> Escapes<'e> {
    pub fn new(
        function: &'e Function,
        cfg: &'e Cfg,
        uses: &'e Uses,
        exposed: &ExposedSlots,
    ) -> Escapes<'e> {
        let mut loads: SecondaryMap<Slot, Option<SmallVec<[Value; 2]>>> = SecondaryMap::new();
        // In a method that has never had handlers, such slots have all become values.
        if !function.regions.is_empty() {
            for (slot, data) in &function.slots {
                let is_variable = data.size == 8 && data.home == Home::Frame && !exposed[slot];
                loads[slot] = is_variable.then(SmallVec::new);
            }
            for value in function.all_insts() {
                let op = function.op(value);
                for access in slot_accesses(function, op) {
                    match (op, &mut loads[access.slot]) {
                        (Op::Load(it), Some(loads)) if it.ty == MemTy::Ref => loads.push(value),
                        (Op::Store(it, _), _) if it.ty == MemTy::Ref => {}
                        (_, loads) => *loads = None,
                    }
                }
            }
        }
        Escapes {
            function,
            cfg,
            uses,
            loads,
        }
    }

    /// None if the object escapes, or if it may still be in use when it is next allocated.
    pub fn trail(&self, object: Value) -> Option<Trail> {
        let mut trail = Trail {
            pointers: vec![(object, Some(0))],
            slots: Vec::new(),
            accesses: Vec::new(),
            footprint: Footprint::of_header(self.function, object),
            is_indexed: false,
            strays: Vec::new(),
            receiving_calls: Vec::new(),
        };
        let mut next = 0;
        while let Some(&(pointer, offset)) = trail.pointers.get(next) {
            next += 1;
            let elsewhere = if offset == Some(0) {
                self.blocks_for_other_classes(object, pointer)
            } else {
                Vec::new()
            };
            for &user in self.uses.of(pointer) {
                let block = self.uses.block_of_user(user);
                let is_stray = elsewhere
                    .iter()
                    .any(|&start| self.cfg.dominates(start, block));
                match user {
                    User::Inst(_) if is_stray => {}
                    User::Exit(_) if is_stray => trail.strays.push((block, pointer)),
                    User::Inst(inst) => self.follow_inst(&mut trail, inst, pointer, offset)?,
                    User::Exit(_) => self.follow_exit(&mut trail, block, pointer, offset)?,
                }
            }
        }
        (!self.outlives_next_allocation(&trail)).then_some(trail)
    }

    /// Each dominates code in which the pointer is not to the object.
    fn blocks_for_other_classes(&self, object: Value, pointer: Value) -> Vec<Block> {
        let function = self.function;
        let class = function.op(function.arg(function.arg(object, 0), 0));
        let as_class = |user: &User| match *user {
            User::Inst(load) => is_class_load(function.op(load)).then_some(load),
            User::Exit(_) => None,
        };
        let mut starts = Vec::new();
        for actual in self.uses.of(pointer).iter().filter_map(as_class) {
            for &user in self.uses.of(actual) {
                let User::Exit(block) = user else { continue };
                let end = &function.blocks[block].end;
                let Exit::Branch(cond @ (Cond::Eq | Cond::Ne)) = end.exit else {
                    continue;
                };
                let guess = function.op(end.args[1]);
                if end.args[0] == actual
                    && matches!((class, guess), (Op::Address(_), Op::Address(_)))
                {
                    let holds_for_object = (class == guess) == (cond == Cond::Eq);
                    let other = end.edges[usize::from(holds_for_object)].target;
                    starts.extend((self.cfg.preds(other).len() == 1).then_some(other));
                }
            }
        }
        starts
    }

    fn follow_inst(
        &self,
        trail: &mut Trail,
        user: Value,
        pointer: Value,
        offset: Option<i32>,
    ) -> Option<()> {
        let inst = &self.function.insts[user];
        match inst.op {
            Op::NullCheck | Op::Compare(Cond::Eq | Cond::Ne) | Op::KeepAlive => {}
            Op::Unary(Unary::Retype) if inst.ty == Ty::Byref => trail.add(user, offset)?,
            Op::Binary(Binary::Add)
                if inst.ty == Ty::Byref && !self.function.ty(inst.args[1]).is_gc() =>
            {
                let step = self
                    .function
                    .as_const(inst.args[1])
                    .and_then(|step| i32::try_from(step).ok());
                trail.add(
                    user,
                    offset
                        .zip(step)
                        .and_then(|(offset, step)| offset.checked_add(step)),
                )?;
            }
            Op::Store(access, _) if access.place.slot().is_some() && offset == Some(0) => {
                let slot = access.place.slot()?;
                let loads = self.loads[slot].as_ref()?;
                if !trail.slots.contains(&slot) {
                    trail.slots.push(slot);
                    loads.iter().try_for_each(|&load| trail.add(load, offset))?;
                }
            }
            Op::Call(call) if self.function.calls[call].byte_routine.is_some() => {
                trail.is_indexed = true
            }
            Op::Call(call) => {
                let is_receiver = offset == Some(0) && !inst.args[1..].contains(&pointer);
                (is_receiver && self.function.calls[call].site.is_some())
                    .then(|| trail.receiving_calls.push(user))?;
            }
            _ => {
                for reach in reaches(inst, pointer) {
                    let reach = reach?;
                    match offset {
                        Some(offset) => trail.footprint.add(&reach, offset).then_some(())?,
                        None => trail.is_indexed = true,
                    }
                }
                trail.accesses.push(user);
            }
        }
        Some(())
    }

    fn follow_exit(
        &self,
        trail: &mut Trail,
        block: Block,
        pointer: Value,
        offset: Option<i32>,
    ) -> Option<()> {
        let end = &self.function.blocks[block].end;
        if end.args.contains(&pointer) && !matches!(end.exit, Exit::Branch(_)) {
            return None;
        }
        for edge in &end.edges {
            for (&arg, &param) in edge
                .args
                .iter()
                .zip(&self.function.blocks[edge.target].params)
            {
                if arg == pointer {
                    // A byref may also get other offsets by other edges.
                    trail.add(param, offset.filter(|_| self.function.ty(param) == Ty::Ref))?;
                }
            }
        }
        Some(())
    }

    /// One place in the frame serves all runs of an allocation, so no pointer may be live at it.
    fn outlives_next_allocation(&self, trail: &Trail) -> bool {
        let (object, _) = trail.pointers[0];
        let home = self
            .uses
            .block_of(object)
            .expect("an allocation is in a block");
        let comes_before = |&(pointer, _): &(Value, Option<i32>)| {
            matches!(self.function.op(pointer), Op::Param | Op::Load(_))
                && self
                    .uses
                    .block_of(pointer)
                    .is_some_and(|block| self.cfg.dominates(block, home))
        };
        // The end of a finally or a filter has no edge to what follows it.
        let is_in_funclet = self.function.funclet_of(home).is_some();
        let is_read_later =
            |&slot: &Slot| is_in_funclet || self.is_live_in(slot, home) && self.can_repeat(home);
        trail.pointers.iter().any(comes_before) || trail.slots.iter().any(is_read_later)
    }

    /// Whether the slot may be read, from the start of the block on, before it is written.
    fn is_live_in(&self, slot: Slot, start: Block) -> bool {
        let function = self.function;
        let mut seen = FxHashSet::from_iter([start]);
        let mut pending = vec![start];
        while let Some(block) = pending.pop() {
            let insts = function.blocks[block].insts.iter();
            let first = insts
                .flat_map(|&value| slot_accesses(function, function.op(value)))
                .find(|it| it.slot == slot);
            if first.as_ref().is_some_and(|it| !it.writes) || seen.len() > MAX_SEARCHED_BLOCKS {
                return true;
            }
            let onward = function
                .successors(block)
                .filter(|&(_, kind)| first.is_none() || kind == EdgeKind::Exception);
            pending.extend(
                onward
                    .map(|(target, _)| target)
                    .filter(|&target| seen.insert(target)),
            );
        }
        false
    }

    fn can_repeat(&self, start: Block) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = vec![start];
        while let Some(block) = pending.pop() {
            pending.extend(
                self.function
                    .successors(block)
                    .map(|(target, _)| target)
                    .filter(|&target| seen.insert(target)),
            );
            if seen.contains(&start) || seen.len() > MAX_SEARCHED_BLOCKS {
                return true;
            }
        }
        false
    }
}

/// Whether it reads an object's class, if its operand is an object.
pub fn is_class_load(op: Op) -> bool {
    matches!(op, Op::Load(it) if it.invariant && it.place.offset == 0 && it.ty == MemTy::I64)
}

impl Trail {
    pub fn object(&self) -> Value {
        self.pointers[0].0
    }

    pub fn contains(&self, value: Value) -> bool {
        self.pointers.iter().any(|&(pointer, _)| pointer == value)
    }

    fn add(&mut self, pointer: Value, offset: Option<i32>) -> Option<()> {
        match self.pointers.iter().find(|known| known.0 == pointer) {
            Some(&(_, known)) => (known == offset).then_some(()),
            None => {
                (self.pointers.len() < MAX_POINTERS).then(|| self.pointers.push((pointer, offset)))
            }
        }
    }
}
