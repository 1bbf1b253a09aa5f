//! Making values reach some of their users through slots, for when their definitions do not, or soon
//! will not, dominate those users. SSA construction then puts in the parameters that are needed.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use super::edit::{for_each_operand, incoming_count};
use super::prune::prune;
use crate::ir::{
    Access, Barrier, Block, Builder, Cfg, Function, Guard, Holder, InstBuilder, NO_IL, Op, Value,
};
use crate::types::{MemTy, Ty};

/// For when an inlinee has brought handlers: what its caller had at hand must outlast them.
pub fn carry_past_handlers(function: &mut Function) {
    prune(function);
    let cfg = Cfg::new(function);
    route_through_slots(function, cfg.order(), |home, user| {
        !cfg.dominates(home, user)
    });
}

/// Looks at the values that are defined in `sources`. `is_cut` says, for such a block and another,
/// whether they are to reach that one through slots.
pub fn route_through_slots(
    function: &mut Function,
    sources: &[Block],
    is_cut: impl Fn(Block, Block) -> bool,
) {
    route_values_through_slots(function, sources, |_| true, is_cut);
}

/// The same for some of those values.
pub fn route_values_through_slots(
    function: &mut Function,
    sources: &[Block],
    is_routed: impl Fn(Value) -> bool,
    is_cut: impl Fn(Block, Block) -> bool,
) {
    let mut homes: SecondaryMap<Value, PackedOption<Block>> = SecondaryMap::new();
    homes.resize(function.insts.len());
    for &block in sources {
        for value in function.blocks[block].values().filter(|&it| is_routed(it)) {
            homes[value] = block.into();
        }
    }
    // The block that defines the value, if it is to reach `user` through a slot.
    let cut_home = |value: Value, user: Block| {
        homes[value]
            .expand()
            .filter(|&home| home != user && is_cut(home, user))
    };
    let mut carriers: FxHashMap<Value, Access> = FxHashMap::default();
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        for position in 0..function.blocks[block].insts.len() {
            let inst = function.blocks[block].insts[position];
            if function.insts[inst]
                .guard
                .check()
                .and_then(|check| cut_home(check, block))
                .is_some()
            {
                function.insts[inst].guard = Guard::Position;
            }
        }
        let mut foreign = Vec::new();
        for_each_operand(function, block, |operand| {
            if let Some(home) = cut_home(operand, block) {
                foreign.push((operand, home));
            }
        });
        if foreign.is_empty() {
            continue;
        }
        let mut loads = Vec::new();
        let mut reloaded = FxHashMap::default();
        for (value, home) in foreign {
            reloaded.entry(value).or_insert_with(|| {
                let carrier = *carriers
                    .entry(value)
                    .or_insert_with(|| store_in_new_slot(function, value, home));
                let load = function.create(Op::Load(carrier), function.ty(value), &[], NO_IL);
                loads.push(load);
                load
            });
        }
        let start = incoming_count(function, block);
        let data = &mut function.blocks[block];
        let reload = |operand: &mut Value| *operand = *reloaded.get(operand).unwrap_or(operand);
        for &inst in &data.insts {
            function.insts[inst].args.iter_mut().for_each(reload);
        }
        data.end.operands_mut().for_each(reload);
        data.insts.splice(start..start, loads);
    }
    if !function.variables.is_empty() {
        let is_cut_off = |value, user| cut_home(value, user).is_some();
        route_variables(function, &carriers, is_cut_off);
    }
}

/// A variable follows its value through a slot. If no instruction needs that, it is lost.
fn route_variables(
    function: &mut Function,
    carriers: &FxHashMap<Value, Access>,
    is_cut_off: impl Fn(Value, Block) -> bool,
) {
    for &block in &function.layout {
        for &inst in &function.blocks[block].insts {
            let Op::Call(call) = function.insts[inst].op else {
                continue;
            };
            function.calls[call].variables.retain_mut(|variable| {
                let Some(value) = variable.value().filter(|&it| is_cut_off(it, block)) else {
                    return true;
                };
                let slot = carriers.get(&value).and_then(|access| access.place.slot());
                variable.holder = slot.map_or(variable.holder, Holder::Slot);
                slot.is_some()
            });
        }
    }
}

/// Stores the value at the end of the block.
fn store_in_new_slot(function: &mut Function, value: Value, block: Block) -> Access {
    let ty = function.ty(value);
    let slot = Builder::new(function).add_scalar_slot(ty);
    let access = Access::of_slot(slot, 0, MemTy::of(ty));
    function.append(
        block,
        Op::Store(access, Barrier::None),
        Ty::Void,
        &[value],
        NO_IL,
    );
    access
}
