//! Value numbering: one walk down the dominator tree that folds each instruction with all that is
//! known at its place.
//!
//! It propagates constants, merges common subexpressions and loads, forwards stores to loads, and
//! removes the null checks, bounds checks and branches that earlier ones imply. A load's key
//! includes when its memory last changed.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::context::Context;
use crate::analysis::{ALIAS_CLASSES, AliasSet, Aliasing, Induction, Ranges, SHARED};
use crate::ir::{
    Access, Args, Barrier, Binary, Block, Bounds, Builder, CallId, Callee, CastPath, Cfg, Cond,
    Exit, FastPath, Function, Inst, InstBuilder, MemoryKind, Op, Place, Unary, Value, args_of,
    bounds_of, full_map, is_length,
};
use crate::transform::{
    EdgeId, Replacements, can_stand_for, fold_exit, prune, retain_params, take_edge,
};
use crate::types::{MemTy, Ty};

/// How many blocks between a join and its dominator are searched for writes, before all memory is
/// taken as changed.
const MAX_SEARCHED_BLOCKS: usize = 64;
/// Of the dominator tree.
const USUAL_DEPTH: usize = 32;
/// How many loads are carried across a store to another offset of the same pointer.
const CARRIED_LOADS: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Inst(Op, Ty, Args),
    Load(Place, MemTy, Option<Value>, u32),
    Call(u64, bool, Args),
}

/// For each class of memory, when it last changed.
#[derive(Clone)]
struct Versions([u32; ALIAS_CLASSES]);

impl Versions {
    const INITIAL: Versions = Versions([0; ALIAS_CLASSES]);

    fn of(&self, classes: AliasSet) -> u32 {
        bits(classes).map(|class| self.0[class]).max().unwrap_or(0)
    }
}

fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

struct Numberer<'n> {
    builder: Builder<'n>,
    /// If there are loops.
    induction: Option<Rc<Induction>>,
    cfg: &'n Cfg,
    aliasing: Aliasing,
    /// By each block that has been looked at, and by the current one so far.
    written: SecondaryMap<Block, Option<AliasSet>>,
    changed: AliasSet,
    /// An entry is valid where its block dominates.
    table: FxHashMap<Key, (Value, Block)>,
    /// What the dominating branches and checks have shown.
    facts: Ranges,
    replacements: Replacements,
    versions: Versions,
    clock: u32,
    recent_loads: SmallVec<[(Access, Option<Value>); CARRIED_LOADS]>,
    dead: SecondaryMap<Block, bool>,
    /// The parameters that are always 0 or 1, as where the arms of `a || b` meet.
    flags: SecondaryMap<Value, bool>,
    block: Block,
    /// A call whose result was dropped cannot stand for one whose result is used.
    result_follows: bool,
}

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let cfg = context.cfg(function);
    let mut replacements = Numberer::new(function, &cfg, context).walk();
    prune(function);
    retain_params(function, |param| !replacements.is_replaced(param));
    // In any other graph, the walk has met each value before its uses.
    if cfg.is_irreducible() {
        replacements.apply(function);
    }
}

impl<'n> Numberer<'n> {
    fn change(&mut self, mut classes: AliasSet) {
        self.clock += 1;
        self.changed |= classes;
        if classes & SHARED == SHARED {
            self.versions.0[..SHARED.count_ones() as usize].fill(self.clock);
            classes &= !SHARED;
        }
        for class in bits(classes) {
            self.versions.0[class] = self.clock;
        }
    }

