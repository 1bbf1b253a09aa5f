//! From slots to values. A private slot that is only loaded and stored whole becomes a variable in
//! SSA form, by the dominance frontiers of Cytron et al.
//!
//! In a method with handlers the stores stay, and each entry loads the variable afresh. Unless some
//! entry needs that value, the loads are dead code, and then so are the stores.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::edit::{Replacements, incoming_count};
use super::prune::prune;
use crate::analysis::{Analyses, may_name_slots, slot_accesses};
use crate::ir::{
    self, Access, Block, Builder, Cfg, Effects, Function, Holder, Home, InstBuilder, NO_IL, Op,
    Slot, Unary, Value, full_map,
};
use crate::types::MemTy;

/// An argument on the stack stays there unless it is used more than this often.
const MIN_STACK_ARGUMENT_USES: f32 = 1.5;

/// A use that never runs still takes space.
const MIN_USE_WEIGHT: f32 = 0.1;

#[derive(Clone)]
struct Variable {
    ty: MemTy,
    /// The blocks that store it.
    stores: SmallVec<[Block; 2]>,
    /// Some block loads it before storing it.
    crosses_blocks: bool,
    uses: f32,
}

type Variables = SecondaryMap<Slot, Option<Variable>>;

pub fn build_ssa(function: &mut Function, analyses: &mut Analyses) {
    prune(function);
    let exposed = analyses.exposed_slots(function);
    if exposed.has_promotable() {
        promote_variables(function, analyses, SecondaryMap::clone(&exposed));
    }
}

/// The same, for just the slots that have been added since there were `earlier_slots`. They are private.
pub fn build_ssa_since(function: &mut Function, analyses: &mut Analyses, earlier_slots: usize) {
    if function.slots.len() > earlier_slots {
        prune(function);
        let mut excluded = full_map(function.slots.len());
        excluded
            .values_mut()
            .take(earlier_slots)
            .for_each(|it| *it = true);
        promote_variables(function, analyses, excluded);
    }
}

fn promote_variables(
    function: &mut Function,
    analyses: &mut Analyses,
    excluded: SecondaryMap<Slot, bool>,
) {
    let (variables, accessing) = find_variables(function, excluded);
    if variables.values().all(Option::is_none) {
        return;
    }
    let cfg = analyses.cfg(function);
    let merges = place_params(function, &cfg, &variables);
    let is_promoted = |named: &&ir::Variable| matches!(named.holder, Holder::Slot(slot) if variables[slot].is_some());
    let named = function
        .variables
        .iter()
        .filter(is_promoted)
        .copied()
        .collect();
    let has_named = !function.variables.is_empty();
    let mut renamer = Renamer {
        named,
        variables,
        current: full_map(function.slots.len()),
        undo: Vec::with_capacity(function.slots.len()),
        replacements: Replacements::of(function),
        root: function.entry(),
    };
    let builder = &mut Builder::new(function);
    let mut open: Vec<(Block, usize)> = Vec::new();
    for block in cfg.preorder() {
        while let Some((_, mark)) = open.pop_if(|&mut (outer, _)| !cfg.dominates(outer, block)) {
            for (slot, value) in renamer.undo.drain(mark..).rev() {
                renamer.current[slot] = value;
            }
        }
        if open.is_empty() {
            renamer.root = block;
        }
        open.push((block, renamer.undo.len()));
        renamer.enter(builder.function, block, &merges);
        if accessing[block.index()] {
            renamer.rename(builder, block);
        } else if has_named {
            for position in 0..builder.function.blocks[block].insts.len() {
                let value = builder.function.blocks[block].insts[position];
                renamer.note_variables(builder.function, value);
            }
        }
        renamer.leave(builder, block, &merges);
    }
    let Renamer {
        variables,
        mut replacements,
        ..
    } = renamer;
    replacements.apply(builder.function);
    for (slot, _) in variables.iter().filter(|(_, variable)| variable.is_some()) {
        function.slots[slot].promoted = true;
    }
}

