//! Rules for the instructions that reach memory.

use super::conditions::is_non_null;
use crate::ir::entities::Value;
use crate::ir::function::{Args, Function, Inst};
use crate::ir::op::{Access, Barrier, Base, MemoryKind, NULL_PAGE, Op, Place, Throw};
use crate::ir::operators::{Binary, Unary};
use crate::types::Ty;

/// Offsets stay below this, so that the size of an access can be added to them.
const MAX_OFFSET: u32 = 1 << 30;

pub(super) fn fold_addresses(function: &Function, inst: &mut Inst) {
    match &mut inst.op {
        Op::Load(access) => fold_access(function, access, &mut inst.args, 0),
        Op::Store(access, barrier) => {
            fold_access(function, access, &mut inst.args, 1);
            // Rule: needless-barrier
            if access.place.slot().is_some() || function.op(inst.args[0]).is_floating() {
                *barrier = Barrier::None;
            }
            // Rule: store-of-extension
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

fn fold_access(function: &Function, access: &mut Access, args: &mut Args, index: usize) {
    fold_place(function, &mut access.place, args, index, access.faults);
    if access.place.slot().is_some() {
        access.faults = false;
        access.invariant = false;
        access.memory = MemoryKind::Any;
    } else if access.faults && is_non_null(function, args[index]) {
        // Rule: access-of-non-null
        access.faults = false;
    }
    // Rule: access-of-element
    if access.memory == MemoryKind::Any
        && access.place.base == Base::Operand
        && is_element_address(function, args[index])
    {
        access.memory = MemoryKind::Element;
    }
}

/// Whether it is an object plus an index that has been checked, as `ldelema` gives.
fn is_element_address(function: &Function, address: Value) -> bool {
    let inst = &function.insts[address];
    let checks_index = |check| matches!(function.op(check), Op::ThrowIf(_, Throw::IndexOutOfRange));
    inst.guard.check().is_some_and(checks_index)
        && matches!(inst.op, Op::Binary(Binary::Add))
        && function.ty(inst.args[0]) == Ty::Ref
}

/// Moves what is constant of the address operand at `index` into the place.
fn fold_place(function: &Function, place: &mut Place, args: &mut Args, index: usize, faults: bool) {
    while place.base == Base::Operand {
        let address = &function.insts[args[index]];
        match address.op {
            // Rule: access-of-slot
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
            // Rule: access-through-retype
            Op::Unary(Unary::Retype)
                if address.ty.is_gc() && function.ty(address.args[0]).is_gc() =>
            {
                args[index] = address.args[0]
            }
            // Rule: access-at-offset
            Op::Binary(Binary::Add)
                if function.ty(address.args[0]).is_gc() == address.ty.is_gc() =>
            {
                let offset = function
                    .as_const(address.args[1])
                    .and_then(|it| i32::try_from(it).ok()?.checked_add(place.offset));
                match offset {
                    Some(offset)
                        if offset.unsigned_abs() < MAX_OFFSET
                            && (!faults || (0..NULL_PAGE).contains(&offset)) =>
                    {
                        place.offset = offset;
                        args[index] = address.args[0];
                    }
                    _ => return,
                }
            }
            _ => return,
        }
    }
}
