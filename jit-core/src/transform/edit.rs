//! Replacing values, copying blocks, and removing parameters.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use crate::ir::{Block, Folded, Function, Guard, Inst, Op, Terminator, Value, fold, full_map};
use crate::types::Ty;

/// Values that are to be replaced by others wherever they are used.
#[derive(Default)]
pub struct Replacements {
    by: SecondaryMap<Value, PackedOption<Value>>,
    /// The checks that have gone with nothing in their place.
    dropped: SecondaryMap<Value, bool>,
    any: bool,
}

impl Replacements {
    /// With room for replacing any of the function's values.
    pub fn of(function: &Function) -> Replacements {
        Replacements {
            by: full_map(function.insts.len()),
            ..Replacements::default()
        }
    }

    pub fn insert(&mut self, old: Value, new: Value) {
        self.by[old] = new.into();
        self.any = true;
    }

    /// What the check guarded relies from now on on whatever made the check needless.
    pub fn drop_check(&mut self, check: Value) {
        self.dropped[check] = true;
        self.any = true;
    }

    #[inline]
    fn current_guard(&self, guard: Guard) -> Guard {
        match guard.check().map(|check| self.resolve(check)) {
            Some(check) if self.dropped[check] => Guard::Position,
            Some(check) => Guard::After(check),
            None => guard,
        }
    }

    #[inline]
    fn is_current(&self, inst: &Inst) -> bool {
        let is_same = |check: Value| self.by[check].is_none() && !self.dropped[check];
        inst.args.iter().all(|&arg| self.by[arg].is_none())
            && inst.guard.check().is_none_or(is_same)
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.by[value].expand() {
            value = next;
        }
        value
    }

    /// The same, and the next search from any value on the way takes one step.
    pub fn resolve_and_shorten(&mut self, mut value: Value) -> Value {
        let last = self.resolve(value);
        while let Some(next) = self.by[value].expand() {
            self.by[value] = last.into();
            value = next;
        }
        last
    }

    pub fn is_replaced(&self, value: Value) -> bool {
        self.by[value].is_some()
    }

    pub fn update<'a>(&self, operands: impl IntoIterator<Item = &'a mut Value>) {
        for operand in operands {
            *operand = self.resolve(*operand);
        }
    }

    pub fn update_exit(&self, end: &mut Terminator) {
        self.update(end.args.iter_mut());
        for edge in end.edges.iter_mut() {
            self.update(edge.args.iter_mut());
        }
    }

    /// Updates the instruction's operands and folds it. Says whether it is still needed.
    pub fn refold(&mut self, function: &mut Function, value: Value) -> bool {
        let inst = &mut function.insts[value];
        // No rule is about these, and they are a third of all instructions.
        if matches!(inst.op, Op::Call(_) | Op::Result(_) | Op::Incoming(_)) {
            inst.guard = self.current_guard(inst.guard);
            self.update(inst.args.iter_mut());
            return true;
        }
        let mut inst = std::mem::replace(
            &mut function.insts[value],
            Inst::new(Op::Param, Ty::Void, &[], 0),
        );
        inst.guard = self.current_guard(inst.guard);
        self.update(&mut inst.args);
        let outcome = fold(function, &mut inst);
        // Folding may have looked through an operand that comes later in the layout, and so is not
        // yet up to date.
        self.update(&mut inst.args);
        function.insts[value] = inst;
        match outcome {
            Folded::To(same) => self.insert(value, same),
            Folded::Away => self.drop_check(value),
            Folded::Kept => {}
        }
        matches!(outcome, Folded::Kept)
    }

    /// Replaces everywhere, and folds the instructions that this changes.
    pub fn apply(&mut self, function: &mut Function) {
        if !self.any {
            return;
        }
        while std::mem::take(&mut self.any) {
            for index in 0..function.layout.len() {
                let block = function.layout[index];
                let mut insts = std::mem::take(&mut function.blocks[block].insts);
                insts.retain(|&value| {
                    self.is_current(&function.insts[value]) || self.refold(function, value)
                });
                function.blocks[block].insts = insts;
                self.update_exit(&mut function.blocks[block].end);
            }
        }
        function.for_each_variable(|variable| variable.replace_value(|value| self.resolve(value)));
    }
}

/// Calls `visit` with each operand of the block's instructions and terminator.
pub fn for_each_operand(function: &Function, block: Block, mut visit: impl FnMut(Value)) {
    let data = &function.blocks[block];
    for &value in &data.insts {
        let operands = function.insts[value].args.iter();
        operands.for_each(|&operand| visit(operand));
    }
    data.end.for_each_operand(visit);
}

/// A copy of a block, whose edges go where the original's do. `copies` maps values to theirs, and
/// gains this block's.
pub fn clone_block(
    function: &mut Function,
    block: Block,
    copies: &mut FxHashMap<Value, Value>,
) -> Block {
    let mut data = function.blocks[block].clone();
    for value in data.params.iter_mut().chain(&mut data.insts) {
        let mut inst = function.insts[*value].clone();
        for arg in inst.args.iter_mut() {
            *arg = *copies.get(arg).unwrap_or(arg);
        }
        if let Guard::After(check) = &mut inst.guard {
            *check = *copies.get(check).unwrap_or(check);
        }
        if let Op::Call(call) = &mut inst.op {
            let mut copy = function.calls[*call].clone();
            for variable in &mut copy.variables {
                variable.replace_value(|value| *copies.get(&value).unwrap_or(&value));
            }
            *call = function.calls.push(copy);
        }
        let copy = function.insts.push(inst);
        copies.insert(std::mem::replace(value, copy), copy);
    }
    for operand in data.end.operands_mut() {
        *operand = *copies.get(operand).unwrap_or(operand);
    }
    let copy = function.blocks.push(data);
    function.layout.push(copy);
    copy
}

/// For when checks no longer dominate what they guard: each instruction for whose check `is_lost`
/// holds relies on its position instead.
pub fn forget_guards(function: &mut Function, is_lost: impl Fn(Value) -> bool) {
    for inst in function.insts.values_mut() {
        if inst.guard.check().is_some_and(&is_lost) {
            inst.guard = Guard::Position;
        }
    }
}

/// Removes the parameters that `keep` rejects, with their arguments.
pub fn retain_params(function: &mut Function, keep: impl Fn(Value) -> bool) {
    let keeps_all = |function: &Function, block: Block| {
        function.blocks[block]
            .params
            .iter()
            .all(|&param| keep(param))
    };
    if function
        .layout
        .iter()
        .all(|&block| keeps_all(function, block))
    {
        return;
    }
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        if function.blocks[block]
            .end
            .edges
            .iter()
            .all(|edge| edge.args.is_empty())
        {
            continue;
        }
        let mut edges = std::mem::take(&mut function.blocks[block].end.edges);
        for edge in edges.iter_mut().filter(|edge| !edge.args.is_empty()) {
            let mut params = function.blocks[edge.target].params.iter();
            edge.args
                .retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function.blocks[block].end.edges = edges;
    }
    for &block in &function.layout {
        function.blocks[block].params.retain(|&param| keep(param));
    }
}

/// The length of the run of `Incoming` instructions at the block's start.
pub fn incoming_count(function: &Function, block: Block) -> usize {
    function.blocks[block]
        .insts
        .iter()
        .take_while(|&&value| matches!(function.op(value), Op::Incoming(_)))
        .count()
}