/// Also says, by block, whether it may access any of them.
fn find_variables(
    function: &Function,
    mut excluded: SecondaryMap<Slot, bool>,
) -> (Variables, Vec<bool>) {
    let mut variables: Variables = full_map(function.slots.len());
    let mut accessing = vec![false; function.blocks.len()];
    for &block in &function.layout {
        for &value in &function.blocks[block].insts {
            let op = function.op(value);
            if !may_name_slots(function, op) {
                continue;
            }
            let (Op::Load(access) | Op::Store(access, _)) = op else {
                for mention in slot_accesses(function, op).iter() {
                    excluded[mention.slot] = true;
                }
                continue;
            };
            let is_candidate = |slot: &Slot| !excluded[*slot] && !function.slots[*slot].promoted;
            let Some(slot) = access.place.slot().filter(is_candidate) else {
                continue;
            };
            accessing[block.index()] = true;
            let variable = variables[slot].get_or_insert(Variable {
                ty: access.ty,
                stores: SmallVec::new(),
                crosses_blocks: false,
                uses: 0.0,
            });
            excluded[slot] |= access.place.offset != 0
                || (access.ty.size(), access.ty.ty()) != (variable.ty.size(), variable.ty.ty());
            variable.uses += function.blocks[block].weight.max(MIN_USE_WEIGHT);
            if variable.stores.last() != Some(&block) {
                match op {
                    Op::Load(_) => variable.crosses_blocks = true,
                    _ => variable.stores.push(block),
                }
            }
        }
    }
    for (slot, variable) in variables.iter_mut() {
        let data = &function.slots[slot];
        variable.take_if(|it| {
            let better_in_memory = data.home != Home::Frame
                && it.stores.is_empty()
                && it.uses <= MIN_STACK_ARGUMENT_USES;
            // A reference that is read as an integer has to stay where the collector updates it.
            let hides_root =
                data.roots().first().is_some_and(|root| root.0 == 0) != it.ty.ty().is_gc();
            excluded[slot] || better_in_memory || hides_root
        });
    }
    (variables, accessing)
}

/// For each block, the variables that its last parameters merge.
fn place_params(
    function: &mut Function,
    cfg: &Cfg,
    variables: &Variables,
) -> SecondaryMap<Block, Vec<Slot>> {
    if !variables.values().flatten().any(|it| it.crosses_blocks) {
        return SecondaryMap::new();
    }
    let mut frontiers: SecondaryMap<Block, SmallVec<[Block; 2]>> = full_map(function.blocks.len());
    for &join in cfg
        .order()
        .iter()
        .filter(|&&block| cfg.preds(block).len() > 1)
    {
        for &pred in cfg.preds(join) {
            let mut runner = Some(pred);
            while let Some(block) = runner
                .filter(|&it| Some(it) != cfg.idom(join) && frontiers[it].last() != Some(&join))
            {
                frontiers[block].push(join);
                runner = cfg.idom(block);
            }
        }
    }
    let mut entries = function.entries();
    entries.retain(|&entry| !frontiers[entry].is_empty());
    let mut pending: Vec<Block> = Vec::new();
    let mut merges: SecondaryMap<Block, Vec<Slot>> = full_map(function.blocks.len());
    for (slot, variable) in variables.iter() {
        let Some(variable) = variable.as_ref().filter(|it| it.crosses_blocks) else {
            continue;
        };
        pending.extend_from_slice(&variable.stores);
        pending.extend_from_slice(&entries);
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block] {
                if merges[join].last() != Some(&slot) {
                    merges[join].push(slot);
                    function.add_param(join, variable.ty.ty());
                    pending.push(join);
                }
            }
        }
    }
    merges
}

struct Renamer {
    /// Those of the variables that a debugger knows.
    named: Vec<ir::Variable>,
    variables: Variables,
    /// Each value with the root of the dominator tree that it is valid under.
    current: SecondaryMap<Slot, Option<(Value, Block)>>,
    undo: Vec<(Slot, Option<(Value, Block)>)>,
    replacements: Replacements,
    root: Block,
}