    fn new(function: &'n mut Function, cfg: &'n Cfg, context: &mut Context) -> Numberer<'n> {
        let induction = cfg.has_cycles().then(|| context.induction(function));
        let aliasing = context.aliasing(function);
        let live_insts: usize = cfg
            .order()
            .iter()
            .map(|&block| function.blocks[block].insts.len())
            .sum();
        let replacements = Replacements::of(function);
        let blocks = function.blocks.len();
        let facts = Ranges::of(function);
        Numberer {
            block: function.entry(),
            builder: Builder::new(function),
            cfg,
            induction,
            aliasing,
            written: full_map(blocks),
            changed: 0,
            table: FxHashMap::with_capacity_and_hasher(live_insts / 2, Default::default()),
            facts,
            replacements,
            versions: Versions::INITIAL,
            clock: 0,
            recent_loads: SmallVec::new(),
            dead: full_map(blocks),
            flags: SecondaryMap::new(),
            result_follows: false,
        }
    }

    fn walk(mut self) -> Replacements {
        let cfg = self.cfg;
        // The dominators of the current block, each with what was known at its end.
        let mut dominators: Vec<(Block, usize, Versions)> =
            Vec::with_capacity(cfg.order().len().min(USUAL_DEPTH));
        for block in cfg.preorder() {
            while dominators
                .pop_if(|(outer, ..)| !cfg.dominates(*outer, block))
                .is_some()
            {}
            let (facts, versions) = match dominators.last() {
                Some((_, facts, versions)) => (*facts, versions.clone()),
                None => (0, Versions::INITIAL),
            };
            self.facts.forget_since(facts);
            self.versions = versions;
            self.block = block;
            self.dead[block] =
                cfg.idom(block).is_some_and(|outer| self.dead[outer]) || !self.enter();
            if !self.dead[block] {
                self.changed = 0;
                self.visit();
                self.written[block] = Some(self.changed);
            }
            dominators.push((block, self.facts.mark(), self.versions.clone()));
        }
        self.replacements
    }

    /// Learns what holds on the way in. Says whether there still is one.
    fn enter(&mut self) -> bool {
        let block = self.block;
        let cfg = self.cfg;
        let mut preds: SmallVec<[Block; 4]> = SmallVec::new();
        for &pred in cfg.preds(block) {
            if !self.dead[pred] && preds.last() != Some(&pred) {
                preds.push(pred);
            }
        }
        // Edges that have been folded away are still in the `cfg`.
        let mut edges: SmallVec<[EdgeId; 4]> = SmallVec::new();
        for &source in &preds {
            let leaving = &self.builder.function.blocks[source].end.edges;
            for (index, edge) in leaving.iter().enumerate() {
                if edge.target == block {
                    edges.push(EdgeId { source, index });
                }
            }
        }
        let is_entry = cfg.preds(block).is_empty();
        if !is_entry
            && edges
                .iter()
                .all(|edge| cfg.is_back_edge(edge.source, block))
        {
            return false;
        }
        let is_header = preds.iter().any(|&pred| cfg.is_back_edge(pred, block));
        for index in 0..self.builder.function.blocks[block].params.len() {
            self.learn_param(index, &edges, is_header);
        }
        if let [only] = edges[..] {
            self.learn_branch(only);
        }
        if cfg.preds(block).len() != 1 {
            let written = self.written_since_dominator(preds);
            self.change(written);
        }
        self.recent_loads.clear();
        true
    }

    fn learn_param(&mut self, index: usize, edges: &[EdgeId], is_header: bool) {
        let function = &*self.builder.function;
        let param = function.blocks[self.block].params[index];
        let passed = |edge: &EdgeId| function.blocks[edge.source].end.edges[edge.index].args[index];
        let args = edges
            .iter()
            .map(|edge| self.replacements.resolve(passed(edge)));
        let mut others = args.clone().filter(|&arg| arg != param);
        if let Some(only) = others.next()
            && others.all(|other| other == only)
            && can_stand_for(function, only, param)
        {
            self.replacements.insert(param, only);
            return;
        }
        if is_header
            && let Some(induction) = &self.induction
            && let Some((cond, first)) = induction.relation(function, self.block, param)
        {
            self.facts
                .learn(function, cond, param, self.replacements.resolve(first));
            return;
        }
        if function.ty(param) == Ty::I32 && args.clone().all(|arg| self.is_flag(arg)) {
            let one = self.builder.int(1);
            self.facts
                .learn(self.builder.function, Cond::ULe, param, one);
            self.flags[param] = true;
        }
    }

    /// Learns the outcome of the branch that is the only way here.
    fn learn_branch(&mut self, edge: EdgeId) {
        let function = &*self.builder.function;
        let end = &function.blocks[edge.source].end;
        if let Exit::Branch(cond) = end.exit {
            let held = if edge.index == 0 {
                cond
            } else {
                cond.negate(false)
            };
            let x = self.replacements.resolve(end.args[0]);
            let y = self.replacements.resolve(end.args[1]);
            self.facts.learn(function, held, x, y);
        }
    }

    /// Whether the value is 0 or 1 wherever it is used.
    fn is_flag(&self, value: Value) -> bool {
        self.flags[value] || bounds_of(self.builder.function, value).within(0, 1)
    }

    fn written_since_dominator(&mut self, mut pending: SmallVec<[Block; 4]>) -> AliasSet {
        let Some(dominator) = self.cfg.idom(self.block) else {
            return AliasSet::MAX;
        };
        let mut seen: SmallVec<[Block; 16]> = SmallVec::new();
        let mut classes = 0;
        while let Some(block) = pending.pop() {
            if block != dominator && !self.dead[block] && !seen.contains(&block) {
                if seen.len() == MAX_SEARCHED_BLOCKS {
                    return AliasSet::MAX;
                }
                seen.push(block);
                classes |= *self.written[block]
                    .get_or_insert_with(|| self.aliasing.written_in(self.builder.function, block));
                pending.extend_from_slice(self.cfg.preds(block));
            }
        }
        classes
    }

    fn visit(&mut self) {
        let block = self.block;
        let mut insts = self.builder.reopen(block).into_iter().peekable();
        while let Some(value) = insts.next() {
            self.result_follows = insts
                .peek()
                .is_some_and(|&next| self.builder.function.is_result(next));
            if self.replacements.refold(self.builder.function, value) && self.number(value) {
                self.builder.keep(value);
            }
        }
        let function = &mut *self.builder.function;
        self.replacements
            .update_exit(&mut function.blocks[block].end);
        fold_exit(function, block);
        let end = &function.blocks[block].end;
        if let Exit::Branch(cond) = end.exit
            && let Some(holds) = self.facts.decide(function, cond, end.args[0], end.args[1])
        {
            take_edge(&mut function.blocks[block].end, usize::from(!holds));
        }
    }

    fn known(&self, key: &Key) -> Option<Value> {
        self.table
            .get(key)
            .filter(|it| self.cfg.dominates(it.1, self.block))
            .map(|it| it.0)
    }

    /// Gives `false`: the instruction does not stay.
    fn replace(&mut self, value: Value, by: Value) -> bool {
        self.replacements.insert(value, by);
        false
    }

    /// Replaces the value by an earlier one with the key, or enters it.
    fn merge(&mut self, value: Value, key: Key) -> bool {
        let entry = self.table.entry(key).or_insert((value, self.block));
        let (earlier, block) = *entry;
        if earlier != value && self.cfg.dominates(block, self.block) {
            return self.replace(value, earlier);
        }
        *entry = (value, self.block);
        true
    }

    /// Learns that the pointer is not null from here on. Says whether that is news.
    fn dereference(&mut self, pointer: Value) -> bool {
        let is_news = !self.facts.is_non_null(self.builder.function, pointer);
        if is_news {
            let null = self.builder.zero(self.builder.ty(pointer));
            self.facts
                .learn(self.builder.function, Cond::Ne, pointer, null);
        }
        is_news
    }

    /// Says whether the instruction stays.
    fn number(&mut self, value: Value) -> bool {
        let inst = &self.builder.function.insts[value];
        let Inst { op, ty, il, .. } = *inst;
        let args = args_of(&inst.args);
        self.builder.set_il(il);
        let decided = |this: &Self, cond| {
            this.facts
                .decide(this.builder.function, cond, args[0], args[1])
        };
        match op {
            Op::NullCheck => return self.dereference(args[0]),
            Op::ThrowIf(cond, _) if decided(self, cond) == Some(false) => {
                self.replacements.drop_check(value);
                return false;
            }
            Op::ThrowIf(cond, _) => {
                self.facts
                    .learn(self.builder.function, cond.negate(false), args[0], args[1])
            }
            Op::Compare(cond) | Op::Select(cond) => {
                if let Some(holds) = decided(self, cond) {
                    let known = if let Op::Compare(_) = op {
                        self.builder.int(holds.into())
                    } else {
                        args[if holds { 2 } else { 3 }]
                    };
                    if can_stand_for(self.builder.function, known, value) {
                        return self.replace(value, known);
                    }
                }
            }
            Op::Load(access) => return self.load(value, access, args.first().copied()),
            Op::Store(access, barrier) => return self.store(value, access, barrier, &args),
            Op::Call(call) => return self.call(value, call, args),
            Op::Result(_) => {
                let may_be_shared = self.builder.function.behaviour(args[0]).is_repeatable();
                return !may_be_shared || self.merge(value, Key::Inst(op, ty, args));
            }

            Op::Unary(Unary::Extend { bits, signed })
                if ty == self.builder.ty(args[0])
                    && self
                        .facts
                        .bounds(self.builder.function, args[0])
                        .inside(Bounds::of_bits(bits, signed)) =>
            {
                return self.replace(value, args[0]);
            }
            Op::Unary(_) | Op::Binary(_) if matches!(ty, Ty::I32 | Ty::I64) => {
                if let Some(cheaper) = self.by_range(op, &args) {
                    self.builder.function.insts[value].op = cheaper;
                    return self.replacements.refold(self.builder.function, value)
                        && self.number(value);
                }
            }

            _ => {}
        }
        if !self.builder.function.behaviour(value).is_repeatable() {
            self.change(self.aliasing.written_by(self.builder.function, value));
            return true;
        }
        let mut args = args;
        if matches!(op, Op::Binary(op) if op.is_commutative() && ty.is_int()) {
            args.sort_unstable();
        }
        self.merge(value, Key::Inst(op, ty, args))
    }

    /// A cheaper operation that gives the same for the values that the operands can have here.
    fn by_range(&self, op: Op, args: &[Value]) -> Option<Op> {
        let cheaper = match op {
            Op::Unary(Unary::Extend {
                bits: 32,
                signed: true,
            }) if self.builder.ty(args[0]) == Ty::I32 => Op::Unary(Unary::Extend {
                bits: 32,
                signed: false,
            }),
            Op::Binary(Binary::Div) => Op::Binary(Binary::UDiv),
            Op::Binary(Binary::Rem) => Op::Binary(Binary::URem),
            Op::Binary(Binary::CheckedSub) => Op::Binary(Binary::Sub),
            _ => return None,
        };
        args.iter()
            .all(|&arg| self.facts.bounds(self.builder.function, arg).low >= 0)
            .then_some(cheaper)
    }

    fn load_key(&self, access: Access, address: Option<Value>) -> Key {
        Key::Load(
            access.place,
            access.ty,
            address,
            self.versions.of(self.aliasing.read_by(access)),
        )
    }

    fn remember(&mut self, access: Access, address: Option<Value>, value: Value) {
        self.table
            .insert(self.load_key(access, address), (value, self.block));
        if self.recent_loads.len() == CARRIED_LOADS {
            self.recent_loads.remove(0);
        }
        self.recent_loads.push((access, address));
    }

    /// The class or the length of an object that was allocated in this method.
    fn allocated_with(&mut self, access: Access, object: Value) -> Option<Value> {
        let function = &mut *self.builder.function;
        let call = Some(object)
            .filter(|&it| access.invariant && function.is_new_object(it))
            .map(|it| function.arg(it, 0))?;
        if (access.place.offset, access.ty) == (0, MemTy::I64) {
            return Some(function.arg(call, 0));
        }
        function
            .new_array_length(call)
            .filter(|_| is_length(access))
            .map(|length| self.builder.narrow(length))
    }

    fn load(&mut self, value: Value, mut access: Access, address: Option<Value>) -> bool {
        access.faults = access.faults && address.is_some_and(|address| self.dereference(address));
        self.builder.function.insts[value].op = Op::Load(access);
        if access.volatile {
            self.change(self.aliasing.written_by(self.builder.function, value));
            return true;
        }
        let known = self
            .known(&self.load_key(access, address))
            .or_else(|| self.allocated_with(access, address?));
        match known.filter(|_| !access.faults) {
            Some(earlier) => {
                // A value that was stored may have more bits than the load gives.
                let was_loaded =
                    matches!(self.builder.function.op(earlier), Op::Load(it) if it.ty == access.ty);
                let loaded = if was_loaded {
                    earlier
                } else {
                    self.builder.normalize(earlier, access.ty)
                };
                self.replace(value, loaded)
            }
            None => {
                self.remember(access, address, value);
                true
            }
        }
    }

    fn store(
        &mut self,
        value: Value,
        mut access: Access,
        barrier: Barrier,
        args: &[Value],
    ) -> bool {
        let stored = args[0];
        let address = args.get(1).copied();
        access.faults = access.faults && address.is_some_and(|address| self.dereference(address));
        // An object is in the heap, wherever in it the pointer was made to point.
        let barrier = if barrier == Barrier::Checked
            && address.is_some_and(|it| self.builder.ty(it) == Ty::Ref)
            && access.memory != MemoryKind::Static
        {
            Barrier::Heap
        } else {
            barrier
        };
        self.builder.function.insts[value].op = Op::Store(access, barrier);
        let is_plain_slot = access.place.slot().is_some_and(|slot| {
            !self.builder.function.slots[slot].observed && !self.builder.function.slots[slot].pinned
        });
        if is_plain_slot
            && !access.volatile
            && self.known(&self.load_key(access, None)) == Some(stored)
        {
            return false;
        }
        let is_beside = |other: &Access| {
            let own = access.place.offset;
            let other_at = other.place.offset;
            other.place.base == access.place.base
                && !access.volatile
                && (other_at + other.ty.size() as i32 <= own
                    || own + access.ty.size() as i32 <= other_at)
        };
        let mut carried: SmallVec<[(Access, Value); 4]> = SmallVec::new();
        for &(other, at) in &self.recent_loads {
            if at == address
                && is_beside(&other)
                && let Some(held) = self.known(&self.load_key(other, at))
            {
                carried.push((other, held));
            }
        }
        self.change(self.aliasing.written_by(self.builder.function, value));
        for (other, held) in carried {
            self.table
                .insert(self.load_key(other, address), (held, self.block));
        }
        let same_type = self.builder.ty(stored) == access.ty.ty()
            || access.ty == MemTy::Byref && self.builder.function.op(stored).is_floating();
        if same_type && !access.volatile {
            self.remember(access, address, stored);
        }
        true
    }

    /// A cast of an object that is not null needs no test for that. The call gets a description of its
    /// own, since a copy of it may stand where less is known.
    fn spare_null_test(&mut self, value: Value, id: CallId, args: &[Value]) {
        let function = &mut *self.builder.function;
        if let Some(FastPath::Cast(path)) = function.calls[id].fast_path
            && path.may_be_null
            && self.facts.is_non_null(function, args[1])
        {
            let mut call = function.calls[id].clone();
            call.fast_path = Some(FastPath::Cast(CastPath {
                may_be_null: false,
                ..path
            }));
            function.insts[value].op = Op::Call(function.calls.push(call));
        }
    }

    fn call(&mut self, value: Value, id: CallId, args: Args) -> bool {
        self.spare_null_test(value, id, &args);
        let call = &self.builder.function.calls[id];
        let symbol = call.symbol;
        let repeatable = self.builder.function.behaviour(value).is_repeatable();
        let dispatches = (call.callee == Callee::Stub).then(|| args[0]);
        if repeatable && !self.merge(value, Key::Call(symbol, self.result_follows, args)) {
            return false;
        }
        if let Some(receiver) = dispatches {
            self.dereference(receiver);
        }
        self.change(self.aliasing.written_by(self.builder.function, value));
        true
    }
}
