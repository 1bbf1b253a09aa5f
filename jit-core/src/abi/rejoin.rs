//! Putting the structs of a call together again, so that the front end can import it once more.

use jit_ee::ClassHandle;

use super::split_calls::{add_struct_slot, load_pieces};
use crate::ir::{Args, Argument, Builder, Carrier, InstBuilder, Location, StructArgument, Value};
use crate::types::MemTy;
use crate::vm::Runtime;

/// The call's `this` and explicit arguments, each struct as the address of a slot that holds a copy.
pub fn rejoin(builder: &mut Builder, runtime: &Runtime, call: Value) -> Args {
    let mut operands = builder.function.insts[call].args.clone().into_iter();
    let call = builder
        .function
        .as_call(call)
        .expect("it is a call")
        .clone();
    let mut structs = call.structs.iter();
    let mut whole = Args::new();
    for argument in call.args {
        match argument {
            Argument::This | Argument::Scalar => whole.extend(operands.next()),
            Argument::Struct => {
                let passed = structs.next().expect("each struct is described");
                let own: Args = operands.by_ref().take(passed.operand_count()).collect();
                whole.push(assemble(builder, runtime, passed, &own));
            }
            _ => _ = operands.next(),
        }
    }
    whole
}

fn assemble(
    builder: &mut Builder,
    runtime: &Runtime,
    passed: &StructArgument,
    operands: &[Value],
) -> Value {
    let layout = runtime.layout(ClassHandle(passed.class));
    let has_roots = layout.roots.is_some();
    let slot = add_struct_slot(builder, &layout);
    let to = builder.slot_location(slot);
    match &passed.carrier {
        Carrier::Whole { .. } => unreachable!("the call has been split"),
        Carrier::Copy => {
            _ = builder.copy_bytes(to, Location::known(operands[0]), layout.size, has_roots)
        }
        Carrier::Pieces => {
            for (piece, &value) in passed.pieces.iter().zip(operands) {
                builder.store_slot(slot, piece.offset, piece.ty, value);
            }
        }
        Carrier::Memory { words, parts } => {
            for part in parts {
                let from = builder.slot_location(part.slot).plus(part.slot_offset);
                let size = part.size.min(layout.size - part.offset);
                builder.copy_bytes(to.plus(part.offset), from, size, has_roots);
            }
            for (&offset, &value) in words.iter().zip(operands) {
                let ty = MemTy::of(builder.ty(value));
                builder.store_slot(slot, offset, ty, value);
            }
        }
    }
    to.address
}

/// Hands on the struct in the slot at `address` as the call did: gives the values of its results, or
/// fills its return buffer and gives none.
pub fn deliver_result(
    builder: &mut Builder,
    runtime: &Runtime,
    call: Value,
    class: u64,
    address: Value,
) -> Args {
    let layout = runtime.layout(ClassHandle(class));
    let from = Location::known(address);
    let kinds = &builder.function.as_call(call).expect("it is a call").args;
    // Only `this` comes before it.
    let Some(position) = kinds.iter().position(|&it| it == Argument::ReturnBuffer) else {
        return load_pieces(builder, from, &layout, runtime.pieces(&layout));
    };
    let buffer = Location::known(builder.function.arg(call, position));
    builder.copy_bytes(buffer, from, layout.size, layout.roots.is_some());
    Args::new()
}