impl Renamer {
    fn define(&mut self, slot: Slot, value: Value) {
        self.undo
            .push((slot, self.current[slot].replace((value, self.root))));
    }

    fn read(&mut self, builder: &mut Builder, slot: Slot, ty: MemTy) -> Value {
        if let Some((value, _)) = self.current[slot].filter(|it| it.1 == self.root) {
            return value;
        }
        // Nothing on the way from the entry has stored it.
        let function = &mut *builder.function;
        let value = if self.root == function.entry() && function.slots[slot].home == Home::Frame {
            function.constant(ty.ty(), 0)
        } else {
            let access = Access::of_slot(slot, 0, ty);
            let load = function.create(Op::Load(access), ty.ty(), &[], NO_IL);
            let position = incoming_count(function, self.root);
            function.blocks[self.root].insts.insert(position, load);
            load
        };
        self.current[slot] = Some((value, self.root));
        value
    }

    /// What the slot holds here, if that is sure. Where no load needs a merge, none has been placed.
    fn sure_value(&self, slot: Slot) -> Option<Value> {
        let variable = self.variables[slot].as_ref()?;
        let (value, root) = self.current[slot]?;
        let is_merged = variable.crosses_blocks || variable.stores.len() == 1;
        (root == self.root && is_merged).then_some(value)
    }

    /// If the instruction is a call, tells it the values of a debugger's variables.
    fn note_variables(&self, function: &mut Function, value: Value) {
        let Op::Call(call) = function.op(value) else {
            return;
        };
        if function.calls[call].effects != Effects::Any {
            return;
        }
        let noted = &mut function.calls[call].variables;
        noted.extend_from_slice(&self.named);
        noted.retain_mut(|variable| match variable.holder {
            Holder::Slot(slot) if self.variables[slot].is_some() => {
                let value = self.sure_value(slot);
                variable.holder = value.map_or(variable.holder, Holder::Value);
                value.is_some()
            }
            _ => true,
        });
    }

    fn enter(
        &mut self,
        function: &Function,
        block: Block,
        merges: &SecondaryMap<Block, Vec<Slot>>,
    ) {
        let params = &function.blocks[block].params;
        for (&slot, &param) in merges[block]
            .iter()
            .zip(&params[params.len() - merges[block].len()..])
        {
            self.define(slot, param);
        }
    }

    fn rename(&mut self, builder: &mut Builder, block: Block) {
        for value in builder.reopen(block) {
            let op = builder.function.op(value);
            let variable = match op {
                Op::Load(access) | Op::Store(access, _) => access
                    .place
                    .slot()
                    .and_then(|slot| Some((slot, self.variables[slot].as_ref()?.ty, access.ty))),
                _ => None,
            };
            let Some((slot, ty, accessed)) = variable else {
                self.note_variables(builder.function, value);
                builder.keep(value);
                continue;
            };
            builder.take_il_of(value);
            if let Op::Load(_) = op {
                let current = self.read(builder, slot, ty);
                let loaded = if accessed == ty {
                    current
                } else {
                    builder.normalize(current, accessed)
                };
                self.replacements.insert(value, loaded);
                continue;
            }
            let stored = self.replacements.resolve(builder.function.arg(value, 0));
            let stored = if builder.ty(stored) == ty.ty() {
                builder.normalize(stored, ty)
            } else {
                builder.unary(Unary::Retype, ty.ty(), stored)
            };
            self.define(slot, stored);
            if !builder.function.clauses().is_empty() {
                builder.keep(value);
            }
        }
    }

    fn leave(
        &mut self,
        builder: &mut Builder,
        block: Block,
        merges: &SecondaryMap<Block, Vec<Slot>>,
    ) {
        for index in 0..builder.function.blocks[block].end.edges.len() {
            for &slot in &merges[builder.function.blocks[block].end.edges[index].target] {
                let ty = self.variables[slot]
                    .as_ref()
                    .expect("only variables are merged")
                    .ty;
                let value = self.read(builder, slot, ty);
                builder.function.blocks[block].end.edges[index]
                    .args
                    .push(value);
            }
        }
    }
}
