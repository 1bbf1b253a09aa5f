//! Value numbering: one walk down the dominator tree that folds each instruction with all that is
//! known at its place.
//!
//! It propagates constants, merges common subexpressions and loads, forwards stores to loads, and
//! removes the null checks, bounds checks and branches that earlier ones imply. A load's key
//! includes when its memory last changed.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::edit::{Replacements, retain_params};
use super::facts::Facts;
use super::induction::Induction;
use super::memory::{Aliasing, Classes};
use super::prune::prune;
use super::simplify::{can_stand_for, fold_exit, take_edge};
use crate::compilation::Compilation;
use crate::fold::{Bounds, bounds_of, is_length};
use crate::ir::*;

/// How many blocks between a join and its dominator are searched for writes, before all memory is
/// taken as changed.
const MAX_SEARCHED_BLOCKS: usize = 64;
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
struct Versions([u32; 64]);

impl Versions {
    fn of(&self, classes: Classes) -> u32 {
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

struct Numberer<'n, 'a> {
    c: &'n mut Compilation<'a>,
    graph: &'n Graph,
    aliasing: Aliasing,
    written: SecondaryMap<Block, Classes>,
    /// An entry is valid where its block dominates.
    table: FxHashMap<Key, (Value, Block)>,
    facts: Facts,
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

pub fn run(c: &mut Compilation) {
    prune(&mut c.function);
    let (graph, aliasing) = (Graph::new(&c.function), Aliasing::new(c));
    let mut written = SecondaryMap::new();
    for &block in &graph.order {
        written[block] = aliasing.written_in(c, block);
    }
    let (mut induction, block) = (None, c.function.entry());
    let (table, facts, replacements, recent_loads, dead, flags) = Default::default();
    let mut numberer = Numberer {
        c,
        graph: &graph,
        aliasing,
        written,
        table,
        facts,
        replacements,
        versions: Versions([0; 64]),
        clock: 0,
        recent_loads,
        dead,
        flags,
        block,
        result_follows: false,
    };
    let mut open: Vec<(Block, usize, Versions)> = Vec::new();
    for block in graph.preorder() {
        while open
            .pop_if(|outer| !graph.dominates(outer.0, block))
            .is_some()
        {}
        numberer
            .facts
            .forget_since(open.last().map_or(0, |outer| outer.1));
        numberer.versions = open
            .last()
            .map_or(Versions([0; 64]), |outer| outer.2.clone());
        numberer.block = block;
        numberer.dead[block] = graph.idom(block).is_some_and(|it| numberer.dead[it])
            || !numberer.enter(&mut induction);
        if !numberer.dead[block] {
            numberer.visit();
        }
        open.push((block, numberer.facts.mark(), numberer.versions.clone()));
    }
    let mut replacements = numberer.replacements;
    prune(&mut c.function);
    retain_params(&mut c.function, |param| {
        replacements.resolve(param) == param
    });
    replacements.apply(&mut c.function);
}

impl<'n> Numberer<'n, '_> {
    fn change(&mut self, classes: Classes) {
        self.clock += 1;
        bits(classes).for_each(|class| self.versions.0[class] = self.clock);
    }

    /// Learns what holds on the way in. Says whether there still is one.
    fn enter(&mut self, induction: &mut Option<Induction<'n>>) -> bool {
        let (block, graph, function) = (self.block, self.graph, &self.c.function);
        let mut preds: SmallVec<[Block; 4]> = graph
            .preds(block)
            .iter()
            .copied()
            .filter(|&pred| !self.dead[pred])
            .collect();
        preds.dedup();
        let arriving = |&pred: &Block| {
            function.blocks[pred]
                .end
                .edges
                .iter()
                .enumerate()
                .filter(|(_, edge)| edge.target == block)
                .map(move |(index, edge)| (pred, index, edge))
        };
        let edges: SmallVec<[_; 4]> = preds.iter().flat_map(arriving).collect();
        if !graph.preds(block).is_empty() && edges.iter().all(|edge| graph.dominates(block, edge.0))
        {
            return false;
        }
        let mut flags: SmallVec<[Value; 4]> = SmallVec::new();
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let mut args = edges
                .iter()
                .map(|edge| self.replacements.resolve(edge.2.args[index]))
                .filter(|&arg| arg != param);
            if let Some(only) = args.next().filter(|&first| {
                args.all(|other| other == first) && can_stand_for(function, first, param)
            }) {
                self.replacements.insert(param, only);
            } else if preds.iter().any(|&pred| graph.dominates(block, pred))
                && let Some((cond, first)) = induction
                    .get_or_insert_with(|| Induction::new(function, graph))
                    .relation(function, block, param)
            {
                self.facts
                    .learn(function, cond, param, self.replacements.resolve(first));
            } else if function.ty(param) == Ty::I32 {
                let args = edges
                    .iter()
                    .map(|edge| self.replacements.resolve(edge.2.args[index]));
                flags.extend(Some(param).filter(|_| args.clone().all(|arg| self.is_flag(arg))));
            }
        }
        if let [(pred, index, _)] = edges[..]
            && let Terminator {
                exit: Exit::Branch(cond),
                ref args,
                ..
            } = function.blocks[pred].end
        {
            let [x, y] = [args[0], args[1]].map(|arg| self.replacements.resolve(arg));
            self.facts.learn(
                function,
                if index == 0 { cond } else { cond.negate(false) },
                x,
                y,
            );
        }
        drop(edges);
        for flag in flags {
            let one = self.c.int(1);
            self.facts.learn(&self.c.function, Cond::ULe, flag, one);
            self.flags[flag] = true;
        }
        if graph.preds(block).len() != 1 {
            self.change(self.written_since_dominator(preds));
        }
        self.recent_loads.clear();
        true
    }

    /// Whether the value is 0 or 1 wherever it is used.
    fn is_flag(&self, value: Value) -> bool {
        self.flags[value] || bounds_of(&self.c.function, value).within(0, 1)
    }

    fn written_since_dominator(&self, mut pending: SmallVec<[Block; 4]>) -> Classes {
        let Some(dominator) = self.graph.idom(self.block) else {
            return Classes::MAX;
        };
        let mut seen: SmallVec<[Block; 16]> = SmallVec::new();
        let mut classes = 0;
        while let Some(block) = pending.pop() {
            if block != dominator && !self.dead[block] && !seen.contains(&block) {
                if seen.len() == MAX_SEARCHED_BLOCKS {
                    return Classes::MAX;
                }
                seen.push(block);
                classes |= self.written[block];
                pending.extend_from_slice(self.graph.preds(block));
            }
        }
        classes
    }

    fn visit(&mut self) {
        let block = self.block;
        let mut insts = self.c.reopen(block).into_iter().peekable();
        while let Some(value) = insts.next() {
            self.result_follows = insts
                .peek()
                .is_some_and(|&next| matches!(self.c.function.op(next), Op::Result(_)));
            if self.replacements.refold(&mut self.c.function, value) && self.number(value) {
                self.c.keep(value);
            }
        }
        let function = &mut self.c.function;
        self.replacements
            .update(function.blocks[block].end.operands_mut());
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
            .filter(|it| self.graph.dominates(it.1, self.block))
            .map(|it| it.0)
    }

    fn replace(&mut self, value: Value, by: Value) -> bool {
        self.replacements.insert(value, by);
        false
    }

    /// Replaces the value by an earlier one with the key, or enters it.
    fn merge(&mut self, value: Value, key: Key) -> bool {
        match self.known(&key) {
            Some(earlier) => self.replace(value, earlier),
            None => {
                self.table.insert(key, (value, self.block));
                true
            }
        }
    }

    /// Learns that the pointer is not null from here on. Says whether that is news.
    fn dereference(&mut self, pointer: Value) -> bool {
        let is_news = !self.facts.is_non_null(&self.c.function, pointer);
        if is_news {
            let null = self.c.zero(self.c.ty(pointer));
            self.facts.learn(&self.c.function, Cond::Ne, pointer, null);
        }
        is_news
    }

    /// Says whether the instruction stays.
    fn number(&mut self, value: Value) -> bool {
        let Inst {
            op, ty, args, il, ..
        } = self.c.function.insts[value].clone();
        self.c.il = il;
        let decided =
            |this: &Self, cond| this.facts.decide(&this.c.function, cond, args[0], args[1]);
        match op {
            Op::NullCheck => return self.dereference(args[0]),
            Op::ThrowIf(cond, _) if decided(self, cond) == Some(false) => {
                self.replacements.drop_check(value);
                return false;
            }
            Op::ThrowIf(cond, _) => {
                self.facts
                    .learn(&self.c.function, cond.negate(false), args[0], args[1])
            }
            Op::Compare(cond) | Op::Select(cond) => {
                if let Some(holds) = decided(self, cond) {
                    let known = if let Op::Compare(_) = op {
                        self.c.int(holds.into())
                    } else {
                        args[if holds { 2 } else { 3 }]
                    };
                    if can_stand_for(&self.c.function, known, value) {
                        return self.replace(value, known);
                    }
                }
            }
            Op::Load(access) => return self.load(value, access, args.first().copied()),
            Op::Store(access, barrier) => return self.store(value, access, barrier, &args),
            Op::Call(call) => return self.call(value, call, args),
            Op::Result(_) => return self.merge(value, Key::Inst(op, ty, args)),

            Op::Unary(Unary::Extend { bits, signed })
                if ty == self.c.ty(args[0])
                    && self
                        .facts
                        .bounds(&self.c.function, args[0])
                        .inside(Bounds::of_bits(bits, signed)) =>
            {
                return self.replace(value, args[0]);
            }
            Op::Unary(_) | Op::Binary(_) if matches!(ty, Ty::I32 | Ty::I64) => {
                if let Some(cheaper) = self.by_range(op, &args) {
                    self.c.function.insts[value].op = cheaper;
                    return self.replacements.refold(&mut self.c.function, value)
                        && self.number(value);
                }
            }

            _ => {}
        }
        if !self.c.function.behaviour(value).is_repeatable() {
            self.change(self.aliasing.written_by(self.c, value));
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
            }) if self.c.ty(args[0]) == Ty::I32 => Op::Unary(Unary::Extend {
                bits: 32,
                signed: false,
            }),
            Op::Binary(Binary::Div) => Op::Binary(Binary::UDiv),
            Op::Binary(Binary::Rem) => Op::Binary(Binary::URem),
            Op::Binary(Binary::CheckedSub) => Op::Binary(Binary::Sub),
            _ => return None,
        };
        args.iter()
            .all(|&arg| self.facts.bounds(&self.c.function, arg).low >= 0)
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
        let function = &self.c.function;
        let call = Some(object)
            .filter(|&it| access.invariant && function.is_new_object(it))
            .map(|it| function.arg(it, 0))?;
        if (access.place.offset, access.ty) == (0, MemTy::I64) {
            return Some(function.arg(call, 0));
        }
        function
            .new_array_length(call)
            .filter(|_| is_length(access))
            .map(|length| self.c.narrow(length))
    }

    fn load(&mut self, value: Value, mut access: Access, address: Option<Value>) -> bool {
        access.faults = access.faults && address.is_some_and(|address| self.dereference(address));
        self.c.function.insts[value].op = Op::Load(access);
        if access.volatile {
            self.change(self.aliasing.written_by(self.c, value));
            return true;
        }
        let known = self
            .known(&self.load_key(access, address))
            .or_else(|| self.allocated_with(access, address?));
        match known.filter(|_| !access.faults) {
            Some(earlier) => {
                let earlier = if matches!(self.c.function.op(earlier), Op::Load(it) if it.ty == access.ty)
                {
                    earlier
                } else {
                    self.c.normalize(earlier, access.ty)
                };
                self.replace(value, earlier)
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
        let (stored, address) = (args[0], args.get(1).copied());
        access.faults = access.faults && address.is_some_and(|address| self.dereference(address));
        // An object is in the heap, wherever in it the pointer was made to point.
        let barrier = if barrier == Barrier::Checked
            && address.is_some_and(|it| self.c.ty(it) == Ty::Ref)
            && access.area != Area::Static
        {
            Barrier::Heap
        } else {
            barrier
        };
        self.c.function.insts[value].op = Op::Store(access, barrier);
        let is_plain_slot = access.place.slot().is_some_and(|slot| {
            !self.c.function.slots[slot].observed && !self.c.function.slots[slot].pinned
        });
        if is_plain_slot
            && !access.volatile
            && self.known(&self.load_key(access, None)) == Some(stored)
        {
            return false;
        }
        let is_beside = |other: &Access| {
            let (own, other_at) = (access.place.offset, other.place.offset);
            other.place.base == access.place.base
                && !access.volatile
                && (other_at + other.ty.size() as i32 <= own
                    || own + access.ty.size() as i32 <= other_at)
        };
        let beside = self
            .recent_loads
            .iter()
            .filter(|(other, at)| *at == address && is_beside(other));
        let carried: SmallVec<[(Access, Value); 4]> = beside
            .filter_map(|&(other, at)| Some((other, self.known(&self.load_key(other, at))?)))
            .collect();
        self.change(self.aliasing.written_by(self.c, value));
        for (other, held) in carried {
            self.table
                .insert(self.load_key(other, address), (held, self.block));
        }
        let same_type = self.c.ty(stored) == access.ty.ty()
            || access.ty == MemTy::Byref && self.c.function.op(stored).is_floating();
        if same_type && !access.volatile {
            self.remember(access, address, stored);
        }
        true
    }

    fn call(&mut self, value: Value, id: CallId, args: Args) -> bool {
        let call = &self.c.function.calls[id];
        let symbol = call.symbol;
        let repeatable = self.c.function.behaviour(value).is_repeatable();
        let dispatches = matches!(call.callee, Callee::CellInRegister(_)).then(|| args[0]);
        if repeatable && !self.merge(value, Key::Call(symbol, self.result_follows, args)) {
            return false;
        }
        if let Some(receiver) = dispatches {
            self.dereference(receiver);
        }
        self.change(self.aliasing.written_by(self.c, value));
        true
    }
}
