//! Storing a reference into an array without the helper, where its class cannot be wrong: it is
//! null, or comes from the same array, as when elements are swapped.

use jit_ee::Helper;

use super::context::Context;
use crate::ir::{
    Binary, Builder, Cond, Function, InstBuilder, Location, MemoryKind, Op, Throw, Unary, Value,
};
use crate::types::{MemTy, Ty};

/// Where the elements of an array start.
const DATA_OFFSET: u32 = 16;

fn is_helper(function: &Function, value: Value) -> bool {
    function
        .as_call(value)
        .is_some_and(|call| call.symbol == Helper::ARRADDR_ST.0.into())
}

fn is_element_of(function: &Function, value: Value, array: Value) -> bool {
    let Op::Load(access) = function.op(value) else {
        return false;
    };
    let Some(&address) = function.insts[value].args.first() else {
        return false;
    };
    let is_indexed =
        function.op(address) == Op::Binary(Binary::Add) && function.arg(address, 0) == array;
    access.memory == MemoryKind::Element
        && access.ty == MemTy::Ref
        && (address == array || is_indexed)
}

fn always_fits(function: &Function, call: Value) -> bool {
    is_helper(function, call) && {
        let stored = function.arg(call, 2);
        function.as_const(stored) == Some(0)
            || is_element_of(function, stored, function.arg(call, 0))
    }
}

pub fn run(function: &mut Function, _: &mut Context) {
    if function
        .calls
        .values()
        .all(|call| call.symbol != Helper::ARRADDR_ST.0.into())
    {
        return;
    }
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        if !builder.function.blocks[block]
            .insts
            .iter()
            .any(|&value| always_fits(builder.function, value))
        {
            continue;
        }
        for value in builder.reopen(block) {
            if always_fits(builder.function, value) {
                store_directly(builder, value);
            } else {
                builder.keep(value);
            }
        }
    }
}

fn store_directly(builder: &mut Builder, call: Value) {
    builder.take_il_of(call);
    let [array, mut index, stored] = [0, 1, 2].map(|position| builder.function.arg(call, position));
    // Checks of 32-bit indices are the ones that others can imply.
    if let Op::Unary(Unary::Extend { bits: 32, .. }) = builder.function.op(index) {
        index = builder.narrow(index);
    }
    let length = builder.length(array);
    let length = if builder.ty(index) == Ty::I32 {
        length
    } else {
        builder.widen(length, false)
    };
    let guard = builder.throw_if(Cond::UGe, index, length, Throw::IndexOutOfRange);
    let index = builder.widen(index, false);
    let offset = builder.binary_with(Binary::Mul, index, MemTy::Ref.size().into());
    let address = builder.emit_guarded(Op::Binary(Binary::Add), Ty::Byref, &[array, offset], guard);
    let element = Location::known(address)
        .plus(DATA_OFFSET)
        .within(MemoryKind::Element);
    builder.store(element, MemTy::Ref, stored);
}
