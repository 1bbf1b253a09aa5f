//! Local simplification: what can be said of one instruction from its operands' definitions alone.
//!
//! The importer folds each instruction as it makes it, and value numbering folds it again. A rule
//! may rewrite the instruction in place or name an existing value, but never adds an instruction,
//! and never drops an exception.

mod arithmetic;
mod bounds;
mod conditions;
mod constants;

pub use bounds::{Bounds, bounds_of, is_length};
pub use conditions::{Decision, decide, is_non_null};

use crate::build::NULL_PAGE;
use crate::ir::{
    Access, Area, Barrier, Base, Binary, Cond, Function, Inst, Op, Place, Ty, Unary, Value,
};

pub enum Folded {
    /// Perhaps rewritten.
    Kept,
    To(Value),
    /// It had no value, and does nothing.
    Away,
}

pub fn fold(function: &mut Function, inst: &mut Inst) -> Folded {
    let same = match inst.op {
        Op::Unary(op) => arithmetic::unary(function, inst, op),
        Op::Binary(op) => arithmetic::binary(function, inst, op),
        Op::Compare(cond) => compare(function, inst, cond),
        Op::Select(cond) => match decide(function, cond, inst.args[0], inst.args[1]) {
            Decision::Known(holds) => Some(inst.args[if holds { 2 } else { 3 }]),
            Decision::Test(cond, x, y) => {
                (inst.op, inst.args[0], inst.args[1]) = (Op::Select(cond), x, y);
                (inst.args[2] == inst.args[3]).then_some(inst.args[2])
            }
        },
        Op::ThrowIf(cond, exception) => match decide(function, cond, inst.args[0], inst.args[1]) {
            Decision::Known(false) => return Folded::Away,
            Decision::Known(true) => None,
            Decision::Test(cond, x, y) => {
                (inst.op, inst.args[0], inst.args[1]) = (Op::ThrowIf(cond, exception), x, y);
                None
            }
        },
        Op::NullCheck if is_non_null(function, inst.args[0]) => return Folded::Away,
        Op::Copy { size: 0, .. } | Op::Zero { size: 0, .. } => return Folded::Away,
        _ => {
            fold_addresses(function, inst);
            None
        }
    };
    match same {
        Some(value) if function.ty(value) == inst.ty => Folded::To(value),
        Some(value) => {
            (inst.op, inst.args) = (Op::Unary(Unary::Retype), [value][..].into());
            // A pointer that the collector need not see can stand for one that it does.
            if inst.ty == Ty::Byref && function.op(value).is_floating() {
                Folded::To(value)
            } else {
                Folded::Kept
            }
        }
        None => Folded::Kept,
    }
}

fn compare(function: &mut Function, inst: &mut Inst, cond: Cond) -> Option<Value> {
    match decide(function, cond, inst.args[0], inst.args[1]) {
        Decision::Known(holds) => Some(function.constant(Ty::I32, holds.into())),
        Decision::Test(cond, x, y) => {
            (inst.op, inst.args[0], inst.args[1]) = (Op::Compare(cond), x, y);
            let is_flag = function.ty(x) == Ty::I32 && bounds_of(function, x).within(0, 1);
            (cond == Cond::Ne && is_flag && function.as_const(y) == Some(0)).then_some(x)
        }
    }
}

fn fold_addresses(function: &Function, inst: &mut Inst) {
    match &mut inst.op {
        Op::Load(access) => fold_access(function, access, &mut inst.args, 0),
        Op::Store(access, barrier) => {
            fold_access(function, access, &mut inst.args, 1);
            if access.place.slot().is_some() || function.op(inst.args[0]).is_floating() {
                *barrier = Barrier::None;
            }
            if let Op::Unary(Unary::Extend { bits, .. }) = function.op(inst.args[0]) {
                let wide = function.arg(inst.args[0], 0);
                if u32::from(bits) >= 8 * access.ty.size()
                    && function.ty(wide) == Ty::I32
                    && access.ty.is_small()
                {
                    inst.args[0] = wide;
                }
            }
        }
        Op::Copy { to, from, .. } => {
            fold_place(function, to, &mut inst.args, 0, false);
            fold_place(
                function,
                from,
                &mut inst.args,
                usize::from(to.base == Base::Operand),
                false,
            );
        }
        Op::Zero { to, .. } => fold_place(function, to, &mut inst.args, 0, false),
        _ => {}
    }
}

fn fold_access(function: &Function, access: &mut Access, args: &mut crate::ir::Args, index: usize) {
    fold_place(function, &mut access.place, args, index, access.faults);
    if access.place.slot().is_some() {
        (access.faults, access.invariant, access.area) = (false, false, Area::Any);
    } else if access.faults && is_non_null(function, args[index]) {
        access.faults = false;
    }
}

/// Moves what is constant of the address operand at `index` into the place.
fn fold_place(
    function: &Function,
    place: &mut Place,
    args: &mut crate::ir::Args,
    index: usize,
    faults: bool,
) {
    while place.base == Base::Operand {
        let address = &function.insts[args[index]];
        match address.op {
            Op::SlotAddress(slot, offset) => {
                let Some(offset) = offset.checked_add(place.offset) else {
                    return;
                };
                *place = Place {
                    base: Base::Slot(slot),
                    offset,
                };
                args.remove(index);
            }
            // A pointer that the collector does not see is the same address only for as long as the
            // object is pinned.
            Op::Unary(Unary::Retype)
                if address.ty.is_gc() && function.ty(address.args[0]).is_gc() =>
            {
                args[index] = address.args[0]
            }
            Op::Binary(Binary::Add)
                if function.ty(address.args[0]).is_gc() == address.ty.is_gc() =>
            {
                let offset = function
                    .as_const(address.args[1])
                    .and_then(|it| i32::try_from(it).ok()?.checked_add(place.offset));
                match offset {
                    Some(offset)
                        if offset.unsigned_abs() < 1 << 30
                            && (!faults || (0..NULL_PAGE).contains(&offset)) =>
                    {
                        (place.offset, args[index]) = (offset, address.args[0]);
                    }
                    _ => return,
                }
            }
            _ => return,
        }
    }
}
